//! The inbox, where hooks leave their payloads until they are stored.
//!
//! An agent waits for its hook, so the hook takes no lock and does not open the store. It writes a
//! file of its own, whose name shows how far the payload has got:
//!
//! 1. `draft-…` is being written. A collector removes one that stays so, as its hook may be dead. A
//!    hook that was only stopped finds it gone, and writes another.
//! 2. `hook-STAMP` is whole. Stamps sort by time.
//! 3. `held-BATCH.STAMP` belongs to a batch, which a collector is storing.
//!
//! Earlier releases append to the one file `hooks`, under `flock`. It becomes `closing-STAMP`, and
//! then the batch `taken-STAMP` once no hook has it locked.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;
use turnseal_core::{FormatCode, RECORD_BYTES_MAX, Record, RecordKind, Timestamp, TrackId};
use turnseal_log::Patch;
use turnseal_secrets::{Finder, Rules, Scanner};

use super::{BATCH_BYTES_MAX, BATCH_RECORDS_MAX};
use crate::integrity::{BUILTIN, distinctive, echoes};
use crate::journal::now;
use crate::new_file::{Existing, NewFile};
use crate::{Error, Result};

const DRAFT: &str = "draft-";
const WHOLE: &str = "hook-";
const HELD: &str = "held-";
const SHARED: &str = "hooks";
const CLOSING: &str = "closing-";
const TAKEN: &str = "taken-";
/// How long a collector waits for a hook that is writing.
const GRACE: Duration = Duration::from_millis(250);
/// The file by which a watcher asks hooks to mask.
const MASKING: &str = "masking";
/// This flag follows the time of a line whose payload is masked.
const MASKED: &str = "*";
/// This flag is used instead if the masks hide more than the built-in rules find.
const MASKED_MORE: &str = "**";

/// A folder in which hook payloads wait for [`Recorder::collect`](crate::Recorder::collect).
#[derive(Clone, Debug)]
pub struct Inbox(PathBuf);

impl Inbox {
    /// The inbox of the store in `folder`. Neither need exist yet.
    pub fn of_store(folder: impl AsRef<Path>) -> Self {
        Self(folder.as_ref().join("inbox"))
    }

    /// Saves a hook's payload, durably, with the current time. It waits for no other process.
    pub fn put(&self, payload: &[u8]) -> Result<()> {
        self.put_line(payload, "")
    }

    /// Like [`Inbox::put`], with what `rules` find masked before anything is written.
    pub fn put_masked(&self, payload: &[u8], rules: &Rules) -> Result<()> {
        let Some(hidden) = masked(payload, rules) else { return self.put(payload) };
        let hides_more = rules.has_own_rules() && {
            let exempt = masked(payload, &BUILTIN);
            Patch::between(exempt.as_deref().unwrap_or(payload), &hidden).is_some()
        };
        self.put_line(&hidden, if hides_more { MASKED_MORE } else { MASKED })
    }

    /// Asks hooks to mask their payloads, by the rules in the file at `rules` if given.
    pub fn ask_for_masking(&self, rules: Option<&Path>) -> Result<()> {
        let mut file = NewFile::create(&self.0.join(MASKING))?;
        file.write(rules.map_or(&[], |path| path.as_os_str().as_encoded_bytes()))?;
        file.finish(Existing::Replace).map(drop)
    }

    /// Withdraws the request of [`Inbox::ask_for_masking`].
    pub fn stop_masking(&self) -> Result<()> {
        let path = self.0.join(MASKING);
        remove(&path).map_err(Error::file(&path))
    }

    /// Whether masking has been asked for, and with which file of rules.
    pub fn masking(&self) -> Option<Option<PathBuf>> {
        let path = self.0.join(MASKING);
        let rules = path.exists().then(|| fs::read(&path).unwrap_or_default())?;
        Some((!rules.is_empty()).then(|| turnseal_platform::path_of(&rules)))
    }

