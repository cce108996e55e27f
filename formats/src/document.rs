//! Cuts one large JSON object into pieces, so that a page of turns, or a truncated file, can be
//! read without the rest.

use serde::{Deserialize, Serialize};
use turnseal_core::RECORD_BYTES_MAX;
use turnseal_core::json::string_end;

/// Cuts a document as [`Framing::Document`](crate::framing::Framing::Document) describes. It only
/// counts brackets, and leaves it to the parser to check each piece.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Document {
    depth: u32,
    is_in_list: bool,
    /// Whether the document is a bare list.
    is_list: bool,
    has_ended: bool,
    /// The current member's key, with its quotes.
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Document {
    /// Takes a line. Text outside the object is passed on as it is.
    pub(crate) fn line(&mut self, mut text: &[u8], mut piece: impl FnMut(&[u8])) {
        while let Some((&byte, mut rest)) = text.split_first() {
            let floor = 1 + u32::from(self.is_in_list);
            match byte {
                _ if byte.is_ascii_whitespace() && self.value.is_empty() => {}
                b'{' if self.depth == 0 && !self.has_ended => self.depth = 1,
                b'[' if self.depth == 0 && !self.has_ended => {
                    (self.depth, self.is_in_list, self.is_list, self.key) =
                        (2, true, true, br#""items""#.to_vec());
                }
                _ if self.depth == 0 => {
                    self.has_ended = true;
                    return piece(text);
                }
                b'"' => {
                    let string;
                    (string, rest) = text.split_at(string_end(text));
                    self.value.extend_from_slice(string);
                }
                b':' if self.depth == 1 && self.key.is_empty() => {
                    self.key = std::mem::take(&mut self.value);
                }
                b'[' if self.depth == 1 && self.value.is_empty() => {
                    (self.depth, self.is_in_list) = (2, true);
                }
                b',' | b'}' | b']' if self.depth == floor => {
                    self.give(&mut piece);
                    if !self.is_in_list {
                        self.key.clear();
                    }
                    if byte != b',' {
                        self.depth -= 1 + u32::from(self.is_list);
                        (self.is_in_list, self.has_ended) = (false, self.depth == 0);
                    }
                }
                b'{' | b'[' => {
                    self.depth = self.depth.saturating_add(1);
                    self.value.push(byte);
                }
                b'}' | b']' => {
                    self.depth -= 1;
                    self.value.push(byte);
                    if self.depth == floor {
                        self.give(&mut piece);
                    }
                }
                _ => self.value.push(byte),
            }
            text = rest;
        }
        if self.value.len() > RECORD_BYTES_MAX {
            self.give(&mut piece);
        }
    }

    /// Whether the object has begun and not ended.
    pub(crate) fn is_open(&self) -> bool {
        self.depth > 0
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(crate) fn pending_bytes(&self) -> usize {
        self.value.len()
    }

    fn give(&mut self, piece: &mut impl FnMut(&[u8])) {
        let value = std::mem::take(&mut self.value);
        let (open, close): (&[u8], &[u8]) =
            if self.is_in_list { (b":[", b"]}") } else { (b":", b"}") };
        if !value.is_empty() {
            piece(&[b"{", &self.key[..], open, &value, close].concat());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pieces(text: &str) -> (Vec<Value>, bool) {
        let (mut document, mut found) = (Document::default(), Vec::new());
        for line in text.lines() {
            document.line(line.as_bytes(), |piece| {
                found.push(serde_json::from_slice(piece).unwrap_or(Value::Null));
            });
        }
        (found, document.is_open())
    }

    #[test]
    fn any_layout_gives_the_same_pieces() {
        let whole = json!({"a": 1, "l": [{"x": "}\"],\\"}, [2], "s"], "e": [], "o": {"k": [3]}});
        let expected = vec![
            json!({"a": 1}),
            json!({"l": [{"x": "}\"],\\"}]}),
            json!({"l": [[2]]}),
            json!({"l": ["s"]}),
            json!({"o": {"k": [3]}}),
        ];
        for text in [format!("{whole}"), format!("{whole:#}")] {
            assert_eq!(pieces(&text), (expected.clone(), false));
        }
    }

    #[test]
    fn a_bare_list_is_cut_as_a_member_would_be() {
        let expected = vec![json!({"items": [{"a": [1]}]}), json!({"items": [2]})];
        assert_eq!(pieces("[{\"a\": [1]},\n2]"), (expected, false));
    }

    #[test]
    fn a_cut_document_keeps_its_whole_pieces_and_text_after_one_is_passed_on() {
        assert_eq!(pieces("{\"l\": [{\"a\": 1},\n{\"b\""), (vec![json!({"l": [{"a": 1}]})], true));
        assert_eq!(pieces("{\"a\": 1}\ndone"), (vec![json!({"a": 1}), Value::Null], false));
    }
}
