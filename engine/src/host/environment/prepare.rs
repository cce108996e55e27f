//! Checking out a workspace and running its setup commands, and later its teardown commands.

use turnseal_core::environment::{Layout, LayoutError, contained, parent_of};
use turnseal_core::{
    Environment, Event, MarkerOutcome, MarkerTarget, Repository, SetupStatus, Teardown, js,
};

use super::markers::Markers;
use super::workspace::Workspace;
use super::{git, markers};
use crate::host::sandbox::{Sandbox, Workdir};
use crate::host::writer::Writer;
use crate::{Error, Result};

impl Writer {
    /// Checks out each repository, runs the setup commands that are not done, in order and the
    /// workspace's last, and records the environment.
    ///
    /// A command's first failure is an error, once all else is prepared and recorded. Later calls
    /// skip that command until it is edited or the environment is torn down.
    pub async fn prepare(
        &mut self,
        sandbox: &dyn Sandbox,
        workspace: &Workspace,
    ) -> Result<Environment> {
        let workspace = &workspace.selected().map_err(|cause| refusal(&cause))?;
        let (layout, parent) = lay_out(sandbox, workspace).await?;
        let markers = Markers::new(sandbox, &parent, workspace);
        let gates = markers.gates().await;
        let targets =
            workspace.repositories.iter().map(|spec| MarkerTarget::Repository(spec.slug.clone()));
        let dirs = layout.checkouts.iter().map(|checkout| &checkout.dir);
        let mut steps: Vec<_> = targets.zip(dirs).zip(gates.repositories).collect();
        steps.push(((MarkerTarget::Workspace, &layout.root), gates.workspace));
        for ((target, _), _) in steps.iter().filter(|(_, is_done)| !is_done) {
            markers.remove(target).await;
        }

        let (before, mut branches) = (self.state().await?, Vec::new());
        let earlier = before.environment().environment();
        for (spec, checkout) in workspace.repositories.iter().zip(&layout.checkouts) {
            let mut recorded = earlier.iter().flat_map(|environment| &environment.repositories);
            let branch =
                recorded.find(|old| old.dir == checkout.dir).and_then(|old| old.branch.as_ref());
            branches.push(git::check_out(sandbox, spec, &checkout.dir, branch).await?);
        }
        let (mut environment, teardown) = describe(workspace, &layout, branches, earlier);

        let mut due = Vec::new();
        for (index, ((target, dir), is_done)) in steps.iter().enumerate() {
            let Some(command) = workspace.command(target) else { continue };
            if *is_done {
                set_status(&mut environment, index, SetupStatus::Ok);
            } else if before.environment().has_failed(target, command) {
                set_status(&mut environment, index, SetupStatus::Failed);
            } else {
                due.push((index, target, command, dir));
            }
        }
        // Record the teardown commands first, in case this process is killed during a setup.
        if !due.is_empty() && !teardown.is_empty() && before.environment().teardown() != teardown {
            self.record_environment(&environment, &teardown).await?;
        }
        let mut failure = None;
        for (index, target, command, dir) in due {
            let failed = self
                .set_up(sandbox, &markers, target, (command, &workspace.variables(target)), dir)
                .await?;
            let status = if failed.is_some() { SetupStatus::Failed } else { SetupStatus::Ok };
            set_status(&mut environment, index, status);
            failure = failure.or(failed);
        }
        self.record_environment(&environment, &teardown).await?;
        failure.map_or(Ok(environment), Err)
    }

    /// Records the environment and its teardown commands durably, unless they are unchanged.
    async fn record_environment(
        &mut self,
        environment: &Environment,
        teardown: &[Teardown],
    ) -> Result<()> {
        let state = self.state().await?;
        let recorded = state.environment();
        if recorded.environment() != Some(environment) || recorded.teardown() != teardown {
            let (environment, teardown) = (environment.clone(), teardown.to_vec());
            self.record(Event::EnvironmentRecorded { environment, teardown }).await?;
        }
        self.durable().await
    }

    /// Runs the recorded teardown commands, last repository first, and clears the environment and
    /// its remembered failures. One that fails does not stop the others; the first is the error.
    /// The setup that a command undoes will run again.
    pub async fn tear_down(&mut self, sandbox: &dyn Sandbox) -> Result<()> {
        let mut failure = None;
        for Teardown { slug, dir, command } in
            self.state().await?.environment().teardown().iter().rev()
        {
            // The folder comes from the log, so it may lie outside this sandbox.
            if let Some(root) = sandbox.working_directory().filter(|_| sandbox.is_local()) {
                ensure_contained(sandbox, root, dir).await?;
            }
            markers::remove_all_of(sandbox, parent_of(dir), slug).await;
            let failed = shell(sandbox, (command, &[]), dir, format!("tear down {slug}")).await;
            failure = failure.or(failed);
        }
        self.record(Event::EnvironmentCleared).await?;
        self.durable().await?;
        failure.map_or(Ok(()), Err)
    }

