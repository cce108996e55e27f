//! Blame after a formatter.

use serde_json::{Value, json};
use turnseal::Filter;

use crate::support::Home;
use crate::support::claude::*;

fn write(text: &str) -> [Value; 2] {
    [call("w", "Write", json!({"file_path": "/app/a", "content": text})), result("w", "ok", false)]
}

/// For each line of `today`, the id of the call that wrote it, or a dot.
async fn authors(lines: impl IntoIterator<Item = Value>, today: &str) -> String {
    let lines = [user("Write it")].into_iter().chain(lines);
    let home = Home::with(&file_of(ID), transcript(ID, 0, lines)).await;
    let rows = home.recorder.blame("/app/a", today, &Filter::default()).await.unwrap().rows;
    let calls = rows.iter().map(|row| row.author.as_ref()?.place.item.chars().next_back());
    calls.map(|call| call.unwrap_or('.')).collect()
}

#[tokio::test]
async fn lines_stay_their_authors_however_they_are_broken() {
    for layouts in [
        ["return rounded(height, digits)\n", "return rounded(\n  height,\n  digits,\n)\n"],
        ["level = springs(day) + surge\n", "level = (\n  springs(day)\n  + surge\n)\n"],
        ["const port = lookup('Brest')\n", "const port = lookup(\"Brest\");\n"],
        ["Ebb => falling(water),\n", "Ebb => {\n  falling(water)\n}\n"],
        ["tides.iter().map(height).sum()\n", "tides\n  .iter()\n  .map(height)\n  .sum()\n"],
        [
            "// The moon pulls\n// the water along.\n",
            "// The moon\n// pulls the\n// water along.\n",
        ],
        ["The moon pulls\nthe water along.\n", "The moon pulls the water\nalong.\n"],
    ] {
        let [one, other] = layouts.map(|text| format!("begin_section\n{text}\nend_section\n"));
        for (written, today) in [(&one, &other), (&other, &one)] {
            let all = "w".repeat(today.lines().count());
            assert_eq!(authors(write(written), today).await, all, "{written}");
        }
    }
}

#[tokio::test]
async fn a_change_of_meaning_is_not_layout() {
    let written = "begin_section\nlevel = scale(base + surge * wind, unit)\nend_section\n";
    for (changed, expected) in [
        ("level = scale(\n  base + surge * gust,\n  unit,\n)", "w....w"),
        ("level = scale((base + surge) * wind, unit)", "w.w"),
        ("# level = scale(base + surge * wind, unit)", "w.w"),
        ("level = scale(\n  # base + surge * wind,\n  unit\n)", "w....w"),
    ] {
        // The second line gives the first its company.
        let [written, today] = [written, &format!("begin_section\n{changed}\nend_section\n")]
            .map(|text| format!("import almanac\n{text}export almanac\n"));
        assert_eq!(authors(write(&written), &today).await, format!("w{expected}w"), "{changed}");
    }
}

#[tokio::test]
async fn an_agent_gains_nothing_by_rewrapping_or_by_carrying_along() {
    let (long, broken) =
        ("return rounded(height, digits)\n", "return rounded(\nheight, digits\n)\n");
    let input = json!({"file_path": "/app/a", "old_string": long, "new_string": broken});
    let edit = [call("e", "Edit", input), result("e", "ok", false)];
    assert_eq!(authors(edit.clone(), broken).await, "...");
    assert_eq!(authors(write(long).into_iter().chain(edit), broken).await, "www");

    let read = [bash("cat /app/a"), result("cat /app/a", long, false)];
    let lines = read.into_iter().chain(write(&format!("check_input()\n{long}")));
    assert_eq!(authors(lines, &format!("check_input()\n{broken}")).await, "w...");
}
