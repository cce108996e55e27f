//! Push, pull and the witness, with the team's store in a folder and in PostgreSQL.

use turnseal::store::{LogSlice, Origin};
use turnseal::team::{
    Claim, Fetched, Inventory, Offence, Peer, PushOptions, Pusher, SliceOutcome, Transferred, Want,
};
use turnseal::{Checkpoint, Error, Event, Recorder, Result, Rules};

use crate::support::*;

pub(crate) async fn push(from: &Site, to: &Site) -> Transferred {
    from.open().push(&to.open(), &[], true).await.unwrap()
}

pub(crate) async fn push_exact(from: &Site, to: &Site) -> Transferred {
    let mut options = PushOptions::default();
    (options.relay, options.mask) = (true, None);
    from.open().push_with(&to.open(), &options).await.unwrap()
}

async fn offence(from: &Site, to: &Site) -> Offence {
    match from.open().push(&to.open(), &[], true).await {
        Err(Error::Refused(refusal)) => refusal.offence,
        other => unreachable!("{other:?}"),
    }
}

/// A copy of a store with its key, which may go its own way.
async fn twin(of: &Site) -> Site {
    let twin = Site::new();
    of.open().backup(&twin.path("store")).await.unwrap();
    std::fs::create_dir(twin.path("keys")).unwrap();
    for key in std::fs::read_dir(of.path("keys")).unwrap().map(Result::unwrap) {
        std::fs::copy(key.path(), twin.path("keys").join(key.file_name())).unwrap();
    }
    twin
}

#[tokio::test]
async fn only_what_is_new_is_sent_and_it_keeps_its_proof() {
    for hub in Site::hubs() {
        let (laptop, colleague, text) = (Site::new(), Site::new(), transcript(ID, &["one", "two"]));
        laptop.import(&laptop.open(), ID, &text).await;
        say(&laptop.open(), "a", "hello").await;
        laptop.open().kv().put("private", &1).await.unwrap();
        assert_eq!(push(&laptop, &hub).await.sessions, 2);
        say(&laptop.open(), "a", "again").await;
        let second = push(&laptop, &hub).await;
        assert_eq!((second.sessions, second.records, second.unchanged), (1, 1, 1));
        assert_eq!(push(&laptop, &hub).await.unchanged, 2);

        assert_eq!(colleague.open().pull(&hub.open()).await.unwrap().sessions, 2);
        assert_eq!(colleague.open().pull(&hub.open()).await.unwrap().sessions, 0);
        assert_eq!(laptop.open().pull(&hub.open()).await.unwrap().unchanged, 2);
        assert_eq!(native(&colleague.open(), ID).await, text);
        assert_eq!(colleague.open().kv().list("").await.unwrap(), []);
        let verified = colleague.open().verify().await.unwrap();
        let proof = verified
            .logs
            .iter()
            .find(|log| log.session == "a")
            .unwrap()
            .provenance
            .clone()
            .unwrap();
        let checkpoint: Checkpoint = proof.checkpoint.parse().unwrap();
        for signer in [&laptop, &hub] {
            checkpoint.verify(&signer.open().verifying_key().await.unwrap()).unwrap();
        }
        assert!(verified.ok && hub.open().verify().await.unwrap().ok);
        assert!(laptop.open().verify_against(&checkpoint, None).await.unwrap().ok);
    }
}

/// Takes a delivery, and then the line goes dead.
struct Cut(Recorder, usize);

#[async_trait::async_trait]
impl Peer for Cut {
    async fn inventory(&self, of: Option<Origin>) -> Result<Inventory> {
        self.0.inventory(of).await
    }

    async fn witness(&self, claim: Claim) -> Result<Checkpoint> {
        self.0.witness(claim).await
    }

    async fn receive(&self, mut slices: Vec<LogSlice>) -> Result<Vec<SliceOutcome>> {
        slices.truncate(self.1);
        self.0.receive(slices).await.and(Err(Error::Worker))
    }

    async fn fetch(&self, wants: &[Want]) -> Result<Fetched> {
        self.0.fetch(wants).await
    }
}

#[tokio::test]
async fn a_push_that_is_cut_off_goes_on_where_it_stopped() {
    for hub in Site::hubs() {
        let laptop = Site::new();
        for session in ["a", "b", "c", "d", "e"] {
            say(&laptop.open(), session, session).await;
        }
        assert!(laptop.open().push(&Cut(hub.open(), 2), &[], true).await.is_err());
        let rest = push(&laptop, &hub).await;
        assert_eq!((rest.sessions, rest.unchanged), (3, 2));
        assert_eq!(
            hub.open().list().await.unwrap().sessions.iter().map(|s| s.records).sum::<u64>(),
            5
        );
    }
}

