//! The hooks' inbox, in each state that a stopped or killed process can leave it in.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use turnseal::Error;
use turnseal::live::Inbox;
use turnseal::store::Error as StoreError;

use crate::support::Home;

fn payload(number: usize) -> String {
    json!({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": number.to_string()})
        .to_string()
}

async fn stored(home: &Home) -> Vec<usize> {
    let page = home.recorder.session("s").await.unwrap().turns(0..usize::MAX).await.unwrap();
    let items = page.turns.into_iter().flat_map(|turn| turn.items);
    items.map(|entry| entry.item.text.parse().unwrap()).collect()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()));
    files.sort();
    files
}

#[tokio::test]
async fn a_batch_is_stored_once_whatever_a_crash_leaves_of_it() {
    for left in 0..8 {
        let home = Home::new();
        let (inbox, folder) = (Inbox::of_store(home.path("store")), home.path("store/inbox"));
        let held = |number: usize| {
            home.write(&format!("store/inbox/held-0.{number}"), format!("5 {}\n", payload(number)))
        };
        // The collector died before it had put the last payload in its batch.
        (0..3).for_each(held);
        inbox.put(payload(3).as_bytes()).unwrap();
        assert_eq!(home.recorder.collect(&inbox, None).await.unwrap(), 4);

        // The next died while it removed the batch.
        (0..3).filter(|number| left >> number & 1 == 1).for_each(held);
        inbox.put(payload(4).as_bytes()).unwrap();
        home.recorder.collect(&inbox, None).await.unwrap();
        assert_eq!((stored(&home).await, files_in(&folder)), (vec![0, 1, 2, 3, 4], vec![]));
    }
}

#[tokio::test]
async fn a_killed_hook_leaves_nothing_behind() {
    let home = Home::new();
    let inbox = Inbox::of_store(home.path("store"));
    for text in ["", "5 {\"prompt\": \"private"] {
        home.write("store/inbox/draft-killed", text);
        assert_eq!(home.recorder.collect(&inbox, None).await.unwrap(), 0);
        assert_eq!(files_in(&home.path("store/inbox")), Vec::<PathBuf>::new());
    }
}

#[tokio::test]
async fn payloads_keep_their_order_while_they_are_collected_and_their_drafts_removed() {
    const COUNT: usize = 200;
    let (home, mut is_done) = (Home::new(), false);
    let (inbox, folder) = (Inbox::of_store(home.path("store")), home.path("store/inbox"));
    fs::create_dir_all(&folder).unwrap();
    let hook = inbox.clone();
    let hooks = std::thread::spawn(move || {
        (0..COUNT).for_each(|number| hook.put(payload(number).as_bytes()).unwrap())
    });
    while !is_done {
        is_done = hooks.is_finished();
        // As a collector does to the draft of a hook that is stopped.
        for file in (0..20).flat_map(|_| files_in(&folder)) {
            if file.file_name().unwrap().to_str().unwrap().starts_with("draft-") {
                drop(fs::remove_file(file));
            }
        }
        home.recorder.collect(&inbox, None).await.unwrap();
    }
    hooks.join().unwrap();
    assert_eq!(stored(&home).await, Vec::from_iter(0..COUNT));
}

#[tokio::test]
async fn what_an_earlier_release_left_or_is_writing_is_stored_once() {
    let home = Home::new();
    let (inbox, line) = (Inbox::of_store(home.path("store")), |n| format!("\n5 {}\n", payload(n)));
    for _ in 0..2 {
        home.write("store/inbox/taken-1", line(0) + "\n5 {\"torn" + &line(1));
        home.recorder.collect(&inbox, None).await.unwrap();
    }

    // Its hook is stopped with the file locked.
    home.write("store/inbox/hooks", line(3));
    let mut stopped =
        File::options().read(true).append(true).open(home.path("store/inbox/hooks")).unwrap();
    stopped.lock().unwrap();
    inbox.put(payload(2).as_bytes()).unwrap();
    let refused = home.recorder.collect(&inbox, None).await;
    assert!(matches!(refused, Err(Error::Store(StoreError::Busy { .. }))), "{refused:?}");
    assert_eq!((stored(&home).await, inbox.is_waiting()), (vec![0, 1, 2], true));

    stopped.write_all(line(4).as_bytes()).unwrap();
    // Wine unlocks, and reports an error.
    let _ = stopped.unlock();
    drop(stopped);
    home.recorder.collect(&inbox, None).await.unwrap();
    assert_eq!((stored(&home).await, inbox.is_waiting()), (vec![0, 1, 2, 3, 4], false));
}
