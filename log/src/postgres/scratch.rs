//! A database for one test.

use std::io::Write;
use std::sync::Once;

use super::{Address, wait};
use crate::leaf::random;
use crate::{Patience, Result, Silence};

/// An empty database on the server that `TURNSEAL_TEST_POSTGRES` names, dropped with this value.
pub struct ScratchDatabase {
    server: String,
    name: String,
}

impl ScratchDatabase {
    /// `None` if the variable is not set, which the first call says on standard error.
    pub fn new() -> Result<Option<Self>> {
        static NOTICE: Once = Once::new();
        let Ok(server) = std::env::var("TURNSEAL_TEST_POSTGRES") else {
            // The test harness keeps `eprintln!` to itself.
            let notice =
                "skipped: the tests on PostgreSQL, as TURNSEAL_TEST_POSTGRES names no server";
            NOTICE.call_once(|| drop(writeln!(std::io::stderr(), "{notice}")));
            return Ok(None);
        };
        let name = format!("turnseal_{}", hex::encode(random::<8>()?));
        execute(&server, format!("create database {name}"))?;
        Ok(Some(Self { server, name }))
    }

    /// The URL to open it with.
    pub fn url(&self) -> String {
        let (base, query) = self.server.split_once('?').unwrap_or((&self.server, ""));
        let host = base.match_indices('/').nth(2).map_or(base, |(at, _)| &base[..at]);
        format!("{host}/{}?{query}", self.name).trim_end_matches('?').to_owned()
    }

    /// Runs SQL, and returns the columns of its rows as text, with `NULL` as the empty string.
    pub fn query(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        execute(&self.url(), sql.to_owned())
    }
}

fn execute(url: &str, sql: String) -> Result<Vec<Vec<String>>> {
    let Address { config, tls, .. } = Address::parse(url)?;
    wait(async move {
        let silence = Silence::new(Patience::default(), String::new());
        let (client, connection) = config.connect(&tls, &silence).await?;
        tokio::spawn(connection);
        let columns = |message| match message {
            tokio_postgres::SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|at| row.get(at).unwrap_or_default().to_owned()).collect())
            }
            _ => None,
        };
        Ok(client.simple_query(&sql).await?.into_iter().filter_map(columns).collect())
    })
}

impl Drop for ScratchDatabase {
    fn drop(&mut self) {
        let _ = execute(&self.server, format!("drop database {} with (force)", self.name));
    }
}
