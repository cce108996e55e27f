//! The timeline of a replay: its steps, with the prompts, edits, errors and spending at each.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use turnseal::environment::EnvironmentState;
use turnseal::read::Scene;
use turnseal::{
    ChangeKind, Detail, Filter, ItemStatus, Prices, Recorder, ResponseRow, Result, Seq, Session,
    Tokens, TurnStatus,
};

use super::facts::{facts, is_cumulative};
use super::scene::cut;

/// How many turns are in memory at once.
const BATCH_TURNS: usize = 32;
const LABEL_BYTES_MAX: usize = 100;

/// The steps of consecutive turns.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Timeline {
    /// The place in the outline of the first. It can be earlier than was asked for.
    from: usize,
    turns: Vec<Reel>,
    /// All that the session has spent, also outside the turns in view.
    spent: Spent,
}

/// One turn of a timeline. A `step` counts from the turn's first.
#[derive(Default, Serialize, JsonSchema)]
struct Reel {
    /// The record of each step.
    seqs: Vec<Seq>,
    /// The time of each step, in milliseconds since 1970.
    times: Vec<i64>,
    marks: Vec<Mark>,
    files: Vec<FileStep>,
    /// What was spent, by step.
    spending: Vec<(usize, Spent)>,
    /// A step, the name of a fact about the environment, and its value from then on, or none.
    facts: Vec<(usize, String, String)>,
}

/// A step that is worth finding.
#[derive(Serialize, JsonSchema)]
struct Mark {
    step: usize,
    kind: MarkKind,
    label: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum MarkKind {
    Prompt,
    Edit,
    Error,
}

/// An edit's change to one file.
#[derive(Serialize, JsonSchema)]
struct FileStep {
    step: usize,
    /// The item's id.
    item: String,
    path: String,
    change: ChangeKind,
    added: usize,
    removed: usize,
}

/// Tokens, without those that a fork copied.
#[derive(Default, Serialize, JsonSchema)]
struct Spent {
    #[serde(flatten)]
    tokens: Tokens,
    /// The cost of the priced ones, in US dollars.
    cost: f64,
    /// How many of them have no price.
    unpriced: u64,
}

impl Timeline {
    pub(crate) async fn read(
        recorder: &Recorder,
        session: &Session,
        prices: &Prices,
        from: usize,
    ) -> Result<Self> {
        let filter = Filter::from(Some(session.summary().id.as_str()));
        Self::of(session, &recorder.responses(&filter, prices).await?.rows, from).await
    }

    async fn of(session: &Session, responses: &[ResponseRow], from: usize) -> Result<Self> {
        let mut reels = Reels::new(session, responses, from);
        loop {
            let next = reels.timeline.from + reels.timeline.turns.len();
            let (mut scenes, _) = session.scenes(next..next + BATCH_TURNS).await?;
            let mut asides = scenes.iter().flat_map(|scene| &scene.asides);
            if scenes.is_empty() {
                return Ok(reels.timeline);
            } else if reels.timeline.from > 0 && asides.any(|(_, event)| is_cumulative(event)) {
                (reels.timeline.from, reels.timeline.turns) = (0, Vec::new());
                continue;
            }
            scenes.iter_mut().for_each(|scene| reels.add(scene));
        }
    }
}

/// A timeline that is being made, turn by turn.
pub(crate) struct Reels {
    pub(crate) timeline: Timeline,
    by_turn: HashMap<String, Vec<ResponseRow>>,
    environment: EnvironmentState,
}

impl Reels {
    /// `responses` are the session's own.
    pub(crate) fn new(session: &Session, responses: &[ResponseRow], from: usize) -> Self {
        let (summary, heads) = (session.summary(), session.outline());
        let mut timeline =
            Timeline { from: from.min(heads.len()), turns: Vec::new(), spent: Spent::default() };
        let mut by_turn = HashMap::<_, Vec<_>>::new();
        for response in responses.iter().filter(|row| row.counted && row.seq < summary.records) {
            timeline.spent.add(response);
            // It may be reported by another version of the file, which numbers its turns differently.
            let turn = match summary.rewritten {
                true => heads
                    .iter()
                    .rfind(|head| head.started.is_some_and(|(_, at)| at <= response.at))
                    .filter(|head| head.ended_at.is_none_or(|end| response.at <= end))
                    .map(|head| head.id.clone()),
                false => response.turn.clone(),
            };
            by_turn.entry(turn.unwrap_or_default()).or_default().push(response.clone());
        }
        Self { timeline, by_turn, environment: EnvironmentState::default() }
    }