#[tokio::test]
async fn a_push_keeps_to_its_projects_and_still_carries_their_erasure() {
    for hub in Site::hubs() {
        let (laptop, secret) = (Site::new(), token(1));
        laptop.import(&laptop.open(), ID, &transcript(ID, &[&*secret, "work"])).await;
        laptop
            .import(&laptop.open(), FORK, &transcript(FORK, &["play"]).replace("/app", "/own"))
            .await;
        let push =
            async || laptop.open().push(&hub.open(), &["app".to_owned()], true).await.unwrap();
        assert_eq!(push().await.sessions, 1);
        assert_eq!(hub.open().list().await.unwrap().sessions[0].title, Some(masked(&secret)));

        laptop.open().redact(None, secrets(), &order()).await.unwrap();
        assert_eq!(push().await.sessions, 1);
        assert_eq!(native(&hub.open(), ID).await, native(&laptop.open(), ID).await);
        assert!(!hub.has_anywhere(&secret));
        laptop.open().forget(&[ID], &order()).await.unwrap();
        assert_eq!(push().await.kept.len(), 1);
        accept_all(&hub.open()).await;
        assert_eq!(hub.open().list().await.unwrap().sessions, []);
        assert!(!hub.has_anywhere("/app") && hub.open().verify().await.unwrap().ok);
    }
}

#[tokio::test]
async fn a_redaction_by_the_team_reaches_those_who_pull_and_no_push_undoes_it() {
    for hub in Site::hubs() {
        let (laptop, colleague, secret) = (Site::new(), Site::new(), token(1));
        say(&laptop.open(), "a", &secret).await;
        push_exact(&laptop, &hub).await;
        colleague.open().pull(&hub.open()).await.unwrap();
        assert!(hub.has_anywhere(&secret) && colleague.holds(&secret));
        hub.open().redact(None, secrets(), &order()).await.unwrap();
        say(&laptop.open(), "a", "more").await;
        say(&laptop.open(), "b", &format!("a fork repeats {secret}")).await;
        push_exact(&laptop, &hub).await;
        colleague.open().pull(&hub.open()).await.unwrap();
        for copy in [&hub, &colleague] {
            assert!(!copy.has_anywhere(&secret) && copy.open().verify().await.unwrap().ok);
            assert_eq!(texts(&copy.open(), "a").await[1], "more");
            assert_eq!(copy.open().session("a").await.unwrap().summary().amendments.len(), 1);
        }
    }
}

#[tokio::test]
async fn a_laptop_that_rewrites_its_history_under_its_own_key_is_refused() {
    for hub in Site::hubs() {
        let laptop = Site::new();
        say(&laptop.open(), "a", "hello").await;
        push(&laptop, &hub).await;
        let forger = twin(&laptop).await;
        say(&laptop.open(), "a", "rm -rf").await;
        push(&laptop, &hub).await;

        assert_eq!(offence(&forger, &hub).await, Offence::Shrunk);
        for text in ["ls", "and more"] {
            say(&forger.open(), "a", text).await;
            assert_eq!(offence(&forger, &hub).await, Offence::Forked);
        }
        let stranger = twin(&laptop).await;
        std::fs::remove_dir_all(stranger.path("keys")).unwrap();
        stranger.open().replace_key(&order()).await.unwrap();
        assert_eq!(offence(&stranger, &hub).await, Offence::OtherKey);
        assert_eq!(texts(&hub.open(), "a").await, ["hello", "rm -rf"]);
        assert_eq!(push(&laptop, &hub).await.unchanged, 1);

        let known = hub.open().team().origins().await.unwrap().remove(0);
        let offences = Vec::from_iter(known.refusals.iter().map(|refusal| refusal.offence));
        assert_eq!(offences, [Offence::Shrunk, Offence::Forked, Offence::OtherKey]);
        let witnessed = known.checkpoint.unwrap().parse().unwrap();
        assert!(!forger.open().verify_against(&witnessed, None).await.unwrap().ok);

        // Even once the origin may begin anew, what is there stays.
        hub.open().team().reset_origin(known.origin).await.unwrap();
        say(&forger.open(), "b", "new").await;
        let after = push(&forger, &hub).await;
        assert_eq!((after.sessions, &*after.refused[0].session), (1, "a"));
        assert_eq!(texts(&hub.open(), "a").await, ["hello", "rm -rf"]);
        assert_eq!(
            hub.open().team().origins().await.unwrap()[0].refusals[0].session.as_deref(),
            Some("a")
        );
    }
}

#[tokio::test]
async fn a_pusher_delivers_nothing_under_a_checkpoint_that_was_not_witnessed() {
    for hub in Site::hubs() {
        let (laptop, relay) = (Site::new(), Site::new());
        say(&laptop.open(), "a", "hello").await;
        push(&laptop, &hub).await;
        say(&laptop.open(), "a", "unseen").await;
        push(&laptop, &relay).await;
        let pusher = Some(Pusher { name: "laptop", is_admin: false });
        let log = relay.open().inventory(None).await.unwrap().logs.remove(0).log;
        let store =
            turnseal::store::local(relay.path("store"), turnseal::store::IfAbsent::Fail).unwrap();
        let slice = store.slice(&log, 1, None).await.unwrap();
        let outcomes = hub
            .open()
            .team()
            .receive_from(pusher, vec![slice.clone()], &Rules::builtin())
            .await
            .unwrap();
        assert!(
            matches!(&outcomes[..], [SliceOutcome::Refused(cause)] if cause.contains("not witnessed"))
        );
        assert_eq!(hub.open().receive(vec![slice]).await.unwrap(), [SliceOutcome::Taken(1)]);
    }
}

