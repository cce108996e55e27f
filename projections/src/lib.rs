//! Folds from events to state. Pure: no I/O, clock or randomness.
//!
//! Every [`Projection`] is total on any sequence of events, and keeps these laws:
//!
//! - replay is deterministic;
//! - a fold resumed from a snapshot equals a fold from zero;
//! - how text is split into deltas changes nothing but ids and revisions;
//! - pages concatenate to the whole.
//!
//! ```
//! use turnseal_core::{Event, testkit::entries};
//! use turnseal_projections::{Projection, Transcript};
//!
//! let events = [Event::prompt("Hi"), Event::text("Hel"), Event::text("lo")];
//! let turns = Transcript::fold(&entries(events)).turns();
//! assert_eq!(turns[0].items[1].item.text, "Hello");
//! ```

mod activity;
mod channels;
mod contents;
mod digests;
mod environment;
mod grams;
mod keys;
mod lifecycle;
mod outline;
pub mod packed;
mod paging;
mod router;
mod scene;
mod summary;
mod title;
mod turn;
mod usage;

pub use activity::{
    Action, Actions, Activity, CommandRun, Edit, FileTouch, Occurred, Occurrence, Permission, Touch,
};
pub use channels::{Channel, Merged, TurnPlace, merge};
pub use contents::{Contents, MAIN_CONTEXT};
pub use digests::Digests;
pub use environment::{EnvironmentState, LastSignal, Signal};
pub use grams::{Filters, Grams, Needle};
pub use keys::{Keys, Written};
pub use lifecycle::{Lifecycle, ResumePoint, RouteChange};
pub use outline::{Outline, TurnHead, TurnStatus};
pub use paging::{Cursor, InvalidCursor, PAGE_TURNS_DEFAULT, PAGE_TURNS_MAX, Selection, TurnOrder};
pub use router::turn_id_at;
pub use scene::{Scene, SceneBody, SceneStep};
pub use summary::{Facts, Summary};
pub use turn::{Transcript, Turn, TurnBody, TurnItem};
pub use usage::{Response, Usage};

use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::Entry;

/// State that is built by applying a track's events in order. Its serialised form is a snapshot.
pub trait Projection: Default + Serialize + DeserializeOwned {
    /// Takes in the next event.
    fn apply(&mut self, entry: &Entry);

    /// The state after `entries`.
    fn fold<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut state = Self::default();
        entries.into_iter().for_each(|entry| state.apply(entry));
        state
    }
}

/// A hash that identifies an item or a response, to keep sets small in a long session.
fn digest(scope: &str, id: &str) -> u64 {
    use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};
    xxh3_64_with_seed(id.as_bytes(), xxh3_64(scope.as_bytes()))
}

/// Drops the last word of a truncated text. It could be part of a secret, which no rule would find.
fn whole_words(start: &str) -> &str {
    start.trim_end_matches(|c: char| c.is_ascii_graphic() && !"/?&".contains(c))
}
