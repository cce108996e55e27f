//! The inbox, where hooks leave their payloads until they are stored.
//!
//! An agent waits for its hook, so the hook only appends a line to one file and syncs that. Opening
//! the store would take several times as long, and longer with each session. Whoever next uses the
//! store moves the lines into their sessions' logs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use turnseal_core::{
    FormatCode, RECORD_BYTES_MAX, Record, RecordKind, SessionId, SourceRole, Timestamp, TrackId,
};
use turnseal_formats::{Identity, Side, Sorter};
use turnseal_log::Patch;
use turnseal_secrets::{Finder, Rules, Scanner};

use super::{BATCH_BYTES_MAX, BATCH_RECORDS_MAX, opening};
use crate::ingest::import::masked::{Masked, appending};
use crate::ingest::import::masker::mask_lines;
use crate::ingest::import::policy::Policy;
use crate::integrity::{BUILTIN, Keyring, distinctive, echoes};
use crate::journal::now;
use crate::new_file::{Existing, NewFile};
use crate::{Error, Result, boxed};

const LOCK: &str = "inbox";
const OPEN: &str = "hooks";
/// The start of the name of a file that takes no more lines.
const TAKEN: &str = "taken-";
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

    /// Saves a hook's payload, durably, with the current time.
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
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::file(&path)(error)),
            _ => Ok(()),
        }
    }

    /// Whether masking has been asked for, and with which file of rules.
    pub fn masking(&self) -> Option<Option<PathBuf>> {
        let path = self.0.join(MASKING);
        let rules = path.exists().then(|| fs::read(&path).unwrap_or_default())?;
        Some((!rules.is_empty()).then(|| turnseal_platform::path_of(&rules)))
    }

    fn put_line(&self, payload: &[u8], flag: &str) -> Result<()> {
        let path = self.0.join(OPEN);
        if payload.len() >= RECORD_BYTES_MAX {
            return Err(Error::file(&path)(io::Error::other("the payload is over 128 MiB")));
        }
        // The first line feed ends whatever a crash has left unfinished.
        let mut line = format!("\n{}{flag} ", now().millis()).into_bytes();
        line.extend(
            payload.trim_ascii().iter().map(|byte| if *byte == b'\n' { b' ' } else { *byte }),
        );
        line.push(b'\n');
        let put = || loop {
            let mut file = self.open()?;
            file.lock()?;
            if is_same(&file, &path)? {
                file.write_all(&line)?;
                file.unlock()?;
                return file.sync_data();
            }
        };
        put().map_err(Error::file(&path))
    }

    /// Whether any payload waits.
    pub fn is_waiting(&self) -> bool {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut files = files.filter(|file| file.file_name() != MASKING);
        files.any(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.0
    }

    fn open(&self) -> io::Result<File> {
        let (path, mut options) = (self.0.join(OPEN), turnseal_platform::private_file());
        match options.append(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            opened => return opened,
        }
        turnseal_platform::create_private_dir(&self.0)?;
        let file = options.create(true).open(&path)?;
        turnseal_platform::sync_parent(&path).map(|()| file)
    }

    /// Closes the open file to hooks, and returns all closed ones, oldest first.
    fn take(&self) -> io::Result<Vec<PathBuf>> {
        let open = self.0.join(OPEN);
        if open.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            let file = File::open(&open)?;
            file.lock()?;
            let nanos = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos());
            fs::rename(&open, self.0.join(format!("{TAKEN}{nanos:020}")))?;
            drop(file);
            self.open()?;
        }
        let mut taken = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            taken.extend(
                entry.file_name().to_string_lossy().starts_with(TAKEN).then(|| entry.path()),
            );
        }
        taken.sort();
        Ok(taken)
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

/// Whether `file` is still the one at `path`.
fn is_same(file: &File, path: &Path) -> io::Result<bool> {
    let Ok(there) = path.metadata() else { return Ok(false) };
    Ok(turnseal_platform::identity(&file.metadata()?) == turnseal_platform::identity(&there))
}

#[boxed]
pub(crate) async fn collect(keyring: &Keyring, inbox: &Inbox, mask: Option<&Rules>) -> Result<u64> {
    if !inbox.is_waiting() {
        return Ok(0);
    }
    let _lock = keyring.journal.wait_for_lock(LOCK, || ()).await?;
    collect_alone(keyring, inbox, mask).await
}

