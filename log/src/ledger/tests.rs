//! The ledger, with the checkpoints and the proofs that are made of it.

use super::*;
use crate::{Checkpoint, Chunk, LogCheck, Provenance, Prover, SigningKey};

const ORIGIN: Origin = Origin([1; 16]);

fn log(name: &str) -> LogId {
    LogId { origin: ORIGIN, name: name.into() }
}

fn key() -> SigningKey {
    SigningKey::generate(ORIGIN).unwrap()
}

/// Three pages, each with a larger head of `a` and of `b`.
fn pages() -> Vec<Page> {
    let mut start = Frontier::default();
    let page = |size| {
        let entry = |name| Entry::new(log(name), Frontier::default().padded(size)).unwrap();
        let page = paged(ORIGIN, start.clone(), &["a", "b"].map(entry)).remove(0);
        start = page.end();
        page
    };
    (1..=3).map(page).collect()
}

fn ledger(pages: &[Page]) -> Ledger {
    Ledger::new(ORIGIN, pages.to_vec())
}

fn signed(pages: &[Page], key: &SigningKey) -> Checkpoint {
    Checkpoint::sign(&ledger(pages), key).unwrap()
}

#[test]
fn a_ledger_extends_only_its_own_earlier_checkpoints() {
    let (own, key) = (pages(), key());
    let nature = |ledger: Ledger| ledger.extends(&signed(&own[..2], &key)).err().map(|d| d.nature);
    assert_eq!([2, 3].map(|end| nature(ledger(&own[..end]))), [None, None]);
    assert_eq!(nature(ledger(&own[..1])), Some(Nature::Missing));
    assert_eq!(nature(ledger(&pages())), Some(Nature::Rewrite));
    assert_eq!(nature(Ledger::new(Origin([2; 16]), own.clone())), Some(Nature::Rewrite));
    let sizes = Vec::from_iter(ledger(&own).heads(3)[&log("a")].iter().map(|head| head.size));
    assert_eq!(sizes, [1, 2]);
}

#[test]
fn a_lost_or_foreign_page_fails_only_the_checkpoints_after_it() {
    let (own, key) = (pages(), key());
    let (holed, spliced) = ([own[0].clone(), own[2].clone()], [own[0].clone(), pages().remove(1)]);
    assert_eq!(ledger(&own).damage(), None);
    assert_eq!(ledger(&holed).damage().unwrap().cause, "entries 2 to 3 of the ledger are lost");
    assert_eq!(ledger(&spliced).damage().unwrap().nature, Nature::Rewrite);
    for broken in [holed, spliced].map(|pages| ledger(&pages)) {
        assert!(broken.extends(&signed(&own[..1], &key)).is_ok());
        assert_eq!(broken.extends(&signed(&own, &key)).err().as_deref(), broken.damage());
        assert!(Checkpoint::sign(&broken, &key).is_err());
    }
}

#[test]
fn a_page_with_a_misshapen_tree_is_unsound() {
    let bytes = crate::frame::to_bytes(&(3_u64, Vec::<Hash>::new())).unwrap();
    let misshapen: Frontier = bincode::Options::deserialize(crate::frame::codec(), &bytes).unwrap();
    let mut pages = pages();
    (pages[1].start, pages[2].entries[1].frontier) = (misshapen.clone(), misshapen);
    assert_eq!(Vec::from_iter(pages.iter().map(Page::is_sound)), [true, false, false]);
    let is_sound = |size| Frontier::default().padded(size).is_sound();
    assert!(is_sound((1 << 62) - 1) && !is_sound(1 << 62));
}

#[test]
fn a_checkpoint_holds_for_its_signers_and_its_own_past() {
    let (own, key, witness) = (pages(), key(), SigningKey::generate(Origin([2; 16])).unwrap());
    let text = signed(&own, &key).cosign(&witness).to_string();
    let checkpoint: Checkpoint = text.parse().unwrap();
    let holds =
        |checkpoint: &Checkpoint, key: &SigningKey| checkpoint.verify(&key.verifying_key()).is_ok();
    assert!(
        holds(&checkpoint, &key)
            && holds(&checkpoint, &witness)
            && !holds(&checkpoint, &self::key())
    );
    assert!(!holds(&text.replace("\n6\n", "\n7\n").parse().unwrap(), &key));
    assert!(text.replace("\n6\n", "\n06\n").parse::<Checkpoint>().is_err());

    let proof = Prover::new(&ledger(&own)).prove_growth(2);
    let elsewhere =
        Checkpoint::sign(&Ledger::new(Origin([2; 16]), own[..1].to_vec()), &key).unwrap();
    let earlier = [signed(&own[..1], &key), signed(&pages()[..1], &key), elsewhere];
    assert_eq!(earlier.map(|earlier| checkpoint.grew_from(&earlier, &proof)), [true, false, false]);
}

#[test]
fn a_provenance_proves_one_head_of_one_log_under_its_key() {
    let (own, key) = (pages(), key());
    let inclusion = Prover::new(&ledger(&own)).include(&log("a")).unwrap();
    let (head, checkpoint) = (inclusion.head(), signed(&own, &key));
    let (index, leaf, proof) = inclusion.proof();
    assert!(head.size == 3 && checkpoint.head().includes(leaf, index, proof));
    let provenance = |checkpoint: &Checkpoint, key: &SigningKey| {
        Provenance::new(checkpoint, &key.verifying_key(), inclusion.clone())
    };
    let sound = provenance(&checkpoint, &key);
    assert!(sound.proves(&log("a"), head));
    assert!(!sound.proves(&log("b"), head) && !sound.proves(&log("a"), Head { size: 2, ..head }));
    assert!(!provenance(&signed(&pages(), &key), &key).proves(&log("a"), head));

    let verdict = |provenance: Option<Provenance>| {
        let mut log_check = LogCheck::new(log("a"), Vec::new());
        let chunk = Chunk::open(log("a"), inclusion.entry.frontier.clone()).unwrap();
        log_check.check(&Chunk { provenance: provenance.map(Box::new), ..chunk });
        let checked = log_check.finish(3);
        (checked.provenance.is_some(), checked.damage.len())
    };
    let forged = provenance(&checkpoint, &self::key());
    assert_eq!([None, Some(sound), Some(forged)].map(verdict), [(false, 0), (true, 0), (false, 1)]);
}
