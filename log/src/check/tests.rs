use turnseal_core::{Event, Origin, Record, Timestamp};

use super::*;

fn log() -> LogId {
    LogId { origin: Origin([1; 16]), name: "s".into() }
}

/// Recomputes every stored hash, as a forger would.
fn rehash(chunks: &mut [Chunk]) -> Head {
    let mut frontier = Frontier::default();
    for chunk in chunks {
        (chunk.opening.start, chunk.end) = (frontier, None);
        frontier = chunk.frontier();
        chunk.end = Some(frontier.clone());
    }
    frontier.head()
}

fn three_chunks() -> (Vec<Chunk>, Head) {
    let record = |n: u8| Record::event(Timestamp::default(), &Event::text(n.to_string()));
    let chunk = |n: u8| Chunk {
        records: (n * 3..n * 3 + 3).map(record).collect(),
        ..Chunk::open(log(), Frontier::default()).unwrap()
    };
    let mut chunks: Vec<Chunk> = (0..3).map(chunk).collect();
    let head = rehash(&mut chunks);
    (chunks, head)
}

fn damage_in(chunks: &[Chunk], heads: &[Head]) -> Vec<Damage> {
    let mut log_check = LogCheck::new(log(), heads.to_vec());
    chunks.iter().for_each(|chunk| log_check.check(chunk));
    log_check.finish(chunks.last().map_or(0, |chunk| chunk.seqs().end)).damage
}

#[test]
fn an_untouched_log_passes() {
    let (chunks, head) = three_chunks();
    assert_eq!(damage_in(&chunks, &[head]), []);
}

#[test]
fn an_edit_to_any_field_of_any_record_is_pinned_to_its_chunk() {
    let edits: [fn(&mut Record); 7] = [
        |record| record.is_masked = true,
        |record| record.payload = "{}".into(),
        |record| record.at = Timestamp::from_millis(1),
        |record| record.kind.0 += 1,
        |record| record.format.0 += 1,
        |record| record.track.source += 1,
        |record| record.track.generation += 1,
    ];
    for (seq, edit) in (0..9).flat_map(|seq| edits.map(|edit| (seq, edit))) {
        let (mut chunks, _) = three_chunks();
        edit(&mut chunks[seq / 3].records[seq % 3]);
        let found: Vec<_> = damage_in(&chunks, &[]).into_iter().map(|d| d.records).collect();
        assert_eq!(found, [Some(chunks[seq / 3].seqs())]);
    }
}

#[test]
fn a_rehashed_forgery_fails_against_a_recorded_head() {
    let forgeries: [fn(&mut Vec<Chunk>); 4] = [
        |chunks| chunks[0].records[1].payload = "{}".into(),
        |chunks| chunks[1].records.swap(0, 1),
        |chunks| drop(chunks[1].records.remove(0)),
        |chunks| drop(chunks.pop()),
    ];
    for forge in forgeries {
        let (mut chunks, head) = three_chunks();
        forge(&mut chunks);
        rehash(&mut chunks);
        assert_eq!(damage_in(&chunks, &[]), []);
        assert_eq!(damage_in(&chunks, &[head]).len(), 1);
    }
}

#[test]
fn the_chunks_after_a_lost_one_still_prove() {
    let (mut chunks, head) = three_chunks();
    chunks.remove(1);
    assert_eq!(damage_in(&chunks, &[head]), []);
}

/// The chunks, and one more that holds `amendment`.
fn amended(mut chunks: Vec<Chunk>, fate: Fate, seqs: Range<Seq>, hash: Hash) -> Vec<Chunk> {
    let (records, hashes) = (vec![seqs], vec![hash.to_string()]);
    let amendment = Amendment { hashes, ..Amendment::new(fate, "me", records) };
    let records = vec![Record::event(Timestamp::default(), &Event::Amended(amendment))];
    let start = chunks[2].end.clone().unwrap();
    chunks.push(Chunk { records, ..Chunk::open(log(), start).unwrap() });
    chunks
}

#[test]
fn a_stand_in_passes_only_as_its_amendment_names_it() {
    let (mut chunks, head) = three_chunks();
    let hash = chunks[1].replace(4, "masked".into()).unwrap();
    assert_eq!(damage_in(&chunks, &[head])[0].records, Some(4..5));
    let mut chunks = amended(chunks, Fate::Redacted, 4..5, hash);
    assert_eq!(damage_in(&chunks, &[head]), []);
    for payload in ["forged", ""] {
        chunks[1].records[1].payload = payload.into();
        assert_eq!(damage_in(&chunks, &[head])[0].records, Some(4..5));
    }
}

#[test]
fn a_gap_hides_no_change_to_the_records_before_it() {
    let (mut chunks, head) = three_chunks();
    let (start, end) = (chunks[1].opening.start.clone(), chunks[1].frontier());
    chunks[1] = Chunk::gap(log(), start.clone(), end);
    assert_eq!(damage_in(&chunks, &[head])[0].records, Some(3..6));
    let mut chunks = amended(chunks, Fate::Lost, 3..6, start.head().root);
    assert_eq!(damage_in(&chunks, &[head]), []);

    chunks[0].records[0].payload = "{}".into();
    rehash(&mut chunks[..1]);
    chunks[1].opening.start = chunks[0].frontier();
    assert_eq!(damage_in(&chunks, &[head]).len(), 1);
}

fn spans(damage: Vec<Damage>) -> Vec<(Seq, Seq)> {
    damage.into_iter().flat_map(|damage| damage.records).map(|run| (run.start, run.end)).collect()
}

fn wrong(size: Seq) -> Head {
    Head { size, root: Hash([7; 32]) }
}

