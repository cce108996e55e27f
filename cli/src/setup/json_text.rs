//! Edits to a JSON text that leave every other byte as it is, and that can be taken back.
//!
//! A list or object that was there, empty, before something was put into it gets one space after its
//! bracket. That tells [`JsonText::prune`] to leave it, where it drops those that an edit created.

use std::ops::Range;

use anyhow::{Context, Result};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::PrettyFormatter;

const BOM: char = '\u{FEFF}';
const KEPT_SPACE: &str = " ";

/// A step from a container to one of its members.
#[derive(Clone, Copy)]
pub(super) enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

pub(super) struct JsonText {
    has_bom: bool,
    text: String,
    newline: &'static str,
    /// One level of indentation, or `None` for a text on one line.
    indent: Option<String>,
}

/// Where a value and its members lie. A member of an object begins with its name.
struct Spans {
    whole: Range<usize>,
    members: Vec<Range<usize>>,
    /// Its position among the members of its own container.
    position: usize,
}

impl JsonText {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (has_bom, text) = (text.starts_with(BOM), text.strip_prefix(BOM).unwrap_or(text));
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let mut json =
            Self { has_bom, text: text.to_owned(), newline, indent: Some("  ".to_owned()) };
        if !json.is_blank() {
            json.value()?;
            let root = json.spans(&[])?;
            if let Some(first) = root.members.first() {
                let is_flat = !text[root.whole].contains('\n');
                json.indent = (!is_flat).then(|| json.margin(first.start).to_owned());
            }
        }
        Ok(json)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.text.trim_matches([' ', '\t', '\r', '\n']).is_empty()
    }

    /// The value, which is null for a blank text.
    pub(super) fn value(&self) -> Result<Value> {
        if self.is_blank() {
            return Ok(Value::Null);
        }
        serde_json::from_str(&self.text).context("it is not valid JSON")
    }

    pub(super) fn into_string(self) -> String {
        if self.has_bom { format!("{BOM}{}", self.text) } else { self.text }
    }

    /// Gives a blank text its value.
    pub(super) fn fill(&mut self, value: &Value) -> Result<()> {
        let rendered = self.render(value, self.indent.as_ref().map(|_| ""))?;
        self.text.push_str(&rendered);
        Ok(())
    }

    pub(super) fn replace(&mut self, path: &[Key], value: &Value) -> Result<()> {
        let whole = self.spans(path)?.whole;
        self.text.replace_range(whole, &value.to_string());
        Ok(())
    }

    /// Adds a last member to the container at `path`, laid out like the one before it.
    pub(super) fn append(&mut self, path: &[Key], name: Option<&str>, value: &Value) -> Result<()> {
        let Spans { whole, members, .. } = self.spans(path)?;
        let (at, lead, trail) = match (members.last(), &self.indent) {
            (Some(last), _) => {
                let before = &self.text[..last.start];
                (last.end, format!(",{}", &before[before.trim_end().len()..]), String::new())
            }
            (None, Some(indent)) => {
                let closing = self.closing(&whole);
                (whole.start + 1, format!("{KEPT_SPACE}{closing}{indent}"), closing)
            }
            (None, None) => (whole.start + 1, KEPT_SPACE.to_owned(), String::new()),
        };
        let margin = lead.rsplit_once('\n').map(|(_, margin)| margin);
        let colon = if margin.is_some() { ": " } else { ":" };
        let label = name.map(|name| format!("{}{colon}", Value::from(name))).unwrap_or_default();
        let member = format!("{lead}{label}{}{trail}", self.render(value, margin)?);
        self.text.insert_str(at, &member);
        Ok(())
    }

    /// Removes the member at `path`, and each container that was made only to hold it.
    pub(super) fn prune(&mut self, path: &[Key]) -> Result<()> {
        let own = self.spans(path)?;
        let Some((_, outer)) = path.split_last() else {
            self.text.replace_range(own.whole, "");
            return Ok(());
        };
        let Spans { whole, members, .. } = self.spans(outer)?;
        let member = &members[own.position];
        let lead = &self.text[whole.start + 1..member.start];
        let cut = match (own.position.checked_sub(1), members.get(own.position + 1)) {
            (Some(previous), _) => members[previous].end..member.end,
            (None, Some(next)) => member.start..next.start,
            (None, None) if lead.starts_with(KEPT_SPACE) => {
                let closing =
                    if lead.contains('\n') { self.closing(&whole) } else { String::new() };
                let has_closing = self.text[member.end..].starts_with(&closing);
                whole.start + 1..member.end + if has_closing { closing.len() } else { 0 }
            }
            (None, None) => return self.prune(outer),
        };
        self.text.replace_range(cut, "");
        Ok(())
    }

    fn spans(&self, path: &[Key]) -> Result<Spans> {
        let parsed =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &Default::default())?;
        let (mut node, mut position) = (parsed.value.as_ref().context("it is empty")?, 0);
        for key in path {
            let member = match (node, key) {
                // Of two members with one name, the last counts.
                (ast::Value::Object(object), Key::Name(name)) => {
                    let mut members = object.properties.iter().enumerate();
                    let found = members.rfind(|(_, member)| member.name.as_str() == *name);
                    found.map(|(at, member)| (&member.value, at))
                }
                (ast::Value::Array(list), Key::Index(at)) => list.elements.get(*at).zip(Some(*at)),
                _ => None,
            };
            (node, position) = member.context("it has an unexpected shape")?;
        }
        let members = match node {
            ast::Value::Object(object) => object.properties.iter().map(span).collect(),
            ast::Value::Array(list) => list.elements.iter().map(span).collect(),
            _ => Vec::new(),
        };
        Ok(Spans { whole: span(node), members, position })
    }

    /// The indentation of the line that holds a position.
    fn margin(&self, at: usize) -> &str {
        let line = self.text[..at].rsplit('\n').next().unwrap_or("");
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// The line break and margin that put a container's closing bracket on its own line.
    fn closing(&self, container: &Range<usize>) -> String {
        format!("{}{}", self.newline, self.margin(container.start))
    }

    /// Writes `value` on several lines that begin with `margin`, or without one on a single line.
    fn render(&self, value: &Value, margin: Option<&str>) -> Result<String> {
        let Some((margin, indent)) = margin.zip(self.indent.as_ref()) else {
            return Ok(value.to_string());
        };
        let (mut bytes, formatter) = (Vec::new(), PrettyFormatter::with_indent(indent.as_bytes()));
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))?;
        Ok(String::from_utf8(bytes)?.replace('\n', &format!("{}{margin}", self.newline)))
    }
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}
