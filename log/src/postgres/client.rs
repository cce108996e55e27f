//! Runs statements so that a client which is stopped at any point holds up as few others as it can.
//!
//! | Way | While the server waits for the client, it holds |
//! | --- | --- |
//! | [`Client::at_once`] | Nothing. All rows that writers of different logs share are written so. |
//! | [`Client::query`] | Nothing, unless just the last five bytes of the request are held back |
//! | [`Client::transaction`] | Its locks, until the server ends the idle transaction |

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Row, SimpleQueryMessage};

use super::link::Link;
use super::monitor::Monitor;
use crate::{Damage, Error, Nature, Result};

const IDLE_MIN: Duration = Duration::from_secs(2);
const IDLE_MAX: Duration = Duration::from_secs(20);

pub(super) type Param<'a> = &'a (dyn ToSql + Sync);

/// A statement with its parameters, none of which may be null.
pub(super) type Step<'a> = (&'a str, Vec<(Param<'a>, Type)>);

pub(super) struct Client {
    pub(super) link: Link,
    pub(super) monitor: Arc<Monitor>,
    is_in_transaction: AtomicBool,
}

impl Client {
    pub(super) async fn open(monitor: &Arc<Monitor>) -> Result<Self> {
        let link = Box::pin(Link::open(&monitor.address, &monitor.silence)).await?;
        Ok(Self { link, monitor: monitor.clone(), is_in_transaction: AtomicBool::new(false) })
    }

    pub(super) fn is_in_transaction(&self) -> bool {
        self.is_in_transaction.load(Ordering::Acquire)
    }

    /// Runs a statement, which is prepared once for each connection.
    pub(super) async fn query(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let driver = &self.link.driver;
        self.send(|| async move { driver.query(&driver.prepare_cached(sql).await?, params).await })
            .await
    }

    /// Like [`Client::query`], with a plan for these very parameters.
    pub(super) async fn query_planned(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        self.send(|| self.link.driver.query(sql, params)).await
    }

    pub(super) async fn query_opt(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.pop())
    }

    pub(super) async fn query_one(&self, sql: &str, params: &[Param<'_>]) -> Result<Row> {
        let missing =
            || Damage::new(Nature::Missing, format!("the database has no row for `{sql}`"));
        Ok(self.query_opt(sql, params).await?.ok_or_else(missing)?)
    }

    /// Runs statements without parameters, in one message.
    pub(super) async fn batch(&self, sql: &str) -> Result<()> {
        self.send(|| self.link.driver.batch_execute(sql)).await
    }

    /// Outside a transaction, a request that met a lock has had no effect, and is sent again.
    async fn send<T, F: Future<Output = Result<T, tokio_postgres::Error>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<T> {
        let mut wait = None;
        loop {
            let what = match Box::pin(self.monitor.answer(&self.link, request())).await {
                Err(Error::Busy { what }) if !self.is_in_transaction() => what,
                answer => return answer,
            };
            let wait = wait.get_or_insert_with(|| self.monitor.silence.patience().wait_for(what));
            tokio::time::sleep(wait.pause()?).await;
        }
    }

    /// Runs the steps and commits, without the server waiting for the client in between. Returns the
    /// first column of the last step's rows. It fails with [`Error::Busy`] at the first lock that
    /// stays taken, having written nothing.
    ///
    /// Only a simple query is one message, and it takes no parameters. Literals would put sessions'
    /// text into the server's log, so the parameters go ahead, as settings of the connection.
    pub(super) async fn at_once(&self, steps: &[Step<'_>]) -> Result<Vec<String>> {
        let (mut inputs, mut stage, mut script) = (Vec::new(), Vec::new(), String::new());
        for (sql, params) in steps {
            let (mut types, mut values) = (Vec::new(), Vec::new());
            for (value, kind) in params {
                inputs.push((*value, kind.clone()));
                let (at, kind) = (inputs.len(), kind.name());
                stage.push(format!("set_config('turnseal.input{at}', ${at}::text, false) is null"));
                values.push(format!("current_setting('turnseal.input{at}')::{kind}"));
                types.push(kind.to_owned());
            }
            let [types, values] = [types, values].map(|list| match list.is_empty() {
                true => String::new(),
                false => format!("({})", list.join(", ")),
            });
            let _ = write!(
                script,
                "prepare step{types} as {sql}\n; execute step{values}; deallocate step;"
            );
        }
        for at in 1..=inputs.len() {
            let _ = write!(script, "reset turnseal.input{at};");
        }
        script.push_str(if self.is_in_transaction() { "commit" } else { "" });
        let (stage, driver) = (format!("select {}", stage.join(", ")), &self.link.driver);
        let run = async {
            driver.query_typed(&stage, &inputs).await?;
            driver.simple_query(&script).await
        };
        let said = Box::pin(self.monitor.answer(&self.link, run)).await;
        // After a failure, the inputs and the prepared step are still there.
        let said = said.inspect_err(|_| self.link.retire())?;
        self.is_in_transaction.store(false, Ordering::Release);
        let (mut values, mut commands) = (Vec::new(), 0);
        for said in said {
            match said {
                SimpleQueryMessage::CommandComplete(_) => commands += 1,
                SimpleQueryMessage::Row(row) if commands / 3 + 1 == steps.len() => {
                    values.push(row.try_get(0)?.unwrap_or_default().to_owned());
                }
                _ => {}
            }
        }
        Ok(values)
    }

    /// How long the server lets a transaction idle: less than others wait for it.
    fn idle_limit(&self) -> Duration {
        (self.monitor.silence.patience().limit() / 3 * 2).clamp(IDLE_MIN, IDLE_MAX)
    }

    /// The server counts a transaction as idle until a whole message has come, so a large one needs
    /// a multiple of the usual time.
    pub(super) async fn allow_idling(&self, times: u32) -> Result<()> {
        let limit = (self.idle_limit() * times).as_millis();
        self.batch(&format!("set local idle_in_transaction_session_timeout = {limit}")).await
    }

    /// Runs `work` in a transaction, which the server ends if this process stops. `work` must not
    /// hide a failed statement, as the commit would then roll back without a word.
    pub(super) async fn transaction<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let idle = self.idle_limit();
        let begin =
            format!("begin; set local idle_in_transaction_session_timeout = {}", idle.as_millis());
        self.is_in_transaction.store(true, Ordering::Release);
        self.batch(&begin).await?;
        let keep_alive = async {
            loop {
                tokio::time::sleep(idle / 8).await;
                if let Err(error) = self.link.driver.batch_execute("").await {
                    return error;
                }
            }
        };
        let done = tokio::select! {
            biased;
            done = Box::pin(work) => done,
            error = keep_alive => Err(error.into()),
        };
        if self.is_in_transaction() {
            match done.is_ok() {
                true => self.batch("commit").await?,
                false if self.batch("rollback").await.is_err() => return done,
                false => {}
            }
            self.is_in_transaction.store(false, Ordering::Release);
        }
        done
    }
}
