//! Proving what a store holds, and changing it safely: checkpoints, verification, bundles and
//! repair; finding, masking and erasing secrets.

pub(crate) mod amend;
pub(crate) mod amendments;
pub(crate) mod blocklist;
pub(crate) mod ends;
pub(crate) mod erase;
pub(crate) mod keys;
pub(crate) mod masker;
pub(crate) mod order;
pub(crate) mod pins;
pub(crate) mod proof;
pub(crate) mod receive;
pub(crate) mod repair;
pub(crate) mod secrets;
pub(crate) mod stand_ins;

use std::sync::Arc;

use turnseal_secrets::Rules;

use self::keys::keyring::Keyring;
use crate::journal::logs::Journal;
use crate::read::reader::Reader;

/// A store with its signing key, which is what this module's functions work on.
#[derive(Clone)]
pub(crate) struct Integrity {
    pub(crate) journal: Journal,
    pub(crate) keyring: Keyring,
    /// A reader that masks nothing.
    pub(crate) reader: Reader,
    /// The rules for masking text that is shown to people, if masking is on.
    pub(crate) rules: Option<Arc<Rules>>,
}
