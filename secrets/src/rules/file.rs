//! Reading a user's rules from TOML.

use serde::Deserialize;

use super::{InvalidRules, Rule, Rules, compile};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    mask_on_import: bool,
    disable: Vec<String>,
    allow: Vec<String>,
    rule: Vec<UserRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UserRule {
    name: String,
    pattern: String,
}

impl Rules {
    /// The built-in rules as a TOML file changes them, with `disable`, `allow` and `[[rule]]`.
    pub fn from_toml(text: &str) -> Result<Self, InvalidRules> {
        let file: File = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            InvalidRules(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })?;
        let mut rules = Self { masks_on_import: file.mask_on_import, ..Self::builtin() };
        if let Some(name) =
            file.disable.iter().find(|name| rules.names().all(|known| known != *name))
        {
            return Err(InvalidRules(format!(
                "`disable` names `{name}`, which is no built-in rule"
            )));
        }
        rules.rules.retain(|rule| file.disable.iter().all(|name| *name != rule.name));
        for (at, UserRule { name, pattern }) in file.rule.iter().enumerate() {
            let regex = compile(&format!("the pattern of rule `{name}`"), pattern)?;
            rules.rules.insert(at, Rule::own(name, regex));
        }
        for (number, pattern) in (1..).zip(&file.allow) {
            rules.allowed.push(compile(&format!("entry {number} of `allow`"), pattern)?);
        }
        Ok(rules)
    }
}
