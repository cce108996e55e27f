//! Creating the schema, and migrating it one numbered step at a time.

use deadpool_postgres::{GenericClient, Object};
use turnseal_core::Origin;

use crate::leaf::random;
use crate::{Error, FORMAT, IfAbsent, Result, SigningKey};

/// Steps are only ever added.
const STEPS: &[&str] = &[include_str!("schema/1.sql"), include_str!("schema/2.sql")];
const PART: &str = "store";

/// The store's origin and key, and whether the server syncs its disk.
pub(super) async fn open(
    client: &mut Object,
    place: &str,
    if_absent: IfAbsent,
) -> Result<(Origin, SigningKey, bool)> {
    if if_absent == IfAbsent::Fail && version(client, PART).await? == 0 {
        return Err(Error::Absent(place.to_owned()));
    }
    migrate(client, place, PART, STEPS).await?;
    const READ: &str =
        "select origin, signing_key, current_setting('fsync')::boolean from turnseal.store";
    let row = match client.query_opt(READ, &[]).await? {
        Some(row) => row,
        None => {
            let origin = Origin(random()?);
            let create = "insert into turnseal.store (origin, signing_key, format) values ($1, $2, $3) on conflict do nothing";
            let (key, format) = (SigningKey::generate(origin)?.expose(), i16::from(FORMAT));
            client.execute(create, &[&&origin.0[..], &key, &format]).await?;
            client.query_one(READ, &[]).await?
        }
    };
    Ok((
        super::frames::origin_of(row.try_get(0)?)?,
        row.try_get::<_, &str>(1)?.parse()?,
        row.try_get(2)?,
    ))
}

pub(super) async fn format(client: &impl GenericClient) -> Result<u8> {
    let row = client.query_one("select format from turnseal.store", &[]).await?;
    Ok(row.try_get::<_, i16>(0)?.try_into().unwrap_or(u8::MAX))
}

pub(super) async fn upgrade(client: &Object) -> Result<()> {
    client.execute("update turnseal.store set format = $1", &[&i16::from(FORMAT)]).await?;
    Ok(())
}

async fn version(client: &tokio_postgres::Client, part: &str) -> Result<usize> {
    let exists = "select to_regclass('turnseal.migrations') is not null";
    if !client.query_one(exists, &[]).await?.try_get::<_, bool>(0)? {
        return Ok(0);
    }
    let read = "select count(*) from turnseal.migrations where part = $1";
    Ok(client.query_one(read, &[&part]).await?.try_get::<_, i64>(0)? as usize)
}

/// Runs the steps that the database has not seen, all or none, while other migrators wait.
pub(super) async fn migrate(
    client: &mut Object,
    place: &str,
    part: &str,
    steps: &[&str],
) -> Result<()> {
    let found = version(client, part).await?;
    if found > steps.len() {
        return Err(Error::Newer {
            place: place.to_owned(),
            version: found.try_into().unwrap_or(u8::MAX),
        });
    } else if found == steps.len() {
        return Ok(());
    }
    let change = client.transaction().await?;
    change
        .execute("select pg_advisory_xact_lock($1)", &[&super::locks::number("migration", "")])
        .await?;
    // An existing schema is used as it is, since creating one takes an extra privilege.
    let begin = "
        do $$ begin if to_regnamespace('turnseal') is null then create schema turnseal; end if; end $$;
        create table if not exists turnseal.migrations (
            part text, version bigint, at timestamptz not null default now(), primary key (part, version))";
    change.batch_execute(begin).await?;
    for (version, step) in (1_i64..).zip(steps).skip(version(change.client(), part).await?) {
        change.batch_execute(step).await?;
        change
            .execute("insert into turnseal.migrations values ($1, $2)", &[&part, &version])
            .await?;
    }
    Ok(change.commit().await?)
}
