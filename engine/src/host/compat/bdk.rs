//! Import from and export to a store of `@cursor/bdk`.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use turnseal_core::json::{JsonText, NODES_MAX, has_more_nodes};
use turnseal_core::{Event, RECORD_BYTES_MAX, js};
use turnseal_formats::bdk::{
    EVAL_RUNS, StoredSession, compact_json, eval_run_key, file_of_key, key_of_file, sessions,
};
use turnseal_log::Append;
use walkdir::WalkDir;

use crate::host::kv::Kv;
use crate::journal::{KV_LOG, KvEntry, now, storable};
use crate::{Error, Result};

/// The keys of an import are stored about this much at a time, with one sync.
const BATCH_BYTES: usize = 1 << 20;
/// What a key's record takes, besides the key and its value.
const RECORD_BYTES: usize = 64;

/// What an import or export did.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct KvTransfer {
    /// The keys written or removed.
    pub changed: u64,
    /// The keys that already had their value.
    pub unchanged: u64,
    /// The files or keys that were left out or are corrupt, each with the cause.
    pub problems: Vec<(String, String)>,
    /// The bdk sessions among the keys, after an import.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sessions: Vec<StoredSession>,
}

/// The text that bdk stores for a value. One that parsing would cut or round keeps its spelling.
fn bdk_text(entry: &KvEntry) -> String {
    let is_kept = entry.verbatim
        || has_more_nodes(entry.json.as_bytes(), NODES_MAX)
        || JsonText::new(entry.json.as_bytes()).is_ok_and(JsonText::has_long_number);
    let value = (!is_kept).then(|| entry.value().ok()).flatten();
    value.map_or_else(|| entry.json.clone(), |value| compact_json(&value))
}

/// The version that bdk gives a value: a hash of its text.
pub fn version(entry: &KvEntry) -> String {
    js::digest(&bdk_text(entry))
}

impl Kv {
    /// Imports the keys and eval runs of the bdk store in `folder`, keeping their text unchanged.
    /// A bad file is reported, and does not stop the others.
    pub async fn import_bdk(&self, folder: &Path) -> Result<KvTransfer> {
        let root = folder.to_owned();
        let (files, problems) = blocking(move || find(&root)).await?;
        let (mut transfer, mut files) =
            (KvTransfer { problems, ..KvTransfer::default() }, files.into_iter());
        let mut stored = self.keys.last_writes("").await?;
        while files.len() > 0 {
            let batch;
            (batch, files) = blocking(move || Ok((read_batch(&mut files), files))).await?;
            let mut records = Vec::new();
            for (key, path, json) in batch {
                let mut report =
                    |cause| transfer.problems.push((path.display().to_string(), cause));
                let json = match json {
                    Ok(json) => json,
                    Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                    Err(cause) => {
                        report(cause.to_string());
                        continue;
                    }
                };
                if let Err(cause) = serde_json::from_str::<serde::de::IgnoredAny>(&json) {
                    report(format!("kept as it is, but not JSON: {cause}"));
                }
                let entry = stored.remove_entry(&key).and_then(KvEntry::new);
                if entry.is_some_and(|entry| bdk_text(&entry) == json) {
                    transfer.unchanged += 1;
                    continue;
                }
                transfer.changed += 1;
                records.push(storable(
                    now(),
                    &Event::KeyWritten { key, json: Some(json), verbatim: true },
                )?);
            }
            self.keys.journal.write(Append::new(KV_LOG, records)).await?;
        }
        let entries = self.list("").await?.into_iter().map(|entry| (entry.key, entry.json));
        Ok(KvTransfer { sessions: sessions(&entries.collect()), ..transfer })
    }

    /// The eval runs of a bdk agent as bdk lists them: by file name, and without corrupt ones.
    pub async fn bdk_eval_runs(&self, agent: &str) -> Result<Vec<Value>> {
        let Ok(prefix) = eval_run_key(agent, "") else { return Ok(Vec::new()) };
        let mut runs = self.list(&prefix).await?;
        runs.sort_by_cached_key(|run| format!("{}.json", run.key));
        Ok(runs.iter().filter_map(|run| run.value().ok()).collect())
    }

