//! Finds and opens the store that `--store` names, and finds the agents' folders.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use turnseal::ingest::{SourceRoot, Sources};
use turnseal::live::Inbox;
use turnseal::store::{self, IfAbsent, Patience, Store};
use turnseal::{AgentFolders, ImportReport, Recorder, Rules, SessionId};

use crate::output::{note, warn, warning};

/// How long a query waits for a writer that makes no progress.
const QUERY_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Location {
    given: Option<OsString>,
    /// If set, everything read from the store is masked by these rules.
    pub(crate) masking: Option<Rules>,
    is_impatient: bool,
}

impl Location {
    pub(crate) fn new(given: Option<OsString>) -> Self {
        Self { given: given.filter(|given| !given.is_empty()), masking: None, is_impatient: false }
    }

    /// The same store for a query that writes on the side, and must answer even if a writer is
    /// stopped.
    pub(crate) fn impatient(&self) -> Self {
        Self { is_impatient: true, ..self.clone() }
    }

    fn sled_folder(&self) -> Option<&str> {
        self.given.as_ref()?.to_str()?.strip_prefix("sled:")
    }

    pub(crate) fn is_default(&self) -> bool {
        self.given.is_none()
    }

    pub(crate) fn is_sled(&self) -> bool {
        self.sled_folder().is_some()
    }

