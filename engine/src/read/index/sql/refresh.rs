//! Bringing the views up to date with the logs that have changed.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde_json::json;
use turnseal_log::Sql;

use super::{Logged, SqlIndex, ask, logged};
use crate::Result;
use crate::read::catalog::Catalog;
use crate::read::index::links::links;
use crate::read::model::SharedFacts;
use crate::read::summary::Counts;

const LOCK: &str = "views";
/// A batch holds about this many records, or one log that has more.
const BATCH_RECORDS: u64 = 200_000;

const STALE: &str = logged!(
    "select id from turnseal.logs
    where indexed <> version and (name < '/' or name >= '0') and size > 0 and id > ($1::jsonb ->> 0)::bytea
    order by id limit 1000"
);
/// Assigns each link to the first log that has it, and pairs each later log with that one. A
/// statement cannot see the rows that it inserts, so it reads both `first` and `added`.
const LINK: &str = "
    with shown as (
        select key::bytea as log, link::bigint from jsonb_each($1::jsonb), jsonb_array_elements_text(value) as link),
    known as materialized (
        select log, link, (select log from turnseal.links where links.link = shown.link) as first from shown),
    added as (
        insert into turnseal.links select distinct on (link) link, log from known where first is null
        order by link, log returning link, log)
    select distinct json_build_array(known.log, coalesce(first, added.log))::text
    from known left join added using (link) where known.log <> coalesce(first, added.log)";
const GROUPS: &str = logged!(
    "with given as (select array(select jsonb_array_elements_text(input)::bytea from input) as ids)
    select unnest(ids) from given union select log from turnseal.session_facts
    where kin = any(array(select kin from turnseal.session_facts where log = any((select ids from given)::bytea[])))"
);

/// A union-find of logs. Each group is named by its smallest log id.
#[derive(Default)]
struct Groups(HashMap<String, String>);

impl Groups {
    fn of(&mut self, log: &str) -> String {
        let mut group = log.to_owned();
        while let Some(above) = self.0.get(&group) {
            group = above.clone();
        }
        if group != log {
            self.0.insert(log.to_owned(), group.clone());
        }
        group
    }

    fn join(&mut self, one: &str, other: &str) {
        let (one, other) = (self.of(one), self.of(other));
        if one != other {
            self.0.insert(one.clone().max(other.clone()), one.min(other));
        }
    }
}

impl SqlIndex {
    /// Brings the SQL views up to date, and returns how many sessions had changed. Only a
    /// PostgreSQL store has views.
    pub(crate) async fn refresh_views(&self) -> Result<u64> {
        Ok(self.refresh_within(Duration::MAX).await?.unwrap_or(0))
    }

    /// Returns `None` if another process is still refreshing after `wait`.
    pub(crate) async fn refresh_within(&self, wait: Duration) -> Result<Option<u64>> {
        let Some(sql) = self.database().await? else { return Ok(Some(0)) };
        if ask::<Logged>(sql, STALE, json!([""])).await?.is_empty() {
            return Ok(Some(0));
        }
        let Ok(lock) = tokio::time::timeout(wait, self.journal.wait_for_lock(LOCK, || ())).await
        else {
            return Ok(None);
        };
        let (_lock, mut after, mut count) = (lock?, String::new(), 0);
        loop {
            let (mut stale, mut records) = (ask::<Logged>(sql, STALE, json!([after])).await?, 0);
            stale.retain(|row| {
                records += row.size;
                records - row.size < BATCH_RECORDS
            });
            let Some(last) = stale.last() else { return Ok(Some(count)) };
            (after, count) = (last.id.clone(), count + stale.len() as u64);
            self.refresh(sql, stale).await?;
        }
    }

    async fn refresh(&self, sql: &dyn Sql, stale: Vec<Logged>) -> Result<()> {
        let edges: Vec<(String, String)> = ask(sql, LINK, json!(self.links(&stale).await?)).await?;
        let given = stale.iter().map(|row| &row.id).chain(edges.iter().map(|(_, first)| first));
        let (members, mut groups) =
            (ask::<Logged>(sql, GROUPS, json!(Vec::from_iter(given))).await?, Groups::default());
        edges.iter().for_each(|(log, first)| groups.join(log, first));
        members
            .iter()
            .filter_map(|row| Some((&row.id, row.group.as_ref()?)))
            .for_each(|(log, group)| groups.join(log, group));
        let catalog =
            Catalog::over(&self.journal, self.selection(&members, Counts::default())).await?;
        let members = members.into_iter().map(|row| (groups.of(&row.id), row)).collect();
        let Some(rows) = &self.rows else { return Ok(()) };
        let statements = rows.statements(catalog, members, &stale).await?;
        Ok(sql.run(statements).await.map(drop)?)
    }

    /// Each log's links: digests of the names, responses and titles that others could share.
    async fn links(&self, logs: &[Logged]) -> Result<BTreeMap<String, Vec<i64>>> {
        let catalog = Catalog::over(&self.journal, self.selection(logs, Counts::default())).await?;
        let ids: HashMap<_, _> = logs.iter().map(|row| (row.log(), &row.id)).collect();
        let mut all = BTreeMap::new();
        for ((session, (_, overview)), shared) in
            catalog.sessions.iter().zip(catalog.parts::<SharedFacts>().await?)
        {
            let log = catalog.log(session)?;
            let links =
                links(log, overview, shared).into_iter().flatten().map(u64::cast_signed).collect();
            all.extend(ids.get(log).map(|id| ((*id).clone(), links)));
        }
        Ok(all)
    }
}
