//! What holds for every agent that keeps its sessions in files.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use turnseal::AgentFolders;

use crate::restore::restore;
use crate::support::Home;
use crate::{amp, antigravity, cline, copilot, cursor, droid, kimi, qwen, vscode};

/// One session's files, the conversation first.
pub(crate) type Files = Vec<(String, String)>;

fn samples() -> [(&'static str, Files); 12] {
    [
        ("amp", amp::sample()),
        ("antigravity", antigravity::sample()),
        ("cline", cline::sample()),
        ("cline", cline::task("Code/User/globalStorage/saoudrizwan.claude-dev")),
        ("copilot", copilot::sample()),
        ("cursor", cursor::sample()),
        ("droid", droid::sample()),
        ("kilo", cline::task("VSCodium/User/globalStorage/kilocode.kilo-code")),
        ("kimi", kimi::sample()),
        ("qwen", qwen::sample()),
        ("roo", cline::task("Code/User/globalStorage/rooveterinaryinc.roo-cline")),
        ("vscode", vscode::sample()),
    ]
}

#[tokio::test]
async fn each_is_found_in_the_home_of_any_system_and_exported_byte_for_byte() {
    for (agent, files) in samples() {
        for settings in [".config/", "Library/Application Support/", "AppData/Roaming/"] {
            let home = Home::new();
            for (name, text) in &files {
                home.write(&name.replace(".config/", settings), text);
            }
            let mut folders = AgentFolders::new(&home.path(""), |_| None).session_folders();
            folders.retain(|folder| folder.exists());
            let report = home.recorder.import(&folders, Arc::default()).await.unwrap();
            assert!(report.notes.is_empty(), "{agent} in {settings}: {:?}", report.notes);
            let summary = home.session().await.summary().clone();
            assert_eq!((&*summary.agent, summary.unreadable_lines), (agent, 0));
            assert!(home.native().await == files[0].1.as_bytes(), "{agent}");
            assert_eq!(home.recorder.import(&folders, Arc::default()).await.unwrap().records, 0);
        }
    }
}

#[tokio::test]
async fn a_file_that_was_imported_half_written_reads_as_the_whole() {
    for (agent, files) in samples() {
        let (whole, pieces) = (Home::holding(&files).await, Home::new());
        let (name, text) = &files[0];
        for fifth in 1..5 {
            pieces.put(name, &text.as_bytes()[..text.len() * fifth / 5]).await;
        }
        files.iter().for_each(|(name, text)| pieces.write(name, text));
        pieces.import("").await;
        assert_eq!(pieces.story().await, whole.story().await, "{agent}");
        assert_eq!(pieces.commands().await, whole.commands().await, "{agent}");
        let tokens = async |home: &Home| json!(home.list().await[0].recorded_usage);
        assert_eq!(tokens(&pieces).await, tokens(&whole).await, "{agent}");
        assert_eq!(pieces.recorder.verify().await.unwrap().problems, [], "{agent}");
    }
}

#[tokio::test]
async fn a_byte_order_mark_and_crlf_change_nothing() {
    for (agent, files) in samples() {
        let saved = |(name, text): &(String, String)| {
            (name.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n")))
        };
        let saved = Home::holding(&Vec::from_iter(files.iter().map(saved))).await;
        let clean = Home::holding(&files).await;
        assert_eq!(saved.story().await, clean.story().await, "{agent}");
        let facts = async |home: &Home| {
            let own = home.list().await.remove(0);
            (own.title, own.cwd, own.usage)
        };
        assert_eq!(facts(&saved).await, facts(&clean).await, "{agent}");
    }
}

#[tokio::test]
async fn those_that_resume_from_files_get_them_back() {
    for files in
        [cline::sample(), copilot::sample(), droid::sample(), kimi::sample(), qwen::sample()]
    {
        let home = Home::holding(&files).await;
        let restored = restore(&home, home.list().await[0].id.as_str()).await;
        assert_eq!(restored.len(), files.len(), "{restored:?}");
        for (name, text) in files {
            assert_eq!(
                fs::read_to_string(home.path("restored").join(&name)).ok(),
                Some(text),
                "{name}"
            );
        }
    }
}
