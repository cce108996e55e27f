//! Any order of recording, erasing with and without the key, signing and pushing, against a model of
//! which commands each store must still show.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;
use turnseal::integrity::ErasureState;
use turnseal::store::{Store, memory};
use turnseal::{Checkpoint, KeyFolder, Recorder, VerifyingKey};

use crate::support::*;

const SESSIONS: [&str; 2] = ["a", "b"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hand {
    Owner,
    /// Can write to the store, and has no key.
    Keyless,
    /// Puts a key of their own on the store's record first.
    Usurper,
}

#[derive(Clone, Debug)]
enum Step {
    Run {
        session: usize,
    },
    Push,
    /// In the team's store, or else in the laptop's.
    At {
        is_team: bool,
        action: AnyAction,
    },
}

#[derive(Clone, Debug)]
enum AnyAction {
    Sign,
    Accept,
    Repair,
    Erase { command: prop::sample::Index, is_forget: bool, by: Hand },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let by =
        prop_oneof![3 => Just(Hand::Owner), 3 => Just(Hand::Keyless), 1 => Just(Hand::Usurper)];
    let erase = (any::<prop::sample::Index>(), any::<bool>(), by)
        .prop_map(|(command, is_forget, by)| AnyAction::Erase { command, is_forget, by });
    let action = prop_oneof![3 => Just(AnyAction::Sign), 2 => Just(AnyAction::Accept), 1 => Just(AnyAction::Repair), 4 => erase];
    let at = (prop::bool::weighted(0.35), action)
        .prop_map(|(is_team, action)| Step::At { is_team, action });
    let run = (0..SESSIONS.len()).prop_map(|session| Step::Run { session });
    prop::collection::vec(prop_oneof![2 => run, 2 => Just(Step::Push), 5 => at], 4..14)
}

/// A store, and what its owner is entitled to believe of it.
struct Party {
    store: Arc<dyn Store>,
    keys: tempfile::TempDir,
    key: VerifyingKey,
    /// The commands that it must show.
    shown: BTreeSet<String>,
    /// Those that were erased without its key, and have not been accepted.
    forged: BTreeSet<String>,
    is_usurped: bool,
    /// Each with the commands that it covers.
    checkpoints: Vec<(Checkpoint, BTreeSet<String>)>,
}

impl Party {
    async fn new() -> Self {
        let (store, keys) = (memory().unwrap(), tempfile::tempdir().unwrap());
        let owner = Recorder::new(store.clone()).with_keys(KeyFolder::new(keys.path()));
        let (key, (shown, forged, checkpoints)) =
            (owner.verifying_key().await.unwrap(), Default::default());
        Self { store, keys, key, shown, forged, is_usurped: false, checkpoints }
    }

    fn owner(&self) -> Recorder {
        Recorder::new(self.store.clone()).with_keys(KeyFolder::new(self.keys.path()))
    }

    async fn now_shown(&self) -> BTreeSet<String> {
        commands(&self.owner()).await.into_iter().filter(|text| text.starts_with("step")).collect()
    }

    fn is_sound(&self) -> bool {
        self.forged.is_empty() && !self.is_usurped
    }

    async fn erase(&mut self, command: &str, is_forget: bool, by: Hand) {
        let (other, mut recorder) =
            (tempfile::tempdir().unwrap(), Recorder::new(self.store.clone()));
        match by {
            Hand::Owner if self.is_usurped => return,
            Hand::Owner => recorder = self.owner(),
            Hand::Keyless => {}
            Hand::Usurper => {
                recorder = recorder.with_keys(KeyFolder::new(other.path()));
                recorder.replace_key(&order()).await.unwrap();
                self.is_usurped = true;
            }
        }
        let session = &command[command.len() - 1..];
        match is_forget {
            true => recorder.forget(&[session], &order()).await.unwrap(),
            false => recorder.redact(Some(session), literal(command), &order()).await.unwrap(),
        };
        let is_gone = |one: &String| one == command || is_forget && one.ends_with(session);
        let gone: BTreeSet<String>;
        (gone, self.shown) = std::mem::take(&mut self.shown).into_iter().partition(is_gone);
        self.forged.extend(gone.into_iter().filter(|_| by != Hand::Owner));
    }

    async fn take(&mut self, action: AnyAction) {
        match action {
            AnyAction::Sign => {
                let signed = self.owner().checkpoint().await;
                assert_eq!(signed.is_ok(), self.is_sound(), "{signed:?}");
                self.checkpoints.extend(signed.map(|signed| (signed, self.shown.clone())));
            }
            AnyAction::Accept => {
                if std::mem::take(&mut self.is_usurped) {
                    self.owner().replace_key(&order()).await.unwrap();
                }
                let erasures = self.owner().erasures().list().await.unwrap();
                accept_all(&self.owner()).await;
                if erasures.iter().any(|erasure| erasure.state == ErasureState::Requested) {
                    let left = self.now_shown().await;
                    assert!(left.is_subset(&self.shown));
                    self.shown = left;
                }
                self.forged.clear();
            }
            AnyAction::Repair => drop(self.owner().repair(&[], &order()).await),
            AnyAction::Erase { command, is_forget, by } if !self.shown.is_empty() => {
                let command = (*command.get(&Vec::from_iter(&self.shown))).clone();
                self.erase(&command, is_forget, by).await;
            }
            AnyAction::Erase { .. } => {}
        }
    }

    async fn check(&self) {
        assert_eq!(self.now_shown().await, self.shown);
        let verification = self.owner().verify().await.unwrap();
        assert_eq!(verification.ok, self.is_sound(), "{:?}", verification.problems);
        // An auditor has only the public key.
        let auditor = Recorder::new(self.store.clone());
        for (checkpoint, covered) in &self.checkpoints {
            let verification = auditor.verify_against(checkpoint, Some(&self.key)).await.unwrap();
            if !covered.is_subset(&self.shown) {
                assert!(!verification.ok);
                assert!(!findings(&auditor, "record-erased").await.is_empty());
            }
            let allowing = verification.allowing_erasures();
            assert_eq!(allowing.ok, self.forged.is_empty(), "{:?}", allowing.problems);
        }
    }
}

async fn play(steps: Vec<Step>) {
    let (mut laptop, mut team, mut sent) =
        (Party::new().await, Party::new().await, BTreeSet::new());
    let opening = [Step::Run { session: 0 }, Step::Run { session: 1 }, Step::Push];
    let signing = [false, true].map(|is_team| Step::At { is_team, action: AnyAction::Sign });
    for (number, step) in opening.into_iter().chain(signing).chain(steps).enumerate() {
        match step {
            Step::Run { session } => {
                let command = format!("step {number:03} of {}", SESSIONS[session]);
                let end = turnseal::Event::parse(r#"{"type":"turn_ended"}"#).unwrap();
                run(&laptop.owner(), SESSIONS[session], &command).await;
                laptop.owner().append(&id(SESSIONS[session]), &[end]).await.unwrap();
                laptop.shown.insert(command);
            }
            Step::Push => match laptop.owner().push(&team.owner(), &[], false).await {
                Ok(done) => {
                    assert!(laptop.is_sound() && done.refused.is_empty(), "{done:?}");
                    team.shown.extend(laptop.shown.difference(&sent).cloned());
                    sent.extend(laptop.shown.iter().cloned());
                }
                Err(error) => assert!(!laptop.is_sound() || team.is_usurped, "{error}"),
            },
            Step::At { is_team: true, action } => team.take(action).await,
            Step::At { action, .. } => laptop.take(action).await,
        }
        laptop.check().await;
        team.check().await;
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, max_shrink_iters: 60, ..ProptestConfig::with_cases(24) })]

    #[test]
    fn no_command_goes_unseen_and_none_leaves_the_team_unasked(steps in steps()) {
        tokio::runtime::Runtime::new().unwrap().block_on(play(steps));
    }
}
