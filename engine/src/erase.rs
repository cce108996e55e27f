//! Destroying what a store should not hold, without breaking a proof: redacting and forgetting.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{Contents, Fate, LogId, Seq, SessionId, Timestamp};
use turnseal_log::{Damage, Destroy, Error as StoreError, SignOff};
use turnseal_secrets::{Find, Finder, Rules};

use crate::amend::Secrets;
use crate::blocklist;
use crate::import::{Ends, LOCK};
use crate::model::Catalog;
use crate::parallel::parallel;
use crate::secrets::{Target, distinctive, echoes, masked_text};
use crate::views::Focus;
use crate::{Error, Problem, Recorder, Result, SessionStatus};

/// Who asks for something to be destroyed and why, as the log will say for good.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Order {
    /// A name. Nothing checks it.
    pub by: String,
    /// The reason. Secrets in it are masked.
    pub reason: Option<String>,
    /// Whether only to tell what would be destroyed.
    pub dry_run: bool,
    /// Whether sessions are forgotten only for their age. An audit then takes no signed forgetting of
    /// one that has been idle for a day for an erasure of evidence.
    pub is_retention: bool,
}

/// What to redact.
#[derive(Clone)]
#[non_exhaustive]
pub enum Redact {
    /// What these rules find, and the same secrets wherever else they stand.
    Matches(Rules),
    /// All text in these records of one session, and copies of their messages in its other records.
    Records(Vec<RangeInclusive<Seq>>),
}

/// What was destroyed, or in a dry run would be.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Destroyed {
    /// How many records.
    pub records: u64,
    /// Whose, in order of id.
    pub sessions: Vec<DestroyedSession>,
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// Damage that kept a session from being searched or changed. Repair it, and ask again.
    pub skipped: Vec<Problem>,
    /// How many of the texts are too short or too plain to be masked when they turn up in a new
    /// line or a fork. Without keys, that holds for all.
    pub unbarred: u64,
    /// Whether the bytes that recovery or a repair had set aside were removed, as they could hold a copy.
    pub removed_aside: bool,
    /// Whether the text may linger in PostgreSQL's files, or in a sled database that the host owns.
    pub lingers: bool,
}

/// One session of a [`Destroyed`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct DestroyedSession {
    /// The session, or `/kv` for the store's keys and values.
    pub session: String,
    /// How many of its records.
    pub records: u64,
    /// For a redaction, which.
    pub seqs: Vec<Seq>,
    #[serde(skip)]
    pub(crate) ends: Option<Ends>,
}

type Outcome = Result<Result<Option<DestroyedSession>, Vec<Damage>>>;

fn is_among(ranges: &[RangeInclusive<Seq>], seq: Seq) -> bool {
    ranges.iter().any(|range| range.contains(&seq))
}

fn logs_of(targets: &[Target]) -> Vec<LogId> {
    targets.iter().map(|target| target.log.clone()).collect()
}

/// The texts that may be destroyed in any session, now and later.
fn blockable<'a>(finds: impl IntoIterator<Item = &'a Find>) -> Vec<Vec<u8>> {
    distinctive(finds.into_iter().filter(|find| find.is_unmistakable()))
}

impl Order {
    /// An order by this person or program.
    pub fn by(name: impl Into<String>) -> Self {
        Self { by: name.into(), ..Self::default() }
    }
}

