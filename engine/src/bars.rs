//! What must not come back with an import. It lies in a log of its own, and so outlasts damage to
//! the sessions that it is about.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Event, Fate, Record, Seq, SessionId};
use turnseal_log::{Append, SigningKey};
use turnseal_secrets::{Bar, Barred};

use crate::recorder::{now, storable};
use crate::{DestroyedSession, Recorder, Result};

const LOG: &str = "/barred";
const ITEMS_PER_APPEND_MAX: usize = 10_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// `sessions` is `None` for every session.
    Texts {
        sessions: Option<Vec<SessionId>>,
        bars: Vec<Bar>,
    },
    Records {
        session: String,
        fate: Fate,
        seqs: Vec<Seq>,
    },
}

/// All that has been barred.
#[derive(Default)]
pub(crate) struct Bars {
    /// How much of their log they come from.
    size: Seq,
    key: Option<SigningKey>,
    /// By session, with `None` for every session.
    texts: HashMap<Option<SessionId>, Vec<Bar>>,
    /// The redacted records of each session, or `None` if it is forgotten.
    records: HashMap<String, Option<Vec<Seq>>>,
}

fn no_texts(key: &SigningKey) -> Barred {
    Barred::new(key.derive("barred text"))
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
pub(crate) async fn bar_texts(
    recorder: &Recorder,
    sessions: Option<Vec<SessionId>>,
    texts: &[Vec<u8>],
) -> Result<()> {
    if texts.is_empty() || !recorder.can_sign() {
        return Ok(());
    }
    let barred = no_texts(&recorder.signing_key()?);
    let entry = |texts: &[Vec<u8>]| Entry::Texts {
        sessions: sessions.clone(),
        bars: texts.iter().filter_map(|text| barred.bar(text)).collect(),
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
    };
    store(recorder, erased.map(entry)).await
}

impl Bars {
    pub(crate) async fn load(recorder: &Recorder) -> Result<Self> {
        let (mut bars, mut records) = (Self::default(), recorder.records_of(&recorder.log(LOG)));
        bars.size = recorder.size(LOG).await?;
        records.each(0..bars.size, |_, record| bars.take(record)).await?;
        records.ensure_whole()?;
        bars.key = recorder.store.signing_key();
        if let Some(keys) =
            recorder.keys.as_ref().filter(|_| !bars.texts.is_empty() && bars.key.is_none())
        {
            bars.key = keys.existing_key(recorder.store.origin())?;
        }
        Ok(bars)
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
            Ok(Entry::Texts { sessions, bars }) => {
                for scope in sessions.map_or(vec![None], |ids| ids.into_iter().map(Some).collect())
                {
                    self.texts.entry(scope).or_default().extend_from_slice(&bars);
                }
            }
            Ok(Entry::Records { session, fate: Fate::Forgotten, .. }) => {
                drop(self.records.insert(session, None))
            }
            Ok(Entry::Records { session, seqs, .. }) => {
                self.records
                    .entry(session)
                    .or_insert(Some(Vec::new()))
                    .iter_mut()
                    .for_each(|all| all.extend(&seqs));
            }
            Err(_) => {}
        }
    }

    /// Whether there are texts that cannot be told, for want of the key.
    pub(crate) fn lacks_key(&self) -> bool {
        self.key.is_none() && !self.texts.is_empty()
    }

    /// The texts that are barred from just this session, or with `None` from all.
    pub(crate) fn texts(&self, scope: Option<&SessionId>) -> Option<Barred> {
        let (bars, mut barred) = (self.texts.get(&scope.cloned())?, no_texts(self.key.as_ref()?));
        bars.iter().for_each(|bar| barred.insert(bar.clone()));
        Some(barred)
    }

    pub(crate) fn is_forgotten(&self, session: &SessionId) -> bool {
        self.records.get(session.as_str()).is_some_and(Option::is_none)
    }

    pub(crate) fn redacted(&self, session: &SessionId) -> &[Seq] {
        self.records.get(session.as_str()).and_then(Option::as_deref).unwrap_or_default()
    }
}
