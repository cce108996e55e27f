//! Queries and writers beside a stopped process.

use turnseal::store::{self, IfAbsent};

use super::payload;
use crate::support::*;

#[test]
fn queries_answer_beside_a_stopped_import_and_collector_and_writers_say_what_they_waited_for() {
    let home = Home::imported();
    let (store, runtime) = (
        store::local(home.path("store"), IfAbsent::Fail).unwrap(),
        tokio::runtime::Runtime::new().unwrap(),
    );
    let stopped = ["import", "inbox"].map(|name| runtime.block_on(store.try_lock(name)).unwrap());
    home.run("hook", &payload("s", "tide"));
    let (waiting, import) = ("hooks have left is still waiting", "waiting for another import");
    for (args, status, said) in [
        ("list", 0, waiting),
        ("show 71de", 0, waiting),
        ("export 71de", 0, waiting),
        ("checkpoint", 0, waiting),
        ("bundle 71de", 0, waiting),
        ("commands", 0, "1 file not imported"),
        ("secrets", 2, "1 file not imported"),
        ("import", 2, import),
        ("redact --text tide --yes", 2, "gave up waiting for another process that is storing"),
    ] {
        let output = home.command(args).env("TURNSEAL_WAIT", "0.2").output().unwrap();
        let printed = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(status) && printed.contains(said),
            "{args}: {printed}"
        );
    }
    drop(stopped);
    assert_eq!(home.rows("list").len(), 2);
}
