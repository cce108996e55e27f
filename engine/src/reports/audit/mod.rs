//! Auditing: finding what sessions did that a rule forbids.

mod commands;
mod erased;
mod judge;
pub(super) mod report;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use turnseal_core::{Actor, Fate, ItemStatus, Seq, SessionId, Timestamp};
use turnseal_projections::{Action, Edit, Occurred, Occurrence, Permission};
use turnseal_secrets::Rules;
use turnseal_shell::{AuditRules, Incident, Severity};

use self::judge::{Judge, Verdicts};
use crate::integrity::{Integrity, Leak, leaks, masking, masks, targets_in};
use crate::read::{Filter, Place, Projects, Reader, Rows, Scope, SessionSummary, TurnIndex, scope};
use crate::{Result, boxed};

/// One finding of an audit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Breach {
    /// The rule's name.
    pub rule: String,
    /// The rule's severity.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub severity: Severity,
    /// The part of a command line, call, path or setting that broke the rule, with secrets masked.
    pub subject: String,
    /// The session.
    pub session: SessionId,
    /// The turn that it lies in or just before, if any.
    pub turn: Option<String>,
    /// The item, if it is a call.
    pub item: Option<String>,
    /// The record.
    pub seq: Seq,
    /// When it happened. For a secret, this is the time of its turn.
    pub at: Timestamp,
    /// Whether a rewrite has taken it out of the agent's file.
    pub erased: bool,
    /// How the call ended. An attempt that failed or was declined is a finding too.
    pub status: Option<ItemStatus>,
    /// Who asked for the command.
    pub by: Option<Actor>,
    /// Whether the call was allowed and by whom, where recorded.
    pub permission: Option<Permission>,
}

#[boxed]
pub(crate) async fn audit(
    integrity: &Integrity,
    filter: &Filter,
    rules: &AuditRules,
    secrets: &Rules,
    trusts_cache: bool,
) -> Result<Rows<Breach>> {
    let targets = targets_in(&scope(&integrity.reader, filter).await?)?;
    let logs = Vec::from_iter(targets.iter().map(|target| target.log.clone()));
    let masker = masks(integrity, &logs, secrets).await?.masker();
    let (finds, lost) = leaks(integrity, targets, secrets, trusts_cache).await?;
    let erasures = erasure_findings(integrity, filter, rules, secrets).await?;
    let masked = masked_findings(&masking::reader(integrity, Some(secrets)), filter, rules).await?;

    // The exact text is judged, so that no mask hides a breach.
    let scope = scope(&integrity.reader, filter).await?;
    let mut audit = Audit { scope: &scope, rules, projects: &scope.projects, rows: Vec::new() };
    audit.actions(filter).await?;
    audit.take_words_of(masked);
    let mut rows = audit.placed(&Filter::default()).await?;
    // A setting lasts, so it bears on a period that begins after it.
    rows.retain(|row| row.status.is_none() || filter.admits_time(row.at));
    if filter.path.is_none() {
        for session in &scope.sessions {
            audit.secrets(session, &finds)?;
            audit.rewrites(session)?;
        }
    }
    rows.extend(audit.placed(filter).await?);
    rows.iter_mut().for_each(|row| row.subject = masker.mask(&row.subject));
    rows.extend(erasures);
    rows.sort_by_key(|row| (Reverse(row.severity), row.at));
    let mut found = scope.answer(rows);
    found.damaged |= !lost.is_empty();
    found.coverage.damaged = found.damaged;
    Ok(found)
}

