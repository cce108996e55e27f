//! Reports which logs other processes append to, by file notifications or by polling.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;

use tokio::sync::Notify;
use turnseal_core::{LogId, Seq};

use super::FileBackend;
use super::stem::{Lengths, Stem, list_flagged, list_logs};
use crate::threads::{blocking, locked};
use crate::{Changes, Result};

const POLL_MIN: Duration = Duration::from_millis(25);
/// The pause between polls is this many times as long as a poll takes.
const POLL_REST: u32 = 50;

pub(super) struct FileChanges {
    store: Arc<FileBackend>,
    news: Arc<News>,
    /// Without one, the files' lengths are polled.
    watcher: Option<Box<dyn Send + Sync>>,
    lengths: BTreeMap<Stem, Lengths>,
    pause: Duration,
    /// The logs whose writers had not finished a frame, with their sizes. No notification tells
    /// when they have, so they are polled.
    unfinished: BTreeMap<Stem, Seq>,
    last_heard: Instant,
}

#[derive(Default)]
struct News {
    /// The logs that were written to, and whether notifications may have been lost.
    heard: Mutex<(BTreeSet<Stem>, bool)>,
    bell: Notify,
}

/// Has the operating system report writes in `folder` to `news`, for as long as the result lives.
#[cfg(feature = "notify")]
fn watch(folder: &Path, news: Arc<News>) -> Option<Box<dyn Send + Sync>> {
    use notify::{RecursiveMode, Watcher};
    let hear = move |event: notify::Result<notify::Event>| {
        let mut heard = locked(&news.heard);
        match event {
            Ok(event) if event.kind.is_access() => return,
            Ok(event) if !event.need_rescan() => {
                let names = event.paths.iter().filter_map(|path| path.file_stem()?.to_str());
                heard.0.extend(names.filter_map(Stem::parse));
            }
            _ => heard.1 = true,
        }
        news.bell.notify_one();
    };
    let mut watcher = notify::recommended_watcher(hear).ok()?;
    crate::disk::create_private_dir(folder).ok()?;
    watcher.watch(folder, RecursiveMode::NonRecursive).ok()?;
    Some(Box::new(watcher))
}

#[cfg(not(feature = "notify"))]
fn watch(_: &Path, _: Arc<News>) -> Option<Box<dyn Send + Sync>> {
    None
}

impl FileChanges {
    pub(super) fn new(store: &Arc<FileBackend>) -> Result<Self> {
        let news = Arc::new(News::default());
        let watcher = store.disk.folder("logs").and_then(|folder| watch(&folder, news.clone()));
        let lengths = list_logs(&store.disk)?;
        // Neither the watcher nor the lengths will tell of a frame that now only awaits its sync.
        let unfinished = list_flagged(&store.disk)?.into_iter().map(|stem| (stem, 0)).collect();
        Ok(Self {
            store: store.clone(),
            news,
            watcher,
            lengths,
            pause: POLL_MIN,
            unfinished,
            last_heard: Instant::now(),
        })
    }

    /// Notes the logs whose files differ from the last listing.
    async fn list(&mut self) -> Result<()> {
        let (store, started) = (self.store.clone(), Instant::now());
        let lengths = blocking(move || list_logs(&store.disk)).await?;
        let differing = lengths.iter().filter(|(stem, now)| self.lengths.get(stem) != Some(now));
        let mut heard = locked(&self.news.heard);
        heard.0.extend(differing.map(|(stem, _)| *stem));
        (self.lengths, self.pause) = (lengths, POLL_MIN.max(started.elapsed() * POLL_REST));
        Ok(())
    }
}

#[async_trait]
impl Changes for FileChanges {
    async fn wait(&mut self) {
        match self.watcher {
            Some(_) if self.unfinished.is_empty() => self.news.bell.notified().await,
            Some(_) => {
                let pause = POLL_MIN.min(self.last_heard.elapsed() / 2);
                let _ = tokio::time::timeout(pause, self.news.bell.notified()).await;
            }
            None => tokio::time::sleep(self.pause).await,
        }
    }

    async fn take(&mut self) -> Result<Vec<(LogId, Seq)>> {
        if std::mem::take(&mut locked(&self.news.heard).1) || self.watcher.is_none() {
            self.list().await?;
        }
        let mut stems = std::mem::take(&mut locked(&self.news.heard).0);
        if !stems.is_empty() {
            self.last_heard = Instant::now();
        }
        stems.extend(self.unfinished.keys());
        if stems.is_empty() {
            return Ok(Vec::new());
        }
        let store = self.store.clone();
        let head = move |stem| {
            store.with_log(stem, |files| {
                Ok((stem, files.log().cloned(), files.size(), files.is_being_written()))
            })
        };
        let heads: Vec<_> = blocking(move || stems.into_iter().map(head).collect()).await?;
        let (told, mut grown) = (std::mem::take(&mut self.unfinished), Vec::new());
        for (stem, log, size, is_being_written) in heads {
            if is_being_written {
                self.unfinished.insert(stem, size);
            }
            if !is_being_written || told.get(&stem) != Some(&size) {
                grown.extend(log.map(|log| (log, size)));
            }
        }
        Ok(grown)
    }
}
