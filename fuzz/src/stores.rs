//! A sample store, and a forger's edits to files of frames.

use std::collections::BTreeMap;
use std::sync::Arc;

use turnseal_core::{Event, FormatCode, LogId, Record, RecordKind, Timestamp, TrackId};
use turnseal_log::{Append, Destroy, Error, LogCheck, SignOff, Simulator, SourceReader, Store};

const HEADER_BYTES: usize = 26;

/// The same for every amendment.
pub fn sign_off() -> SignOff {
    SignOff::new(Timestamp::default(), "fuzz")
}

/// Has no file to heal from.
pub fn no_files() -> SourceReader {
    Arc::new(|_, _| None)
}

/// One of the store's own logs.
pub fn log(store: &dyn Store, name: &str) -> LogId {
    LogId { origin: store.origin(), name: name.to_owned() }
}

/// A cleanly closed store whose log `a` has every kind of chunk and a tail, and whose `b` is erased.
pub async fn sample() -> Simulator {
    let disk = Simulator::new(0);
    let (store, at) = (disk.open().unwrap(), Timestamp::default());
    let event = |text: &str| Record::event(at, &Event::text(text));
    let line =
        Record::native(at, FormatCode(1), TrackId { source: 1, generation: 1 }, "{}\n".into());
    let imported = vec![Record { kind: RecordKind::SOURCE, ..line.clone() }, line];
    let appends =
        [("b", vec![event("b")]), ("a", imported), ("a", vec![event("hush"), event("kept")])];
    for (name, records) in appends {
        let mut append = Append::new(name, records);
        (append.seal, append.key) = (true, Some(format!("{:?}", append.records)));
        store.append(append).await.unwrap();
    }
    let masking = Destroy::Masking(BTreeMap::from([(2, event("****").payload)]));
    store.destroy(&log(&*store, "a"), masking, sign_off()).await.unwrap();
    store.destroy(&log(&*store, "b"), Destroy::All, sign_off()).await.unwrap();
    store.scrub(false).await.unwrap();
    for text in ["one", "two"] {
        store.append(Append::new("a", vec![event(text)])).await.unwrap();
        store.confirm(Vec::new()).await.unwrap();
    }
    disk
}

/// Every record of every log, unless a survey or a hash check finds fault.
pub async fn checked(store: &dyn Store) -> Option<BTreeMap<String, BTreeMap<u64, Record>>> {
    let (survey, mut logs) = (store.survey().await.ok()?, BTreeMap::new());
    let mut is_sound = survey.damage.is_empty();
    for listed in survey.logs {
        let (mut log_check, mut records, mut seq) =
            (LogCheck::new(listed.log.clone(), listed.confirmed), BTreeMap::new(), 0);
        while seq < listed.size {
            let end = match store.read(&listed.log, seq).await {
                Ok(chunk) => chunk.map(|chunk| {
                    log_check.check(&chunk);
                    records
                        .extend(chunk.records_from(0).map(|(seq, record)| (seq, record.clone())));
                    chunk.seqs().end
                }),
                Err(Error::Damaged(damage)) => {
                    is_sound = false;
                    damage.records.map(|lost| lost.end)
                }
                Err(_) => return None,
            };
            assert!(end > Some(seq), "a reader cannot get past record {seq}");
            seq = end?;
        }
        is_sound &= log_check.finish(listed.size).damage.is_empty();
        logs.insert(listed.log.name, records);
    }
    logs.retain(|_, records| !records.is_empty());
    is_sound.then_some(logs)
}

/// A frame as its first bytes, its metadata and its body.
type Parts = [Vec<u8>; 3];

fn split(mut file: &[u8]) -> (Vec<Parts>, &[u8]) {
    let first = |file: &[u8]| {
        let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
        let (meta, rest) = file.get(HEADER_BYTES..)?.split_at_checked(word(6)?)?;
        Some([&file[..6], meta, rest.get(..word(14)?)?].map(<[u8]>::to_vec))
    };
    let mut frames = Vec::new();
    while let Some(parts) = first(file) {
        file = &file[HEADER_BYTES + parts[1].len() + parts[2].len()..];
        frames.push(parts);
    }
    (frames, file)
}

fn join([start, meta, body]: Parts) -> Vec<u8> {
    let mut frame = start;
    for part in [&meta, &body] {
        frame.extend([part.len() as u32, crc32fast::hash(part)].map(u32::to_le_bytes).concat());
    }
    frame.extend(crc32fast::hash(&frame).to_le_bytes());
    [frame, meta, body].concat()
}

fn edit(bytes: &mut Vec<u8>, how: u8, at: usize, value: u8) {
    let at = at % (bytes.len() + 1);
    match how % 5 {
        0 => bytes.get_mut(at).into_iter().for_each(|byte| *byte = value),
        1 => bytes.insert(at, value),
        2 => drop(bytes.drain(at..bytes.len().min(at + 1 + usize::from(value)))),
        3 => bytes.truncate(at),
        // The mark of a 64-bit number.
        _ => drop(bytes.splice(at..bytes.len().min(at + 1), [253].into_iter().chain([value; 8]))),
    }
}

/// One edit: to the bytes as they are, or with every CRC made good to a frame's metadata, its body,
/// what that unpacks to, or the order of frames.
pub fn spoil(file: &mut Vec<u8>, [target, frame, how, high, low, value]: [u8; 6]) {
    let at = usize::from(u16::from_be_bytes([high, low]));
    let (mut frames, rest) = split(file);
    let Some(frame) = usize::from(frame).checked_rem(frames.len()).filter(|_| target % 7 > 0)
    else {
        return edit(file, how, at, value);
    };
    match target % 7 {
        part @ (1 | 2) => edit(&mut frames[frame][usize::from(part)], how, at, value),
        3 => {
            let mut plain = zstd::bulk::decompress(&frames[frame][2], 1 << 16).unwrap_or_default();
            edit(&mut plain, how, at, value);
            frames[frame][2] = zstd::bulk::compress(&plain, 1).unwrap();
        }
        4 => drop(frames.remove(frame)),
        5 => frames.insert(at % frames.len(), frames[frame].clone()),
        _ => frames[frame][0][4 + at % 2] = value,
    }
    *file = frames.into_iter().flat_map(join).chain(rest.iter().copied()).collect();
}
