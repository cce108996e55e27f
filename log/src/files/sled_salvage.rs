//! Recovers a store's frames from a damaged sled database.
//!
//! sled discards everything after a bad byte in its log. But it stores values verbatim, and every
//! frame names its log, so the frames can be found by scanning sled's files.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::{fs, io};

use turnseal_core::{LogId, Seq};

use super::log_files::{is_right_batch, is_right_chunk};
use super::stem::Stem;
use crate::chunk::BatchMeta;
use crate::frame::{self, Kind};
use crate::sealed::ChunkMeta;

type Files = BTreeMap<String, Vec<u8>>;

/// Frames by their first record. Of two with the same start, the higher rank wins.
type Frames = BTreeMap<Seq, ((bool, bool, Seq), Vec<u8>)>;

fn keep(frames: &mut Frames, first: Seq, rank: (bool, bool, Seq), bytes: &[u8]) {
    if frames.get(&first).is_none_or(|(kept, _)| *kept <= rank) {
        frames.insert(first, (rank, bytes.to_vec()));
    }
}

/// The segments and tails that can be put together from the database in `folder`.
pub(crate) fn files_in(folder: &Path) -> io::Result<Files> {
    salvage(folder).map(|(files, _)| files)
}

/// Whether the database's files hold records of a log beyond its size in `sizes`.
pub(crate) fn holds_more(
    folder: &Path,
    sizes: impl Iterator<Item = (LogId, Seq)>,
) -> io::Result<bool> {
    let sizes: HashMap<Stem, Seq> = sizes.map(|(log, size)| (Stem::of(&log), size)).collect();
    Ok(salvage(folder)?.1.iter().any(|(stem, end)| *end > sizes.get(stem).copied().unwrap_or(0)))
}

/// The files, and where each log ends in them.
fn salvage(folder: &Path) -> io::Result<(Files, HashMap<Stem, Seq>)> {
    let (mut chunks, mut batches) =
        (HashMap::<Stem, Frames>::new(), HashMap::<Stem, Frames>::new());
    let blobs = fs::read_dir(folder.join("blobs")).into_iter().flatten();
    for path in
        [Ok(folder.join("db"))].into_iter().chain(blobs.map(|entry| entry.map(|e| e.path())))
    {
        let mut bytes = fs::read(path?).unwrap_or_default();
        for start in frame::starts(&bytes) {
            let rest = &mut bytes[start..];
            frame::correct(rest, |frame| is_right_chunk(frame) || is_right_batch(frame));
            let Some(frame) = frame::first(rest) else { continue };
            if let Some((meta, _)) = frame::decode::<ChunkMeta>(Kind::Chunk, frame) {
                // Records outrank a gap, and a redacted chunk its original.
                let rank = (meta.plain_bytes > 0, meta.opening.seed.is_none(), meta.seqs().end);
                keep(
                    chunks.entry(Stem::of(&meta.opening.log)).or_default(),
                    meta.seqs().start,
                    rank,
                    frame,
                );
            } else if let Some((meta, _)) = frame::decode::<BatchMeta>(Kind::Batch, frame) {
                keep(
                    batches.entry(Stem(meta.stem)).or_default(),
                    meta.records.start,
                    (true, true, meta.records.end),
                    frame,
                );
            }
        }
    }
    let (mut files, mut ends) = (BTreeMap::<String, Vec<u8>>::new(), HashMap::<Stem, Seq>::new());
    for (extension, logs) in [("seg", chunks), ("tail", batches)] {
        for (stem, frames) in logs {
            let end = ends.entry(stem).or_default();
            for (first, ((.., last), bytes)) in frames {
                if first >= *end {
                    files.entry(stem.file(extension)).or_default().extend(bytes);
                    *end = last;
                }
            }
        }
    }
    Ok((files, ends))
}

#[cfg(test)]
mod tests;
