//! A runner's own history, and sessions that another program has run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use turnseal::runner::{Activity, OfficialPage, ResumeFailure, ResumeState, Runner, Runners};
use turnseal::{Event, Item, ItemStatus, Recorder, Route, SessionInfo, SessionSummary, Turn};

use crate::{id, prompts, say, start, turns};

#[derive(Default)]
struct Scripted {
    pages: Vec<Vec<Turn>>,
    resumes: Mutex<Vec<Result<(), ResumeFailure>>>,
}

#[async_trait]
impl Runner for Scripted {
    async fn resume(&self, _: &SessionSummary) -> Result<(), ResumeFailure> {
        self.resumes.lock().unwrap().remove(0)
    }

    async fn history(&self, _: &str, cursor: Option<&str>, _: usize) -> Option<OfficialPage> {
        let page = cursor.map_or(0, |cursor| cursor.parse().unwrap());
        let next = (page + 1 < self.pages.len()).then(|| (page + 1).to_string());
        Some(OfficialPage { turns: self.pages[page].clone(), next })
    }
}

async fn attach(recorder: &Recorder, runner: Scripted, external: bool) -> Runners {
    let (agent, native_id) = (Some("codex".into()), Some("thread".into()));
    let info = SessionInfo { agent, native_id, external: Some(external), ..SessionInfo::default() };
    recorder.append(&id(), &[Event::SessionInfo(info)]).await.unwrap();
    Runners::from([("codex".to_owned(), Arc::new(runner) as _)])
}

#[tokio::test]
async fn merged_pages_keep_to_their_size_and_list_each_turn_once_with_the_queued_last() {
    let (recorder, mut writer) = start().await;
    for prompt in ["a", "local", "b", "c", "d"] {
        say(&mut writer, prompt).await;
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    let ran = turns(&recorder).await;
    recorder.queue(&id(), "queued").await.unwrap();
    let pages = vec![ran[3..].to_vec(), vec![ran[0].clone(), ran[2].clone()]];
    let runners = attach(&recorder, Scripted { pages, ..Scripted::default() }, false).await;

    let (mut cursor, mut all) = (None, Vec::new());
    loop {
        let page = recorder.history("example", &runners, cursor.as_ref(), 2).await.unwrap();
        assert!(page.turns.len() <= 2);
        all.splice(..0, page.turns);
        let Some(next) = page.next else { break };
        cursor = Some(next);
    }
    assert_eq!(prompts(&all), ["a", "local", "b", "c", "d", "queued"]);
}

#[tokio::test]
async fn a_question_answered_on_an_earlier_page_is_not_pending_and_no_turn_is_repeated() {
    let (recorder, mut writer) = start().await;
    let input = Some(serde_json::json!({"requestId": "q"}));
    let question = Item { input, ..Item::question("q", "Which?", None) };
    let mut turn = writer.begin("answered").await.unwrap();
    turn.record(Item { status: ItemStatus::Completed, ..question.clone() }).await.unwrap();
    turn.finish().await.unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    say(&mut writer, "later").await;
    let mut ran = turns(&recorder).await;
    ran[1].items[1].item = question;
    let pages = vec![ran[1..].to_vec(), ran[..1].to_vec()];
    let runners = attach(&recorder, Scripted { pages, ..Scripted::default() }, false).await;
    for limit in [1, 2] {
        let first = recorder.history("example", &runners, None, limit).await.unwrap();
        let second =
            recorder.history("example", &runners, first.next.as_ref(), limit).await.unwrap();
        assert_eq!(first.turns.len(), limit);
        let all = [second.turns, first.turns].concat();
        assert_eq!(prompts(&all), ["answered", "later"]);
        assert!(all.iter().flat_map(|turn| &turn.items).all(|entry| !entry.item.status.is_open()));
    }
}

#[tokio::test]
async fn the_runner_decides_on_a_session_without_a_native_id() {
    let recorder = Recorder::in_memory().unwrap();
    let info =
        SessionInfo { agent: Some("codex".into()), external: Some(true), ..SessionInfo::default() };
    recorder.create(&id(), info).await.unwrap();
    let runner = Scripted { resumes: vec![Ok(())].into(), ..Scripted::default() };
    let runners = Runners::from([("codex".to_owned(), Arc::new(runner) as _)]);
    let managed = recorder.resume("example", &runners, &Route::default()).await.unwrap();
    assert_eq!(recorder.state(&managed).await.unwrap().runner_state("codex"), None);
}

#[tokio::test]
async fn a_later_failure_to_resume_replaces_an_earlier_one() {
    let recorder = Recorder::in_memory().unwrap();
    let busy = ResumeFailure { activity: Some(Activity::Active), ..ResumeFailure::default() };
    let gone = ResumeFailure { code: "GONE".into(), ..ResumeFailure::default() };
    let resumes = vec![Err(busy.clone()), Err(gone.clone()), Ok(())].into();
    let runners = attach(&recorder, Scripted { resumes, ..Scripted::default() }, true).await;
    let resume = async || recorder.resume("example", &runners, &Route::default()).await;
    for failure in [busy, gone] {
        assert!(resume().await.is_err());
        assert_eq!(recorder.resume_state(&id()).await.unwrap(), Some(ResumeState::Failed(failure)));
    }
    let managed = resume().await.unwrap();
    assert_ne!(managed, id());
    assert_eq!(resume().await.unwrap(), managed);
}
