//! Writing the amendment that accounts for an erasure: who ordered it, its signature, and what the
//! erased records held.

pub(crate) mod actions;

use std::collections::BTreeMap;

use bytes::Bytes;
use turnseal_core::{Contents, LogId, Record, Seq};
use turnseal_log::{Destroy, Patch, SignOff, record_set};
use turnseal_secrets::Rules;

use self::actions::{count_actions, may_hide_command};
use super::Integrity;
use super::keys::keyring::Keyring;
use super::keys::signing;
use super::masker::BUILTIN;
use super::order::Order;
use super::secrets::masks::{Masks, masks};
use super::secrets::remembered;
use super::secrets::remembered::Remembered;
use crate::{Error, Result};

/// Tells masks that hide only secrets from those that hide more.
pub(crate) enum SecretTest {
    /// Only built-in rules made the masks, so all of them hide secrets.
    All,
    /// What the built-in rules found before anything was masked.
    Found(Box<Masks>),
}

impl SecretTest {
    pub(crate) fn knows(&self, text: &[u8]) -> bool {
        matches!(self, Self::Found(found) if found.knows(text))
    }
}

/// The sign-off for an order. It has no key in a dry run, or if no key folder was given.
pub(crate) async fn sign_off(keyring: &Keyring, order: &Order) -> Result<SignOff> {
    let mut sign_off = order.unsigned_sign_off();
    sign_off.key = match order.dry_run {
        true => None,
        false => match signing::signing_key(keyring).await {
            Err(Error::NoKeys) => None,
            key => Some(key?),
        },
    };
    Ok(sign_off)
}

/// The test for the masks that `rules` will make in these logs, or with `None` for any masks.
pub(crate) async fn secrets_in(
    integrity: &Integrity,
    logs: &[LogId],
    rules: Option<&Rules>,
) -> Result<SecretTest> {
    if rules.is_some_and(|rules| !rules.has_own_rules()) {
        return Ok(SecretTest::All);
    }
    Ok(SecretTest::Found(Box::new(masks(integrity, logs, &BUILTIN).await?)))
}

/// Destroys payloads, with an amendment that says what they held.
pub(crate) async fn amend(
    integrity: &Integrity,
    log: &LogId,
    which: Destroy,
    mut sign_off: SignOff,
    secrets: &SecretTest,
) -> Result<()> {
    let noted = sign_off.contents.take().unwrap_or_default();
    let forgotten = async |end| {
        let actions = Some(count_actions(&integrity.journal, log, end, &BTreeMap::new()).await?);
        Ok::<_, Error>(Contents { actions, ..noted.clone() })
    };
    sign_off.contents = Some(match &which {
        Destroy::Masking(masked) => contents(integrity, log, masked, secrets).await?,
        Destroy::Before(end) => forgotten(*end).await?,
        _ => forgotten(Seq::MAX).await?,
    });
    Ok(integrity.journal.store.destroy(log, which, sign_off).await?)
}

/// Describes what the `masked` payloads hide, for an amendment.
pub(crate) async fn contents(
    integrity: &Integrity,
    log: &LogId,
    masked: &BTreeMap<Seq, Bytes>,
    secrets: &SecretTest,
) -> Result<Contents> {
    let mut exempt = None;
    if let (SecretTest::Found(found), Some(first), Some(last)) =
        (secrets, masked.keys().next(), masked.keys().next_back())
    {
        exempt = Some(found.scan(integrity, log, *first..last + 1).await?.masked);
    }
    let (mut records, mut others, mut covers_syntax) =
        (integrity.journal.records_of(log), Vec::new(), false);
    for (seq, payload) in masked {
        let compare = |seq, record: &Record| {
            let shown = exempt.as_ref().map(|exempt| exempt.get(&seq).unwrap_or(&record.payload));
            let more = shown.and_then(|shown| Patch::between(shown, payload));
            others.extend(more.map(|_| seq..seq + 1));
            covers_syntax |= may_hide_command(&record.payload, payload);
        };
        records.each(*seq..seq + 1, compare).await?;
    }
    let not_secrets = record_set(&others).into_iter().collect();
    let mut contents = Contents { not_secrets, ..Contents::default() };
    if !others.is_empty() || covers_syntax {
        let before = count_actions(&integrity.journal, log, Seq::MAX, &BTreeMap::new()).await?;
        let after = count_actions(&integrity.journal, log, Seq::MAX, masked).await?;
        contents.actions = before.checked_sub(after).filter(|gone| *gone > 0);
    }
    Ok(contents)
}

/// Remembers the secrets of these logs' families, except `blocked`. Call it before an erasure.
pub(crate) async fn remember_secrets(
    integrity: &Integrity,
    logs: &[LogId],
    blocked: &[Vec<u8>],
) -> Result<()> {
    if logs.is_empty() || !integrity.keyring.can_sign() {
        return Ok(());
    }
    let masks = masks(integrity, logs, integrity.rules.as_deref().unwrap_or(&BUILTIN)).await?;
    let remembered = Remembered::load(&integrity.keyring).await?;
    for (sessions, mut texts) in masks.by_family() {
        texts.retain(|text| !blocked.contains(text) && !remembered.has(&sessions, text));
        remembered::remember(&integrity.keyring, sessions, &texts).await?;
    }
    Ok(())
}

/// Removes the cached and set-aside copies of destroyed payloads, also from the SQL views.
pub(crate) async fn scrub(
    integrity: &Integrity,
    all_aside: bool,
) -> Result<turnseal_log::Scrubbed> {
    let scrubbed = integrity.journal.store.scrub(all_aside).await?;
    if scrubbed.lingers {
        Box::pin(integrity.reader.index.sql.refresh_views()).await?;
    }
    Ok(scrubbed)
}
