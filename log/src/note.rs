//! Signed notes (c2sp.org/signed-note) with Ed25519, and their keys.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer};
use turnseal_core::Origin;

use crate::leaf::random;
use crate::{Damage, Error, Hash, Nature, Result};

const ED25519: u8 = 1;
const PRIVATE: &str = "PRIVATE+KEY+";
const SIGNATURE_LINE: &str = "\u{2014} ";
const NOTE_BYTES_MAX: usize = 1 << 20;
const SIGNATURES_MAX: usize = 100;

/// The public half of a key, written `name+id+base64` as other verifiers of signed notes take it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyingKey {
    name: String,
    key: ed25519_dalek::VerifyingKey,
}

/// A private key that signs one store's checkpoints and amendments.
#[derive(Clone)]
pub struct SigningKey {
    name: String,
    key: ed25519_dalek::SigningKey,
}

/// Text with signatures that have not been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Note {
    /// It ends in a line feed.
    pub(crate) text: String,
    /// Each key's name, and its id followed by the signature.
    signatures: Vec<(String, Vec<u8>)>,
}

/// The name of a store in checkpoints, and of its key.
pub(crate) fn name_of(origin: Origin) -> String {
    format!("turnseal/{origin}")
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c == '+' || c.is_whitespace() || c.is_control())
}

fn encode_key(name: &str, id: [u8; 4], key: &[u8; 32]) -> String {
    format!("{name}+{}+{}", hex::encode(id), BASE64.encode([&[ED25519], &key[..]].concat()))
}

fn decode_key(text: &str) -> Option<(String, [u8; 4], [u8; 32])> {
    let (name, rest) = text.split_once('+').filter(|(name, _)| is_name(name))?;
    let (id, key) = rest.split_once('+')?;
    let key = BASE64.decode(key).ok()?.strip_prefix(&[ED25519])?.try_into().ok()?;
    Some((name.to_owned(), hex::FromHex::from_hex(id).ok()?, key))
}

impl VerifyingKey {
    fn id(&self) -> [u8; 4] {
        let hash = Hash::of(&[self.name.as_bytes(), &[b'\n', ED25519], self.key.as_bytes()]);
        std::array::from_fn(|index| hash.0[index])
    }

    /// Whether it is a key of the store `origin`, going by its name.
    pub fn is_for(&self, origin: Origin) -> bool {
        self.name == name_of(origin)
    }

    /// Whether `signature` is what [`SigningKey::sign`] gives with the private half.
    pub fn verifies(&self, purpose: &str, message: &[u8], signature: &str) -> bool {
        let signature = BASE64.decode(signature).ok();
        let signature = signature.and_then(|bytes| Signature::from_slice(&bytes).ok());
        let text = signed_text(purpose, message);
        signature
            .is_some_and(|signature| self.key.verify_strict(text.as_bytes(), &signature).is_ok())
    }
}

/// The purpose is signed too, so that a signature cannot be reused for another purpose.
fn signed_text(purpose: &str, message: &[u8]) -> String {
    format!("turnseal {purpose}\n{}\n", Hash::of(&[message]))
}

impl fmt::Display for VerifyingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&encode_key(&self.name, self.id(), self.key.as_bytes()))
    }
}

impl FromStr for VerifyingKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, id, key) = decode_key(text.trim())?;
            let key = ed25519_dalek::VerifyingKey::from_bytes(&key).ok()?;
            Some(Self { name, key }).filter(|key| key.id() == id)
        };
        let cause = match text.trim().starts_with(PRIVATE) {
            true => "this is a private key; verifying takes the public one",
            false => "not an Ed25519 verifier key of the form NAME+ID+BASE64",
        };
        parse().ok_or_else(|| Error::Invalid(cause.to_owned()))
    }
}

impl SigningKey {
    /// A new key for the store `origin`.
    pub fn generate(origin: Origin) -> Result<Self> {
        Ok(Self { name: name_of(origin), key: ed25519_dalek::SigningKey::from_bytes(&random()?) })
    }

    /// A key with the same secret for the store `origin`. It [derives](Self::derive) the same.
    pub fn renamed(&self, origin: Origin) -> Self {
        Self { name: name_of(origin), key: self.key.clone() }
    }

    /// Its public half.
    pub fn verifying_key(&self) -> VerifyingKey {
        VerifyingKey { name: self.name.clone(), key: self.key.verifying_key() }
    }

    /// The private key as text, which [`str::parse`] reads back.
    pub fn expose(&self) -> String {
        let key = encode_key(&self.name, self.verifying_key().id(), self.key.as_bytes());
        format!("{PRIVATE}{key}")
    }

    /// Signs an arbitrary message for `purpose`, and returns the signature in base64.
    pub fn sign(&self, purpose: &str, message: &[u8]) -> String {
        BASE64.encode(self.key.sign(signed_text(purpose, message).as_bytes()).to_bytes())
    }

    /// A secret for another purpose, which tells nothing about this key.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        Hash::of(&[b"turnseal derived key\0", self.key.as_bytes(), purpose.as_bytes()]).0
    }
}

impl FromStr for SigningKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, id, seed) = decode_key(text.trim().strip_prefix(PRIVATE)?)?;
            let key = Self { name, key: ed25519_dalek::SigningKey::from_bytes(&seed) };
            (key.verifying_key().id() == id).then_some(key)
        };
        parse().ok_or_else(|| Error::Invalid("not an Ed25519 private key for signed notes".into()))
    }
}

