//! Finds the blocks that a model's provider has signed. Masking one in an agent's own file would
//! keep the session from resuming, because the provider refuses a block that has been changed.

use std::ops::Range;

use turnseal_core::json::string_end;

/// An object that has begun, and what its members so far say.
#[derive(Default)]
struct Open {
    start: usize,
    is_signed: bool,
    has_thinking: bool,
    has_signature: bool,
}

/// Where the JSON objects lie that hold Claude's signed or redacted thinking, Codex's encrypted
/// reasoning, or a thought signature of Gemini CLI's or pi's.
pub fn signed_blocks(file: &[u8]) -> Vec<Range<usize>> {
    let (mut blocks, mut open, mut at) = (Vec::new(), Vec::<Open>::new(), 0);
    while let Some(found) = memchr::memchr3(b'"', b'{', b'}', &file[at..]) {
        let start = at + found;
        at = start + 1;
        match file[start] {
            b'{' => open.push(Open { start, ..Open::default() }),
            b'}' => {
                let is_signed = |o: &Open| o.is_signed || o.has_thinking && o.has_signature;
                blocks.extend(open.pop().filter(is_signed).map(|object| object.start..at));
            }
            _ => {
                // A string ends with its line, so that a torn line cannot swap strings and syntax
                // in all the rest.
                let string = &file[start..start + string_end(&file[start..])];
                at = start + memchr::memchr(b'\n', string).unwrap_or(string.len());
                let value = file[at..].trim_ascii_start().strip_prefix(b":");
                if let Some((object, value)) = open.last_mut().zip(value) {
                    object.take(&file[start..at], value.trim_ascii_start());
                }
            }
        }
    }
    blocks
}

impl Open {
    /// Takes a key with its quotes, and the rest of the file from the start of its value.
    fn take(&mut self, key: &[u8], value: &[u8]) {
        let is_text = value.starts_with(b"\"") && !value.starts_with(b"\"\"");
        match key {
            b"\"thinking\"" => self.has_thinking = true,
            b"\"signature\"" => self.has_signature = is_text,
            b"\"type\"" => self.is_signed |= value.starts_with(b"\"redacted_thinking\""),
            b"\"encrypted_content\"" | b"\"thoughtSignature\"" | b"\"thinkingSignature\"" => {
                self.is_signed |= is_text
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_objects_that_a_provider_has_signed_are_found() {
        let signed = [
            r#"{"type":"thinking","thinking":"a } \" b","signature":"Eq0"}"#,
            r#"{"type":"redacted_thinking","data":"Eq0"}"#,
            r#"{"summary":[{"text":"a"}], "encrypted_content" : "gAA"}"#,
            r#"{"functionCall":{"args":{}},"thoughtSignature":"Cq0"}"#,
        ];
        let others =
            r#"{"signature":"fn f()"},{"thinking":"a","signature":""},{"encrypted_content":null}"#;
        let file = format!("{{\"torn\":\"a\n{{\"content\":[{others},{}]}}\n", signed.join(","));
        let found = signed_blocks(file.as_bytes()).into_iter().map(|block| &file[block]);
        assert_eq!(Vec::from_iter(found), signed);
    }
}
