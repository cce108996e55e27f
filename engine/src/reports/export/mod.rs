//! Exporting a session as Markdown, ATIF or OTLP. This file reads; the writers do no I/O.

mod atif;
pub(crate) mod inert;
mod markdown;
mod otlp;
mod steps;

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Serialize;
use turnseal_core::{SessionId, Timestamp, Tokens};
use turnseal_log::Damage;
use turnseal_projections::Turn;

use self::steps::{Meter, Step};
use crate::read::{Focus, Reader, Relations, Session, SessionSummary, View, open};
use crate::{Result, boxed};

/// How many turns are in memory at once.
const PAGE_TURNS: usize = 8;

/// The format that [`Recorder::export`](crate::Recorder::export) writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// Markdown, in which no text of the session is HTML, an image or a link.
    Markdown,
    /// A trajectory in the Agent Trajectory Interchange Format.
    Atif,
    /// OpenTelemetry GenAI spans, as one OTLP/JSON request.
    Otlp,
}

/// What an export includes.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// The state of the session to export. Subagents are always exported in their latest state.
    pub view: View,
    /// Whether to add the sessions of its subagents.
    pub subagents: bool,
    /// Whether spans hold messages, and calls' arguments and results.
    pub span_content: bool,
}

/// An exported document, produced a few turns at a time.
pub struct Export {
    format: ExportFormat,
    options: ExportOptions,
    summary: SessionSummary,
    relations: Relations,
    /// When each subagent began. It is removed once used, as parents can form a cycle.
    starts: HashMap<SessionId, Timestamp>,
    /// The subagents' sessions that have yet to be written.
    subagents: HashMap<SessionId, Session>,
    /// A stack of the session being written and its parents.
    open: Vec<Frame>,
    text: String,
    subagents_left_out: usize,
    lost: Vec<Damage>,
    is_damaged: bool,
}

struct Frame {
    session: Session,
    writer: Box<dyn Writer + Send + Sync>,
    meter: Meter,
    /// The next turn to write, or `None` once the session's end is written.
    next: Option<usize>,
    turns: usize,
    /// The subagents that it has yet to mention, oldest first.
    unmentioned: VecDeque<(Timestamp, SessionId)>,
    /// The subagents whose sessions have yet to follow.
    unwritten: VecDeque<SessionId>,
}

/// Writes one format. The methods are called in this order, and append to `out`.
trait Writer {
    fn begin(&mut self, session: &SessionSummary, out: &mut String);
    /// `number` counts from 1.
    fn turn(&mut self, number: usize, turn: &Turn, steps: &[Step], out: &mut String);
    /// Mentions a subagent, after the turn during which it began.
    fn mention(&mut self, subagent: &SessionId, at: Timestamp, out: &mut String);
    /// `rest` is what the session spent outside these turns, as in a version that was overwritten.
    fn end(&mut self, session: &SessionSummary, rest: Tokens, out: &mut String);
    /// The writer of a subagent's session, which follows.
    fn nested(&mut self, out: &mut String) -> Box<dyn Writer + Send + Sync>;
    fn close(&mut self, _out: &mut String) {}
}

#[boxed]
pub(crate) async fn export(
    reader: &Reader,
    query: &str,
    format: ExportFormat,

    options: ExportOptions,
) -> Result<Export> {
    let session = open::session_in(reader, query, options.view).await?;
    let (catalog, summary) =
        (reader.catalog(Focus::Named(&[query])).await?, session.summary().clone());
    let family: HashSet<_> = catalog.family(&summary.id).into_iter().skip(1).collect();
    let relations = catalog.relations().await?;
    let subagents = catalog.summaries(&relations).into_iter().filter(|s| family.contains(&s.id));
    let starts = subagents.map(|subagent| (subagent.id, subagent.started_at)).collect();
    let subagents = match options.subagents {
        true => open::sessions_in(reader, catalog, &Vec::from_iter(family.iter().cloned())).await?,
        false => Vec::new(),
    };
    let mut export = Export {
        format,
        options,
        summary,
        relations,
        starts,
        subagents: subagents.into_iter().map(|one| (one.summary().id.clone(), one)).collect(),
        open: Vec::new(),
        text: String::new(),
        subagents_left_out: if options.subagents { 0 } else { family.len() },
        lost: Vec::new(),
        is_damaged: false,
    };
    export.begin(session);
    Ok(export)
}

