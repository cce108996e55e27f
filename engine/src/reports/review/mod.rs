//! Reviewing a range of commits by what agents did for it.

pub(crate) mod answer;
mod attribution;
mod commits;
mod diff;
mod interchange;
pub(crate) mod range;
pub(crate) mod sections;
mod sessions;
mod testing;
pub(crate) mod waivers;
pub(crate) mod work;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use rayon::prelude::*;
use turnseal_projections::Touch;
use turnseal_secrets::Rules;
use turnseal_shell::AuditRules;

use self::answer::{Review, ReviewFinding, ReviewedCommit, ReviewedFile, ReviewedHunk, TestChange};
use self::attribution::Attribution;
use self::range::{Change, Commit, CommitRange};
use super::{Author, Breach, FileRow, GroupBy, Prices, activity, audit, totals};
use crate::integrity::{Integrity, Masker, masking, masks};
use crate::read::{Filter, Scope, scope};
use crate::{Result, boxed};

/// By path and number, the author of each line that a range adds.
type Authors<'a> = HashMap<&'a str, HashMap<usize, Arc<Author>>>;

/// What a review judges by.
#[derive(Clone, Copy)]
pub struct ReviewRules<'a> {
    /// The rules of its findings.
    pub audit: &'a AuditRules,
    /// What counts as a secret.
    pub secrets: &'a Rules,
    /// The prices of its cost.
    pub prices: &'a Prices,
    /// Whether every session counts as the repository's, wherever it ran, as those of a bundle do.
    pub is_evidence: bool,
    /// Whether each file comes with its diff.
    pub has_diff: bool,
}

#[boxed]
pub(crate) async fn review(
    integrity: &Integrity,
    range: &CommitRange,
    rules: &ReviewRules<'_>,
) -> Result<Review> {
    let all = scope(&integrity.reader, &Filter::default()).await?;
    let own = match rules.is_evidence {
        true => all.sessions.iter().map(|session| session.id.clone()).collect(),
        false => sessions::of_project(&all, range),
    };
    let attribution = Attribution::read(&all, range, &own).await?;
    let authors: Authors = range
        .changes
        .par_iter()
        .map(|change| (&*change.path, attribution.authors(change)))
        .collect();
    let work = commits::work(&integrity.reader, &attribution, own).await?;
    let writers = authors.values().flat_map(HashMap::values).map(|author| &author.place.session);
    let among =
        sessions::families(&all, writers.chain(work.iter().flatten().map(|(session, _)| session)));
    let logs = among.iter().map(|id| all.catalog.log(id).cloned()).collect::<Result<Vec<_>>>()?;
    drop(all);

    let masker = masks(integrity, &logs, rules.secrets).await?.masker();
    let filter = Filter { among: Some(among), ..Filter::default() };
    let masked = scope(&masking::reader(integrity, Some(rules.secrets)), &filter).await?;
    let commands = activity::commands(&masked, &filter).await?.rows;
    let touched = activity::files_with_inferred(&masked, &filter).await?.rows;
    let test_runs =
        testing::runs(&masked, &commands, &attribution.edits(&masked, &touched), &range.root);
    let commits = Vec::from_iter(
        range.commits.iter().zip(work).map(|(one, work)| commit(one, work, &masker)),
    );
    let mut summaries = masked.sessions.clone();
    summaries.sort_by_key(|session| session.started_at);
    let mut found = audit::audit(integrity, &filter, rules.audit, rules.secrets, false).await?;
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
    let files = range
        .changes
        .iter()
        .map(|change| file(change, |line| authors.get(&*change.path)?.get(&line), &masker));
    let mut files = Vec::from_iter(files);
    if rules.has_diff {
        diff::add(&mut files, range, &masker);
    }
    Ok(Review {
        base: range.base.clone(),
        head: range.head.clone(),
        commits,
        files,
        sessions: summaries.iter().map(|session| session.id.clone()).collect(),
        summaries,
        usage: totals::usage(&integrity.reader, &filter, &GroupBy::Session, rules.prices)
            .await?
            .rows,
        commands,
        findings: found.rows.into_iter().map(finding).collect(),
        tested_after_last_edit: !test_runs.is_empty(),
        test_runs,
        test_changes: test_changes(&attribution, &authors, (&masked, &touched), &masker),
        coverage: found.coverage,
    })
}

fn commit(commit: &Commit, work: commits::Work, masker: &Masker) -> ReviewedCommit {
    let sessions = BTreeSet::from_iter(work.into_iter().map(|(session, _)| session));
    ReviewedCommit {
        commit: commit.id.clone(),
        at: commit.at,
        subject: masker.mask(&commit.subject),
        sessions: Vec::from_iter(sessions),
    }
}

/// `touched` is all that the scope's sessions changed.
fn test_changes(
    attribution: &Attribution,
    authors: &Authors,
    (scope, touched): (&Scope, &[FileRow]),
    masker: &Masker,
) -> Vec<TestChange> {
    let culprit = |change: &Change, line: Option<usize>, text: &str| {
        let is_deletion = |row: &&FileRow| {
            change.is_deleted
                && row.change == Touch::Delete
                && attribution.touches(scope, row, change)
        };
        let remover =
            || attribution.authorship.remover(&attribution.range.absolute(change), [text]);
        let place = match line {
            Some(line) => &authors.get(&*change.path)?.get(&line)?.place,
            None => remover()
                .map(|one| &one.place)
                .or_else(|| Some(&touched.iter().rfind(is_deletion)?.place))?,
        };
        Some(place.session.clone())
    };
    let mask = |one: TestChange| TestChange {
        path: masker.mask(&one.path),
        text: masker.mask(&one.text),
        ..one
    };
    testing::changes(&attribution.range.changes, &culprit).into_iter().map(mask).collect()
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
        diff: Vec::new(),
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
