//! Listing the places where a store holds secrets.

use std::collections::HashMap;

use turnseal_log::Damage;
use turnseal_secrets::Rules;

use super::leaks::{Leak, Secret, leaks};
use super::targets;
use super::targets::targets_in;
use crate::integrity::Integrity;
use crate::read::{Coverage, Filter, scope};
use crate::{Result, boxed};

/// The secrets in a store or a session.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Secrets {
    /// The occurrences, by session and then by record.
    pub rows: Vec<Secret>,
    /// Records that could not be searched.
    pub damage: Vec<Damage>,
    /// What the search could not read.
    pub coverage: Coverage,
}

#[boxed]
pub(crate) async fn secrets(
    integrity: &Integrity,
    filter: Filter,
    rules: &Rules,
) -> Result<Secrets> {
    let filter = Filter { subagents: true, ..filter };
    let scope = scope(&integrity.reader, &filter).await?;
    let (mut coverage, mut targets) = (scope.coverage(), targets_in(&scope)?);
    drop(scope);
    if !filter.is_narrow() {
        targets = targets::targets(&integrity.reader, filter.session.as_deref()).await?;
    }
    let (leaks, damage) = leaks(integrity, targets, rules, false).await?;
    let (mut numbers, mut rows) = (HashMap::new(), Vec::new());
    for (session, leaks) in leaks {
        for Leak { seq, rule, hint, field, identity } in leaks {
            let (session, next) = (session.clone(), numbers.len() + 1);
            let number = *numbers.entry(identity).or_insert(next);
            rows.push(Secret { session, seq, rule, masked: hint, field, number });
        }
    }
    // The search reads every field of every record, even those that no decoder understands.
    (coverage.unknown_lines, coverage.unknown_calls) = (0, 0);
    coverage.damaged |= !damage.is_empty();
    Ok(Secrets { rows, damage, coverage })
}
