//! Sandboxes, in which checkouts are made and setup commands run.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use async_trait::async_trait;
use tokio::fs;
use turnseal_core::environment::{checkout_under, contained, directory_name, parent_of, same_slug};
use turnseal_core::js;
use turnseal_platform::ProcessGroup;

use crate::{Error, Result};

/// git sets these variables for hooks. If inherited, they would point git at the hook's repository.
const GIT_PLACES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

const STORE: &str = "TURNSEAL_STORE";
/// How much is kept of each of a program's outputs. As JSON, that much always fits in a record.
pub(super) const OUTPUT_BYTES_MAX: usize = 16 << 20;

/// A machine, container or folder. Paths are its own, and are never pasted into a shell line.
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// The folder that holds the checkouts, if it is known without asking.
    fn working_directory(&self) -> Option<&str>;

    /// Whether it is this machine, where a checkout must not lead out of that folder.
    fn is_local(&self) -> bool {
        false
    }

    /// Runs a program to its end, in `cwd` or else where the sandbox starts.
    async fn run(&self, argv: &[&str], cwd: Option<&str>) -> io::Result<Ran>;

    /// Like [`Sandbox::run`], with environment variables that must not show among a process's
    /// arguments or stay in a file.
    ///
    /// Unless it is overridden, they pass through a private temporary folder, which is removed
    /// before the program starts.
    async fn run_with_secrets(
        &self,
        argv: &[&str],
        cwd: Option<&str>,
        secrets: &[(&str, &str)],
    ) -> io::Result<Ran> {
        if secrets.is_empty() {
            return self.run(argv, cwd).await;
        }
        let made = self.run(&["mktemp", "-d"], None).await?;
        if !made.succeeded() {
            return Err(io::Error::other(format!("mktemp: {}", made.complaint())));
        }
        let file = format!("{}/secrets", made.stdout.trim_end());
        let export = |(name, value): &(&str, &str)| {
            format!("export {name}='{}'\n", value.replace('\'', r"'\''"))
        };
        self.write(&file, &secrets.iter().map(export).collect::<String>()).await?;
        let start = r#". "$0" && rm "$0" && rmdir "${0%/*}" && exec "$@""#;
        let ran = self.run(&[&["sh", "-c", start, &file], argv].concat(), cwd).await;
        self.remove(&file).await.and(ran)
    }

    /// A path with its links resolved, or `None` if nothing is there.
    async fn real_path(&self, path: &str) -> io::Result<Option<String>>;

    /// A file's text.
    async fn read(&self, path: &str) -> io::Result<String>;

    /// Replaces a file, creating its folder, through `<path>.tmp` and a rename.
    async fn write(&self, path: &str, text: &str) -> io::Result<()>;

    /// Removes a file if it exists.
    async fn remove(&self, path: &str) -> io::Result<()>;
}

/// How a program ended.
#[derive(Clone, Debug, Default)]
pub struct Ran {
    /// Its exit status, unless a signal ended it.
    pub exit_code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Ran {
    const COMPLAINT_LINES: usize = 5;

    pub(super) fn succeeded(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// The exit status and the last lines of output, for an error message.
    pub(super) fn complaint(&self) -> String {
        let status = self
            .exit_code
            .map_or_else(|| "it was killed".to_owned(), |code| format!("exit status {code}"));
        let lines: Vec<&str> =
            if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr }
                .trim()
                .lines()
                .collect();
        [&[&*status], &lines[lines.len().saturating_sub(Self::COMPLAINT_LINES)..]]
            .concat()
            .join("; ")
    }
}

/// A folder on this machine. It isolates nothing: commands run as this process's user.
///
/// A program is killed with all that it started if its future is dropped, or this process dies.
/// What it leaves running when it ends goes on. Of an output over 16 MiB, the middle is replaced
/// by a line that says so.
#[derive(Clone, Debug)]
pub struct Local(String);

impl Local {
    /// The sandbox in `folder`, which is created if need be.
    pub fn new(folder: impl AsRef<Path>) -> Result<Self> {
        let (folder, failed) = (folder.as_ref(), Error::file(folder.as_ref()));
        let real = std::fs::create_dir_all(folder)
            .and_then(|()| turnseal_platform::real_path(folder))
            .map_err(&failed)?;
        real.into_os_string()
            .into_string()
            .map(Self)
            .map_err(|_| failed(io::Error::other("its path is not UTF-8")))
    }
}

#[async_trait]
impl Sandbox for Local {
    fn working_directory(&self) -> Option<&str> {
        Some(&self.0)
    }

    fn is_local(&self) -> bool {
        true
    }

    async fn run(&self, argv: &[&str], cwd: Option<&str>) -> io::Result<Ran> {
        self.run_with_secrets(argv, cwd, &[]).await
    }

