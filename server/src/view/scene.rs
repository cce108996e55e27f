//! Scenes: turns laid out so that the viewer can show them as they stood at any step of a replay.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use turnseal::read::{Scene, TrackId};
use turnseal::store::Record;
use turnseal::{Detail, Failure, Item, Seq, Session, Timestamp, Tokens, TurnItem, TurnStatus};

use super::markdown::{self, Node};
use super::record::images;

/// What is sent of a long text until the rest is asked for: of a message, and of anything else.
const CUT_BYTES: (usize, usize) = (32 << 10, 4 << 10);
/// A longer message is shown as plain text.
const MARKDOWN_BYTES_MAX: usize = 256 << 10;

/// A turn, laid out for display.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ShownTurn {
    id: String,
    status: TurnStatus,
    /// Whether a rewind took it out of the conversation.
    undone: bool,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    failure: Option<Failure>,
    usage: Tokens,
    /// Whether it was appended to an imported session, and so is in no file of the agent's.
    appended: bool,
    /// How many steps it has in the timeline.
    steps: usize,
    /// Whether records of this page of turns are lost.
    pub(crate) damaged: bool,
    pub(crate) items: Vec<ShownItem>,
}

/// An item, laid out for display.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ShownItem {
    #[serde(flatten)]
    item: TurnItem,
    /// The step of its turn at which it appears.
    first_step: usize,
    /// The step at which it is as given here.
    last_step: usize,
    /// For text that streamed, each step with the UTF-16 code units that had come by then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    growth: Vec<(usize, usize)>,
    /// The records of its first step and of its last.
    seqs: Vec<Seq>,
    /// Those of them that hold its pictures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) image_seqs: Vec<Seq>,
    /// A message's text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    markdown: Vec<Node>,
    /// Whether some of its texts are cut short.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cut: bool,
}

pub(crate) async fn shown_turns(
    session: &Session,
    places: Range<usize>,
    is_brief: bool,
) -> turnseal::Result<Vec<ShownTurn>> {
    let (scenes, lost) = session.scenes(places).await?;
    show(session, scenes, is_brief, !lost.is_empty()).await
}

pub(crate) async fn show(
    session: &Session,
    scenes: Vec<Scene>,
    is_brief: bool,
    is_damaged: bool,
) -> turnseal::Result<Vec<ShownTurn>> {
    let show = |scene| ShownTurn::new(scene, is_brief, is_damaged);
    let mut turns: Vec<_> = scenes.into_iter().map(show).collect();
    // Items can share a record, whose pictures then go with the first.
    let mut holders = BTreeMap::new();
    for (turn, shown) in turns.iter().enumerate().rev() {
        for (item, shown) in shown.items.iter().enumerate().rev() {
            holders.extend(shown.seqs.iter().map(|seq| (*seq, (turn, item))));
        }
    }
    let is_imported = session.summary().external && !session.summary().sources.is_empty();
    let look = |seq, record: &Record| {
        let Some((turn, item)) = holders.get(&seq).copied() else { return };
        turns[turn].appended |= is_imported && item == 0 && record.track == TrackId::TYPED;
        turns[turn].items[item].image_seqs.extend((!images(record).is_empty()).then_some(seq));
    };
    session.each_record(holders.keys().copied(), look).await?;
    Ok(turns)
}

impl ShownTurn {
    fn new(Scene { turn, steps, .. }: Scene, is_brief: bool, damaged: bool) -> Self {
        let mut items: Vec<_> = turn.items.into_iter().map(ShownItem::new).collect();
        // For each item, the bytes and the code units of its text that have been counted.
        let mut counted = vec![(0, 0); items.len()];
        for (number, step) in steps.iter().enumerate() {
            let (shown, (bytes, units)) = (&mut items[step.item], &mut counted[step.item]);
            if shown.seqs.is_empty() {
                shown.first_step = number;
            }
            shown.last_step = number;
            shown.seqs.truncate(1);
            shown.seqs.extend(Some(step.seq).filter(|seq| !shown.seqs.contains(seq)));
            if let Some(more) =
                step.text_bytes.and_then(|end| shown.item.item.text.get(*bytes..end))
            {
                (*bytes, *units) = (*bytes + more.len(), *units + more.encode_utf16().count());
                shown.growth.push((number, *units));
            }
        }
        items.iter_mut().for_each(|shown| shown.lay_out(is_brief));
        Self {
            id: turn.id,
            status: turn.status,
            undone: turn.undone,
            started_at: turn.started_at,
            ended_at: turn.ended_at,
            failure: turn.failure,
            usage: turn.usage,
            steps: steps.len().max(1),
            appended: false,
            damaged,
            items,
        }
    }
}

impl ShownItem {
    fn new(item: TurnItem) -> Self {
        let (growth, seqs, image_seqs, markdown) = Default::default();
        Self { item, first_step: 0, last_step: 0, growth, seqs, image_seqs, markdown, cut: false }
    }

    fn lay_out(&mut self, is_brief: bool) {
        let Item { detail, text, input, output, .. } = &mut self.item.item;
        let is_prose = matches!(
            detail,
            Detail::AssistantMessage
                | Detail::AgentMessage
                | Detail::Reasoning
                | Detail::Plan { .. }
        );
        if is_brief {
            self.cut |= cut(text, CUT_BYTES.0);
            self.cut |= output.as_mut().is_some_and(cut_middle);
            self.cut |= input.as_mut().is_some_and(cut_strings);
            if let Detail::FileChange { changes } = detail {
                let diffs = changes.iter_mut().flat_map(|change| &mut change.diff);
                diffs.for_each(|diff| self.cut |= cut(diff, CUT_BYTES.1));
            }
        }
        if is_prose && text.len() <= MARKDOWN_BYTES_MAX {
            self.markdown = markdown::parse(text);
        }
    }
}

/// Shortens `text`, and says whether it did.
pub(super) fn cut(text: &mut String, bytes_max: usize) -> bool {
    let is_long = text.len() > bytes_max;
    if is_long {
        text.truncate((0..=bytes_max).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0));
        text.push('…');
    }
    is_long
}

/// An output's end is kept too, as that is where it fails.
fn cut_middle(output: &mut String) -> bool {
    let half = CUT_BYTES.1 / 2;
    let start =
        (output.len().saturating_sub(half)..output.len()).find(|at| output.is_char_boundary(*at));
    let Some(start) = start.filter(|start| *start > half) else { return false };
    let end = output.split_off(start);
    cut(output, half);
    output.extend(["\n⋮\n…", &end]);
    true
}

fn cut_strings(value: &mut Value) -> bool {
    let each = |was_cut: bool, value: &mut Value| cut_strings(value) | was_cut;
    match value {
        Value::String(text) => cut(text, CUT_BYTES.1),
        Value::Array(values) => values.iter_mut().fold(false, each),
        Value::Object(fields) => fields.values_mut().fold(false, each),
        _ => false,
    }
}
