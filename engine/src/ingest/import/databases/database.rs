//! Follows one database from import to import, and finds which of its sessions have changed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::{Seq, SessionId};
use turnseal_formats::Container;
use turnseal_formats::database::Stamp;
use turnseal_log::Fence;

use super::row_track::RowTrack;
use super::session::Reading;
use crate::ingest::import::candidate::{CURSORS, Candidate};
use crate::ingest::import::find::own_sizes;
use crate::ingest::import::policy::Policy;
use crate::ingest::import::report::{ChangedFile, Finding, ImportReport};
use crate::journal::{Journal, Resumable, decode, row};
use crate::parallel::parallel;
use crate::{Error, Result};

/// The latest sessions, up to this many rows, have their rows' stamps checked even if their own stamp
/// is unchanged.
const RECENT_ROWS: usize = 2000;
/// How many row tracks stay in memory.
const TRACKS_MAX: usize = 16;
/// How often a database is read if a writer turns out to have opened it meanwhile.
const READINGS_MAX: usize = 3;

/// An agent's database, with the caches that spare the next reading most of its work.
pub(in crate::ingest::import) struct Database {
    pub(super) file: Candidate,
    container: Container,
    /// The sessions whose own files were asked for, unless the whole database was.
    named: Option<BTreeSet<SessionId>>,
    cursor: Cursor,
    has_new_cursor: bool,
    /// The row tracks of the sessions that changed last.
    tracks: VecDeque<RowTrack>,
    /// The tracks that the last reading made longer.
    pub(super) changed: Vec<ChangedFile>,
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// The database's stamp when all of it was last in the log.
    stamp: Stamp,
    sessions: BTreeMap<SessionId, Seen>,
}

/// A session as it was when all of it was last in its log.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Seen {
    own: Stamp,
    rows: Stamp,
    is_open: bool,
    size: Seq,
}

/// A session to read, with its native id and its own stamp unless it has been deleted.
type Task = (SessionId, Option<(String, Stamp)>);

impl Database {
    /// The database that this candidate is, or in which it is a session's own file.
    pub(in crate::ingest::import) fn of(file: &Candidate) -> Option<Self> {
        let (container, file, named) = match Container::around(Path::new(&file.name)) {
            _ if file.is_folder => (Container::of_folder(&file.path)?, file.clone(), None),
            Some((container, root, session)) => {
                let root = Candidate::new(root.to_owned(), &root.metadata().ok()?, true);
                (container, root, Some([session].into()))
            }
            None => {
                (Container::of_file(&file.path, file.bytes, file.is_named)?, file.clone(), None)
            }
        };
        let (cursor, has_new_cursor, tracks, changed) = Default::default();
        Some(Self { file, container, named, cursor, has_new_cursor, tracks, changed })
    }

    /// Adds the sessions that were asked of the same database by another path.
    pub(super) fn widen(&mut self, other: Self) {
        self.named = self.named.take().zip(other.named).map(|(mut own, more)| {
            own.extend(more);
            own
        });
    }

    fn cursor_key(&self) -> Vec<u8> {
        [&b"database"[..], &self.file.cursor_key()].concat()
    }

    /// Loads the cursor that the last import saved. This opens the tables, and only saves time.
    pub(in crate::ingest::import) async fn recall(&mut self, journal: &Journal) -> Result<()> {
        let tables = journal.store.tables().await?;
        let saved = tables.get(CURSORS, &self.cursor_key()).await?;
        self.cursor = saved.and_then(|bytes| decode(&bytes, |_| true)).unwrap_or_default();
        let sizes = own_sizes(journal, journal.store.list_logs().await?.logs);
        // What was seen of a session is void if its log has since lost records.
        let Cursor { stamp, sessions } = &mut self.cursor;
        let count = sessions.len();
        sessions.retain(|id, seen| sizes.get(id.as_str()).unwrap_or(&0) >= &seen.size);
        stamp.take_if(|_| sessions.len() < count);
        Ok(())
    }

    /// Saves the cursor for [`Self::recall`].
    pub(super) async fn save(&mut self, journal: &Journal) -> Result<()> {
        if std::mem::take(&mut self.has_new_cursor) {
            let cursor = row(CURSORS, &self.cursor_key(), 0, &self.cursor);
            journal.store.tables().await?.write(vec![cursor]).await?;
        }
        Ok(())
    }