impl Export {
    /// The next piece of the document, or `None` at its end.
    pub async fn next(&mut self) -> Result<Option<String>> {
        let (Some(frame), out) = (self.open.last_mut(), &mut self.text) else { return Ok(None) };
        match frame.next {
            Some(first) if first < frame.turns => {
                let page = frame.session.turns(first..first + PAGE_TURNS).await?;
                for (number, turn) in (first + 1..).zip(&page.turns) {
                    turn.started_at.into_iter().for_each(|at| frame.mention_before(Some(at), out));
                    frame.writer.turn(number, turn, &frame.meter.steps(turn), out);
                }
                frame.next = Some(first + PAGE_TURNS);
                self.lost.extend(page.lost);
            }
            Some(_) => {
                frame.mention_before(None, out);
                let summary = frame.session.summary();
                frame.writer.end(summary, summary.usage.minus(frame.meter.spent), out);
                frame.next = None;
            }
            None => match frame.unwritten.pop_front() {
                Some(id) => self.subagents.remove(&id).into_iter().for_each(|one| self.begin(one)),
                None => {
                    frame.writer.close(out);
                    self.open.pop();
                }
            },
        }
        Ok(Some(std::mem::take(&mut self.text)))
    }

    /// The exported session's summary.
    pub fn summary(&self) -> &SessionSummary {
        &self.summary
    }

    /// How many subagents' sessions the options leave out.
    pub fn subagents_left_out(&self) -> usize {
        self.subagents_left_out
    }

    /// The damaged records that have been skipped so far.
    pub fn lost(&self) -> &[Damage] {
        &self.lost
    }

    /// Whether a session written so far is known to have lost records.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged
    }

    fn begin(&mut self, session: Session) {
        let (summary, options) = (session.summary(), self.options);
        let mut writer: Box<dyn Writer + Send + Sync> = match (self.open.last_mut(), self.format) {
            (Some(parent), _) => parent.writer.nested(&mut self.text),
            (None, ExportFormat::Markdown) => Box::new(markdown::Markdown::default()),
            (None, ExportFormat::Atif) => Box::new(atif::Atif::new(options.subagents)),
            (None, ExportFormat::Otlp) => Box::new(otlp::Otlp::new(options.span_content)),
        };
        writer.begin(summary, &mut self.text);
        self.is_damaged |= summary.damaged;
        let unmentioned: VecDeque<_> = (session.subagents().iter())
            .filter_map(|id| Some((self.starts.remove(id)?, id.clone())))
            .collect();
        let unwritten = unmentioned.iter().filter(|_| options.subagents).map(|(_, id)| id.clone());
        // Relations describe a session's latest state, and not an earlier one.
        let is_latest = options.view.at.is_none() || !self.open.is_empty();
        let relation = self.relations.remove(&summary.id).filter(|_| is_latest);
        self.open.push(Frame {
            writer,
            meter: Meter::new(relation.unwrap_or_default()),
            next: Some(0),
            turns: session.outline().len(),
            unwritten: unwritten.collect(),
            unmentioned,
            session,
        });
    }
}

impl Frame {
    /// Mentions the subagents that began before `time`, or all that are left.
    fn mention_before(&mut self, time: Option<Timestamp>, out: &mut String) {
        let is_due = |(at, _): &&(Timestamp, _)| time.is_none_or(|time| *at < time);
        let due = self.unmentioned.iter().take_while(is_due).count();
        self.unmentioned.drain(..due).for_each(|(at, id)| self.writer.mention(&id, at, out));
    }
}

/// A status or a kind, as JSON names it.
pub(crate) fn name(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
