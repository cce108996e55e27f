//! What must not come back with an import. It lies in a log of its own, and so outlasts damage to
//! the sessions that it is about.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::{Event, Fate, Record, Seq, SessionId, Timestamp};
use turnseal_log::{Append, SigningKey};
use turnseal_secrets::{Fingerprint, Fingerprints};

use crate::import::Ends;
use crate::recorder::{now, storable};
use crate::{DestroyedSession, Recorder, Result};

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

/// All that has been blocked.
#[derive(Default)]
pub(crate) struct Blocklist {
    /// How much of their log they come from.
    size: Seq,
    key: Option<SigningKey>,
    /// By session, with `None` for every session.
    texts: HashMap<Option<SessionId>, Vec<Text>>,
    sessions: HashMap<String, Erased>,
    /// For each landmark of a forgotten file: when that was, and where its session ended.
    landmarks: HashMap<u64, (Timestamp, Arc<Ends>)>,
}

struct Text {
    fingerprint: Fingerprint,
    is_secret: bool,
}

/// What has been erased of one session.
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

async fn store(recorder: &Recorder, entries: impl Iterator<Item = Entry>) -> Result<()> {
    let event = |entry| Event::Custom {
        name: "barred".to_owned(),
        data: serde_json::to_value(entry).unwrap_or_default(),
    };
    let records =
        entries.map(|entry| storable(now(), &event(entry))).collect::<Result<Vec<_>>>()?;
    for records in records.chunks(ITEMS_PER_APPEND_MAX) {
        recorder.write(Append::new(LOG, records.to_vec())).await?;
    }
    Ok(())
}

/// Keeps these texts out of later imports into `sessions`, or into any. Without keys it cannot, as
/// a fingerprint that anyone could make would let them test guesses.
pub(crate) async fn block_texts(
    recorder: &Recorder,
    sessions: Option<&[SessionId]>,
    texts: &[Vec<u8>],
    are_secrets: bool,
) -> Result<()> {
    if texts.is_empty() || !recorder.can_sign() {
        return Ok(());
    }
    let blocked = no_texts(&recorder.signing_key().await?);
    let entry = |texts: &[Vec<u8>]| Entry::Texts {
        sessions: sessions.map(<[_]>::to_vec),
        fingerprints: texts.iter().flat_map(|text| blocked.fingerprints(text)).collect(),
        are_secrets,
    };
    store(recorder, texts.chunks(ITEMS_PER_APPEND_MAX).map(entry)).await
}

/// Notes what has just been redacted or forgotten in this store's own logs.
pub(crate) async fn mark(
    recorder: &Recorder,
    fate: Fate,
    erased: impl Iterator<Item = &DestroyedSession>,
) -> Result<()> {
    let entry = |erased: &DestroyedSession| Entry::Records {
        session: erased.session.clone(),
        fate,
        seqs: erased.seqs.clone(),
        ends: erased.ends.clone(),
    };
    store(recorder, erased.map(entry)).await
}

/// Whether the store has blocked texts, which only the key that it had then can tell.
pub(crate) async fn needs_key(recorder: &Recorder) -> Result<bool> {
    Ok(Blocklist::read(recorder).await?.has_texts())
}

impl Blocklist {
    /// It fails if texts are blocked and the key is not here, as they could then come back unseen.
    pub(crate) async fn load(recorder: &Recorder) -> Result<Self> {
        let mut fingerprints = Self::read(recorder).await?;
        if fingerprints.has_texts() {
            fingerprints.key = Some(recorder.required_key().await?);
        }
        Ok(fingerprints)
    }

    /// Without the key, so that it tells no text.
    pub(crate) async fn read(recorder: &Recorder) -> Result<Self> {
        let (mut fingerprints, mut records) =
            (Self::default(), recorder.records_of(&recorder.log(LOG)));
        fingerprints.size = recorder.size(LOG).await?;
        records.each(0..fingerprints.size, |_, record| fingerprints.take(record)).await?;
        records.ensure_whole().map(|()| fingerprints)
    }

    pub(crate) async fn are_current(&self, recorder: &Recorder) -> Result<bool> {
        Ok(recorder.size(LOG).await? == self.size)
    }

    pub(crate) fn has_texts(&self) -> bool {
        !self.texts.is_empty()
    }

    fn take(&mut self, record: &Record) {
        let Ok(Event::Custom { data, .. }) = serde_json::from_slice(&record.payload) else {
            return;
        };
        match serde_json::from_value(data) {
            Ok(Entry::Texts { sessions, fingerprints, are_secrets }) => {
                let text = |fingerprint: &Fingerprint| Text {
                    fingerprint: fingerprint.clone(),
                    is_secret: are_secrets,
                };
                for scope in sessions.map_or(vec![None], |ids| ids.into_iter().map(Some).collect())
                {
                    self.texts.entry(scope).or_default().extend(fingerprints.iter().map(text));
                }
            }
            Ok(Entry::Records { session, fate, seqs, ends }) => {
                let erased = self.sessions.entry(session).or_default();
                erased.redacted.extend(seqs);
                if fate == Fate::Forgotten {
                    erased.redacted.clear();
                    erased.forgotten_at.push(record.at);
                    if let Some(ends) = ends.map(Arc::new) {
                        let marks = ends.landmarks.iter();
                        self.landmarks.extend(marks.map(|mark| (*mark, (record.at, ends.clone()))));
                        erased.ends.push(ends);
                    }
                }
            }
            Err(_) => {}
        }
    }

    /// The texts that are blocked from just this session, or with `None` from all.
    pub(crate) fn texts(&self, scope: Option<&SessionId>) -> Option<Fingerprints> {
        self.blocked(self.texts.get(&scope.cloned())?.iter())
    }

    /// The texts that built-in rules found, of those that are blocked from this session or from all.
    pub(crate) fn secrets(&self, session: &SessionId) -> Option<Fingerprints> {
        self.blocked(self.bearing_on(session).filter(|text| text.is_secret))
    }

    /// Whether any other text is blocked from it.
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

    /// Where its files ended at those times, as far as that was noted.
    pub(crate) fn ends(&self, session: &SessionId) -> std::slice::Iter<'_, Arc<Ends>> {
        self.sessions.get(session.as_str()).map(|erased| erased.ends.iter()).unwrap_or_default()
    }

    pub(crate) fn has_landmarks(&self) -> bool {
        !self.landmarks.is_empty()
    }

    pub(crate) fn landmark(&self, mark: u64) -> Option<(Timestamp, &Ends)> {
        self.landmarks.get(&mark).map(|(at, ends)| (*at, &**ends))
    }

    pub(crate) fn redacted(&self, session: &SessionId) -> &[Seq] {
        self.sessions.get(session.as_str()).map_or(&[], |erased| &erased.redacted)
    }
}
