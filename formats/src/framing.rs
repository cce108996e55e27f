//! The ways in which a file is cut into the JSON objects that its reader takes.

/// How a file is cut into the objects that its reader takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    /// One object on each line.
    Lines,
    /// The file is one object. Each member comes as an object of its own, in the file's order, and a
    /// member that is a list comes once for each element, as a list of one. A file that is a
    /// bare list counts as the member `items`.
    Document,
    /// Server-sent events, with one on each `data:` line.
    ServerEvents,
    /// Plain text. Each line comes under `text`.
    Text,
}

impl Framing {
    /// The object on a line, or `None` for a line that only belongs to the framing, such as
    /// `event:`.
    pub(crate) fn object(self, line: &[u8]) -> Option<&[u8]> {
        const OTHER_FIELDS: [&[u8]; 4] = [b":", b"event:", b"id:", b"retry:"];
        match line.strip_prefix(b"data:") {
            _ if self != Self::ServerEvents => Some(line),
            Some(data) => Some(data.trim_ascii()),
            None => Some(line).filter(|_| !OTHER_FIELDS.iter().any(|name| line.starts_with(name))),
        }
    }
}
