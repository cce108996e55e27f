//! Erasures as those meet them who hold a key, a team's store or the agents' files.

use crate::proof::assert_reads;
use crate::support::{FILE, Home, SAMPLE};

#[test]
fn a_team_decides_on_an_erasure() {
    let home = Home::imported();
    let mut transcript = home.transcript(&[
        "push ./team",
        "redact --text=--force --yes --by ada --reason tidy",
        "push ./team",
        "erasures --store team",
    ]);
    let listed = home.run("erasures --store team --json", "").stdout;
    let id = serde_json::from_slice::<serde_json::Value>(&listed).unwrap()["id"].clone();
    let id = &id.as_str().unwrap()[..8];
    let steps =
        ["show ID", "refuse ID --by bo", "--all", "accept ID", "accept ID --yes", "show 0x"];
    let steps = steps.map(|step| format!("--store team erasures {}", step.replace("ID", id)));
    transcript += &home.transcript(&steps.each_ref().map(String::as_str));
    transcript += &home.transcript(&["audit --severity high --store team"]);
    assert_reads("team_erasure", &transcript.replace(id, "[id]    "));
}

#[test]
fn a_lost_key_is_replaced_on_record() {
    let home = Home::imported();
    home.write("signed", &home.text("checkpoint"));
    std::fs::remove_dir_all(home.path(".config/turnseal/keys")).unwrap();
    let steps = [
        "checkpoint",
        "forget 71de --yes",
        "key --new --by ada --reason lost",
        "verify --checkpoint signed",
    ];
    assert_reads("lost_key", &home.transcript(&steps));
}

#[test]
fn redact_names_an_agent_s_file_and_masks_it_when_asked() {
    let (home, key) = (Home::new(), format!("ghp_{}", "a1B2c3D4e5F6".repeat(3)));
    let file = format!(".claude/{FILE}");
    home.write(&file, &SAMPLE.replace("24:10", &key));
    home.text("import");
    let steps = [
        "redact --secrets --yes",
        "redact --sources",
        "redact --sources --yes",
        "verify --sources",
        "import",
    ];
    assert_reads("sources", &home.transcript(&steps));
    assert!(!std::fs::read_to_string(home.path(file)).unwrap().contains(&key));
}
