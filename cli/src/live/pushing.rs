//! The background task of `watch --push`.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use turnseal::Recorder;

use crate::output::{note, warn, warning};
use crate::remote::{Target, kept};

/// The least time between pushes, as each adds a checkpoint to the ledger and the witness.
const PAUSE: Duration = Duration::from_secs(5);
/// The pause is also this many times what the last push took, up to [`PAUSE_MAX`].
const PAUSE_FACTOR: u32 = 10;
const PAUSE_MAX: Duration = Duration::from_secs(60);
/// An unchanged store is still pushed this often, in case the other end was restored from a backup.
const IDLE: Duration = Duration::from_secs(900);
/// A push at exit may take this long. The next one sends what is left.
const LAST_PUSH: Duration = Duration::from_secs(10);

/// Pushes whenever the store has changed, and retries while the other end is unreachable.
pub(crate) struct Pushing {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Pushing {
    pub(crate) fn start(recorder: Recorder, target: Target) -> Self {
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                Err(error) = keep_pushing(&recorder, &target) => warning!("pushing has stopped: {error}"),
                _ = stopped => drop(tokio::time::timeout(LAST_PUSH, target.push(&recorder, false)).await),
            }
        });
        Self { stop, task }
    }

    pub(crate) async fn finish(self) {
        drop(self.stop);
        drop(self.task.await);
    }
}

async fn keep_pushing(recorder: &Recorder, target: &Target) -> Result<()> {
    let (mut changes, mut told, mut retry) =
        (recorder.changes().await?, Vec::new(), Duration::from_secs(1));
    loop {
        let began = Instant::now();
        let pushed = target.push(recorder, true).await;
        pushed.iter().flat_map(|done| &done.kept).for_each(|session| warn("kept", kept(session)));
        let troubles = match &pushed {
            Ok(done) => done.refused.iter().map(|refused| refused.cause.clone()).collect(),
            Err(error) => vec![format!("cannot push, and will keep trying: {error:#}")],
        };
        troubles
            .iter()
            .filter(|trouble| !told.contains(*trouble))
            .for_each(|trouble| warn("warning", trouble));
        if troubles.is_empty() && !told.is_empty() {
            note!("everything is pushed again");
        }
        told = troubles;
        if pushed.is_err() {
            tokio::time::sleep(retry).await;
            retry = PAUSE_MAX.min(retry * 2);
            continue;
        }
        retry = Duration::from_secs(1);
        tokio::time::sleep((began.elapsed() * PAUSE_FACTOR).clamp(PAUSE, PAUSE_MAX)).await;
        let news = async {
            while changes.take().await.is_ok_and(|grown| grown.is_empty()) {
                changes.wait().await;
            }
        };
        let _ = tokio::time::timeout(IDLE, news).await;
    }
}
