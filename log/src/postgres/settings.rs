//! Gathers libpq's settings from the URL, the service file and the environment, in that precedence.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::libpq::{Environment, KNOWN};
use super::service_file;
use super::url::Url;

pub(super) struct Settings {
    given: HashMap<String, Given>,
    /// `HOME`, or on Windows `%APPDATA%\postgresql`.
    home: Option<PathBuf>,
}

struct Given {
    value: String,
    /// Where the value came from, for error messages.
    source: String,
}

impl Settings {
    pub(super) fn gather(url: &str, environment: Environment<'_>) -> Result<Self, String> {
        let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
        let home = match cfg!(windows) {
            true => variable("APPDATA").map(|folder| Path::new(&folder).join("postgresql")),
            false => variable("HOME").map(PathBuf::from),
        };
        let mut settings = Self { given: HashMap::new(), home };
        for (name, value) in Url::parse(url)?.settings.into_iter().rev() {
            settings.offer(&name, value, "the URL");
        }
        settings.offer_variable("service", "PGSERVICE", &variable)?;
        if let Some(service) = settings.get("service") {
            let own = settings.own_file(".pg_service.conf", ".pg_service.conf");
            let (file, entries) = service_file::find(service, own, &variable)?;
            for (name, value) in entries {
                settings.offer(&name, value, &file.display().to_string());
            }
        }
        for (name, source) in KNOWN.iter().filter(|(_, source)| !source.is_empty()) {
            settings.offer_variable(name, source, &variable)?;
        }
        if variable("PGREQUIRESSL").is_some_and(|value| value.as_encoded_bytes().starts_with(b"1"))
        {
            settings.offer("sslmode", "require".into(), "PGREQUIRESSL");
        }
        Ok(settings)
    }

    fn offer(&mut self, name: &str, value: String, source: &str) {
        self.given.entry(name.to_owned()).or_insert(Given { value, source: source.to_owned() });
    }

    fn offer_variable(
        &mut self,
        name: &str,
        source: &str,
        environment: Environment<'_>,
    ) -> Result<(), String> {
        if let Some(value) = environment(source).filter(|_| !self.given.contains_key(name)) {
            let value = value.into_string().map_err(|_| format!("{source} is not UTF-8"))?;
            self.offer(name, value, source);
        }
        Ok(())
    }

    /// An empty value asks for the default, whatever the later sources say.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.given.get(name).map(|given| given.value.as_str()).filter(|value| !value.is_empty())
    }

    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or_else(Vec::new, |list| list.split(',').collect())
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, String> {
        let number = self.get(name).map(|value| value.trim().parse()).transpose();
        number.map_err(|_| self.refusal(name, "must be a whole number"))
    }

    /// What the setting's word stands for.
    pub(super) fn choice<T: Copy>(
        &self,
        name: &str,
        words: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        let Some(given) = self.given.get(name) else { return Ok(None) };
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(&given.value));
        found.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| {
            let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            self.refusal(name, &format!("can only be {} in turnseal", words.join(" or ")))
        })
    }

    /// The file that the setting names, or else the user's file `default` if that is there.
    pub(super) fn tls_file(&self, name: &str, default: &str) -> Option<PathBuf> {
        let own = || self.own_file(&format!(".postgresql/{default}"), default);
        self.get(name).map(PathBuf::from).or_else(own)
    }

    /// A file in the user's folder, unless it is known not to be there.
    pub(super) fn own_file(&self, on_unix: &str, on_windows: &str) -> Option<PathBuf> {
        use std::io::ErrorKind::{NotADirectory, NotFound};
        let file = self.home.as_ref()?.join(if cfg!(windows) { on_windows } else { on_unix });
        let is_absent =
            file.metadata().is_err_and(|e| matches!(e.kind(), NotFound | NotADirectory));
        (!is_absent).then_some(file)
    }

    /// Names the setting and its source, but never its value.
    pub(super) fn refusal(&self, name: &str, reason: &str) -> String {
        match self.given.get(name) {
            Some(given) => format!("{name} (from {}) {reason}", given.source),
            None => format!("{name} {reason}"),
        }
    }
}
