//! Ctrl-C on Windows. The console sends it to the agent too, so nothing is passed on.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::windows::{CtrlC, ctrl_c};

/// Keeps Ctrl-C from ending this process before the agent.
pub struct Forwarder(Option<Stop>);

impl Forwarder {
    /// Start it after the agent.
    pub fn start(_agent: u32) -> Self {
        Self(Stop::listen().ok())
    }

    /// Returns whether Ctrl-C had come.
    pub fn stop(self) -> bool {
        self.0.is_some_and(|stop| stop.has_come())
    }
}

/// A command that runs this program as `cat`. Given the argument `copy-input`, the program must
/// call [`copy_input`].
pub fn copier() -> Option<Command> {
    let mut command = Command::new(std::env::current_exe().ok()?);
    command.arg("copy-input").stderr(Stdio::null());
    Some(command)
}

/// Copies standard input to standard output until the input ends.
pub fn copy_input() {
    let _ = io::copy(&mut io::stdin(), &mut io::stdout());
}

/// Catches Ctrl-C, and records that it came.
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Installs the handler. Call it within a tokio runtime.
    pub fn listen() -> io::Result<Self> {
        let (flag, mut shutdown) = (Arc::<AtomicBool>::default(), Shutdown::listen()?);
        let noted = flag.clone();
        tokio::spawn(async move {
            shutdown.asked().await;
            noted.store(true, Ordering::Relaxed);
        });
        Ok(Self(flag))
    }

    /// Whether it has come.
    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// No signal ends a process here.
pub fn of(_status: ExitStatus) -> Option<i32> {
    None
}

/// Exits with the same status as another process.
pub fn end_as(status: ExitStatus) -> ! {
    std::process::exit(status.code().unwrap_or(1))
}

/// Receives Ctrl-C, which then no longer ends this process.
pub struct Shutdown(CtrlC);

impl Shutdown {
    /// Begins to listen, within a tokio runtime.
    pub fn listen() -> io::Result<Self> {
        ctrl_c().map(Self)
    }

    /// Waits for the next Ctrl-C.
    pub async fn asked(&mut self) {
        self.0.recv().await;
    }
}
