//! The routes that verify the store and list its key-value pairs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use turnseal::read::Window;
use turnseal::{Error, Seq, SessionId, Verification};

use super::filter::Paged;
use super::params::Params;
use crate::app::App;
use crate::failure::Result;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Verify {
    /// The ids or native ids of the sessions to check. By default it is the whole store.
    #[serde(default)]
    session: Vec<SessionId>,
}

pub(super) async fn verify(app: App, Params(question): Params<Verify>) -> Result<Verification> {
    if question.session.is_empty() {
        let mut verification = app.recorder.verify().await?;
        verification.coverage.unimported_files = app.unimported_files();
        return Ok(verification);
    }
    let mut ids = Vec::new();
    for given in question.session {
        // A log whose file is gone cannot be resolved, but must still be reported as missing.
        ids.push(app.recorder.resolve(given.as_str()).await.unwrap_or(given));
    }
    let verification = app.recorder.verify_sessions(&ids).await?;
    let is_checked =
        |id: &&SessionId| verification.logs.iter().any(|log| log.session == id.as_str());
    match ids.iter().find(|id| !is_checked(id)) {
        Some(id) => Err(Error::NoSuchSession(id.to_string()).into()),
        None => Ok(verification),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// What the keys start with.
    #[serde(default)]
    prefix: String,
    #[serde(flatten)]
    window: Window,
}

/// A key with its value.
#[derive(Serialize, JsonSchema)]
pub(super) struct Key {
    key: String,
    /// The sequence number of its last write.
    version: Seq,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    value: Option<Box<RawValue>>,
    /// In place of `value`, an imported value that is not JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

pub(super) async fn keys(app: App, Params(question): Params<Keys>) -> Result<Paged<Key>> {
    let entries = app.recorder.kv().list(&question.prefix).await?;
    Ok(Paged::new(question.window, entries, 0, false).map(|entry| {
        let value = entry.text().ok().and_then(|text| to_raw_value(&text).ok());
        Key {
            text: value.is_none().then_some(entry.json),
            key: entry.key,
            version: entry.version,
            value,
        }
    }))
}
