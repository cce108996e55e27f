//! The methods that run programs on this machine: setup commands, and git for snapshots.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use turnseal::environment::{Environment, Local, Workspace};

use super::connection::Call;
use super::error::{Kind, Result};
use super::table::Empty;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PrepareParams {
    writer: u64,
    /// The folder to hold the checkouts.
    folder: String,
    workspace: Workspace,
}

pub(super) async fn prepare(call: Call, mut given: PrepareParams) -> Result<Environment> {
    let sandbox = sandbox(&call, &given.folder)?;
    given.workspace.resolve_local_urls();
    let mut held = call.connection.writers.get(given.writer).await?;
    while_wanted(&call, held.writer.prepare(&sandbox, &given.workspace)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FolderParams {
    writer: u64,
    folder: String,
}

pub(super) async fn tear_down(call: Call, given: FolderParams) -> Result<Empty> {
    let sandbox = sandbox(&call, &given.folder)?;
    let mut held = call.connection.writers.get(given.writer).await?;
    while_wanted(&call, held.writer.tear_down(&sandbox)).await.map(|()| Empty {})
}

pub(super) async fn keep_snapshots(call: Call, given: FolderParams) -> Result<Empty> {
    let sandbox = Arc::new(sandbox(&call, ".")?);
    call.connection
        .writers
        .get(given.writer)
        .await?
        .writer
        .keep_snapshots(sandbox, &given.folder)
        .await?;
    Ok(Empty {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CheckOutParams {
    writer: u64,
    /// A working tree of the repository in which the snapshot was taken.
    repository: String,
    /// The new working tree.
    folder: String,
}

pub(super) async fn check_out_snapshot(call: Call, given: CheckOutParams) -> Result<Empty> {
    let sandbox = Arc::new(sandbox(&call, ".")?);
    let folder = std::path::absolute(&given.folder).map_err(|cause| Kind::Invalid.with(cause))?;
    let held = call.connection.writers.get(given.writer).await?;
    held.writer.check_out_snapshot(sandbox, &given.repository, &folder.to_string_lossy()).await?;
    Ok(Empty {})
}

pub(super) fn ensure_local(call: &Call) -> Result<()> {
    let refusal = || Kind::Forbidden.with("a server for other machines gives no access to its own");
    call.connection.is_local.then_some(()).ok_or_else(refusal)
}

fn sandbox(call: &Call, folder: &str) -> Result<Local> {
    ensure_local(call)?;
    Ok(Local::new(folder)?)
}

/// Dropping `work` kills its programs, which must not outlive their host.
async fn while_wanted<T>(
    call: &Call,
    work: impl Future<Output = turnseal::Result<T>>,
) -> Result<T> {
    tokio::select! {
        done = work => Ok(done?),
        () = call.given_up() => Err(Kind::Failed.with("the call was cancelled")),
    }
}
