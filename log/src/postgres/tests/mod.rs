//! Tests of the settings. They are inside the crate so that each can have an environment of its own.

#[cfg(unix)]
mod logins;
mod meanings;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use super::Address;

/// A user's folder, and variables to go with it.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// For its owner alone.
    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = tempfile::NamedTempFile::new_in(self.0.path()).unwrap();
        file.write_all(content.as_ref()).unwrap();
        file.persist(path).unwrap();
    }

    /// `~` stands for the folder.
    fn expand(&self, text: &str) -> String {
        text.replace('~', self.0.path().to_str().unwrap())
    }

    /// From words of the form `NAME=VALUE`.
    fn variables(&self, words: &str) -> Vec<(String, OsString)> {
        let words = format!("HOME=~ PGSYSCONFDIR=~/etc {words}");
        let pairs = words.split_whitespace().map(|word| word.split_once('=').unwrap());
        pairs.map(|(name, value)| (name.to_owned(), self.expand(value).into())).collect()
    }

    fn resolve(&self, url: &str, variables: &str) -> crate::Result<Address> {
        let variables = self.variables(variables);
        let find = |name: &str| variables.iter().rfind(|(is, _)| is == name).map(|v| v.1.clone());
        Address::resolve(&self.expand(url), &find)
    }
}
