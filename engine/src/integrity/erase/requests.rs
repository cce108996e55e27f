//! Erasures that wait for the holder of the store's key: amendments that the key did not sign, and
//! other stores' requests to erase what this one has kept.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{Fate, LogId, Origin, Record, Seq, Timestamp};
use turnseal_log::{Destroy, Error as StoreError, Kept, Patch, amendment_log_subject};
use turnseal_secrets::Rules;

use crate::integrity::amend::{SecretTest, amend};
use crate::integrity::amendments::id_in_store;
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::keys::signing;
use crate::integrity::keys::trust::{Authority, Trust};
use crate::integrity::order::Order;
use crate::integrity::secrets::masks::masks;
use crate::integrity::{Integrity, amend, amendments};
use crate::journal::{IMPORT_LOCK, Journal, KeyLog};
use crate::read::name_sessions;
use crate::{Error, Result, boxed};

/// The key-value log of the decisions on requests, by request id.
const LOG: &str = "/erasures";

/// An erasure that awaits a decision, or another store's request to erase that has had one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Erasure {
    /// The id to pass to [`Erasures::accept`](crate::Erasures::accept) or `refuse`.
    pub id: String,
    /// Its state.
    pub state: ErasureState,
    /// The session, or a name that starts with `/` for the store's other logs.
    pub session: String,
    /// The store that made the session.
    pub origin: Origin,
    /// What becomes of the records.
    pub fate: Fate,
    /// When the erasure was made.
    pub at: Timestamp,
    /// Who made it. Nothing checks the name.
    pub by: String,
    /// The reason that they gave.
    pub reason: Option<String>,
    /// The sequence numbers of the records.
    pub records: Vec<Range<Seq>>,
    /// Who accepted or refused the request.
    pub decided_by: Option<String>,
}

/// The state of an [`Erasure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum ErasureState {
    /// It was made in this store without the store's key. Until it is accepted, the store fails
    /// verification and gets no checkpoint.
    Unsigned,
    /// It was made in this store before the store could sign erasures. It is valid, and once it is
    /// accepted it counts as signed.
    Inherited,
    /// It was made in another store. This store keeps the records until it is accepted.
    Requested,
    /// A request that was carried out.
    Accepted,
    /// A request that was refused. It can still be accepted.
    Refused,
}

#[derive(Serialize, Deserialize)]
struct Decision {
    state: ErasureState,
    by: String,
    reason: Option<String>,
}

/// Another store's erasure of records that this one has kept.
struct Request {
    id: String,
    log: LogId,
    kept: Kept,
}

#[boxed]
pub(crate) async fn erasures(keyring: &Keyring) -> Result<Vec<Erasure>> {
    let (trust, mut erasures) = (Trust::load(keyring, None, None).await?, Vec::new());
    let named =
        name_sessions(&keyring.journal, keyring.journal.store.sizes(None, "").await?).into_iter();
    let names: HashMap<_, _> = named.map(|(id, (log, _))| (log, id.to_string())).collect();
    let name = |log: &LogId| names.get(log).unwrap_or(&log.name).clone();
    for stored in amendments::stored_amendments(&keyring.journal).await? {
        let state = match trust.authority(keyring, &stored).await? {
            Authority::None => ErasureState::Unsigned,
            Authority::Inherited => ErasureState::Inherited,
            _ => continue,
        };
        erasures.push(Erasure {
            id: stored.id(),
            state,
            session: name(&stored.log),
            origin: stored.log.origin,
            fate: stored.amendment.fate,
            at: stored.record.at,
            by: stored.amendment.by,
            reason: stored.amendment.reason,
            records: stored.in_effect,
            decided_by: None,
        });
    }
    for Request { id, log, kept } in all_requests(&keyring.journal).await? {
        let decision = decision(&keyring.journal, &id).await?;
        erasures.push(Erasure {
            id,
            state: decision.as_ref().map_or(ErasureState::Requested, |decision| decision.state),
            session: name(&log),
            origin: log.origin,
            fate: kept.fate,
            at: kept.at,
            by: kept.by,
            reason: kept.reason,
            records: kept.records,
            decided_by: decision.map(|decision| decision.by),
        });
    }
    erasures.sort_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
    Ok(erasures)
}

