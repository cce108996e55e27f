//! The amendment of an erasure: who made it, its signature, and what the records held.

use std::collections::BTreeMap;

use bytes::Bytes;
use turnseal_core::{Contents, LogId, Record, Seq};
use turnseal_log::{Destroy, Patch, SignOff, record_set};

use crate::audit::{count_actions, may_hide_command};
use crate::recorder::now;
use crate::secrets::{BUILTIN, Masks, masked_text};
use crate::{Error, Order, Recorder, Result, Rules};

impl Order {
    pub(crate) fn unsigned_sign_off(&self) -> SignOff {
        let mut sign_off = SignOff::new(now(), masked_text(&self.by, &BUILTIN));
        sign_off.reason = self.reason.as_ref().map(|reason| masked_text(reason, &BUILTIN));
        sign_off
    }
}

/// Tells masks that hide only secrets from those that hide more.
pub(crate) enum Secrets {
    /// The masks are the work of built-in rules alone.
    All,
    /// What the built-in rules find, from before anything was masked.
    Found(Box<Masks>),
}

impl Secrets {
    /// Whether the built-in rules are known to have found this text.
    pub(crate) fn knows(&self, text: &[u8]) -> bool {
        matches!(self, Self::Found(found) if found.knows(text))
    }
}

impl Recorder {
    /// The sign-off for an order. A recorder that was given no keys makes unsigned amendments.
    pub(crate) async fn sign_off(&self, order: &Order) -> Result<SignOff> {
        let mut sign_off = order.unsigned_sign_off();
        sign_off.key = match order.dry_run {
            true => None,
            false => match self.signing_key().await {
                Err(Error::NoKeys) => None,
                key => Some(key?),
            },
        };
        Ok(sign_off)
    }

    /// For masks that `rules` are about to make in these logs; with `None`, for any masks.
    pub(crate) async fn secrets_in(
        &self,
        logs: &[LogId],
        rules: Option<&Rules>,
    ) -> Result<Secrets> {
        if rules.is_some_and(|rules| !rules.has_own_rules()) {
            return Ok(Secrets::All);
        }
        Ok(Secrets::Found(Box::new(self.masks(logs, &BUILTIN).await?)))
    }

    /// Destroys payloads, with an amendment that says what they held.
    pub(crate) async fn amend(
        &self,
        log: &LogId,
        which: Destroy,
        mut sign_off: SignOff,
        secrets: &Secrets,
    ) -> Result<()> {
        let noted = sign_off.contents.take().unwrap_or_default();
        let forgotten = async |end| {
            let actions = Some(count_actions(self, log, end, &BTreeMap::new()).await?);
            Ok::<_, Error>(Contents { actions, ..noted.clone() })
        };
        sign_off.contents = Some(match &which {
            Destroy::Masking(masked) => self.contents(log, masked, secrets).await?,
            Destroy::Before(end) => forgotten(*end).await?,
            _ => forgotten(Seq::MAX).await?,
        });
        Ok(self.store.destroy(log, which, sign_off).await?)
    }

    /// What these masked payloads hide of a log's.
    pub(crate) async fn contents(
        &self,
        log: &LogId,
        masked: &BTreeMap<Seq, Bytes>,
        secrets: &Secrets,
    ) -> Result<Contents> {
        let mut exempt = None;
        if let (Secrets::Found(found), Some(first), Some(last)) =
            (secrets, masked.keys().next(), masked.keys().next_back())
        {
            exempt = Some(found.scan(log, *first..last + 1).await?.masked);
        }
        let (mut records, mut others, mut covers_syntax) =
            (self.records_of(log), Vec::new(), false);
        for (seq, payload) in masked {
            let compare = |seq, record: &Record| {
                let shown =
                    exempt.as_ref().map(|exempt| exempt.get(&seq).unwrap_or(&record.payload));
                let more = shown.and_then(|shown| Patch::between(shown, payload));
                others.extend(more.map(|_| seq..seq + 1));
                covers_syntax |= may_hide_command(&record.payload, payload);
            };
            records.each(*seq..seq + 1, compare).await?;
        }
        let not_secrets = record_set(&others).into_iter().collect();
        let mut contents = Contents { not_secrets, ..Contents::default() };
        if !others.is_empty() || covers_syntax {
            let before = count_actions(self, log, Seq::MAX, &BTreeMap::new()).await?;
            let after = count_actions(self, log, Seq::MAX, masked).await?;
            contents.actions = before.checked_sub(after).filter(|gone| *gone > 0);
        }
        Ok(contents)
    }
}
