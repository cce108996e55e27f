//! Importing what is new before a command answers, with the masking that each source has asked for.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use turnseal::ingest::SourceRoot;
use turnseal::live::Inbox;
use turnseal::{Finding, ImportOptions, Recorder, Rules, Timestamp};

use crate::context::Context;
use crate::flags::rules::MaskArgs;
use crate::report::import::print_notes;

/// Makes these folders sources that have yet to be imported.
pub(crate) fn add_sources(context: &Context, folders: &[PathBuf], are_usual: bool) -> Result<()> {
    let mut roots = MaskArgs::usual().roots(folders, are_usual)?;
    roots.iter_mut().for_each(|root| root.imported_at = Timestamp::default());
    Ok(context.store.sources()?.note(&roots)?)
}

/// The rules by which a watcher, or a source that holds this file, would mask it.
pub(crate) fn rules_for(file: &Path, roots: &[SourceRoot], inbox: &Inbox) -> Result<Option<Rules>> {
    let own = roots.iter().filter(|root| file.starts_with(&root.path));
    let strictest = || own.map(|root| (root.masks, root.rules.clone())).max();
    let (masks, rules) =
        inbox.masking().map(|rules| (true, rules)).or_else(strictest).unwrap_or_default();
    MaskArgs::of(masks, rules).rules()
}

/// Imports from the store's known sources. Returns how many files failed, or `None` if the store
/// has no source on this machine.
pub(crate) async fn import_new(recorder: &Recorder, context: &Context) -> Result<Option<u64>> {
    let (sources, inbox) = (context.store.sources()?, context.store.inbox()?);
    let mut roots = sources.roots();
    // A watcher's masking applies to every source. Otherwise the sources that mask are imported
    // first, so that a file in two sources is stored masked.
    let watched = inbox.masking().map(|rules| (true, rules));
    let masking = |root: &SourceRoot| watched.clone().unwrap_or((root.masks, root.rules.clone()));
    let rules = |(masks, file)| MaskArgs::of(masks, file).rules();
    roots.sort_by_key(|root| std::cmp::Reverse(masking(root)));

    let strictest = watched.clone().or(roots.first().map(masking)).unwrap_or_default();
    let had_hooks = inbox.is_waiting();
    let collected = recorder.collect_if_idle(&inbox, rules(strictest)?.as_ref()).await?;
    let mut failed = u64::from(had_hooks && collected == 0 && inbox.is_waiting());

    roots.retain(|root| root.path.try_exists().unwrap_or(true));
    for alike in roots.chunk_by(|a, b| masking(a) == masking(b)) {
        let mut again = Vec::from_iter(alike.iter().map(SourceRoot::again));
        let mut options = ImportOptions::default();
        (options.mask, options.is_sweep) = (rules(masking(&alike[0]))?, true);
        let paths = Vec::from_iter(alike.iter().map(|root| root.path.clone()));
        let report = recorder.import_if_idle(&paths, options).await?;
        let mut report = report.context("another import is running")?;
        for root in &mut again {
            root.failed.clear();
            root.note_failures(&report);
        }
        report.notes.retain(|note| match note.finding {
            Finding::Failed { .. } | Finding::Withheld => true,
            _ => again.iter().any(|root| root.failed.contains(Path::new(&note.path))),
        });
        print_notes(&report.notes, false);
        failed += report.notes.len() as u64;
        sources.note(&again)?;
    }
    Ok((had_hooks || !roots.is_empty()).then_some(failed))
}
