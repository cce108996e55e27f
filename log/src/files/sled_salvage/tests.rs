use turnseal_core::{Event, LogId, Origin, Record, Timestamp};

use super::*;
use crate::Chunk;
use crate::chunk::encode_records;
use crate::merkle::Frontier;

fn log() -> LogId {
    LogId { origin: Origin([1; 16]), name: "s".into() }
}

fn records(count: usize) -> Vec<Record> {
    vec![Record::event(Timestamp::default(), &Event::text("secret")); count]
}

fn chunk(count: usize) -> Chunk {
    Chunk { records: records(count), ..Chunk::open(log(), Frontier::default()).unwrap() }
}

fn frame_of(chunk: &Chunk) -> Vec<u8> {
    chunk.seal(Vec::new(), false).unwrap().encode().unwrap()
}

/// A batch of the one record `seq`, after `edit` has had its check.
fn batch(seq: Seq, edit: fn(&mut [u8; 8])) -> Vec<u8> {
    let (body, stem) = (encode_records(&records(1)).unwrap(), Stem::of(&log()).0);
    let mut meta =
        BatchMeta { opening: None, records: seq..seq + 1, key: None, stem, check: [0; 8] };
    meta.check = meta.check_of(&body).unwrap();
    edit(&mut meta.check);
    frame::encode(Kind::Batch, &meta, &body).unwrap()
}

/// The segment and the tail that come of a database file with these frames in it.
fn salvaged(frames: &[&[u8]]) -> [Vec<u8>; 2] {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("db"), frames.join(&b"sled's own bytes"[..])).unwrap();
    let mut files = files_in(folder.path()).unwrap();
    ["seg", "tail"]
        .map(|extension| files.remove(&Stem::of(&log()).file(extension)).unwrap_or_default())
}

#[test]
fn the_better_copy_of_a_chunk_stands_wherever_it_lies() {
    let (original, mut redacted) = (chunk(3), chunk(3));
    redacted.replace(1, "******".into()).unwrap();
    let gap = Chunk::gap(log(), Frontier::default(), Frontier::default().padded(4));
    let ranked = [gap, chunk(2), original, redacted].map(|chunk| frame_of(&chunk));
    for (rank, better) in ranked.iter().enumerate() {
        for worse in &ranked[..rank] {
            assert_eq!(&salvaged(&[worse, better])[0], better, "rank {rank}");
            assert_eq!(&salvaged(&[better, worse])[0], better, "rank {rank}");
        }
    }
}

#[test]
fn a_batch_that_was_sealed_does_not_come_back() {
    let ([first, second, third], sealed) =
        ([0, 1, 2].map(|seq| batch(seq, |_| ())), frame_of(&chunk(2)));
    assert_eq!(salvaged(&[&third, &first, &sealed, &second]), [sealed, third]);
}

#[test]
fn a_bad_byte_is_put_right_only_where_a_hash_confirms_it() {
    let forged = Chunk { end: Some(chunk(2).frontier()), ..chunk(2) };
    for (frame, is_right) in [
        (frame_of(&chunk(2)), true),
        (frame_of(&forged), false),
        (batch(0, |_| ()), true),
        (batch(0, |check| check[0] ^= 1), false),
    ] {
        let mut spoiled = frame.clone();
        *spoiled.last_mut().unwrap() ^= 0x10;
        assert_eq!(salvaged(&[&spoiled]).concat(), if is_right { frame } else { Vec::new() });
    }
}
