//! A new session that begins with another's history.

use turnseal_core::{Event, ForkPoint, Seq, SessionId, SessionInfo};

use crate::recorder::{now, storable};
use crate::{Error, Recorder, Result, View};

impl Recorder {
    /// Creates the session `new` as a copy of the one that `query` names, up to and including record
    /// `at` or else whole. The copy is one append, so it exists wholly or not at all.
    ///
    /// The fork is open and has no runner's thread. Tokens and commands stay its parent's.
    pub async fn fork(&self, query: &str, at: Option<Seq>, new: &SessionId) -> Result<ForkPoint> {
        let parent = self.session_in(query, View { at, generation: None }).await?;
        let summary = parent.summary();
        if let Some(seq) = at.filter(|seq| *seq >= summary.records) {
            return Err(Error::NoSuchSource {
                session: summary.id.clone(),
                wanted: format!("record {seq}"),
            });
        }
        let (mut events, mut records) = (parent.conversation(), Vec::new());
        while let Some(batch) = events.next().await? {
            for row in
                batch.into_iter().filter(|row| !matches!(row.entry.event, Event::SourceOpened(_)))
            {
                records.push(storable(row.entry.at, &inherited(row.entry.event))?);
            }
        }
        events.ensure_whole()?;
        let point = ForkPoint { session: summary.id.clone(), seq: summary.records.checked_sub(1) };
        let info = SessionInfo { forked_from: Some(point.clone()), ..SessionInfo::default() };
        records.push(storable(now(), &Event::SessionInfo(info))?);
        self.create_with(new, records).await.map(|()| point)
    }
}

/// What stands for an event in a fork. One that is not inherited leaves an empty event, so that
/// sequence numbers, and the ids made from them, stay as they were.
fn inherited(event: Event) -> Event {
    match event {
        Event::SessionInfo(SessionInfo { agent, cwd, branch, .. }) => {
            Event::SessionInfo(SessionInfo { agent, cwd, branch, ..SessionInfo::default() })
        }
        // Usage without a response id could not be told from the parent's, and would count twice.
        Event::Usage { response: None, .. }
        | Event::RunnerState { .. }
        | Event::SessionClosed { .. }
        | Event::SessionReopened => Event::SessionInfo(SessionInfo::default()),
        other => other,
    }
}
