-- The store's identity and the key that signs and countersigns for it. One row.
create table turnseal.store (
    is_only boolean primary key default true check (is_only),
    origin bytea not null,
    signing_key text not null,
    -- Counts destructions, so that a cache row made before one is not written after it.
    epoch bigint not null default 0,
    is_unscrubbed boolean not null default false
);

create table turnseal.logs (
    id bytea primary key,
    origin bytea not null,
    name bytea not null,
    size bigint not null default 0,
    -- The tree after the last record, and what the next append goes on with.
    state bytea not null default '',
    is_damaged boolean not null default false,
    -- Grows with every change. `indexed` is the version that the views were made from.
    version bigint not null default 0,
    indexed bigint not null default 0,
    changed xid8 not null default pg_current_xact_id()
);
create index on turnseal.logs (origin, name);
create index on turnseal.logs (changed);
-- Only the names of sessions do not begin with a slash.
create index on turnseal.logs (id) where indexed <> version and (name < '/' or name >= '0');

-- Rows of one `chunk` share a seed, and are read as one.
create table turnseal.frames (
    log bytea not null,
    chunk bigint not null,
    first bigint not null,
    next bigint not null,
    frame bytea not null,
    primary key (log, chunk, first)
);
-- Frames are compressed already.
alter table turnseal.frames alter frame set storage external;

-- Idempotency keys, hashed.
create table turnseal.keys (
    log bytea not null,
    key bytea not null,
    first bigint not null,
    next bigint not null,
    primary key (log, key)
);

create table turnseal.ledger (first bigint primary key, page bytea not null);

-- How far the ledger covers each log.
create table turnseal.confirmed (log bytea primary key, size bigint not null);

create table turnseal.cache (
    key bytea not null,
    name text not null,
    value bytea not null,
    primary key (key, name)
);

-- The last holder of each lock, which appends are fenced against.
create table turnseal.locks (name bytea primary key, token bigint not null);
create sequence turnseal.lock_tokens;
