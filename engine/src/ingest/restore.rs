//! Writes a session's files back to where its agent looks for them.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::SessionId;
use turnseal_formats::{Format, Placing};

use super::folders::AgentFolders;
use crate::new_file::{Existing, NewFile};
use crate::parallel::parallel;
use crate::read::{Comparison, Filter, NativeBytes, Reader, Session, View, listing, open};
use crate::{Error, Result, boxed};

/// One file of a restore.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Restoration {
    /// The session that it belongs to.
    pub session: SessionId,
    /// Where it goes.
    pub path: PathBuf,
    /// What was done.
    pub outcome: Restored,
    /// Whether the store has the file as it was imported, with nothing masked, forgotten or lost.
    pub original: bool,
}

/// What a restore did about a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Restored {
    /// It was written.
    Written,
    /// It was already there, byte for byte.
    Identical,
    /// Something else is there, and was left alone.
    Differs,
}

#[boxed]
pub(crate) async fn restore(
    reader: &Reader,
    query: &str,
    view: View,
    folders: &AgentFolders,
) -> Result<Vec<Restoration>> {
    let (all, first) = (
        listing::list_where(reader, &Filter::default()).await?.sessions,
        open::session_in(reader, query, view).await?,
    );
    let root = first.summary().clone();
    if targets(&first, None, folders).next().is_none() {
        return Err(Error::NoSuchSource {
            session: root.id,
            wanted: "imported file that its agent would read back".to_owned(),
        });
    }
    let (mut files, mut seen, mut queue) = (Vec::new(), vec![root.id], VecDeque::from([first]));
    while let Some(session) = queue.pop_front() {
        let summary = session.summary();
        let subagents = all.iter().filter(|other| other.parent.as_ref() == Some(&summary.id));
        let bases = session.overview.tracks.iter().filter_map(|track| track.continues.as_ref());
        let bases = bases.filter_map(|base| all.iter().find(|other| other.id == base.session));
        for other in subagents.chain(bases) {
            if !seen.contains(&other.id) {
                seen.push(other.id.clone());
                queue
                    .push_back(open::session_in(reader, other.id.as_str(), View::default()).await?);
            }
        }
        let parent = all.iter().find(|other| summary.parent.as_ref() == Some(&other.id));
        let cwd = parent.and_then(|parent| parent.cwd.clone()).or(summary.cwd.clone());
        let session = Arc::new(session);
        files.extend(
            targets(&session, cwd.as_deref(), folders).map(|target| (session.clone(), target)),
        );
    }
    let mut results =
        parallel(files, async |(session, (track, path)): (Arc<Session>, (usize, PathBuf))| {
            let bytes = session.native_of(&session.overview.tracks[track].extent);
            let original = bytes.masked_records() == 0
                && !bytes.may_be_incomplete()
                && !bytes.lacks_forgotten_start();
            let outcome = put_back(bytes, &path).await?;
            Ok::<_, Error>(Restoration {
                session: session.summary().id.clone(),
                path,
                outcome,
                original,
            })
        });
    let mut done = Vec::new();
    while let Some(result) = results.next().await? {
        done.push(result);
    }
    let mut done = done.into_iter().collect::<Result<Vec<_>>>()?;
    done.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok(done)
}

/// Each file in view: the position of its track, and where it goes.
fn targets<'a>(
    session: &'a Session,
    cwd: Option<&'a str>,
    folders: &'a AgentFolders,
) -> impl Iterator<Item = (usize, PathBuf)> + 'a {
    session.view.iter().filter_map(move |position| {
        let (summary, track) = (session.summary(), &session.overview.tracks[*position]);
        let source = track.extent.source.as_ref()?;
        let native_id = track.facts.native_id.as_deref().unwrap_or(summary.id.as_str());
        let started_at = track.facts.started_at.unwrap_or(summary.started_at);
        let mut path = folders.of(&source.agent)?.to_owned();
        let placing = Placing { source, format: track.extent.format, native_id, cwd, started_at };
        let parts = Format::of(&source.agent)?.place(&placing);
        path.extend(&parts);
        (!parts.is_empty()).then_some((*position, path))
    })
}

async fn put_back(mut bytes: NativeBytes, path: &Path) -> Result<Restored> {
    let failed = Error::file(path);
    if path.symlink_metadata().is_ok() {
        if !path.is_file() {
            return Ok(Restored::Differs);
        }
        let mut file = File::open(path).map_err(&failed)?;
        let covers = bytes.compare(&mut file).await?.map_err(&failed)? == Comparison::Covers;
        let is_same = covers && file.read(&mut [0]).map_err(&failed)? == 0;
        return Ok(if is_same { Restored::Identical } else { Restored::Differs });
    }
    let mut file = NewFile::create(path)?;
    while let Some(pieces) = bytes.next().await? {
        pieces.iter().try_for_each(|piece| file.write(piece))?;
    }
    Ok(if file.finish(Existing::Keep)? { Restored::Written } else { Restored::Differs })
}
