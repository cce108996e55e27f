//! The SQL that selects the logs which a query needs.

use std::time::Duration;

use serde_json::json;
use turnseal_core::Timestamp;

use super::{Logged, SqlIndex, ask, logged};
use crate::Result;
use crate::read::index::{Focus, Selection, cut_name, derived_ids, label_name};

/// How long a query waits for another process that is refreshing the views.
const REFRESH_WAIT: Duration = Duration::from_secs(5);

/// A statement for the logs in the groups that `$found` selects, and those not yet indexed.
macro_rules! groups {
    ($found:expr) => {
        logged!(concat!(
            "select log from turnseal.session_facts where kin = any(array(",
            $found,
            ")) union select id from turnseal.logs where indexed <> version and (name < '/' or name >= '0')"
        ))
    };
}

/// Matches by prefix. A whole name sorts first, and the limit keeps a short prefix cheap.
const NAMED: &str = groups!(
    r"select (select kin from turnseal.session_facts where log = named.log)
    from input, jsonb_array_elements_text(input) as wanted, lateral (
        select log from turnseal.name_facts where name >= wanted and name < wanted || U&'\+10FFFF'
        order by name limit 200) as named"
);
const LABELLED: &str = groups!(
    "select kin from turnseal.name_facts join turnseal.session_facts using (log) where name = $1::jsonb ->> 0"
);

const ACTIVE: &str = groups!(
    "select kin from turnseal.session_facts
    where span && int8range(($1::jsonb ->> 0)::bigint, ($1::jsonb ->> 1)::bigint)"
);
const LATEST: &str = groups!(
    "(select kin from turnseal.session_facts where is_listed order by updated_at desc, id limit $1::bigint)
    union (select kin from turnseal.session_facts where is_listed and parent is null
        order by updated_at desc, id limit $1::bigint)
    union (select kin from turnseal.session_facts where is_listed and is_head
        order by updated_at desc, id limit $1::bigint)"
);
const COUNTS: &str =
    "select row_to_json(view_state)::text from turnseal.view_state where $1 = 'null'";

impl SqlIndex {
    pub(crate) async fn select(&self, focus: Focus<'_>) -> Result<Option<Selection>> {
        let (statement, input) = match focus {
            Focus::All => return Ok(None),
            Focus::Labelled(label) => (LABELLED, json!([label_name(label)])),
            Focus::Named(queries) => {
                let derived = queries.iter().flat_map(|query| derived_ids(query));
                let given = queries.iter().map(|query| cut_name(query));
                (NAMED, json!(given.chain(derived).collect::<Vec<String>>()))
            }
            // A session can span an empty or reversed period, so the range is never left empty.
            Focus::Active(since, until) => {
                let (since, until) = (since.map(Timestamp::millis), until.map(Timestamp::millis));
                (
                    ACTIVE,
                    json!([
                        since,
                        until.map(|until| until.max(since.map_or(until, |since| since + 1)))
                    ]),
                )
            }
            Focus::Latest(count) => (LATEST, json!(i64::try_from(count).unwrap_or(i64::MAX))),
        };
        let Some(sql) = self.database().await? else { return Ok(None) };
        let mut rows: Vec<Logged> = ask(sql, statement, input.clone()).await?;
        if rows.iter().any(|row| row.is_stale)
            && Box::pin(self.refresh_within(REFRESH_WAIT)).await?.is_some()
        {
            rows = ask(sql, statement, input).await?;
        }
        let counts = ask(sql, COUNTS, json!(null)).await?.pop().unwrap_or_default();
        Ok(Some(self.selection(&rows, counts)))
    }
}
