//! Where sessions are looked for.

use std::path::PathBuf;

use turnseal::AgentFolders;

use crate::support::Home;

fn searched(home: &Home, variables: &[(&str, &str)]) -> Vec<PathBuf> {
    let variable = |name: &str| variables.iter().find(|one| one.0 == name).map(|one| one.1.into());
    AgentFolders::new(&home.path(""), variable).session_folders()
}

#[test]
fn an_agents_other_folders_are_searched_unless_it_has_been_moved() {
    let home = Home::new();
    let others = [".config/claude/projects", ".cache/.gemini/tmp"].map(|name| home.path(name));
    assert!(others.iter().all(|folder| searched(&home, &[]).contains(folder)));
    let moved = searched(&home, &[("CLAUDE_CONFIG_DIR", "/c"), ("GEMINI_CLI_HOME", "/g")]);
    assert!(others.iter().all(|folder| !moved.contains(folder)));
    assert!(moved.contains(&"/g/.cache/.gemini/tmp".into()));
}

#[test]
fn pis_variable_and_setting_add_folders() {
    let home = Home::new();
    home.write(".pi/agent/settings.json", r#"{"sessionDir": "~/set"}"#);
    let found = searched(&home, &[("PI_CODING_AGENT_SESSION_DIR", "~/named")]);
    assert!(
        ["set", "named", ".pi/agent/sessions"].iter().all(|name| found.contains(&home.path(name)))
    );
    // It would be another folder in each project.
    home.write(".pi/agent/settings.json", r#"{"sessionDir": "relative"}"#);
    assert!(!searched(&home, &[]).iter().any(|folder| folder.ends_with("relative")));
}