#[boxed]
pub(crate) async fn erasure_texts(
    integrity: &Integrity,
    id: &str,
    rules: &Rules,
) -> Result<Vec<(Seq, String)>> {
    let mut texts = Vec::new();
    for Request { log, kept, .. } in
        all_requests(&integrity.journal).await?.iter().filter(|r| r.id == id)
    {
        let masks = masks(integrity, std::slice::from_ref(log), rules).await?;
        let mut records =
            integrity.journal.records_of(log).with_overlay(masks.overlay(log).unwrap_or_default());
        for (seq, patch) in &kept.patches {
            let take = |seq, record: &Record| {
                let hidden = patch.hidden_in(&record.payload).into_iter();
                texts.extend(hidden.map(|text| (seq, String::from_utf8_lossy(text).into_owned())));
            };
            records.each(*seq..seq + 1, take).await?;
        }
    }
    Ok(texts)
}

#[boxed]
pub(crate) async fn accept_erasures(
    integrity: &Integrity,
    ids: &[&str],
    order: &Order,
) -> Result<()> {
    order.refuse_dry_run()?;
    let (key, _lock) = (
        signing::signing_key(&integrity.keyring).await?,
        integrity.journal.wait_for_lock(IMPORT_LOCK, || ()).await?,
    );
    let erasures = erasures_named(&integrity.keyring, ids).await?;
    let has_happened =
        |one: &&Erasure| matches!(one.state, ErasureState::Unsigned | ErasureState::Inherited);
    let happened = Vec::from_iter(erasures.iter().filter(has_happened).map(|one| one.id.clone()));
    if !happened.is_empty() {
        signing::accept_amendments(&integrity.keyring, happened, order.unsigned_sign_off(), &key)
            .await?;
    }
    let mut requests = all_requests(&integrity.journal).await?;
    let is_open = |id: &String| {
        erasures.iter().any(|one| one.id == *id && one.state != ErasureState::Accepted)
    };
    requests.retain(|request| is_open(&request.id));
    let logs = Vec::from_iter(requests.iter().map(|request| request.log.clone()));
    let secrets = amend::secrets_in(integrity, &logs, None).await?;
    amend::remember_secrets(integrity, &logs, &[]).await?;
    for request in &requests {
        let which = match request.kept.fate {
            Fate::Forgotten => {
                Some(Destroy::Before(request.kept.records.last().map_or(0, |run| run.end)))
            }
            _ => masking(patched(&integrity.journal, request).await?),
        };
        carry_out(integrity, request, which, order, &secrets).await?;
    }
    integrity.journal.notify();
    amend::scrub(integrity, false).await?;
    Ok(integrity.journal.store.confirm(Vec::new()).await?)
}

#[boxed]
pub(crate) async fn refuse_erasures(keyring: &Keyring, ids: &[&str], order: &Order) -> Result<()> {
    order.refuse_dry_run()?;
    let erasures = erasures_named(keyring, ids).await?;
    let is_request =
        |one: &&Erasure| matches!(one.state, ErasureState::Requested | ErasureState::Refused);
    if let Some(other) = erasures.iter().find(|one| !is_request(one)) {
        let cause = format!("erasure {} has happened already, so it cannot be refused", other.id);
        return Err(StoreError::Invalid(cause).into());
    }
    for erasure in erasures {
        decide_request(&keyring.journal, &erasure.id, ErasureState::Refused, order).await?;
    }
    Ok(keyring.journal.store.confirm(Vec::new()).await?)
}