    /// Appends what has changed to the sessions' row tracks. `fence` is that of the import lock.
    ///
    /// This opens neither the tables nor the catalog. A commit shows a moment after its write to the
    /// WAL, so a watcher calls this once more when writes have stopped.
    pub(in crate::ingest::import) async fn take_in(
        &mut self,
        policy: &Arc<Policy>,
        fence: &Fence,
    ) -> Result<ImportReport> {
        let mut report = ImportReport::default();
        self.changed.clear();
        for _ in 0..READINGS_MAX {
            let stamp = self.container.stamp(&self.file.path);
            if stamp.is_some() && stamp == self.cursor.stamp {
                break;
            }
            report.notes.retain(|note| note.finding == Finding::Healed);
            let (reading, tasks) = match self.open(policy.clone(), fence.clone()).await? {
                Ok(opened) => opened,
                Err(fault) => {
                    if let Some(finding) = self.finding(&fault) {
                        report.note(&self.file, None, finding);
                    }
                    return Ok(report);
                }
            };
            let is_whole = self.run(reading.clone(), tasks, &mut report).await?;
            if reading.opened.is_consistent() {
                self.has_new_cursor |= stamp.is_some();
                self.cursor.stamp = stamp.filter(|_| is_whole && policy.options.only.is_none());
                break;
            }
        }
        let is_idle = report.records + report.forgotten == 0;
        report.files = (report.records > 0).into();
        report.unchanged = (is_idle && !self.cursor.sessions.is_empty()).into();
        report.forgotten = report.forgotten.min(1);
        Ok(report)
    }

    /// What to report of a database that cannot be opened: nothing, if it may be any program's.
    fn finding(&self, fault: &io::Error) -> Option<Finding> {
        // A database that is being created has no tables yet, so it looks like another program's.
        let is_expected = self.file.is_folder
            || self.file.is_named
            || fault.kind() != ErrorKind::InvalidData && Container::has_usual_name(&self.file.path);
        let (cause, is_unsupported) = (fault.to_string(), fault.kind() == ErrorKind::Unsupported);
        match is_expected {
            true => Some(Finding::Failed { cause }),
            false => is_unsupported.then_some(Finding::Skipped { cause, is_unsupported }),
        }
    }

    /// Opens the database, and lists the sessions that may have changed.
    async fn open(
        &self,
        policy: Arc<Policy>,
        fence: Fence,
    ) -> Result<io::Result<(Arc<Reading>, Vec<Task>)>> {
        let (file, container, seen) =
            (self.file.clone(), self.container, self.cursor.sessions.clone());
        let filters = [self.named.clone(), policy.options.only.clone()];
        let open = move || {
            let (schema, opened) = container.open(&file.path)?;
            let reading = Arc::new(Reading { policy, fence, schema, opened, file });
            let is_wanted = |id: &SessionId| filters.iter().flatten().all(|ids| ids.contains(id));
            tasks(&reading, seen, is_wanted).map(|tasks| (reading, tasks))
        };
        tokio::task::spawn_blocking(open).await.map_err(|_| Error::Worker)
    }

    /// Returns whether every session is now wholly in its log.
    async fn run(
        &mut self,
        reading: Arc<Reading>,
        tasks: Vec<Task>,
        report: &mut ImportReport,
    ) -> Result<bool> {
        let job = |(id, found): Task| {
            let kept = self.tracks.iter().position(|track| track.job.session == id);
            let kept = kept.and_then(|at| self.tracks.remove(at));
            (kept.unwrap_or_else(|| RowTrack::new(id, reading.schema)), found)
        };
        let jobs = tasks.into_iter().map(job).collect();
        let mut results = parallel(jobs, async move |(mut track, found): (RowTrack, Option<_>)| {
            let (id, own): (Option<String>, Option<Stamp>) = found.unzip();
            let done = reading.run(&mut track, id.as_deref()).await;
            (track, own, done)
        });
        let mut is_whole = true;
        while let Some((track, own, done)) = results.next().await? {
            let (done, id, size) = (done?, track.job.session.clone(), track.size());
            self.changed.extend(done.track.map(|grown| (self.file.clone(), id.clone(), grown)));
            match own.map(|own| Seen { own, rows: done.stamp, is_open: done.is_open, size }) {
                Some(seen) if done.is_current => drop(self.cursor.sessions.insert(id, seen)),
                None if done.is_current => drop(self.cursor.sessions.remove(&id)),
                _ => is_whole = false,
            }
            self.has_new_cursor = true;
            self.tracks.push_front(track);
            self.tracks.truncate(TRACKS_MAX);
            report.merge(done.report);
        }
        Ok(is_whole)
    }
}

