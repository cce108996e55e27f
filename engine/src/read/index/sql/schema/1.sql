-- What the views show is derived from the logs. Only the views are a contract.
create table turnseal.view_state (
    is_only boolean primary key default true check (is_only),
    revision bigint not null default 0,
    -- Of the sessions that are not forgotten.
    sessions bigint not null default 0,
    subagents bigint not null default 0,
    families bigint not null default 0
);
insert into turnseal.view_state default values;

create table turnseal.owners (origin text primary key, owner text not null);

-- The first log that had each response, mark or name. Logs that share one are of one `kin`.
create table turnseal.links (link bigint primary key, log bytea not null);

create table turnseal.session_facts (
    log bytea primary key,
    kin bytea not null,
    -- Of all that its other rows depend on, besides its log.
    digest text not null,
    is_head boolean not null,
    is_listed boolean not null,
    span int8range not null,
    id text collate "C" not null,
    origin text not null,
    agent text not null,
    native_id text,
    parent text,
    forked_from text,
    title text,
    cwd text,
    branch text,
    status text not null,
    started_at timestamptz not null,
    updated_at timestamptz not null,
    records bigint not null,
    turns bigint not null,
    prompts bigint not null,
    tool_calls bigint not null,
    models text[] not null,
    input_tokens bigint not null,
    output_tokens bigint not null,
    cache_read_tokens bigint not null,
    cache_write_tokens bigint not null,
    masked_records bigint not null,
    rewritten boolean not null,
    damaged boolean not null
);
create index on turnseal.session_facts (kin);
create index on turnseal.session_facts using gist (span);
create index on turnseal.session_facts (updated_at desc, id) where is_listed;

create table turnseal.name_facts (log bytea, place integer, name text collate "C" not null, primary key (log, place));
create index on turnseal.name_facts (name);

create table turnseal.command_facts (
    log bytea,
    place integer,
    turn text not null,
    seq bigint not null,
    at timestamptz not null,
    actor text not null,
    command text not null,
    cwd text,
    status text not null,
    exit_code integer,
    duration_ms bigint,
    erased boolean not null,
    primary key (log, place)
);
create index on turnseal.command_facts (at);

create table turnseal.file_facts (
    log bytea,
    place integer,
    turn text not null,
    seq bigint not null,
    at timestamptz not null,
    path text not null,
    change text not null,
    inferred boolean not null,
    erased boolean not null,
    primary key (log, place)
);
create index on turnseal.file_facts (at);

create table turnseal.usage_facts (
    log bytea,
    place integer,
    turn text,
    seq bigint not null,
    at timestamptz not null,
    model text,
    input_tokens bigint not null,
    output_tokens bigint not null,
    cache_read_tokens bigint not null,
    cache_write_tokens bigint not null,
    cost_usd double precision,
    primary key (log, place)
);
create index on turnseal.usage_facts (at);

create view turnseal.sessions as
select id as session, origin, owner, agent, native_id, parent, forked_from, title, cwd, branch,
    case when status = 'running' and updated_at < now() - interval '10 minutes' then 'interrupted' else status end as status,
    started_at, updated_at, records, turns, prompts, tool_calls, models, input_tokens, output_tokens,
    cache_read_tokens, cache_write_tokens, masked_records, rewritten, damaged
from turnseal.session_facts left join turnseal.owners using (origin)
where is_listed;

create view turnseal.commands as
select id as session, origin, owner, agent, turn, seq, at, actor, command,
    coalesce(own.cwd, session_facts.cwd) as cwd, own.status, exit_code, duration_ms, erased
from turnseal.command_facts as own join turnseal.session_facts using (log) left join turnseal.owners using (origin);

create view turnseal.files as
select id as session, origin, owner, agent, turn, seq, at, path, change, inferred, erased
from turnseal.file_facts join turnseal.session_facts using (log) left join turnseal.owners using (origin);

create view turnseal.usage as
select id as session, origin, owner, agent, turn, seq, at, model, own.input_tokens, own.output_tokens,
    own.cache_read_tokens, own.cache_write_tokens, cost_usd
from turnseal.usage_facts as own join turnseal.session_facts using (log) left join turnseal.owners using (origin);
