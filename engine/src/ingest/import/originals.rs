//! Finds the agents' own files that still hold redacted text, and masks it there.
//!
//! A path in a log cannot be trusted. So a file is changed only if its content shows that it is the
//! session's and it begins with what was recorded, and only where the store's copy is masked too.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use turnseal_core::{Fate, Record, SessionId, Source, TrackId};
use turnseal_formats::{is_row_track, signed_blocks};
use turnseal_platform::FileInfo;
use turnseal_secrets::{Finder, Rules, Scan, Scanner};

use super::candidate::Candidate;
use super::identify::identify;
use super::reader::{FileReader, is_compressed};
use crate::integrity::{Destroyed, Integrity, Remembered, distinctive, echoes, signing, targets};
use crate::journal::{IMPORT_LOCK, Journal};
use crate::read::{Catalog, Extent, NativeBytes, Reader, is_record_of};
use crate::{Error, Result, boxed};

const LATE_WRITER_WAIT: Duration = Duration::from_millis(20);

/// One of the agents' own files that holds, or held, text that was redacted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SourceFile {
    /// Where it lies.
    pub path: PathBuf,
    /// The session that was imported from it. For a database, the first such session.
    pub session: SessionId,
    /// Whether text in it was masked.
    pub masked: bool,
    /// Why it keeps some of the text even when it is to be masked.
    pub skipped: Option<Skipped>,
}

/// Why an agent's file keeps text that was redacted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Skipped {
    /// Only its agent can safely change it.
    #[error("it is a database; delete the session in its agent")]
    Database,
    /// It cannot be changed in place.
    #[error("it is compressed")]
    Compressed,
    /// Its other names would keep the text.
    #[error("it has other hard links")]
    Linked,
    /// A process has it open, or its session is running.
    #[error("it is in use")]
    InUse,
    /// A change would keep the session from resuming.
    #[error("the text lies in a block that the provider has signed")]
    Signed,
    /// It is a link, or differs from what the store holds of it.
    #[error("it is not the file that was recorded")]
    Differs,
    /// The store still holds the text, so the next import would report a mask as a rewrite.
    #[error("the store has not redacted all of it; import, and redact again")]
    Unredacted,
    /// It could not be read or written.
    #[error("{0}")]
    Failed(String),
}

/// The last version of a file that a session was imported from.
struct Original {
    session: SessionId,
    size: u64,
    extent: Extent,
    source: Source,
    /// Whether its session was once forgotten, so that the store lacks its start.
    is_resumed: bool,
}

#[boxed]
pub(crate) async fn redact_sources(
    integrity: &Integrity,
    session: Option<&str>,
    rules: &Rules,
    redacted: &Destroyed,
    mask: bool,
) -> Result<Vec<SourceFile>> {
    let _lock =
        if mask { Some(integrity.journal.wait_for_lock(IMPORT_LOCK, || ()).await?) } else { None };
    let (mut originals, mut finds) = (Vec::new(), Vec::new());
    for original in files_of(&integrity.reader, session, redacted).await? {
        if is_row_track(&original.source) {
            originals.push(original);
        } else if let Some(file) = original.file(&integrity.journal).await {
            let lines = original.read(&file).unwrap_or_default();
            finds.extend(original.scan(&lines, vec![Finder::Rules(rules)]).finds);
            originals.push(original);
        }
    }
    // A user's pattern applies only where it matches, so known secrets are not searched for as
    // well.
    let is_pattern = rules.names().all(|name| name == Rules::PATTERN);
    let (blocklist, known) = (
        signing::blocklist(&integrity.keyring).await?,
        echoes(&distinctive(finds.iter().filter(|find| find.is_unmistakable()))),
    );
    let (everywhere, mut files) = (blocklist.texts(None), BTreeMap::new());
    let remembered = Remembered::load(&integrity.keyring).await?;
    for original in originals {
        let own = blocklist.texts(Some(&original.session));
        let texts = known.iter().chain(&everywhere).chain(&own).filter(|_| !is_pattern);
        let of_family = remembered.of([original.session.as_str()]).filter(|_| !is_pattern);
        let texts = texts.chain(of_family.iter().map(|(blocked, _)| blocked));
        let finders = texts.map(Finder::Fingerprints).chain([Finder::Rules(rules)]).collect();
        let (masked, skipped) = match original.treat(&integrity.journal, finders, mask).await {
            Ok(Some(outcome)) => outcome,
            Ok(None) => continue,
            Err(Error::File { cause, .. }) => (false, Some(Skipped::Failed(cause.to_string()))),
            Err(Error::Store(turnseal_log::Error::Damaged(_))) => (false, Some(Skipped::Differs)),
            Err(error) => return Err(error),
        };
        let (path, session) = (PathBuf::from(original.source.path), original.session);
        files.entry(path.clone()).or_insert(SourceFile { path, session, masked, skipped });
    }
    Ok(files.into_values().collect())
}