impl Recorder {
    /// Masks text for good, in a session and its subagents' or in the whole store.
    ///
    /// When it returns, the text is in no file of the store. Sessions still replay, and importing
    /// the same files does not bring it back. Each log changes wholly or not at all; after a failure,
    /// ask again.
    ///
    /// The store's key signs it. Without [keys](Recorder::with_keys) it is unsigned, and fails
    /// verification until it is [accepted](Recorder::accept_erasures).
    pub async fn redact(
        &self,
        session: Option<&str>,
        what: Redact,
        order: &Order,
    ) -> Result<Destroyed> {
        let _lock = if order.dry_run { None } else { Some(self.wait_for_lock(LOCK, || ()).await?) };
        let (mut targets, mut sign_off) =
            (self.targets(session).await?, self.sign_off(order).await?);
        let mut scope: Option<Vec<SessionId>> =
            session.map(|_| targets.iter().filter_map(|t| t.log.name.parse().ok()).collect());
        let mut families = None;
        let (finds, known) = match &what {
            Redact::Records(ranges) => {
                let holder = self.holder_of(session, ranges).await?;
                let mut finds = self
                    .scan(&holder, vec![Finder::AllText], |seq| is_among(ranges, seq))
                    .await?
                    .0
                    .finds;
                finds.retain(Find::is_prose);
                (scope, targets) =
                    (Some(holder.log.name.parse().into_iter().collect()), vec![holder]);
                let known = echoes(&distinctive(&finds));
                (finds, known)
            }
            Redact::Matches(rules) => {
                sign_off.reason = sign_off.reason.map(|reason| masked_text(&reason, rules));
                let (found, damage) = self.find_all(targets.clone(), rules).await?;
                // A pattern says for itself where it applies.
                let is_pattern = rules.names().all(|name| name == Rules::PATTERN);
                let finds = Vec::from_iter(found.values().flatten().cloned());
                if is_pattern {
                    let is_damaged =
                        |log: &LogId| damage.iter().any(|d| d.log.as_ref() == Some(log));
                    targets.retain(|t| found.contains_key(&t.name) || is_damaged(&t.log));
                    (finds, None)
                } else {
                    let masks = self.masks(&logs_of(&targets), rules).await?;
                    families = Some(masks);
                    let known = echoes(&blockable(&finds));
                    (finds, known)
                }
            }
        };
        let rules = if let Redact::Matches(rules) = &what { Some(rules) } else { None };
        let mut secrets = Secrets::All;
        if !order.dry_run {
            let logs = logs_of(&targets);
            let gone = Some(blockable(&finds)).filter(|_| session.is_none() && families.is_some());
            self.remember_secrets(&logs, &gone.unwrap_or_default()).await?;
            secrets = self.secrets_in(&logs, rules).await?;
            let is_secret = |find: &Find| {
                rules.is_some_and(|rules| !rules.is_own(&find.rule)) || secrets.knows(&find.text)
            };
            for are_secrets in [true, false] {
                let texts = blockable(finds.iter().filter(|find| is_secret(find) == are_secrets));
                blocklist::block_texts(self, scope.as_deref(), &texts, are_secrets).await?;
            }
        }
        let unbarred = finds.iter().filter(|find| !find.is_unmistakable() || !self.can_sign());
        let unbarred = unbarred.map(|find| &find.text).collect::<HashSet<_>>().len() as u64;
        let (recorder, dry_run) = (self.clone(), order.dry_run);
        let redact = async move |target: Target| {
            let repeats = families.as_ref().map(|masks| masks.repeats(&target.log));
            let mut finders: Vec<_> = known.iter().map(Finder::Fingerprints).collect();
            finders.extend(repeats.iter().flat_map(|repeats| repeats.finders()));
            if let Redact::Matches(rules) = &what {
                finders.push(Finder::Rules(rules));
            }
            let (mut scan, lost) = recorder.scan(&target, finders, |_| true).await?;
            if let Redact::Records(ranges) = &what {
                let named =
                    recorder.scan(&target, vec![Finder::AllText], |seq| is_among(ranges, seq));
                scan.masked.extend(named.await?.0.masked);
            }
            if !lost.is_empty() || scan.masked.is_empty() {
                return Ok(if lost.is_empty() { Ok(None) } else { Err(lost) });
            }
            let seqs: Vec<Seq> = scan.masked.keys().copied().collect();
            let (session, records) = (target.name.clone(), seqs.len() as u64);
            let erased = DestroyedSession { session, records, seqs, ends: None };
            let which = (!dry_run).then_some(Destroy::Masking(scan.masked));
            recorder.destroy(&target, which, (&sign_off, &secrets), erased).await
        };
        Ok(Destroyed { unbarred, ..self.erase(targets, Fate::Redacted, dry_run, redact).await? })
    }

    /// Erases all that these sessions and their subagents' hold. Of their files, only what is
    /// written later is imported. It is signed as a [redaction](Recorder::redact) is.
    ///
    /// What stays of each is its id and, for every record, its time, kind and salted hash, so that
    /// its root stays the same. A fork keeps its own copy of the history.
    pub async fn forget(&self, sessions: &[&str], order: &Order) -> Result<Destroyed> {
        let _lock = if order.dry_run { None } else { Some(self.wait_for_lock(LOCK, || ()).await?) };
        let (catalog, mut seen, mut targets) =
            (Catalog::on(self, Focus::Named(sessions)).await?, HashSet::new(), Vec::new());
        let mut idle = HashMap::new();
        for query in sessions {
            for id in catalog.family(&catalog.resolve(query)?) {
                if seen.insert(id.clone()) && !catalog.get(&id)?.1.is_forgotten() {
                    targets.push(Target::of(&catalog, &id)?);
                    let tracks = catalog.get(&id)?.1.tracks.iter();
                    let last = tracks.filter_map(|track| track.facts.updated_at).max();
                    idle.extend(last.filter(|_| order.is_retention).map(|at| (id.to_string(), at)));
                }
            }
        }
        drop(catalog);
        for target in &targets {
            if !self.has_no_writer(&target.log, target.size).await? {
                return Err(Error::Running(target.name.parse().map_err(|_| Error::Worker)?));
            }
        }
        let (recorder, sign_off, dry_run) =
            (self.clone(), self.sign_off(order).await?, order.dry_run);
        if !dry_run {
            self.remember_secrets(&logs_of(&targets), &[]).await?;
        }
        let forget = async move |target: Target| {
            let is_own = target.log.origin == recorder.store.origin();
            let ends = match target.log.name.parse().ok().filter(|_| is_own && !dry_run) {
                Some(session) => Some(Ends::of(&recorder, session).await?),
                None => None,
            };
            let (session, records) = (target.name.clone(), target.size);
            let erased = DestroyedSession { session, records, seqs: Vec::new(), ends };
            let (which, mut sign_off) = ((!dry_run).then_some(Destroy::All), sign_off.clone());
            let idle_since = idle.get(&target.name).copied();
            sign_off.contents = Some(Contents { idle_since, ..Contents::default() });
            recorder.destroy(&target, which, (&sign_off, &Secrets::All), erased).await
        };
        self.erase(targets, Fate::Forgotten, dry_run, forget).await
    }