#[test]
fn a_wrong_head_is_pinned_after_the_last_right_one() {
    let (chunks, _) = three_chunks();
    let right = chunks[0].frontier().head();
    assert_eq!(spans(damage_in(&chunks, &[wrong(0), right, wrong(5), wrong(8)])), [(3, 5)]);
    assert_eq!(spans(damage_in(&chunks, &[wrong(3), right])), [(2, 3)]);
    assert_eq!(spans(damage_in(&chunks, &[wrong(12)])), [(9, 12)]);
}

#[test]
fn heads_within_a_lost_chunk_or_a_gap_hide_no_later_one() {
    let (mut chunks, _) = three_chunks();
    let lost = chunks.remove(1);
    assert_eq!(damage_in(&chunks, &[wrong(5), wrong(6)]), []);
    assert_eq!(spans(damage_in(&chunks, &[wrong(6), wrong(9)])), [(0, 9)]);
    let start = lost.opening.start.clone();
    chunks.insert(1, Chunk::gap(log(), start.clone(), lost.frontier()));
    let chunks = amended(chunks, Fate::Lost, 3..6, start.head().root);
    assert_eq!(damage_in(&chunks, &[wrong(5)]), []);
    assert_eq!(spans(damage_in(&chunks, &[wrong(5), wrong(6)])), [(0, 6)]);
}

#[test]
fn a_chunk_of_another_log_or_another_history_is_found() {
    let (mut chunks, _) = three_chunks();
    chunks[2] = three_chunks().0.remove(2);
    assert_eq!(spans(damage_in(&chunks, &[])), [(6, 9)]);
    chunks[2].opening.log.name.push('x');
    rehash(&mut chunks);
    assert_eq!(damage_in(&chunks, &[])[0].cause, "a chunk belongs to another log");
}

#[test]
fn a_stand_in_must_say_that_it_is_one_and_none_replaces_an_amendment() {
    let (mut chunks, _) = three_chunks();
    let hash = chunks[1].replace(4, "masked".into()).unwrap();
    let mut chunks = amended(chunks, Fate::Redacted, 4..5, hash);
    chunks[3].replace(9, "masked".into()).unwrap();
    let is_forgery = |damage: &Damage| damage.cause != UNACCOUNTED;
    assert_eq!(damage_in(&chunks, &[]).into_iter().find(is_forgery).unwrap().records, Some(9..10));
    chunks[1].records[1].is_masked = false;
    assert_eq!(damage_in(&chunks, &[]).into_iter().find(is_forgery).unwrap().records, Some(4..5));
}

#[test]
fn erased_records_pass_only_within_what_was_forgotten() {
    let (mut chunks, head) = three_chunks();
    for seq in [3, 4] {
        chunks[1].replace(seq, "".into()).unwrap();
    }
    for (named, passes) in [(3..5, true), (0..9, true), (4..9, false), (0..4, false)] {
        let chunks = amended(chunks.clone(), Fate::Forgotten, named.clone(), head.root);
        assert_eq!(damage_in(&chunks, &[head]).is_empty(), passes, "{named:?}");
    }
}

#[test]
fn what_a_repair_owes_accounts_for_everything_and_blames_only_losses_on_nobody() {
    let (mut chunks, head) = three_chunks();
    chunks[0].replace(1, "".into()).unwrap();
    chunks[1] = Chunk::gap(log(), chunks[1].opening.start.clone(), chunks[1].frontier());
    chunks[2].replace(7, "masked".into()).unwrap();
    let mut checked = LogCheck::new(log(), vec![head]);
    chunks.iter().for_each(|chunk| checked.check(chunk));
    let mut sign_off = SignOff::new(Timestamp::default(), "me");
    sign_off.key = Some(crate::SigningKey::generate(log().origin).unwrap());
    let records = checked.owed(&sign_off);
    let signed = records.iter().map(|record| crate::signer(&log(), record).is_some());
    assert_eq!(Vec::from_iter(signed), [false, false, true]);
    let owed = Vec::from_iter(records.iter().filter_map(Amendment::of));
    let told =
        owed.iter().map(|one| (one.fate, &*one.by, one.reason.is_some(), one.is_reconstructed));
    let unknown = |fate| (fate, "someone unknown", true, true);
    let lost = (Fate::Lost, "me", false, false);
    assert_eq!(Vec::from_iter(told), [unknown(Fate::Redacted), unknown(Fate::Forgotten), lost]);
    let start = chunks[2].end.clone().unwrap();
    chunks.push(Chunk { records, ..Chunk::open(log(), start).unwrap() });
    assert_eq!(damage_in(&chunks, &[head]), []);
}

#[test]
fn an_amendment_accounts_for_no_record_that_was_kept_from_it() {
    let (mut chunks, head) = three_chunks();
    chunks[1].replace(4, "".into()).unwrap();
    let chunks = amended(chunks, Fate::Forgotten, 0..9, head.root);
    let record = &chunks[3].records[0];
    for (records, passes) in [(0..4, true), (4..5, false)] {
        let kept = crate::Kept::of(record, &Amendment::of(record).unwrap());
        let kept = crate::Kept { records: vec![records], ..kept }.record();
        let mut checked =
            LogCheck::new(log(), vec![head]).with_amendment_log([&kept].into_iter().collect());
        chunks.iter().for_each(|chunk| checked.check(chunk));
        assert_eq!(checked.finish(10).damage.is_empty(), passes);
    }
}

#[test]
fn a_log_cannot_pass_its_own_erasure_off_as_a_harmless_mask() {
    for fate in [Fate::MaskedInTransit, Fate::MaskedOnImport] {
        let (mut chunks, head) = three_chunks();
        let hash = chunks[1].replace(4, "masked".into()).unwrap();
        assert_eq!(spans(damage_in(&amended(chunks, fate, 4..5, hash), &[head])), [(4, 5)]);
    }
}
