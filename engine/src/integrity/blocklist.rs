//! The blocklist: redacted texts and forgotten sessions, which import must not bring back. It has
//! its own log, so it survives damage to those sessions.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::{Fate, Record, Seq, SessionId, Timestamp};
use turnseal_log::{Append, SigningKey};
use turnseal_secrets::{Fingerprint, Fingerprints};

use super::ends::Ends;
use crate::Result;
use crate::journal::{Journal, now, value_in, value_record};

const LOG: &str = "/barred";
const ITEMS_PER_APPEND_MAX: usize = 10_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Texts {
        /// `None` for every session.
        sessions: Option<Vec<SessionId>>,
        #[serde(rename = "bars")]
        fingerprints: Vec<Fingerprint>,
        /// Whether built-in rules found them.
        #[serde(default)]
        are_secrets: bool,
    },
    Records {
        session: String,
        fate: Fate,
        seqs: Vec<Seq>,
        /// For a forgotten session, where its files ended.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ends: Option<Ends>,
    },
}

/// The blocklist, as read from its log.
#[derive(Default)]
pub(crate) struct Blocklist {
    /// The size of the log when it was read.
    size: Seq,
    /// The key of the fingerprints. Without it, no text can be recognised.
    pub(super) key: Option<SigningKey>,
    /// By session, with `None` for every session.
    texts: HashMap<Option<SessionId>, Vec<Text>>,
    sessions: HashMap<String, Erased>,
    /// By landmark of a forgotten file: when it was forgotten, and where its session ended.
    landmarks: HashMap<u64, (Timestamp, Arc<Ends>)>,
}

struct Text {
    fingerprint: Fingerprint,
    is_secret: bool,
}

#[derive(Default)]
struct Erased {
    /// The records redacted since it was last forgotten.
    redacted: Vec<Seq>,
    forgotten_at: Vec<Timestamp>,
    ends: Vec<Arc<Ends>>,
}

fn no_texts(key: &SigningKey) -> Fingerprints {
    Fingerprints::new(key.derive("barred text"))
}

async fn store(journal: &Journal, entries: impl Iterator<Item = Entry>) -> Result<()> {
    let records =
        entries.map(|entry| value_record(now(), "barred", &entry)).collect::<Result<Vec<_>>>()?;
    for records in records.chunks(ITEMS_PER_APPEND_MAX) {
        journal.write(Append::new(LOG, records.to_vec())).await?;
    }
    Ok(())
}

/// Keeps these texts out of later imports into `sessions`, or with `None` into any. Fingerprints
/// are keyed, because an unkeyed hash would let anyone test guesses.
pub(crate) async fn block_texts(
    journal: &Journal,
    key: &SigningKey,
    sessions: Option<&[SessionId]>,
    texts: &[Vec<u8>],
    are_secrets: bool,
) -> Result<()> {
    let blocked = no_texts(key);
    let entry = |texts: &[Vec<u8>]| Entry::Texts {
        sessions: sessions.map(<[_]>::to_vec),
        fingerprints: texts.iter().flat_map(|text| blocked.fingerprints(text)).collect(),
        are_secrets,
    };
    store(journal, texts.chunks(ITEMS_PER_APPEND_MAX).map(entry)).await
}

/// Notes what has just been redacted or forgotten in this store's own logs.
pub(crate) async fn note_erased(
    journal: &Journal,
    fate: Fate,
    erased: Vec<(String, Vec<Seq>, Option<Ends>)>,
) -> Result<()> {
    let entry = |(session, seqs, ends)| Entry::Records { session, fate, seqs, ends };
    store(journal, erased.into_iter().map(entry)).await
}

impl Blocklist {
    /// Reads the list without its key. [`blocklist`](super::keys::signing::blocklist) adds that.
    pub(crate) async fn read(journal: &Journal) -> Result<Self> {
        let (mut list, mut records) = (Self::default(), journal.records_of(&journal.log(LOG)));
        list.size = journal.size(LOG).await?;
        records.each(0..list.size, |_, record| list.take(record)).await?;
        records.ensure_whole().map(|()| list)
    }

