//! `blame` and `diff`, held to a real git repository.

use std::fs;

use crate::agents::Agent;
use crate::repository::{COMMON, Repository, text};
use crate::support::{Home, setting};

#[test]
fn blame_survives_rebase_squash_and_rename_and_spares_the_person() {
    let (mut written, mut right) = (0, 0);
    for seed in 0..setting("TURNSEAL_HISTORIES", 4) {
        let mut repo = Repository::new(seed);
        let authors = [None, Some(0), Some(1)];
        for (name, author) in ["a.rs", "b.rs", "c.rs"].into_iter().zip(authors) {
            repo.change(name, author);
        }
        repo.commit();
        repo.git("branch feature");
        for (branch, names) in [("main", &["c.rs"][..]), ("feature", &["a.rs", "b.rs"])] {
            repo.git(&format!("checkout -q {branch}"));
            for _ in 0..15 * names.len() {
                let (name, author) = (repo.rng.choice(names), repo.rng.choice(authors));
                repo.change(name.unwrap(), author.unwrap());
                repo.commit();
            }
        }
        for args in
            ["rebase -q main", "checkout -q main", "merge -q --squash feature", "mv b.rs moved.rs"]
        {
            repo.git(args);
        }
        repo.commit();
        let moved = repo.files.remove("b.rs").unwrap();
        repo.files.insert("moved.rs".to_owned(), moved);
        authors.into_iter().for_each(|author| repo.change("moved.rs", author));
        repo.import();

        for (name, file) in &repo.files {
            let rows = repo.home.rows(&format!("blame app/{name}"));
            assert_eq!(rows.len(), file.len());
            for (row, (line, prompt)) in rows.iter().zip(file) {
                let (named, is_common) = (row["prompt"].as_str(), COMMON.contains(&line.as_str()));
                assert!(prompt.is_some() || named.is_none(), "seed {seed}, {name}: {row}");
                written += u32::from(prompt.is_some() && !is_common);
                right += u32::from(prompt.is_some() && !is_common && named == prompt.as_deref());
            }
        }
    }
    println!("{right} of {written} lines");
    assert!(written > 100 && right * 100 >= written * 95, "{right} of {written}");
}

#[test]
fn a_patch_turns_the_files_before_a_session_into_those_after() {
    for seed in 0..setting("TURNSEAL_HISTORIES", 4) {
        for (agent, old) in [(0, "old é.rs"), (1, "new.rs")] {
            let mut repo = Repository::new(seed);
            repo.change("old é.rs", None);
            repo.commit();
            for _ in 0..12 {
                let name = repo.rng.choice([old, "src/new.rs"]).unwrap();
                repo.change(name, Some(agent));
            }
            repo.agents[agent].save(&repo.home);
            repo.home.text("import");
            repo.home.write("patch", &repo.home.text(&format!("diff {}", repo.agents[agent].id)));
            ["reset -q --hard", "clean -qfd", "apply ../patch"]
                .iter()
                .for_each(|args| repo.git(args));
            for (name, file) in &repo.files {
                let found = fs::read_to_string(repo.home.path("app").join(name)).unwrap();
                assert_eq!(found, text(file), "seed {seed}, {name}");
            }
        }
    }
}

#[test]
fn diff_says_where_the_record_does_not_suffice() {
    let (home, mut codex) = (Home::new(), Agent::codex(1, "/app"));
    codex.prompt("Tidy up").create("new.txt", "one\n").edit("old.txt", &["a", "b"], 1..2, &["c"]);
    codex.patch("*** Delete File: gone.txt\n").create("/etc/motd", "hi\n");
    codex
        .run("cat > notes.txt <<'EOF'\nkept\nEOF", "")
        .run("sed -i s/a/b/ other.txt", "")
        .save(&home);
    home.text("import");
    insta::assert_snapshot!(home.transcript(&[
        "diff 00000001",
        "diff 00000001 --stat",
        "blame nowhere.txt"
    ]));
}

#[test]
fn a_diff_tells_of_what_commands_did_to_files() {
    let (home, mut claude) = (Home::new(), Agent::claude(1, "/app"));
    claude.prompt("Go").create("tmp/a", "x\n").create("b", "on\n").create("kept", "x\n");
    claude.run("rm -r tmp; sed -i s/on/off/ b db.ini; echo > /tmp/log", "").save(&home);
    home.text("import");
    let files = home.rows("diff 00000001")[0]["files"].clone();
    let each = files.as_array().unwrap().iter();
    let each = each.map(|f| format!("{} {} {}", f["path"], f["caveats"], f["patch"].is_string()));
    let told = Vec::from_iter(each).join(", ").replace('"', "");
    assert_eq!(told, "b [by_command] false, db.ini [by_command] false, kept [] true");
}

#[test]
fn cat_gives_a_file_as_it_stood_or_says_that_the_record_cannot_tell() {
    let (home, mut codex) = (Home::new(), Agent::codex(1, "/app"));
    codex.prompt("Go").create("a", "one\ntwo\n").edit("a", &["one", "two"], 1..2, &["three"]);
    codex
        .edit("old", &["x", "y"], 1..2, &["z"])
        .create("sed", "on\n")
        .run("sed -i s/on/off/ sed", "");
    codex
        .create("src/b.py", "b=1\n")
        .run("black src/", "")
        .create("from", "moved\n")
        .run("make test", "");
    codex.patch("*** Update File: from\n*** Move to: to\n@@\n-moved\n+here\n").save(&home);
    home.text("import");
    let cat = |args: &str| {
        let output = home.run(&format!("cat 00000001 {args}"), "");
        assert_eq!(
            output.status.code(),
            Some(i32::from(output.stdout.is_empty())),
            "{args}: {output:?}"
        );
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let second = home.rows("files 00000001")[1]["seq"].as_u64().unwrap();
    let earlier = [second - 1, second, second + 1].map(|seq| cat(&format!("/app/a --at {seq}")));
    assert_eq!(earlier, ["one\ntwo\n", "one\ntwo\n", "one\nthree\n"]);
    assert_eq!([cat("a"), cat("to")], ["one\nthree\n", "here\n"]);
    for (file, cause) in [
        ("a --at 2", "had not written"),
        ("old", "does not show all"),
        ("sed", "may have changed"),
        ("src/b.py", "may have changed"),
        ("from", "deleted or moved"),
    ] {
        assert!(cat(file).contains(cause), "{file}: {}", cat(file));
    }
}
