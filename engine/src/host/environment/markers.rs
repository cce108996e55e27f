//! The files that say which setup commands are done. They agree with Mastra's, byte for byte.
//!
//! A marker that cannot be read or written only makes a setup run again, so no error is reported.

use turnseal_core::environment::directory_name;
use turnseal_core::{MarkerTarget, js};

use super::workspace::Workspace;
use crate::host::sandbox::Sandbox;

pub(super) const FOLDER: &str = ".mastra-sandbox";

/// The markers of one workspace.
pub(super) struct Markers<'a> {
    sandbox: &'a dyn Sandbox,
    /// The folder that holds the checkouts.
    parent: &'a str,
    workspace: &'a Workspace,
}

/// Which setup commands need not run.
pub(super) struct Gates {
    /// For each repository.
    pub(super) repositories: Vec<bool>,
    /// For the workspace.
    pub(super) workspace: bool,
}

impl<'a> Markers<'a> {
    /// The markers of `workspace`, whose checkouts lie in `parent`.
    pub(super) fn new(sandbox: &'a dyn Sandbox, parent: &'a str, workspace: &'a Workspace) -> Self {
        Self { sandbox, parent, workspace }
    }

    /// Finds which commands are done. One that is absent or blank counts as done. A marker does not
    /// count once a checkout that it was written for is gone.
    pub(super) async fn gates(&self) -> Gates {
        let failures = self
            .sandbox
            .read(&self.path("setup-failed"))
            .await
            .ok()
            .filter(|_| !self.workspace.single);
        let (mut repositories, mut all_exist) = (Vec::new(), true);
        for repository in &self.workspace.repositories {
            let name = directory_name(&repository.slug);
            let git = self.sandbox.real_path(&format!("{}/{name}/.git", self.parent)).await;
            let exists = git.is_ok_and(|git| git.is_some());
            let has_failed =
                failures.as_ref().is_some_and(|list| list.lines().any(|line| line == name));
            repositories.push(
                self.is_done(
                    &MarkerTarget::Repository(repository.slug.clone()),
                    exists && !has_failed,
                )
                .await,
            );
            all_exist &= exists;
        }
        Gates { repositories, workspace: self.is_done(&MarkerTarget::Workspace, all_exist).await }
    }

    /// Marks a command as done, and takes its repository off the list of failures.
    pub(super) async fn mark(&self, target: &MarkerTarget) {
        let Some(command) = self.workspace.command(target) else { return };
        let _ = self.sandbox.write(&self.marker(target), &js::digest(command)).await;
        if let (MarkerTarget::Repository(slug), false) = (target, self.workspace.single)
            && let Ok(list) = self.sandbox.read(&self.path("setup-failed")).await
        {
            let name = directory_name(slug);
            let others: String =
                list.lines().filter(|line| *line != name).flat_map(|line| [line, "\n"]).collect();
            let _ = self.sandbox.write(&self.path("setup-failed"), &others).await;
        }
    }

    /// Removes a marker. A stale one would count again as soon as its checkout is made anew.
    pub(super) async fn remove(&self, target: &MarkerTarget) {
        let _ = self.sandbox.remove(&self.marker(target)).await;
    }

    async fn is_done(&self, target: &MarkerTarget, is_in_place: bool) -> bool {
        let Some(command) = self.workspace.command(target) else { return true };
        is_in_place
            && self
                .sandbox
                .read(&self.marker(target))
                .await
                .is_ok_and(|text| text.trim_end_matches('\n') == js::digest(command))
    }

    fn marker(&self, target: &MarkerTarget) -> String {
        match target {
            MarkerTarget::Workspace => self.path("workspace-setup"),
            MarkerTarget::Repository(_) if self.workspace.single => self.path("setup"),
            MarkerTarget::Repository(slug) => self.path(&format!("repos/{}", directory_name(slug))),
        }
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{FOLDER}/{name}", self.parent)
    }
}

/// Removes a repository's markers, and the workspace's, whose setup depends on it.
pub(super) async fn remove_all_of(sandbox: &dyn Sandbox, parent: &str, slug: &str) {
    for single in [false, true] {
        let workspace = Workspace { single, ..Workspace::default() };
        let markers = Markers::new(sandbox, parent, &workspace);
        markers.remove(&MarkerTarget::Repository(slug.to_owned())).await;
        markers.remove(&MarkerTarget::Workspace).await;
    }
}