    /// Runs one setup command, and returns its failure. The marker is written before the log's
    /// record, as it is what keeps a finished command from running again.
    async fn set_up(
        &mut self,
        sandbox: &dyn Sandbox,
        markers: &Markers<'_>,
        target: &MarkerTarget,
        (command, variables): Script<'_>,
        dir: &str,
    ) -> Result<Option<Error>> {
        let event = |outcome| Event::SetupMarker {
            target: target.clone(),
            command: command.to_owned(),
            outcome,
        };
        self.record(event(MarkerOutcome::Started)).await?;
        self.durable().await?;
        let name = if let MarkerTarget::Repository(slug) = target { slug } else { "the workspace" };
        let failure = shell(sandbox, (command, variables), dir, format!("set up {name}")).await;
        if failure.is_none() {
            markers.mark(target).await;
        }
        let outcome = if failure.is_none() { MarkerOutcome::Done } else { MarkerOutcome::Failed };
        self.record(event(outcome)).await?;
        self.durable().await.map(|()| failure)
    }
}

/// The environment before any setup, given each checkout's branch and default branch.
fn describe(
    workspace: &Workspace,
    layout: &Layout,
    branches: Vec<(String, String)>,
    earlier: Option<&Environment>,
) -> (Environment, Vec<Teardown>) {
    let (mut repositories, mut teardown) = (Vec::new(), Vec::new());
    let each = workspace.repositories.iter().zip(&layout.checkouts).zip(branches);
    for (position, ((spec, checkout), (branch, default_branch))) in (1..).zip(each) {
        let (slug, dir, branch) = (spec.slug.clone(), checkout.dir.clone(), Some(branch));
        if let Some(command) = spec.teardown.clone().filter(|command| !js::is_blank(command)) {
            teardown.push(Teardown { slug: slug.clone(), dir: dir.clone(), command });
        }
        let mut recorded = earlier.iter().flat_map(|environment| &environment.repositories);
        let same = recorded.find(|old| old.slug == slug && old.branch == branch);
        repositories.push(Repository {
            slug,
            dir,
            branch,
            default_branch,
            position,
            setup_status: SetupStatus::Skipped,
            change_request_url: same.and_then(|old| old.change_request_url.clone()),
        });
    }
    let note = earlier.and_then(|environment| environment.note.clone());
    (Environment { working_directory: layout.root.clone(), repositories, note }, teardown)
}

/// Sets the status of a step's repository. The last step is the workspace's, which has none.
fn set_status(environment: &mut Environment, step: usize, status: SetupStatus) {
    if let Some(repository) = environment.repositories.get_mut(step) {
        repository.setup_status = status;
    }
}

/// A shell command, and its environment variables.
type Script<'a> = (&'a str, &'a [(&'a str, &'a str)]);

async fn shell(
    sandbox: &dyn Sandbox,
    (command, variables): Script<'_>,
    dir: &str,
    action: String,
) -> Option<Error> {
    match sandbox.run_with_secrets(&["sh", "-c", command], Some(dir), variables).await {
        Ok(ran) if ran.succeeded() => None,
        Ok(ran) => Some(Error::Sandbox { action, cause: ran.complaint() }),
        Err(cause) => Some(Error::Sandbox { action, cause: cause.to_string() }),
    }
}

fn refusal(cause: &str) -> Error {
    Error::Sandbox { action: "prepare the workspace".to_owned(), cause: cause.to_owned() }
}

/// The layout, and the folder that holds its checkouts.
async fn lay_out(sandbox: &dyn Sandbox, workspace: &Workspace) -> Result<(Layout, String)> {
    let slugs: Vec<&str> = workspace.repositories.iter().map(|spec| spec.slug.as_str()).collect();
    let own = *slugs.first().ok_or_else(|| refusal("it names no repository"))?;
    if workspace.single && slugs.len() > 1 {
        return Err(refusal("`single` is for one repository"));
    }
    let workdir = Workdir::new(own).resolve(sandbox, own).await?;
    let (layout, parent) = (Layout::new(&workdir, own, &slugs)?, parent_of(&workdir).to_owned());
    let markers = [markers::FOLDER.to_owned(), format!("{}/repos", markers::FOLDER)]
        .map(|name| format!("{}/{name}", parent.trim_end_matches('/')));
    for dir in layout.checkouts.iter().map(|checkout| &checkout.dir).chain(&markers) {
        ensure_contained(sandbox, &parent, dir).await?;
    }
    Ok((layout, parent))
}

/// Fails if `dir` does not lie below `root`, as written or once links are resolved.
async fn ensure_contained(sandbox: &dyn Sandbox, root: &str, dir: &str) -> Result<()> {
    contained(root, &[dir])?;
    let failed = |cause: std::io::Error| Error::Sandbox {
        action: format!("resolve {dir}"),
        cause: cause.to_string(),
    };
    match sandbox
        .real_path(root)
        .await
        .map_err(failed)?
        .zip(sandbox.real_path(dir).await.map_err(failed)?)
    {
        Some((root, real)) => contained(&root, &[&real]).map(drop).map_err(LayoutError::into),
        None => Ok(()),
    }
}