    /// Adds the next turn, and takes its asides.
    pub(crate) fn add(&mut self, scene: &mut Scene) {
        let responses = self.by_turn.get(&scene.turn.id).map_or(&[][..], Vec::as_slice);
        self.timeline.turns.push(Reel::new(scene, responses, &mut self.environment));
    }
}

impl Reel {
    fn new(
        scene: &mut Scene,
        responses: &[ResponseRow],
        environment: &mut EnvironmentState,
    ) -> Self {
        let (Scene { turn, steps, asides, .. }, mut reel) = (scene, Self::default());
        (reel.seqs, reel.times) = steps.iter().map(|step| (step.seq, step.at.millis())).unzip();
        if steps.is_empty() {
            reel.seqs.push(turn.seq);
            reel.times.push(turn.started_at.or(turn.ended_at).unwrap_or_default().millis());
        }
        let (last, mut ends) = (reel.seqs.len() - 1, vec![0; turn.items.len()]);
        steps.iter().enumerate().for_each(|(number, step)| ends[step.item] = number);
        turn.items.iter().zip(ends).for_each(|(entry, step)| reel.note(&entry.item, step));
        if turn.status == TurnStatus::Failed {
            let cause = turn.failure.as_ref().and_then(|failure| failure.notice());
            reel.mark(last, MarkKind::Error, cause.unwrap_or_else(|| "The turn failed".to_owned()));
        }
        for response in responses {
            // A response is reported with its first item, or after its last.
            let passed = match reel.seqs.partition_point(|seq| *seq <= response.seq) {
                0 => reel.times.partition_point(|time| *time < response.at.millis()) + 1,
                passed => passed,
            };
            let step = (passed - 1).min(last);
            let mut spent = reel.spending.pop_if(|(at, _)| *at == step).unwrap_or_default().1;
            spent.add(response);
            reel.spending.push((step, spent));
        }
        let mut known = HashMap::new();
        for (step, event) in std::mem::take(asides) {
            for (name, value) in facts(event, environment) {
                if known.insert(name.clone(), value.clone()).as_ref() != Some(&value) {
                    reel.facts.push((step.min(last), name, value));
                }
            }
        }
        reel
    }

    /// Takes note of an item that is complete at `step`.
    fn note(&mut self, item: &turnseal::Item, step: usize) {
        match &item.detail {
            Detail::UserMessage => self.mark(step, MarkKind::Prompt, item.text.clone()),
            Detail::FileChange { changes } if item.status == ItemStatus::Completed => {
                let paths: Vec<_> = changes
                    .iter()
                    .map(|change| turnseal::read::path::file_name(&change.path))
                    .collect();
                self.mark(step, MarkKind::Edit, paths.join(", "));
                self.files.extend(changes.iter().map(|change| {
                    let lines = change.diff.as_deref().unwrap_or("").lines();
                    let count = |sign| lines.clone().filter(|line| line.starts_with(sign)).count();
                    let (added, removed, path) = (
                        count('+'),
                        count('-'),
                        change.moved_to.as_ref().unwrap_or(&change.path).clone(),
                    );
                    FileStep {
                        step,
                        item: item.id.clone(),
                        path,
                        change: change.change,
                        added,
                        removed,
                    }
                }));
            }
            Detail::Error => self.mark(step, MarkKind::Error, item.text.clone()),
            _ if item.status == ItemStatus::Failed => {
                self.mark(step, MarkKind::Error, item.text.clone())
            }
            _ => {}
        }
    }

    fn mark(&mut self, step: usize, kind: MarkKind, mut label: String) {
        cut(&mut label, LABEL_BYTES_MAX);
        label.shrink_to_fit();
        self.marks.push(Mark { step, kind, label });
    }
}

impl Spent {
    fn add(&mut self, response: &ResponseRow) {
        self.tokens = self.tokens.plus(response.tokens);
        match response.cost {
            Some(cost) => self.cost += cost,
            None => self.unpriced = self.unpriced.saturating_add(response.tokens.total()),
        }
    }
}
