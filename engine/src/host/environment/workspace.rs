//! The repositories and setup commands that a host asks for.

use serde::Deserialize;
use turnseal_core::environment::Project;
use turnseal_core::{MarkerTarget, js};

use super::remote;

/// What a session's environment should hold.
#[derive(Clone, Debug, Default, Deserialize)]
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
}

/// One repository of a [`Workspace`].
#[derive(Clone, Default, Deserialize)]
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
            .finish()
    }
}

impl Workspace {
    /// This workspace with only the repositories that its project links to, in the links' order.
    /// The error names a linked repository that the workspace does not list.
    pub(super) fn selected(&self) -> Result<Self, String> {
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
