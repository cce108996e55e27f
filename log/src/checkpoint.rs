//! Checkpoints: the ledger's size and root as a signed note (c2sp.org/tlog-checkpoint).

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use turnseal_core::Origin;

use crate::note::{Note, name_of};
use crate::{Damage, Error, Hash, Head, Ledger, Nature, Result, SigningKey, VerifyingKey};

/// A signed statement of everything that a store held. Parsing one does not check its signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    origin: Origin,
    head: Head,
    note: Note,
}

impl Checkpoint {
    /// Signs the whole of a ledger, which must be unbroken.
    pub fn sign(ledger: &Ledger, key: &SigningKey) -> Result<Self> {
        let (origin, head) =
            (ledger.origin, ledger.head_at(ledger.size()).map_err(Error::Damaged)?);
        let text = format!("{}\n{}\n{}\n", name_of(origin), head.size, BASE64.encode(head.root.0));
        Ok(Self { origin, head, note: Note::sign(text, key) })
    }

    /// The store that it describes.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The size and root of that store's ledger.
    pub fn head(&self) -> Head {
        self.head
    }

    /// Fails unless `key` signed it.
    pub fn verify(&self, key: &VerifyingKey) -> Result<(), Box<Damage>> {
        self.note.verify("the checkpoint", key)
    }

    /// Adds a witness's signature: it has seen this checkpoint, and none that contradicts it.
    pub fn cosign(self, witness: &SigningKey) -> Self {
        Self { note: self.note.cosign(witness), ..self }
    }

    /// Whether `proof`, from a [`Prover`](crate::Prover), shows that it only adds to `earlier`.
    pub fn grew_from(&self, earlier: &Self, proof: &[Hash]) -> bool {
        self.origin == earlier.origin && self.head.grew_from(earlier.head, proof)
    }

    fn parse(saved: &str) -> Result<Self, &'static str> {
        let note = Note::parse(saved)?;
        let mut lines = note.text.lines();
        let mut next = || lines.next().unwrap_or_default();
        let origin = next().strip_prefix("turnseal/").and_then(|hex| hex.parse().ok());
        let origin = origin.ok_or("line 1 does not name a turnseal store")?;
        let size = next();
        let size = size.parse().ok().filter(|number: &u64| number.to_string() == size);
        let size = size.ok_or("line 2 is not a size")?;
        let root = BASE64.decode(next()).ok().and_then(|root| root.try_into().ok());
        let root = Hash(root.ok_or("line 3 is not a SHA-256 hash in base64")?);
        Ok(Self { origin, head: Head { size, root }, note })
    }
}

impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(saved: &str) -> Result<Self> {
        Self::parse(saved).map_err(|cause| Error::Invalid(format!("not a checkpoint: {cause}")))
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.note.fmt(f)
    }
}

impl Ledger {
    /// Fails unless this ledger begins with the one that `checkpoint` describes.
    /// [`Checkpoint::verify`] checks the signature, and a [`LogCheck`](crate::LogCheck) each log.
    pub fn extends(&self, checkpoint: &Checkpoint) -> Result<(), Box<Damage>> {
        let (signed, size) = (checkpoint.head(), self.size());
        let fail = |nature, cause: String| Err(Damage::new(nature, cause).into());
        if checkpoint.origin() != self.origin {
            let (theirs, ours) = (checkpoint.origin(), self.origin);
            fail(
                Nature::Rewrite,
                format!("the checkpoint is of store {theirs}, and this is {ours}"),
            )
        } else if signed.size > size && self.damage().is_none() {
            let cause = format!(
                "the checkpoint covers {} ledger entries and the store has {size}: it was rolled back, or is an older copy",
                signed.size
            );
            fail(Nature::Missing, cause)
        } else if self.head_at(signed.size)? != signed {
            let cause = "the ledger does not hash to the checkpoint: history was rewritten, or this is a copy that went its own way";
            fail(Nature::Rewrite, cause.to_owned())
        } else {
            Ok(())
        }
    }
}
