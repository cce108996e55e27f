//! Sessions between stores: [`Recorder::push`](crate::Recorder::push) and
//! [`Recorder::pull`](crate::Recorder::pull), the witness that a store becomes for those who push to
//! it, and the tokens of a server. `docs/team.md` describes them in use.

mod bars;
mod peer;
#[cfg(feature = "remote")]
mod remote;
mod tokens;
mod transfer;
mod witness;

pub use self::peer::{Claim, Fetched, HeldLog, Inventory, ParcelOutcome, Peer, Want};
#[cfg(feature = "remote")]
pub use self::remote::Remote;
pub use self::tokens::{Role, Token};
pub use self::transfer::{RefusedSession, Transferred};
pub use self::witness::{Offence, Pusher, Refusal, Witnessed};
