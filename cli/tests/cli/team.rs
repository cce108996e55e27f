//! A team's server and database, as people set them up and use them.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use turnseal::store::{IfAbsent, ScratchDatabase};

use crate::support::{FILE, Home, NATIVE_ID, SAMPLE, delta};

/// A process that is killed when dropped.
pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

/// Starts a server, and returns it with its URL.
pub(crate) fn serve(mut command: Command) -> (Running, String) {
    let (mut server, mut url) = (Running(command.spawn().unwrap()), String::new());
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
    assert!(url.starts_with("http"), "{:?}", server.0.stderr.take().map(std::io::read_to_string));
    (server, url[..url.rfind('/').unwrap()].to_owned())
}

pub(crate) fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(120), "never {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Writes `server.crt` for loopback and `server.key` into `folder`, and `ca.crt`, which signed it.
pub(crate) fn certify(folder: &std::path::Path) {
    let [ca_key, key] = [(); 2].map(|()| rcgen::KeyPair::generate().unwrap());
    let mut ca = rcgen::CertificateParams::default();
    ca.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    ca.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let ca = rcgen::CertifiedIssuer::self_signed(ca, ca_key).unwrap();
    let own = rcgen::CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &ca)
        .unwrap();
    for (name, pem) in
        [("ca.crt", ca.pem()), ("server.crt", own.pem()), ("server.key", key.serialize_pem())]
    {
        std::fs::write(folder.join(name), pem).unwrap();
    }
}

fn terminate(process: &mut Running) -> String {
    kill_process(Pid::from_child(&process.0), Signal::TERM).unwrap();
    let said = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    assert!(process.0.wait().unwrap().success(), "{said}");
    said
}

fn printed(Output { status, stdout, stderr }: Output) -> (i32, String) {
    (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn a_team_pushes_and_pulls_over_tls_and_a_rewrite_is_reported() {
    let (hub, laptop, auditor, database) =
        (Home::new(), Home::imported(), Home::new(), ScratchDatabase::new().unwrap());
    let store =
        format!("--store {}", database.as_ref().map_or("store".to_owned(), ScratchDatabase::url));
    let [pusher, reader] = ["push", "read"]
        .map(|role| hub.text(&format!("token create {role}er --role {role} {store}")));
    certify(&hub.path(""));
    let (mut server, url) =
        serve(hub.command(&format!(
            "serve --listen 0 --tls-cert server.crt --tls-key server.key {store}"
        )));
    let call = |home: &Home, args: &str, token: &str| {
        let mut command = home.command(&format!("{args} {url}"));
        printed(
            command
                .env("TURNSEAL_TOKEN", token)
                .env("SSL_CERT_FILE", hub.path("ca.crt"))
                .output()
                .unwrap(),
        )
    };
    let untrusted = printed(
        laptop.command(&format!("push {url}")).env("TURNSEAL_TOKEN", &pusher).output().unwrap(),
    );
    assert!(untrusted.0 == 2 && untrusted.1.contains("certificate"), "{untrusted:?}");

    laptop.text("backup before");
    assert!(laptop.run("append run", &delta("true")).status.success());
    assert!(call(&laptop, "push", &pusher).1.contains("of 2 sessions to https://"));
    assert!(call(&auditor, "pull", &reader).1.contains("of 2 sessions from https://"));
    assert_eq!(auditor.text(&format!("export {NATIVE_ID} --format native")), SAMPLE);
    if let Some(database) = &database {
        until("in the views", || {
            database.query("select owner from turnseal.sessions").unwrap() == [["pusher"]; 2]
        });
    }

    assert!(laptop.run("append run --store before", &delta("false")).status.success());
    laptop.text("checkpoint --force --store before");
    let (status, said) = call(&laptop, "push --store before", &pusher);
    assert!(status == 1 && said.contains("does not extend the one that was witnessed"), "{said}");
    let (status, said) = printed(hub.run(&format!("origins {store}"), ""));
    assert!(status == 1 && said.contains("refused"), "{said}");
    laptop.write(
        "witnessed",
        &hub.text(&format!("origins {} --checkpoint {store}", &said.lines().nth(1).unwrap()[..8])),
    );
    let witness = hub.text(&format!("key {store}"));
    let check = |store| {
        laptop.run(
            &format!("verify --checkpoint witnessed --store {store} --key {}", witness.trim()),
            "",
        )
    };
    assert_eq!([check("store").status.code(), check("before").status.code()], [Some(0), Some(1)]);

    hub.text(&format!("token revoke reader {store}"));
    assert!(call(&auditor, "pull", &reader).1.contains("revoked"));
    let log = terminate(&mut server);
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["level"] == "WARN" && line["token"] == "pusher"), "{log}");
    assert!(lines.last().unwrap()["is_drained"] == true && !log.contains(pusher.trim()), "{log}");
}

#[test]
fn watch_pushes_as_agents_write_and_catches_up_after_being_offline() {
    let (hub, laptop) = (Home::new(), Home::imported());
    laptop.write("token", &format!("\u{feff}{}\r\n", hub.text("token create laptop --role push")));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut watch = Running(
        laptop.start(&format!("watch --push http://127.0.0.1:{port} --token-file token"), ""),
    );
    let mut said = BufReader::new(watch.0.stderr.as_mut().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("will keep trying")));

    let _server = serve(hub.command(&format!("serve --listen {port}")));
    until("caught up", || hub.rows("list").len() == 1);
    let other = |text: &str| text.replace(NATIVE_ID, "71de5000-0000-4000-8000-000000000002");
    laptop.write(format!(".claude/{}", other(FILE)), &other(SAMPLE));
    until("pushed", || hub.rows("list").len() == 2);
    assert!(laptop.run("append last", &delta("word")).status.success());
    terminate(&mut watch);
    assert_eq!(hub.rows("list").len(), 3);
}

