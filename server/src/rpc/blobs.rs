//! The methods that store and read blobs.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::{Blob, SessionId};

use super::connection::Call;
use super::error::{Kind, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PutBlobParams {
    session: SessionId,
    base64: String,
    name: Option<String>,
    media_type: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AttachParams {
    writer: u64,
    base64: String,
    name: Option<String>,
    media_type: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Stored {
    digest: String,
}

pub(super) async fn put(call: Call, given: PutBlobParams) -> Result<Stored> {
    let (blob, stored) = blob(&given.base64, given.name, given.media_type)?;
    call.recorder().put_blob(&given.session, blob).await?;
    Ok(stored)
}

pub(super) async fn attach(call: Call, given: AttachParams) -> Result<Stored> {
    let (blob, stored) = blob(&given.base64, given.name, given.media_type)?;
    call.connection.writers.get(given.writer).await?.turn()?.attach(blob).await?;
    Ok(stored)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetBlobParams {
    session: SessionId,
    digest: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct BlobContent {
    base64: String,
    name: Option<String>,
    media_type: Option<String>,
    /// Whether a redaction has changed its bytes.
    is_masked: bool,
}

pub(super) async fn get(call: Call, given: GetBlobParams) -> Result<BlobContent> {
    let blob = call.recorder().blob(&given.session, &given.digest).await?;
    let (base64, is_masked) = (STANDARD.encode(blob.bytes()), blob.is_masked());
    Ok(BlobContent { base64, name: blob.name, media_type: blob.media_type, is_masked })
}

pub(super) fn decoded(base64: &str) -> Result<Vec<u8>> {
    STANDARD.decode(base64).map_err(|cause| Kind::Invalid.with(format_args!("`base64`: {cause}")))
}

fn blob(base64: &str, name: Option<String>, media_type: Option<String>) -> Result<(Blob, Stored)> {
    let mut blob = Blob::new(decoded(base64)?);
    (blob.name, blob.media_type) = (name, media_type);
    let digest = blob.digest.clone();
    Ok((blob, Stored { digest }))
}