impl Note {
    pub(crate) fn sign(text: String, key: &SigningKey) -> Self {
        Self { text, signatures: Vec::new() }.cosign(key)
    }

    /// Adds the signature of `key`, in place of any under its name.
    pub(crate) fn cosign(mut self, key: &SigningKey) -> Self {
        let signature = key.key.sign(self.text.as_bytes()).to_bytes();
        self.signatures.retain(|(name, _)| *name != key.name);
        self.signatures
            .push((key.name.clone(), [&key.verifying_key().id()[..], &signature].concat()));
        self
    }

    /// Parses a note. It tolerates what editors and mail do: changed line ends and extra white
    /// space.
    pub(crate) fn parse(saved: &str) -> Result<Self, &'static str> {
        if saved.len() > NOTE_BYTES_MAX {
            return Err("it is larger than 1 MiB");
        }
        let lines = saved.trim_start_matches('\u{feff}').trim().lines();
        let lines: Vec<&str> =
            lines.flat_map(|line| line.trim_end().split('\r')).map(str::trim_end).collect();
        if lines.iter().any(|line| line.contains(|c: char| c < ' ')) {
            return Err("it holds a control character");
        }
        let blank = lines.iter().rposition(|line| line.is_empty()).ok_or("it has no signature")?;
        let signature = |line: &&str| {
            let (name, signed) = line.strip_prefix(SIGNATURE_LINE)?.split_once(' ')?;
            let signed = BASE64.decode(signed).ok().filter(|signed| signed.len() > 4)?;
            is_name(name).then(|| (name.to_owned(), signed))
        };
        let signatures: Option<Vec<_>> = lines[blank + 1..].iter().map(signature).collect();
        let signatures = signatures.ok_or("a signature line is malformed")?;
        if signatures.len() > SIGNATURES_MAX {
            return Err("it has more than 100 signatures");
        }
        Ok(Self { text: lines[..blank].join("\n") + "\n", signatures })
    }

    /// Fails unless `key` signed it. Other keys' signatures, such as witnesses', are ignored.
    pub(crate) fn verify(&self, what: &str, key: &VerifyingKey) -> Result<(), Box<Damage>> {
        let named = self.signatures.iter().filter(|(name, _)| *name == key.name);
        let mut own = named.filter_map(|(_, signed)| signed.strip_prefix(&key.id())).peekable();
        let is_valid = |signature: &[u8]| {
            let signature = Signature::from_slice(signature);
            signature.is_ok_and(|signature| {
                key.key.verify_strict(self.text.as_bytes(), &signature).is_ok()
            })
        };
        let cause = match own.peek().is_some() {
            false => format!("{what} is not signed by the key {key}"),
            true if own.all(is_valid) => return Ok(()),
            true => format!("{what} was changed after it was signed"),
        };
        Err(Damage::new(Nature::Rewrite, cause).into())
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        let line = |(name, signed): &(String, Vec<u8>)| {
            writeln!(f, "{SIGNATURE_LINE}{name} {}", BASE64.encode(signed))
        };
        self.signatures.iter().try_for_each(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> SigningKey {
        SigningKey::generate(Origin([1; 16])).unwrap()
    }

    #[test]
    fn keys_read_back_only_with_their_own_name_and_id() {
        let key = key();
        let (private, public) = (key.expose(), key.verifying_key().to_string());
        assert_eq!(private.parse::<SigningKey>().unwrap().verifying_key(), public.parse().unwrap());
        assert!(private.replace("turnseal/", "other/").parse::<SigningKey>().is_err());
        assert!(public.replace("turnseal/", "other/").parse::<VerifyingKey>().is_err());
        assert!(key.derive("a") != key.derive("b") && key.derive("a") != self::key().derive("a"));
    }

    #[test]
    fn a_note_is_refused_past_each_limit_and_not_before() {
        let is_read = |text: &str, name: &str, bytes: usize, count: usize| {
            let line = format!("{SIGNATURE_LINE}{name} {}\n", BASE64.encode(vec![0; bytes]));
            Note::parse(&format!("{text}\n\n{}", line.repeat(count))).is_ok()
        };
        assert!(is_read("a b", "n", 5, 100) && !is_read("a b", "n", 5, 101));
        assert!(!is_read("a\tb", "n", 5, 1) && !is_read("a", "n", 4, 1));
        assert!(["", "n+", "n\u{a0}n", "n\u{7f}"].iter().all(|name| !is_read("a", name, 5, 1)));
        let filling = "a".repeat((1 << 20) - 17);
        assert!(is_read(&filling, "n", 5, 1) && !is_read(&filling, "nn", 5, 1));
    }

    #[test]
    fn a_later_signature_replaces_one_under_the_same_name() {
        let (first, second) = (key(), key());
        let note = Note::sign("text\n".into(), &first).cosign(&second);
        let read = Note::parse(&note.to_string().replace('\n', " \r\n")).unwrap();
        assert!(read.verify("it", &second.verifying_key()).is_ok());
        let refusal = read.verify("it", &first.verifying_key()).unwrap_err();
        assert!(refusal.cause.starts_with("it is not signed by"));
    }
}
