//! Blame: finding the call that wrote each line of a file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{LogId, SessionId};

use super::authorship::Authorship;
use super::evidence::Author;
use crate::integrity::{Integrity, Masker, masks};
use crate::read::{Coverage, Filter, Rows, scope};
use crate::{Result, boxed};

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BlameLine {
    /// Its number, from 1.
    pub line: usize,
    /// Its text, without the terminator.
    pub text: String,
    /// The call that wrote it, unless that is unknown.
    #[serde(flatten, serialize_with = "shared")]
    pub author: Option<Arc<Author>>,
}

fn shared<S: serde::Serializer>(author: &Option<Arc<Author>>, to: S) -> Result<S::Ok, S::Error> {
    author.as_deref().serialize(to)
}

#[boxed]
pub(crate) async fn blame(
    integrity: &Integrity,
    path: &str,
    text: &str,
    filter: &Filter,
) -> Result<Rows<BlameLine>> {
    // The file holds its secrets in the clear, so only exact edits match its lines.
    let (mut found, logs) = attribute(integrity, path, text, filter).await?;
    if let Some(rules) = &integrity.rules {
        mask(&mut found.rows, text, &masks(integrity, &logs, rules).await?.masker());
    }
    Ok(found)
}

/// The attributed lines, and the logs of the sessions that may have written to the file.
async fn attribute(
    integrity: &Integrity,
    path: &str,
    text: &str,
    filter: &Filter,
) -> Result<(Rows<BlameLine>, Vec<LogId>)> {
    let narrow = scope(&integrity.reader, &Filter { path: None, ..filter.clone() }).await?;
    let admitted: HashSet<SessionId> = narrow.sessions.iter().map(|s| s.id.clone()).collect();
    let hidden = narrow.hidden;
    drop(narrow);

    let scope = scope(&integrity.reader, &Filter::default()).await?;
    let (also, coverage) = (filter.project.as_ref().map(|_| &admitted), scope.coverage());
    let authorship = Authorship::read(&scope, &[path], also).await?;
    let passes = |author: &Arc<Author>| {
        admitted.contains(&author.place.session)
            && filter.admits_time(author.place.at)
            && filter.admits_model(author.model.as_deref())
            && filter.admits_path(&author.abs_path)
    };
    let each = text.lines().zip(authorship.of(path, text)).zip(1..);
    let rows = each.map(|((text, author), line)| BlameLine {
        line,
        text: text.to_owned(),
        author: author.filter(passes),
    });
    let (rows, Authorship { logs, damaged, .. }) = (rows.collect(), authorship);
    let coverage = Coverage { damaged, hidden, sessions: admitted.len() as u64, ..coverage };
    Ok((Rows { rows, damaged, subagents: Vec::new(), hidden, coverage }, logs))
}

/// The file is masked whole, as a secret can span lines.
fn mask(rows: &mut [BlameLine], text: &str, masker: &Masker) {
    let (text, mut authors) = (masker.mask(text), HashMap::new());
    let mut lines = text.lines();
    for row in rows {
        row.text = lines.next().unwrap_or_default().to_owned();
        let Some(author) = &mut row.author else { continue };
        let call =
            (author.place.session.clone(), author.place.item.clone(), author.abs_path.clone());
        *author = authors.entry(call).or_insert_with(|| Arc::new(author.masked(masker))).clone();
    }
}
