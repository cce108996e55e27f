//! A store as witness: it pins each origin's key, and signs only checkpoints that extend the last.
//!
//! What it knows of an origin is the last record of a log, and each change is appended at the size
//! that was read. So any number of servers can witness for one store, and never for two histories.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Origin, Record, Seq, Timestamp};
use turnseal_log::{Append, Checkpoint, Error as StoreError, Hash, VerifyingKey};

use super::peer::Claim;
use crate::integrity::Integrity;
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::keys::signing;
use crate::integrity::pins::PINS;
use crate::journal::logs::{Journal, now};
use crate::journal::values::{value_in, value_record};
use crate::refusal::{Offence, Refusal};
use crate::{Error, Result};

const REFUSALS: &str = "/refusals/";

/// Who pushes through a server. Only a checkpoint that the store has witnessed proves their slices.
#[derive(Clone, Copy, Debug)]
pub struct Pusher<'a> {
    /// The name of their token. A new origin becomes that name's.
    pub name: &'a str,
    /// Whether they may push for an origin that is another's.
    pub is_admin: bool,
}

/// What a store knows of another whose sessions it has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Witnessed {
    /// The other store.
    pub origin: Origin,
    /// The name of the token that first pushed for it.
    pub owner: Option<String>,
    /// Its pinned key; none after [`Recorder::reset_origin`].
    pub key: Option<String>,
    /// The last checkpoint that it showed, countersigned.
    pub checkpoint: Option<String>,
    /// When one of those last changed.
    pub at: Timestamp,
    /// What was refused of it since it was last reset, oldest first.
    #[serde(default)]
    pub refusals: Vec<Refusal>,
}

impl Witnessed {
    fn last(&self) -> Result<Option<Checkpoint>> {
        Ok(self.checkpoint.as_deref().map(str::parse).transpose()?)
    }

    fn admit(&self, pusher: Option<Pusher<'_>>) -> Result<()> {
        match pusher.zip(self.owner.as_ref()) {
            Some((pusher, owner)) if !pusher.is_admin && pusher.name != owner => {
                Err(Error::NotOwner(self.origin))
            }
            _ => Ok(()),
        }
    }
}

fn entry(name: &str, log: String, value: &impl Serialize) -> Result<Append> {
    Ok(Append::new(log, vec![value_record(now(), name, value)?]))
}

fn invalid(cause: impl Into<String>) -> Error {
    StoreError::Invalid(cause.into()).into()
}

pub(crate) async fn origins(journal: &Journal) -> Result<Vec<Witnessed>> {
    let mut all = Vec::new();
    for (log, _) in journal.store.sizes(Some(journal.store.origin()), PINS).await? {
        let Ok(origin) = log.name.trim_start_matches(PINS).parse() else { continue };
        all.push(Witnessed {
            refusals: refusals(journal, origin).await?,
            ..pin(journal, origin).await?.1
        });
    }
    Ok(all)
}

pub(crate) async fn reset_origin(journal: &Journal, origin: Origin) -> Result<()> {
    let pin = Witnessed { key: None, checkpoint: None, at: now(), ..pin(journal, origin).await?.1 };
    journal.write(entry("witnessed", format!("{PINS}{origin}"), &pin)?).await?;
    journal.write(entry("reset", format!("{REFUSALS}{origin}"), &())?).await.map(drop)
}

pub(crate) async fn give_origin(integrity: &Integrity, origin: Origin, owner: &str) -> Result<()> {
    loop {
        let (size, pin) = pin(&integrity.journal, origin).await?;
        if repin(&integrity.journal, size, Witnessed { owner: Some(owner.to_owned()), ..pin })
            .await?
        {
            return integrity.reader.index.note_owner(origin, owner).await;
        }
    }
}

pub(crate) async fn check_owner(
    journal: &Journal,
    pusher: Pusher<'_>,
    origin: Origin,
) -> Result<()> {
    if origin == journal.store.origin() && !pusher.is_admin {
        return Err(Error::NotOwner(origin));
    }
    pin(journal, origin).await?.1.admit(Some(pusher))
}

pub(crate) async fn witness_for(
    integrity: &Integrity,
    pusher: Option<Pusher<'_>>,
    claim: Claim,
) -> Result<Checkpoint> {
    let (checkpoint, key): (Checkpoint, VerifyingKey) =
        (claim.checkpoint.parse()?, claim.key.parse()?);
    checkpoint.verify(&key).map_err(|forged| invalid(forged.cause))?;
    let proof = claim.proof.iter().map(|hash| hex::FromHex::from_hex(hash).map(Hash));
    let proof: Vec<Hash> =
        proof.collect::<Result<_, _>>().map_err(|_| invalid("the proof is not in hex"))?;
    let origin = checkpoint.origin();
    if origin == integrity.journal.store.origin() {
        return Err(invalid("a store is no witness to itself"));
    }
    loop {
        let (size, pin) = pin(&integrity.journal, origin).await?;
        pin.admit(pusher)?;
        let offence = match pin.last()? {
            _ if pin.key.as_ref().is_some_and(|pinned| *pinned != key.to_string()) => {
                Some(Offence::OtherKey)
            }
            Some(last) if last.head() == checkpoint.head() => return Ok(last),
            Some(last) if last.head().size > checkpoint.head().size => Some(Offence::Shrunk),
            Some(last) if last.head().size != claim.from => {
                return Err(invalid("another push for this store came in between; push again"));
            }
            Some(last) if !checkpoint.grew_from(&last, &proof) => Some(Offence::Forked),
            _ => None,
        };
        if let Some(offence) = offence {
            return Err(Error::Refused(
                refuse(&integrity.journal, pusher, offence, None, &checkpoint).await?.into(),
            ));
        }
        let signed = match signing::key_if_here(&integrity.keyring).await? {
            Some(own) => checkpoint.clone().cosign(&own),
            // A server takes only what it has signed, so it says why it cannot.
            None if pusher.is_some() && integrity.keyring.can_sign() => {
                return signing::signing_key(&integrity.keyring).await.map(|_| checkpoint);
            }
            None => checkpoint.clone(),
        };
        let owner = pin.owner.clone().or(pusher.map(|pusher| pusher.name.to_owned()));
        let new = Witnessed {
            owner,
            key: Some(key.to_string()),
            checkpoint: Some(signed.to_string()),
            ..pin
        };
        if repin(&integrity.journal, size, new.clone()).await? {
            if let Some(owner) = &new.owner {
                integrity.reader.index.note_owner(origin, owner).await?;
            }
            return Ok(signed);
        }
    }
}

