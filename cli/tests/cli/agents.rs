//! Sessions written call by call, as Claude Code and Codex would write them.

use serde_json::{Value, json};

use crate::support::Home;

pub(crate) struct Agent {
    pub(crate) id: String,
    cwd: String,
    is_codex: bool,
    lines: Vec<Value>,
    /// Seconds after nine on 2026-12-01.
    pub(crate) clock: u32,
}

impl Agent {
    pub(crate) fn claude(number: u32, cwd: &str) -> Self {
        let id = format!("{number:08}-0000-4000-8000-000000000000");
        Self { id, cwd: cwd.to_owned(), is_codex: false, lines: Vec::new(), clock: 0 }
    }

    pub(crate) fn codex(number: u32, cwd: &str) -> Self {
        Self { is_codex: true, ..Self::claude(number, cwd) }
    }

    pub(crate) fn line(&mut self, mut line: Value) {
        let (n, seconds) = (self.lines.len(), 9 * 3600 + self.clock);
        let time = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        line["timestamp"] = format!("2026-12-01T{time}Z").into();
        if !self.is_codex {
            let uuid = |n: usize| format!("{}-{n}", self.id);
            (line["uuid"], line["parentUuid"]) =
                (uuid(n).into(), json!(n.checked_sub(1).map(uuid)));
            (line["sessionId"], line["cwd"]) = (json!(self.id), json!(self.cwd));
        }
        self.lines.push(line);
        self.clock += 1;
    }

    fn envelope(&mut self, kind: &str, payload: Value) {
        self.line(json!({"type": kind, "payload": payload}));
    }

    pub(crate) fn prompt(&mut self, text: &str) -> &mut Self {
        if !self.is_codex {
            self.line(json!({"type": "user", "message": {"content": text}}));
            return self;
        }
        if self.lines.is_empty() {
            self.envelope("session_meta", json!({"id": self.id, "cwd": self.cwd, "source": "cli"}));
        }
        self.envelope("event_msg", json!({"type": "task_started", "turn_id": text}));
        self.envelope("turn_context", json!({"cwd": self.cwd, "model": "gpt-5"}));
        self.envelope("event_msg", json!({"type": "user_message", "message": text}));
        self
    }

    /// `details` is Claude Code's `toolUseResult`.
    pub(crate) fn call(
        &mut self,
        name: &str,
        input: Value,
        output: &str,
        details: Value,
    ) -> &mut Self {
        let id = format!("{}-call{}", self.id, self.lines.len());
        if self.is_codex {
            let (call, answer) = match input.is_string() {
                true => (
                    json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input}),
                    "custom_tool_call_output",
                ),
                false => (
                    json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()}),
                    "function_call_output",
                ),
            };
            self.envelope("response_item", call);
            self.envelope(
                "response_item",
                json!({"type": answer, "call_id": id, "output": output}),
            );
            let count = |n: usize| json!({"input_tokens": 9000 * n, "output_tokens": 400 * n});
            let info =
                json!({"total_token_usage": count(self.lines.len()), "last_token_usage": count(1)});
            self.envelope("event_msg", json!({"type": "token_count", "info": info}));
            return self;
        }
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let usage =
            json!({"input_tokens": 12, "cache_read_input_tokens": 20_000, "output_tokens": 600});
        let message =
            json!({"id": id, "model": "claude-sonnet-4-5", "content": [block], "usage": usage});
        self.line(json!({"type": "assistant", "message": message}));
        let is_error = output.starts_with("Exit code");
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error});
        self.line(
            json!({"type": "user", "message": {"content": [result]}, "toolUseResult": details}),
        );
        self
    }

    pub(crate) fn run(&mut self, command: &str, output: &str) -> &mut Self {
        let input = json!({"command": command});
        match self.is_codex {
            true => self.call(
                "shell_command",
                input,
                &format!("Exit code: 0\nOutput:\n{output}"),
                Value::Null,
            ),
            false => self.call("Bash", input, output, Value::Null),
        }
    }

    pub(crate) fn create(&mut self, file: &str, text: &str) -> &mut Self {
        if self.is_codex {
            return self
                .patch(&format!("*** Add File: {file}\n{}", signed('+', text.lines()).concat()));
        }
        let path = format!("{}/{file}", self.cwd);
        let details =
            json!({"type": "create", "filePath": path, "content": text, "structuredPatch": []});
        self.call("Write", json!({"file_path": path, "content": text}), "File created", details)
    }

    /// Replaces the lines `range` of a file that holds `lines`, with three lines of context.
    pub(crate) fn edit(
        &mut self,
        file: &str,
        lines: &[&str],
        range: std::ops::Range<usize>,
        new: &[&str],
    ) -> &mut Self {
        let above = &lines[range.start.saturating_sub(3)..range.start];
        let (old, below) =
            (&lines[range.clone()], &lines[range.end..lines.len().min(range.end + 3)]);
        let hunk = [(' ', above), ('-', old), ('+', new), (' ', below)];
        let hunk = hunk.map(|(sign, lines)| signed(sign, lines.iter().copied())).concat();
        if self.is_codex {
            return self.patch(&format!("*** Update File: {file}\n@@\n{}", hunk.concat()));
        }
        let (path, start) = (format!("{}/{file}", self.cwd), range.start - above.len() + 1);
        let [old, new] = [old, new].map(|middle| [above, middle, below].concat());
        let hunk: Vec<_> = hunk.iter().map(|line| line.trim_end_matches('\n')).collect();
        let hunk = json!({"oldStart": start, "oldLines": old.len(), "newStart": start, "newLines": new.len(), "lines": hunk});
        let details = json!({"filePath": path, "originalFile": lines.join("\n") + "\n", "structuredPatch": [hunk]});
        let input =
            json!({"file_path": path, "old_string": old.join("\n"), "new_string": new.join("\n")});
        self.call("Edit", input, "The file has been updated.", details)
    }

    pub(crate) fn patch(&mut self, body: &str) -> &mut Self {
        let output = json!({"output": "Success. Updated the following files:", "metadata": {"exit_code": 0}});
        let patch = format!("*** Begin Patch\n{body}*** End Patch");
        self.call("apply_patch", patch.into(), &output.to_string(), Value::Null)
    }

    pub(crate) fn save(&self, home: &Home) {
        let file = match self.is_codex {
            true => {
                format!(".codex/sessions/2026/12/01/rollout-2026-12-01T09-00-00-{}.jsonl", self.id)
            }
            false => format!(".claude/projects/p/{}.jsonl", self.id),
        };
        home.write(file, &self.lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    }
}

fn signed<'a>(sign: char, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    lines.map(|line| format!("{sign}{line}\n")).collect()
}
