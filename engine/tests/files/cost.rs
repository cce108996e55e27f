//! Tiers of service, and the costs that agents record.

use serde_json::{Value, json};
use turnseal::reports::PricedBy;
use turnseal::{Filter, GroupBy, Prices};

use crate::support::codex::{THREAD, count, event, file_of, header, line, turn};
use crate::support::{Home, jsonl, with};

async fn costs(home: &Home, prices: &Prices) -> Vec<Option<f64>> {
    let rows = home.recorder.responses(&Filter::default(), prices).await.unwrap().rows;
    rows.iter().map(|row| row.cost).collect()
}

#[tokio::test]
async fn codex_is_priced_by_the_tier_of_each_turn() {
    let mut lines = vec![header(THREAD, json!({}))];
    for (number, tier) in (1..).zip([json!("priority"), json!(null), json!("flex"), json!("new")]) {
        let settings = json!({"thread_settings": {"service_tier": tier}});
        lines.push(event("thread_settings_applied", settings));
        let work =
            vec![line("turn_context", json!({"model": "gpt-5"})), count(number * 1000, 1000)];
        lines.extend(turn(&format!("t{number}"), "go", work));
    }
    let home = Home::with(&file_of(THREAD), jsonl(0, lines)).await;
    assert_eq!(costs(&home, &Prices::builtin()).await, [Some(0.02), Some(0.01), Some(0.005), None]);
    let own = r#"price = [{ models = ["gpt-5"], input = 0, output = 100, tiers = { new = 3 } }]"#;
    let own = Prices::from_toml(own).unwrap();
    assert_eq!(costs(&home, &own).await, [Some(0.2), Some(0.1), Some(0.05), Some(0.3)]);
}

#[tokio::test]
async fn a_recorded_cost_counts_only_where_no_table_has_a_price() {
    let reply = |model: &str, cost: Value| {
        let usage = json!({"input": 1_000_000, "cost": {"total": cost}});
        let message = json!({"role": "assistant", "model": model, "usage": usage, "content": []});
        json!({"type": "message", "id": model, "message": message})
    };
    let lines = [
        json!({"type": "session", "version": 3, "id": THREAD, "cwd": "/app"}),
        reply("gpt-5", json!(9)),
        reply("home-made", json!(0.14)),
        reply("not-known", json!(0)),
        reply("absurd", json!(-1)),
    ];
    let home = Home::with(".pi/agent/sessions/--app--/a.jsonl", jsonl(0, lines)).await;
    let (all, prices) = (Filter::default(), Prices::builtin());
    assert_eq!(costs(&home, &prices).await, [Some(1.25), Some(0.14), None, None]);
    let rows = home.recorder.responses(&all, &prices).await.unwrap().rows;
    assert_eq!(rows[1].priced_by, Some(PricedBy::Agent));
    let total = home.recorder.usage(&all, &GroupBy::Agent, &prices).await.unwrap().rows.remove(0);
    assert_eq!(
        (total.cost, total.recorded_cost, total.unpriced.tokens),
        (Some(1.39), 0.14, 2_000_000)
    );
}

#[tokio::test]
async fn responses_share_what_claudes_running_total_has_gained() {
    let reply = |id: &str, output: u64| {
        let message = json!({"id": id, "role": "assistant", "model": "claude-next", "content": id,
            "usage": {"output_tokens": output}});
        json!({"type": "assistant", "uuid": id, "parentUuid": null, "sessionId": THREAD, "message": message})
    };
    let total = |output: u64, cost: f64| {
        let usage = json!({"claude-next[1m]": {"outputTokens": output, "costUSD": cost}});
        json!({"type": "cost-state", "sessionId": THREAD, "modelUsage": usage})
    };
    let lines = [
        reply("a", 10),
        reply("b", 30),
        total(40, 4.0),
        // Half of the gain is for requests that this file does not hold.
        reply("c", 10),
        total(60, 10.0),
        reply("restarted", 5),
        total(5, 0.5),
        reply("guessed", 5),
        with(total(10, 1.0), json!({"hasUnknownModelCost": true})),
    ];
    let home = Home::with(&format!(".claude/projects/p/{THREAD}.jsonl"), jsonl(0, lines)).await;
    assert_eq!(
        costs(&home, &Prices::builtin()).await,
        [Some(1.0), Some(3.0), Some(3.0), Some(0.5), None]
    );
}
