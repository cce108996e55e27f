//! What an agent's module provides so that it can be given a session.

use serde::Serialize;
use sha2::{Digest, Sha256};
use turnseal_core::{SessionId, Timestamp};

use crate::text::{is_uuid, plain_name};

/// Writes copies of sessions for one agent.
pub struct Carrier {
    pub(crate) write: fn(&Draft, &[Message]) -> SessionCopy,
    pub(crate) mover: Mover,
    /// For an agent that ties each session to a provider of models.
    pub(crate) provider: Option<ProviderSetting>,
    /// How to resume the session with this id, given its folder and its file.
    pub(crate) launches: for<'a> fn(&'a str, &'a str, &'a str) -> Vec<Launch<'a>>,
}

/// Where an agent's provider is set.
pub(crate) struct ProviderSetting {
    /// The file, within the agent's folder.
    pub(crate) file: &'static str,
    pub(crate) read: fn(&str) -> Option<String>,
}

/// How an agent's own session gets to another folder.
pub(crate) enum Mover {
    /// It stays as it is, since the agent finds it by its id from any folder.
    ById,
    /// As a copy of its file, if this function can make one.
    File(fn(&Draft, &str) -> Option<SessionCopy>),
    /// As another agent's session would.
    Text,
}

/// Where a copy comes from and goes to.
#[derive(Clone, Copy, Debug)]
pub struct Heading<'a> {
    /// The session that is copied.
    pub origin: &'a SessionId,
    /// A time just after that session's last event.
    pub at: Timestamp,
    /// Its title.
    pub title: Option<&'a str>,
    /// The folder that the copy works in.
    pub cwd: &'a str,
    /// What [`Carrier::provider`] has found.
    pub provider: Option<&'a str>,
}

/// A file that holds a new session.
#[derive(Debug)]
pub struct SessionCopy {
    /// The agent's id for the session, which depends only on what the file holds.
    pub native_id: String,
    /// The components of its path within the agent's folder.
    pub place: Vec<String>,
    /// Its content.
    pub text: String,
}

/// One way to resume a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Resumption {
    /// The client, and its version where that matters.
    pub client: &'static str,
    /// A line for a POSIX shell.
    pub command: String,
    /// What else to know.
    pub note: Option<&'static str>,
}

/// A [`Resumption`] whose commands are not quoted yet.
pub(crate) struct Launch<'a> {
    pub(crate) client: &'static str,
    pub(crate) commands: Vec<Vec<&'a str>>,
    pub(crate) note: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    User,
    Assistant,
}

/// Writers get these in alternating roles, from the user's to the assistant's.
#[derive(Clone, PartialEq)]
pub(crate) struct Message {
    pub(crate) role: Role,
    pub(crate) text: String,
}

/// A copy that is being written, and the source of its ids.
pub(crate) struct Draft<'a> {
    pub(crate) heading: Heading<'a>,
    digest: [u8; 32],
}

impl Carrier {
    /// The provider that a copy has to name. `read` gives a file in the agent's folder.
    pub fn provider(&self, read: impl FnOnce(&str) -> Option<String>) -> Option<String> {
        let setting = self.provider.as_ref()?;
        (setting.read)(&read(setting.file)?)
    }

    /// Whether the agent resumes its original files in any folder, so that it needs no copy.
    pub fn resumes_anywhere(&self, native_id: &str) -> bool {
        matches!(self.mover, Mover::ById) && is_uuid(native_id)
    }

    /// A whole copy of the agent's own transcript, for another folder.
    pub fn moved(&self, heading: Heading, transcript: &str) -> Option<SessionCopy> {
        let Mover::File(copy) = self.mover else { return None };
        copy(&Draft::new(heading, [transcript]), transcript)
    }

    /// How to resume a session from `cwd`. `file` is where its copy was written.
    pub fn resumptions(&self, native_id: &str, cwd: &str, file: &str) -> Vec<Resumption> {
        let quoted = |Launch { client, commands, note }| {
            let commands = [vec!["cd", cwd]].into_iter().chain(commands);
            let lines = commands.map(shlex::try_join).collect::<Result<Vec<_>, _>>().ok()?;
            Some(Resumption { client, command: lines.join(" && "), note })
        };
        (self.launches)(native_id, cwd, file).into_iter().filter_map(quoted).collect()
    }
}

impl SessionCopy {
    pub(crate) fn new(native_id: String, place: &[&str], text: String) -> Self {
        Self { native_id, place: place.iter().map(|part| plain_name(part)).collect(), text }
    }
}

impl<'a> Draft<'a> {
    pub(super) fn new(heading: Heading<'a>, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let (Heading { origin, at, title, cwd, provider }, mut hasher) = (heading, Sha256::new());
        let mut add = |part: &str| {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        };
        [origin.as_str(), &at.to_string(), title.unwrap_or(""), cwd].into_iter().for_each(&mut add);
        provider.into_iter().chain(texts).for_each(add);
        Self { heading, digest: hasher.finalize().into() }
    }

    /// Bytes that only this copy has under this name.
    pub(crate) fn unique(&self, name: &str) -> [u8; 10] {
        let digest = Sha256::new().chain_update(self.digest).chain_update(name).finalize();
        std::array::from_fn(|at| digest[at])
    }

    /// A version 7 UUID that only this copy has under this name.
    pub(crate) fn uuid(&self, name: &str) -> String {
        let millis = self.heading.at.millis().try_into().unwrap_or(0);
        let builder = uuid::Builder::from_unix_timestamp_millis(millis, &self.unique(name));
        builder.into_uuid().to_string()
    }

    /// The time of the message at this place. Some agents order messages by it.
    pub(crate) fn time(&self, place: usize) -> Timestamp {
        self.heading.at.after(std::time::Duration::from_millis(place as u64))
    }
}
