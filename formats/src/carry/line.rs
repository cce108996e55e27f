//! Changes some members of a line of JSON, and keeps the others byte for byte and in order.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

/// Each member's key, and its value as JSON. Values are not parsed, as agents write strings that
/// are not Unicode.
pub(crate) struct Line<'a>(Vec<(String, Cow<'a, str>)>);

impl<'a> Line<'a> {
    /// The lines of a file, without the torn ones, which agents pass over too.
    pub(crate) fn all(file: &'a str) -> impl Iterator<Item = Self> {
        file.trim_start_matches('\u{FEFF}').lines().filter_map(|line| {
            let members: HashMap<String, &RawValue> = serde_json::from_str(line).ok()?;
            let members = members.into_iter().map(|(key, value)| (key, Cow::from(value.get())));
            let mut members = Vec::from_iter(members);
            members.sort_by_key(|(_, value)| value.as_ptr());
            Some(Self(members))
        })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(&self.0.iter().find(|(own, _)| own == key)?.1).ok()
    }

    /// Changes a member, if the line has it.
    pub(crate) fn replace(&mut self, key: &str, value: &str) {
        if let Some((_, own)) = self.0.iter_mut().find(|(own, _)| own == key) {
            *own = Value::from(value).to_string().into();
        }
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.0.retain(|(own, _)| own != key);
    }

    /// Makes this the last member.
    pub(crate) fn push(&mut self, key: &str, value: &Value) {
        self.remove(key);
        self.0.push((key.to_owned(), value.to_string().into()));
    }
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let members =
            self.0.iter().map(|(key, value)| format!("{}:{value}", Value::from(key.as_str())));
        write!(f, "{{{}}}", Vec::from_iter(members).join(","))
    }
}

/// A file of these lines.
pub(crate) fn joined(lines: impl IntoIterator<Item = impl fmt::Display>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_members_keep_their_bytes_and_their_order() {
        let mut lines =
            Vec::from_iter(Line::all("{\"z\":\"\\ud83d\",\"cwd\":1,\"a\":1.50}\n{\"to"));
        lines[0].replace("cwd", "/new");
        assert_eq!(joined(lines), "{\"z\":\"\\ud83d\",\"cwd\":\"/new\",\"a\":1.50}\n");
    }
}
