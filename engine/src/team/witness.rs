//! A store as witness: it pins each origin's key, and signs only checkpoints that extend the last.
//!
//! What it knows of an origin is the last record of a log, and each change is appended at the size
//! that was read. So any number of servers can witness for one store, and never for two histories.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use turnseal_core::{Event, LogId, Origin, Record, Seq, Timestamp};
use turnseal_log::{Append, Checkpoint, Error as StoreError, Hash, VerifyingKey};

use super::Claim;
use crate::recorder::{now, storable};
use crate::{Error, Recorder, Result};

const PINS: &str = "/witness/";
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

/// A history that a store would not take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[error("store {origin} is refused: {}", self.cause())]
#[non_exhaustive]
pub struct Refusal {
    /// The store that showed it.
    pub origin: Origin,
    /// When it first did.
    pub at: Timestamp,
    /// The name of the token that it came with.
    pub by: Option<String>,
    /// What is wrong.
    pub offence: Offence,
    /// The session, if only one is concerned.
    pub session: Option<String>,
    /// The checkpoint that it showed. With the witnessed one, it is the evidence.
    pub checkpoint: String,
}

/// Why a history was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Offence {
    /// It is not signed with the pinned key.
    OtherKey,
    /// It is shorter than the one that was witnessed.
    Shrunk,
    /// It does not begin with the one that was witnessed.
    Forked,
}

impl Refusal {
    /// The offence in words.
    pub fn cause(&self) -> String {
        match (self.offence, &self.session) {
            (Offence::OtherKey, _) => {
                "it is signed with another key than the pinned one".to_owned()
            }
            (Offence::Shrunk, _) => {
                "its history is shorter than the one that was witnessed".to_owned()
            }
            (Offence::Forked, None) => {
                "its history does not extend the one that was witnessed".to_owned()
            }
            (Offence::Forked, Some(session)) => {
                format!("it has another history of session {session}")
            }
        }
    }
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
    let event = Event::Custom {
        name: name.to_owned(),
        data: serde_json::to_value(value).unwrap_or_default(),
    };
    Ok(Append::new(log, vec![storable(now(), &event)?]))
}

fn value<T: DeserializeOwned>(record: &Record) -> Option<T> {
    match serde_json::from_slice(&record.payload) {
        Ok(Event::Custom { data, .. }) => serde_json::from_value(data).ok(),
        _ => None,
    }
}

fn invalid(cause: impl Into<String>) -> Error {
    StoreError::Invalid(cause.into()).into()
}

impl Recorder {
    /// Every store whose sessions have been pushed to this one or pulled into it.
    pub async fn origins(&self) -> Result<Vec<Witnessed>> {
        let mut all = Vec::new();
        for (log, _) in self.store.sizes(Some(self.store.origin()), PINS).await? {
            let Ok(origin) = log.name.trim_start_matches(PINS).parse() else { continue };
            all.push(Witnessed {
                refusals: self.refusals(origin).await?,
                ..self.pin(origin).await?.1
            });
        }
        Ok(all)
    }

    /// Lets an origin begin anew with any key and history, as one must that was restored from a backup
    /// or has lost its key. Its sessions here stay, and still take nothing that contradicts them.
    pub async fn reset_origin(&self, origin: Origin) -> Result<()> {
        let pin = Witnessed { key: None, checkpoint: None, at: now(), ..self.pin(origin).await?.1 };
        self.write(entry("witnessed", format!("{PINS}{origin}"), &pin)?).await?;
        self.write(entry("reset", format!("{REFUSALS}{origin}"), &())?).await.map(drop)
    }

    /// Lets tokens named `owner`, and no longer those of its present one, push for an origin.
    pub async fn give_origin(&self, origin: Origin, owner: &str) -> Result<()> {
        loop {
            let (size, pin) = self.pin(origin).await?;
            if self.repin(size, Witnessed { owner: Some(owner.to_owned()), ..pin }).await? {
                return self.note_owner(origin, owner).await;
            }
        }
    }

    /// Fails unless `pusher` may push for `origin`.
    pub async fn check_owner(&self, pusher: Pusher<'_>, origin: Origin) -> Result<()> {
        if origin == self.store.origin() && !pusher.is_admin {
            return Err(Error::NotOwner(origin));
        }
        self.pin(origin).await?.1.admit(Some(pusher))
    }

