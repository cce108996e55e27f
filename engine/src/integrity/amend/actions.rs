//! Finding the commands, edits and approvals in a log's records. An amendment says how many it
//! hides, so that an audit can tell the erasure of evidence from that of secrets.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use serde_json::{Value, json};
use turnseal_core::{Address, Detail, Entry, Event, ItemStatus, LogId, Record, Seq, TrackId};
use turnseal_formats::Decoder;
use turnseal_shell::Script;

use crate::Result;
use crate::journal::Journal;

/// The parts of an event that an audit judges.
pub(crate) struct Action {
    /// Its name in a finding. `None` for an event that may only repeat an earlier one.
    pub(crate) kind: Option<&'static str>,
    pub(crate) text: String,
    pub(crate) facts: Value,
    /// How many commands, calls and approvals it stands for.
    count: u64,
}

impl Action {
    fn of(event: Event) -> Option<Self> {
        let (kind, text, facts, count) = match event {
            Event::Item { item, .. } => {
                let (input, declined) = (telling(&item.input), item.status == ItemStatus::Declined);
                let count = 1 + u64::from(declined);
                match &item.detail {
                    Detail::Command { cwd, .. } => {
                        let script = Script::parse(&item.text, "");
                        let parts = script.commands.len().max(script.problem.iter().len()) as u64;
                        (Some("command"), item.text, json!([cwd, input]), count - 1 + parts)
                    }
                    Detail::FileChange { changes } => {
                        (Some("edit"), item.text, json!([changes, input]), count)
                    }
                    Detail::Approval { decided_by, .. } => {
                        (Some("approval"), item.text, json!(decided_by), 1)
                    }
                    Detail::ToolCall => (None, item.tool.unwrap_or_default(), input, count),
                    _ => return None,
                }
            }
            Event::ItemUpdated { update, .. } => {
                let is_decided =
                    update.decision.is_some() || update.status == Some(ItemStatus::Declined);
                let path = update.changes.iter().flatten().next().map(|change| change.path.clone());
                let text = path.or(is_decided.then(|| "that was decided on".to_owned()))?;
                (None, text, json!([update.changes, update.decided_by]), u64::from(is_decided))
            }
            Event::Setting { name, value } => {
                (None, format!("under {name}={value}"), Value::Null, 0)
            }
            Event::RunStarted(run) => (Some("command"), run.command.join(" "), json!(run.cwd), 0),
            Event::SessionInfo(info) => (None, format!("in {}", info.cwd?), Value::Null, 0),
            _ => return None,
        };
        Some(Self { kind, text, facts, count })
    }
}

/// The part of a call's input that shows what the call does: its keys, and the paths in it.
fn telling(input: &Option<Value>) -> Value {
    let names_path =
        |key: &str| ["path", "Path", "glob", "include"].iter().any(|word| key.contains(word));
    match input {
        Some(Value::Object(fields)) => fields
            .iter()
            .map(|(key, value)| json!([key, names_path(key).then_some(value)]))
            .collect(),
        other => other.clone().unwrap_or_default(),
    }
}

/// Whether a mask covers shell syntax, as when a rule takes `a$(reboot)` for a password.
pub(crate) fn may_hide_command(payload: &[u8], masked: &[u8]) -> bool {
    let mut pairs = payload.iter().zip(masked);
    pairs.any(|(shown, hidden)| shown != hidden && b"`;&|(<>\\\n".contains(shown))
}

/// Calls `take` with each action before record `end`. `payload` can replace a record's payload.
pub(crate) async fn each_action(
    journal: &Journal,
    log: &LogId,
    end: Seq,
    mut payload: impl FnMut(Seq, &Record) -> Option<Bytes>,
    mut take: impl FnMut(Address, Action),
) -> Result<()> {
    let (mut decoders, mut entries) = (HashMap::<TrackId, Decoder>::new(), Vec::new());
    let mut hand_over = |entries: &mut Vec<Entry>| {
        let actions = entries.drain(..).filter_map(|e| Some((e.address, Action::of(e.event)?)));
        actions.for_each(|(address, action)| take(address, action));
    };
    let decode = |seq, record: &Record| {
        let other = payload(seq, record).map(|payload| record.masked(payload));
        let decoder = decoders.entry(record.track).or_default();
        decoder.decode(seq, other.as_ref().unwrap_or(record), &mut entries);
        hand_over(&mut entries);
    };
    journal.records_of(log).expanded().each(0..end, decode).await?;
    for decoder in decoders.into_values() {
        decoder.finish(&mut entries);
        hand_over(&mut entries);
    }
    Ok(())
}

/// Counts a log's actions before record `end`, with `payloads` in place of the stored ones.
pub(crate) async fn count_actions(
    journal: &Journal,
    log: &LogId,
    end: Seq,
    payloads: &BTreeMap<Seq, Bytes>,
) -> Result<u64> {
    let mut count = 0;
    let take = |_, action: Action| count += action.count;
    each_action(journal, log, end, |seq, _| payloads.get(&seq).cloned(), take).await?;
    Ok(count)
}

/// Counts the commands, calls and approvals in these records of one track, decoded alone.
pub(crate) fn count_actions_in(records: &[Record]) -> u64 {
    let (mut decoder, mut entries) = (Decoder::default(), Vec::new());
    (0..).zip(records).for_each(|(seq, record)| decoder.decode(seq, record, &mut entries));
    decoder.finish(&mut entries);
    let actions = entries.into_iter().filter_map(|entry| Action::of(entry.event));
    actions.map(|action| action.count).sum()
}