    /// The sessions for [`Recorder::forget`] in which, as in their subagents', nothing has happened
    /// since `time` and nobody is writing.
    pub async fn idle_since(&self, time: Timestamp) -> Result<Vec<SessionId>> {
        let catalog = Catalog::open(self).await?;
        let summaries = catalog.summaries(&Default::default());
        let mut busy = HashSet::new();
        for summary in summaries.iter().filter(|summary| summary.status != SessionStatus::Forgotten)
        {
            if summary.updated_at >= time
                || !self.has_no_writer(catalog.log(&summary.id)?, summary.records).await?
            {
                busy.insert(&summary.id);
            }
        }
        let is_root = |parent: &Option<SessionId>| {
            parent.as_ref().is_none_or(|id| !catalog.get(id).is_ok_and(|(_, o)| !o.is_forgotten()))
        };
        let roots = summaries.iter().filter(|s| {
            s.status != SessionStatus::Forgotten && !busy.contains(&s.id) && is_root(&s.parent)
        });
        let idle =
            roots.filter(|root| catalog.family(&root.id).iter().all(|id| !busy.contains(id)));
        Ok(idle.map(|root| root.id.clone()).collect())
    }

    async fn holder_of(
        &self,
        session: Option<&str>,
        ranges: &[RangeInclusive<Seq>],
    ) -> Result<Target> {
        let catalog = Catalog::on(self, Focus::Named(session.as_slice())).await?;
        let id = catalog.resolve(session.unwrap_or_default())?;
        let target = Target::of(&catalog, &id)?;
        match ranges.iter().map(|range| *range.end()).find(|seq| *seq >= target.size) {
            Some(seq) => Err(Error::NoSuchSource { session: id, wanted: format!("record {seq}") }),
            None => Ok(target),
        }
    }

    async fn destroy(
        &self,
        target: &Target,
        which: Option<Destroy>,
        (sign_off, secrets): (&SignOff, &Secrets),
        erased: DestroyedSession,
    ) -> Outcome {
        let Some(which) = which else { return Ok(Ok(Some(erased))) };
        match self.amend(&target.log, which, sign_off.clone(), secrets).await {
            Err(Error::Store(StoreError::Damaged(damage))) => Ok(Err(vec![*damage])),
            done => done.map(|()| Ok(Some(erased))),
        }
    }

    /// Runs `work` on each log, and then removes the copies of what it destroyed.
    async fn erase(
        &self,
        targets: Vec<Target>,
        fate: Fate,
        dry_run: bool,
        work: impl AsyncFn(Target) -> Outcome + Send + Sync + 'static,
    ) -> Result<Destroyed> {
        let (work, mut erased, mut failure) =
            (Arc::new(work), Destroyed { dry_run, ..Destroyed::default() }, None);
        let own = targets.iter().filter(|target| target.log.origin == self.store.origin());
        let own: HashSet<String> = own.map(|target| target.name.clone()).collect();
        let mut results = parallel(targets, async move |target| work(target).await);
        while let Some(outcome) = results.next().await? {
            match outcome {
                Ok(Ok(session)) => erased.sessions.extend(session),
                Ok(Err(damage)) => erased.skipped.extend(damage.into_iter().map(Problem::from)),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        erased.sessions.sort_by(|a, b| a.session.cmp(&b.session));
        erased.records = erased.sessions.iter().map(|session| session.records).sum();
        if dry_run {
            return failure.map_or(Ok(erased), Err);
        }
        self.shared.appended.notify_waiters();
        // What is set aside cannot be searched, so a redaction removes it even if it found nothing.
        let scrubbed = self.scrub(fate == Fate::Redacted).await;
        let marked = blocklist::mark(
            self,
            fate,
            erased.sessions.iter().filter(|s| own.contains(&s.session)),
        )
        .await;
        let confirmed = self.store.confirm(Vec::new()).await;
        let scrubbed = failure.map_or(scrubbed, Err)?;
        marked.and(confirmed.map_err(Error::from))?;
        Ok(Destroyed { removed_aside: scrubbed.had_aside, lingers: scrubbed.lingers, ..erased })
    }
}