#[test]
fn a_server_beyond_this_machine_is_reached_only_with_tls() {
    let home = Home::imported();
    let (status, said) = printed(
        home.command("push http://team.invalid").env("TURNSEAL_TOKEN", "x").output().unwrap(),
    );
    assert!(status == 2 && said.contains("must be https"), "{said}");
    assert_eq!(home.run("push team.invalid", "").status.code(), Some(2));
    assert!(!home.path("team.invalid").exists());
}

#[test]
fn every_command_answers_the_same_on_postgres() {
    let Some(database) = ScratchDatabase::new().unwrap() else { return };
    let commands = [
        "import",
        "list",
        "list -n 1",
        "show ID",
        "activity",
        "commands ID",
        "files",
        "diff ID",
        "audit",
        "search tide",
        "failures",
        "usage --by model",
        "usage --since 2020-01-01",
        "secrets",
        "export ID --format native",
        "export ID --format md",
        "replay ID --speed 0",
        "events ID",
        "fork ID copy",
        "title copy Other",
        "close copy",
        "kv put k 1",
        "kv list",
        "env ID",
        "checkpoint",
        "bundle ID -o one.bundle",
        "verify one.bundle",
        "backup copy",
        "redact ID --record 3 --yes",
        "forget copy --yes",
        "restore ID --to again",
        "repair",
        "verify",
        "doctor",
        "import",
    ];
    let run = |store: &str| {
        let home = Home::new();
        home.write(format!(".claude/{FILE}"), SAMPLE);
        let each = commands.map(|args| {
            let mut command = home.command(&args.replace("ID", NATIVE_ID));
            let output =
                command.env("TURNSEAL_STORE", store).stdin(Stdio::null()).output().unwrap();
            assert!(output.status.code() != Some(2), "{args}: {output:?}");
            (args, output.status.code(), String::from_utf8(output.stdout).unwrap())
        });
        each.into_iter().enumerate().map(|(at, (args, status, text))| {
            // Others print where the store is, keys, or the time.
            (args, status, (1..17).contains(&at).then_some(text))
        })
    };
    run("store")
        .zip(run(&database.url()))
        .for_each(|(local, postgres)| assert_eq!(local, postgres));
}

fn health(url: &str) -> String {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    stream.write_all(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    std::io::read_to_string(stream).unwrap()[9..12].to_owned()
}

#[test]
fn a_push_to_a_stopped_server_says_so_and_gives_up() {
    let (hub, laptop) = (Home::new(), Home::imported());
    let token = hub.text("token create laptop --role push");
    let (server, url) = serve(hub.command("serve --listen 0"));
    let signal = |signal| kill_process(Pid::from_child(&server.0), signal).unwrap();
    let push = || {
        let mut push = laptop.command(&format!("push {url}"));
        printed(push.env("TURNSEAL_TOKEN", &token).env("TURNSEAL_WAIT", "3").output().unwrap())
    };
    signal(Signal::STOP);
    let (status, said) = push();
    assert!(said.starts_with(&format!("note: waiting for the server {url}\n")), "{said}");
    assert!(status == 2 && said.contains("did not answer for 3 s"), "{said}");
    signal(Signal::CONT);
    assert_eq!(push().0, 0);
}

#[test]
fn a_command_on_a_silent_database_says_so_and_gives_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://me@{}/db", silent.local_addr().unwrap());
    let home = Home::new();
    let mut list = home.command(&format!("list --store {url}"));
    let (status, said) = printed(list.env("TURNSEAL_WAIT", "3").output().unwrap());
    assert!(said.starts_with("note: waiting for the database postgres://"), "{said}");
    assert!(status == 2 && said.contains("did not answer for 3 s"), "{said}");
}

#[test]
fn a_push_leaves_the_views_to_a_process_that_holds_them() {
    let Some(database) = ScratchDatabase::new().unwrap() else { return };
    let store = turnseal::store::postgres(&database.url(), IfAbsent::Create).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _stopped = runtime.block_on(store.try_lock("views")).unwrap().unwrap();
    assert!(Home::imported().text(&format!("push {}", database.url())).starts_with("Pushed"));
}

#[test]
fn a_server_is_unhealthy_for_as_long_as_its_disk_is_full() {
    let (home, mount) = (Home::new(), "mkdir -p disk && mount -t tmpfs -o size=20m none disk");
    let unshared = |script: &str| {
        let mut shell = Command::new("unshare");
        shell.args(["--map-root-user", "--mount", "sh", "-c", script]).current_dir(home.path(""));
        shell.env_clear().env("HOME", home.path("")).env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        shell.stdout(Stdio::piped()).stderr(Stdio::piped());
        shell
    };
    if !unshared(mount).output().is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this user cannot mount a tmpfs in a namespace of its own");
    }
    let turnseal = env!("CARGO_BIN_EXE_turnseal");
    let (server, url) = serve(unshared(&format!(
        "{mount} && exec '{turnseal}' serve --listen 0 --store disk/store"
    )));
    let filler = format!("/proc/{}/cwd/disk/filler", server.0.id());
    assert_eq!(health(&url), "200");
    std::fs::write(&filler, vec![0; 20 << 20]).unwrap_err();
    assert_eq!(health(&url), "503");
    std::fs::remove_file(filler).unwrap();
    assert_eq!(health(&url), "200");
}
