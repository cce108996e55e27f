//! Parses the events of requests, joining a character whose halves come in two of them.

use std::collections::HashMap;
use std::sync::Mutex;

use turnseal::{Event, EventParser, SessionId};

use crate::hub::locked;

/// Past this many sessions with half a character outstanding, the halves are given up.
const SESSIONS_MAX: usize = 4096;

/// The sessions whose last append began or ended within a character.
#[derive(Default)]
pub(crate) struct Parsers(Mutex<HashMap<SessionId, Parsed>>);

/// A session's parser before and after an append. A retry under the same key starts as that did.
pub(crate) struct Parsed {
    key: Option<String>,
    before: EventParser,
    after: EventParser,
}

impl Parsers {
    pub(crate) fn parse<'a>(
        &self,
        session: &SessionId,
        key: Option<&str>,
        texts: impl Iterator<Item = &'a str>,
    ) -> Result<(Vec<Event>, Parsed), String> {
        let resume = |last: &Parsed| {
            if key.is_some() && last.key.as_deref() == key { last.before } else { last.after }
        };
        let before = locked(&self.0).get(session).map(resume).unwrap_or_default();
        let mut after = before;
        Ok((parse_all(&mut after, texts)?, Parsed { key: key.map(str::to_owned), before, after }))
    }

    /// Notes that the events were stored.
    pub(crate) fn keep(&self, session: &SessionId, parsed: Parsed) {
        let mut all = locked(&self.0);
        if all.len() >= SESSIONS_MAX {
            all.clear();
        }
        match [parsed.before, parsed.after] == [EventParser::default(); 2] {
            true => all.remove(session),
            false => all.insert(session.clone(), parsed),
        };
    }
}

/// The error names the event and the cause.
pub(crate) fn parse_all<'a>(
    parser: &mut EventParser,
    texts: impl Iterator<Item = &'a str>,
) -> Result<Vec<Event>, String> {
    let parse = |(text, number): (_, usize)| match parser.parse(text) {
        Ok(Event::KeyWritten { .. }) => {
            Err(format!("event {number}: keys do not belong to a session"))
        }
        event => event.map_err(|cause| format!("event {number}: {cause}")),
    };
    texts.zip(1..).map(parse).collect()
}
