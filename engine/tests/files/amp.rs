//! The pitfalls of Amp's threads.

use serde_json::{Value, json};

use crate::agents::Files;
use crate::support::Home;

pub(crate) fn sample() -> Files {
    let reply = |id: u64, model: &str, block: Value| {
        let usage = json!({"model": model, "inputTokens": 1, "outputTokens": 2, "cacheCreationInputTokens": 40});
        json!({"role": "assistant", "messageId": id, "content": [block], "usage": usage})
    };
    let run = json!({"status": "done", "result": {"output": "no rule", "exitCode": 2}});
    let messages = json!([
        {"role": "user", "content": [{"type": "text", "text": "Build"}], "meta": {"sentAt": 1_770_000_000_000_u64}},
        reply(1, "claude-opus-4-6", json!({"type": "tool_use", "id": "c", "name": "Bash", "input": {"cmd": "make"}})),
        {"role": "user", "content": [{"type": "tool_result", "toolUseID": "c", "run": run}]},
        reply(3, "gpt-5.2", json!({"type": "text", "text": "It fails."})),
    ]);
    let thread = json!({"id": "T-first", "messages": messages, "env": {"initial": {"trees": [{"uri": "file:///app"}]}}});
    vec![(".local/share/amp/threads/T-first.json".into(), format!("{thread:#}"))]
}

#[tokio::test]
async fn only_anthropics_cache_writes_are_cache_writes() {
    let home = Home::holding(&sample()).await;
    assert_eq!(home.tokens("T-first").await, [42, 4, 0, 40].map(Some));
    assert_eq!(home.commands().await, [("make".into(), Some(2))]);
    assert_eq!(home.summary("T-first").await.cwd.unwrap(), "/app");
}
