//! `turnseal env`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;
use turnseal::environment::{EnvironmentState, Local, MarkerTarget, Workspace};
use turnseal::store::IfAbsent;
use turnseal::{Seq, SessionId, View};

use crate::context::{Context, Status};
use crate::flags::session::open_session;
use crate::input::read_text;
use crate::output::{note, safe, warning};
use crate::render::table::table;
use crate::render::{PLAIN, words};

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// An id, a native id, or a unique prefix of either
    #[arg(required = true)]
    session: Option<String>,
    /// The environment as it stood after record SEQ
    #[arg(long, value_name = "SEQ")]
    at: Option<Seq>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check out repositories and run the setup commands that are not done
    #[command(
        after_help = r#"The file holds: {"repositories": [{"slug": "acme/app", "url": "…", "setup": "make"}]}
A repository can also have "branch", "default_branch" and "teardown", and the workspace a "setup".
Example: turnseal env prepare fix-login --spec workspace.json --dir /srv/work"#
    )]
    Prepare {
        /// The whole id; a new id creates the session
        session: SessionId,
        /// The workspace, as JSON; - reads standard input
        #[arg(long, value_name = "FILE")]
        spec: PathBuf,
        /// The folder to hold the checkouts
        #[arg(long)]
        dir: PathBuf,
    },
    /// Run the recorded teardown commands, and clear the environment
    #[command(after_help = "Example: turnseal env teardown fix-login --dir /srv/work")]
    Teardown {
        /// An id, a native id, or a unique prefix of either
        session: String,
        /// The folder that was prepared; no command runs outside it
        #[arg(long)]
        dir: PathBuf,
    },
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let Some(action) = args.action else {
        let mut view = View::default();
        view.at = args.at;
        let session = open_session(&args.session.unwrap_or_default(), view, context).await?;
        return print(&session.fold().await?, context);
    };
    let (recorder, session, dir, workspace) = match action {
        Action::Prepare { session, spec, dir } => {
            let (workspace, recorder) =
                (read_workspace(&spec)?, context.store.open(IfAbsent::Create)?);
            (recorder.clone(), recorder.append_target(session).await?, dir, Some(workspace))
        }
        Action::Teardown { session, dir } => {
            std::fs::metadata(&dir).with_context(|| dir.display().to_string())?;
            let recorder = context.store.open(IfAbsent::Fail)?;
            (recorder.clone(), recorder.resolve(&session).await?, dir, None)
        }
    };
    let sandbox = Local::new(dir)?;
    let mut writer = match recorder.try_lock(&session).await? {
        Some(writer) => writer,
        None => {
            note!("waiting for the session's writer");
            recorder.lock(&session).await?
        }
    };
    if let Some((turn, _)) = writer.interrupted().await? {
        note!("the last turn, {}, was interrupted", turn.id);
    }
    let project = workspace.as_ref().and_then(|workspace| workspace.project.as_ref());
    for (link, missing) in project.iter().flat_map(|project| project.targets().skipped) {
        let missing = format!("{missing:?}").to_lowercase();
        warning!("the link `{link}` has no {missing}, and is skipped");
    }
    let done = match &workspace {
        Some(workspace) => writer.prepare(&sandbox, workspace).await.map(drop),
        None => writer.tear_down(&sandbox).await,
    };
    let state = writer.state().await;
    let closed = writer.unlock().await.and(recorder.clone().close().await);
    done.and(closed)?;
    let state = state?;
    let Some(workspace) = workspace else {
        if context.json {
            return print(state.environment(), context);
        }
        return context.out.line(PLAIN, "Torn down.").map(|()| Status::Success);
    };
    let setups =
        workspace.repositories.into_iter().map(|r| (MarkerTarget::Repository(r.slug), r.setup));
    for (target, command) in setups.chain([(MarkerTarget::Workspace, workspace.setup)]) {
        if let Some(command) = command.filter(|c| state.environment().has_failed(&target, c)) {
            warning!("`{command}` failed earlier; edit it or tear down to retry");
        }
    }
    print(&recorder.session(session.as_str()).await?.fold().await?, context)
}

fn read_workspace(file: &std::path::Path) -> Result<Workspace> {
    let mut workspace: Workspace =
        serde_json::from_str(&read_text(file)?).with_context(|| file.display().to_string())?;
    workspace.resolve_local_urls();
    Ok(workspace)
}

fn print(state: &EnvironmentState, context: &mut Context) -> Result<Status> {
    let (out, signal) = (&mut context.out, state.signal(None));
    if context.json {
        let (cache_key, signal) = signal.map(|signal| (signal.cache_key, signal.text)).unzip();
        out.json_lines([
            json!({"environment": state.environment(), "cache_key": cache_key, "signal": signal}),
        ])?;
    } else if let Some(environment) = state.environment() {
        let rows = environment.repositories.iter().map(|repository| {
            let branch = repository.branch.clone().unwrap_or_else(|| "(detached)".to_owned());
            [
                repository.slug.clone(),
                branch,
                words::name(&repository.setup_status),
                repository.dir.clone(),
            ]
        });
        table(out, ["REPOSITORY", "BRANCH", "SETUP", "FOLDER"], rows)?;
        let requests = environment
            .repositories
            .iter()
            .filter_map(|r| Some(format!("{}: {}", r.slug, r.change_request_url.as_ref()?)));
        let mut remarks =
            requests.chain(environment.note.iter().map(|note| format!("Note: {note}")));
        remarks.try_for_each(|remark| out.line(PLAIN, safe::line(&remark)))?;
    } else {
        note!("the session has no environment; `turnseal env prepare` makes one");
    }
    Ok(Status::Success)
}
