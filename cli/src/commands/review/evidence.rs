//! Writes the evidence for a range of commits as a bundle, and checks such a bundle.

use std::fmt;
use std::path::Path;

use anyhow::{Context as _, Result};
use serde::Serialize;
use turnseal::reports::{CommitRange, Review};
use turnseal::{Event, ImportOptions, Recorder, Rules, TitleOrigin, VerifyingKey};

use crate::input::read_text;
use crate::output::{note, warning};
use crate::render::words::{count, size};

/// What is proved about a bundle that has passed its check.
#[derive(Serialize)]
pub(super) struct Proof {
    key: String,
    is_trusted: bool,
    records: u64,
    /// The records in which its signer masked text, so that only the signer's word stands for them.
    vouched: u64,
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signer = if self.is_trusted { "a trusted key" } else { "a key that was not checked" };
        write!(
            f,
            "{} signed by {signer}; {} masked, and only vouched for",
            count(self.records, "record"),
            self.vouched
        )
    }
}

/// An earlier bundle at `path` is replaced, since each push has its own.
pub(super) async fn write(
    recorder: &Recorder,
    range: &CommitRange,
    review: &Review,
    path: &Path,
    secrets: &Rules,
) -> Result<()> {
    let failed = || format!("cannot write {}", path.display());
    anyhow::ensure!(
        !path.exists() || turnseal::verify_bundle(path, None).await.is_ok_and(|earlier| earlier.ok),
        "{} exists already, and is no bundle",
        path.display()
    );
    let (statement, text) =
        (range.statement(), format!("Evidence for the review of {:.8}", review.head));
    recorder
        .append_once(
            &statement.parse()?,
            "statement",
            &[Event::Title { text, origin: TitleOrigin::User }],
        )
        .await?;
    let sessions =
        Vec::from_iter(review.sessions.iter().map(|id| id.as_str()).chain([&*statement]));
    let folder = std::path::absolute(path).with_context(failed)?.with_file_name("");
    let scratch = std::fs::create_dir_all(&folder)
        .and_then(|()| tempfile::tempdir_in(&folder))
        .with_context(failed)?;
    let draft = scratch.path().join("bundle");
    let bundled = recorder.bundle_with(&sessions, &draft, Some(secrets)).await?;
    turnseal_platform::rename(draft, path).with_context(failed)?;
    let sessions = count(review.sessions.len() as u64, "session");
    note!(
        "wrote {sessions} to {} ({}); `turnseal key` prints the key that verifies it",
        path.display(),
        size(bundled.bytes)
    );
    Ok(())
}

fn trusted_keys(given: &str) -> Result<Vec<VerifyingKey>> {
    if !Path::new(given).exists() {
        return Ok(vec![crate::config::verifying_key(given)?]);
    }
    let text = read_text(Path::new(given))?;
    let lines = text
        .lines()
        .map(str::trim)
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    lines
        .map(|(line, number): (_, u64)| {
            line.parse().with_context(|| format!("{given}, line {number}"))
        })
        .collect()
}

/// A recorder with the bundle's sessions, or why the bundle is no evidence for the range.
pub(super) async fn open(
    path: &Path,
    key: Option<&str>,
    range: &CommitRange,
) -> Result<Result<(Recorder, Proof), String>> {
    let (trusted, checked) =
        (key.map(trusted_keys).transpose()?, turnseal::verify_bundle(path, None).await?);
    let signer =
        checked.checkpoint.as_ref().and_then(|signed| signed.key.clone()).unwrap_or_default();
    let statement = range.statement();
    let refusal = match checked.problems.first() {
        Some(problem) => Some(format!("it fails its check: {}", problem.message)),
        None if trusted
            .as_ref()
            .is_some_and(|keys| keys.iter().all(|key| key.to_string() != signer)) =>
        {
            Some("a key that is not trusted has signed it".to_owned())
        }
        None if checked.logs.iter().all(|log| log.session != statement) => {
            Some("it was made for other changes; run `turnseal review --bundle` again".to_owned())
        }
        None => None,
    };
    if let Some(refusal) = refusal {
        return Ok(Err(refusal));
    } else if trusted.is_none() {
        warning!("anyone can sign a bundle; name the keys that you trust with --key");
    }
    let (recorder, mut options) = (Recorder::in_memory()?, ImportOptions::default());
    options.key = Some(signer.parse()?);
    let report = recorder.import_with(&[path.to_owned()], options, Default::default()).await?;
    anyhow::ensure!(
        report.sessions == checked.logs.len() as u64,
        "cannot read the sessions in {}",
        path.display()
    );
    let [records, vouched] = checked
        .logs
        .iter()
        .fold([0; 2], |[records, vouched], log| [records + log.records, vouched + log.vouched]);
    Ok(Ok((recorder, Proof { key: signer, is_trusted: trusted.is_some(), records, vouched })))
}
