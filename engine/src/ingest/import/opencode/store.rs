//! One of OpenCode's stores from one import to the next, and which of its sessions have changed.

use crate::journal::records::Resumable;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, Seq, SessionId};
use turnseal_formats::opencode::{DATABASE, Row, TREE, session_id};
use turnseal_log::Fence;

use super::layout::{beside, is_database, is_named_as_database, tree_around};
use super::row_log::RowLog;
use super::session::Intake;
use super::tree::Tree;
use super::view::{Stamp, View, digest, stamp_at};
use crate::ingest::import::files::{CURSORS, Candidate, stamp};
use crate::ingest::import::guard::Guard;
use crate::ingest::import::report::{ChangedFile, Finding, ImportReport};
use crate::journal::cache::{decode, row};
use crate::journal::logs::Journal;
use crate::parallel::parallel;
use crate::{Error, Result};

/// The latest sessions are compared row by row even if their own stamps stand, up to this many rows.
const RECENT_ROWS: usize = 2000;
/// How many journals are kept in memory.
const JOURNALS_MAX: usize = 16;
/// How often a database is read that turns out to have been opened by a writer meanwhile.
const READINGS_MAX: usize = 3;

/// A database or a tree, with what spares the next reading of it most of its work.
pub(in crate::ingest::import) struct OpenCodeStore {
    file: Candidate,
    format: FormatCode,
    /// The sessions whose own files were named, unless the whole store was.
    named: Option<BTreeSet<SessionId>>,
    pub(super) only: Option<BTreeSet<SessionId>>,
    cursor: Cursor,
    has_new_cursor: bool,
    /// Those of the sessions that changed last.
    journals: VecDeque<RowLog>,
    /// The tracks that the last reading made longer.
    pub(super) changed: Vec<ChangedFile>,
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// Of a database and its WAL, when all of it was last in the log.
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

/// A session to read: its id in the store and its own stamp, unless it has been deleted.
type Task = (SessionId, Option<(String, Stamp)>);

impl OpenCodeStore {
    /// The store that this candidate is, or in which it is a session's file.
    pub(in crate::ingest::import) fn of(file: &Candidate) -> Option<Self> {
        let (file, format, named) = match tree_around(file) {
            _ if file.is_folder => (file.clone(), TREE, None),
            Some((root, id)) => {
                let root = Candidate::new(root.to_owned(), &root.metadata().ok()?, true);
                (root, TREE, Some([session_id(id)].into()))
            }
            None if is_database(file) => (file.clone(), DATABASE, None),
            None => return None,
        };
        let (cursor, journals, changed) = Default::default();
        Some(Self {
            file,
            format,
            named,
            only: None,
            cursor,
            has_new_cursor: false,
            journals,
            changed,
        })
    }

    pub(super) fn name(&self) -> &str {
        &self.file.name
    }

    pub(super) fn bytes(&self) -> u64 {
        self.file.bytes
    }

    /// Takes on the sessions that were asked of the same store under another path.
    pub(super) fn widen(&mut self, other: Self) {
        self.named = self.named.take().zip(other.named).map(|(mut own, more)| {
            own.extend(more);
            own
        });
    }

    fn cursor_key(&self) -> Vec<u8> {
        [&b"opencode"[..], &self.file.cursor_key()].concat()
    }

    /// Takes up where the last import left off. It opens the tables, and only saves time.
    pub(in crate::ingest::import) async fn recall(&mut self, journal: &Journal) -> Result<()> {
        let tables = journal.store.tables().await?;
        let saved = tables.get(CURSORS, &self.cursor_key()).await?;
        self.cursor = saved.and_then(|bytes| decode(&bytes, |_| true)).unwrap_or_default();
        let logs = journal.store.list_logs().await?.logs.into_iter();
        let own = logs.filter(|(log, _)| log.origin == journal.store.origin());
        let sizes: HashMap<_, _> = own.map(|(log, size)| (log.name, size)).collect();
        // What was seen of a session is void if its log has since lost records.
        let Cursor { stamp, sessions } = &mut self.cursor;
        let count = sessions.len();
        sessions.retain(|id, seen| sizes.get(id.as_str()).unwrap_or(&0) >= &seen.size);
        stamp.take_if(|_| sessions.len() < count);
        Ok(())
    }

    /// Leaves in the tables what [`Self::recall`] takes up.
    pub(in crate::ingest::import) async fn save(&mut self, journal: &Journal) -> Result<()> {
        if std::mem::take(&mut self.has_new_cursor) {
            let cursor = row(CURSORS, &self.cursor_key(), 0, &self.cursor);
            journal.store.tables().await?.write(vec![cursor]).await?;
        }
        Ok(())
    }

