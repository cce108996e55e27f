//! Usage over the whole corpus in one store, against a count that shares no code with the decoders.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;
use turnseal::{Filter, GroupBy, Prices, Recorder, Tokens};

use crate::corpus::shared;

/// The last two folders only repeat sessions of the others, or report no tokens.
const FOLDERS: [&str; 7] = ["claude-code", "codex", "opencode", "gemini", "pi", "atif", "acp"];
/// OpenCode's streams are not among them: one holds a turn that a revert deleted from the store.
const STREAM_FOLDERS: [&str; 2] = ["claude-stream", "codex-stream"];

/// The lines that are JSON.
fn lines(path: &Path) -> Vec<Value> {
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    // serde_json refuses half of a surrogate pair.
    let text = Regex::new(r"\\u[dD][89a-fA-F]").unwrap().replace_all(&text, r"\u00");
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Each file of a folder, with the facts that are expected of it alone.
fn files(folder: &str) -> Vec<(PathBuf, Value)> {
    let root = shared("corpus").join(folder);
    let facts = lines(&root.join("expected.jsonl")).into_iter();
    facts.map(|facts| (root.join(facts["file"].as_str().unwrap()), facts)).collect()
}

fn tokens(usage: &Value, keys: [&str; 4]) -> Tokens {
    let [input, output, cache_read, cache_write] = keys.map(|key| usage[key].as_u64().unwrap_or(0));
    Tokens { input, output, cache_read, cache_write }
}

fn expected(facts: &Value) -> Tokens {
    tokens(&facts["usage"], ["input", "output", "cache_read", "cache_write"])
}

/// The largest of each count for each id, summed.
fn once_each(reports: impl IntoIterator<Item = (String, Tokens)>) -> Tokens {
    let mut largest = HashMap::<String, Tokens>::new();
    for (id, tokens) in reports {
        largest.entry(id).and_modify(|known| *known = known.larger(tokens)).or_insert(tokens);
    }
    largest.into_values().sum()
}

/// A fork's copies keep their `message.id`.
fn claude_code() -> Tokens {
    let keys =
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let all = files("claude-code").into_iter().flat_map(|(path, _)| lines(&path));
    let replies = all.filter(|line| line["type"] == "assistant");
    once_each(
        replies.map(|line| {
            (line["message"]["id"].to_string(), tokens(&line["message"]["usage"], keys))
        }),
    )
}

/// A fork's copies keep their id and time.
fn pi() -> Tokens {
    let keys = ["input", "output", "cacheRead", "cacheWrite"];
    once_each(files("pi").into_iter().flat_map(|(path, _)| lines(&path)).map(|line| {
        let spent = tokens(&line["usage"], keys).plus(tokens(&line["message"]["usage"], keys));
        (format!("{} {} {}", line["id"], line["timestamp"], line["message"]["timestamp"]), spent)
    }))
}

/// Several files hold one session. A fork has no expected figure: its copies are older than itself.
fn opencode() -> Tokens {
    once_each(files("opencode").into_iter().map(|(path, facts)| {
        let export: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap_or_default();
        let created = |of: &Value| of["info"]["time"]["created"].as_u64();
        let messages = export["messages"].as_array().into_iter().flatten();
        let own = messages.filter(|message| created(message) >= created(&export)).map(|message| {
            let counts = &message["info"]["tokens"];
            tokens(counts, ["input", "output", "", ""])
                .plus(tokens(counts, ["", "reasoning", "", ""]))
                .plus(tokens(&counts["cache"], ["", "", "read", "write"]))
        });
        let spent = if facts["usage"].is_null() { own.sum() } else { expected(&facts) };
        (facts["native_id"].to_string(), spent)
    }))
}

/// For a folder whose expected figures leave copies out already.
fn sum_of_files(folder: &str) -> Tokens {
    files(folder).iter().map(|(_, facts)| expected(facts)).sum()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs TURNSEAL_SHARED"]
async fn usage_of_the_whole_corpus_equals_an_independent_count() {
    let (recorder, all, prices) =
        (Recorder::in_memory().unwrap(), Filter::default(), Prices::builtin());
    let folders = FOLDERS.map(|folder| shared("corpus").join(folder));
    recorder.import(&folders, Default::default()).await.unwrap();
    let rows = recorder.usage(&all, &GroupBy::Agent, &prices).await.unwrap().rows;
    let counted = BTreeMap::from([
        ("claude-code", claude_code()),
        ("codex", sum_of_files("codex")),
        ("gemini", sum_of_files("gemini")),
        ("opencode", opencode()),
        ("pi", pi()),
    ]);
    assert_eq!(BTreeMap::from_iter(rows.iter().map(|row| (&*row.key, row.tokens))), counted);

    let total: Tokens = counted.into_values().sum();
    let days = GroupBy::Day(jiff::tz::TimeZone::UTC);
    for by in [days, GroupBy::Project, GroupBy::Model, GroupBy::Session, GroupBy::Turn] {
        let rows = recorder.usage(&all, &by, &prices).await.unwrap().rows;
        assert_eq!(rows.iter().map(|row| row.tokens).sum::<Tokens>(), total, "{by:?}");
    }
    let responses = recorder.responses(&all, &prices).await.unwrap().rows;
    let (own, copies): (Vec<_>, Vec<_>) = responses.iter().partition(|row| row.counted);
    assert_eq!(own.iter().map(|row| row.tokens).sum::<Tokens>(), total);
    assert!(!copies.is_empty(), "the corpus has forks");

    // A stream of a run whose transcript is in the store repeats the same responses.
    let before = recorder.usage(&all, &GroupBy::Session, &prices).await.unwrap().rows;
    let folders = STREAM_FOLDERS.map(|folder| shared("corpus").join(folder));
    recorder.import(&folders, Default::default()).await.unwrap();
    let after = recorder.usage(&all, &GroupBy::Session, &prices).await.unwrap().rows;
    for row in before {
        let again = after.iter().find(|other| other.key == row.key).unwrap();
        assert_eq!((again.tokens, again.cost), (row.tokens, row.cost), "{}", row.key);
    }
}