#[boxed]
pub(crate) async fn collect_if_idle(
    keyring: &Keyring,
    inbox: &Inbox,
    mask: Option<&Rules>,
) -> Result<u64> {
    let lock = if inbox.is_waiting() { keyring.journal.lock_if_idle(LOCK).await? } else { None };
    if lock.is_some() { collect_alone(keyring, inbox, mask).await } else { Ok(0) }
}

async fn collect_alone(keyring: &Keyring, inbox: &Inbox, mask: Option<&Rules>) -> Result<u64> {
    let (policy, mut count) = (Policy::live(keyring, mask.cloned()).await?, 0);
    for path in inbox.take().map_err(Error::file(&inbox.0))? {
        let failed = Error::file(&path);
        let mut lines = BufReader::new(File::open(&path).map_err(&failed)?).split(b'\n').peekable();
        for batch in 0.. {
            let key = format!("{}/{batch}", path.file_name().unwrap_or_default().display());
            for (identity, mut waiting) in sorted(&mut lines).map_err(&failed)?.into_values() {
                let forgettings = policy.blocklist.forgotten_at(&identity.session);
                let parents =
                    identity.parent.iter().flat_map(|id| policy.blocklist.forgotten_at(id));
                let forgotten_at = forgettings.iter().chain(parents).max();
                waiting.retain(|(record, _)| Some(&record.at) > forgotten_at);
                let (mut records, hides_more): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
                if !records.is_empty() {
                    let mut masked = mask_lines(&policy, &identity, &mut records);
                    masked.not_secrets.extend((0..records.len()).filter(|at| hides_more[*at]));
                    count += records.len() as u64;
                    let times = forgettings.len();
                    store_hooks(keyring, &identity, records, masked, &key, times).await?;
                }
            }
            if lines.peek().is_none() {
                break;
            }
        }
        fs::remove_file(&path).map_err(&failed)?;
    }
    Ok(count)
}

async fn store_hooks(
    keyring: &Keyring,
    identity: &Identity,
    records: Vec<Record>,
    masked: Masked,
    key: &str,
    forgettings: usize,
) -> Result<()> {
    let at = records.first().map_or_else(now, |record| record.at);
    // Forgetting erases the opening record too, so another is needed.
    let opening_key = match forgettings {
        0 => "opening".to_owned(),
        times => format!("opening/{times}"),
    };
    let keyed = |records, key: &str| {
        let mut append = appending(&identity.session, records);
        append.key = Some(format!("\0hooks/{key}"));
        append
    };
    let opening = opening(identity, TrackId::HOOKS, "(hooks)", at);
    keyring.journal.write(keyed(vec![opening], &opening_key)).await?;
    masked.write(keyring, keyed(records, key)).await.map(drop)
}

/// A session's payloads, each with whether its hook masked more than the built-in rules find.
type Waiting = (Identity, Vec<(Record, bool)>);

/// Reads as many lines as fit in one append, and sorts them by session.
fn sorted(
    lines: &mut impl Iterator<Item = io::Result<Vec<u8>>>,
) -> io::Result<BTreeMap<SessionId, Waiting>> {
    let (mut sessions, mut bytes) = (BTreeMap::new(), 0);
    for line in lines.take(BATCH_RECORDS_MAX) {
        let line = line?;
        let Some((time, payload)) =
            line.iter().position(|byte| *byte == b' ').map(|at| (&line[..at], &line[at + 1..]))
        else {
            continue;
        };
        let mut sorter = Sorter::new(SourceRole::Hooks, OPEN.to_owned());
        sorter.push(Side::Agent, payload, ());
        let Some(identity) = sorter.sessions().first().filter(|_| sorter.is_hooks()) else {
            continue;
        };
        let time = String::from_utf8_lossy(time);
        let at =
            time.trim_end_matches(MASKED).parse().map_or_else(|_| now(), Timestamp::from_millis);
        let record = Record::native(
            at,
            identity.format,
            TrackId::HOOKS,
            Bytes::from([payload, b"\n"].concat()),
        );
        let record = Record { is_masked: time.ends_with(MASKED), ..record };
        let entry = sessions.entry(identity.session.clone());
        let (_, waiting) = entry.or_insert_with(|| (identity.clone(), Vec::new()));
        waiting.push((record, time.ends_with(MASKED_MORE)));
        bytes += payload.len();
        if bytes > BATCH_BYTES_MAX {
            break;
        }
    }
    Ok(sessions)
}
