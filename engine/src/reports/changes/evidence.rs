//! Collecting the evidence for blame: the lines that one session's calls wrote and removed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{Detail, Item, Timestamp, path};
use turnseal_formats::edits::{Request, Sign, Step};

use super::align::Today;
use super::apply::apply;
use super::passage::{Line, Passage, discount_moves, passages};
use super::rewrap::rewrap;
use super::{Call, Job};
use crate::Result;
use crate::integrity::Masker;
use crate::read::Place;

/// This many consecutive telling lines that an agent had been shown count as copied.
const COPIED_LINES_MIN: usize = 3;

/// What one step shows about who wrote which lines.
pub(super) struct Evidence {
    pub(super) author: Arc<Author>,
    /// Its time, raised to that of any earlier step of its session.
    pub(super) order: Timestamp,
    pub(super) passages: Vec<Passage>,
    /// Whether it wrote a whole file with no diff, so that any line may be an unchanged one.
    pub(super) is_blind: bool,
}

/// The evidence from a session's steps, in order, and whether records were lost.
pub(super) async fn gather(job: &Job) -> Result<(Vec<Evidence>, bool)> {
    let (mut calls, mut found) = (job.session.calls(), Vec::<Evidence>::new());
    let (mut texts, mut order) = (HashMap::new(), Timestamp::default());
    for position in job.turns() {
        let ((turn, facts), mut prompt) = (calls.turn(position).await?, None);
        for (entry, facts) in turn.items.iter().zip(facts) {
            let item = &entry.item;
            if item.detail == Detail::UserMessage || is_prompt(item) && prompt.is_none() {
                prompt = Some(&item.text);
            }
            let Some(call) = job.calls.get(&item.id) else { continue };
            order = order.max(call.place.at);
            let author = Author {
                place: call.place.clone(),
                agent: job.session.summary().agent.clone(),
                model: facts.model,
                prompt: prompt.cloned(),
                abs_path: String::new(),
            };
            found.extend(of_call(call, item, &author, order, &mut texts));
        }
    }
    if found.iter().any(|one| one.is_blind) {
        discount_shown(job, &mut found).await?;
    }
    Ok((found, calls.is_damaged()))
}

fn is_prompt(item: &Item) -> bool {
    matches!(item.detail, Detail::UserMessage | Detail::AgentMessage)
}

/// One call's evidence. `texts` has each file that the session wrote whole, as its edits left it.
fn of_call(
    call: &Call,
    item: &Item,
    author: &Author,
    order: Timestamp,
    texts: &mut HashMap<String, String>,
) -> Vec<Evidence> {
    let mut each = |step: Step| {
        let is_write = matches!(step.request, Request::Write(_));
        let before = texts.remove(&step.path).or(is_write.then(String::new));
        let after = before.as_ref().and_then(|before| apply(before, &step));
        let passages = passages(&step, before.as_deref().zip(after.as_deref()));
        let path = step.moved_to.unwrap_or(step.path);
        texts.extend(after.map(|after| (path.clone(), after)));
        let is_creation = step.existed == Some(false);
        Evidence {
            author: Arc::new(Author { abs_path: path, ..author.clone() }),
            order,
            passages,
            is_blind: is_write && (is_creation || step.hunks.is_empty()),
        }
    };
    let mut all: Vec<_> = call.steps(item).into_iter().map(|(_, step)| each(step)).collect();
    let mut passages: Vec<_> = all.iter_mut().flat_map(|one| &mut one.passages).collect();
    discount_moves(&mut passages);
    all
}

impl Evidence {
    pub(super) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.passages.iter().flat_map(|passage| &passage.new)
    }

    /// Its passages with the line breaks that `today` has.
    pub(super) fn fitted(&self, today: &Today) -> Vec<Passage> {
        let fit = |passage: &Passage| Passage {
            old: rewrap(&passage.old, today),
            new: rewrap(&passage.new, today),
        };
        let mut passages = Vec::from_iter(self.passages.iter().map(fit));
        // Lines that the call only rewrapped are now the same on both sides.
        discount_moves(&mut Vec::from_iter(&mut passages));
        passages
    }
}

