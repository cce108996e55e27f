use super::*;
use crate::Nature;
use crate::disk::Memory;

const ORIGIN: Origin = Origin([1; 16]);

fn empty() -> LedgerFiles {
    LedgerFiles::new(&(Arc::new(Memory::default()) as Arc<dyn Disk>))
}

/// A ledger of three entries, a page each, after `edit` has had its pages.
fn edited(edit: impl FnOnce(&mut Vec<Page>)) -> LedgerFiles {
    let (files, log) = (empty(), LogId { origin: ORIGIN, name: "s".into() });
    for size in 1..=3 {
        files.record(ORIGIN, vec![(log.clone(), Frontier::default().padded(size))]).unwrap();
    }
    let mut pages = files.pages().unwrap();
    edit(&mut pages);
    files.write_all(ORIGIN, pages).unwrap();
    files
}

/// How much was mended, and how much lost.
fn repair(files: &LedgerFiles, has_logs: bool) -> (usize, usize) {
    let mut repairs = Repairs::default();
    files.repair(ORIGIN, has_logs, &mut repairs).unwrap();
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
