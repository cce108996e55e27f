//! Sharing sessions between stores. Start at [`Recorder::push`](crate::Recorder::push) and
//! [`Recorder::pull`](crate::Recorder::pull). A server uses [`Team`] to manage its tokens and to
//! witness the checkpoints of the stores that push to it. `docs/how-to/team.md` shows their use.

mod local;
pub(crate) mod peer;
pub(crate) mod receive;
#[cfg(feature = "remote")]
mod remote;
pub(crate) mod tokens;
pub(crate) mod transfer;
pub(crate) mod witness;

pub use self::peer::{
    Claim, Fetched, HeldLog, Inventory, Peer, RefusedSession, SliceOutcome, Want,
};
#[cfg(feature = "remote")]
pub use self::remote::Remote;
pub use self::tokens::{Role, Token};
pub use self::transfer::{PushOptions, Transferred};
pub use self::witness::{Pusher, Witnessed};
pub use crate::recorder::team::Team;
pub use crate::refusal::{Offence, Refusal};
