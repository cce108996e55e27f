-- A count that the agent does not record is null.
alter table turnseal.session_facts
    alter input_tokens drop not null,
    alter output_tokens drop not null,
    alter cache_read_tokens drop not null,
    alter cache_write_tokens drop not null;
alter table turnseal.usage_facts
    alter input_tokens drop not null,
    alter output_tokens drop not null,
    alter cache_read_tokens drop not null,
    alter cache_write_tokens drop not null;