/// The sessions that are not as they were `seen`.
fn tasks(
    reading: &Reading,
    mut seen: BTreeMap<SessionId, Seen>,
    is_wanted: impl Fn(&SessionId) -> bool,
) -> io::Result<Vec<Task>> {
    let (mut tasks, mut listed) = (Vec::new(), 0);
    for (native_id, own) in reading.opened.sessions()? {
        let id = reading.schema.session_id(&native_id);
        let is_unchanged = match seen.remove(&id).filter(|seen| seen.own == own) {
            _ if !is_wanted(&id) => true,
            None | Some(Seen { rows: None, .. }) => false,
            Some(seen) if own.is_none() || seen.is_open || listed < RECENT_ROWS => {
                let (stamp, rows) = reading.opened.stamp(&native_id).unwrap_or_default();
                listed += rows;
                stamp == seen.rows
            }
            Some(_) => true,
        };
        if !is_unchanged {
            tasks.push((id, Some((native_id, own))));
        }
    }
    tasks.extend(seen.into_keys().filter(is_wanted).map(|id| (id, None)));
    Ok(tasks)
}

#[cfg(feature = "sqlite")]
#[cfg(test)]
mod tests {
    use super::*;
    use crate::Recorder;
    use crate::integrity::keys::keyring::Keyring;
    use crate::journal::locks::IMPORT_LOCK;
    use crate::{Order, Redact, Rules};

    async fn take_in(database: &mut Database, journal: &Journal) -> u64 {
        let lock = journal.wait_for_lock(IMPORT_LOCK, || ()).await.unwrap();
        let keyring = Keyring { journal: journal.clone(), folder: None };
        let policy = Arc::new(Policy::load(&keyring, Default::default()).await.unwrap());
        database.take_in(&policy, &lock.fence()).await.unwrap().records
    }

    #[tokio::test]
    async fn a_database_that_is_kept_follows_what_others_do_to_its_logs() {
        let (folder, logs) = (tempfile::tempdir().unwrap(), turnseal_log::memory().unwrap());
        let (recorder, journal) = (Recorder::new(logs.clone()), Journal::new(logs));
        let path = folder.path().join("opencode.db");
        let sql = rusqlite::Connection::open(&path).unwrap();
        sql.execute_batch(
            r#"PRAGMA journal_mode = WAL;
            CREATE TABLE session (id, directory, title, time_updated);
            CREATE TABLE message (id, session_id, time_updated, data);
            CREATE TABLE part (id, message_id, session_id, time_updated, data);
            INSERT INTO session VALUES ('ses_a', '/app', 'Title', 1);
            INSERT INTO message VALUES ('m', 'ses_a', 1, '{"role":"user"}');"#,
        )
        .unwrap();
        let add = |text: &str| {
            let part = "INSERT INTO part VALUES (hex(?1), 'm', 'ses_a', 1, json_object('type', 'text', 'text', ?1))";
            sql.execute(part, [text]).unwrap();
        };
        let file = Candidate::new(path.clone(), &path.metadata().unwrap(), true);
        let mut database = Database::of(&file).unwrap();
        assert_eq!(take_in(&mut database, &journal).await, 3);
        add("my diagnosis");
        assert_eq!(take_in(&mut database, &journal).await, 1);
        assert_eq!(take_in(&mut database, &journal).await, 0);

        add("by an import");
        let other = recorder.clone();
        let import = tokio::spawn(async move { other.import(&[path], Default::default()).await });
        assert_eq!(import.await.unwrap().unwrap().records, 1);
        assert_eq!(take_in(&mut database, &journal).await, 0);

        let rules = Redact::Matches(Rules::literal("diagnosis").unwrap());
        recorder.redact(None, rules, &Order::by("me")).await.unwrap();
        add("after a redaction");
        assert_eq!(take_in(&mut database, &journal).await, 1);

        recorder.forget(&["ses_a"], &Order::by("me")).await.unwrap();
        add("after forgetting");
        assert_eq!(take_in(&mut database, &journal).await, 0);
    }
}
