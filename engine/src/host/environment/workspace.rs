//! The repositories and setup commands that a host asks for.

use std::collections::BTreeMap;

use serde::Deserialize;
use turnseal_core::environment::Project;
use turnseal_core::{MarkerTarget, js};

use super::remote;

/// What a session's environment should hold.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Workspace {
    /// The repositories, in order.
    pub repositories: Vec<RepositorySpec>,
    /// A shell command to run in the root, after those of the repositories.
    #[serde(default)]
    pub setup: Option<String>,
    /// Whether to use Mastra's one marker for a lone repository, rather than one for each.
    #[serde(default)]
    pub single: bool,
    /// If it is given, its links choose among the repositories and order them.
    #[serde(default)]
    pub project: Option<Project>,
    /// Environment variables for all setup commands. They are not recorded.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

/// One repository of a [`Workspace`].
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RepositorySpec {
    /// `owner/name`; the name gives the folder.
    pub slug: String,
    /// Where git fetches it from. It is not recorded in the log, and the checkout keeps it without
    /// its credentials.
    pub url: String,
    /// The branch to work on, created from the default one if it is new. Without it, the one
    /// last recorded for its folder, or else the default.
    #[serde(default)]
    pub branch: Option<String>,
    /// The branch that work is based on. Without it, the remote's own.
    #[serde(default)]
    pub default_branch: Option<String>,
    /// A shell command to run in the checkout, once.
    #[serde(default)]
    pub setup: Option<String>,
    /// A shell command to run there when the environment is torn down.
    #[serde(default)]
    pub teardown: Option<String>,
    /// Further environment variables for its setup command. They are not recorded.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

impl std::fmt::Debug for Workspace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Workspace")
            .field("repositories", &self.repositories)
            .field("setup", &self.setup)
            .field("single", &self.single)
            .field("project", &self.project)
            .field("env", &self.env.keys())
            .finish()
    }
}

impl std::fmt::Debug for RepositorySpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RepositorySpec")
            .field("slug", &self.slug)
            .field("url", &remote::without_credentials(&self.url))
            .field("branch", &self.branch)
            .field("default_branch", &self.default_branch)
            .field("setup", &self.setup)
            .field("teardown", &self.teardown)
            .field("env", &self.env.keys())
            .finish()
    }
}

impl Workspace {
    /// Makes each `url` that is a folder on this machine absolute. git runs in the checkout, where a
    /// relative path would mean something else.
    pub fn resolve_local_urls(&mut self) {
        for repository in &mut self.repositories {
            if let Ok(path) = turnseal_platform::real_path(&repository.url) {
                repository.url = path.to_string_lossy().into_owned();
            }
        }
    }

    /// This workspace with only the repositories that its project links to, in the links' order.
    /// The error names a linked repository that the workspace does not list, or a bad variable.
    pub(super) fn selected(&self) -> Result<Self, String> {
        let is_name = |name: &&String| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let mut names =
            self.env.keys().chain(self.repositories.iter().flat_map(|spec| spec.env.keys()));
        if let Some(name) = names.find(|name| !is_name(name)) {
            return Err(format!("`{name}` cannot name an environment variable"));
        }
        let Some(targets) = self.project.as_ref().map(Project::targets) else {
            return Ok(self.clone());
        };
        let mut repositories = Vec::new();
        for link in &targets.links {
            let slug = link.slug.as_deref().unwrap_or_default();
            // Of two links to one repository, the first counts.
            if targets.find(slug).is_none_or(|first| first == *link) {
                let spec =
                    self.repositories.iter().find(|spec| targets.find(&spec.slug) == Some(link));
                let unlisted = || format!("it does not list the linked repository {slug}");
                repositories.push(spec.ok_or_else(unlisted)?.clone());
            }
        }
        Ok(Self { repositories, ..self.clone() })
    }

    /// The environment variables for the setup command of `target`. A later one wins.
    pub(super) fn variables(&self, target: &MarkerTarget) -> Vec<(&str, &str)> {
        let own = self
            .repositories
            .iter()
            .filter(|spec| matches!(target, MarkerTarget::Repository(slug) if *slug == spec.slug));
        self.env
            .iter()
            .chain(own.flat_map(|spec| &spec.env))
            .map(|(name, value)| (&**name, &**value))
            .collect()
    }

    /// The setup command of `target`, unless it is absent or blank.
    pub(super) fn command(&self, target: &MarkerTarget) -> Option<&str> {
        let command = match target {
            MarkerTarget::Workspace => &self.setup,
            MarkerTarget::Repository(slug) => {
                &self.repositories.iter().find(|spec| spec.slug == *slug)?.setup
            }
        };
        command.as_deref().filter(|command| !js::is_blank(command))
    }
}
