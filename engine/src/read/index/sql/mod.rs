//! The SQL views of a PostgreSQL store. They also serve as an index that selects sessions.

mod refresh;
mod select;

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use turnseal_core::{LogId, Origin, Seq};
use turnseal_log::{Error as StoreError, LogList, Sql, amendment_log};

use super::Selection;
use crate::Result;
use crate::journal::{Journal, REVISION};
use crate::read::catalog::Catalog;
use crate::read::summary::Counts;

/// The schema's migrations. Add to them, and never change one.
const STEPS: &[&str] = &[include_str!("schema/1.sql"), include_str!("schema/2.sql")];

/// The session index of a PostgreSQL store. On any other store it does nothing.
#[derive(Clone)]
pub(crate) struct SqlIndex {
    pub(crate) journal: Journal,
    pub(crate) rows: Option<Arc<dyn ViewRows>>,
    /// Set once the schema is known to be in place.
    pub(crate) is_prepared: Arc<OnceCell<()>>,
}

/// Makes the rows behind the views. `reports` implements it, as the rows are its answers.
#[async_trait]
pub(crate) trait ViewRows: Send + Sync {
    /// The statements that write the rows of `catalog`, and note that the logs in `stale` are
    /// indexed. `members` are the catalog's logs, each with its group.
    async fn statements(
        &self,
        catalog: Catalog,
        members: Vec<(String, Logged)>,
        stale: &[Logged],
    ) -> Result<Vec<(&'static str, String)>>;
}

/// A row of `logs`.
#[derive(Clone, Deserialize)]
pub(crate) struct Logged {
    /// A `bytea` in PostgreSQL's text form.
    pub(crate) id: String,
    pub(crate) origin: Origin,
    name: String,
    size: Seq,
    pub(crate) version: i64,
    pub(crate) is_stale: bool,
    is_amended: bool,
    #[serde(rename = "kin")]
    group: Option<String>,
    pub(crate) digest: Option<String>,
}

/// A statement that gives the [`Logged`] rows whose ids `$ids` selects from `input`, which is `$1`.
macro_rules! logged {
    ($ids:expr) => {
        concat!(
            "with input as not materialized (select $1::jsonb as input), ids (id) as (",
            $ids,
            ") select json_build_object(
                'id', logs.id, 'origin', encode(logs.origin, 'hex'), 'name', convert_from(name, 'UTF8'),
                'size', size, 'version', version, 'is_stale', indexed <> version, 'kin', kin, 'digest', digest,
                'is_amended', (
                    select count(*) > 0 from turnseal.logs as own
                    where own.origin = (select origin from turnseal.store) and own.size > 0 and own.name =
                        convert_to('/amendments/' || encode(logs.origin, 'hex') || '/', 'UTF8') || logs.name)
            )::text
            from turnseal.logs left join turnseal.session_facts on log = logs.id
            where logs.id = any(array(select id from ids)) and size > 0 order by logs.id"
        )
    };
}
use logged;

impl Logged {
    pub(crate) fn log(&self) -> LogId {
        LogId { origin: self.origin, name: self.name.clone() }
    }
}

/// Runs a statement whose rows are JSON, and parses them.
async fn ask<T: DeserializeOwned>(
    sql: &dyn Sql,
    statement: &'static str,
    input: Value,
) -> Result<Vec<T>> {
    let invalid =
        |cause| StoreError::Invalid(format!("the views hold what turnseal did not write: {cause}"));
    let rows = sql.run(vec![(statement, text(input))]).await?;
    rows.iter().map(|row| Ok(serde_json::from_str(row).map_err(invalid)?)).collect()
}

/// JSON without NUL, which no text in PostgreSQL can hold.
pub(crate) fn text(mut value: Value) -> String {
    fn clean(value: &mut Value) {
        match value {
            Value::String(text) if text.contains('\0') => *text = text.replace('\0', "\u{fffd}"),
            Value::Array(items) => items.iter_mut().for_each(clean),
            Value::Object(fields) => fields.values_mut().for_each(clean),
            _ => {}
        }
    }
    clean(&mut value);
    value.to_string()
}

impl SqlIndex {
    /// The database with the views' schema in place, if the store lies in one.
    async fn database(&self) -> Result<Option<&dyn Sql>> {
        const REVISE: &str = "
            with revised as (update turnseal.view_state set revision = $1::bigint where revision < $1::bigint returning 1)
            update turnseal.logs set indexed = 0 where exists (select from revised)
                and id in (select id from turnseal.logs order by id for update)";
        let Some(sql) = self.journal.store.sql().filter(|_| self.rows.is_some()) else {
            return Ok(None);
        };
        let prepare = || async {
            sql.migrate("views", STEPS).await?;
            sql.run(vec![(REVISE, REVISION.to_string())]).await.map(drop)
        };
        self.is_prepared.get_or_try_init(prepare).await?;
        Ok(Some(sql))
    }

    /// Records the owner of an origin for the views.
    pub(crate) async fn note_owner(&self, origin: Origin, owner: &str) -> Result<()> {
        const NOTE: &str = "
            insert into turnseal.owners values ($1::jsonb ->> 0, $1::jsonb ->> 1)
            on conflict (origin) do update set owner = excluded.owner where owners.owner <> excluded.owner";
        match self.database().await? {
            Some(sql) => ask::<()>(sql, NOTE, json!([origin, owner])).await.map(drop),
            None => Ok(()),
        }
    }

    fn selection(&self, rows: &[Logged], whole: Counts) -> Selection {
        let amendment_logs = rows
            .iter()
            .filter(|row| row.is_amended)
            .map(|row| (self.journal.log(&amendment_log(&row.log())), 1));
        let mut logs: Vec<_> =
            rows.iter().map(|row| (row.log(), row.size)).chain(amendment_logs).collect();
        logs.sort();
        Selection { logs: LogList { logs, ..LogList::default() }, whole: Some(whole) }
    }
}