    fn put_line(&self, payload: &[u8], flag: &str) -> Result<()> {
        let failed = Error::file(&self.0);
        if payload.len() >= RECORD_BYTES_MAX {
            return Err(failed(io::Error::other("the payload is over 128 MiB")));
        }
        let path = self.0.join(format!("{WHOLE}{}", stamp()));
        let mut line = format!("{}{flag} ", now().millis()).into_bytes();
        line.extend(
            payload.trim_ascii().iter().map(|byte| if *byte == b'\n' { b' ' } else { *byte }),
        );
        line.push(b'\n');
        let put = || loop {
            turnseal_platform::create_private_dir(&self.0)?;
            let mut draft = turnseal_platform::draft_in(&self.0, DRAFT)?;
            draft.write_all(&line)?;
            match turnseal_platform::replace(draft, &path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
                // Syncing last keeps the draft brief.
                Ok(file) => return self.sync_with(&file),
            }
        };
        put().map_err(failed)
    }

    /// Syncs a new file and the folder at once, so that one commit of the file system covers both.
    fn sync_with(&self, file: &File) -> io::Result<()> {
        let folder = || turnseal_platform::sync_folder(&self.0);
        std::thread::scope(|scope| {
            let beside = std::thread::Builder::new().spawn_scoped(scope, folder);
            file.sync_data()?;
            beside.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(folder)
        })
    }

    /// Whether any payload waits.
    pub fn is_waiting(&self) -> bool {
        let has_payload = |name: &str| match name {
            SHARED => self.len_of(name) > Some(0),
            _ => [DRAFT, WHOLE, HELD, CLOSING, TAKEN].iter().any(|kind| name.starts_with(kind)),
        };
        let mut files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        files.any(|file| file.file_name().to_str().is_some_and(has_payload))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.0
    }

    fn len_of(&self, name: &str) -> Option<u64> {
        self.0.join(name).metadata().ok().map(|file| file.len())
    }

