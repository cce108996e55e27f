//! `--rules` and `--mask`: what counts as a secret, and whether to mask secrets on import.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use turnseal::Rules;
use turnseal::ingest::SourceRoot;

use crate::config;
use crate::input::read_text;

#[derive(clap::Args)]
pub(crate) struct RulesArgs {
    /// Rules and an allow list for secrets [default: ~/.config/turnseal/secrets.toml, if it exists]
    #[arg(long, value_name = "FILE", env = "TURNSEAL_RULES", hide_env_values = true)]
    rules: Option<PathBuf>,
}

impl RulesArgs {
    /// The default, for a command that has no `--rules` flag.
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
        Ok(given.or_else(|| config::file("secrets.toml")))
    }

    /// The rules of the file, if there is one.
    pub(crate) fn of_file(&self) -> Result<Option<Rules>> {
        let Some(path) = self.rules.clone().or_else(|| config::file("secrets.toml")) else {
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
    /// The default, for a command that lacks these flags: the rules file decides.
    pub(crate) fn usual() -> Self {
        Self { mask: false, rules: RulesArgs::usual() }
    }

    /// As if `--mask` and `--rules` had been given these values.
    pub(crate) fn of(mask: bool, rules: Option<PathBuf>) -> Self {
        Self { mask, rules: rules.map_or_else(RulesArgs::usual, RulesArgs::in_file) }
    }

    /// Describes `paths` as sources that are imported with these flags. `are_usual` says that
    /// they are the agents' own folders.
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

    /// The rules to mask by on import, or `None` to store the exact bytes.
    pub(crate) fn rules(&self) -> Result<Option<Rules>> {
        Ok(match self.rules.of_file()? {
            Some(rules) => Some(rules).filter(|rules| self.mask || rules.masks_on_import()),
            None => self.mask.then(Rules::builtin),
        })
    }
}
