//! When sessions worked for each commit, so that their cost can be split among the commits.

use std::collections::HashMap;
use std::path::Path;

use super::attribution::Attribution;
use super::commits;
use super::range::CommitRange;
use super::sessions::{head_of, of_project};
use crate::read::{Filter, Reader, scope};
use crate::reports::CommitWork;
use crate::reports::usage::commits::Steps;
use crate::{Result, boxed};

#[boxed]
pub(crate) async fn commit_work(
    reader: &Reader,
    folder: &Path,
    filter: &Filter,
) -> Result<CommitWork> {
    let began = scope(reader, filter).await?.sessions.iter().map(|session| session.span.0).min();
    let range =
        CommitRange::since(folder, began.max(filter.since).unwrap_or_else(crate::journal::now))
            .await?;
    let all = scope(reader, &Filter::default()).await?;
    let own = of_project(&all, &range);
    let attribution = Attribution::read(&all, &range, &own).await?;
    let mut families: HashMap<_, _> =
        own.iter().map(|session| (head_of(&all, session).clone(), Steps::new())).collect();
    for (commit, work) in range.commits.iter().zip(commits::work(reader, &attribution, own).await?)
    {
        for (session, at) in work {
            families
                .entry(head_of(&all, &session).clone())
                .or_default()
                .push((at, commit.id.clone()));
        }
    }
    Ok(CommitWork::new(
        families.into_iter().map(|(head, steps)| (all.catalog.family(&head), steps)),
    ))
}
