use turnseal_core::{Event, Origin};

use super::*;
use crate::sealed::{ChunkMeta, Sealed};

const START: Seq = 5;

fn record(n: Seq) -> Record {
    Record::event(Timestamp::default(), &Event::text(n.to_string()))
}

fn tree(size: Seq) -> Frontier {
    Frontier::default().padded(size)
}

/// Records 5 to 8, as they are read from a segment.
fn chunk() -> Chunk {
    let log = LogId { origin: Origin([1; 16]), name: "s".into() };
    let records = (START..START + 4).map(record).collect();
    stored(&Chunk { records, ..Chunk::open(log, tree(START)).unwrap() })
}

fn stored(chunk: &Chunk) -> Chunk {
    chunk.seal(Vec::new(), false).unwrap().open().unwrap()
}

fn redacted(mut chunk: Chunk, seq: Seq) -> Chunk {
    chunk.replace(seq, "***".into()).unwrap();
    chunk
}

fn leaves(chunk: &Chunk) -> Vec<Hash> {
    chunk.leaves().collect()
}

#[test]
fn a_cut_keeps_the_leaves_on_either_side_and_a_stored_end_only_if_it_still_holds() {
    for whole in [chunk(), redacted(chunk(), 7)] {
        for (at, kept) in [(0, 0), (5, 0), (6, 1), (8, 3), (9, 4), (20, 4)] {
            let (front, back) = (whole.clone().cut(at), whole.clone().skip_to(at));
            assert_eq!((front.records.len(), front.end.is_some()), (kept, kept == 4));
            assert_eq!([leaves(&front), leaves(&back)].concat(), leaves(&whole));
            assert_eq!(back.opening.start, front.frontier());
            assert_eq!(Some(back.frontier()), whole.end);
        }
    }
}

#[test]
fn a_redaction_changes_no_leaf_and_another_copy_can_take_it_over() {
    let original = chunk();
    let mut first = original.clone();
    let hash = first.replace(7, "***".into()).unwrap();
    let mut second = original.clone();
    second.overlay(7, first.records[2].clone(), first.leaf_input(7));
    for copy in [&first, &second].map(stored) {
        assert!(copy.opening.seed.is_none());
        assert_eq!(leaves(&copy), leaves(&original));
        assert_eq!(copy.stand_ins().collect::<Vec<_>>(), [(7, &first.records[2], hash)]);
    }
}

#[test]
fn a_gap_is_stored_with_its_numbers() {
    let gap = stored(&Chunk::gap(chunk().log().clone(), tree(2), tree(6)));
    assert_eq!((gap.is_gap(), gap.seqs()), (true, 2..6));
    assert!(!chunk().is_gap() && !chunk().cut(0).is_gap());
}

#[test]
fn a_body_that_is_not_what_its_metadata_says_is_refused() {
    let Sealed { meta, body } = chunk().seal(Vec::new(), false).unwrap();
    let edits: [fn(&mut ChunkMeta); 6] = [
        |meta| meta.plain_bytes = 0,
        |meta| meta.plain_bytes -= 1,
        |meta| meta.plain_bytes = u32::MAX,
        |meta| meta.end = tree(8),
        |meta| meta.end = tree(2),
        |meta| meta.opening.seed = None,
    ];
    for (n, edit) in edits.into_iter().enumerate() {
        let mut meta = meta.clone();
        edit(&mut meta);
        assert!(Chunk::unseal(meta, &body).is_none(), "edit {n}");
    }
    assert!(Chunk::unseal(meta.clone(), &[]).is_none());
    assert!(Chunk::unseal(ChunkMeta { plain_bytes: 0, end: tree(START), ..meta }, &[]).is_none());
}

#[test]
fn a_run_holds_at_most_as_many_records_as_an_append() {
    let most = crate::Append::RECORDS_MAX;
    for (count, is_read) in [(most, true), (most + 1, false)] {
        let plain = encode_records(&vec![record(0); count]).unwrap().into();
        assert_eq!(decode_records(&plain, 0..count as Seq).is_some(), is_read);
    }
}

#[test]
fn only_the_last_event_or_tombstone_says_whether_a_log_is_closed() {
    let of = |kind| Record { kind, ..record(0) };
    let [event, tombstone, other] =
        [RecordKind::EVENT, RecordKind::TOMBSTONE, RecordKind(9)].map(of);
    for was_closed in [false, true] {
        let after =
            |records: [&Record; 2]| is_closed_after(was_closed, &records.map(Record::clone));
        assert!(after([&event, &tombstone]) && after([&tombstone, &other]));
        assert!(!after([&tombstone, &event]));
        assert_eq!(after([&other, &event.masked(Bytes::new())]), was_closed);
    }
}
