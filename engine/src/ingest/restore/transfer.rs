//! Makes a session resumable in another folder, or in another agent.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use turnseal_core::{SessionId, SourceRole, path};
use turnseal_formats::carry::{Carrier, Heading, Omission, Resumption, SessionCopy};
use turnseal_formats::{FORMATS, Format};

use super::history;
use super::originals::{Restoration, Restored, put_all_back};
use crate::ingest::folders::AgentFolders;
use crate::new_file::{Existing, NewFile};
use crate::read::{Extent, Reader, Session, View, open};
use crate::{Error, Result, boxed};

/// Where a session is to go on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Destination {
    /// One of [`Destination::agents`], which gets the conversation as text. By default the
    /// session's own agent gets all that it can take.
    pub agent: Option<String>,
    /// An absolute path. By default it is the folder that the session started in.
    pub cwd: Option<String>,
}

impl Destination {
    /// The agents that can be given a session.
    pub fn agents() -> impl Iterator<Item = &'static str> {
        FORMATS.iter().filter_map(|format| format.carrier.as_ref().and(Some(format.agent)))
    }

    /// The one of [`Destination::agents`] that goes by this name or alias.
    pub fn agent_called(name: &str) -> Option<&'static str> {
        Format::carrier_called(name).map(|(format, _)| format.agent)
    }
}

/// A session that is ready to be resumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Transfer {
    /// The session that was asked for.
    pub source: SessionId,
    /// The id under which its new turns will be imported. A copy has its own.
    pub session: SessionId,
    /// The agent that resumes it.
    pub agent: &'static str,
    /// That agent's id for it.
    pub native_id: String,
    /// The folder that it goes on in.
    pub cwd: String,
    /// Its files.
    pub files: Vec<Restoration>,
    /// Whether it became plain messages, with tool calls and their results as text.
    pub as_text: bool,
    /// Whether secrets were masked.
    pub masked: bool,
    /// How much of each kind it lacks.
    pub not_carried: BTreeMap<Omission, u64>,
    /// How to resume it.
    pub resume: Vec<Resumption>,
}

/// `reader` masks only if the session goes to a named agent.
#[boxed]
pub(crate) async fn transfer(
    reader: &Reader,
    query: &str,
    view: View,
    folders: &AgentFolders,
    to: &Destination,
) -> Result<Transfer> {
    let session = open::session_in(reader, query, view).await?;
    let source = session.summary();
    let lacks = |wanted: String| Error::NoSuchSource { session: source.id.clone(), wanted };
    let name = to.agent.as_deref().unwrap_or(&source.agent);
    let unfit = || {
        let agents = Vec::from_iter(Destination::agents()).join(", ");
        lacks(format!("copy for {name}: only these agents can be given one: {agents}"))
    };
    let (format, carrier) = Format::carrier_called(name).ok_or_else(unfit)?;
    let home = folders.of(format.agent).ok_or_else(unfit)?;
    let cwd = to.cwd.as_deref().or(source.cwd.as_deref());
    let cwd = cwd.filter(|cwd| path::is_absolute(cwd) && !cwd.contains(char::is_control));
    let cwd = cwd.ok_or_else(|| lacks("folder to work in; name one".to_owned()))?;
    let at = source.updated_at.after(Duration::from_millis(1));
    let settings = |name: &str| Some(home.join(name)).filter(|file| file.is_file());
    let provider = carrier.provider(|name| std::fs::read_to_string(settings(name)?).ok());
    let (title, provider) = (source.title.as_deref(), provider.as_deref());
    let heading = Heading { origin: &source.id, at, title, cwd, provider };

    let transcript = transcript(&session, format).filter(|_| to.agent.is_none());
    let ready = |native_id: String, files: Vec<Restoration>| {
        let file = files.first().map(|file| std::path::absolute(&file.path));
        let file = file.and_then(Result::ok).unwrap_or_default();
        Transfer {
            source: source.id.clone(),
            session: format.session_id(&native_id),
            agent: format.agent,
            resume: carrier.resumptions(&native_id, cwd, &file.to_string_lossy()),
            native_id,
            cwd: cwd.to_owned(),
            files,
            as_text: false,
            masked: session.rules.is_some(),
            not_carried: BTreeMap::new(),
        }
    };
    if let Some(id) = transcript.and(source.native_id.as_ref())
        && carrier.resumes_anywhere(id)
    {
        return Ok(ready(id.clone(), put_all_back(reader, query, view, folders).await?));
    }
    let whole = match transcript {
        Some(extent) => moved(&session, extent, carrier, heading).await?,
        None => None,
    };
    let as_text = whole.is_none();
    let (copy, not_carried) = match whole {
        Some(copy) => (copy, left_behind(&session)),
        None => (history::gather(reader, &session).await?)
            .write(carrier, heading, &source.agent, source.cwd.as_deref())
            .ok_or_else(|| lacks("conversation to continue".to_owned()))?,
    };
    let path = copy.place.iter().fold(home.to_owned(), |path, part| path.join(part));
    let outcome = put(&path, copy.text.as_bytes())?;
    let session = format.session_id(&copy.native_id);
    let files = vec![Restoration { session, path, outcome, original: false }];
    Ok(Transfer { as_text, not_carried, ..ready(copy.native_id, files) })
}

fn extents(session: &Session) -> impl Iterator<Item = &Extent> {
    session.view.iter().map(|position| &session.overview.tracks[*position].extent)
}

fn has_role(extent: &Extent, role: SourceRole) -> bool {
    extent.source.as_ref().is_some_and(|source| source.role == role)
}

/// The file from which the agent would resume the session, if the store has it whole.
fn transcript<'a>(session: &'a Session, format: &Format) -> Option<&'a Extent> {
    extents(session).find(|extent| {
        let bytes = session.native_of(extent);
        extent.format == format.transcript_code()
            && has_role(extent, SourceRole::Transcript)
            && session.summary().parent.is_none()
            && !bytes.may_be_incomplete()
            && !bytes.lacks_forgotten_start()
    })
}

async fn moved(
    session: &Session,
    transcript: &Extent,
    carrier: &Carrier,
    heading: Heading<'_>,
) -> Result<Option<SessionCopy>> {
    let (mut bytes, mut file) = (session.native_of(transcript), Vec::new());
    while let Some(pieces) = bytes.next().await? {
        pieces.iter().for_each(|piece| file.extend_from_slice(piece));
    }
    Ok(carrier.moved(heading, &String::from_utf8_lossy(&file)))
}

/// What a copy of the transcript alone lacks.
fn left_behind(session: &Session) -> BTreeMap<Omission, u64> {
    let side_files = extents(session).filter(|extent| has_role(extent, SourceRole::Side)).count();
    [(Omission::Subagents, session.subagents().len()), (Omission::SideFiles, side_files)]
        .into_iter()
        .filter_map(|(what, count)| (count > 0).then_some((what, count as u64)))
        .collect()
}

fn put(path: &Path, bytes: &[u8]) -> Result<Restored> {
    if path.is_file() {
        return Ok(match std::fs::read(path).map_err(Error::file(path))?.strip_prefix(bytes) {
            Some([]) => Restored::Identical,
            Some(_) => Restored::Continued,
            None => Restored::Differs,
        });
    }
    let mut file = NewFile::create(path)?;
    file.write(bytes)?;
    Ok(if file.finish(Existing::Keep)? { Restored::Written } else { Restored::Differs })
}
