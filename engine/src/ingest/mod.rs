//! Brings agents' files, streams and hooks into the store, and restores their files from it.
//!
//! What is particular to an agent comes from the registry in `turnseal-formats`.

pub(crate) mod compare;
pub(crate) mod detach;
pub(crate) mod doctor;
pub(crate) mod folders;
pub(crate) mod import;
pub(crate) mod live;
pub(crate) mod repair;
pub(crate) mod restore;
mod sources;
mod unread;

pub use turnseal_formats::carry::{Omission, Resumption};

pub use self::detach::Detached;
pub use self::doctor::AgentHealth;
pub(crate) use self::folders::AgentFolders;
pub use self::import::originals::{Skipped, SourceFile};
pub use self::import::report::FileNote;
pub(crate) use self::import::report::{ImportReport, Progress};
pub(crate) use self::import::{ImportOptions, originals};
pub(crate) use self::live::inbox::Inbox;
pub(crate) use self::live::recording::Recording;
pub(crate) use self::live::tail::Tail;
pub(crate) use self::live::watch::{Watch, WatchOptions};
pub(crate) use self::live::{collect, recording, tail, transcript, watch};
pub use self::repair::Repair;
pub use self::restore::{Destination, Restoration, Restored, Transfer};
pub use self::sources::{SourceRoot, Sources};
pub use self::unread::UnreadAgent;
