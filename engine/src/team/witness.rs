//! A store as witness: it pins each origin's key, and signs only checkpoints that extend the last.
//!
//! An origin's state is the last record of a log, and each change is appended on condition of the
//! size that was read. So many servers can share one store, and never witness two histories.

use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Origin, Record, Seq, Timestamp};
use turnseal_log::{Append, Checkpoint, Error as StoreError, Hash, VerifyingKey};

use super::peer::Claim;
use crate::integrity::{Integrity, Keyring, PINS, signing};
use crate::journal::{Journal, now, value_in, value_record};
use crate::refusal::{Offence, Refusal};
use crate::{Error, Result, boxed};

const REFUSALS: &str = "/refusals/";

/// Someone who pushes through a server. Their slices need a checkpoint that this store witnessed.
#[derive(Clone, Copy, Debug)]
pub struct Pusher<'a> {
    /// The name of their token. That name becomes the owner of a new origin.
    pub name: &'a str,
    /// Whether they may push for an origin that another name owns.
    pub is_admin: bool,
}

/// What this store knows of another store whose sessions it has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Witnessed {
    /// The other store.
    pub origin: Origin,
    /// The name of the tokens that may push for it: at first, the one that pushed first.
    pub owner: Option<String>,
    /// Its pinned key, or `None` after [`Team::reset_origin`](crate::team::Team::reset_origin).
    pub key: Option<String>,
    /// Its last witnessed checkpoint, countersigned.
    pub checkpoint: Option<String>,
    /// When the owner, key or checkpoint last changed.
    pub at: Timestamp,
    /// The refusals of its history since it was last reset, oldest first.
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

#[boxed]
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

#[boxed]
pub(crate) async fn reset_origin(journal: &Journal, origin: Origin) -> Result<()> {
    loop {
        let (size, pin) = pin(journal, origin).await?;
        if repin(journal, size, Witnessed { key: None, checkpoint: None, ..pin }).await? {
            break;
        }
    }
    journal.write(entry("reset", format!("{REFUSALS}{origin}"), &())?).await.map(drop)
}

#[boxed]
pub(crate) async fn give_origin(integrity: &Integrity, origin: Origin, owner: &str) -> Result<()> {
    loop {
        let (size, pin) = pin(&integrity.journal, origin).await?;
        if repin(&integrity.journal, size, Witnessed { owner: Some(owner.to_owned()), ..pin })
            .await?
        {
            return integrity.reader.index.sql.note_owner(origin, owner).await;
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
            // A server accepts only what it has countersigned, so report why it has no key.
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
                integrity.reader.index.sql.note_owner(origin, owner).await?;
            }
            return Ok(signed);
        }
    }
}

/// The reason to refuse slices under this checkpoint, if any. It pins the key of a new origin.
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
            // Slices that repair this store's own logs are checked by its ledger, and need no key.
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

/// An origin's state, with the size of the log that holds it.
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

/// Stores an origin's state. Returns false if its log no longer has `size` records.
async fn repin(journal: &Journal, size: Seq, pin: Witnessed) -> Result<bool> {
    let append =
        entry("witnessed", format!("{PINS}{}", pin.origin), &Witnessed { at: now(), ..pin })?;
    Ok(journal.write_at(size, append).await?.is_some())
}

/// Records a refusal unless the same one is there, so that a retrying machine cannot fill the log.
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
