//! [`Recorder`], the crate's facade. Each file holds the methods that lead into one module.
//!
//! A method only passes its arguments to a function of that module, which never uses the recorder.

mod host;
#[cfg(feature = "import")]
mod ingest;
pub(crate) mod integrity;
mod journal;
mod read;
#[cfg(feature = "reports")]
mod reports;
pub(crate) mod runners;
#[cfg(feature = "team")]
pub(crate) mod team;

use std::path::Path;
use std::sync::Arc;

use turnseal_core::Person;
use turnseal_log::{IfAbsent, Store};
use turnseal_secrets::Rules;

use crate::Result;
use crate::host::{Host, Slots};
use crate::integrity::{Integrity, KeyFolder, Keyring, masking};
use crate::journal::{Journal, LazyPerson};
use crate::read::{Reader, SessionIndex, SqlIndex};

/// Records sessions into a store, and reads them back. Clones share the store.
#[derive(Clone)]
pub struct Recorder {
    integrity: Arc<Integrity>,
    /// It masks if `integrity` has rules.
    reader: Reader,
    slots: Arc<Slots>,
}

impl Recorder {
    /// Opens the local store in `folder`, creating it if need be.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::new(turnseal_log::local(folder, IfAbsent::Create)?))
    }

    /// A recorder on any [store](crate::store).
    pub fn new(store: Arc<dyn Store>) -> Self {
        let journal = Journal::new(store);
        let keyring = Keyring { journal: journal.clone(), folder: None };

        let sql = SqlIndex { journal: journal.clone(), rows: None, is_prepared: Arc::default() };
        let index = SessionIndex { sql };
        let reader =
            Reader { journal: journal.clone(), index, masking: None, takes_prefixes: false };
        let integrity = Integrity { journal, keyring, reader: reader.clone(), rules: None };
        Self { integrity: integrity.into(), reader, slots: Arc::default() }.configured(|_| ())
    }

    /// A recorder on a new store in memory, for tests.
    pub fn in_memory() -> Result<Self> {
        Ok(Self::new(turnseal_log::memory()?))
    }

    /// Sets the folder for the store's signing key. Checkpoints and bundles need the key, and so
    /// does keeping redacted text out of later imports.
    pub fn with_keys(self, keys: KeyFolder) -> Self {
        self.configured(|integrity| integrity.keyring.folder = Some(keys))
    }

    /// Sets who captures sessions through this recorder. Each file that it imports and each turn that
    /// it starts then names them, under the proof. `person` is called once, when that is first needed.
    pub fn with_person(self, person: impl FnOnce() -> Person + Send + 'static) -> Self {
        let person = Some(Arc::new(LazyPerson::new(Box::new(person))));
        self.configured(|integrity| {
            integrity.keyring.journal.person.clone_from(&person);
            integrity.journal.person = person;
        })
    }

    /// A recorder on the same store that names no person, for events that others send.
    pub fn without_person(&self) -> Self {
        self.clone().configured(|integrity| {
            (integrity.journal.person, integrity.keyring.journal.person) = (None, None);
        })
    }

    /// Turns on masking, for showing sessions to people. Sessions, pages, lists, queries, exports,
    /// subscriptions and keys then come with secrets masked: what `rules` find, and wherever a
    /// session repeats a secret of its parent, its subagents or its forks.
    ///
    /// The store is not changed. What runs, copies or restores a session still gets the exact text:
    /// writers, outboxes, [`Recorder::state`], [`Recorder::project`], forks, backups and restores.
    pub fn with_masking(self, rules: Rules) -> Self {
        self.configured(|integrity| integrity.rules = Some(Arc::new(rules)))
    }

    /// A recorder on the same store that masks nothing.
    pub fn exact(&self) -> Self {
        self.clone().configured(|integrity| integrity.rules = None)
    }

    /// Sets whether a unique prefix of an id or native id also names a session, which suits typed
    /// input. By default it does not, so that `user-1` never reaches `user-10`.
    pub fn with_prefixes(self, takes_prefixes: bool) -> Self {
        self.configured(|integrity| integrity.reader.takes_prefixes = takes_prefixes)
    }

    /// Puts the heads of the logs that were appended to in the ledger, so that a later truncation
    /// or deletion cannot pass for an interrupted write. That also happens within a minute of any
    /// append, and appends are durable without it. If a stalled process holds the ledger, the heads
    /// are left to the next import or checkpoint.
    pub async fn close(self) -> Result<()> {
        Ok(self.integrity.journal.store.confirm_unless_busy(Vec::new()).await?)
    }

    fn configured(mut self, change: impl FnOnce(&mut Integrity)) -> Self {
        let integrity = Arc::make_mut(&mut self.integrity);
        change(integrity);
        #[cfg(feature = "reports")]
        {
            let rows = crate::reports::MaskedViewRows(integrity.keyring.clone());
            integrity.reader.index.sql.rows = Some(Arc::new(rows));
        }
        Self { reader: masking::reader(&self.integrity, None), ..self }
    }

    fn host(&self) -> Host {
        Host {
            journal: self.integrity.journal.clone(),
            reader: self.reader.clone(),
            slots: self.slots.clone(),
        }
    }
}
