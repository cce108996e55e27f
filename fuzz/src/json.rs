//! Mutation of JSON lines. Changing bytes at random mostly breaks a line, and tests only the parser.

use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};
use turnseal_core::json::DEPTH_MAX;

use crate::{Dice, lines};

/// The body of a `fuzz_mutator!`: moves a line or changes a value, or leaves it to libFuzzer.
pub fn mutate(data: &mut [u8], size: usize, size_max: usize, seed: u32) -> usize {
    let mut dice = Dice::new(&seed.to_le_bytes());
    match mutated(&data[..size], &mut dice).filter(|new| new.len() <= size_max) {
        Some(new) => {
            data[..new.len()].copy_from_slice(&new);
            new.len()
        }
        None => fuzzer_mutate(data, size, size_max),
    }
}

fn mutated(input: &[u8], dice: &mut Dice) -> Option<Vec<u8>> {
    let mut lines = Some(lines(input)).filter(|lines| !lines.is_empty())?;
    let (at, other) = (dice.below(lines.len()), *dice.pick(&lines));
    let changed;
    match dice.below(10) {
        0..3 => return None,
        3 => lines.insert(at + 1, other),
        4 => drop(lines.remove(at)),
        _ => {
            let ((label, mut line), (_, mut donor)) = (parse(lines[at])?, parse(other)?);
            change(somewhere(&mut line, dice), somewhere(&mut donor, dice).take(), dice);
            changed = [label, line.to_string().as_bytes(), b"\n"].concat();
            lines[at] = &changed;
        }
    }
    Some(lines.concat())
}

/// What precedes a line's object, such as `data:`, and the object.
fn parse(line: &[u8]) -> Option<(&[u8], Value)> {
    let (label, object) = line.split_at(line.iter().position(|byte| *byte == b'{')?);
    Some((label, serde_json::from_slice(object).ok()?))
}

fn somewhere<'a>(value: &'a mut Value, dice: &mut Dice) -> &'a mut Value {
    let children = value
        .as_array()
        .map(Vec::len)
        .or(value.as_object().map(|fields| fields.len()))
        .unwrap_or(0);
    if children == 0 || dice.below(5) == 0 {
        return value;
    }
    let at = dice.below(children);
    let child = match value {
        Value::Object(fields) => fields.values_mut().nth(at),
        items => items.get_mut(at),
    };
    somewhere(child.unwrap(), dice)
}

fn change(value: &mut Value, donor: Value, dice: &mut Dice) {
    match (dice.below(16), value, donor) {
        (0..8, Value::String(text), _) => {
            let (size, mut bytes) = (text.len(), std::mem::take(text).into_bytes());
            bytes.resize(size + 64, 0);
            let size = fuzzer_mutate(&mut bytes, size, size + 64);
            *text = String::from_utf8_lossy(&bytes[..size]).into_owned();
        }
        (0..4, Value::Object(fields), Value::Object(more)) => fields.extend(more),
        (0..8, Value::Object(fields), _) => fields.retain(|_, _| dice.below(4) > 0),
        (0..8, Value::Array(items), donor) => items.push(donor),
        (8, value, _) => {
            let levels = DEPTH_MAX - dice.below(8);
            *value = (0..levels).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        }
        (0..12, value, _) => {
            let odd = json!([null, true, false, 0, 1, -1, u64::MAX, i64::MIN, 1e300, "", [], {}]);
            *value = dice.pick(odd.as_array().unwrap()).clone();
        }
        (_, value, donor) => *value = donor,
    }
}