/// The files of this store's own sessions that have masked text, or may have more than the store.
async fn files_of(
    reader: &Reader,
    session: Option<&str>,
    redacted: &Destroyed,
) -> Result<Vec<Original>> {
    let wanted = targets(reader, session).await?.into_iter().map(|target| target.name);
    let wanted: HashSet<String> = wanted.collect();
    let changed: HashSet<&str> = redacted.sessions.iter().map(|s| &*s.session).collect();
    let mut originals = BTreeMap::new();
    for (id, (size, overview)) in Catalog::open(&reader.journal).await?.into_own() {
        let is_resumed = overview.has(Fate::Forgotten);
        let extents = overview.tracks.into_iter().map(|track| track.extent);
        for extent in extents.filter(|extent| extent.id.source < TrackId::HOOKS.source) {
            let Some(source) = extent.source.clone() else { continue };
            let Ok(metadata) = Path::new(&source.path).metadata() else { continue };
            let key = (id.clone(), source.path.clone());
            let has_more = !is_row_track(&source) && metadata.len() != extent.native_bytes;
            let may_hold = has_more || extent.masked > 0 || changed.contains(id.as_str());
            if may_hold && wanted.contains(id.as_str()) {
                originals.insert(
                    key,
                    Original { session: id.clone(), size, extent, source, is_resumed },
                );
            } else {
                originals.remove(&key);
            }
        }
    }
    Ok(originals.into_values().collect())
}

impl Original {
    /// The file at its path, if that is a regular file of its session's.
    async fn file(&self, journal: &Journal) -> Option<Candidate> {
        let file = Candidate::at(Path::new(&self.source.path))?;
        let parts = identify(journal, &file, None).await.ok()?;
        parts.iter().any(|(_, identity)| identity.session == self.session).then_some(file)
    }

    fn read(&self, file: &Candidate) -> io::Result<Vec<Bytes>> {
        let (mut reader, mut payloads) = (FileReader::open(file, self.source.role)?, Vec::new());
        loop {
            match reader.next_block()? {
                block if block.is_empty() => return Ok(payloads),
                block => payloads.extend(block),
            }
        }
    }

    fn scan(&self, payloads: &[Bytes], finders: Vec<Finder>) -> Scan {
        let (mut scanner, Extent { format, id, appended_at, .. }) =
            (Scanner::new(finders), &self.extent);
        for (seq, payload) in (0..).zip(payloads) {
            scanner.feed(seq, &Record::native(*appended_at, *format, *id, payload.clone()));
        }
        scanner.finish()
    }

