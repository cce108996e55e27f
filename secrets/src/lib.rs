//! Finds secrets and other text in records, and masks them. It reads no file and no clock.
//!
//! A [`Scanner`] searches text as a person would see it: with JSON escapes undone, nested JSON
//! opened, UTF-16 decoded, and split lines and deltas joined. Masking keeps the stored bytes'
//! length and JSON structure, so a masked session decodes like the original. For that the crate
//! knows some field names of the agents' formats (see `delta.rs` and `json.rs`), but uses none of
//! their decoders.
//!
//! ```
//! use turnseal_core::{Event, Record, Timestamp};
//! use turnseal_secrets::{Finder, Rules, Scanner};
//!
//! let rules = Rules::builtin();
//! let mut scanner = Scanner::new(vec![Finder::Rules(&rules)]);
//! for (seq, text) in (0..).zip(["DB_PASSWORD=tr0ub", "4dor&3"]) {
//!     scanner.feed(seq, &Record::event(Timestamp::default(), &Event::text(text)));
//! }
//! let scan = scanner.finish();
//! assert_eq!(scan.finds[0].text, b"tr0ub4dor&3");
//! assert_eq!(scan.masked[&1], r#"{"type":"text_delta","text":"******"}"#);
//! ```

mod anchor;
mod builtin;
mod delta;
mod document;
mod encoded;
mod finds;
mod fingerprints;
mod joined;
mod json;
mod lines;
mod mask;
mod places;
mod prefilter;
mod random;
mod rules;
mod scanner;
mod stream;
mod visible;

pub use document::Finder;
pub use finds::{Find, Scan};
pub use fingerprints::{Fingerprint, Fingerprints};
pub use mask::{MaskedLines, stands_for};
pub use rules::{InvalidRules, Rules};
pub use scanner::Scanner;
