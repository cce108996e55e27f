//! Prints events one at a time: text as it streams, and a call before its result.

use std::collections::HashMap;

use anyhow::Result;
use turnseal::{Detail, Event, Item, ItemUpdate, Outcome};

use super::transcript::Printer;
use super::{DIM, PLAIN, YELLOW, words};
use crate::output::safe;

pub(crate) struct Player<'a> {
    pub(crate) printer: Printer<'a>,
    pub(crate) stage: Stage,
}

/// What a player remembers between events.
#[derive(Default)]
pub(crate) struct Stage {
    /// Items that await their result.
    open: HashMap<String, Item>,
    line: Line,
    /// The prompts of turns that have yet to start.
    queued: HashMap<String, String>,
}

/// What the unfinished line on the screen holds.
#[derive(Default, PartialEq)]
enum Line {
    #[default]
    Ended,
    /// Streaming text, and whether it is reasoning.
    Text(bool),
    /// The item with this id.
    Item(String),
}

impl<'a> Player<'a> {
    pub(crate) fn new(printer: Printer<'a>) -> Self {
        Self::resume(printer, Stage::default())
    }

    pub(crate) fn resume(printer: Printer<'a>, stage: Stage) -> Self {
        Self { printer, stage }
    }

    /// Whether an event can print anything, and so is worth waiting for.
    pub(crate) fn shows(event: &Event) -> bool {
        use Event::*;
        matches!(
            event,
            TurnQueued { .. }
                | TurnStarted { .. }
                | TurnEnded { .. }
                | TextDelta { .. }
                | ReasoningDelta { .. }
                | Item { .. }
                | ItemUpdated { .. }
        )
    }

    /// Takes note of an event without printing it.
    pub(crate) fn skip(&mut self, event: Event) {
        match event {
            Event::Item { item, .. } if item.status.is_open() => {
                drop(self.stage.open.insert(item.id.clone(), item))
            }
            Event::ItemUpdated { update, .. } if update.status.is_some() => {
                drop(self.stage.open.remove(&update.id))
            }
            Event::TurnQueued { turn: Some(turn), prompt: Some(prompt) } => {
                drop(self.stage.queued.insert(turn, prompt))
            }
            _ => {}
        }
    }

    pub(crate) fn play(&mut self, event: Event) -> Result<()> {
        match event {
            Event::TurnStarted { turn, prompt } => {
                let prompt = prompt.or_else(|| self.stage.queued.remove(&turn?));
                prompt
                    .map_or(Ok(()), |prompt| self.item(Item::new("", Detail::UserMessage, prompt)))
            }
            Event::TurnEnded { status, .. } if status != Outcome::Completed => {
                self.end_line()?;
                self.printer.out.line(YELLOW, format_args!("■ turn {}", words::name(&status)))
            }
            Event::TextDelta { text, .. } => self.delta(&text, false),
            Event::ReasoningDelta { text, .. } => self.delta(&text, true),
            Event::Item { item, .. } => self.item(item),
            Event::ItemUpdated { update, .. } => self.update(&update),
            other => {
                self.skip(other);
                Ok(())
            }
        }
    }

    pub(crate) fn end_line(&mut self) -> Result<()> {
        if std::mem::take(&mut self.stage.line) == Line::Ended {
            Ok(())
        } else {
            self.printer.out.bytes(b"\n")
        }
    }

    fn delta(&mut self, text: &str, is_reasoning: bool) -> Result<()> {
        let (mark, style) = if is_reasoning { ("~", DIM) } else { ("●", PLAIN) };
        if self.stage.line != Line::Text(is_reasoning) {
            self.end_line()?;
            self.printer.mark(mark, style, true, false)?;
            self.stage.line = Line::Text(is_reasoning);
        }
        let lines: Vec<String> = text
            .split('\n')
            .map(|line| safe::lines(line.trim_end_matches('\r')).collect())
            .collect();
        self.printer.out.text(style, lines.join("\n  "))
    }

    fn item(&mut self, item: Item) -> Result<()> {
        // A message that opens empty is printed by its deltas, and not again when it comes whole.
        if matches!(item.detail, Detail::AssistantMessage | Detail::Reasoning) {
            let has_streamed = self.stage.open.remove(&item.id).is_some()
                && matches!(self.stage.line, Line::Text(_));
            if item.status.is_open() && item.text.is_empty() {
                self.stage.open.insert(item.id.clone(), item);
                return self.end_line();
            } else if has_streamed {
                return self.end_line();
            }
        }
        if self.stage.open.remove(&item.id).is_some_and(|earlier| earlier.text == item.text) {
            return self.result(item);
        }
        self.end_line()?;
        if self.printer.begin(&item)? {
            self.stage.line = Line::Item(item.id.clone());
            self.result(item)?;
        }
        Ok(())
    }

    fn update(&mut self, update: &ItemUpdate) -> Result<()> {
        let Some(mut item) = self.stage.open.remove(&update.id) else { return Ok(()) };
        item.amend(update);
        self.result(item)
    }

    /// Ends the item's line if it has ended, first repeating that line if others have come since.
    fn result(&mut self, item: Item) -> Result<()> {
        if item.status.is_open() {
            self.stage.open.insert(item.id.clone(), item);
            return Ok(());
        }
        if self.stage.line != Line::Item(item.id.clone()) {
            self.end_line()?;
            if !self.printer.has_result(&item) {
                return Ok(());
            }
            let (_, _, text) = self.printer.describe(&item);
            self.printer.out.text(DIM, format_args!("↳ {}", safe::fit(text, Some(60))))?;
        }
        self.stage.line = Line::Ended;
        self.printer.outcome(&item)?;
        self.printer.details(&item)
    }
}
