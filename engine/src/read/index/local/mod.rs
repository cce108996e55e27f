//! The session index of a local store, which lies in its tables.
//!
//! It knows how far into the ledger it has got, and the store tells which logs have grown since. So
//! a query touches only those, and the groups that it shows. Queries update the index in turn, but
//! none waits for its turn: it loads all sessions instead, as it does in a small or damaged store.

mod check;
mod rows;
mod update;

use std::collections::BTreeSet;

use turnseal_log::{Growth, amendment_log};

pub(crate) use self::check::is_wrong;
use self::rows::{Index, ORDERS, Root, name_prefix};
pub(crate) use self::rows::{TABLE, discard};
use super::{Focus, Selection, derived_ids, label_name};
use crate::Result;
use crate::journal::Journal;

const LOCK: &str = "session-index";
/// Loading fewer logs than this is as quick as using an index.
const LOGS_MIN: usize = 128;
/// How many names a prefix may match. More would only make it more ambiguous.
const MATCHES_MAX: usize = 200;

enum Current {
    Index(Index),
    /// There is none to use. A listing of all logs may have been made on the way.
    None(Option<Selection>),
}

pub(super) async fn select(journal: &Journal, focus: Focus<'_>) -> Result<Option<Selection>> {
    if !matches!(focus, Focus::Named(_) | Focus::Latest(_) | Focus::Labelled(_)) {
        return Ok(None);
    }
    let mut index = match current(journal).await? {
        Current::Index(index) => index,
        Current::None(all) => return Ok(all),
    };
    let (counts, tables, mut found) = (index.root.counts(), index.tables.clone(), Vec::new());
    match focus {
        Focus::Named(queries) => {
            let whole = async |name: &str| {
                tables.scan_prefix(TABLE, &[name_prefix(name), vec![0]].concat(), usize::MAX).await
            };
            for query in queries {
                let mut named = whole(query).await?;
                if named.is_empty() {
                    named = tables.scan_prefix(TABLE, &name_prefix(query), MATCHES_MAX).await?;
                }
                for id in derived_ids(query) {
                    named.extend(whole(&id).await?);
                }
                found.extend(named);
            }
        }
        Focus::Labelled(label) => {
            found = tables.scan_prefix(TABLE, &name_prefix(&label_name(label)), usize::MAX).await?
        }
        Focus::Latest(count) if (count as u64) < counts.sessions / 2 => {
            for order in ORDERS {
                found.extend(tables.scan_prefix(TABLE, &[order], count).await?);
            }
        }
        _ => return Ok(None),
    }
    let groups = Vec::from_iter(found.iter().filter_map(|(_, group)| index.parse(group)));
    let mut logs = BTreeSet::new();
    for log in index.groups(groups).await?.into_values().flatten() {
        logs.extend(
            (log.origin != journal.store.origin()).then(|| journal.log(&amendment_log(&log))),
        );
        logs.insert(log);
    }
    let logs = journal.store.list_only(logs).await?;
    // Tables that fail give misses from then on, so the root shows whether every row was read.
    if index.is_broken || !logs.damage.is_empty() || Root::read(&*tables).await?.is_none() {
        return discard(&*tables).await.map(|()| None);
    }
    Ok(Some(Selection { logs, whole: Some(counts) }))
}

/// The index, once it has every record that was acknowledged before the call.
async fn current(journal: &Journal) -> Result<Current> {
    let (store, mut lock) = (&journal.store, None);
    loop {
        let tables = store.tables().await?;
        let root = Root::read(&*tables).await?;
        let bookmark = root.as_ref().map_or(&[][..], |root| &root.bookmark);
        let Some(Growth { logs, bookmark, .. }) = store.grown_since(bookmark).await? else {
            return Ok(Current::None(None));
        };
        let mut index = Index::new(&tables, root.clone().filter(|_| logs.is_some()));
        let logs = match logs {
            Some(logs) => logs,
            None => store.list_logs().await?,
        };
        let without =
            |logs, is_all: bool| Current::None(is_all.then_some(Selection { logs, whole: None }));
        if !logs.damage.is_empty() || index.is_new && logs.logs.len() < LOGS_MIN {
            discard(&*tables).await?;
            return Ok(without(logs, index.is_new));
        }
        let grown = index.grown(journal, &logs.logs).await?;
        if grown.is_empty() && index.root.bookmark == bookmark {
            return Ok(Current::Index(index));
        }
        if lock.is_none() {
            // A store that cannot be written to has no lock to give.
            lock = store.try_lock(LOCK).await.ok().flatten();
            match lock {
                None if grown.is_empty() && !index.is_new => return Ok(Current::Index(index)),
                None => return Ok(without(logs, index.is_new)),
                Some(_) => index.tables = store.tables().await?,
            }
            if Root::read(&*index.tables).await? != root {
                continue;
            }
        }
        index.update(journal, grown).await?;
        if index.is_broken {
            return discard(&*index.tables).await.map(|()| Current::None(None));
        }
        index.root.bookmark = bookmark;
        return index.save().await.map(|()| Current::Index(index));
    }
}
