//! Creating the schema, and migrating it one numbered step at a time.

use tokio_postgres::types::Type;
use turnseal_core::Origin;

use super::client::{Client, Step};
use super::pool::Pool;
use super::retry::{Wanted, lock_number};
use crate::leaf::random;
use crate::{Error, FORMAT, IfAbsent, Result, SigningKey};

/// Steps are only ever added.
const STEPS: &[&str] = &[include_str!("schema/1.sql"), include_str!("schema/2.sql")];
const PART: &str = "store";

/// The store's origin and key, and whether the server syncs its disk.
pub(super) async fn open(pool: &Pool, if_absent: IfAbsent) -> Result<(Origin, SigningKey, bool)> {
    if if_absent == IfAbsent::Fail && version(&*pool.get().await?, PART).await? == 0 {
        return Err(Error::Absent(pool.monitor.address.place.clone()));
    }
    migrate(pool, PART, STEPS).await?;
    const READ: &str =
        "select origin, signing_key, current_setting('fsync')::boolean from turnseal.store";
    const CREATE: &str = "
        insert into turnseal.store (origin, signing_key, format) values ($1, $2, $3) on conflict do nothing";
    let attempt = |_| async move {
        let client = pool.get().await?;
        if let Some(row) = client.query_opt(READ, &[]).await? {
            return Ok(Some(row));
        }
        let origin = Origin(random()?);
        let (key, format) = (SigningKey::generate(origin)?.expose(), i16::from(FORMAT));
        let origin = &origin.0[..];
        let create: Step<'_> =
            (CREATE, vec![(&origin, Type::BYTEA), (&key, Type::TEXT), (&format, Type::INT2)]);
        client.at_once(&[create]).await?;
        client.query_one(READ, &[]).await.map(Some)
    };
    let row = pool.patiently(Wanted::Rows, attempt).await?;
    Ok((
        super::frames::origin_of(row.try_get(0)?)?,
        row.try_get::<_, &str>(1)?.parse()?,
        row.try_get(2)?,
    ))
}

pub(super) async fn format(client: &Client) -> Result<u8> {
    let row = client.query_one("select format from turnseal.store", &[]).await?;
    Ok(row.try_get::<_, i16>(0)?.try_into().unwrap_or(u8::MAX))
}

pub(super) async fn upgrade(client: &Client) -> Result<()> {
    client.batch(&format!("update turnseal.store set format = {FORMAT}")).await
}

async fn version(client: &Client, part: &str) -> Result<usize> {
    let exists = "select to_regclass('turnseal.migrations') is not null";
    if !client.query_one(exists, &[]).await?.try_get::<_, bool>(0)? {
        return Ok(0);
    }
    let read = "select count(*) from turnseal.migrations where part = $1";
    Ok(client.query_one(read, &[&part]).await?.try_get::<_, i64>(0)? as usize)
}

/// Runs the steps that the database has not seen, all or none, while other migrators wait.
pub(super) async fn migrate(pool: &Pool, part: &str, steps: &[&str]) -> Result<()> {
    let found = version(&*pool.get().await?, part).await?;
    if found > steps.len() {
        return Err(Error::Newer {
            place: pool.monitor.address.place.clone(),
            version: found.try_into().unwrap_or(u8::MAX),
        });
    } else if found == steps.len() {
        return Ok(());
    }
    let attempt = |_| async move {
        let client = pool.get().await?;
        client.transaction(run_steps(&client, part, steps)).await.map(Some)
    };
    pool.patiently(Wanted::Migration, attempt).await
}

async fn run_steps(client: &Client, part: &str, steps: &[&str]) -> Result<()> {
    client.query("select pg_advisory_xact_lock($1)", &[&lock_number("migration", "")]).await?;
    // An existing schema is used as it is, since creating one takes an extra privilege.
    let begin = "
        do $$ begin if to_regnamespace('turnseal') is null then create schema turnseal; end if; end $$;
        create table if not exists turnseal.migrations (
            part text, version bigint, at timestamptz not null default now(), primary key (part, version))";
    client.batch(begin).await?;
    for (version, step) in (1_i64..).zip(steps).skip(version(client, part).await?) {
        client.batch(step).await?;
        client.query("insert into turnseal.migrations values ($1, $2)", &[&part, &version]).await?;
    }
    Ok(())
}
