//! Writes a session's files back to where its agent looks for them.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::SessionId;
use turnseal_formats::{Format, Placing};

use crate::ingest::folders::AgentFolders;
use crate::new_file::{Existing, NewFile};
use crate::parallel::parallel;
use crate::read::{Catalog, Comparison, Focus, NativeBytes, Reader, Session, View, open};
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
    /// It was already there, and its agent has added to it. Only a transfer reports this.
    Continued,
    /// Something else is there, and was left alone.
    Differs,
}

/// Here a file that has grown differs like any other.
pub(crate) async fn restore(
    reader: &Reader,
    query: &str,
    view: View,
    folders: &AgentFolders,
) -> Result<Vec<Restoration>> {
    let mut files = put_all_back(reader, query, view, folders).await?;
    for file in files.iter_mut().filter(|file| file.outcome == Restored::Continued) {
        file.outcome = Restored::Differs;
    }
    Ok(files)
}

#[boxed]
pub(super) async fn put_all_back(
    reader: &Reader,
    query: &str,
    view: View,
    folders: &AgentFolders,
) -> Result<Vec<Restoration>> {
    let first = open::session_in(reader, query, view).await?;
    let root = first.summary().clone();
    if targets(&first, None, folders).next().is_none() {
        return Err(Error::NoSuchSource {
            session: root.id,
            wanted: "imported file that its agent would read back".to_owned(),
        });
    }
    let catalog = reader.catalog(Focus::All).await?;
    let others = companions(&catalog, &first)?;
    let summary_of =
        |id: &SessionId| Some(catalog.summarise(id, catalog.get(id).ok()?, &Default::default()));
    let parent_cwd = |id: &SessionId| summary_of(&summary_of(id)?.parent?)?.cwd;
    let cwds = Vec::from_iter([&root.id].into_iter().chain(&others).map(parent_cwd));
    let (others, mut files) = (open::sessions_in(reader, catalog, &others).await?, Vec::new());
    for (session, cwd) in [first].into_iter().chain(others).zip(cwds) {
        let cwd = cwd.or(session.summary().cwd.clone());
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

/// The subagents of `first` and the sessions whose history it continues, and theirs in turn.
fn companions(catalog: &Catalog, first: &Session) -> Result<Vec<SessionId>> {
    let root = &first.summary().id;
    let (mut found, mut seen) = (Vec::new(), HashSet::from([root.clone()]));
    let mut unvisited = vec![(root.clone(), &first.overview)];
    while let Some((id, overview)) = unvisited.pop() {
        let bases = overview.tracks.iter().filter_map(|track| track.continues.as_ref());
        let bases = bases.map(|base| base.session.clone()).filter(|id| catalog.get(id).is_ok());
        for other in catalog.subagents(&id).into_iter().chain(bases) {
            let (_, overview) = catalog.get(&other)?;
            if !overview.is_forgotten() && seen.insert(other.clone()) {
                found.push(other.clone());
                unvisited.push((other, overview));
            }
        }
    }
    Ok(found)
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
        return Ok(match covers {
            true if file.read(&mut [0]).map_err(&failed)? == 0 => Restored::Identical,
            true => Restored::Continued,
            false => Restored::Differs,
        });
    }
    let mut file = NewFile::create(path)?;
    while let Some(pieces) = bytes.next().await? {
        pieces.iter().try_for_each(|piece| file.write(piece))?;
    }
    Ok(if file.finish(Existing::Keep)? { Restored::Written } else { Restored::Differs })
}
