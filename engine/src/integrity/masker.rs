//! Masking secrets in any text, such as a title or a quotation.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use turnseal_core::{FormatCode, Record, Timestamp, TrackId};
use turnseal_secrets::{Find, Finder, Rules, Scanner};

pub(crate) static BUILTIN: LazyLock<Rules> = LazyLock::new(Rules::builtin);

/// The found texts that are distinctive enough to be masked wherever they occur, each once.
pub(crate) fn distinctive<'a>(finds: impl IntoIterator<Item = &'a Find>) -> Vec<Vec<u8>> {
    let texts = finds.into_iter().filter(|find| find.is_distinctive()).map(|find| &find.text);
    texts.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// Fingerprints that find these texts where no rule would, such as a password without `PASSWORD=`.
pub(crate) fn echoes(texts: &[Vec<u8>]) -> Option<turnseal_secrets::Fingerprints> {
    (!texts.is_empty())
        .then(|| turnseal_secrets::Fingerprints::of(texts))
        .filter(|set| !set.is_empty())
}

pub(crate) fn masked_text(text: &str, rules: &Rules) -> String {
    masked_by(text, vec![Finder::Rules(rules)])
}

/// Masks secrets in any text, such as a title or an error message.
pub struct Masker {
    rules: Rules,
    echoes: Option<turnseal_secrets::Fingerprints>,
}

impl Masker {
    /// A masker for what `rules` find.
    pub fn new(rules: &Rules) -> Self {
        Self::knowing(rules, &[])
    }

    pub(crate) fn knowing(rules: &Rules, texts: &[Vec<u8>]) -> Self {
        Self { rules: rules.clone(), echoes: echoes(texts) }
    }

    /// Returns `text` with its secrets masked. Line breaks are kept, and JSON stays valid.
    pub fn mask(&self, text: &str) -> String {
        masked_by(
            text,
            self.echoes
                .iter()
                .map(Finder::Fingerprints)
                .chain([Finder::Rules(&self.rules)])
                .collect(),
        )
    }
}

pub(crate) fn masked_by(text: &str, finders: Vec<Finder>) -> String {
    let mut scanner = Scanner::new(finders);
    let (at, bytes) = (Timestamp::default(), text.as_bytes().to_vec().into());
    scanner.feed(0, &Record::native(at, FormatCode::NONE, TrackId::TYPED, bytes));
    match scanner.finish().masked.get(&0) {
        Some(masked) => String::from_utf8_lossy(masked).into_owned(),
        None => text.to_owned(),
    }
}