    /// Writes every key into the bdk store in `folder`, and removes the files of deleted keys.
    /// Each file is synced and then renamed into place. Other files are left alone.
    pub async fn export_bdk(&self, folder: &Path) -> Result<KvTransfer> {
        let keys = self.keys.last_writes("").await?;
        let folder = folder.to_owned();
        blocking(move || {
            let mut transfer = KvTransfer::default();
            for (key, written) in keys {
                let text = KvEntry::new((key.clone(), written)).map(|entry| bdk_text(&entry));
                match path_of_key(&folder, &key) {
                    Ok(path) if update(&path, text.as_deref()).map_err(Error::file(&path))? => {
                        transfer.changed += 1
                    }
                    Ok(_) => transfer.unchanged += u64::from(text.is_some()),
                    Err(cause) => transfer.problems.extend(text.map(|_| (key, cause))),
                }
            }
            Ok(transfer)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Worker)?
}

type Found = (Vec<(String, PathBuf)>, Vec<(String, String)>);

fn path_of_key(folder: &Path, key: &str) -> std::result::Result<PathBuf, String> {
    let parts = file_of_key(key).map_err(|cause| cause.to_string())?;
    match parts.iter().find(|part| turnseal_platform::allowed_name(part.to_string()) != **part) {
        Some(part) => Err(format!("this system allows no file named {part}")),
        None => Ok(folder.join(PathBuf::from_iter(parts))),
    }
}

/// Lists each key with its file, and reports the `.json` files whose names encode no key.
fn find(folder: &Path) -> Result<Found> {
    let (mut files, mut problems) = (Vec::new(), Vec::new());
    fs::read_dir(folder).map_err(Error::file(folder))?;
    let walk = WalkDir::new(folder).min_depth(1).max_depth(3).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| {
        entry.depth() > 1 || !entry.file_type().is_dir() || entry.file_name() == EVAL_RUNS
    }) {
        let entry = entry.map_err(|error| Error::file(folder)(error.into()))?;
        let name = entry
            .path()
            .strip_prefix(folder)
            .unwrap_or(entry.path())
            .to_string_lossy()
            .into_owned();
        if entry.file_type().is_file() && name.ends_with(".json") {
            match key_of_file(&name.split(std::path::MAIN_SEPARATOR).collect::<Vec<_>>()) {
                Some(key) => files.push((key, entry.into_path())),
                None => problems.push((
                    entry.path().display().to_string(),
                    "its name encodes no key".to_owned(),
                )),
            }
        }
    }
    Ok((files, problems))
}

/// Reads the next files, each with its key.
fn read_batch(
    files: &mut impl Iterator<Item = (String, PathBuf)>,
) -> Vec<(String, PathBuf, io::Result<String>)> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some((key, path)) = files.next()
    {
        let json = read(&path);
        bytes += RECORD_BYTES + key.len() + json.as_ref().map_or(0, String::len);
        batch.push((key, path, json));
    }
    batch
}

/// Reads a value's file. The limit is half a record's, since storing the text adds escapes.
fn read(path: &Path) -> io::Result<String> {
    let file = fs::File::open(path)?;
    let bytes = file.metadata()?.len();
    if bytes > RECORD_BYTES_MAX as u64 / 2 {
        return Err(io::Error::other(format!(
            "larger than the limit of {} MiB",
            RECORD_BYTES_MAX >> 21
        )));
    }
    let mut text = String::with_capacity(bytes as usize);
    file.take(bytes).read_to_string(&mut text).map(|_| text)
}

/// Makes the file hold `text`, or not exist. Returns whether that changed anything.
fn update(path: &Path, text: Option<&str>) -> io::Result<bool> {
    let folder = path.parent().unwrap_or(path);
    match text {
        None if !path.exists() => return Ok(false),
        None => turnseal_platform::remove_file(path)?,
        Some(text) if fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes()) => {
            return Ok(false);
        }
        Some(text) => {
            fs::create_dir_all(folder)?;
            let mut file = turnseal_platform::draft_in(folder, ".tmp-")?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_data()?;
            turnseal_platform::replace(file, path)?;
        }
    }
    turnseal_platform::sync_folder(folder)?;
    Ok(true)
}
