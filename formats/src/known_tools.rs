//! The agents' built-in tools that neither run a command nor change a file. A call of any other
//! tool counts against an audit's coverage.

use crate::format::Format;

/// In lower case and without `_` or `-`, as agents spell one tool in several ways.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    // Reading and searching.
    "codesearch", "find", "glob", "grep", "grepfiles", "grepsearch", "list", "listdir", "listdirectory",
    "listmcpresources", "listmcpresourcestool", "listmcpresourcetemplates", "ls", "lsp", "notebookread",
    "read", "readfile", "readmanyfiles", "readmcpresource", "readmcpresourcetool", "searchfilecontent",
    "toolsearch", "viewimage",
    // The web.
    "googlewebsearch", "webfetch", "websearch",
    // Subagents and skills, whose own calls are recorded.
    "activateskill", "agent", "closeagent", "completetask", "delegatetoagent", "invokeagent", "listagents",
    "resumeagent", "sendinput", "sendmessage", "skill", "slashcommand", "spawnagent", "subagent", "task",
    "wait", "waitagent",
    // Commands that are running already.
    "bashoutput", "killbash", "killshell", "taskoutput", "taskstop", "writestdin",
    // Plans and questions.
    "askuser", "askuserquestion", "enterplanmode", "exitplanmode", "question", "requestuserinput",
    "taskcreate", "taskget", "tasklist", "taskupdate", "todoread", "todowrite", "updateplan", "writetodos",
];

/// Whether this agent's tool is known to run no command and make no edit that goes unrecorded.
pub fn is_known_tool(agent: &str, tool: &str) -> bool {
    Format::of(agent).is_some_and(|format| format.program_tool == Some(tool))
        || NAMES.contains(&&*tool.replace(['_', '-'], "").to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::is_known_tool;

    #[test]
    fn a_tool_that_runs_programs_is_known_only_for_its_own_agent() {
        assert!(is_known_tool("codex", "exec") && is_known_tool("", "Read_File"));
        assert!(!is_known_tool("", "exec") && !is_known_tool("codex", "mcp__db__exec"));
    }
}
