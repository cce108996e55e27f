//! Search finds exactly what a plain scan of the decoded text finds.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use regex::RegexBuilder;
use serde_json::{Value, json};
use turnseal::testkit::{hostile_session, well_formed_session};
use turnseal::{Event, Filter, Item, Pattern, Rules, Turn};

use crate::laws::{file, run};
use crate::support::Home;
use crate::support::claude::*;

/// Every text of an item, from its JSON.
fn texts(item: &Item) -> Vec<String> {
    fn within(value: &Value, found: &mut Vec<String>) {
        match value {
            Value::String(text) => found.push(text.clone()),
            Value::Number(number) => found.push(number.to_string()),
            Value::Array(parts) => parts.iter().for_each(|part| within(part, found)),
            Value::Object(fields) => {
                found.extend(fields.keys().cloned());
                fields.values().for_each(|field| within(field, found));
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
    let (item, mut found) = (json!(item), Vec::new());
    let parts = ["changes", "steps"].into_iter().filter_map(|key| item[key].as_array()).flatten();
    for part in parts.chain([&item]) {
        for key in ["text", "input", "output", "path", "moved_to", "diff"] {
            within(&part[key], &mut found);
        }
    }
    found
}

async fn hits(home: &Home, pattern: Pattern) -> Vec<(String, String, u64)> {
    let found = home.recorder.search(&pattern, &Filter::default(), None).await.unwrap();
    found.rows.into_iter().map(|hit| (hit.place.turn, hit.place.item, hit.matches)).collect()
}

fn scanned(turns: &[Turn], count: impl Fn(&str) -> usize) -> Vec<(String, String, u64)> {
    let items = turns.iter().flat_map(|turn| turn.items.iter().map(move |at| (turn, &at.item)));
    let counted = items.map(|(turn, item)| {
        let matches: usize = texts(item).iter().map(|text| count(text)).sum();
        (turn.id.clone(), item.id.clone(), matches as u64)
    });
    counted.filter(|(.., matches)| *matches > 0).collect()
}

/// Searches for pieces of the session's own texts, as they are, in upper case, and in expressions.
async fn compare(home: &Home, picks: &[(Index, Index, usize)]) {
    let turns = home.turns().await;
    let mut all = vec!["absent text".to_owned()];
    all.extend(turns.iter().flat_map(|turn| &turn.items).flat_map(|entry| texts(&entry.item)));
    all.retain(|text| !text.is_empty());
    for (text, start, length) in picks {
        let chars: Vec<char> = text.get(&all).chars().collect();
        let piece: String = chars[start.index(chars.len())..].iter().take(*length).collect();
        let found = hits(home, Pattern::text(&piece, false).unwrap()).await;
        assert_eq!(found, scanned(&turns, |text| text.matches(&piece).count()), "{piece:?}");

        let (plain, upper) = (regex::escape(&piece), regex::escape(&piece.to_uppercase()));
        let expressions = [
            (upper, true),
            (format!("(?:absent|{plain}).?"), false),
            (format!("[^b]{plain}"), true),
        ];
        for (expression, is_caseless) in expressions {
            let mut builder = RegexBuilder::new(&expression);
            let regex = builder.case_insensitive(is_caseless).crlf(true).build().unwrap();
            let found = hits(home, Pattern::regex(&expression, is_caseless).unwrap()).await;
            assert_eq!(found, scanned(&turns, |text| regex.find_iter(text).count()), "{regex:?}");
        }
    }
}

/// Text that ends a filter's block, or that Unicode folds to ASCII.
fn filler() -> impl Strategy<Value = Event> {
    let long = "0123456789".repeat(7000);
    select(vec![
        Event::text(&long),
        Item::command("long", &long).into(),
        Event::text("\u{212A}elvin and \u{17F}un"),
        Event::text("kelvin and sun"),
    ])
}

fn picks() -> impl Strategy<Value = Vec<(Index, Index, usize)>> {
    vec((any::<Index>(), any::<Index>(), 1..14_usize), 4)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn in_appended_events(
        mut events in prop_oneof![hostile_session(80), well_formed_session(8)],
        fillers in vec((any::<Index>(), filler()), 1..5),
        picks in picks(),
    ) {
        events.retain(|event| !matches!(event, Event::SessionClosed { .. }));
        for (place, filler) in fillers {
            events.insert(place.index(events.len() + 1), filler);
        }
        run(async {
            let home = Home::new();
            // The second half is folded onto what the first search has cached.
            for part in events.chunks(events.len().div_ceil(2)) {
                home.recorder.append(&"s".parse().unwrap(), part).await.unwrap();
                compare(&home, &picks).await;
            }
        });
    }

    #[test]
    fn in_agents_files((name, text) in file(), picks in picks()) {
        run(async { compare(&Home::with(&name, &text).await, &picks).await });
    }
}

#[tokio::test]
async fn neither_escapes_nor_a_rewrite_hide_a_text() {
    let text = transcript(ID, 0, sample()).replace("日本語", "\\u65e5\\u672c\\u8a9e");
    let home = Home::with(&file_of(ID), &text).await;
    home.put(&file_of(ID), text.replace("Written.", "Nothing.")).await;
    for (text, excerpt, is_erased) in [("本語 🌊", "本語 🌊", false), ("written", "Written", true)]
    {
        let pattern = Pattern::text(text, true).unwrap();
        let found = home.recorder.search(&pattern, &Filter::default(), None).await.unwrap().rows;
        let [hit] = &found[..] else { unreachable!("{found:?}") };
        assert_eq!(
            (&hit.excerpt[hit.highlights[0].clone()], hit.place.erased),
            (excerpt, is_erased)
        );
    }
}

#[tokio::test]
async fn what_a_fork_copied_is_found_once() {
    let home = Home::with(&file_of(ID), transcript(ID, 0, sample())).await;
    let more = sample().into_iter().chain([user("Thanks again")]);
    home.put(&file_of(FORK), transcript(FORK, 0, more)).await;
    assert_eq!(hits(&home, Pattern::text("Thanks", false).unwrap()).await.len(), 2);
}

#[tokio::test]
async fn a_masked_search_cannot_guess_at_a_secret() {
    let secret = ["ghp_", "Zq8mK2vX9wL4nR7tY1bC6dF3hJ5pS0aE8gUi"].concat();
    let home = Home::with(&file_of(ID), transcript(ID, 0, [user(format!("Use {secret}"))])).await;
    let search = async |text: &str, mask: Option<&Rules>| {
        let pattern = Pattern::text(text, false).unwrap();
        home.recorder.search(&pattern, &Filter::default(), mask).await.unwrap().rows
    };
    let rules = Rules::builtin();
    assert_eq!(
        (search("K2vX", None).await.len(), search("K2vX", Some(&rules)).await.len()),
        (1, 0)
    );
    assert!(search("Use", Some(&rules)).await[0].excerpt.starts_with("Use [redacted]"));
}

#[tokio::test]
async fn a_letter_is_found_composed_or_not() {
    let spellings = [
        "r\u{e9}sum\u{e9} \u{d55c} vi\u{1ec7}t",
        "re\u{301}sume\u{301} \u{1112}\u{1161}\u{11ab} vie\u{323}\u{302}t",
        "r\u{e9}sume\u{301} \u{d558}\u{11ab} vi\u{ea}\u{323}t",
    ];
    for written in spellings {
        let lines = [user(format!("Open {written}.md")), reply(&"padding ".repeat(2000))];
        let home = Home::with(&file_of(ID), transcript(ID, 0, lines)).await;
        for typed in spellings {
            for pattern in [
                Pattern::text(typed, false),
                Pattern::text(&typed.to_uppercase(), true),
                Pattern::regex(&format!("(?:absent|{typed})+"), false),
            ] {
                let (pattern, all) = (pattern.unwrap(), Filter::default());
                let found = home.recorder.search(&pattern, &all, None).await.unwrap().rows;
                let shown = found.iter().map(|hit| &hit.excerpt[hit.highlights[0].clone()]);
                assert_eq!(Vec::from_iter(shown), [written], "{pattern:?}");
            }
        }
        let half = hits(&home, Pattern::text("\u{1112}\u{1161} ", false).unwrap()).await;
        assert_eq!(half, []);
    }
    let home = Home::with(&file_of(ID), transcript(ID, 0, [user(spellings[1])])).await;
    assert_eq!(hits(&home, Pattern::text("\u{d558}", false).unwrap()).await, []);
}
