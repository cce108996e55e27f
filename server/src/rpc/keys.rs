//! The methods of the key-value store. Values are JSON text, so that no number is rounded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use turnseal::{KvEntry, Seq};

use super::connection::Call;
use super::error::{Kind, Result};
use super::table::Empty;

#[derive(Serialize, JsonSchema)]
pub(super) struct KeyEntry {
    key: String,
    /// The sequence number of its last write.
    version: Seq,
    json: String,
}

impl From<KvEntry> for KeyEntry {
    fn from(KvEntry { key, version, json, .. }: KvEntry) -> Self {
        Self { key, version, json }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyParams {
    key: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct FoundKey {
    entry: Option<KeyEntry>,
}

pub(super) async fn get(call: Call, given: KeyParams) -> Result<FoundKey> {
    Ok(FoundKey { entry: call.recorder().kv().get(&given.key).await?.map(Into::into) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PrefixParams {
    #[serde(default)]
    prefix: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct FoundKeys {
    entries: Vec<KeyEntry>,
}

pub(super) async fn list(call: Call, given: PrefixParams) -> Result<FoundKeys> {
    let entries = call.recorder().kv().list(&given.prefix).await?;
    Ok(FoundKeys { entries: entries.into_iter().map(Into::into).collect() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PutKeyParams {
    key: String,
    json: String,
    #[serde(default)]
    if_absent: bool,
    if_version: Option<Seq>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Written {
    /// The key's new version, unless the condition failed.
    version: Option<Seq>,
    /// If it failed, the key's entry.
    current: Option<KeyEntry>,
}

pub(super) async fn put(
    call: Call,
    PutKeyParams { key, json, if_absent, if_version }: PutKeyParams,
) -> Result<Written> {
    let value = RawValue::from_string(json)
        .map_err(|cause| Kind::Invalid.with(format_args!("`json`: {cause}")))?;
    let kv = call.recorder().kv();
    let written = match (if_absent, if_version) {
        (false, None) => Ok(kv.put(&key, &value).await?),
        (true, None) => kv.put_if_absent(&key, &value).await?,
        (false, Some(version)) => kv.put_if_version(&key, version, &value).await?,
        (true, Some(_)) => {
            return Err(Kind::Invalid.with("give `if_absent` or `if_version`, not both"));
        }
    };
    Ok(match written {
        Ok(version) => Written { version: Some(version), current: None },
        Err(mismatch) => Written { version: None, current: mismatch.current.map(Into::into) },
    })
}

pub(super) async fn delete(call: Call, given: KeyParams) -> Result<Empty> {
    call.recorder().kv().delete(&given.key).await?;
    Ok(Empty {})
}
