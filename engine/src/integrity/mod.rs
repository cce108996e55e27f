//! Proving the record and changing it safely: checkpoints, verification, bundles and repair; finding,
//! masking and erasing secrets.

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

/// What the functions of this room work on: a store, its signing key and its exact sessions.
#[derive(Clone)]
pub(crate) struct Integrity {
    pub(crate) journal: Journal,
    pub(crate) keyring: Keyring,
    /// It masks nothing.
    pub(crate) reader: Reader,
    /// The rules by which text is masked for people, if it is.
    pub(crate) rules: Option<Arc<Rules>>,
}
