//! Checks that the agents' own files still match what was imported from them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use turnseal_core::{SessionId, SourceRole};
use turnseal_log::Nature;

use super::import;
use super::import::ImportOptions;
use super::import::report::Finding;
use crate::integrity::{Integrity, Problem, Verification};
use crate::read::{Filter, listing};
use crate::{Result, boxed};

#[boxed]
pub(crate) async fn verify_sources(
    integrity: &Integrity,
    mut verification: Verification,
) -> Result<Verification> {
    let sessions = listing::list_where(&integrity.reader, &Filter::default()).await?.sessions;
    let sources = sessions.iter().filter(|s| s.origin.is_none()).flat_map(|s| &s.sources);
    let fixed = sources.filter(|s| matches!(s.role, SourceRole::Transcript | SourceRole::Side));
    let paths: BTreeSet<_> = fixed.map(|source| PathBuf::from(&source.path)).collect();
    let paths: Vec<_> = paths.into_iter().filter(|path| path.is_file()).collect();
    let options = ImportOptions { dry_run: true, is_sweep: true, ..ImportOptions::default() };
    for note in import::import_with(integrity, &paths, options, Default::default()).await?.notes {
        let cause = match note.finding {
            Finding::Rewritten { .. } => "differs from what was recorded".to_owned(),
            Finding::Failed { cause } | Finding::Skipped { cause, .. } => {
                format!("cannot be compared: {cause}")
            }
            _ => continue,
        };
        verification.problems.push(altered(note.session, format!("{} {cause}", note.path)));
    }
    for session in sessions.into_iter().filter(|session| session.rewritten) {
        let cause = "a file was rewritten between two imports".to_owned();
        verification.problems.push(altered(Some(session.id), cause));
    }
    Ok(verification.concluded())
}

fn altered(session: Option<SessionId>, cause: String) -> Problem {
    let session = session.map(|id| id.to_string());
    let message = session.as_ref().map(|id| format!("{id}: {cause}")).unwrap_or(cause);
    Problem { session, records: None, nature: Nature::Rewrite, cache_only: false, message }
}