/// Carries out the open requests about these logs that mask only what `rules` find. Returns the
/// logs that still have open requests.
pub(crate) async fn accept_masked_secrets(
    integrity: &Integrity,
    logs: &[LogId],
    rules: &Rules,
) -> Result<Vec<LogId>> {
    if logs.is_empty() || signing::key_if_here(&integrity.keyring).await?.is_none() {
        return Ok(logs.to_vec());
    }
    let _lock = integrity.journal.wait_for_lock(IMPORT_LOCK, || ()).await?;
    // Both must see each family's secrets before any of them is masked.
    let (masks, secrets) = (
        masks(integrity, logs, rules).await?,
        amend::secrets_in(integrity, logs, Some(rules)).await?,
    );
    let (mut order, mut open) = (Order::by("turnseal"), Vec::new());
    order.reason = Some("this store's rules find nothing but secrets under the masks".to_owned());
    for log in logs {
        for request in requests_about(&integrity.journal, log).await? {
            if decision(&integrity.journal, &request.id).await?.is_some() {
                continue;
            }
            let (asked, mut own) = (patched(&integrity.journal, &request).await?, BTreeMap::new());
            let mut is_confirmed = request.kept.fate == Fate::Redacted;
            for (seq, asked) in &asked {
                own.extend(masks.scan(integrity, log, *seq..seq + 1).await?.masked);
                is_confirmed &=
                    own.get(seq).is_some_and(|own| Patch::between(own, asked).is_none());
            }
            is_confirmed = is_confirmed
                && amend::contents(integrity, log, &own, &secrets).await?.actions.is_none();
            match is_confirmed {
                true => carry_out(integrity, &request, masking(own), &order, &secrets).await?,
                false => open.push(log.clone()),
            }
        }
    }
    Ok(open)
}

async fn carry_out(
    integrity: &Integrity,
    Request { id, log, kept }: &Request,
    which: Option<Destroy>,
    order: &Order,
    secrets: &SecretTest,
) -> Result<()> {
    let why = kept.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let mut asked = Order::by(&order.by);
    asked.reason = Some(format!("at the request of {}{why}", kept.by));
    if let Some(which) = which {
        amend(integrity, log, which, amend::sign_off(&integrity.keyring, &asked).await?, secrets)
            .await?;
    }
    decide_request(&integrity.journal, id, ErasureState::Accepted, order).await
}

/// The masked payloads that a request to redact asks for, where they differ from the stored ones.
async fn patched(
    journal: &Journal,
    Request { log, kept, .. }: &Request,
) -> Result<BTreeMap<Seq, Bytes>> {
    let (mut records, mut patched) = (journal.records_of(log), BTreeMap::new());
    for (seq, patch) in &kept.patches {
        let take = |seq, record: &Record| {
            let masked = patch.apply(&record.payload);
            patched.extend(Patch::between(&record.payload, &masked).map(|_| (seq, masked)));
        };
        records.each(*seq..seq + 1, take).await?;
    }
    records.ensure_whole().map(|()| patched)
}

async fn erasures_named(keyring: &Keyring, ids: &[&str]) -> Result<Vec<Erasure>> {
    let all = erasures(keyring).await?;
    let named = |id: &&str| {
        all.iter().find(|one| one.id == *id).cloned().ok_or(Error::NoSuchErasure((*id).to_owned()))
    };
    ids.iter().map(named).collect()
}

async fn requests_about(journal: &Journal, log: &LogId) -> Result<Vec<Request>> {
    let mut requests: Vec<Request> = Vec::new();
    for kept in journal.amendment_log(log).await?.kept.into_iter().filter(|kept| kept.is_request) {
        // A delivery that was interrupted and repeated has noted its requests twice.
        let id = id_in_store(log, &format!("request {}", kept.amendment));
        requests.retain(|earlier| earlier.id != id);
        requests.push(Request { id, log: log.clone(), kept });
    }
    Ok(requests)
}

async fn all_requests(journal: &Journal) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    for (own, _) in journal.store.sizes(Some(journal.store.origin()), "/").await? {
        if let Some(log) = amendment_log_subject(&own.name) {
            requests.extend(requests_about(journal, &log).await?);
        }
    }
    Ok(requests)
}

async fn decision(journal: &Journal, id: &str) -> Result<Option<Decision>> {
    KeyLog::new(journal, LOG).get(id).await?.map(|entry| entry.value()).transpose()
}

async fn decide_request(
    journal: &Journal,
    id: &str,
    state: ErasureState,
    order: &Order,
) -> Result<()> {
    let sign_off = order.unsigned_sign_off();
    let decision = Decision { state, by: sign_off.by, reason: sign_off.reason };
    KeyLog::new(journal, LOG).put(id, &decision).await.map(drop)
}

fn masking(masked: BTreeMap<Seq, Bytes>) -> Option<Destroy> {
    (!masked.is_empty()).then_some(Destroy::Masking(masked))
}
