//! Gives a session back to an agent: as its original files, or as a copy.

mod history;
mod originals;
mod transfer;

pub(crate) use self::originals::restore;
pub use self::originals::{Restoration, Restored};
pub(crate) use self::transfer::transfer;
pub use self::transfer::{Destination, Transfer};
