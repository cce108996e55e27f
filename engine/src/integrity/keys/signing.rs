//! A store's private key: making it on first use, and replacing one that is lost.

use std::collections::BTreeSet;
use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, StorageFull};

use turnseal_log::{Error as StoreError, FORMAT, SignOff, SigningKey, VerifyingKey};

use super::keyring::Keyring;
use super::statement::{Claims, Statement};
use super::statements::Statements;
use super::trust::{Authority, Trust};
use crate::integrity::amendments;
use crate::integrity::blocklist::Blocklist;
use crate::integrity::order::Order;
use crate::journal::now;
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn verifying_key(keyring: &Keyring) -> Result<VerifyingKey> {
    Ok(signing_key(keyring).await?.verifying_key())
}

#[boxed]
pub(crate) async fn replace_key(keyring: &Keyring, order: &Order) -> Result<VerifyingKey> {
    order.refuse_dry_run()?;
    let statements = Statements::read(keyring).await?;
    let trust = Trust::load(keyring, None, None).await?;
    let key = match keyring.existing_key()? {
        Some(key) if statements.rival_of(&key.verifying_key()).is_some() => key,
        Some(_) => {
            let cause = "this store's key is not lost, so there is nothing to replace";
            return Err(StoreError::Invalid(cause.to_owned()).into());
        }
        None if unrecorded_key(keyring).await.is_ok() => return verifying_key(keyring).await,
        None => {
            keyring.key_folder().ok_or(Error::NoKeys)?.create_key(keyring.journal.store.origin())?
        }
    };
    let mut claims = claims_to_carry(keyring, &trust, &key).await?;
    let sign_off = order.unsigned_sign_off();
    (claims.by, claims.reason) = (Some(sign_off.by), sign_off.reason);
    put_statement(keyring, claims, &key).await?;
    keyring.journal.store.upgrade().await?;
    keyring.journal.store.confirm(Vec::new()).await?;
    Ok(key.verifying_key())
}

/// The private key, which must exist and be the store's current one. It writes nothing.
pub(crate) async fn required_key(keyring: &Keyring) -> Result<SigningKey> {
    let key = keyring.existing_key()?.ok_or_else(|| keyring.key_missing())?;
    check_named(&key, &Statements::read(keyring).await?).map(|()| key)
}

/// The private key, which is made if the store has never had one. It does not write to the store.
pub(crate) async fn unrecorded_key(keyring: &Keyring) -> Result<SigningKey> {
    let statements = Statements::read(keyring).await?;
    if let (None, Some(keys)) = (keyring.existing_key()?, keyring.key_folder())
        && statements.size == 0
        && !keys.has_traces(keyring.journal.store.origin())
        && !Blocklist::read(&keyring.journal).await?.has_texts()
    {
        return keys.create_key(keyring.journal.store.origin());
    }
    // Another process may have made it meanwhile.
    let key = keyring.existing_key()?.ok_or_else(|| keyring.key_missing())?;
    check_named(&key, &statements).map(|()| key)
}

/// The private key. Its first use records it in the store, and upgrades the store's format.
pub(crate) async fn signing_key(keyring: &Keyring) -> Result<SigningKey> {
    let key = unrecorded_key(keyring).await?;
    match put_on_record(keyring, &key).await {
        // A store that cannot be written to can still be bundled.
        Err(Error::Store(StoreError::Io { cause, .. }))
            if [PermissionDenied, ReadOnlyFilesystem, StorageFull].contains(&cause.kind()) => {}
        recorded => recorded?,
    }
    Ok(key)
}

/// The private key, or `None` if it is not available here, as in a team's shared folder.
pub(crate) async fn key_if_here(keyring: &Keyring) -> Result<Option<SigningKey>> {
    match signing_key(keyring).await {
        Err(Error::NoKeys | Error::KeyMissing(_) | Error::OtherKey(_)) => Ok(None),
        key => key.map(Some),
    }
}

/// Upgrades the store's format. One of format 1 that has amendments waits until its key is here to
/// vouch for them, since they are unsigned.
pub(crate) async fn upgrade(keyring: &Keyring) -> Result<()> {
    let (journal, format) = (&keyring.journal, keyring.journal.store.format().await?);
    if format == 1 && matches!(keyring.existing_key(), Ok(Some(_))) {
        key_if_here(keyring).await?;
    } else if format < FORMAT
        && (format > 1 || amendments::stored_amendments(journal).await?.is_empty())
    {
        journal.store.upgrade().await?;
    }
    Ok(())
}

async fn put_on_record(keyring: &Keyring, key: &SigningKey) -> Result<()> {
    loop {
        let statements = Statements::read(keyring).await?;
        if statements.key() == Some(&key.verifying_key()) {
            break;
        }
        check_named(key, &statements)?;
        let claims =
            claims_to_carry(keyring, &Trust::load(keyring, None, None).await?, key).await?;
        if statements.add(keyring, &Statement::sign(claims, key)).await? {
            keyring.journal.store.confirm(Vec::new()).await?;
        }
    }
    if keyring.journal.store.format().await? < FORMAT {
        keyring.journal.store.upgrade().await?;
    }
    Ok(())
}

/// The claims that `key` must sign so that everything valid under `trust` stays valid.
async fn claims_to_carry(keyring: &Keyring, trust: &Trust, key: &SigningKey) -> Result<Claims> {
    let (public, mut claims) = (key.verifying_key(), Claims { at: now(), ..Claims::default() });
    let earlier = trust.keys().filter(|earlier| **earlier != public).map(ToString::to_string);
    claims.replaces = BTreeSet::from_iter(earlier).into_iter().collect();
    for amendment in amendments::stored_amendments(&keyring.journal).await? {
        match trust.authority(keyring, &amendment).await? {
            Authority::Key if amendment.signer.as_ref() != Some(&public) => {
                claims.accepts.push(amendment.id())
            }
            Authority::Inherited => claims.inherits.push(amendment.id()),
            _ => {}
        }
    }
    Ok(claims)
}

pub(crate) async fn put_statement(
    keyring: &Keyring,
    claims: Claims,
    key: &SigningKey,
) -> Result<()> {
    let statement = Statement::sign(claims, key);
    while !Statements::read(keyring).await?.add(keyring, &statement).await? {}
    Ok(())
}

fn check_named(key: &SigningKey, statements: &Statements) -> Result<()> {
    match statements.rival_of(&key.verifying_key()) {
        Some(named) => Err(Error::OtherKey(named.to_string())),
        None => Ok(()),
    }
}

/// The blocklist with its key. It fails if texts are blocked and the key is not here, as an import
/// could then bring them back unnoticed.
pub(crate) async fn blocklist(keyring: &Keyring) -> Result<Blocklist> {
    let mut blocklist = Blocklist::read(&keyring.journal).await?;
    if blocklist.has_texts() {
        blocklist.key = Some(required_key(keyring).await?);
    }
    Ok(blocklist)
}

/// Makes the amendments with these ids count as signed by `key`.
pub(crate) async fn accept_amendments(
    keyring: &Keyring,
    ids: Vec<String>,
    sign_off: SignOff,
    key: &SigningKey,
) -> Result<()> {
    let SignOff { at, by, reason, .. } = sign_off;
    put_statement(
        keyring,
        Claims { at, by: Some(by), reason, accepts: ids, ..Claims::default() },
        key,
    )
    .await
}
