//! A store's private key: making it on first use, and replacing one that is lost.

use std::collections::BTreeSet;
use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, StorageFull};

use turnseal_log::{Error as StoreError, FORMAT, SigningKey, VerifyingKey};

use super::statements::{Claims, Statement, Statements};
use super::trust::{Authority, Trust};
use crate::recorder::now;
use crate::{Error, KeyFolder, Order, Recorder, Result};

impl Recorder {
    /// The key that verifies this store's checkpoints, bundles and amendments.
    ///
    /// The pair is made on first use. After that, [`Error::KeyMissing`] says that it is lost.
    pub async fn verifying_key(&self) -> Result<VerifyingKey> {
        Ok(self.signing_key().await?.verifying_key())
    }

    /// Gives a store whose key is lost a new one, and puts that on its record for good.
    ///
    /// What the old key signed stays valid. Text that was redacted is no longer recognised in new
    /// lines, and those who hold the old public key need the new one. If this machine's key is not
    /// lost, but someone else has replaced it, this makes it the store's key again.
    pub async fn replace_key(&self, order: &Order) -> Result<VerifyingKey> {
        let statements = Statements::read(self).await?;
        let trust = Trust::load(self, None, None).await?;
        let key = match self.existing_key()? {
            Some(key) if statements.rival_of(&key.verifying_key()).is_some() => key,
            Some(_) => {
                let cause = "this store's key is not lost, so there is nothing to replace";
                return Err(StoreError::Invalid(cause.to_owned()).into());
            }
            None if self.unrecorded_key().await.is_ok() => return self.verifying_key().await,
            None => self.key_folder().ok_or(Error::NoKeys)?.create_key(self.store.origin())?,
        };
        let mut claims = self.claims_to_carry(&trust, &key).await?;
        let sign_off = order.unsigned_sign_off();
        (claims.by, claims.reason) = (Some(sign_off.by), sign_off.reason);
        self.put_statement(claims, &key).await?;
        self.store.upgrade().await?;
        self.store.confirm(Vec::new()).await?;
        Ok(key.verifying_key())
    }

    /// The folder of keys, unless the store keeps its own.
    pub(super) fn key_folder(&self) -> Option<&KeyFolder> {
        self.keys.as_ref().filter(|_| self.store.signing_key().is_none())
    }

    pub(crate) fn can_sign(&self) -> bool {
        self.keys.is_some() || self.store.signing_key().is_some()
    }

    /// The private key if there is one, whatever the store says of it.
    pub(crate) fn existing_key(&self) -> Result<Option<SigningKey>> {
        match self.key_folder() {
            Some(keys) => keys.signing_key(self.store.origin()),
            None => Ok(self.store.signing_key()),
        }
    }

    /// The private key of a store that has had one. It writes nothing.
    pub(crate) async fn required_key(&self) -> Result<SigningKey> {
        let key = self.existing_key()?.ok_or_else(|| self.key_missing())?;
        check_named(&key, &Statements::read(self).await?).map(|()| key)
    }

    fn key_missing(&self) -> Error {
        self.key_folder().map_or(Error::NoKeys, |keys| Error::KeyMissing(keys.folder().to_owned()))
    }

    /// The private key, which is made if the store has never had one. It does not write to the store.
    pub(crate) async fn unrecorded_key(&self) -> Result<SigningKey> {
        let statements = Statements::read(self).await?;
        if let (None, Some(keys)) = (self.existing_key()?, self.key_folder())
            && statements.size == 0
            && !keys.has_traces(self.store.origin())
            && !crate::blocklist::needs_key(self).await?
        {
            return keys.create_key(self.store.origin());
        }
        // Another process may have made it meanwhile.
        let key = self.existing_key()?.ok_or_else(|| self.key_missing())?;
        check_named(&key, &statements).map(|()| key)
    }

    /// The private key. Its first use puts it on the store's record, and upgrades the store.
    pub(crate) async fn signing_key(&self) -> Result<SigningKey> {
        let key = self.unrecorded_key().await?;
        match self.put_on_record(&key).await {
            // A store that cannot be written to can still be bundled.
            Err(Error::Store(StoreError::Io { cause, .. }))
                if [PermissionDenied, ReadOnlyFilesystem, StorageFull].contains(&cause.kind()) => {}
            recorded => recorded?,
        }
        Ok(key)
    }

    /// The key, unless this recorder has none or it lies on another machine, as for a team's folder.
    pub(crate) async fn key_if_here(&self) -> Result<Option<SigningKey>> {
        match self.signing_key().await {
            Err(Error::NoKeys | Error::KeyMissing(_) | Error::OtherKey(_)) => Ok(None),
            key => key.map(Some),
        }
    }

    /// Upgrades a store of format 1 whose key is here. Until then, an unsigned amendment that is
    /// added to it cannot be told from an old one.
    pub(crate) async fn upgrade_if_keyed(&self) -> Result<()> {
        if self.store.format().await? < FORMAT && matches!(self.existing_key(), Ok(Some(_))) {
            self.key_if_here().await?;
        }
        Ok(())
    }

    async fn put_on_record(&self, key: &SigningKey) -> Result<()> {
        loop {
            let statements = Statements::read(self).await?;
            if statements.key() == Some(&key.verifying_key()) {
                break;
            }
            check_named(key, &statements)?;
            let claims = self.claims_to_carry(&Trust::load(self, None, None).await?, key).await?;
            if statements.add(self, &Statement::sign(claims, key)).await? {
                self.store.confirm(Vec::new()).await?;
            }
        }
        if self.store.format().await? < FORMAT {
            self.store.upgrade().await?;
        }
        Ok(())
    }

    /// What `key` must claim so that all that is valid under `trust` stays so.
    async fn claims_to_carry(&self, trust: &Trust, key: &SigningKey) -> Result<Claims> {
        let (public, mut claims) = (key.verifying_key(), Claims { at: now(), ..Claims::default() });
        let earlier = trust.keys().filter(|earlier| **earlier != public).map(ToString::to_string);
        claims.replaces = BTreeSet::from_iter(earlier).into_iter().collect();
        for amendment in self.stored_amendments().await? {
            match trust.authority(self, &amendment).await? {
                Authority::Key if amendment.signer.as_ref() != Some(&public) => {
                    claims.accepts.push(amendment.id())
                }
                Authority::Inherited => claims.inherits.push(amendment.id()),
                _ => {}
            }
        }
        Ok(claims)
    }

    /// Signs these claims, and puts them on record.
    pub(super) async fn put_statement(&self, claims: Claims, key: &SigningKey) -> Result<()> {
        let statement = Statement::sign(claims, key);
        while !Statements::read(self).await?.add(self, &statement).await? {}
        Ok(())
    }
}

fn check_named(key: &SigningKey, statements: &Statements) -> Result<()> {
    match statements.rival_of(&key.verifying_key()) {
        Some(named) => Err(Error::OtherKey(named.to_string())),
        None => Ok(()),
    }
}