/// Why slices under this checkpoint are not to be taken. It pins the key of a new origin.
pub(super) async fn distrust(
    keyring: &Keyring,
    pusher: Option<Pusher<'_>>,
    checkpoint: &Checkpoint,
    key: &VerifyingKey,
) -> Result<Option<String>> {
    let origin = checkpoint.origin();
    if let Err(forged) = checkpoint.verify(key) {
        return Ok(Some(forged.cause));
    }
    loop {
        let (size, pin) = pin(&keyring.journal, origin).await?;
        pin.admit(pusher)?;
        if pusher.is_some()
            && (pin.key.is_none()
                || checkpoint.verify(&signing::verifying_key(keyring).await?).is_err())
        {
            return Ok(Some("this store has not witnessed its checkpoint".to_owned()));
        }
        let pinned = match &pin.key {
            Some(pinned) => *pinned == key.to_string(),
            // The ledger, and no key, vouches for what may mend the store's own logs.
            None if origin == keyring.journal.store.origin() => true,
            None if repin(
                &keyring.journal,
                size,
                Witnessed { key: Some(key.to_string()), ..pin },
            )
            .await? =>
            {
                true
            }
            None => continue,
        };
        return match pinned {
            true => Ok(None),
            false => Ok(Some(
                refuse(&keyring.journal, pusher, Offence::OtherKey, None, checkpoint)
                    .await?
                    .cause(),
            )),
        };
    }
}

pub(super) async fn witnessed_size(journal: &Journal, origin: Origin) -> Result<u64> {
    Ok(pin(journal, origin).await?.1.last()?.map_or(0, |last| last.head().size))
}

/// What is known of an origin, and the size of the log that says so.
async fn pin(journal: &Journal, origin: Origin) -> Result<(Seq, Witnessed)> {
    let log = journal.log(&format!("{PINS}{origin}"));
    let size = journal.store.size(&log).await?;
    let Some(last) = size.checked_sub(1) else {
        let (owner, key, checkpoint) = (None, None, None);
        return Ok((
            0,
            Witnessed { origin, owner, key, checkpoint, at: now(), refusals: Vec::new() },
        ));
    };
    let chunk = journal.store.read(&log, last).await?;
    let pin = chunk.and_then(|chunk| value_in(chunk.records_from(last).next()?.1));
    Ok((
        size,
        pin.ok_or_else(|| invalid(format!("what was witnessed of store {origin} cannot be read")))?,
    ))
}

/// False if someone else has changed it since it had `size`.
async fn repin(journal: &Journal, size: Seq, pin: Witnessed) -> Result<bool> {
    let append =
        entry("witnessed", format!("{PINS}{}", pin.origin), &Witnessed { at: now(), ..pin })?;
    Ok(journal.write_at(size, append).await?.is_some())
}

/// Puts a refusal on record, unless it is there: a machine that keeps trying fills no log.
pub(super) async fn refuse(
    journal: &Journal,
    pusher: Option<Pusher<'_>>,
    offence: Offence,
    log: Option<&LogId>,
    checkpoint: &Checkpoint,
) -> Result<Refusal> {
    let (origin, session) = (checkpoint.origin(), log.map(|log| log.name.clone()));
    let by = pusher.map(|pusher| pusher.name.to_owned());
    let refusal =
        Refusal { origin, at: now(), by, offence, session, checkpoint: checkpoint.to_string() };
    let is_same = |known: &Refusal| known.offence == offence && known.session == refusal.session;
    if !refusals(journal, origin).await?.iter().any(is_same) {
        journal.write(entry("refused", format!("{REFUSALS}{origin}"), &refusal)?).await?;
    }
    Ok(refusal)
}

async fn refusals(journal: &Journal, origin: Origin) -> Result<Vec<Refusal>> {
    let mut refusals = Vec::new();
    let take = |_, record: &Record| match value_in(record) {
        Some(refusal) => refusals.push(refusal),
        None => refusals.clear(),
    };
    journal
        .records_of(&journal.log(&format!("{REFUSALS}{origin}")))
        .each(0..Seq::MAX, take)
        .await?;
    Ok(refusals)
}
