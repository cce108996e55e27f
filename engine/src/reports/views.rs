//! The rows of the SQL views, made by the code behind `list`, `commands`, `files` and `usage`.

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use serde_json::{Value, json};
use turnseal_core::{LogId, RecordedTokens, SessionId, Timestamp};
use turnseal_secrets::Rules;

use super::activity;
use super::usage::prices::Prices;
use super::usage::responses::responses;
use crate::Result;
use crate::integrity::{Keyring, SecretMasking};
use crate::journal::digest;
use crate::read::{
    Catalog, Filter, Logged, Masking, Place, Scope, SessionStatus, SessionSummary, ViewRows,
    cut_name, label_names, text,
};

/// Replaces the sessions' rows, and adjusts the store's counts by the difference.
const SESSIONS: &str = "
    with new as (select * from jsonb_populate_recordset(null::turnseal.session_facts, $1::jsonb)),
    old as (delete from turnseal.session_facts where log = any(array(select log from new)) returning *),
    moved as (
        select coalesce(sum(sign), 0) as sessions,
            coalesce(sum(sign) filter (where parent is not null), 0) as subagents,
            coalesce(sum(sign) filter (where is_head), 0) as families
        from (select 1 as sign, * from new union all select -1, * from old) as both_ where is_listed),
    counted as (
        update turnseal.view_state as now
        set sessions = now.sessions + moved.sessions, subagents = now.subagents + moved.subagents,
            families = now.families + moved.families
        from moved returning 1)
    insert into turnseal.session_facts select new.* from new, counted";

/// Marks logs as indexed. One that is being written is skipped, and so is refreshed again later.
const INDEXED: &str = "
    update turnseal.logs set indexed = ($1::jsonb ->> id::text)::bigint where id = any(array(
        select id from turnseal.logs where id = any(array(select jsonb_object_keys($1::jsonb)::bytea))
        for update skip locked))";

/// Statements that make a table hold `rows` for `logs`. They leave unchanged rows alone.
macro_rules! rewrite {
    ($table:literal) => {[
        concat!(
            "with new as (select * from jsonb_populate_recordset(null::turnseal.", $table, ", $1::jsonb -> 'rows'))
            delete from turnseal.", $table, " as old
            where log = any(array(select jsonb_array_elements_text($1::jsonb -> 'logs')::bytea))
                and not exists (select from new
                    where (new.log, new.place) = (old.log, old.place) and row(new.*)::text = row(old.*)::text)"
        ),
        concat!(
            "insert into turnseal.", $table,
            " select * from jsonb_populate_recordset(null::turnseal.", $table, ", $1::jsonb -> 'rows')
            on conflict do nothing"
        ),
    ]};
}

