//! Reading a session's contexts, and storing and reading its blobs.

use serde::Serialize;
use turnseal_core::{Blob, Event, Seq, SessionId};
use turnseal_projections::MAIN_CONTEXT;

use super::Host;
use crate::integrity::{Integrity, Subscription};
use crate::{Error, Result, boxed};

/// The messages that a model is to be sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Context {
    /// The messages, in order.
    pub messages: Vec<Message>,
    /// The size of the session's log when they were read, for a conditional append.
    pub next_seq: Seq,
}

/// One message of a [`Context`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Message {
    /// The id that it was stored under.
    pub id: Option<String>,
    /// Its JSON text, exactly as it was stored.
    pub json: String,
}

#[boxed]
pub(crate) async fn context(
    host: &Host,
    session: &SessionId,
    name: Option<&str>,
    turn: Option<&str>,
) -> Result<Context> {
    let (slot, name) = (host.slots.get(session), name.unwrap_or(MAIN_CONTEXT));
    let (seqs, next_seq) = slot.contents(&host.journal, |all| all.context(name, turn)).await?;
    let lacks = || Error::NoSuchSource {
        session: session.clone(),
        wanted: format!("turn `{}`", turn.unwrap_or("")),
    };
    let (mut records, mut messages) = (host.journal.records(session).strict(), Vec::new());
    for seq in seqs.ok_or_else(lacks)? {
        let take = |_, record: &turnseal_core::Record| {
            if let Ok(Event::Message { id, json, .. }) = record.to_event() {
                messages.push(Message { id, json });
            }
        };
        records.each(seq..seq + 1, take).await?;
    }
    Ok(Context { messages, next_seq })
}

#[boxed]
pub(crate) async fn put_blob(host: &Host, session: &SessionId, blob: Blob) -> Result<()> {
    if blob_seq(host, session, &blob.digest).await?.is_none() {
        host.journal.append(session, &[Event::Blob(blob)]).await?;
    }
    Ok(())
}

#[boxed]
pub(crate) async fn blob(
    host: &Host,
    integrity: &Integrity,
    session: &SessionId,
    digest: &str,
) -> Result<Blob> {
    if let Some(seq) = blob_seq(host, session, digest).await?
        && let Some(entry) =
            Subscription::new(integrity, host.journal.log(session.as_str()), seq).try_next().await?
        && let Event::Blob(blob) = entry.event
    {
        return Ok(blob);
    }
    Err(Error::NoSuchSource { session: session.clone(), wanted: format!("blob {digest}") })
}

async fn blob_seq(host: &Host, session: &SessionId, digest: &str) -> Result<Option<Seq>> {
    Ok(host.slots.get(session).contents(&host.journal, |all| all.blob(digest)).await?.0)
}