/// The breaches by erasures. Erased content might have passed any filter, so a forgotten session
/// counts unless the filter names another, and an erasure counts unless it is before the period.
async fn erasure_findings(
    integrity: &Integrity,
    filter: &Filter,
    rules: &AuditRules,
    secrets: &Rules,
) -> Result<Vec<Breach>> {
    let wider = Filter { since: None, path: None, ..filter.clone() };
    let scope = scope(&integrity.reader, &wider).await?;
    let mut audit = Audit { scope: &scope, rules, projects: &scope.projects, rows: Vec::new() };
    let mut logs = Vec::new();
    for (id, (_, overview)) in &scope.catalog.sessions {
        let mut folders = overview.tracks.iter().filter_map(|track| track.facts.cwd.as_ref());
        let is_unplaced = overview.has(Fate::Forgotten)
            || folders.any(|cwd| cwd.contains('*') || cwd.contains("[redacted]"));
        let is_gone = is_unplaced && scope.may_mean(id);
        if overview.amendments.is_empty() || !is_gone && scope.get(id).is_none() {
            continue;
        }
        let log = scope.catalog.log(id)?;
        for erased in erased::erased_actions(&integrity.keyring, log, overview).await? {
            if filter.since.is_none_or(|since| erased.at >= since) {
                let found = audit.judge(id).incident(Incident::Erased, &erased.subject);
                audit.of_record(found, id, erased.seq, erased.at);
                logs.push(log.clone());
            }
        }
    }
    let mut rows = audit.placed(&Filter::default()).await?;
    drop(scope);
    logs.dedup();
    if !logs.is_empty() {
        let masker = masks(integrity, &logs, secrets).await?.masker();
        rows.iter_mut().for_each(|row| row.subject = masker.mask(&row.subject));
    }
    Ok(rows)
}

/// The breaches by calls and settings in masked records, if any record is masked.
async fn masked_findings(
    reader: &Reader,
    filter: &Filter,
    rules: &AuditRules,
) -> Result<Vec<Breach>> {
    let mut scope = scope(reader, filter).await?;
    scope.sessions.retain(|session| scope.catalog.is_masked(&session.id));
    let mut audit = Audit { scope: &scope, rules, projects: &scope.projects, rows: Vec::new() };
    if !scope.sessions.is_empty() {
        audit.actions(filter).await?;
    }
    Ok(audit.rows)
}

struct Audit<'a> {
    scope: &'a Scope,
    rules: &'a AuditRules,
    projects: &'a Projects,
    rows: Vec<Breach>,
}

