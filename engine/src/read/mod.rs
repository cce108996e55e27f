//! Reading sessions: cached read models, the session index, filters and coverage.
//!
//! Within the crate, start at `Reader`. A query works on a `Scope`, the sessions that pass its filter,
//! or on one open [`Session`].

mod catalog;
pub(crate) mod filter;
mod index;
pub(crate) mod listing;
pub(crate) mod model;
pub(crate) mod naming;
mod projects;
mod reader;
mod running;
pub(crate) mod scope;
pub(crate) mod session;
mod spelling;
pub(crate) mod summary;
mod window;

pub(crate) use self::catalog::masking::Masking;
pub(crate) use self::catalog::{Catalog, snapshot};
pub(crate) use self::filter::Filter;
pub use self::filter::dates::{InvalidPeriod, parse_period};
pub use self::filter::text::{FilterText, InvalidFilter};
pub(crate) use self::index::sql::{Logged, SqlIndex, ViewRows, text};
pub(crate) use self::index::{Focus, SessionIndex, cut_name, label_names, local as local_index};
pub(crate) use self::listing::Listing;
pub use self::model::amended::Amended;
pub(crate) use self::model::channels::Shown;
pub(crate) use self::model::fold::Fold;
pub(crate) use self::model::layout::LogLayout;
pub(crate) use self::model::relations::{Relation, Relations};
pub(crate) use self::model::tables::MODEL_TABLES;
pub(crate) use self::model::tables::Part;
pub(crate) use self::model::{
    Extent, Model, Overview, SearchIndex, SharedFacts, TurnIndex, View, masked, relations,
};
pub(crate) use self::naming::name_sessions;
pub(crate) use self::projects::Projects;
pub(crate) use self::reader::Reader;
pub(crate) use self::running::interrupt_abandoned;
pub(crate) use self::scope::actions::merge_by_time;
pub use self::scope::coverage::Coverage;
pub use self::scope::rows::Place;
pub(crate) use self::scope::rows::Rows;
pub(crate) use self::scope::{Scope, scope};
pub use self::session::native::NativeBytes;
pub(crate) use self::session::native::{Comparison, is_record_of};
pub(crate) use self::session::outline::{OUTLINE, PagedOutline};
pub use self::session::range::EventRange;
pub(crate) use self::session::range::events_in;
pub(crate) use self::session::turns::{Page, appended_turns};
pub(crate) use self::session::{Session, open};
pub use self::summary::{Counts, SourceSummary};
pub(crate) use self::summary::{SessionStatus, SessionSummary};
pub use self::window::Window;
pub use crate::journal::follower::TrackEntry;
pub use turnseal_core::{Address, InvalidId, InvalidTimestamp, Source, SourceRole, TrackId, path};
pub use turnseal_formats::Tally;
pub use turnseal_projections::{
    InvalidCursor, PAGE_TURNS_DEFAULT, PAGE_TURNS_MAX, Response, Scene, SceneStep, Transcript,
    TurnHead,
};
