-- The version of the stored format. A store that was made before this step is of version 1 until
-- its key is first used.
alter table turnseal.store add column format smallint not null default 1;
