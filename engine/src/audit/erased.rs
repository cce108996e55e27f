//! Finding the commands, edits and approvals that were erased.
//!
//! An amendment names records, and one record can hold a command beside much else. So a log is decoded
//! twice, the second time with other characters in the masks of those records. An action that then
//! reads differently has a mask in it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use turnseal_core::{
    Address, Detail, Entry, Event, Fate, ItemStatus, LogId, Record, Seq, Timestamp, TrackId,
};
use turnseal_formats::Decoder;
use turnseal_log::record_set;
use turnseal_shell::Script;

use crate::model::Overview;
use crate::proof::StoredAmendment;
use crate::{Recorder, Result};

/// Forgetting by a shorter age is no retention, but a way to erase what has just happened.
const RETAINED_MIN: Duration = Duration::from_secs(24 * 3600);
const LABEL: &[u8] = b"[redacted]";

/// Something that an audit can no longer judge.
pub(super) struct Erased {
    pub(super) subject: String,
    pub(super) seq: Seq,
    /// When it was erased.
    pub(super) at: Timestamp,
}

/// What an audit judges of one event.
struct Action {
    /// What to call it. `None` for what may only restate an earlier one.
    kind: Option<&'static str>,
    text: String,
    facts: Value,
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

/// The part of a call's input that tells what the call does: its keys, and the paths that it names.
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

/// Whether a mask covers shell syntax, as one does that takes `a$(reboot)` for a password.
pub(crate) fn may_hide_command(payload: &[u8], masked: &[u8]) -> bool {
    let mut pairs = payload.iter().zip(masked);
    pairs.any(|(shown, hidden)| shown != hidden && b"`;&|(<>\\\n".contains(shown))
}

/// Hands over the actions before record `end`, with `payload` asked for any other payload of each record.
async fn each_action(
    recorder: &Recorder,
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
    recorder.records_of(log).each(0..end, decode).await?;
    for decoder in decoders.into_values() {
        decoder.finish(&mut entries);
        hand_over(&mut entries);
    }
    Ok(())
}

/// How many commands, calls and approvals a log has before record `end`, with these payloads in place of its own.
pub(crate) async fn count_actions(
    recorder: &Recorder,
    log: &LogId,
    end: Seq,
    payloads: &BTreeMap<Seq, Bytes>,
) -> Result<u64> {
    let mut count = 0;
    let take = |_, action: Action| count += action.count;
    each_action(recorder, log, end, |seq, _| payloads.get(&seq).cloned(), take).await?;
    Ok(count)
}

/// How many commands, calls and approvals these records of one track hold, read by themselves.
pub(crate) fn count_actions_in(records: &[Record]) -> u64 {
    let (mut decoder, mut entries) = (Decoder::default(), Vec::new());
    (0..).zip(records).for_each(|(seq, record)| decoder.decode(seq, record, &mut entries));
    decoder.finish(&mut entries);
    let actions = entries.into_iter().filter_map(|entry| Action::of(entry.event));
    actions.map(|action| action.count).sum()
}

/// `payload` with other characters in its masks.
fn remasked(payload: &[u8]) -> Bytes {
    let mut other =
        Vec::from_iter(payload.iter().map(|byte| if *byte == b'*' { b'#' } else { *byte }));
    for at in memchr::memmem::find_iter(payload, LABEL) {
        other[at + 1..at + LABEL.len() - 1].fill(b'#');
    }
    other.into()
}

fn erased(what: &str, seq: Seq, stored: &StoredAmendment) -> Erased {
    let amendment = &stored.amendment;
    let how = match amendment.fate {
        Fate::Forgotten => format!("forgotten by {}", amendment.by),
        Fate::Lost => "lost to damage".to_owned(),
        Fate::MaskedInTransit => "masked by its sender".to_owned(),
        Fate::MaskedOnImport => "masked on import".to_owned(),
        _ => format!("redacted by {}", amendment.by),
    };
    let reason = amendment.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    Erased { subject: format!("{what} ({how}{reason})"), seq, at: stored.record.at }
}

impl Recorder {
    /// Whether it is the signed forgetting of a session that had long been idle.
    async fn is_retention(&self, stored: &StoredAmendment) -> Result<bool> {
        let idle_since =
            stored.amendment.contents.as_ref().and_then(|contents| contents.idle_since);
        Ok(stored.amendment.fate == Fate::Forgotten
            && idle_since.is_some_and(|since| since.after(RETAINED_MIN) <= stored.record.at)
            && self.unsigned_among(vec![stored.clone()]).await?.is_empty())
    }

    /// What has been erased of a session's actions, other than secrets that the built-in rules find.
    pub(super) async fn erased_actions(
        &self,
        log: &LogId,
        overview: &Overview,
    ) -> Result<Vec<Erased>> {
        let (mut found, mut masked) = (Vec::new(), rangemap::RangeMap::new());
        let amendments = self.amendments_of(log, overview).await?;
        for (place, stored) in amendments.iter().enumerate() {
            if self.is_retention(stored).await? {
                continue;
            }
            let (contents, first) = (stored.amendment.contents.as_ref(), stored.in_effect[0].start);
            let gone = contents.and_then(|contents| contents.actions);
            match (stored.amendment.fate, gone) {
                (_, Some(1)) => found.push(erased("1 command, call or approval", first, stored)),
                (_, Some(many @ 2..)) => found.push(erased(
                    &format!("{many} commands, calls or approvals"),
                    first,
                    stored,
                )),
                (Fate::Lost, _) if overview.is_healed() => {}
                (Fate::Forgotten | Fate::Lost, None) => {
                    found.push(erased("records of unknown content", first, stored))
                }
                _ => {}
            }
            if !matches!(stored.amendment.fate, Fate::Forgotten | Fate::Lost) {
                let suspect = record_set(contents.map_or(&stored.in_effect, |c| &c.not_secrets));
                masked.extend(
                    suspect.intersection(&record_set(&stored.in_effect)).map(|run| (run, place)),
                );
            }
        }
        if masked.is_empty() {
            return Ok(found);
        }

        let (mut otherwise, mut told) = (HashMap::new(), HashSet::new());
        let payload = |seq, record: &Record| {
            let stored = &amendments[*masked.get(&seq)?];
            found.extend((record.payload == LABEL).then(|| erased("a whole record", seq, stored)));
            Some(remasked(&record.payload))
        };
        let keep =
            |address, action: Action| drop(otherwise.insert(address, (action.text, action.facts)));
        each_action(self, log, Seq::MAX, payload, keep).await?;
        let compare = |address: Address, Action { kind, text, facts, .. }| {
            let is_same = |(other, also): &(String, Value)| *other == text && *also == facts;
            let last = masked.overlapping(&(0..address.seq + 1)).next_back();
            if let Some((_, place)) = last.filter(|_| !otherwise.get(&address).is_some_and(is_same))
            {
                // The result of an edit restates it.
                if kind.is_some() || !told.contains(place) {
                    let what = format!("{} {text}", kind.unwrap_or("call"));
                    found.push(erased(&what, address.seq, &amendments[*place]));
                }
                told.insert(*place);
            }
        };
        each_action(self, log, Seq::MAX, |_, _| None, compare).await?;
        Ok(found)
    }
}