    /// The names of its files, sorted.
    fn names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            names.extend(entry?.file_name().into_string());
        }
        names.sort_unstable();
        Ok(names)
    }

    /// Gives the hooks that are writing a moment to finish, and removes the drafts that stay as they
    /// are. Returns false if a hook of an earlier release still holds payloads back.
    pub(super) async fn settle(&self) -> io::Result<bool> {
        if self.len_of(SHARED) > Some(0) {
            turnseal_platform::rename(
                self.0.join(SHARED),
                self.0.join(format!("{CLOSING}{}", stamp())),
            )?;
        }
        let (names, began) = (self.names()?, Instant::now());
        let mut closing = Vec::from_iter(names.iter().filter(|name| name.starts_with(CLOSING)));
        let drafts = names.iter().filter(|name| name.starts_with(DRAFT));
        let mut drafts = Vec::from_iter(drafts.filter_map(|name| Some((name, self.len_of(name)?))));
        loop {
            drafts.retain(|(name, len)| self.len_of(name) == Some(*len));
            for name in std::mem::take(&mut closing) {
                closing.extend((!self.try_close(name)?).then_some(name));
            }
            if drafts.is_empty() && closing.is_empty() || began.elapsed() > GRACE {
                drafts.iter().try_for_each(|(name, _)| remove(&self.0.join(name)))?;
                return Ok(closing.is_empty());
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// A hook that locks the file after this sees that it has moved, and starts another.
    fn try_close(&self, name: &str) -> io::Result<bool> {
        let (path, taken) = (self.0.join(name), self.0.join(name.replacen(CLOSING, TAKEN, 1)));
        let locked = File::open(&path)?.try_lock();
        match locked {
            Ok(()) => turnseal_platform::rename(path, taken).map(|()| true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Puts the whole payloads in batches, durably, and returns all batches, oldest first.
    pub(super) fn take(&self) -> io::Result<Vec<Batch>> {
        // A listing can miss a file that arrives meanwhile, and yet show a later one. A second
        // listing has all that came before the last of the first.
        let last = self.names()?.into_iter().rfind(|name| name.starts_with(WHOLE));
        let (mut batches, mut held) = (Vec::new(), BTreeMap::<String, Vec<PathBuf>>::new());
        let (mut open, mut count, mut bytes) = (format!("{HELD}{}", stamp()), 0, 0);
        for name in self.names()? {
            let path = self.0.join(&name);
            if name.starts_with(TAKEN) {
                batches.push(Batch { name, files: vec![path] });
            } else if let Some((batch, _)) = name.split_once('.').filter(|_| name.starts_with(HELD))
            {
                held.entry(batch.to_owned()).or_default().push(path);
            } else if name.starts_with(WHOLE) && Some(&name) <= last.as_ref() {
                // One append holds a batch, so its key fits whatever a crash leaves of the batch.
                if count == BATCH_RECORDS_MAX || bytes > BATCH_BYTES_MAX as u64 {
                    (open, count, bytes) = (format!("{HELD}{}", stamp()), 0, 0);
                }
                (count, bytes) = (count + 1, bytes + path.metadata()?.len());
                let to = self.0.join(format!("{open}.{}", &name[WHOLE.len()..]));
                turnseal_platform::rename(&path, &to)?;
                held.entry(open.clone()).or_default().push(to);
            }
        }
        batches.extend(held.into_iter().map(|(name, files)| Batch { name, files }));
        if !batches.is_empty() {
            turnseal_platform::sync_folder(&self.0)?;
        }
        Ok(batches)
    }
}

/// Payloads that are stored under one name, which no other batch ever has.
pub(super) struct Batch {
    pub(super) name: String,
    files: Vec<PathBuf>,
}

impl Batch {
    pub(super) fn lines(&self) -> impl Iterator<Item = io::Result<Vec<u8>>> + Send + use<> {
        self.files.clone().into_iter().flat_map(|path| {
            let (lines, error) = match File::open(path) {
                Ok(file) => (Some(BufReader::new(file).split(b'\n')), None),
                Err(error) => (None, Some(Err(error))),
            };
            lines.into_iter().flatten().chain(error)
        })
    }

    pub(super) fn remove(self) -> Result<()> {
        self.files.iter().try_for_each(|path| remove(path).map_err(Error::file(path)))
    }
}

/// A payload as its hook left it.
pub(super) struct Line<'a> {
    pub(super) at: Timestamp,
    pub(super) is_masked: bool,
    /// Whether its masks hide more than the built-in rules find.
    pub(super) hides_more: bool,
    pub(super) payload: &'a [u8],
}

impl<'a> Line<'a> {
    pub(super) fn parse(line: &'a [u8]) -> Option<Self> {
        let space = line.iter().position(|byte| *byte == b' ')?;
        let time = String::from_utf8_lossy(&line[..space]);
        let millis = time.trim_end_matches(MASKED).parse();
        Some(Self {
            at: millis.map_or_else(|_| now(), Timestamp::from_millis),
            is_masked: time.ends_with(MASKED),
            hides_more: time.ends_with(MASKED_MORE),
            payload: &line[space + 1..],
        })
    }
}

/// A unique name that sorts by time.
fn stamp() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let nanos = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos());
    format!("{nanos:020}-{:08x}-{}", COUNT.fetch_add(1, Ordering::Relaxed), std::process::id())
}

fn remove(path: &Path) -> io::Result<()> {
    match turnseal_platform::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// `payload` with its secrets masked wherever they stand in it, if it has any.
fn masked(payload: &[u8], rules: &Rules) -> Option<Bytes> {
    let (at, bytes) = (Timestamp::default(), Bytes::copy_from_slice(payload));
    let record = Record::native(at, FormatCode::NONE, TrackId::HOOKS, bytes);
    // As an aside it is read as a record's own JSON, whatever its format.
    let record = Record { kind: RecordKind::ASIDE, ..record };
    let scan = |finders: Vec<Finder>| {
        let mut scanner = Scanner::new(finders);
        scanner.feed(0, &record);
        scanner.finish()
    };
    let mut found = scan(vec![Finder::Rules(rules)]);
    match echoes(&distinctive(&found.finds)) {
        Some(known) => {
            scan(vec![Finder::Rules(rules), Finder::Fingerprints(&known)]).masked.remove(&0)
        }
        None => found.masked.remove(&0),
    }
}
