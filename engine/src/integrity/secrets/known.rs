//! The secrets of a family, which are also masked where no rule finds them.

use std::collections::BTreeMap;

use turnseal_secrets::{Find, Finder, Fingerprints, Rules};

use crate::integrity::masker::{echoes, masked_by};
use crate::journal::digest;

/// The rule name for a secret that is known only by its fingerprint.
const REMEMBERED: &str = "known-secret";

#[derive(Default)]
pub(crate) struct Known {
    /// The secrets that are masked wherever they occur, each with the rule that found it.
    distinctive: BTreeMap<Vec<u8>, String>,
    /// The secrets that are masked only after a word such as `password`.
    weak: BTreeMap<Vec<u8>, String>,
    pub(crate) digest: u64,
}

/// Finds repeats of a family's secrets.
#[derive(Default)]
pub(crate) struct Repeats {
    distinctive: Option<Fingerprints>,
    weak: Option<Rules>,
}

impl Repeats {
    pub(crate) fn finders(&self) -> impl Iterator<Item = Finder<'_>> {
        self.distinctive.iter().map(Finder::Fingerprints).chain(self.weak.iter().map(Finder::Rules))
    }
}

impl Known {
    pub(crate) fn of<'a>(finds: impl Iterator<Item = &'a Find>) -> Self {
        let mut known = Self::default();
        for find in finds {
            let texts =
                if find.is_distinctive() { &mut known.distinctive } else { &mut known.weak };
            let rule = if find.is_known_text() { REMEMBERED } else { &find.rule };
            texts.entry(find.text.clone()).or_insert_with(|| rule.to_owned());
        }
        let texts = [&known.distinctive, &known.weak].map(|texts| Vec::from_iter(texts.keys()));
        Self { digest: digest(&texts), ..known }
    }

    /// The rule that found the secret which `text` is, or is an encoding of.
    pub(crate) fn rule_of(&self, text: &[u8]) -> Option<&String> {
        let encoded = String::from_utf8_lossy(text);
        let is_encoded = |secret: &Vec<u8>| {
            let forms = echoes(std::slice::from_ref(secret));
            masked_by(&encoded, forms.iter().map(Finder::Fingerprints).collect()) != encoded
        };
        let mut all = self.distinctive.iter().chain(&self.weak);
        let of_encoded = || Some(all.find(|(secret, _)| is_encoded(secret))?.1);
        self.distinctive.get(text).or(self.weak.get(text)).or_else(of_encoded)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.distinctive.is_empty() && self.weak.is_empty()
    }

    pub(crate) fn has(&self, text: &[u8]) -> bool {
        self.distinctive.contains_key(text) || self.weak.contains_key(text)
    }

    /// The distinctive secrets.
    pub(crate) fn texts(&self) -> Vec<Vec<u8>> {
        self.distinctive.keys().cloned().collect()
    }

    pub(crate) fn repeats(&self) -> Repeats {
        let weak = Vec::from_iter(self.weak.keys().cloned());
        let set = (!self.is_empty()).then(|| Fingerprints::with_encoded(&self.texts(), &weak));
        let distinctive = set.filter(|set| !set.is_empty());
        Repeats { distinctive, weak: Rules::where_passwords(&weak) }
    }
}