    /// Appends what has changed to the sessions' journals. `fence` is that of the import lock.
    ///
    /// It opens neither the tables nor the catalog. A commit shows a moment after its write to
    /// the WAL, so a watcher calls this once more when writes have stopped.
    pub(in crate::ingest::import) async fn take_in(
        &mut self,
        journal: &Journal,
        guard: &Arc<Guard>,
        fence: &Fence,
    ) -> Result<ImportReport> {
        let mut report = ImportReport::default();
        self.changed.clear();
        for _ in 0..READINGS_MAX {
            let stamp = database_stamp(&self.file.path).filter(|_| self.format == DATABASE);
            if stamp.is_some() && stamp == self.cursor.stamp {
                break;
            }
            report.notes.retain(|note| note.finding == Finding::Healed);
            let (view, tasks) = match self.survey().await? {
                Ok(Some(found)) => found,
                unread => {
                    report.note(&self.file, None, self.finding(unread.err()));
                    return Ok(report);
                }
            };
            let (journal, guard, fence) = (journal.clone(), guard.clone(), fence.clone());
            let intake =
                Intake { journal, guard, fence, view: view.clone(), store: self.file.clone() };
            let is_whole = self.run(intake, tasks, &mut report).await? && self.only.is_none();
            if view.is_consistent() {
                self.has_new_cursor |= stamp.is_some();
                self.cursor.stamp = stamp.filter(|_| is_whole);
                break;
            }
        }
        let is_idle = report.records + report.forgotten == 0;
        report.files = (report.records > 0).into();
        report.unchanged = (is_idle && !self.cursor.sessions.is_empty()).into();
        report.forgotten = report.forgotten.min(1);
        Ok(report)
    }

    /// What to say of a store that cannot be read, or with no `fault` of one that is not OpenCode's.
    fn finding(&self, fault: Option<io::Error>) -> Option<Finding> {
        let foreign = || "not a session: it is a SQLite database without OpenCode's tables".into();
        // A database that is being created has no tables yet.
        let is_expected = self.format == TREE
            || self.file.is_named
            || fault.is_some() && is_named_as_database(&self.file);
        let is_of_other = fault.as_ref().is_some_and(|f| f.kind() == io::ErrorKind::Unsupported);
        let cause = fault.map_or_else(foreign, |fault| fault.to_string());
        match is_expected {
            true => Some(Finding::Failed { cause }),
            false => is_of_other.then_some(Finding::Skipped { cause }),
        }
    }

    /// Opens the store, and lists the sessions that may have changed.
    async fn survey(&mut self) -> Result<io::Result<Option<(Arc<dyn View>, Vec<Task>)>>> {
        let (path, format, seen) =
            (self.file.path.clone(), self.format, self.cursor.sessions.clone());
        let filters = [self.named.clone(), self.only.clone()];
        let survey = move || {
            let Some(view) = open(&path, format)? else { return Ok(None) };
            let is_wanted = |id: &SessionId| filters.iter().flatten().all(|ids| ids.contains(id));
            let tasks = tasks(&*view, seen, is_wanted)?;
            Ok(Some((view, tasks)))
        };
        tokio::task::spawn_blocking(survey).await.map_err(|_| Error::Worker)
    }

