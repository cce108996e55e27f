//! Reads the document of `opencode export`: `{info, messages}`, where version 1 has `{info, parts}`
//! for each message.

use turnseal_core::{SessionId, SourceRole, Timestamp};

use super::{EXPORT, Reader, agent, kilo};
use crate::Identity;
use crate::format::{Format, Sniffer};
use crate::json::Json;
use crate::sink::Sink;

fn identity(id: &str, is_kilos: bool) -> Identity {
    Identity::new(
        agent(is_kilos),
        id,
        if is_kilos { kilo::EXPORT } else { EXPORT },
        SourceRole::Snapshot,
        "export",
    )
}

pub(super) fn sniffer(_path: &str) -> Option<Box<dyn Sniffer>> {
    Some(Box::new(Clues::default()))
}

#[derive(Default)]
struct Clues {
    /// The session that the messages name, in case they come before its `info`.
    named: Option<String>,
}

impl Sniffer for Clues {
    fn piece(&mut self, piece: Json, _: &[Format]) -> Option<Identity> {
        let message = piece.get("messages").items().find(|message| message.get("parts").exists());
        let named = message.and_then(|message| message.get("info").text("sessionID"));
        self.named = self.named.take().or(named.map(str::to_owned));
        let info = piece.get("info");
        let is_session = info.text("id").is_some_and(|id| id.starts_with("ses"))
            && info.get("time").get("created").exists();
        let (id, is_kilos) = (info.text("id").filter(|_| is_session)?, kilo::is_own(info));
        let parent =
            info.text("parentID").map(|parent| SessionId::derive(&[agent(is_kilos), parent]));
        Some(Identity { parent, ..identity(id, is_kilos) })
    }

    fn so_far(&self) -> Option<Identity> {
        self.named.as_deref().map(|id| identity(id, false))
    }
}

/// Whether `at` is before the session with this id began, for messages that come before its `info`.
///
/// The id's first nine hex digits are the low bits of that time in milliseconds, inverted.
pub(super) fn predates(at: Timestamp, session: &str) -> bool {
    const PERIOD: i64 = 1 << 36;
    let digits = session.get(4..13).and_then(|digits| i64::from_str_radix(digits, 16).ok());
    let lead = digits.map(|digits| (!digits).wrapping_sub(at.millis()).rem_euclid(PERIOD));
    lead.is_some_and(|lead| (1..PERIOD / 2).contains(&lead))
}

impl Reader {
    pub(super) fn piece(&mut self, piece: Json, sink: &mut Sink) {
        match piece.fields().next() {
            Some(("info", info)) if info.is_object() => self.session(info, sink),
            Some(("messages", list)) if list.items().any(Json::is_object) => {
                for message in list.items() {
                    let (info, parts) = (message.get("info"), message.get("parts"));
                    if !info.exists() && !message.kind().is_empty() {
                        self.whole_message(message, sink);
                        continue;
                    }
                    self.message(info, sink);
                    let id = info.text("id").unwrap_or("");
                    parts.items().for_each(|part| self.part(id, part, sink));
                    if parts.str().is_some() || parts.is_object() {
                        sink.unknown = Some("messages/parts".to_owned());
                    }
                }
            }
            other => sink.unknown = Some(other.map_or("", |(name, _)| name).to_owned()),
        }
    }
}
