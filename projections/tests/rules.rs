//! The rules of turns and summaries, by example.
#![allow(clippy::unwrap_used)]

use turnseal_core::testkit::entries;
use turnseal_core::{Detail, Event, Item, ItemStatus, ItemUpdate, Outcome, TitleOrigin, Tokens};
use turnseal_projections::{
    InvalidCursor, Outline, Projection, Summary, Transcript, Turn, TurnOrder, TurnStatus, Usage,
};

fn turns(events: impl IntoIterator<Item = Event>) -> Vec<Turn> {
    Transcript::fold(&entries(events)).turns()
}

fn items(turn: &Turn) -> Vec<(&str, ItemStatus)> {
    turn.items.iter().map(|entry| (entry.item.text.as_str(), entry.item.status)).collect()
}

fn running_call() -> Event {
    Item { status: ItemStatus::InProgress, ..Item::new("c", Detail::ToolCall, "call") }.into()
}

#[test]
fn news_of_an_older_item_ends_the_streaming_text() {
    use ItemStatus::{Completed, Failed, InProgress};
    let update = ItemUpdate::ended("c", Failed).into();
    let turns =
        turns([running_call(), Event::text("a"), Event::text("b"), update, Event::text("c")]);
    assert_eq!(items(&turns[0]), [("call", Failed), ("ab", Completed), ("c", InProgress)]);
    assert_eq!(turns[0].items[1].item.id, "turn-0:assistant:1");
    assert_eq!(turns[0].items[1].revision, 2, "the seal is a revision too");
}

#[test]
fn text_does_not_replace_an_item_that_has_taken_its_id() {
    use ItemStatus::{Completed, InProgress};
    let notice = Item::new("assistant:1", Detail::Notice, "notice").into();
    let turns = turns([notice, Event::text("a"), Event::text("b")]);
    assert_eq!(items(&turns[0]), [("notice", Completed), ("ab", InProgress)]);
}

#[test]
fn an_ended_turn_leaves_nothing_open_and_is_not_reopened() {
    let turns = turns([running_call(), Event::ended(Outcome::Cancelled), Event::text("late")]);
    assert_eq!(turns[0].status, TurnStatus::Cancelled);
    assert_eq!(items(&turns[0]), [("call", ItemStatus::Unknown), ("late", ItemStatus::Cancelled)]);
}

#[test]
fn the_next_turn_ends_one_as_its_last_events_suggest() {
    let events = [
        Event::prompt("1"),
        Event::text("done"),
        Event::prompt("2"),
        running_call(),
        Event::prompt("3"),
    ];
    let statuses: Vec<_> = turns(events).iter().map(|turn| turn.status).collect();
    assert_eq!(statuses, [TurnStatus::Completed, TurnStatus::Interrupted, TurnStatus::Running]);
}

#[test]
fn a_queued_turn_takes_its_place_when_it_starts() {
    let (turn, prompt) = (Some("q".to_owned()), Some("queued".to_owned()));
    let events = [
        Event::TurnQueued { turn: turn.clone(), prompt: prompt.clone() },
        Event::prompt("first"),
        Event::TurnStarted { turn, prompt },
    ];
    let ids = |count: usize| {
        turns(events[..count].to_vec()).into_iter().map(|t| t.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(2), ["q", "turn-1"]);
    assert_eq!(ids(3), ["turn-1", "q"]);
    assert_eq!(Summary::fold(&entries(events)).facts().prompts, 2);
}

#[test]
fn a_cursor_of_another_session_is_refused() {
    let outline = Outline::fold(&entries([Event::prompt("1"), Event::prompt("2")]));
    let order = |session| TurnOrder::new(session, 2, outline.heads().iter().map(|head| (0, head)));
    let cursor = order("a").page(None, 1).unwrap().next;
    assert_eq!(order("a").page(cursor, 1).unwrap().turns, [0]);
    assert_eq!(order("b").page(cursor, 1), Err(InvalidCursor));
}

#[test]
fn a_title_gives_way_only_to_one_as_strong() {
    let title = |text: &str, origin| Event::Title { text: text.into(), origin };
    let events = [
        Event::prompt("  Fix\nthe   build "),
        Event::prompt("Second"),
        title("Generated", TitleOrigin::Generated),
        title("Mine", TitleOrigin::User),
        title("Generated again", TitleOrigin::Generated),
    ];
    let after = |count: usize| {
        Summary::fold(&entries(events[..count].to_vec())).facts().title.clone().unwrap().1
    };
    assert_eq!([2, 3, 5].map(after), ["Fix the build", "Generated", "Mine"]);
}

#[test]
fn reports_of_one_response_count_once_and_anonymous_ones_add_up() {
    let report = |response: Option<&str>, input, output| Event::Usage {
        turn: None,
        response: response.map(Into::into),
        model: None,
        tokens: Tokens { input, output, ..Tokens::default() },
        cache_write_1h: None,
    };
    let events = [
        report(Some("r"), 5, 1),
        report(None, 10, 0),
        report(Some("r"), 0, 90),
        report(None, 10, 0),
    ];
    assert_eq!(
        Usage::fold(&entries(events)).total(),
        Tokens { input: 25, output: 90, ..Tokens::default() }
    );
}

#[test]
fn a_scene_has_a_step_for_each_change_and_one_for_a_burst_of_deltas() {
    use turnseal_core::{Item, ItemUpdate, Timestamp};
    use turnseal_projections::{Outline, SceneBody};
    let events = [
        Event::prompt("Go"),
        Event::text("a"),
        Event::text("b"),
        Event::text("c"),
        Event::Setting { name: "sandbox".into(), value: "off".into() },
        Item::command("c", "ls").into(),
        ItemUpdate::exited("c", 0, "").into(),
    ];
    let mut entries = turnseal_core::testkit::entries(events);
    for (entry, millis) in entries.iter_mut().zip([0, 10, 90, 120, 130, 140, 150]) {
        entry.at = Timestamp::from_millis(millis);
    }
    let scene = SceneBody::fold(&entries).into_scene(&Outline::fold(&entries).heads()[0]);
    let steps: Vec<_> = scene.steps.iter().map(|step| (step.item, step.text_bytes)).collect();
    assert_eq!(steps, [(0, None), (1, Some(2)), (1, Some(3)), (2, None), (2, None)]);
    assert_eq!(scene.asides, [(3, entries[4].event.clone())]);
}
