//! What lies apart from the store: signing keys, and the rules for secrets.

pub(crate) mod old_folder;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use turnseal::{KeyFolder, Rules, SourceRoot, VerifyingKey};

use crate::commands::read_text;

const KEYS: &str = "keys";

/// The same on every system.
pub(crate) fn folder() -> Option<PathBuf> {
    let given = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    let usual = || Some(dirs::home_dir()?.join(".config"));
    Some(given.filter(|given| given.is_absolute()).or_else(usual)?.join("turnseal"))
}

/// The file of this name in that folder, if there is one, or else one that has yet to be moved there.
pub(crate) fn file(name: &str) -> Option<PathBuf> {
    Some(folder()?.join(name)).filter(|path| path.exists()).or_else(|| old_folder::find(name))
}

fn given_keys_folder() -> Option<PathBuf> {
    std::env::var_os("TURNSEAL_KEYS").filter(|given| !given.is_empty()).map(PathBuf::from)
}

pub(crate) fn keys_folder() -> Option<PathBuf> {
    given_keys_folder().or_else(|| file(KEYS)).or_else(|| Some(folder()?.join(KEYS)))
}

pub(crate) fn keys() -> Option<KeyFolder> {
    keys_folder().map(KeyFolder::new)
}

/// A public key, given as it is or as the file that holds it.
pub(crate) fn verifying_key(given: &str) -> Result<VerifyingKey> {
    let path = Path::new(given);
    if given.matches('+').count() >= 2 && !path.exists() {
        return given.parse().context("--key");
    }
    read_text(path)?.parse().with_context(|| given.to_owned())
}

#[derive(clap::Args)]
pub(crate) struct RulesArgs {
    /// Rules and an allow list for secrets [default: ~/.config/turnseal/secrets.toml, if it exists]
    #[arg(long, value_name = "FILE", env = "TURNSEAL_RULES", hide_env_values = true)]
    rules: Option<PathBuf>,
}

impl RulesArgs {
    /// For a command without this flag.
    pub(crate) fn usual() -> Self {
        let rules = std::env::var_os("TURNSEAL_RULES").filter(|given| !given.is_empty());
        Self { rules: rules.map(PathBuf::from) }
    }

    /// As if the flag had named this file.
    pub(crate) fn in_file(path: PathBuf) -> Self {
        Self { rules: Some(path) }
    }

    /// The file of rules, if there is one.
    pub(crate) fn file(&self) -> Result<Option<PathBuf>> {
        let given = self.rules.as_ref().map(std::path::absolute).transpose()?;
        Ok(given.or_else(|| file("secrets.toml")))
    }

    /// The rules of the file, if there is one.
    pub(crate) fn of_file(&self) -> Result<Option<Rules>> {
        let Some(path) = self.rules.clone().or_else(|| file("secrets.toml")) else {
            return Ok(None);
        };
        Rules::from_toml(&read_text(&path)?).map(Some).with_context(|| path.display().to_string())
    }

    pub(crate) fn load(&self) -> Result<Rules> {
        Ok(self.of_file()?.unwrap_or_else(Rules::builtin))
    }
}

/// Whether to mask secrets on their way into the store.
#[derive(clap::Args)]
pub(crate) struct MaskArgs {
    /// Mask secrets before they are stored
    #[arg(long, visible_alias = "mask-secrets")]
    mask: bool,
    #[command(flatten)]
    pub(crate) rules: RulesArgs,
}

impl MaskArgs {
    /// For a command without these flags: as the rules file says.
    pub(crate) fn usual() -> Self {
        Self { mask: false, rules: RulesArgs::usual() }
    }

    /// As if `--mask` and `--rules` had been given so.
    pub(crate) fn of(mask: bool, rules: Option<PathBuf>) -> Self {
        Self { mask, rules: rules.map_or_else(RulesArgs::usual, RulesArgs::in_file) }
    }

    /// Paths that are about to be imported with these flags, and whether they are all the agents' folders.
    pub(crate) fn roots(&self, paths: &[PathBuf], are_usual: bool) -> Result<Vec<SourceRoot>> {
        let (masks, rules) = (self.rules()?.is_some(), self.rules.file()?);
        let rules = rules.filter(|_| masks && self.rules.rules.is_some());
        let root = |path: &PathBuf| {
            let mut root = SourceRoot::new(path, masks, rules.as_deref());
            root.is_usual = are_usual;
            root
        };
        Ok(paths.iter().map(root).collect())
    }

    /// These flags, for another turnseal process.
    pub(crate) fn words(&self) -> Vec<OsString> {
        let rules = self.rules.rules.iter().flat_map(|file| ["--rules".into(), file.into()]);
        self.mask.then(|| "--mask".into()).into_iter().chain(rules).collect()
    }

    pub(crate) fn rules(&self) -> Result<Option<Rules>> {
        Ok(match self.rules.of_file()? {
            Some(rules) => Some(rules).filter(|rules| self.mask || rules.masks_on_import()),
            None => self.mask.then(Rules::builtin),
        })
    }
}
