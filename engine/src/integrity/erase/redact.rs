//! Redacting: permanently masking text in stored records.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use turnseal_core::{Fate, LogId, Record, Seq, SessionId};
use turnseal_log::Destroy;
use turnseal_secrets::{Find, Finder, Rules};

use super::{Destroyed, DestroyedSession, logs_of};
use crate::integrity::amend::SecretTest;
use crate::integrity::keys::signing;
use crate::integrity::masker::{distinctive, echoes, masked_text};
use crate::integrity::order::Order;
use crate::integrity::secrets::masks::masks;
use crate::integrity::secrets::targets;
use crate::integrity::secrets::targets::{Target, targets};
use crate::integrity::{Integrity, amend, blocklist, erase};

use crate::read::{Focus, Reader};
use crate::{Error, Result, boxed};

/// What to redact.
#[derive(Clone)]
#[non_exhaustive]
pub enum Redact {
    /// What these rules find, and the same secrets wherever else they occur.
    Matches(Rules),
    /// All text in these records of one session, and copies of it in the session's other records.
    Records(Vec<RangeInclusive<Seq>>),
}

fn is_among(ranges: &[RangeInclusive<Seq>], seq: Seq) -> bool {
    ranges.iter().any(|range| range.contains(&seq))
}

/// The found texts that are distinctive enough for the blocklist.
fn blockable<'a>(finds: impl IntoIterator<Item = &'a Find>) -> Vec<Vec<u8>> {
    distinctive(finds.into_iter().filter(|find| find.is_unmistakable()))
}

#[boxed]
pub(crate) async fn redact(
    integrity: &Integrity,
    session: Option<&str>,
    what: Redact,
    order: &Order,
) -> Result<Destroyed> {
    let _lock = erase::lock_unless_dry_run(&integrity.journal, order).await?;
    let (mut targets, mut sign_off) = (
        targets(&integrity.reader, session).await?,
        amend::sign_off(&integrity.keyring, order).await?,
    );
    let mut scope: Option<Vec<SessionId>> =
        session.map(|_| targets.iter().filter_map(|t| t.log.name.parse().ok()).collect());
    let mut families = None;
    let (finds, known) = match &what {
        Redact::Records(ranges) => {
            let holder = holder_of(&integrity.reader, session, ranges).await?;
            let mut finds =
                targets::scan(&integrity.journal, &holder, vec![Finder::AllText], |seq| {
                    is_among(ranges, seq)
                })
                .await?
                .0
                .finds;
            finds.retain(Find::is_prose);
            (scope, targets) = (Some(holder.log.name.parse().into_iter().collect()), vec![holder]);
            let known = echoes(&distinctive(&finds));
            (finds, known)
        }
        Redact::Matches(rules) => {
            sign_off.reason = sign_off.reason.map(|reason| masked_text(&reason, rules));
            let (found, damage) =
                targets::find_all(&integrity.journal, targets.clone(), rules).await?;
            // A pattern masks only its own matches, and not the same text elsewhere.
            let is_pattern = rules.names().all(|name| name == Rules::PATTERN);
            let finds = Vec::from_iter(found.values().flatten().cloned());
            if is_pattern {
                let is_damaged = |log: &LogId| damage.iter().any(|d| d.log.as_ref() == Some(log));
                targets.retain(|t| found.contains_key(&t.name) || is_damaged(&t.log));
                (finds, None)
            } else {
                let masks = masks(integrity, &logs_of(&targets), rules).await?;
                families = Some(masks);
                let known = echoes(&blockable(&finds));
                (finds, known)
            }
        }
    };
    let rules = if let Redact::Matches(rules) = &what { Some(rules) } else { None };
    let mut secrets = SecretTest::All;
    if !order.dry_run {
        let logs = logs_of(&targets);
        let gone = Some(blockable(&finds)).filter(|_| session.is_none() && families.is_some());
        amend::remember_secrets(integrity, &logs, &gone.unwrap_or_default()).await?;
        secrets = amend::secrets_in(integrity, &logs, rules).await?;
        let is_secret = |find: &Find| {
            rules.is_some_and(|rules| !rules.is_own(&find.rule)) || secrets.knows(&find.text)
        };
        for are_secrets in [true, false] {
            let texts = blockable(finds.iter().filter(|find| is_secret(find) == are_secrets));
            if !texts.is_empty() && integrity.keyring.can_sign() {
                let key = signing::signing_key(&integrity.keyring).await?;
                blocklist::block_texts(
                    &integrity.journal,
                    &key,
                    scope.as_deref(),
                    &texts,
                    are_secrets,
                )
                .await?;
            }
        }
    }
    let unbarred =
        finds.iter().filter(|find| !find.is_unmistakable() || !integrity.keyring.can_sign());
    let unbarred = unbarred.map(|find| &find.text).collect::<HashSet<_>>().len() as u64;
    let (eraser, dry_run) = (integrity.clone(), order.dry_run);
    let redact = async move |target: Target| {
        let repeats = families.as_ref().map(|masks| masks.repeats(&target.log));
        let mut finders: Vec<_> = known.iter().map(Finder::Fingerprints).collect();
        finders.extend(repeats.iter().flat_map(|repeats| repeats.finders()));
        if let Redact::Matches(rules) = &what {
            finders.push(Finder::Rules(rules));
        }
        let (mut scan, lost) = targets::scan(&eraser.journal, &target, finders, |_| true).await?;
        if let Redact::Records(ranges) = &what {
            let named = targets::scan(&eraser.journal, &target, vec![Finder::AllText], |seq| {
                is_among(ranges, seq)
            });
            scan.masked.extend(named.await?.0.masked);
        }
        if !lost.is_empty() || scan.masked.is_empty() {
            return Ok(if lost.is_empty() { Ok(None) } else { Err(lost) });
        }
        let seqs: Vec<Seq> = scan.masked.keys().copied().collect();
        let (session, records) = (target.name.clone(), seqs.len() as u64);
        let erased = DestroyedSession { session, records, seqs, ends: None };
        let which = (!dry_run).then_some(Destroy::Masking(scan.masked));
        erase::destroy(&eraser, &target, which, (&sign_off, &secrets), erased).await
    };
    Ok(Destroyed {
        unbarred,
        ..erase::erase_each(integrity, targets, Fate::Redacted, dry_run, redact).await?
    })
}

async fn holder_of(
    reader: &Reader,
    session: Option<&str>,
    ranges: &[RangeInclusive<Seq>],
) -> Result<Target> {
    let catalog = reader.catalog(Focus::Named(session.as_slice())).await?;
    let id = catalog.resolve(session.unwrap_or_default())?;
    let target = Target::of(&catalog, &id)?;
    if let Some(seq) = ranges.iter().map(|range| *range.end()).find(|seq| *seq >= target.size) {
        return Err(Error::NoSuchSource { session: id, wanted: format!("record {seq}") });
    }
    let (mut records, mut copy) = (reader.journal.records_of(&target.log), None);
    for range in ranges {
        let note = |seq, record: &Record| copy = copy.or(record.copied().map(|_| seq));
        records.each(*range.start()..range.end() + 1, note).await?;
    }
    let Some(seq) = copy else { return Ok(target) };
    let cause = format!(
        "record {seq} only repeats an earlier version of its file; name the records that first held the text, or the text itself"
    );
    Err(turnseal_log::Error::Invalid(cause).into())
}
