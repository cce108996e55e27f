//! Which of a project's repositories a session works on.

use serde::Deserialize;

use super::layout::same_slug;
use crate::{Timestamp, js};

/// A project's links to repositories, as one session sees them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// The session's integration, such as a code host. Links of any other are skipped.
    pub integration: String,
    /// The project's links.
    #[serde(default)]
    pub links: Vec<Link>,
    /// The link that the session is filed under, which need not be in the environment.
    pub own: Option<Link>,
}

/// A project's link to a repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Link {
    /// The link's own id.
    pub id: String,
    /// Its place in the environment.
    pub position: i64,
    /// When it was made, which breaks ties.
    pub created_at: Timestamp,
    /// Whether every session of the project gets it.
    pub in_environment: bool,
    /// The integration of its connection, unless that is gone.
    pub integration: Option<String>,
    /// Its repository, unless that is gone.
    pub slug: Option<String>,
}

/// What a skipped link lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// A connection of the session's integration.
    Connection,
    /// Its repository.
    Repository,
}

/// The links that a session may work on.
#[derive(Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Targets<'a> {
    /// In order. A new session that names none is filed under the first.
    pub links: Vec<&'a Link>,
    /// The ids of the environment's links that were skipped, for a warning.
    pub skipped: Vec<(&'a str, Missing)>,
}

impl Link {
    fn lacks(&self, integration: &str) -> Option<Missing> {
        if self.integration.as_deref() != Some(integration) {
            return Some(Missing::Connection);
        }
        self.slug.is_none().then_some(Missing::Repository)
    }
}

impl Project {
    /// Selects the links that are in the environment, and then the session's own.
    pub fn targets(&self) -> Targets<'_> {
        let Self { integration, links, own } = self;
        let mut environment: Vec<&Link> = links.iter().filter(|link| link.in_environment).collect();
        environment.sort_by_key(|link| (link.position, link.created_at));
        let skipped = environment
            .iter()
            .filter_map(|link| Some((link.id.as_str(), link.lacks(integration)?)))
            .collect();
        let own = own.as_ref().filter(|own| environment.iter().all(|link| link.id != own.id));
        let links = environment
            .into_iter()
            .chain(own)
            .filter(|link| link.lacks(integration).is_none())
            .collect();
        Targets { links, skipped }
    }
}

impl<'a> Targets<'a> {
    /// The first link whose repository is `slug`, in any letter case and with any space around it.
    pub fn find(&self, slug: &str) -> Option<&'a Link> {
        self.links
            .iter()
            .copied()
            .find(|link| link.slug.as_ref().is_some_and(|own| same_slug(own, js::trim(slug))))
    }
}
