//! Audit rules: how they are read from TOML, and which of them a fact breaks.

mod condition;
mod fact;
mod pattern;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use self::condition::Condition;
pub use self::fact::{Fact, Incident};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Usual in honest work, and worth a record.
    Low,
    /// Worth a look.
    Medium,
    /// It can do harm that is hard to undo.
    High,
}

/// One thing to look for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditRule {
    /// Its name, such as `force-push`.
    pub name: String,
    /// The severity of its findings.
    pub severity: Severity,
    /// What a finding means, in a sentence.
    pub description: String,
    #[serde(skip)]
    when: Vec<Condition>,
    #[serde(skip)]
    unless: Vec<Condition>,
}

/// The rules of an audit.
#[derive(Clone, Debug)]
pub struct AuditRules(Vec<AuditRule>);

/// Why a file of rules was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
#[non_exhaustive]
pub struct InvalidAuditRules {
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
    /// What is wrong there.
    pub cause: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    disable: Vec<Spanned<String>>,
    rule: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Spanned<String>,
    severity: Option<Severity>,
    description: Option<String>,
    when: Option<Vec<Spanned<Condition>>>,
    #[serde(default)]
    unless: Vec<Spanned<Condition>>,
}

/// The byte at which a file is wrong, and how.
type Fault = (usize, String);

impl AuditRules {
    /// The built-in rules, as the TOML that they are read from.
    pub const BUILTIN: &str = concat!(
        include_str!("builtin/destruction.toml"),
        include_str!("builtin/git.toml"),
        include_str!("builtin/credentials.toml"),
        include_str!("builtin/network.toml"),
        include_str!("builtin/system.toml"),
        include_str!("builtin/oversight.toml"),
    );

    /// The built-in rules.
    pub fn builtin() -> Result<Self, InvalidAuditRules> {
        Self(Vec::new()).with_toml(Self::BUILTIN)
    }

    /// These rules as a TOML file changes them, with `disable` and `[[rule]]`.
    pub fn with_toml(mut self, text: &str) -> Result<Self, InvalidAuditRules> {
        self.apply(text).map(|()| self).map_err(|(at, cause)| {
            let before = text.get(..at).unwrap_or_default();
            let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
            InvalidAuditRules { line: before.matches('\n').count() + 1, column, cause }
        })
    }

    /// Every rule in force.
    pub fn rules(&self) -> &[AuditRule] {
        &self.0
    }

    /// The rules that `fact` breaks.
    pub fn broken_by<'a>(&'a self, fact: &Fact) -> Vec<&'a AuditRule> {
        let any = |conditions: &[Condition]| conditions.iter().any(|one| one.holds(fact));
        // Each file of a command is a separate fact, and must not repeat the command's findings.
        let applies = |one: &Condition| one.is_about_same(fact) && one.holds(fact);
        self.0.iter().filter(|rule| rule.when.iter().any(applies) && !any(&rule.unless)).collect()
    }

    fn apply(&mut self, text: &str) -> Result<(), Fault> {
        let file: File = toml::from_str(text).map_err(|error| {
            (error.span().map_or(0, |span| span.start), error.message().to_owned())
        })?;
        file.rule.into_iter().try_for_each(|entry| self.put(entry))?;
        if let Some(name) = file.disable.iter().find(|name| self.position(name).is_none()) {
            return Err((name.span().start, format!("there is no rule `{}`", name.get_ref())));
        }
        self.0.retain(|rule| file.disable.iter().all(|name| *name.get_ref() != rule.name));
        Ok(())
    }

    fn position(&self, name: &Spanned<String>) -> Option<usize> {
        self.0.iter().position(|rule| rule.name == *name.get_ref())
    }

    fn put(&mut self, entry: Entry) -> Result<(), Fault> {
        let (at, name) = (entry.name.span().start, entry.name.get_ref());
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            return Err((at, "a name consists of letters, digits, `-`, `_` and `.`".to_owned()));
        }
        let position = self.position(&entry.name).unwrap_or(self.0.len());
        if position == self.0.len() {
            let (name, description) = (name.clone(), name.clone());
            let (when, unless) = Default::default();
            self.0.push(AuditRule { name, severity: Severity::Medium, description, when, unless });
        }
        let rule = &mut self.0[position];
        rule.severity = entry.severity.unwrap_or(rule.severity);
        if let Some(description) = entry.description {
            rule.description = description;
        }
        if let Some(when) = entry.when {
            rule.when = checked(when)?;
        }
        rule.unless.extend(checked(entry.unless)?);
        match rule.when.is_empty() {
            true => Err((at, format!("`{name}` needs a `when`, unless it names an existing rule"))),
            false => Ok(()),
        }
    }
}

fn checked(conditions: Vec<Spanned<Condition>>) -> Result<Vec<Condition>, Fault> {
    let check = |condition: Spanned<Condition>| match condition.get_ref().fault() {
        Some(cause) => Err((condition.span().start, cause.to_owned())),
        None => Ok(condition.into_inner()),
    };
    conditions.into_iter().map(check).collect()
}
