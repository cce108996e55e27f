//! A bare `turnseal` where there is no store yet.

use anyhow::Result;
use turnseal::Recorder;
use turnseal::store::{Error as StoreError, IfAbsent};

use crate::context::Context;
use crate::input::confirm;
use crate::output::{safe, say};
use crate::render::table::table;
use crate::render::words;
use crate::report::import::print_notes;
use crate::store::{Location, agent_folders};

/// Whether the store is a folder that is not there yet. No database is opened to find that out.
pub(crate) fn is_due(store: &Location) -> bool {
    let is_absent = |error: anyhow::Error| {
        matches!(error.downcast_ref(), Some(turnseal::Error::Store(StoreError::Absent(_))))
    };
    store.database().is_none()
        && !store.is_sled()
        && store.open(IfAbsent::Fail).is_err_and(is_absent)
}

/// Says what an import would take in, and returns whether the user wants that.
pub(crate) async fn offer_import(context: &mut Context) -> Result<bool> {
    let (store, out) = (context.store.name()?, &mut context.out);
    say!(out, "turnseal keeps your coding agents' sessions in a tamper-evident store.")?;
    say!(out, "There is none yet in {}.", safe::line(&store))?;
    out.bytes(b"\n")?;
    out.flush()?;
    let mut agents = Recorder::in_memory()?.diagnose(&agent_folders()?).await?;
    agents.iter().for_each(|agent| print_notes(&agent.notes, false));
    agents.retain(|agent| agent.pending_sessions > 0);
    if agents.is_empty() {
        say!(out, "No agent's sessions were found; `turnseal doctor` names their folders.")?;
        say!(out, "`turnseal demo` shows a sample, and `turnseal help` every command.")?;
        return Ok(false);
    }
    let rows = agents.into_iter().map(|agent| {
        let folder = agent.folder.unwrap_or_default().display().to_string();
        [agent.agent, agent.pending_sessions.to_string(), words::size(agent.pending_bytes), folder]
    });
    table(out, ["AGENT", ">SESSIONS", ">SIZE", "FOLDER"], rows)?;
    out.bytes(b"\n")?;
    out.flush()?;
    if out.is_terminal && confirm("Import them? Their files stay as they are.")? {
        return Ok(true);
    }
    say!(out, "`turnseal import` takes them in, and `turnseal help` lists every command.")?;
    Ok(false)
}