/// Marks as kept the lines that the agent had been shown, in a prompt or in a tool's output.
async fn discount_shown(job: &Job, found: &mut [Evidence]) -> Result<()> {
    let mut waiting = HashMap::<String, Vec<&mut Evidence>>::new();
    // By the name of each file, the lines shown by calls that name it.
    let mut shown_of = HashMap::<String, HashSet<u64>>::new();
    let mut wanted = HashSet::new();
    for one in found.iter_mut().filter(|one| one.is_blind) {
        wanted.extend(one.lines().map(|line| line.key));
        shown_of.entry(path::file_name(&one.author.abs_path).to_owned()).or_default();
        waiting.entry(one.author.place.item.clone()).or_default().push(one);
    }
    let (mut calls, mut shown) = (job.session.calls(), HashSet::new());
    for (position, _) in calls.turns() {
        if waiting.is_empty() {
            break;
        }
        for item in calls.turn(position).await?.0.items.iter().map(|entry| &entry.item) {
            for one in waiting.remove(&item.id).into_iter().flatten() {
                let own = shown_of.get(path::file_name(&one.author.abs_path));
                for passage in &mut one.passages {
                    discount(&mut passage.new, &shown, own);
                }
            }
            let text = if is_prompt(item) { Some(&item.text) } else { item.output.as_ref() };
            let lines = text.into_iter().flat_map(|text| text.lines()).flat_map(readings);
            let keys = lines.filter_map(|text| Some(Line::new(Sign::Kept, text)?.key));
            let keys: Vec<u64> = keys.filter(|key| wanted.contains(key)).collect();
            for (_, own) in shown_of.iter_mut().filter(|(name, _)| item.text.contains(*name)) {
                own.extend(&keys);
            }
            shown.extend(keys);
        }
    }
    Ok(())
}

fn discount(lines: &mut [Line], shown: &HashSet<u64>, own: Option<&HashSet<u64>>) {
    for run in lines.chunk_by_mut(|a, b| shown.contains(&a.key) == shown.contains(&b.key)) {
        let telling = run.iter().filter(|line| line.is_telling && shown.contains(&line.key));
        let is_copy = telling.count() >= COPIED_LINES_MIN;
        for line in run.iter_mut().filter(|l| is_copy || own.is_some_and(|o| o.contains(&l.key))) {
            (line.sign, line.blanks) = (Sign::Kept, 0);
        }
    }
}

/// A line of output as it is, and without a leading line number or diff sign.
fn readings(line: &str) -> impl Iterator<Item = &str> {
    let start = line.trim_start();
    let rest = start.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = rest.strip_prefix(['→', '\t', ':', '|', '-', ' ']);
    let numbered = numbered.filter(|_| rest.len() < start.len());
    [Some(line), numbered, line.strip_prefix(['+', '-'])].into_iter().flatten()
}

/// A call that wrote to a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Author {
    /// The call's session, turn and record.
    #[serde(flatten)]
    pub place: Place,
    /// The agent that made it.
    pub agent: String,
    /// The model that asked for it, where recorded.
    pub model: Option<String>,
    /// The prompt that it answered, or a subagent's task.
    pub prompt: Option<String>,
    /// The file's absolute path at the time.
    pub abs_path: String,
}

impl Author {
    pub(crate) fn masked(&self, masker: &Masker) -> Self {
        Self {
            place: self.place.clone(),
            agent: masker.mask(&self.agent),
            model: self.model.as_deref().map(|model| masker.mask(model)),
            prompt: self.prompt.as_deref().map(|prompt| masker.mask(prompt)),
            abs_path: masker.mask(&self.abs_path),
        }
    }
}