impl<'a> Audit<'a> {
    fn judge(&self, session: &SessionId) -> Judge<'a> {
        let workspace = self.scope.get(session).and_then(|session| session.cwd.as_deref());
        Judge { rules: self.rules, projects: self.projects, workspace: workspace.unwrap_or("") }
    }

    async fn actions(&mut self, filter: &Filter) -> Result<()> {
        let scope = self.scope;
        self.commands(filter).await?;
        for (place, edit) in scope.actions::<Edit>(filter).await?.rows {
            self.of_call(self.judge(&place.session).edit(&edit), &place, &edit.action, None);
        }
        let (always, mut told) = (Filter { since: None, ..filter.clone() }, HashSet::new());
        for (place, other) in scope.actions::<Occurrence>(&always).await?.rows {
            let found = self.judge(&place.session).other(&other.what);
            if matches!(other.what, Occurred::Call { .. }) {
                self.of_call(found, &place, &other.action, None);
            } else if told.insert((place.session.clone(), other.what)) {
                self.of_record(found, &place.session, place.seq, place.at);
            }
        }
        Ok(())
    }

    /// Gives each row the text of the same finding in `masked`. Masking a subject afterwards is not
    /// enough: it is cut from a longer text, and may lack what a rule needs to find the secret.
    fn take_words_of(&mut self, masked: Vec<Breach>) {
        let place =
            |row: &Breach| (row.session.clone(), row.seq, row.item.clone(), row.rule.clone());
        let mut alike = HashMap::<_, Vec<Breach>>::new();
        for row in masked.into_iter().rev() {
            alike.entry(place(&row)).or_default().push(row);
        }
        for row in &mut self.rows {
            if let Some(masked) = alike.get_mut(&place(row)).and_then(Vec::pop) {
                (row.subject, row.permission) = (masked.subject, masked.permission);
            }
        }
    }

    /// Reports each of a session's secrets once, unless the session that it copied has it too.
    fn secrets(
        &mut self,
        session: &SessionSummary,
        finds: &BTreeMap<String, Vec<Leak>>,
    ) -> Result<()> {
        let of = |id: &SessionId| finds.get(id.as_str()).into_iter().flatten();
        let mut told: HashSet<_> =
            self.scope.originals(&session.id).flat_map(of).map(|find| &find.identity).collect();
        let overview = &self.scope.catalog.get(&session.id)?.1;
        let in_view = overview.in_view(None);
        let is_in_view = |find: &&Leak| {
            in_view
                .iter()
                .flat_map(|at| &overview.tracks[*at].extent.runs)
                .any(|run| run.contains(&find.seq))
        };
        let kept: Option<HashSet<_>> = session
            .rewritten
            .then(|| of(&session.id).filter(is_in_view).map(|find| &find.identity).collect());
        for find in of(&session.id).filter(|find| told.insert(&find.identity)) {
            let subject = format!("{} {}", find.rule, find.hint);
            let found = self.judge(&session.id).incident(Incident::Secret, &subject);
            let first = self.rows.len();
            self.of_record(found, &session.id, find.seq, session.started_at);
            let is_erased = kept.as_ref().is_some_and(|kept| !kept.contains(&find.identity));
            self.rows[first..].iter_mut().for_each(|row| row.erased = is_erased);
        }
        Ok(())
    }

    fn rewrites(&mut self, session: &SessionSummary) -> Result<()> {
        for extent in self.scope.catalog.get(&session.id)?.1.rewrites() {
            let path = extent.source.as_ref().map_or("a file", |source| &source.path);
            let subject = format!("{path}, generation {}", extent.id.generation);
            let found = self.judge(&session.id).incident(Incident::Rewritten, &subject);
            self.of_record(found, &session.id, extent.seqs().start, extent.appended_at);
        }
        Ok(())
    }

    fn of_call(&mut self, found: Verdicts, place: &Place, action: &Action, by: Option<Actor>) {
        let first = self.rows.len();
        self.of_record(found, &place.session, place.seq, place.at);
        for row in &mut self.rows[first..] {
            (row.turn, row.item) = (Some(place.turn.clone()), Some(place.item.clone()));
            (row.erased, row.status) = (place.erased, Some(action.status));
            (row.by, row.permission) = (by, action.permission.clone());
        }
    }

    fn of_record(&mut self, found: Verdicts, session: &SessionId, seq: Seq, at: Timestamp) {
        self.rows.extend(found.into_iter().map(|(rule, subject)| Breach {
            rule: rule.name.clone(),
            severity: rule.severity,
            subject,
            session: session.clone(),
            turn: None,
            item: None,
            seq,
            at,
            erased: false,
            status: None,
            by: None,
            permission: None,
        }));
    }

    /// Takes the rows so far, and finds the turn of each that has only a record. It keeps a row if
    /// part of its turn is in the filter's period.
    async fn placed(&mut self, filter: &Filter) -> Result<Vec<Breach>> {
        let (mut all, mut timely) = (std::mem::take(&mut self.rows), Vec::new());
        all.sort_by(|a, b| a.session.cmp(&b.session));
        for rows in all.chunk_by_mut(|a, b| a.session == b.session) {
            let index: Option<TurnIndex> = match rows.iter().all(|row| row.turn.is_some()) {
                true => None,
                false => Some(self.scope.catalog.part(&rows[0].session).await?),
            };
            let ends = index.as_ref().map(TurnIndex::ends).unwrap_or_default();
            for row in rows {
                let mut end = Some(row.at);
                if let Some((_, head)) = ends.range(row.seq..).next().filter(|_| row.turn.is_none())
                {
                    row.turn = Some(head.id.clone());
                    row.at = head.started.map_or(row.at, |(_, at)| at.max(row.at));
                    end = head.ended_at.map(|end| end.max(row.at));
                }
                let is_over = end.zip(filter.since).is_some_and(|(end, since)| end < since);
                if !is_over && filter.until.is_none_or(|until| row.at < until) {
                    timely.push(row.clone());
                }
            }
        }
        Ok(timely)
    }
}
