//! `turnseal doctor`

use anyhow::Result;
use turnseal::ingest::{AgentHealth, UnreadAgent};

use crate::context::{Context, Status};
use crate::output::{Output, safe, say, warning};
use crate::render::PLAIN;
use crate::render::table::table;
use crate::render::words::{self, count};
use crate::report::import::print_notes;
use crate::setup::state::{Installed, Part, installed};
use crate::store::agent_folders;

pub(crate) async fn run(context: &mut Context) -> Result<Status> {
    let agents = context.store.open_or_empty()?.diagnose(&agent_folders()?).await?;
    let store = context.store.name()?;
    let unread = turnseal_platform::folders::home_dir()
        .map(|home| UnreadAgent::in_home(&home))
        .unwrap_or_default();
    let installed = installed(&context.store).inspect_err(|error| warning!("{error:#}")).ok();
    let mut sources = context.store.sources()?.roots();
    sources.retain(|root| !root.is_usual);
    let sources = Vec::from_iter(sources.into_iter().map(|root| root.path));
    let out = &mut context.out;
    if context.json {
        let report = serde_json::json!({"store": store, "agents": agents, "unread_agents": unread, "sources": sources, "installed": installed});
        return out.json_lines([report]).map(|()| Status::Success);
    }
    let (used, absent): (Vec<_>, Vec<_>) =
        agents.iter().partition(|agent| agent.found || agent.sessions > 0);
    let shown = if used.is_empty() { &absent } else { &used };
    table(
        out,
        ["AGENT", ">IN STORE", "NOT YET IMPORTED", "FOLDER"],
        shown.iter().copied().map(row),
    )?;
    out.bytes(b"\n")?;
    if !used.is_empty() && !absent.is_empty() {
        say!(
            out,
            "{} were not found; --json has their folders.",
            count(absent.len() as u64, "other agent")
        )?;
    }
    agents.iter().try_for_each(|agent| flaws(agent, out))?;
    for UnreadAgent { agent, path, .. } in &unread {
        let path = safe::line(&path.to_string_lossy());
        say!(out, "{agent}: not read, as turnseal does not know its format: {path}")?;
    }
    say!(out, "The store is {}.", safe::line(&store))?;
    for path in &sources {
        let path = safe::line(&path.to_string_lossy());
        say!(out, "Gates also import what is new in {path}")?;
    }
    for (name, part) in installed.into_iter().flat_map(Installed::parts) {
        out.line(PLAIN, safe::line(&format!("{name}: {}", state(part))))?;
    }
    if agents.iter().any(|agent| agent.pending_sessions > 0) {
        out.line(PLAIN, "`turnseal import` takes in what is waiting.")?;
    }
    out.flush()?;
    agents.iter().for_each(|agent| print_notes(&agent.notes, false));
    Ok(Status::Success)
}

fn state(part: Option<Part>) -> String {
    match part {
        None => "not installed; `turnseal setup` does that.".to_owned(),
        Some(part) if !part.is_this_store => {
            format!("installed for another store, {}.", part.store)
        }
        Some(part) if !part.is_this_program => {
            format!("installed for another binary, {}.", part.program)
        }
        Some(part) => format!("installed in {}.", part.path.display()),
    }
}

fn row(agent: &AgentHealth) -> [String; 4] {
    let pending = match agent.pending_sessions {
        _ if !agent.found => "-".to_owned(),
        0 => "nothing".to_owned(),
        sessions => format!("{}, {}", count(sessions, "session"), words::size(agent.pending_bytes)),
    };
    let folder = match &agent.folder {
        Some(folder) if agent.found => folder.display().to_string(),
        Some(folder) => format!("no sessions in {}", folder.display()),
        None => "-".to_owned(),
    };
    [agent.agent.clone(), agent.sessions.to_string(), pending, folder]
}

fn flaws(agent: &AgentHealth, out: &mut Output) -> Result<()> {
    let types = agent.unknown_types.iter().map(|(kind, lines)| format!("`{kind}` ({lines})"));
    let types = types.collect::<Vec<_>>().join(", ");
    let names = agent.unread_paths.iter().filter_map(|path| path.file_name());
    let names = Vec::from_iter(names.map(|name| name.to_string_lossy())).join(", ");
    let flaws = [
        (!names.is_empty()).then(|| format!("in its folder, and not read: {names}")),
        (!agent.unread_tables.is_empty())
            .then(|| format!("tables that no reader knows: {}", agent.unread_tables.join(", "))),
        (!types.is_empty())
            .then(|| format!("line types that no decoder knows, kept whole: {types}")),
        (agent.unreadable_lines > 0)
            .then(|| format!("{}, kept whole", count(agent.unreadable_lines, "unreadable line"))),
    ];
    flaws
        .into_iter()
        .flatten()
        .try_for_each(|flaw| out.line(PLAIN, safe::line(&format!("{}: {flaw}", agent.agent))))
}
