//! Who captured a session, as a key in the JSON of the records that open a track or a turn.

use serde::{Deserialize, Serialize};

use crate::{RECORD_BYTES_MAX, Record, RecordKind};

const KEY: &[u8] = br#","captured_by":"#;

/// The account under which a session was captured, as its machine names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Person {
    /// The login name.
    pub user: Option<String>,
    /// The machine's name.
    pub host: Option<String>,
    /// Git's `user.name`.
    pub name: Option<String>,
    /// Git's `user.email`.
    pub email: Option<String>,
}

impl Person {
    /// One name for them: the email in lower case, which is the same on all their machines, or else
    /// `user@host`.
    pub fn key(&self) -> Option<String> {
        self.email.as_deref().map(str::to_lowercase).or_else(|| self.account())
    }

    /// Whether `name` is their login, `user@host`, name or email, in any letter case.
    pub fn is_called(&self, name: &str) -> bool {
        let (names, name) =
            ([&self.user, &self.account(), &self.name, &self.email], name.to_lowercase());
        names.into_iter().flatten().any(|own| own.to_lowercase() == name)
    }

    fn account(&self) -> Option<String> {
        let user = self.user.as_ref()?;
        Some(self.host.as_ref().map_or_else(|| user.clone(), |host| format!("{user}@{host}")))
    }
}

impl Record {
    /// Whether it is of a kind that says who captured it: a source, or the start of a turn.
    pub fn is_opening(&self) -> bool {
        self.kind == RecordKind::SOURCE
            || self.kind == RecordKind::EVENT
                && self.payload.starts_with(br#"{"type":"turn_started""#)
    }

    /// Makes an [opening](Self::is_opening) record say that `person` captured it.
    pub fn set_captured_by(&mut self, person: &Person) {
        let Some(fields) = self.payload.strip_suffix(b"}") else { return };
        let payload = [fields, KEY, &serde_json::to_vec(person).unwrap_or_default(), b"}"].concat();
        if payload.len() <= RECORD_BYTES_MAX {
            self.payload = payload.into();
        }
    }

    /// Who captured it, if it says.
    pub fn captured_by(&self) -> Option<Person> {
        #[derive(Deserialize)]
        struct Opening {
            captured_by: Person,
        }
        let payload =
            Some(&self.payload).filter(|all| self.is_opening() && all.ends_with(b"}}"))?;
        serde_json::from_slice(payload).ok().map(|opening: Opening| opening.captured_by)
    }
}
