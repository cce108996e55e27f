//! The routes that list sessions, and the values to filter them by.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::read::{Coverage, Window};
use turnseal::{SessionStatus, SessionSummary};

use super::filter::{Filters, Paged, holds};
use super::params::Params;
use crate::app::App;
use crate::failure::Result;
use crate::view::{Listed, origins_of, owner_of};

/// Only this many of the latest sessions supply the values to filter by.
const FACET_SESSIONS: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Question {
    /// Words that must all be in a session's title, folder, agent, owner or ids.
    q: Option<String>,
    /// Whether to give only those with a turn that is running, or waits for a person.
    #[serde(default)]
    running: bool,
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
    user: BTreeSet<String>,
    owner: BTreeSet<String>,
    folder: BTreeSet<String>,
}

pub(super) async fn sessions(app: App, Params(question): Params<Question>) -> Result<Families> {
    let filter = question.filters.of(&app).await?;
    let has_words = question.q.as_ref().is_some_and(|words| !words.is_empty());
    let listing = match question.window.reach().filter(|_| !has_words && !question.running) {
        Some(count) => app.recorder.list_latest(&filter, count).await?,
        None => app.recorder.list_where(&filter).await?,
    };
    let older = listing.older;
    let (count, mut sessions) = (listing.sessions.len(), listing.sessions);
    let origins = origins_of(&app.recorder, &sessions).await?;
    sessions.retain(|session| {
        let texts = [&session.title, &session.cwd, &session.native_id].map(Option::as_deref);
        let more = [session.id.as_str(), &session.agent, owner_of(session, &origins).unwrap_or("")];
        let text: Vec<_> = texts.into_iter().flatten().chain(more).collect();
        let is_running =
            matches!(session.status, SessionStatus::Turn(status) if !status.has_ended());
        holds(&text.join("\n"), question.q.as_deref()) && (is_running || !question.running)
    });
    let hidden = listing.hidden + (count - sessions.len()) as u64;
    let mut coverage = Coverage::default();
    (coverage.sessions, coverage.hidden) = (sessions.len() as u64 + older.sessions, hidden);
    (coverage.damaged, coverage.unimported_files) =
        (!listing.damage.is_empty(), app.unimported_files());
    let families = families(sessions);
    let subagents = families.iter().map(|(_, below)| below.len()).sum::<usize>()
        + older.sessions.saturating_sub(older.families) as usize;
    let page = Paged::new(question.window, families, hidden, !listing.damage.is_empty())
        .and_more(older.families)
        .with_coverage(coverage);
    let page = page.map(|(head, mut below)| {
        below.sort_by_key(|session| session.started_at);
        let listed = |session| Listed::new(session, &origins);
        Family { head: listed(head), subagents: below.into_iter().map(listed).collect() }
    });
    Ok(Families { page, subagents })
}

pub(super) async fn facets(app: App) -> Result<Facets> {
    let mut facets = Facets::default();
    let listing = app.recorder.list_latest(&Default::default(), FACET_SESSIONS).await?;
    facets.project.extend(listing.projects().into_iter().flatten());
    let origins = origins_of(&app.recorder, &listing.sessions).await?;
    facets.owner.extend(origins.into_iter().filter_map(|known| known.owner));
    for session in listing.sessions {
        facets.user.extend(session.captured_by.and_then(|person| person.key()));
        facets.folder.extend(session.cwd);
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
