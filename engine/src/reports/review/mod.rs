//! Reviewing a range of commits by what agents did for it.

pub(crate) mod answer;
mod attribution;
mod commits;
mod interchange;
pub(crate) mod range;
pub(crate) mod sections;
mod testing;
pub(crate) mod waivers;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use turnseal_core::SessionId;
use turnseal_projections::Touch;
use turnseal_secrets::Rules;
use turnseal_shell::AuditRules;

use self::answer::{Review, ReviewFinding, ReviewedFile, ReviewedHunk};
use self::attribution::Attribution;
use self::range::{Change, CommitRange};
use super::{Author, Breach, FileRow, GroupBy, Prices, activity, audit, totals};
use crate::integrity::{Integrity, Masker, masking, masks};
use crate::read::{Filter, Scope, scope};
use crate::{Result, boxed};

/// What a review judges by.
#[derive(Clone, Copy)]
pub struct ReviewRules<'a> {
    /// The rules of its findings.
    pub audit: &'a AuditRules,
    /// What counts as a secret.
    pub secrets: &'a Rules,
    /// The prices of its cost.
    pub prices: &'a Prices,
}

#[boxed]
pub(crate) async fn review(
    integrity: &Integrity,
    range: &CommitRange,
    rules: &ReviewRules<'_>,
) -> Result<Review> {
    let all = scope(&integrity.reader, &Filter::default()).await?;
    let own = sessions_of_project(&all, range);
    let attribution = Attribution::read(&all, range, &own).await?;
    let authors: HashMap<&str, _> =
        range.changes.iter().map(|change| (&*change.path, attribution.authors(change))).collect();
    let author_of = |change: &Change, line: usize| authors.get(&*change.path)?.get(&line);
    let in_project = Filter { among: Some(own), ..Filter::default() };
    let mut commits =
        commits::all(&attribution, &scope(&integrity.reader, &in_project).await?, &in_project)
            .await?;

    let writers = authors.values().flat_map(HashMap::values);
    let makers = writers
        .map(|author| &author.place.session)
        .chain(commits.iter().flat_map(|commit| &commit.sessions));
    let among = families(&all, makers.collect());
    let logs = among.iter().map(|id| all.catalog.log(id).cloned()).collect::<Result<Vec<_>>>()?;
    let (masker, filter) = (
        masks(integrity, &logs, rules.secrets).await?.masker(),
        Filter { among: Some(among), ..Filter::default() },
    );
    commits.iter_mut().for_each(|commit| commit.subject = masker.mask(&commit.subject));
    drop(all);

    let masked = scope(&masking::reader(integrity, Some(rules.secrets)), &filter).await?;
    let (commands, touched) = (
        activity::commands(&masked, &filter).await?.rows,
        activity::files_with_inferred(&masked, &filter).await?.rows,
    );
    let touches = |row: &FileRow, change: &Change| attribution.touches(&masked, row, change);
    let edits =
        touched.iter().filter(|row| range.changes.iter().any(|change| touches(row, change)));
    let test_runs = testing::runs(&commands, &Vec::from_iter(edits.map(|row| &row.place)));
    let culprit = |change: &Change, line: Option<usize>, text: &str| {
        let deletion = || {
            touched.iter().rfind(|row| {
                change.is_deleted && row.change == Touch::Delete && touches(row, change)
            })
        };
        let place = match line {
            Some(line) => &author_of(change, line)?.place,
            None => attribution
                .authorship
                .remover(&range.absolute(change), [text])
                .map(|one| &one.place)
                .or_else(|| Some(&deletion()?.place))?,
        };
        Some(place.session.clone())
    };
    let mut test_changes = testing::changes(&range.changes, &culprit);
    test_changes.iter_mut().for_each(|change| {
        (change.path, change.text) = (masker.mask(&change.path), masker.mask(&change.text))
    });

    let mut summaries = masked.sessions.clone();
    summaries.sort_by_key(|session| session.started_at);
    let mut found = audit::audit(integrity, &filter, rules.audit, rules.secrets).await?;
    // A forgotten session may have been one of them, unless it was forgotten before the work began.
    let began = commits
        .iter()
        .map(|commit| commit.at)
        .chain(summaries.iter().map(|one| one.started_at))
        .min();
    found.rows.retain(|row| {
        masked.get(&row.session).is_some() || began.is_some_and(|began| row.at >= began)
    });
    found.coverage.damaged |= attribution.authorship.damaged;
    Ok(Review {
        base: range.base.clone(),
        head: range.head.clone(),
        commits,
        files: range
            .changes
            .iter()
            .map(|change| file(change, |line| author_of(change, line), &masker))
            .collect(),
        sessions: summaries.iter().map(|session| session.id.clone()).collect(),
        summaries,
        usage: totals::usage(&integrity.reader, &filter, &GroupBy::Session, rules.prices)
            .await?
            .rows,
        commands,
        findings: found.rows.into_iter().map(finding).collect(),
        tested_after_last_edit: !test_runs.is_empty(),
        test_runs,
        test_changes,
        coverage: found.coverage,
    })
}

/// A store that holds another's statement for the range is a bundle's, whose sessions ran elsewhere.
fn sessions_of_project(all: &Scope, range: &CommitRange) -> HashSet<SessionId> {
    let (statement, is_in_project) = (range.statement(), all.projects.test(Some(&range.root)));
    let is_bundle = all.sessions.iter().all(|one| one.origin.is_some())
        && all.sessions.iter().any(|one| one.id.as_str() == statement);
    all.sessions
        .iter()
        .filter(|one| is_bundle || is_in_project(one))
        .map(|one| one.id.clone())
        .collect()
}

/// These sessions, with all the others under the same topmost parent.
fn families(all: &Scope, sessions: BTreeSet<&SessionId>) -> HashSet<SessionId> {
    let parent = |id: &&SessionId| Some(&all.get(all.get(id)?.parent.as_ref()?)?.id);
    let heads = sessions
        .into_iter()
        .filter_map(|id| std::iter::successors(Some(id), parent).take(all.sessions.len()).last());
    BTreeSet::from_iter(heads).into_iter().flat_map(|head| all.catalog.family(head)).collect()
}

fn file<'a>(
    change: &Change,
    author_of: impl Fn(usize) -> Option<&'a Arc<Author>>,
    masker: &Masker,
) -> ReviewedFile {
    let lines = Vec::from_iter(change.added().map(|(line, _)| (line, author_of(line))));
    let runs =
        lines.chunk_by(|a, b| a.0 + 1 == b.0 && a.1.map(Arc::as_ptr) == b.1.map(Arc::as_ptr));
    let hunks = runs.map(|run| ReviewedHunk {
        line: run[0].0,
        lines: run.len(),
        author: run[0].1.map(|author| author.masked(masker)),
    });
    ReviewedFile {
        path: masker.mask(&change.path),
        added: lines.len(),
        removed: change.removed().count(),
        by_agents: lines.iter().filter(|(_, author)| author.is_some()).count(),
        hunks: hunks.collect(),
    }
}

fn finding(breach: Breach) -> ReviewFinding {
    // A secret's hint is masked in a bundle, so its kind and its record stand for it.
    let subject = match breach.subject.split_once(' ').filter(|_| breach.rule == "secret") {
        Some((kind, _)) => format!("{kind}\0{}", breach.seq),
        None => format!("{}\0{}", breach.subject, breach.item.as_deref().unwrap_or("")),
    };
    let digest = Sha256::digest(format!("{}\0{}\0{subject}", breach.rule, breach.session));
    ReviewFinding { id: hex::encode(&digest[..8]), breach, waived: None }
}
