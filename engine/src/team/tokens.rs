//! A server's access tokens. They are kept in the store, so every server on it knows them, and only
//! as hashes, so no copy of the store gives one away.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use turnseal_core::Timestamp;
use turnseal_log::Error as StoreError;

use crate::journal::{Journal, KeyLog, now};
use crate::{Error, Result, boxed};

const LOG: &str = "/tokens";
/// Lets secret scanners recognise a token.
const PREFIX: &str = "turnseal_";
const ID_CHARS: usize = 12;
const NAME_BYTES_MAX: usize = 128;

/// What a token allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Pushing, for the origins that a token of the same name pushed first. No reading.
    Push,
    /// Reading and pulling every session.
    Read,
    /// Usage totals and metrics, and no text of any session.
    Usage,
    /// Everything.
    Admin,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A token, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Token {
    /// The start of its hash.
    pub id: String,
    /// Its owner's name. Tokens of one name push for the same origins, so one can replace another.
    pub name: String,
    /// What it allows.
    pub role: Role,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it was revoked.
    pub revoked_at: Option<Timestamp>,
}

/// A secret has 256 random bits, so a slow hash would add nothing.
fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

#[boxed]
pub(crate) async fn create_token(
    journal: &Journal,
    name: &str,
    role: Role,
) -> Result<(Token, String)> {
    if name.is_empty() || name.len() > NAME_BYTES_MAX || name.contains(char::is_control) {
        let cause = format!("a token's name is 1 to {NAME_BYTES_MAX} bytes of printable text");
        return Err(StoreError::Invalid(cause).into());
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random)
        .map_err(|cause| StoreError::Invalid(format!("no random bytes: {cause}")))?;
    let secret = format!("{PREFIX}{}", hex::encode(random));
    let (hash, name) = (hash(&secret), name.to_owned());
    let token =
        Token { id: hash[..ID_CHARS].to_owned(), name, role, created_at: now(), revoked_at: None };
    KeyLog::new(journal, LOG).put(&hash, &token).await.map(|_| (token, secret))
}

#[boxed]
pub(crate) async fn tokens(journal: &Journal) -> Result<Vec<Token>> {
    let entries = KeyLog::new(journal, LOG).list("").await?;
    let mut tokens = entries.iter().map(|entry| entry.value()).collect::<Result<Vec<Token>>>()?;
    tokens.sort_by_key(|token| token.created_at);
    Ok(tokens)
}

#[boxed]
pub(crate) async fn revoke_tokens(journal: &Journal, id_or_name: &str) -> Result<Vec<Token>> {
    let (kv, mut revoked) = (KeyLog::new(journal, LOG), Vec::new());
    for entry in kv.list("").await? {
        let mut token: Token = entry.value()?;
        if [&token.id, &token.name].iter().any(|known| *known == id_or_name) {
            token.revoked_at.get_or_insert_with(now);
            kv.put(&entry.key, &token).await?;
            revoked.push(token);
        }
    }
    if revoked.is_empty() { Err(Error::NoSuchToken(id_or_name.to_owned())) } else { Ok(revoked) }
}

#[boxed]
pub(crate) async fn authenticate(journal: &Journal, secret: &str) -> Result<Option<Token>> {
    if !secret.starts_with(PREFIX) {
        return Ok(None);
    }
    let entry = KeyLog::new(journal, LOG).get(&hash(secret)).await?;
    Ok(entry
        .map(|entry| entry.value::<Token>())
        .transpose()?
        .filter(|token| token.revoked_at.is_none()))
}
