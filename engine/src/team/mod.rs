//! Sessions between stores: [`Recorder::push`](crate::Recorder::push) and
//! [`Recorder::pull`](crate::Recorder::pull), the witness that a store becomes for those who push to
//! it, and the tokens of a server. `docs/team.md` describes them in use.

mod blocklist;
mod peer;
mod receive;
#[cfg(feature = "remote")]
mod remote;
mod stand_ins;
mod tokens;
mod transfer;
mod witness;

pub use self::peer::{Claim, Fetched, HeldLog, Inventory, Peer, SliceOutcome, Want};
#[cfg(feature = "remote")]
pub use self::remote::Remote;
pub(crate) use self::stand_ins::StandIns;
pub use self::tokens::{Role, Token};
pub use self::transfer::{PushOptions, RefusedSession, Transferred};
pub use self::witness::{Offence, Pusher, Refusal, Witnessed};
