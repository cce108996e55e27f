use super::*;
use crate::Nature;
use crate::disk::Memory;
use crate::files::stem::Stem;

const ORIGIN: Origin = Origin([1; 16]);

fn empty() -> LedgerFiles {
    LedgerFiles::new(&(Arc::new(Memory::default()) as Arc<dyn Disk>))
}

/// A ledger of three entries, a page each, after `edit` has had its pages.
fn edited(edit: impl FnOnce(&mut Vec<Page>)) -> LedgerFiles {
    let (files, log) = (empty(), LogId { origin: ORIGIN, name: "s".into() });
    for size in 1..=3 {
        files
            .record(
                ORIGIN,
                vec![(log.clone(), Frontier::default().padded(size))],
                &Patience::default(),
            )
            .unwrap();
    }
    let mut pages = files.pages().unwrap();
    edit(&mut pages);
    files.write_all(ORIGIN, pages).unwrap();
    files
}

/// How much was mended, and how much lost.
fn repair(files: &LedgerFiles, has_logs: bool) -> (usize, usize) {
    let mut repairs = Repairs::default();
    files.repair(ORIGIN, has_logs, &mut repairs, &Patience::default()).unwrap();
    (repairs.mended.len(), repairs.lost.len())
}

#[test]
fn a_repair_leaves_a_rewritten_ledger_as_evidence() {
    let files = edited(|pages| pages[1].entries[0].salt = Default::default());
    assert_eq!(repair(&files, true), (0, 0));
    let natures: Vec<_> = files.read(ORIGIN).unwrap().damage.iter().map(|d| d.nature).collect();
    assert_eq!(natures, [Nature::Rewrite]);
}

#[test]
fn a_page_that_both_files_have_lost_costs_no_other() {
    let files = edited(|pages| drop(pages.remove(2)));
    assert_eq!(repair(&files, true), (0, 1));
    let Found { ledger, damage, .. } = files.read(ORIGIN).unwrap();
    let sizes: Vec<_> = ledger.entries.iter().map(|entry| entry.frontier.size()).collect();
    assert_eq!((sizes, damage), (vec![1, 3], vec![]));
}

#[test]
fn a_ledger_that_is_gone_is_a_loss_only_if_there_are_logs() {
    assert_eq!([false, true].map(|has_logs| repair(&empty(), has_logs)), [(0, 0), (0, 1)]);
}

/// A ledger with a summary and some pages after it, and the size of each of its logs.
fn summarised() -> (LedgerFiles, Vec<(Stem, u64)>) {
    let (files, log) = (empty(), |n: u64| LogId { origin: ORIGIN, name: n.to_string() });
    for size in 1..=150 {
        let heads = vec![(log(size % 7), Frontier::default().padded(size))];
        files.record(ORIGIN, heads, &Patience::default()).unwrap();
        if size == 100 {
            let heads = (7..20).map(|n| (log(n), Frontier::default().padded(n))).collect();
            files.record(ORIGIN, heads, &Patience::default()).unwrap();
        }
    }
    assert!(files.summary.len().unwrap() > 0);
    let sizes = (144..=150).map(|size| (size % 7, size)).chain((7..20).map(|n| (n, n)));
    (files, sizes.chain([(99, 0)]).map(|(n, size)| (Stem::of(&log(n)), size)).collect())
}

#[test]
fn a_summary_with_any_byte_changed_or_cut_gives_no_wrong_size() {
    let (files, sizes) = summarised();
    let sound = files.summary.read_all().unwrap();
    for at in 0..sound.len() {
        let mut flipped = sound.to_vec();
        flipped[at] ^= 1;
        let bytes = if at % 3 == 0 { &sound[..at] } else { &flipped[..] };
        files.summary.replace(|new| new.write(bytes)).unwrap();
        let fresh = LedgerFiles::new(&files.disk);
        for (stem, size) in sizes.iter().cycle().skip(at).take(sizes.len()) {
            assert_eq!(fresh.size_of(*stem).unwrap(), *size, "byte {at}");
        }
        assert_eq!(fresh.check_summary().unwrap(), None);
    }
}

#[test]
fn a_summary_of_another_ledger_is_ignored_and_a_forged_one_is_reported() {
    let ((files, sizes), (other, _)) = (summarised(), summarised());
    assert!(summary::Summary::open(&other.summary, &files.files[0]).is_none());
    assert_eq!(files.check_summary().unwrap(), None);

    let last = scan(&files.files[0], 0..files.files[0].len().unwrap()).unwrap().frames.pop();
    let (last, forged) = (last.unwrap(), [(sizes[0].0, 999)].into());
    summary::Summary::write(&files.summary, &files.files[0], last.offset..last.end, forged)
        .unwrap();
    assert_eq!(files.check_summary().unwrap().unwrap().nature, Nature::Rewrite);
    assert_eq!(repair(&files, true), (1, 0));
    assert_eq!(files.size_of(sizes[0].0).unwrap(), sizes[0].1);
}
