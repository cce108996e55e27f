//! The whole corpus, through a team's store and out again.

use std::collections::BTreeMap;

use turnseal::store::{self, IfAbsent, ScratchDatabase};
use turnseal::{Filter, GroupBy, KeyFolder, Prices, Recorder, SessionSummary};

use crate::corpus::shared;

async fn summaries(recorder: &Recorder) -> Vec<SessionSummary> {
    let mut sessions = recorder.list().await.unwrap().sessions;
    sessions.iter_mut().for_each(|session| session.origin = None);
    sessions
}

async fn roots(recorder: &Recorder) -> BTreeMap<String, String> {
    let verified = recorder.verify().await.unwrap();
    assert_eq!(verified.problems, []);
    let sessions = verified.logs.into_iter().filter(|log| !log.session.starts_with('/'));
    sessions.map(|log| (log.session, log.root)).collect()
}

async fn native(recorder: &Recorder, session: &SessionSummary) -> Vec<u8> {
    let (opened, mut bytes) = (recorder.session(session.id.as_str()).await.unwrap(), Vec::new());
    assert_eq!(opened.summary().usage, session.usage);
    let mut file = opened.native(None).unwrap();
    while let Some(pieces) = file.next().await.unwrap() {
        bytes.extend(pieces.concat());
    }
    bytes
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs TURNSEAL_SHARED"]
async fn the_corpus_is_the_same_after_a_push_and_a_pull() {
    let (folder, database) = (tempfile::tempdir().unwrap(), ScratchDatabase::new().unwrap());
    let laptop = Recorder::in_memory().unwrap().with_keys(KeyFolder::new(folder.path()));
    let hub = match &database {
        Some(database) => {
            Recorder::new(store::postgres(&database.url(), IfAbsent::Create).unwrap())
        }
        None => Recorder::in_memory().unwrap(),
    };
    // In several pushes, so that sessions grow and meet their relatives late.
    let mut folders =
        Vec::from_iter(shared("corpus").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    folders.sort();
    for folder in folders.into_iter().filter(|folder| folder.is_dir()).rev() {
        laptop.import(&[folder], Default::default()).await.unwrap();
        assert_eq!(laptop.push(&hub, &[], true).await.unwrap().refused, []);
        hub.team().refresh_views().await.unwrap();
    }
    let copy = Recorder::open(folder.path().join("copy")).unwrap();
    assert_eq!(copy.pull(&hub).await.unwrap().refused, []);

    let (sessions, all) = (summaries(&laptop).await, Filter::default());
    assert!(sessions.len() > 100);
    for other in [&hub, &copy] {
        assert!(summaries(other).await == sessions && roots(other).await == roots(&laptop).await);
        for session in sessions.iter().filter(|session| !session.sources.is_empty()) {
            assert!(
                native(other, session).await == native(&laptop, session).await,
                "{}",
                session.id
            );
        }
    }

    let (days, prices) = (GroupBy::Day(jiff::tz::TimeZone::UTC), Prices::builtin());
    let usage = laptop.usage(&all, &days, &prices).await.unwrap().rows;
    for row in &usage {
        let (mut day, period) = (
            all.clone(),
            turnseal::read::parse_period(&row.key, &jiff::tz::TimeZone::UTC).unwrap(),
        );
        (day.since, day.until) = (Some(period.start), Some(period.end));
        assert_eq!(
            hub.usage(&day, &days, &prices).await.unwrap(),
            laptop.usage(&day, &days, &prices).await.unwrap()
        );
    }
    let Some(database) = database else { return };
    let counts =
        "select (select count(*) from turnseal.sessions), (select count(*) from turnseal.commands),
        (select count(*) from turnseal.files), (select sum(output_tokens) from turnseal.usage)";
    let expected = [
        sessions.len(),
        laptop.commands(&all).await.unwrap().rows.len(),
        laptop.files_with_inferred(&all).await.unwrap().rows.len(),
        usage.iter().map(|row| row.tokens.output as usize).sum(),
    ];
    assert_eq!(database.query(counts).unwrap(), [expected.map(|count| count.to_string())]);
}
