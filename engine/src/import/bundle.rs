//! Taking in the sessions of a bundle, as the store that made them wrote them.

use std::io::Read;

use turnseal_core::SessionId;
use turnseal_log::{Bundle, Error as StoreError, Receipt};

use super::files::Candidate;
use super::{Finding, ImportOptions, ImportReport};
use crate::proof::check_bundle;
use crate::{Error, Kv, Recorder, Result};

/// For each other store the key that its logs first came under.
const LOG: &str = "/bundles";

fn is_bundle(file: &Candidate) -> bool {
    let mut start = Vec::new();
    let read =
        std::fs::File::open(&file.path).and_then(|file| file.take(8).read_to_end(&mut start));
    read.is_ok() && Bundle::is_start(&start)
}

impl Recorder {
    /// Imports the named files that are bundles, and returns the other files.
    pub(super) async fn import_bundles(
        &self,
        files: Vec<Candidate>,
        options: &ImportOptions,
        report: &mut ImportReport,
    ) -> Result<Vec<Candidate>> {
        let (bundles, others): (Vec<_>, _) =
            files.into_iter().partition(|file| file.is_named && is_bundle(file));
        for file in &bundles {
            let cause = match self.import_bundle(file, options, report).await {
                Ok(()) => continue,
                Err(Error::Store(
                    error @ (StoreError::Damaged(_)
                    | StoreError::Forked(_)
                    | StoreError::Invalid(_)
                    | StoreError::Newer { .. }),
                )) => error.to_string(),
                Err(error) => return Err(error),
            };
            report.note(file, None, Some(Finding::Failed { cause }));
        }
        if !bundles.is_empty() && !options.dry_run {
            self.store.confirm(Vec::new()).await?;
            self.scrub(false).await?;
        }
        Ok(others)
    }

    async fn import_bundle(
        &self,
        file: &Candidate,
        options: &ImportOptions,
        report: &mut ImportReport,
    ) -> Result<()> {
        let given = options.key.as_ref();
        let invalid = |cause: String| Err(StoreError::Invalid(cause).into());
        let (bundle, known) = (Bundle::open(&file.path)?, Kv::in_log(self, LOG));
        if let Some(problem) = check_bundle(&bundle, given).await?.problems.first() {
            return invalid(format!("the bundle fails its check: {}", problem.message));
        }
        let key = given.unwrap_or(bundle.claimed_key()).to_string();
        for log in bundle.inclusions().iter().map(|inclusion| inclusion.log()) {
            let first = known.get(&format!("key/{}", log.origin)).await?;
            let first: Option<String> = first.map(|entry| entry.value()).transpose()?;
            if log.name.parse::<SessionId>().is_err() {
                return invalid("the bundle holds a log that is no session".to_owned());
            } else if given.is_none() && first.is_some_and(|first| first != key) {
                let origin = log.origin;
                return invalid(format!(
                    "sessions of store {origin} came under another key before; name the key that you trust"
                ));
            }
        }
        let before = report.records;
        for (place, inclusion) in bundle.inclusions().iter().enumerate() {
            let (log, mut taken) = (inclusion.log(), None);
            if options.dry_run {
                let held = self.store.size(log).await?;
                taken = inclusion.head().size.checked_sub(held).filter(|grown| *grown > 0);
            } else if let Some(receipt) =
                self.store.receive(vec![bundle.parcel(place)?]).await?.pop()
                && let Receipt::Taken(grown) = receipt?
            {
                let _ = known.put_if_absent(&format!("key/{}", log.origin), &key).await?;
                taken = Some(grown);
            }
            if let Some(grown) = taken {
                (report.sessions, report.records) = (report.sessions + 1, report.records + grown);
                *report.agents.entry("bundled".to_owned()).or_default() += 1;
            }
        }
        if report.records == before {
            report.unchanged += 1;
            return Ok(());
        }
        (report.files, report.bytes) = (report.files + 1, report.bytes + file.bytes);
        if given.is_none() {
            report.note(file, None, Some(Finding::Unpinned { key }));
        }
        Ok(())
    }
}