/// The rows that some whole groups put into the tables.
#[derive(Default)]
struct Facts {
    sessions: Vec<Value>,
    /// The sessions whose other rows may have changed, with their logs' ids.
    changed: HashMap<SessionId, String>,
    /// Those of `changed` that have rows already.
    known: Vec<String>,
    tables: Vec<([&'static str; 2], Vec<Value>)>,
}

/// PostgreSQL has no unsigned numbers, and no year 0.
fn number(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

fn time(at: Timestamp) -> Timestamp {
    at.max(Timestamp::default())
}

fn with(mut row: Value, more: Value) -> Value {
    if let (Value::Object(row), Value::Object(more)) = (&mut row, more) {
        row.extend(more);
    }
    row
}

fn tokens(tokens: RecordedTokens) -> Value {
    let [input, output, read, written] = tokens.counts().map(|count| count.map(number));
    json!({"input_tokens": input, "output_tokens": output, "cache_read_tokens": read, "cache_write_tokens": written})
}

fn placed(Place { session, turn, seq, at, erased, .. }: Place, row: Value) -> (SessionId, Value) {
    (session, with(row, json!({ "turn": turn, "seq": seq, "at": time(at), "erased": erased })))
}

fn summary(session: &SessionSummary) -> Value {
    let row = json!({
        "is_listed": session.status != SessionStatus::Forgotten,
        "span": format!("[{},{}]", session.span.0.millis(), session.span.1.millis()),
        "id": session.id, "agent": session.agent, "native_id": session.native_id, "parent": session.parent,
        "forked_from": session.forked_from, "title": session.title, "cwd": session.cwd,
        "branch": session.branch, "status": session.status, "started_at": time(session.started_at),
        "updated_at": time(session.updated_at), "records": session.records, "turns": number(session.turns),
        "prompts": number(session.prompts), "tool_calls": number(session.tool_calls), "models": session.models,
        "masked_records": session.masked_records, "rewritten": session.rewritten, "damaged": session.damaged,
    });
    with(row, tokens(session.recorded_usage))
}

/// Makes the rows of the SQL views. A user who may read the views need not have the right to read
/// records, so the rows are masked by the built-in rules.
pub(crate) struct MaskedViewRows(pub(crate) Keyring);

#[async_trait]
impl ViewRows for MaskedViewRows {
    async fn statements(
        &self,
        catalog: Catalog,
        members: Vec<(String, Logged)>,
        stale: &[Logged],
    ) -> Result<Vec<(&'static str, String)>> {
        let masking = SecretMasking { keyring: self.0.clone(), rules: Rules::builtin().into() };
        Ok(Facts::of(catalog, members, &masking).await?.statements(stale))
    }
}

impl Facts {
    async fn of(
        catalog: Catalog,
        members: Vec<(String, Logged)>,
        masking: &dyn Masking,
    ) -> Result<Self> {
        let members: HashMap<LogId, _> =
            members.into_iter().map(|(group, row)| (row.log(), (group, row))).collect();
        let (all, mut facts, mut names) = (Filter::default(), Self::default(), Vec::new());
        // A filter is matched against the exact values, so these are taken before masking.
        let labels = catalog
            .sessions
            .iter()
            .map(|(id, (_, overview))| (id.clone(), label_names(overview).collect()));
        let mut labels: HashMap<SessionId, BTreeSet<String>> = labels.collect();
        let mut scope = Scope::of(catalog, &all, Some(masking)).await?;
        for session in scope.catalog.summaries(&scope.relations) {
            let Some((group, row)) = members.get(scope.catalog.log(&session.id)?) else { continue };
            let masks = scope.catalog.overlay(&session.id)?;
            let digest =
                digest(&(&session.id, scope.relations.get(&session.id), &*masks)).to_string();
            if row.is_stale || row.digest.as_ref() != Some(&digest) {
                facts.changed.insert(session.id.clone(), row.id.clone());
                facts.known.extend(row.digest.is_some().then(|| row.id.clone()));
                let mut known = labels.remove(&session.id).unwrap_or_default();
                known.extend(scope.catalog.get(&session.id)?.1.names(&session.id).map(cut_name));
                names.extend(
                    known.into_iter().map(|name| (session.id.clone(), json!({ "name": name }))),
                );
            }
            let is_head = scope.is_head(&session);
            let own = json!({ "log": row.id, "kin": group, "digest": digest, "is_head": is_head, "origin": row.origin });
            facts.sessions.push(with(summary(&session), own));
        }
        scope.sessions.retain(|session| facts.changed.contains_key(&session.id));
        facts.add(rewrite!("name_facts"), names);

        let commands = activity::commands(&scope, &all).await?.rows.into_iter().map(|run| {
            let row = json!({
                "actor": run.by, "command": run.command, "cwd": run.cwd, "status": run.status,
                "exit_code": run.exit_code, "duration_ms": run.duration_ms.map(number),
            });
            placed(run.place, row)
        });
        facts.add(rewrite!("command_facts"), commands);
        let files = activity::files_with_inferred(&scope, &all).await?.rows.into_iter().map(|file| {
            placed(
                file.place,
                json!({ "path": file.abs_path, "change": file.change, "inferred": file.inferred }),
            )
        });
        facts.add(rewrite!("file_facts"), files);
        let responses = responses(&scope, &all, &Prices::builtin()).await?.rows.into_iter();
        let responses = responses.filter(|one| one.counted).map(|one| {
            let row = json!({ "turn": one.turn, "seq": one.seq, "at": time(one.at), "model": one.model, "cost_usd": one.cost });
            (one.session, with(row, tokens(one.recorded_tokens)))
        });
        facts.add(rewrite!("usage_facts"), responses);
        Ok(facts)
    }

    fn add(
        &mut self,
        statements: [&'static str; 2],
        rows: impl IntoIterator<Item = (SessionId, Value)>,
    ) {
        let mut places = HashMap::<SessionId, u32>::new();
        let number = |(session, row): (SessionId, Value)| {
            let log = self.changed.get(&session)?;
            let place = places.entry(session).and_modify(|place| *place += 1).or_default();
            Some(with(row, json!({ "log": log, "place": place })))
        };
        let rows = rows.into_iter().filter_map(number).collect();
        self.tables.push((statements, rows));
    }

    /// The statements that write the rows, and mark the logs in `done` as indexed.
    fn statements(self, done: &[Logged]) -> Vec<(&'static str, String)> {
        let mut statements = vec![(SESSIONS, text(self.sessions.into()))];
        for ([delete, insert], rows) in self.tables {
            let input =
                text(Value::from_iter([("logs", json!(self.known)), ("rows", rows.into())]));
            statements.extend((!self.known.is_empty()).then(|| (delete, input.clone())));
            statements.push((insert, input));
        }
        statements.push((INDEXED, text(done.iter().map(|row| (&row.id, row.version)).collect())));
        statements
    }
}
