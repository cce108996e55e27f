//! Where the configuration folder is.

use std::path::PathBuf;

/// The subfolder for signing keys.
pub(super) const KEYS: &str = "keys";

/// `$XDG_CONFIG_HOME/turnseal` or `~/.config/turnseal`, on every system.
pub(super) fn folder() -> Option<PathBuf> {
    let given = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    let usual = || Some(turnseal_platform::folders::home_dir()?.join(".config"));
    Some(given.filter(|given| given.is_absolute()).or_else(usual)?.join("turnseal"))
}

pub(super) fn given_keys_folder() -> Option<PathBuf> {
    std::env::var_os("TURNSEAL_KEYS").filter(|given| !given.is_empty()).map(PathBuf::from)
}