    /// [`Peer::witness`](super::Peer::witness), for someone who came with a token if there is a `pusher`.
    pub async fn witness_for(
        &self,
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
        if origin == self.store.origin() {
            return Err(invalid("a store is no witness to itself"));
        }
        loop {
            let (size, pin) = self.pin(origin).await?;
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
                    self.refuse(pusher, offence, None, &checkpoint).await?.into(),
                ));
            }
            let signed = match self.key_if_here().await? {
                Some(own) => checkpoint.clone().cosign(&own),
                // A server takes only what it has signed, so it says why it cannot.
                None if pusher.is_some() && self.can_sign() => {
                    return self.signing_key().await.map(|_| checkpoint);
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
            if self.repin(size, new.clone()).await? {
                if let Some(owner) = &new.owner {
                    self.note_owner(origin, owner).await?;
                }
                return Ok(signed);
            }
        }
    }

    /// Why slices under this checkpoint are not to be taken. It pins the key of a new origin.
    pub(super) async fn distrust(
        &self,
        pusher: Option<Pusher<'_>>,
        checkpoint: &Checkpoint,
        key: &VerifyingKey,
    ) -> Result<Option<String>> {
        let origin = checkpoint.origin();
        if let Err(forged) = checkpoint.verify(key) {
            return Ok(Some(forged.cause));
        }
        loop {
            let (size, pin) = self.pin(origin).await?;
            pin.admit(pusher)?;
            if pusher.is_some()
                && (pin.key.is_none() || checkpoint.verify(&self.verifying_key().await?).is_err())
            {
                return Ok(Some("this store has not witnessed its checkpoint".to_owned()));
            }
            let pinned = match &pin.key {
                Some(pinned) => *pinned == key.to_string(),
                // The ledger, and no key, vouches for what may mend the store's own logs.
                None if origin == self.store.origin() => true,
                None if self
                    .repin(size, Witnessed { key: Some(key.to_string()), ..pin })
                    .await? =>
                {
                    true
                }
                None => continue,
            };
            return match pinned {
                true => Ok(None),
                false => Ok(Some(
                    self.refuse(pusher, Offence::OtherKey, None, checkpoint).await?.cause(),
                )),
            };
        }
    }

    /// Whether sessions of `origin` come, or once came, under this key.
    pub(crate) async fn has_pinned(&self, origin: Origin, key: &str) -> Result<bool> {
        if self.pin(origin).await?.1.key.as_deref() == Some(key)
            || self.bundle_key(origin).await?.as_deref() == Some(key)
        {
            return Ok(true);
        }
        let mut was_pinned = false;
        let take = |_, record: &Record| {
            was_pinned |=
                value::<Witnessed>(record).is_some_and(|pin| pin.key.as_deref() == Some(key));
        };
        self.records_of(&self.log(&format!("{PINS}{origin}"))).each(0..Seq::MAX, take).await?;
        Ok(was_pinned)
    }

    pub(super) async fn witnessed_size(&self, origin: Origin) -> Result<u64> {
        Ok(self.pin(origin).await?.1.last()?.map_or(0, |last| last.head().size))
    }

    /// What is known of an origin, and the size of the log that says so.
    async fn pin(&self, origin: Origin) -> Result<(Seq, Witnessed)> {
        let log = self.log(&format!("{PINS}{origin}"));
        let size = self.store.size(&log).await?;
        let Some(last) = size.checked_sub(1) else {
            let (owner, key, checkpoint) = (None, None, None);
            return Ok((
                0,
                Witnessed { origin, owner, key, checkpoint, at: now(), refusals: Vec::new() },
            ));
        };
        let chunk = self.store.read(&log, last).await?;
        let pin = chunk.and_then(|chunk| value(chunk.records_from(last).next()?.1));
        Ok((
            size,
            pin.ok_or_else(|| {
                invalid(format!("what was witnessed of store {origin} cannot be read"))
            })?,
        ))
    }

    /// False if someone else has changed it since it had `size`.
    async fn repin(&self, size: Seq, pin: Witnessed) -> Result<bool> {
        let append =
            entry("witnessed", format!("{PINS}{}", pin.origin), &Witnessed { at: now(), ..pin })?;
        Ok(self.write_at(size, append).await?.is_some())
    }

    /// Puts a refusal on record, unless it is there: a machine that keeps trying fills no log.
    pub(super) async fn refuse(
        &self,
        pusher: Option<Pusher<'_>>,
        offence: Offence,
        log: Option<&LogId>,
        checkpoint: &Checkpoint,
    ) -> Result<Refusal> {
        let (origin, session) = (checkpoint.origin(), log.map(|log| log.name.clone()));
        let by = pusher.map(|pusher| pusher.name.to_owned());
        let refusal =
            Refusal { origin, at: now(), by, offence, session, checkpoint: checkpoint.to_string() };
        let is_same =
            |known: &Refusal| known.offence == offence && known.session == refusal.session;
        if !self.refusals(origin).await?.iter().any(is_same) {
            self.write(entry("refused", format!("{REFUSALS}{origin}"), &refusal)?).await?;
        }
        Ok(refusal)
    }

    async fn refusals(&self, origin: Origin) -> Result<Vec<Refusal>> {
        let mut refusals = Vec::new();
        let take = |_, record: &Record| match value(record) {
            Some(refusal) => refusals.push(refusal),
            None => refusals.clear(),
        };
        self.records_of(&self.log(&format!("{REFUSALS}{origin}"))).each(0..Seq::MAX, take).await?;
        Ok(refusals)
    }
}
