//! A repository behind a token, served by git's plain HTTP protocol on loopback.
#![cfg(unix)]

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Mutex;

use async_trait::async_trait;
use serde_json::json;
use turnseal::environment::{Local, Ran, Sandbox, Workspace};

use crate::environment::Site;
use crate::start;

/// Serves `origin` to those who send `basic`, and returns its URL without the scheme.
fn serve(site: &Site, basic: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, folder) = (listener.local_addr().unwrap(), site.path("origin/.git"));
    shell(site, "git -C origin update-server-info");
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let path = request[0].split([' ', '?']).nth(1).unwrap().trim_start_matches("/o/a/");
            let (status, body) = match std::fs::read(folder.join(path)) {
                _ if !request.contains(&format!("Authorization: Basic {basic}")) => {
                    ("401 Unauthorized\r\nWWW-Authenticate: Basic", Vec::new())
                }
                Ok(body) => ("200 OK", body),
                Err(_) => ("404 Not Found", Vec::new()),
            };
            let head = format!("HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    format!("{address}/o/a")
}

fn shell(site: &Site, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(&site.0).env("HOME", site.0.path());
    String::from_utf8(shell.output().unwrap().stdout).unwrap()
}

/// A sandbox with its own home folder. It logs each argument, and uses the default `run_with_secrets`.
struct Hosted {
    local: Local,
    home: String,
    arguments: Mutex<String>,
}

#[async_trait]
impl Sandbox for Hosted {
    fn working_directory(&self) -> Option<&str> {
        self.local.working_directory()
    }

    async fn run(&self, argv: &[&str], cwd: Option<&str>) -> io::Result<Ran> {
        self.arguments.lock().unwrap().push_str(&argv.join(" "));
        let path = format!("PATH={}", std::env::var("PATH").unwrap());
        let (home, temporary) = (format!("HOME={}", self.home), format!("TMPDIR={}", self.home));
        let clean = ["env", "-i", "GIT_TERMINAL_PROMPT=0", &path, &home, &temporary];
        self.local.run(&[&clean, argv].concat(), cwd).await
    }

    async fn real_path(&self, path: &str) -> io::Result<Option<String>> {
        self.local.real_path(path).await
    }

    async fn read(&self, path: &str) -> io::Result<String> {
        self.local.read(path).await
    }

    async fn write(&self, path: &str, text: &str) -> io::Result<()> {
        self.local.write(path, text).await
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        self.local.remove(path).await
    }
}

fn hosted(site: &Site) -> Hosted {
    shell(site, "git config --global credential.helper store");
    let (local, home) = (Local::new(site.path("box")).unwrap(), site.path(""));
    Hosted { local, home: home.display().to_string(), arguments: Mutex::default() }
}

async fn prepare(sandbox: &dyn Sandbox, url: String) -> turnseal::Result<()> {
    let workspace = json!({"repositories": [{"slug": "o/a", "url": url}]});
    let workspace: Workspace = serde_json::from_value(workspace).unwrap();
    assert!(!format!("{workspace:?}").contains("s3cret"));
    start().await.1.prepare(sandbox, &workspace).await.map(drop)
}

#[tokio::test]
async fn a_token_fetches_and_is_in_no_file_argument_or_error() {
    for (userinfo, basic) in [("x:s3cret%27%40", "eDpzM2NyZXQnQA=="), ("s3cret", "czNjcmV0Og==")] {
        let site = Site::new();
        let (place, sandbox) = (serve(&site, basic), hosted(&site));
        prepare(&sandbox, format!("http://{userinfo}@{place}")).await.unwrap();
        shell(
            &site,
            "cd origin; echo again > README; git -c user.name=t -c user.email=t@t commit -am 2; git update-server-info",
        );
        prepare(&sandbox, format!("http://{userinfo}@{place}")).await.unwrap();
        assert_eq!(site.read("box/a/README"), "again\n");

        let refusal =
            prepare(&sandbox, format!("http://{userinfo}-old@{place}")).await.unwrap_err();
        assert!(!refusal.to_string().contains("s3cret"), "{refusal}");
        assert!(!sandbox.arguments.lock().unwrap().contains("s3cret"));
        assert_eq!(shell(&site, "grep -rl s3cret ."), "");
    }
}

#[tokio::test]
async fn a_user_name_alone_still_gets_its_password_from_a_helper() {
    let site = Site::new();
    let (place, sandbox) = (serve(&site, "bWU6cHc="), hosted(&site));
    let host = place.trim_end_matches("/o/a");
    shell(
        &site,
        &format!("printf 'http://you:no@{host}\\nhttp://me:pw@{host}\\n' > .git-credentials"),
    );
    prepare(&sandbox, format!("http://me@{place}")).await.unwrap();
    assert_eq!(site.read("box/a/README"), "hello\n");
}

#[tokio::test]
async fn a_checkout_that_holds_a_token_is_cleaned_even_if_the_fetch_fails() {
    let site = Site::new();
    let (place, sandbox) = (serve(&site, "eDpzM2NyZXQ="), hosted(&site));
    let old = format!("http://x:s3cret@{place}");
    let script = format!(
        "git -c credential.helper= clone {old} box/a; cd box/a; git config submodule.b.url {old}-b
        mkdir -p .git/modules/b/logs; git config -f .git/modules/b/config remote.origin.url {old}-b
        echo 'pull {old}: done' | tee .git/modules/b/logs/HEAD .git/FETCH_HEAD"
    );
    shell(&site, &script);
    assert_eq!(shell(&site, "grep -rl s3cret .").lines().count(), 4);
    prepare(&sandbox, format!("http://x:expired@{place}")).await.unwrap_err();
    assert_eq!(shell(&site, "grep -rl s3cret ."), "");
    assert_eq!(shell(&site, "git -C box/a config submodule.b.url"), format!("http://{place}-b\n"));
    prepare(&sandbox, old).await.unwrap();
}

#[tokio::test]
async fn the_local_sandbox_hands_secrets_over_in_the_environment() {
    let site = Site::new();
    let sandbox = Local::new(site.path("box")).unwrap();
    let ran = sandbox.run_with_secrets(&["printenv", "A"], None, &[("A", "b'c")]).await;
    assert_eq!(ran.unwrap().stdout, "b'c\n");
}