    /// Masks the file if `mask` is set. Returns whether it did and why any text stays, or `None` if
    /// the file holds none.
    async fn treat(
        &self,
        journal: &Journal,
        finders: Vec<Finder<'_>>,
        mask: bool,
    ) -> Result<Option<(bool, Option<Skipped>)>> {
        let skip = |cause| Ok(Some((false, Some(cause))));
        if is_row_track(&self.source) {
            return skip(Skipped::Database);
        }
        let Some(file) = self.file(journal).await else { return Ok(None) };
        let failed = Error::file(&file.path);
        let found = FileInfo::at_link(&file.path).map_err(&failed)?;
        let payloads = self.read(&file).map_err(&failed)?;
        let masks = self.scan(&payloads, finders).masked;
        if masks.is_empty() {
            return Ok(None);
        }
        let each = (0..).zip(&payloads).map(|(seq, own)| &masks.get(&seq).unwrap_or(own)[..]);
        let (before, mut after) = (payloads.concat(), each.collect::<Vec<_>>().concat());
        if is_compressed(&file.path).map_err(&failed)? {
            return skip(Skipped::Compressed);
        }
        if found.link_count > 1 {
            return skip(Skipped::Linked);
        }
        let unlimited = after.clone();
        if !found.metadata.is_file()
            || !self.is_resumed && !self.limit_to_store(journal, &before, &mut after).await?
        {
            return skip(Skipped::Differs);
        }
        // Without `mask`, report what masking would do once the store has been redacted.
        let mut skipped = (mask && after != unlimited).then_some(Skipped::Unredacted);
        if !mask {
            after = unlimited;
        }
        for block in
            signed_blocks(&before).into_iter().filter(|_| self.source.role.is_conversation())
        {
            if after[block.clone()] != before[block.clone()] {
                after[block.clone()].copy_from_slice(&before[block]);
                skipped = Some(Skipped::Signed);
            }
        }
        if after == before {
            return Ok(Some((false, skipped)));
        }
        if !journal.has_no_writer(&journal.log(self.session.as_str()), self.size).await?
            || turnseal_platform::is_open_elsewhere(&file.path)
        {
            return skip(Skipped::InUse);
        }
        if mask && !replace(&file.path, &found, &before, &after).map_err(&failed)? {
            return skip(Skipped::InUse);
        }
        Ok(Some((mask, skipped)))
    }

    /// Takes back the masks that import would see as a rewrite. Returns whether the file begins with
    /// what was recorded.
    async fn limit_to_store(
        &self,
        journal: &Journal,
        before: &[u8],
        after: &mut [u8],
    ) -> Result<bool> {
        let (mut stored, mut start) =
            (NativeBytes::new(journal.records(&self.session), &self.extent), 0);
        while let Some(records) = stored.next_records().await? {
            for record in records {
                let span = start..start + record.payload.len();
                if !before.get(span.clone()).is_some_and(|bytes| is_record_of(&record, bytes)) {
                    return Ok(false);
                }
                if !is_record_of(&record, &after[span.clone()]) {
                    after[span.clone()].copy_from_slice(&before[span.clone()]);
                }
                start = span.end;
            }
        }
        Ok(start > 0)
    }
}

/// Puts `after` in the place of the file's start, unless that is no longer `before`. What is appended
/// to it meanwhile is carried over.
fn replace(path: &Path, found: &FileInfo, before: &[u8], after: &[u8]) -> io::Result<bool> {
    let mut new = turnseal_platform::private_draft_in(path.parent().unwrap_or(Path::new(".")))?;
    new.write_all(after)?;
    turnseal_platform::copy_owner(&found.metadata, new.as_file());
    new.as_file().set_permissions(found.metadata.permissions())?;
    new.as_file().set_modified(found.metadata.modified()?)?;
    new.as_file().sync_all()?;

    let (mut old, mut held) = (File::open(path)?, Vec::new());
    old.read_to_end(&mut held)?;
    if held != before || FileInfo::at_link(path)?.identity != found.identity {
        return Ok(false);
    }
    turnseal_platform::replace(new, path)?;
    turnseal_platform::sync_parent(path)?;
    // A writer that opened the old file just before the rename has written to that.
    std::thread::sleep(LATE_WRITER_WAIT);
    let mut late = Vec::new();
    if old.read_to_end(&mut late)? > 0 {
        let mut file = File::options().append(true).open(path)?;
        file.write_all(&late)?;
        file.sync_data()?;
    }
    Ok(true)
}
