//! Copies bytes between an agent and its client, and queues a copy of them for the recorder.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::Notify;
use turnseal::Timestamp;
use turnseal::live::Side;

/// With this much unrecorded, the agent waits for the store, but no longer than this.
const BACKLOG: (usize, Duration) = (64 << 20, Duration::from_secs(5));
const TICK: Duration = Duration::from_millis(1);

type Piece = (Side, Timestamp, Vec<u8>);

/// Bytes that have been forwarded but not yet recorded.
#[derive(Clone, Default)]
pub(crate) struct Backlog(Arc<(Mutex<Queue>, Condvar, Notify)>);

#[derive(Default)]
struct Queue {
    pieces: Vec<Piece>,
    bytes: usize,
    taken: u64,
    is_closed: bool,
    has_overflowed: bool,
}

impl Backlog {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn put(&self, side: Side, bytes: &[u8]) {
        let at = SystemTime::now().into();
        let is_full = |queue: &mut Queue| queue.bytes > BACKLOG.0 && !queue.is_closed;
        let waited = self.0.1.wait_timeout_while(self.queue(), BACKLOG.1, is_full);
        let (mut queue, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            (queue.is_closed, queue.has_overflowed) = (true, true);
        } else if !queue.is_closed {
            queue.bytes += bytes.len();
            queue.pieces.push((side, at, bytes.to_vec()));
        }
        self.0.2.notify_one();
    }

    /// Waits for pieces; `None` means that there will be no more.
    pub(crate) async fn take(&self) -> Option<Vec<Piece>> {
        loop {
            {
                let mut queue = self.queue();
                (queue.bytes, queue.taken) = (0, queue.taken + 1);
                self.0.1.notify_all();
                if !queue.pieces.is_empty() || queue.is_closed {
                    return Some(std::mem::take(&mut queue.pieces))
                        .filter(|pieces| !pieces.is_empty());
                }
            }
            self.0.2.notified().await;
        }
    }

    /// How often the recorder has come for more.
    pub(crate) fn taken(&self) -> u64 {
        self.queue().taken
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.queue().has_overflowed
    }

    /// Takes no more pieces.
    pub(crate) fn close(&self) {
        self.queue().is_closed = true;
        self.0.1.notify_all();
        self.0.2.notify_one();
    }

    /// Takes no more, and drops those that it has.
    pub(crate) fn abandon(&self) {
        self.close();
        self.queue().pieces = Vec::new();
    }
}

/// A thread that copies until either end closes, and then closes the other.
pub(crate) struct Passage {
    /// It ends with the error of a write.
    thread: JoinHandle<io::Result<()>>,
    /// Odd while it waits for bytes.
    steps: Arc<AtomicU64>,
}

impl Passage {
    pub(crate) fn start(
        side: Side,
        mut from: impl Read + Send + 'static,
        mut to: impl Write + Send + 'static,
        backlog: &Backlog,
    ) -> Self {
        let (backlog, steps) = (backlog.clone(), Arc::<AtomicU64>::default());
        let counter = steps.clone();
        let thread = std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            loop {
                counter.fetch_add(1, Ordering::Relaxed);
                let Ok(read @ 1..) = patiently(|| from.read(&mut buffer)) else { return Ok(()) };
                counter.fetch_add(1, Ordering::Relaxed);
                // A request is on record before its reply can be.
                backlog.put(side, &buffer[..read]);
                let mut rest = &buffer[..read];
                while !rest.is_empty() {
                    match patiently(|| to.write(rest))? {
                        0 => return Err(ErrorKind::WriteZero.into()),
                        written => rest = &rest[written..],
                    }
                }
                patiently(|| to.flush())?;
            }
        });
        Self { thread, steps }
    }

    /// Waits for the thread to end. Once `is_over` holds, it gives up when the thread has been idle
    /// for `patience` in all. A closed pipe is no error.
    pub(crate) fn wait(self, is_over: impl Fn() -> bool, patience: Duration) -> io::Result<()> {
        let mut waited = Duration::ZERO;
        while !self.thread.is_finished() && waited < patience {
            let (steps, started) = (self.steps.load(Ordering::Relaxed), Instant::now());
            std::thread::sleep(if is_over() { TICK } else { 20 * TICK });
            if is_over() && steps % 2 == 1 && steps == self.steps.load(Ordering::Relaxed) {
                waited += started.elapsed();
            }
        }
        match self.thread.is_finished().then(|| self.thread.join()) {
            Some(Ok(Err(error))) if error.kind() != ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }
}

/// Retries `attempt`, as another process that shares the pipe may have made it non-blocking.
fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(2 * TICK),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            done => return done,
        }
    }
}