    /// Returns whether every session is now wholly in its log.
    async fn run(
        &mut self,
        intake: Intake,
        tasks: Vec<Task>,
        report: &mut ImportReport,
    ) -> Result<bool> {
        let job = |(id, found): Task| {
            let kept = self.journals.iter().position(|row_log| row_log.job.session == id);
            let kept = kept.and_then(|at| self.journals.remove(at));
            (kept.unwrap_or_else(|| RowLog::new(id, self.format)), found)
        };
        let jobs = tasks.into_iter().map(job).collect();
        let mut results = parallel(jobs, async move |(mut row_log, found): (RowLog, Option<_>)| {
            let (id, own): (Option<String>, Option<Stamp>) = found.unzip();
            let rows = id.as_ref().map(|id| intake.view.rows(id)).transpose();
            let stamp = rows.as_ref().ok().and_then(|rows| rows_stamp(rows.as_ref()?));
            let found = rows.map(|rows| id.zip(rows));
            let done = intake.run(&mut row_log, found).await;
            (row_log, own.map(|own| (own, stamp)), done)
        });
        let mut is_whole = true;
        while let Some((row_log, stamps, done)) = results.next().await? {
            let (done, id, size) = (done?, row_log.job.session.clone(), row_log.size());
            self.changed.extend(done.track.map(|track| (self.file.clone(), id.clone(), track)));
            match stamps.map(|(own, rows)| Seen { own, rows, is_open: done.is_open, size }) {
                Some(seen) if done.is_current => drop(self.cursor.sessions.insert(id, seen)),
                None if done.is_current => drop(self.cursor.sessions.remove(&id)),
                _ => is_whole = false,
            }
            self.has_new_cursor = true;
            self.journals.push_front(row_log);
            self.journals.truncate(JOURNALS_MAX);
            report.merge(done.report);
        }
        Ok(is_whole)
    }
}

fn open(path: &Path, format: FormatCode) -> io::Result<Option<Arc<dyn View>>> {
    match format {
        TREE => Ok(Some(Arc::new(Tree::open(path)?))),
        #[cfg(feature = "sqlite")]
        _ => Ok(super::database::Database::open(path)?.map(|view| Arc::new(view) as _)),
        #[cfg(not(feature = "sqlite"))]
        _ => Err(io::Error::other(
            "it is a SQLite database, and turnseal was built without the feature `sqlite`",
        )),
    }
}

/// Most writes change only the WAL. Its change time is left out, as a reader can alter that.
fn database_stamp(path: &Path) -> Stamp {
    let wal = match beside(&path.canonicalize().ok()?, "-wal").metadata() {
        Ok(wal) => Some(stamp_at(wal.modified().ok()?, wal.len())?),
        Err(_) => None,
    };
    Some(digest((stamp(&path.metadata().ok()?)?, wal)))
}

fn rows_stamp(rows: &[(Row, Stamp)]) -> Stamp {
    rows.iter().all(|(_, stamp)| stamp.is_some()).then(|| digest(rows))
}

/// The sessions that are not as they were `seen`.
fn tasks(
    view: &dyn View,
    mut seen: BTreeMap<SessionId, Seen>,
    is_wanted: impl Fn(&SessionId) -> bool,
) -> io::Result<Vec<Task>> {
    let (mut tasks, mut listed) = (Vec::new(), 0);
    for (native_id, own) in view.sessions()? {
        let id = session_id(&native_id);
        let is_unchanged = match seen.remove(&id).filter(|seen| seen.own == own) {
            _ if !is_wanted(&id) => true,
            None | Some(Seen { rows: None, .. }) => false,
            Some(seen) if own.is_none() || seen.is_open || listed < RECENT_ROWS => {
                let rows = view.rows(&native_id).unwrap_or_default();
                listed += rows.len();
                rows_stamp(&rows) == seen.rows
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

#[cfg(test)]
#[cfg(feature = "sqlite")]
mod tests {
    use super::*;
    use crate::Recorder;
    use crate::integrity::keys::keyring::Keyring;
    use crate::journal::locks::IMPORT_LOCK;
    use crate::{Order, Redact, Rules};

    async fn take_in(store: &mut OpenCodeStore, journal: &Journal) -> u64 {
        let lock = journal.wait_for_lock(IMPORT_LOCK, || ()).await.unwrap();
        let keyring = Keyring { journal: journal.clone(), folder: None };
        let guard = Arc::new(Guard::load(&keyring, Default::default()).await.unwrap());
        store.take_in(journal, &guard, &lock.fence()).await.unwrap().records
    }

    #[tokio::test]
    async fn a_store_that_is_kept_follows_what_others_do_to_its_logs() {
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
        let mut store = OpenCodeStore::of(&file).unwrap();
        assert_eq!(take_in(&mut store, &journal).await, 3);
        add("my diagnosis");
        assert_eq!(take_in(&mut store, &journal).await, 1);
        assert_eq!(take_in(&mut store, &journal).await, 0);

        add("by an import");
        let other = recorder.clone();
        let import = tokio::spawn(async move { other.import(&[path], Default::default()).await });
        assert_eq!(import.await.unwrap().unwrap().records, 1);
        assert_eq!(take_in(&mut store, &journal).await, 0);

        let rules = Redact::Matches(Rules::literal("diagnosis").unwrap());
        recorder.redact(None, rules, &Order::by("me")).await.unwrap();
        add("after a redaction");
        assert_eq!(take_in(&mut store, &journal).await, 1);

        recorder.forget(&["ses_a"], &Order::by("me")).await.unwrap();
        add("after forgetting");
        assert_eq!(take_in(&mut store, &journal).await, 0);
    }
}
