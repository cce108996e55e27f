//! Tools for testing a host or a projection of your own. They panic, as a test's assertions do.
//!
//! With this feature, [`Event`] also implements `arbitrary::Arbitrary`, for fuzzers.
#![allow(clippy::expect_used, clippy::panic)]

use std::fmt::Debug;

use turnseal_core::{Event, SessionId};
use turnseal_projections::Projection;

use crate::recorder::Recorder;
use crate::{Error, Result};

pub use turnseal_core::testkit::*;

/// Checks that `P` keeps the laws of projections on these events.
///
/// Replay must be deterministic; a fold resumed from a snapshot at any point must equal one from
/// zero; and `view` must not change when each delta is split into one for each character. `view`
/// should leave out only what may depend on that split, such as a count of events.
pub fn check_laws<P: Projection + PartialEq + Debug, V: PartialEq + Debug>(
    events: &[Event],
    view: impl Fn(&P) -> V,
) {
    let entries = entries(events.iter().cloned());
    let whole = P::fold(&entries);
    assert_eq!(P::fold(&entries), whole, "replay is not deterministic");
    let mut state = P::default();
    for (cut, entry) in entries.iter().enumerate() {
        state.apply(entry);
        let snapshot = serde_json::to_string(&state).expect("the state does not serialise to JSON");
        let mut resumed: P =
            serde_json::from_str(&snapshot).expect("a snapshot does not read back");
        entries[cut + 1..].iter().for_each(|entry| resumed.apply(entry));
        assert_eq!(resumed, whole, "a fold resumed after event {cut} differs from one from zero");
    }
    assert_eq!(
        view(&P::fold(&split_deltas(&entries))),
        view(&whole),
        "splitting deltas changed the result"
    );
}

/// The past events of a test's session, which gets its own store in memory.
pub struct Given(Vec<Event>);

/// The events that an action appended, or its error.
#[must_use = "assert on it with `then` or `then_refused`"]
pub struct When(Result<Vec<Event>>);

/// Starts a test: given these past events, when this is done, then these events follow.
///
/// ```
/// use turnseal::Event;
/// use turnseal::testkit::given;
///
/// # #[tokio::main] async fn main() {
/// given([Event::prompt("Go")])
///     .when(async |recorder, id| recorder.cancel(id, None).await)
///     .await
///     .then([Event::TurnCancelling { turn: Some("turn-0".into()) }]);
/// # }
/// ```
pub fn given(events: impl IntoIterator<Item = Event>) -> Given {
    Given(events.into_iter().collect())
}

impl Given {
    /// Runs the action on the session.
    pub async fn when<T>(
        self,
        action: impl AsyncFnOnce(&Recorder, &SessionId) -> Result<T>,
    ) -> When {
        let (recorder, session) =
            (Recorder::in_memory().expect("a store in memory"), SessionId::derive(&["given"]));
        let past = recorder.append(&session, &self.0).await.expect("the given events are refused");
        let (done, mut events) = (action(&recorder, &session).await, Vec::new());
        let mut appended = recorder.subscribe(&session, past.end);
        while let Some(entry) = appended.try_next().await.expect("the session is readable") {
            events.push(entry.event);
        }
        When(done.map(|_| events))
    }
}

impl When {
    /// Asserts that the action succeeded, and appended exactly these events.
    #[track_caller]
    pub fn then(self, expected: impl IntoIterator<Item = Event>) {
        assert_eq!(
            self.0.expect("the action was refused"),
            expected.into_iter().collect::<Vec<_>>()
        );
    }

    /// Asserts that the action was refused, and returns why.
    #[track_caller]
    pub fn then_refused(self) -> Error {
        self.0.expect_err("the action was not refused")
    }
}