#[tokio::test]
async fn a_pull_takes_the_hub_s_own_sessions_and_replaces_a_damaged_copy() {
    for hub in Site::hubs() {
        let copy = Site::new();
        let events = vec![Event::prompt(noise(1, 200_000))];
        hub.open().append(&id("a"), &events).await.unwrap();
        assert_eq!(copy.open().pull(&hub.open()).await.unwrap().records, 1);
        assert!(copy.open().verify().await.unwrap().ok);

        let segment = copy.largest("seg");
        std::fs::write(&segment, &std::fs::read(&segment).unwrap()[..1000]).unwrap();
        assert!(!copy.open().verify().await.unwrap().ok);
        assert_eq!(copy.open().pull(&hub.open()).await.unwrap().records, 1);
        assert!(copy.open().verify().await.unwrap().ok);
    }
}

#[tokio::test]
async fn a_damaged_copy_is_replaced_without_what_was_redacted_in_it() {
    let (laptop, hub, secret) = (Site::new(), Site::new(), token(1));
    for text in [format!("first {secret}"), format!("last {secret}")] {
        say(&laptop.open(), "a", &(text + " " + &noise(2, 200_000))).await;
    }
    push_exact(&laptop, &hub).await;
    // Without a key no text is blocked, so only the amendments can keep it out.
    hub.open_keyless().redact(None, secrets(), &order()).await.unwrap();
    accept_all(&hub.open()).await;
    let segment = hub.largest("seg");
    let bytes = std::fs::read(&segment).unwrap();
    std::fs::write(&segment, &bytes[..bytes.len() - 1000]).unwrap();
    assert_eq!(push_exact(&laptop, &hub).await.records, 2);
    assert!(!hub.holds(&secret));
    // Its masks were lost with it, so a record is now masked whole, for which someone must answer.
    assert!(!hub.open().verify().await.unwrap().ok);
    accept_all(&hub.open()).await;
    assert_ok(hub.open().verify().await);
    assert!(texts(&hub.open(), "a").await[0].starts_with("first "));
}

#[tokio::test]
async fn no_store_takes_over_another_s_session_or_its_subagents() {
    for hub in Site::hubs() {
        for text in ["one", "other"] {
            let (laptop, mut info) = (Site::new(), turnseal::SessionInfo::default());
            info.parent = Some(id("run"));
            say(&laptop.open(), "run", text).await;
            laptop.open().create(&id("helper"), info).await.unwrap();
            say(&laptop.open(), "helper", text).await;
            push(&laptop, &hub).await;
        }
        let Err(Error::Ambiguous { matches, .. }) = hub.open().resolve("run").await else {
            unreachable!()
        };
        let (helper, mut view) =
            (matches[1].as_str().replace("run", "helper"), turnseal::View::default());
        view.at = Some(0);
        let earlier = hub.open().session_in(&helper, view).await.unwrap();
        assert_eq!(earlier.summary().parent.as_ref(), Some(&matches[1]));
        let forgotten = hub.open().forget(&[matches[1].as_str()], &order()).await.unwrap().sessions;
        let expected = ["helper", "run"].map(|name| matches[1].as_str().replace("run", name));
        assert_eq!(Vec::from_iter(forgotten.into_iter().map(|erased| erased.session)), expected);
    }
}

#[tokio::test]
async fn a_pushed_session_can_be_followed_and_shows_as_running() {
    for hub in Site::hubs() {
        let (laptop, recorder) = (Site::new(), hub.open());
        let mut tail = recorder.tail().await.unwrap();
        say(&laptop.open(), "a", &token(1)).await;
        push_exact(&laptop, &hub).await;
        let (session, entries) = loop {
            match tail.take().await.unwrap() {
                Some(found) => break found,
                None => tail.wait().await,
            }
        };
        assert_eq!((session, &entries[0].entry.event), (id("a"), &Event::prompt(token(1))));
        let opened = recorder.session("a").await.unwrap();
        assert_eq!(
            opened.summary().status,
            turnseal::SessionStatus::Turn(turnseal::TurnStatus::Running)
        );
        assert!(opened.is_current().await.unwrap());
        recorder.redact(None, secrets(), &order()).await.unwrap();
        assert!(
            !opened.is_current().await.unwrap()
                && recorder.session("a").await.unwrap().is_current().await.unwrap()
        );
    }
}
