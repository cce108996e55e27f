//! A process on the simulated disk that takes only as many steps of I/O as it is allowed.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// Called before each step.
pub(crate) type Gate = Arc<dyn Fn() + Send + Sync>;

pub(crate) struct Process<T> {
    allow: Sender<usize>,
    /// It says `true` each time that it stops, and `false` or nothing at its end.
    stops: Receiver<bool>,
    thread: JoinHandle<T>,
    has_ended: bool,
}

struct End(Sender<bool>);

impl Drop for End {
    fn drop(&mut self) {
        let _ = self.0.send(false);
    }
}

impl<T: Send + 'static> Process<T> {
    /// It is stopped before its first step.
    pub(crate) fn start(work: impl FnOnce(Gate) -> T + Send + 'static) -> Self {
        let ((allow, allowed), (stop, stops)) = (channel(), channel());
        let (end, left) = (End(stop.clone()), Mutex::new((0usize, allowed)));
        let gate = move || {
            let (left, allowed) = &mut *left.lock().unwrap();
            while *left == 0 {
                let _ = stop.send(true);
                *left = allowed.recv().unwrap_or(usize::MAX);
            }
            *left -= 1;
        };
        let thread = std::thread::spawn(move || {
            let _end = end;
            work(Arc::new(gate))
        });
        let has_ended = !stops.recv().unwrap();
        Self { allow, stops, thread, has_ended }
    }

    /// Lets it take these steps, and returns whether it has more to take.
    pub(crate) fn run(&mut self, steps: usize) -> bool {
        if !self.has_ended {
            self.allow.send(steps).unwrap();
            self.has_ended = !self.stops.recv().unwrap();
        }
        !self.has_ended
    }

    pub(crate) fn finish(mut self) -> std::thread::Result<T> {
        self.run(usize::MAX);
        self.thread.join()
    }
}