    async fn run_with_secrets(
        &self,
        argv: &[&str],
        cwd: Option<&str>,
        secrets: &[(&str, &str)],
    ) -> io::Result<Ran> {
        let (program, args) = argv.split_first().ok_or(ErrorKind::InvalidInput)?;
        // Files, not pipes: a setup command may leave a server running that keeps them open.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = turnseal_platform::command(program);
        command.args(args).current_dir(cwd.unwrap_or(&self.0)).env("GIT_TERMINAL_PROMPT", "0");
        for name in GIT_PLACES {
            command.env_remove(name);
        }
        // A store's URL can hold a password.
        if std::env::var(STORE).is_ok_and(|store| store.contains("://")) {
            command.env_remove(STORE);
        }
        command.envs(secrets.iter().copied());
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        // git stays with a terminal, where ssh may ask for a passphrase. Its helpers end with it.
        let keeps_terminal = *program == "git" && std::fs::File::open("/dev/tty").is_ok();
        let errors = stderr.try_clone()?.into();
        let mut group =
            (!keeps_terminal).then(|| ProcessGroup::around(&mut command, errors)).transpose()?;
        let mut child =
            tokio::process::Command::from(command).kill_on_drop(group.is_none()).spawn()?;
        group.iter_mut().for_each(|group| group.started(child.id()));
        let status = child.wait().await?;
        group.into_iter().for_each(ProcessGroup::release);
        Ok(Ran { exit_code: status.code(), stdout: output(stdout)?, stderr: output(stderr)? })
    }

    async fn real_path(&self, path: &str) -> io::Result<Option<String>> {
        let owned = path.to_owned();
        match tokio::task::spawn_blocking(|| turnseal_platform::real_path(owned)).await? {
            Ok(real) => Ok(Some(real.to_string_lossy().into_owned())),
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    && fs::symlink_metadata(path).await.is_ok() =>
            {
                Err(io::Error::other("it is a link that leads nowhere"))
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    async fn read(&self, path: &str) -> io::Result<String> {
        fs::read_to_string(path).await
    }

    async fn write(&self, path: &str, text: &str) -> io::Result<()> {
        let (target, temporary) = (PathBuf::from(path), format!("{path}.tmp"));
        fs::create_dir_all(target.parent().unwrap_or(&target)).await?;
        // A file of that name may be a link, which the write would follow.
        self.remove(&temporary).await?;
        fs::write(&temporary, text).await?;
        fs::rename(temporary, target).await
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        match fs::remove_file(path).await {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(())
            }
            removed => removed,
        }
    }
}

/// A program's output. Past the limit, a line in its middle says how much is left out.
fn output(mut file: std::fs::File) -> io::Result<String> {
    use std::io::{Read, Seek, SeekFrom};
    let (mut bytes, len, limit) = (Vec::new(), file.metadata()?.len(), OUTPUT_BYTES_MAX as u64);
    file.rewind()?;
    (&mut file).take(limit / 2).read_to_end(&mut bytes)?;
    if len > limit {
        bytes.extend(format!("\n[{} bytes are left out]\n", len - limit).bytes());
        file.seek(SeekFrom::Start(len - limit / 2))?;
    }
    file.take(limit / 2).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Finds the folder of a session's own repository, and remembers it. Others lie beside it.
#[derive(Clone, Debug)]
pub struct Workdir {
    own: String,
    known: Option<String>,
}

impl Workdir {
    /// For the session whose own repository is `own`.
    pub fn new(own: impl Into<String>) -> Self {
        Self { own: own.into(), known: None }
    }

    /// The own repository's folder, if it has been found. This never touches a sandbox.
    pub fn known(&self) -> Option<&str> {
        self.known.as_deref()
    }

    /// The folder of `slug`. A sandbox that does not declare its folder is asked once, with `pwd`.
    pub async fn resolve(&mut self, sandbox: &dyn Sandbox, slug: &str) -> Result<String> {
        let own = match self.known.take() {
            Some(known) => known,
            None => match sandbox.working_directory().filter(|folder| !folder.is_empty()) {
                Some(folder) if sandbox.is_local() => {
                    contained(folder, &[&directory_name(&self.own)])?
                }
                Some(folder) if folder.starts_with('/') => checkout_under(folder, &self.own),
                _ => checkout_under(&probe(sandbox).await?, &self.own),
            },
        };
        let own = self.known.insert(own);
        Ok(if same_slug(slug, &self.own) {
            own.clone()
        } else {
            checkout_under(parent_of(own), slug)
        })
    }
}

async fn probe(sandbox: &dyn Sandbox) -> Result<String> {
    let failed = |cause| Error::Sandbox { action: "find the working directory".to_owned(), cause };
    let ran = sandbox.run(&["pwd"], None).await.map_err(|cause| failed(cause.to_string()))?;
    let answer = js::trim(js::trim(&ran.stdout).rsplit('\n').next().unwrap_or(""));
    if ran.succeeded() && answer.starts_with('/') {
        Ok(answer.to_owned())
    } else {
        Err(failed(ran.complaint()))
    }
}
