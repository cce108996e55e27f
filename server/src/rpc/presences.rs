//! The sessions in which a connection's appends have left a turn open, and which so show as running.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use turnseal::{Presence, Recorder, SessionId};

use crate::app::{PRESENCES_MAX, PRESENT_FOR};
use crate::hub::locked;

const EXPIRY_PAUSE: Duration = Duration::from_secs(10);

/// Each session with the time of its last append.
#[derive(Default)]
pub(super) struct Presences(Mutex<HashMap<SessionId, (Instant, Presence)>>);

impl Presences {
    /// Makes the session show as running, unless it does. The guard is for [`Presences::appended`].
    pub(super) async fn attend(
        &self,
        recorder: &Recorder,
        session: &SessionId,
    ) -> turnseal::Result<Option<Presence>> {
        let is_present = locked(&self.0).contains_key(session);
        if is_present { Ok(None) } else { recorder.show_running(session).await }
    }

    /// `is_open` says whether the append left a turn open, if it opened or ended one.
    pub(super) fn appended(
        &self,
        session: SessionId,
        is_open: Option<bool>,
        new: Option<Presence>,
    ) {
        let mut all = locked(&self.0);
        let presence =
            all.remove(&session).map(|(_, held)| held).or(new).filter(|_| is_open != Some(false));
        all.extend(presence.map(|presence| (session, (Instant::now(), presence))));
        if all.len() > PRESENCES_MAX {
            let oldest = all.values().map(|(at, _)| *at).min();
            all.retain(|_, (at, _)| Some(*at) != oldest);
        }
    }

    /// Gives up the sessions that have had no append for long. It never ends.
    pub(super) async fn expire(&self) {
        loop {
            tokio::time::sleep(EXPIRY_PAUSE).await;
            locked(&self.0).retain(|_, (at, _)| at.elapsed() < PRESENT_FOR);
        }
    }
}