    pub(crate) async fn is_current(&self, journal: &Journal) -> Result<bool> {
        Ok(journal.size(LOG).await? == self.size)
    }

    pub(crate) fn has_texts(&self) -> bool {
        !self.texts.is_empty()
    }

    fn take(&mut self, record: &Record) {
        match value_in(record) {
            Some(Entry::Texts { sessions, fingerprints, are_secrets }) => {
                let text = |fingerprint: &Fingerprint| Text {
                    fingerprint: fingerprint.clone(),
                    is_secret: are_secrets,
                };
                for scope in sessions.map_or(vec![None], |ids| ids.into_iter().map(Some).collect())
                {
                    self.texts.entry(scope).or_default().extend(fingerprints.iter().map(text));
                }
            }
            Some(Entry::Records { session, fate, seqs, ends }) => {
                let erased = self.sessions.entry(session).or_default();
                erased.redacted.extend(seqs);
                if fate == Fate::Forgotten {
                    erased.redacted.clear();
                    erased.forgotten_at.push(record.at);
                    if let Some(ends) = ends.map(Arc::new) {
                        let landmarks = ends.landmarks.iter();
                        self.landmarks.extend(
                            landmarks.map(|landmark| (*landmark, (record.at, ends.clone()))),
                        );
                        erased.ends.push(ends);
                    }
                }
            }
            None => {}
        }
    }

    /// The texts that are blocked for just this session, or with `None` for all sessions.
    pub(crate) fn texts(&self, scope: Option<&SessionId>) -> Option<Fingerprints> {
        self.blocked(self.texts.get(&scope.cloned())?.iter())
    }

    /// The texts that are blocked for this session or for all, and that built-in rules found.
    pub(crate) fn secrets(&self, session: &SessionId) -> Option<Fingerprints> {
        self.blocked(self.bearing_on(session).filter(|text| text.is_secret))
    }

    /// Whether a text that no built-in rule found is blocked for this session.
    pub(crate) fn has_more_than_secrets(&self, session: &SessionId) -> bool {
        self.bearing_on(session).any(|text| !text.is_secret)
    }

    fn bearing_on(&self, session: &SessionId) -> impl Iterator<Item = &Text> {
        [None, Some(session.clone())].into_iter().filter_map(|of| self.texts.get(&of)).flatten()
    }

    fn blocked<'a>(&self, texts: impl Iterator<Item = &'a Text>) -> Option<Fingerprints> {
        let mut blocked = no_texts(self.key.as_ref()?);
        texts.for_each(|text| blocked.insert(text.fingerprint.clone()));
        Some(blocked).filter(|blocked| !blocked.is_empty())
    }

    /// Each time that the session was forgotten, in order.
    pub(crate) fn forgotten_at(&self, session: &SessionId) -> &[Timestamp] {
        self.sessions.get(session.as_str()).map_or(&[], |erased| &erased.forgotten_at)
    }

    /// Where the session's files ended each time that it was forgotten, if that was noted.
    pub(crate) fn ends(&self, session: &SessionId) -> std::slice::Iter<'_, Arc<Ends>> {
        self.sessions.get(session.as_str()).map(|erased| erased.ends.iter()).unwrap_or_default()
    }

    pub(crate) fn has_landmarks(&self) -> bool {
        !self.landmarks.is_empty()
    }

    pub(crate) fn landmark(&self, landmark: u64) -> Option<(Timestamp, &Ends)> {
        self.landmarks.get(&landmark).map(|(at, ends)| (*at, &**ends))
    }

    pub(crate) fn redacted(&self, session: &SessionId) -> &[Seq] {
        self.sessions.get(session.as_str()).map_or(&[], |erased| &erased.redacted)
    }
}
