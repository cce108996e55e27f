//! Proving what a store holds, and changing it safely: checkpoints, verification, bundles and
//! repair; finding, masking and erasing secrets.

mod amend;
pub(crate) mod amendments;
mod blocklist;
mod ends;
pub(crate) mod erase;
mod inherit;
pub(crate) mod keys;
mod masker;
pub(crate) mod order;
pub(crate) mod pins;
pub(crate) mod proof;
pub(crate) mod receive;
mod repair;
pub(crate) mod secrets;
mod stand_ins;

pub(crate) use self::amend::actions::{Action, count_actions_in, each_action, may_hide_command};
pub(crate) use self::amendments::StoredAmendment;
pub(crate) use self::blocklist::Blocklist;
pub(crate) use self::ends::{Ends, FileEnd, LANDMARK_SPACING, hash};
pub use self::erase::DestroyedSession;
pub(crate) use self::erase::redact::Redact;
pub use self::erase::requests::{Erasure, ErasureState};
pub(crate) use self::erase::{Destroyed, forget, redact, requests};
pub(crate) use self::inherit::inherit_key;
pub(crate) use self::keys::folder::KeyFolder;
pub(crate) use self::keys::keyring::Keyring;
pub(crate) use self::keys::statements::LOG as STATEMENTS_LOG;
pub use self::keys::trust::{KeyChange, KeySource};
pub(crate) use self::keys::{signing, trust};
pub use self::masker::Masker;
pub(crate) use self::masker::{BUILTIN, distinctive, echoes};
pub(crate) use self::order::Order;
pub(crate) use self::pins::{BUNDLE_KEYS, PINS};
pub use self::proof::bundle::Bundled;
pub(crate) use self::proof::bundle::check_bundle;
pub(crate) use self::proof::report::Verification;
pub use self::proof::report::{CheckpointProof, InclusionProof, LogProof, OriginProof, Problem};
pub(crate) use self::proof::{bundle, checkpoint, verify};
pub(crate) use self::receive::{carried, take_in};
pub(crate) use self::repair::mend;
pub use self::secrets::leaks::Secret;
pub(crate) use self::secrets::leaks::{Leak, leaks};
pub(crate) use self::secrets::list::Secrets;
pub(crate) use self::secrets::masking::SecretMasking;
pub(crate) use self::secrets::masks::masks;
pub(crate) use self::secrets::remembered::Remembered;
pub(crate) use self::secrets::subscription::Subscription;
pub(crate) use self::secrets::targets::{targets, targets_in};
pub(crate) use self::secrets::{list, masking, masks, remembered};
pub(crate) use self::stand_ins::StandIns;

pub use turnseal_core::{Amendment, Contents, Fate};
pub use turnseal_log::Nature;
pub use turnseal_secrets::InvalidRules;

use std::sync::Arc;

use turnseal_secrets::Rules;

use crate::journal::Journal;
use crate::read::Reader;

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
