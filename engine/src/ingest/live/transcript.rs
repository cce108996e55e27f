//! Keeping an agent's own session file for a host that is handed its lines.

use turnseal_core::{
    Event, Record, RecordKind, Seq, SessionId, SessionInfo, Source, SourceRole, TrackId,
};
use turnseal_formats::{Format, Identity};
use turnseal_log::Error as StoreError;

use super::{opening, track_from};
use crate::ingest::import::masked::appending;
use crate::ingest::import::masker::mask_lines;
use crate::ingest::import::policy::Policy;
use crate::integrity::Keyring;
use crate::journal::{Journal, now};
use crate::{Result, boxed};

/// What stands for the file's path, and for its key.
const ORIGIN: &str = "(host)";

/// Lines of an agent's session file, for [`Recorder::append_transcript`](crate::Recorder::append_transcript).
#[derive(Clone, Debug, Default)]
pub struct TranscriptLines {
    /// The agent, such as `claude-code`.
    pub agent: String,
    /// The agent's own id for the session.
    pub native_id: Option<String>,
    /// The session that started this one as a subagent.
    pub parent: Option<SessionId>,
    /// The lines, without their line feeds.
    pub lines: Vec<String>,
}

#[boxed]
pub(crate) async fn append(
    keyring: &Keyring,
    session: &SessionId,
    given: TranscriptLines,
    key: Option<&str>,
) -> Result<std::ops::Range<Seq>> {
    let TranscriptLines { agent, native_id, parent, lines } = given;
    let unknown = || StoreError::Invalid(format!("turnseal reads no agent called `{agent}`"));
    let format = Format::of(&agent).ok_or_else(unknown)?.transcript_code();
    if let Some(at) = lines.iter().position(|line| line.contains('\n')) {
        return Err(StoreError::Invalid(format!("line {} holds a line feed", at + 1)).into());
    }
    let (role, session) = (SourceRole::Transcript, session.clone());
    let identity =
        Identity { agent, format, session, native_id, parent, role, key: ORIGIN.to_owned() };
    let (policy, at) = (Policy::live(keyring, None).await?, now());
    // Forgetting erases the opening record too, and what was stored under a key.
    let forgettings = policy.blocklist.forgotten_at(&identity.session).len();
    let track = open(&keyring.journal, &identity, forgettings).await?;
    let record = |line: String| Record::native(at, format, track, (line + "\n").into());
    let mut records = Vec::from_iter(lines.into_iter().map(record));
    let masked = mask_lines(&policy, &identity, &mut records);
    // Not every line has a time, so an empty event dates them.
    records.push(Record::event(at, &Event::SessionInfo(SessionInfo::default())));
    let mut append = appending(&identity.session, records);
    append.key = key.map(|key| format!("\0transcript/{forgettings}/{key}"));
    masked.write(keyring, append).await
}

/// The file's track, which is opened unless it has been.
async fn open(journal: &Journal, identity: &Identity, forgettings: usize) -> Result<TrackId> {
    loop {
        let size = journal.size(identity.session.as_str()).await?;
        let mut append = appending(
            &identity.session,
            vec![opening(journal, identity, track_from(size), ORIGIN, now())],
        );
        append.key = Some(format!("\0transcript/{forgettings}"));
        if let Some(seqs) = journal.write_at(size, append).await? {
            return Ok(track_from(seqs.start));
        }
    }
}

#[boxed]
pub(crate) async fn read(journal: &Journal, session: &SessionId) -> Result<Vec<String>> {
    let (mut track, mut lines) = (None, Vec::new());
    let take = |_, record: &Record| match record.kind {
        RecordKind::SOURCE
            if serde_json::from_slice(&record.payload)
                .is_ok_and(|source: Source| source.key == ORIGIN) =>
        {
            track = Some(record.track);
        }
        RecordKind::NATIVE if Some(record.track) == track && !record.is_erased() => {
            lines.push(
                String::from_utf8_lossy(
                    record.payload.strip_suffix(b"\n").unwrap_or(&record.payload),
                )
                .into_owned(),
            );
        }
        _ => {}
    };
    journal.records(session).strict().each(0..journal.size(session.as_str()).await?, take).await?;
    Ok(lines)
}
