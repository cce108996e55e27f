//! The user's configuration, which lies outside the store: signing keys, prices, and audit rules.

mod folder;
pub(crate) mod old_folder;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use turnseal::{AuditRules, KeyFolder, Prices, Rules, VerifyingKey};
use turnseal_server::Settings;

use self::folder::{KEYS, folder, given_keys_folder};
use crate::input::read_text;

/// The configuration file `name`, if it exists. It may still be in an [`old_folder`].
pub(crate) fn file(name: &str) -> Option<PathBuf> {
    Some(folder()?.join(name)).filter(|path| path.exists()).or_else(|| old_folder::find(name))
}

pub(crate) fn keys_folder() -> Option<PathBuf> {
    given_keys_folder().or_else(|| file(KEYS)).or_else(|| Some(folder()?.join(KEYS)))
}

pub(crate) fn keys() -> Option<KeyFolder> {
    keys_folder().map(KeyFolder::new)
}

/// Parses the value of `--key`: a public key, or the path of a file that holds one.
pub(crate) fn verifying_key(given: &str) -> Result<VerifyingKey> {
    let path = Path::new(given);
    if given.matches('+').count() >= 2 && !path.exists() {
        return given.parse().context("--key");
    }
    read_text(path)?.parse().with_context(|| given.to_owned())
}

pub(crate) fn audit_rules(given: Option<PathBuf>) -> Result<AuditRules> {
    let builtin = AuditRules::builtin()?;
    let Some(path) = given.or_else(|| file("audit.toml")) else { return Ok(builtin) };
    builtin.with_toml(&read_text(&path)?).with_context(|| path.display().to_string())
}

pub(crate) fn prices(given: Option<PathBuf>) -> Result<Prices> {
    let Some(path) = given.or_else(|| file("prices.toml")) else {
        return Ok(Prices::builtin());
    };
    Prices::from_toml(&read_text(&path)?).with_context(|| path.display().to_string())
}

/// Gives the server and the HTML export the prices and rules that the other commands use.
pub(crate) fn server_settings(secrets: Rules) -> Result<Settings> {
    let file = |name| std::env::var_os(name).filter(|given| !given.is_empty()).map(Into::into);
    let prices = prices(file("TURNSEAL_PRICES"))?;
    let audit = audit_rules(file("TURNSEAL_AUDIT_RULES"))?;
    Ok(Settings::new(prices, audit, secrets, crate::dates::zone().clone()))
}