    pub(crate) fn database(&self) -> Option<&str> {
        let url = self.given.as_ref()?.to_str()?;
        ["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)).then_some(url)
    }

    /// The name to print, which holds no password.
    pub(crate) fn name(&self) -> Result<String> {
        match self.database() {
            Some(url) => Ok(store::without_secrets(url)),
            None => Ok(self.folder()?.to_string_lossy().into_owned()),
        }
    }

    /// The value of `--store` for another turnseal process.
    pub(crate) fn argument(&self) -> Result<OsString> {
        self.given.clone().map_or_else(|| self.folder().map(Into::into), Ok)
    }

    /// The store's folder. For a database, it is the local folder where hooks leave their payloads.
    pub(crate) fn folder(&self) -> Result<PathBuf> {
        if let Some(url) = self.database() {
            let name = SessionId::derive(&[&store::without_secrets(url)]);
            return Ok(data_folder("turnseal-postgres")?.join(name.as_str()));
        } else if self.given.as_ref().is_some_and(|given| given.to_string_lossy().contains("://")) {
            anyhow::bail!(
                "a store is a folder, sled:DIR or postgres://…; a server is reached with push and pull"
            );
        }
        let given = self.sled_folder().map(PathBuf::from).or(self.given.clone().map(PathBuf::from));
        let default = || Some(turnseal_platform::folders::data_local_dir()?.join("turnseal"));
        let folder = given.or_else(default).filter(|folder| !folder.as_os_str().is_empty());
        folder.context("no folder for the store; name one with --store")
    }

    pub(crate) fn inbox(&self) -> Result<Inbox> {
        self.folder().map(Inbox::of_store)
    }

    pub(crate) fn sources(&self) -> Result<Sources> {
        let usual = agent_folders().map(|folders| folders.session_folders()).unwrap_or_default();
        Ok(Sources::of_store(
            &self.folder()?,
            &turnseal_platform::folders::home_dir().unwrap_or_default(),
            usual,
        ))
    }

    /// Remembers where an import read from, so that `audit` and `secrets` can import from there
    /// first. A failure is only a warning, as the import itself has succeeded.
    pub(crate) fn note_sources(&self, roots: &mut [SourceRoot], report: &ImportReport) {
        if let Err(error) = self.try_note_sources(roots, report) {
            warning!("{error:#}");
        }
    }

    pub(crate) fn try_note_sources(
        &self,
        roots: &mut [SourceRoot],
        report: &ImportReport,
    ) -> Result<()> {
        roots.iter_mut().for_each(|root| root.note_failures(report));
        let noted = self.sources().and_then(|sources| Ok(sources.note(roots)?));
        noted.context("cannot note what was imported")
    }

    pub(crate) fn open(&self, if_absent: IfAbsent) -> Result<Recorder> {
        let store = match (self.database(), self.sled_folder()) {
            (Some(url), _) => store::postgres_with(url, if_absent, patience()?),
            (None, Some(_)) => store::sled_at(self.folder()?, if_absent),
            (None, None) => store::local(self.folder()?, if_absent),
        };
        self.recorder(store)
    }

    /// Opens the store in a way that writes nothing to it.
    pub(crate) fn open_untouched(&self) -> Result<Recorder> {
        match self.sled_folder() {
            Some(folder) => self.recorder(store::sled_copy(folder)),
            None => self.open(IfAbsent::Fail),
        }
    }

    /// Rebuilds a sled database that has lost frames, before opening it can discard them.
    pub(crate) async fn salvage(&self) -> Result<()> {
        if let Some(folder) = self.sled_folder()
            && store::sled_salvage(folder).await.map_err(turnseal::Error::from)?
        {
            note!(
                "rebuilt the sled database from the frames in its files; the old one is in torn/sled"
            );
        }
        Ok(())
    }

    pub(crate) fn open_for(&self, query: &turnseal::Filter) -> Result<Recorder> {
        if query.session.is_some() { self.open(IfAbsent::Fail) } else { self.open_or_empty() }
    }

    /// Opens the store for a query across sessions. A store that does not exist counts as empty.
    pub(crate) fn open_or_empty(&self) -> Result<Recorder> {
        self.open(IfAbsent::Fail).or_else(|error| match error.downcast_ref() {
            Some(turnseal::Error::Store(store::Error::Absent(_))) => {
                warn("note", &error);
                Ok(self
                    .masking
                    .iter()
                    .cloned()
                    .fold(Recorder::in_memory()?, Recorder::with_masking))
            }
            _ => Err(error),
        })
    }

    fn recorder(&self, store: store::Result<Arc<dyn Store>>) -> Result<Recorder> {
        let store = store.map_err(turnseal::Error::from)?;
        store.patience().on_wait(announce);
        let longest = if self.is_impatient { QUERY_WAIT } else { Duration::MAX };
        store.patience().set_limit(wait_limit()?.min(longest));
        let recorder = Recorder::new(store).with_prefixes(true).with_person(crate::person::current);
        let recorder = self.masking.iter().cloned().fold(recorder, Recorder::with_masking);
        Ok(crate::config::keys().into_iter().fold(recorder, Recorder::with_keys))
    }
}

fn announce(what: &str) {
    note!("waiting for {what}");
}

/// The patience for reaching a server or a database.
pub(crate) fn patience() -> Result<Patience> {
    let patience = Patience::default();
    patience.on_wait(announce);
    patience.set_limit(wait_limit()?);
    Ok(patience)
}

/// How long to wait for a writer that makes no progress: the seconds in `TURNSEAL_WAIT`, if set.
pub(crate) fn wait_limit() -> Result<Duration> {
    let Some(given) = std::env::var_os("TURNSEAL_WAIT").filter(|given| !given.is_empty()) else {
        return Ok(Patience::LIMIT);
    };
    let seconds = given.to_str().and_then(|given| given.parse::<f64>().ok());
    let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.with_context(|| format!("TURNSEAL_WAIT is {}, not a number of seconds", given.display()))
}

pub(crate) fn agent_folders() -> Result<AgentFolders> {
    let home = turnseal_platform::folders::home_dir()
        .context("no home directory; set HOME, or name a folder")?;
    Ok(AgentFolders::new(&home, |variable| std::env::var_os(variable).map(PathBuf::from)))
}

/// The folder of this name in the user's data directory.
pub(crate) fn data_folder(name: &str) -> Result<PathBuf> {
    Ok(turnseal_platform::folders::data_local_dir()
        .context("no home directory; set HOME")?
        .join(name))
}
