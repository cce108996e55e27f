//! The routes that list sessions, and the values to filter them by.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::SessionSummary;
use turnseal::read::Window;

use super::filter::{Filters, Paged, holds};
use super::params::Params;
use crate::app::App;
use crate::failure::Result;
use crate::view::Listed;

/// Only this many of the latest sessions supply the values to filter by.
const FACET_SESSIONS: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Question {
    /// Words that must all be in a session's title, folder or ids.
    q: Option<String>,
    #[serde(flatten)]
    filters: Filters,
    #[serde(flatten)]
    window: Window,
}

/// A session whose parent, if it has one, is not in the answer.
#[derive(Serialize, JsonSchema)]
pub(super) struct Family {
    #[serde(flatten)]
    head: Listed,
    /// The sessions below it, at any depth, oldest first.
    subagents: Vec<Listed>,
}

/// A page of the list. `hidden` counts subagents' sessions too.
#[derive(Serialize, JsonSchema)]
pub(super) struct Families {
    #[serde(flatten)]
    page: Paged<Family>,
    /// How many sessions lie below the `total` of the whole answer.
    subagents: usize,
}

/// The values that the store's sessions have, sorted.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Facets {
    project: BTreeSet<String>,
    agent: BTreeSet<String>,
    model: BTreeSet<String>,
    branch: BTreeSet<String>,
}

pub(super) async fn sessions(app: App, Params(question): Params<Question>) -> Result<Families> {
    let filter = question.filters.of(&app)?;
    let has_words = question.q.as_ref().is_some_and(|words| !words.is_empty());
    let listing = match question.window.reach().filter(|_| !has_words) {
        Some(count) => app.recorder.list_latest(&filter, count).await?,
        None => app.recorder.list_where(&filter).await?,
    };
    let older = listing.older;
    let (count, mut sessions) = (listing.sessions.len(), listing.sessions);
    sessions.retain(|session| {
        let texts = [&session.title, &session.cwd, &session.native_id].map(Option::as_deref);
        let text: Vec<_> = texts.into_iter().flatten().chain([session.id.as_str()]).collect();
        holds(&text.join("\n"), question.q.as_deref())
    });
    let hidden = listing.hidden + (count - sessions.len()) as u64;
    let families = families(sessions);
    let subagents = families.iter().map(|(_, below)| below.len()).sum::<usize>()
        + older.sessions.saturating_sub(older.families) as usize;
    let page = Paged::new(question.window, families, hidden, !listing.damage.is_empty())
        .and_more(older.families);
    let page = page.map(|(head, mut below)| {
        below.sort_by_key(|session| session.started_at);
        Family { head: Listed::new(head), subagents: below.into_iter().map(Listed::new).collect() }
    });
    Ok(Families { page, subagents })
}

pub(super) async fn facets(app: App) -> Result<Facets> {
    let mut facets = Facets::default();
    let listing = app.recorder.list_latest(&Default::default(), FACET_SESSIONS).await?;
    facets.project.extend(listing.projects().into_iter().flatten());
    for session in listing.sessions {
        facets.agent.insert(session.agent);
        facets.model.extend(session.models);
        facets.branch.extend(session.branches);
    }
    Ok(facets)
}

/// Each session that has no parent here, in order, with all those below it.
fn families(sessions: Vec<SessionSummary>) -> Vec<(SessionSummary, Vec<SessionSummary>)> {
    let places: HashMap<_, _> = sessions.iter().map(|session| &session.id).zip(0..).collect();
    let mut above: Vec<usize> = (0..sessions.len()).collect();
    let head_of = |above: &mut [usize], mut at: usize| {
        while above[at] != at {
            (above[at], at) = (above[above[at]], above[at]);
        }
        at
    };
    for (at, session) in sessions.iter().enumerate() {
        // Where sessions name one another as parents, the last of the ring stays its head.
        if let Some(parent) = session.parent.as_ref().and_then(|parent| places.get(parent)) {
            above[at] = head_of(&mut above, *parent);
        }
    }
    let (mut heads, mut below) = (Vec::new(), HashMap::<usize, Vec<_>>::new());
    for (at, session) in sessions.into_iter().enumerate() {
        match head_of(&mut above, at) {
            head if head == at => heads.push((at, session)),
            head => below.entry(head).or_default().push(session),
        }
    }
    heads.into_iter().map(|(at, head)| (head, below.remove(&at).unwrap_or_default())).collect()
}
