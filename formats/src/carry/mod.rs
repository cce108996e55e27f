//! Copies of a session that an agent resumes: in another folder, or from another agent.
//!
//! A copy is a new session. Each message that it carries is marked, and decoders pass over those,
//! so that the work counts only in the session that did it.

mod carrier;
mod conversation;
pub(crate) mod line;
pub(crate) mod mark;

pub use self::carrier::{Carrier, Heading, Resumption, SessionCopy};
pub(crate) use self::carrier::{Draft, Launch, Message, Mover, ProviderSetting, Role};
pub use self::conversation::{Conversation, Omission};
