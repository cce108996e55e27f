//! Forwards signals to a recorded agent exactly once, and exits as the agent did.
//!
//! The agent stays in this process's group, so a signal from the terminal or to the group reaches
//! it directly. Only a signal sent to this process alone must be forwarded. A process cannot tell
//! the two apart, so it keeps an idle sentinel process in the group: if that has died, the group
//! got the signal.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::{Handle, Signals};
use tokio::signal::unix::{self, SignalKind};

const STOPPING: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

/// Forwards signals to the agent until it is stopped.
pub struct Forwarder(Option<(Handle, JoinHandle<bool>)>);

impl Forwarder {
    /// Start it after the agent, which then inherits the signals that were ignored here.
    pub fn start(agent: u32) -> Self {
        survive_size_limit();
        let start = |mut signals: Signals| {
            let (handle, mut sentinel) = (signals.handle(), Sentinel::start());
            let forward = move || {
                let mut was_stopped = false;
                while let Some(signal) = signals.forever().next() {
                    let (shared, mut due) =
                        (sentinel.as_mut().and_then(Sentinel::end), vec![signal]);
                    if shared.is_some() {
                        sentinel = Sentinel::start();
                        // A repeat that came while no sentinel ran is assumed to have had the same
                        // target.
                        due.extend(signals.pending());
                    }
                    was_stopped |= due.iter().any(|signal| STOPPING.contains(signal));
                    let own = due.into_iter().filter(|signal| Some(*signal) != shared);
                    for signal in own.filter_map(Signal::from_named_raw) {
                        let _ =
                            Pid::from_raw(agent as i32).map(|agent| kill_process(agent, signal));
                    }
                }
                was_stopped || signals.pending().any(|signal| STOPPING.contains(&signal))
            };
            (handle, std::thread::spawn(forward))
        };
        Self(Signals::new(STOPPING.into_iter().chain([SIGUSR1, SIGUSR2])).ok().map(start))
    }

    /// Returns whether a signal to stop had come.
    pub fn stop(self) -> bool {
        self.0.is_some_and(|(handle, thread)| {
            handle.close();
            thread.join().unwrap_or(false)
        })
    }
}

/// A command that runs this program as `cat`. Given the argument `copy-input`, the program must
/// call [`copy_input`].
pub fn copier() -> Option<Command> {
    let mut command = Command::new(std::env::current_exe().ok()?);
    command.arg("copy-input").stderr(Stdio::null());
    Some(command)
}

/// Catches SIGXFSZ, so that a file size limit fails the write instead of killing this process.
fn survive_size_limit() {
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

struct Sentinel(Child);

impl Sentinel {
    fn start() -> Option<Self> {
        copier()?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok().map(Self)
    }

    /// The signal that killed the sentinel, if any. With a fatal signal pending, it cannot echo.
    fn end(&mut self) -> Option<i32> {
        let (input, output) = self.0.stdin.as_mut().zip(self.0.stdout.as_mut())?;
        input.write_all(b"\n").and_then(|()| output.read_exact(&mut [0])).err()?;
        Some(self.0.wait().ok().and_then(of).unwrap_or(0))
    }
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Copies standard input to standard output until the input ends.
pub fn copy_input() {
    // SIGQUIT would leave a core dump.
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Core,
        rustix::process::Rlimit { current: Some(0), maximum: Some(0) },
    );
    let mut buffer = vec![0; 64 << 10];
    while let Ok(read @ 1..) = io::stdin().read(&mut buffer)
        && io::stdout().write_all(&buffer[..read]).and_then(|()| io::stdout().flush()).is_ok()
    {}
}

/// Catches the signals that would stop this process, and records that one came.
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Installs the handlers.
    pub fn listen() -> io::Result<Self> {
        survive_size_limit();
        let flag = Arc::<AtomicBool>::default();
        STOPPING
            .into_iter()
            .try_for_each(|signal| signal_hook::flag::register(signal, flag.clone()).map(drop))?;
        Ok(Self(flag))
    }

    /// Whether such a signal has come.
    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The signal that ended a process.
pub fn of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Exits with the same status or signal as another process.
pub fn end_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

/// Receives SIGINT and SIGTERM, which then no longer end this process.
pub struct Shutdown([unix::Signal; 2]);

impl Shutdown {
    /// Begins to listen, within a tokio runtime.
    pub fn listen() -> io::Result<Self> {
        Ok(Self([unix::signal(SignalKind::interrupt())?, unix::signal(SignalKind::terminate())?]))
    }

    /// Waits for the next signal.
    pub async fn asked(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
