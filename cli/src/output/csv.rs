//! Turns JSON rows into CSV in which a spreadsheet finds no formula.

use anyhow::Result;
use serde_json::{Map, Value};

use super::safe;

/// A spreadsheet takes a cell that begins with one of these for a formula.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// One column for each key of any row. An object's keys are columns too, as in `usage.input`.
pub(crate) fn csv(rows: Vec<Value>) -> Result<Vec<u8>> {
    let (mut columns, mut flat) = (Map::new(), Vec::new());
    for row in rows {
        let mut cells = Map::new();
        flatten(String::new(), row, &mut cells);
        columns.extend(cells.keys().map(|key| (key.clone(), Value::Null)));
        flat.push(cells);
    }
    // A row with null in the place of an object has added a column that is always empty.
    let keys: Vec<String> = columns.keys().cloned().collect();
    columns.retain(|key, _| {
        !keys.iter().any(|other| other.strip_prefix(key).is_some_and(|rest| rest.starts_with('.')))
    });
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    if !flat.is_empty() {
        writer.write_record(columns.keys().map(|key| inert(key)))?;
    }
    for cells in flat {
        writer
            .write_record(columns.keys().map(|key| cells.get(key).map(cell).unwrap_or_default()))?;
    }
    Ok(writer.into_inner()?)
}

fn flatten(key: String, value: Value, cells: &mut Map<String, Value>) {
    match value {
        Value::Object(fields) => fields.into_iter().for_each(|(name, value)| {
            flatten(if key.is_empty() { name } else { format!("{key}.{name}") }, value, cells)
        }),
        value => drop(cells.insert(key, value)),
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => inert(text),
        Value::Array(parts) if parts.iter().all(Value::is_string) => {
            inert(&parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
        }
        Value::Array(_) => inert(&value.to_string()),
        _ => value.to_string(),
    }
}

/// Where semicolons part the cells, as in much of Europe, a formula can also begin after one.
fn inert(text: &str) -> String {
    let is_formula = |text: &str| {
        text.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS)
    };
    let text = safe::line(text);
    let parts = text
        .split(';')
        .map(|part| if is_formula(part) { format!("'{part}") } else { part.to_owned() });
    parts.collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_text_begins_a_formula_and_numbers_stay_numbers() {
        let rows = vec![
            json!({"a": "=1+1", "u": null}),
            json!({"a": " @x;-y", "u": {"n": -2}, "l": ["+a", "b"]}),
        ];
        let text = String::from_utf8(csv(rows).unwrap()).unwrap();
        assert_eq!(text, "\"a\",\"u.n\",\"l\"\n\"'=1+1\",\"\",\"\"\n\"' @x;'-y\",-2,\"'+a b\"\n");
        for hidden in ["\t=1", "\r=1", "a\n=1"] {
            assert!(!inert(hidden).contains(['\t', '\r', '\n']));
        }
    }
}
