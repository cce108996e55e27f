//! Snapshots of a working tree, on a real repository.

use std::sync::Arc;

use turnseal::environment::{Local, Sandbox};
use turnseal::{ChangeKind, Detail, FileChange, Filter, Item, Recorder, Writer};

use crate::environment::Site;
use crate::id;

async fn shell(site: &Site, folder: &str, script: &str) -> String {
    let ran =
        Local::new(site.path(folder)).unwrap().run(&["sh", "-ec", script], None).await.unwrap();
    assert_eq!(ran.exit_code, Some(0), "{script}: {}", ran.stderr);
    ran.stdout
}

/// A writer whose store lies within the working tree, where a rewind must not touch it.
async fn start(site: &Site) -> (Recorder, Writer) {
    let recorder = Recorder::open(site.path("origin/store")).unwrap();
    let mut writer = recorder.lock(&id()).await.unwrap();
    writer
        .keep_snapshots(Arc::new(site.sandbox()), site.path("origin").to_str().unwrap())
        .await
        .unwrap();
    (recorder, writer)
}

async fn run(site: &Site, writer: &mut Writer, script: &str) -> String {
    let mut turn = writer.begin("Go").await.unwrap();
    let id = turn.id().to_owned();
    turn.record(Item::command("call", script)).await.unwrap();
    shell(site, "origin", script).await;
    turn.finish().await.map(|()| id).unwrap()
}

const GIT_STATE: &str = "git ls-files --stage; git branch --all --verbose; git stash list";

#[tokio::test]
async fn a_diff_holds_what_commands_changed_and_applies_to_the_first_state() {
    let site = Site::new();
    shell(
        &site,
        "origin",
        "seq 30 > long; echo old > gone; echo .env > .gitignore; cp -r . ../copy",
    )
    .await;
    let ((recorder, mut writer), before) =
        (start(&site).await, shell(&site, "origin", GIT_STATE).await);
    run(
        &site,
        &mut writer,
        "sed -i.bak s/^2$/two/ long; rm gone long.bak; printf 'a\\r\\nb' > 'né w'; : > empty",
    )
    .await;
    let mut turn = writer.begin("Edit").await.unwrap();
    for (file, text) in [(".env", "A=1"), ("made", "by a tool")] {
        let (path, diff) =
            (site.path("origin").join(file).display().to_string(), Some(format!("+{text}\n")));
        let changes = vec![FileChange { path, change: ChangeKind::Add, moved_to: None, diff }];
        turn.record(Item::new(file, Detail::FileChange { changes }, "")).await.unwrap();
    }
    shell(
        &site,
        "origin",
        "echo A=1 > .env; echo by a tool > made; echo 31 >> long; echo c >> 'né w'",
    )
    .await;
    turn.finish().await.unwrap();
    assert_eq!(shell(&site, "origin", GIT_STATE).await, before);

    let files = recorder.diff(Filter::from(Some("example"))).await.unwrap().files;
    assert!(files.iter().all(|file| file.caveats.is_empty()), "{files:#?}");
    std::fs::write(
        site.path("patch"),
        String::from_iter(files.into_iter().flat_map(|file| file.patch)),
    )
    .unwrap();
    shell(&site, "copy", "git apply ../patch; diff -r -x .git -x store . ../origin").await;
}

#[tokio::test]
async fn a_file_that_is_no_text_is_listed_without_a_patch() {
    let site = Site::new();
    let (recorder, mut writer) = start(&site).await;
    run(&site, &mut writer, "printf '\\0\\1' > a; ln -s a b; rm README; ln -s a README; echo text > z; git init -q inner").await;
    let files = recorder.diff(Filter::from(Some("example"))).await.unwrap().files;
    let listed = Vec::from_iter(files.iter().map(|file| (&*file.path, file.patch.is_some())));
    assert_eq!(listed, [("README", false), ("a", false), ("b", false), ("z", true)]);
}

#[tokio::test]
async fn files_are_rewound_and_forked_with_the_conversation() {
    let site = Site::new();
    let (recorder, mut writer) = start(&site).await;
    run(&site, &mut writer, "echo one > new; echo kept > .gitignore; echo 1 > kept").await;
    let second = run(
        &site,
        &mut writer,
        "echo two > new; rm README; mkdir in; echo x > in/later; echo 2 > kept",
    )
    .await;
    let (fork, before) = ("fork".parse().unwrap(), shell(&site, "origin", GIT_STATE).await);
    recorder.fork("example", None, &fork).await.unwrap();

    shell(&site, "origin", "git gc --quiet --prune=now").await;
    writer.rewind(&second).await.unwrap();
    assert_eq!(
        shell(&site, "origin", "cat README new kept; ls").await,
        "hello\none\n2\nREADME\nkept\nnew\nstore\n"
    );
    assert_eq!(shell(&site, "origin", GIT_STATE).await, before);
    assert!(recorder.verify().await.unwrap().problems.is_empty());

    let [repository, folder] =
        ["origin", "forked"].map(|name| site.path(name).display().to_string());
    let writer = recorder.lock(&fork).await.unwrap();
    writer.check_out_snapshot(Arc::new(site.sandbox()), &repository, &folder).await.unwrap();
    let listing = shell(&site, "forked", "cat new in/later; git status --short").await;
    assert_eq!(listing, "two\nx\n D README\n?? .gitignore\n?? in/\n?? new\n");
}

#[tokio::test]
async fn a_rewind_leaves_what_was_ignored_before_the_turn() {
    let site = Site::new();
    shell(&site, "origin", "echo .env > .gitignore; echo A=1 > .env").await;
    let (_recorder, mut writer) = start(&site).await;
    let turn = run(&site, &mut writer, "echo dist > .gitignore; git add .env; echo x > new").await;
    writer.rewind(&turn).await.unwrap();
    assert_eq!(
        shell(&site, "origin", "cat .env .gitignore; ls").await,
        "A=1\n.env\nREADME\nstore\n"
    );
}

#[tokio::test]
async fn an_edit_in_a_repository_within_the_tree_stays_in_the_diff() {
    let site = Site::new();
    shell(&site, "origin", "git clone --quiet . inner").await;
    let (recorder, mut writer) = start(&site).await;
    let mut turn = writer.begin("Edit").await.unwrap();
    let path = site.path("origin/inner/made").display().to_string();
    std::fs::write(&path, "x\n").unwrap();
    let made =
        FileChange { path, change: ChangeKind::Add, moved_to: None, diff: Some("+x\n".into()) };
    turn.record(Item::new("call", Detail::FileChange { changes: vec![made] }, "")).await.unwrap();
    turn.finish().await.unwrap();
    let files = recorder.diff(Filter::from(Some("example"))).await.unwrap().files;
    assert!(matches!(&files[..], [file] if file.path.ends_with("made")), "{files:#?}");
}
