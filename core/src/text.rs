//! Lists the searchable texts of an item.

use serde::Serialize;
use serde_json::Value;

use crate::{Detail, FileChange, Item, ItemUpdate};

/// Where in an item a text lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Field {
    /// The message, the command line, or the steps of a plan.
    Text,
    /// A key, string or number among a call's arguments.
    Input,
    /// What a call returned.
    Output,
    /// An edit's paths and diffs.
    Changes,
}

impl Item {
    /// Gives `take` each of its texts, decoded.
    pub fn each_text(&self, mut take: impl FnMut(Field, &str)) {
        take(Field::Text, &self.text);
        match &self.detail {
            Detail::Plan { steps } => steps.iter().for_each(|step| take(Field::Text, &step.text)),
            Detail::FileChange { changes } => each_change(changes, &mut take),
            _ => {}
        }
        let mut values = Vec::from_iter(&self.input);
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => take(Field::Input, text),
                Value::Number(number) => take(Field::Input, &number.to_string()),
                Value::Array(parts) => values.extend(parts.iter().rev()),
                Value::Object(fields) => {
                    fields.keys().for_each(|key| take(Field::Input, key));
                    values.extend(fields.values().rev());
                }
                Value::Null | Value::Bool(_) => {}
            }
        }
        self.output.iter().for_each(|output| take(Field::Output, output));
    }
}

impl ItemUpdate {
    /// Gives `take` each text that it brings.
    pub fn each_text(&self, mut take: impl FnMut(Field, &str)) {
        each_change(self.changes.as_deref().unwrap_or_default(), &mut take);
        self.output.iter().for_each(|output| take(Field::Output, output));
    }
}

fn each_change(changes: &[FileChange], take: &mut impl FnMut(Field, &str)) {
    for change in changes {
        let texts = [&change.path].into_iter().chain(&change.moved_to).chain(&change.diff);
        texts.for_each(|text| take(Field::Changes, text));
    }
}
