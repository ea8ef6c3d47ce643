-- Rules move from triggers to the source, and each table's columns serve its own module only.

drop function deliver_answer, deliver_question, keep_newest_notes cascade;

-- What the person is sent if the run does not succeed, such as the reminder behind a wake-up.
alter table runs add failure_notice text;
update runs set failure_notice = '⏰ ' || (inputs #>> '{0,content,-1,text}') where origin = 'wakeup' and finished_at is null;

-- What features count within a run, by name. A wake-up from before this limit existed has used its one wake-up.
alter table runs add counters jsonb not null default '{}';
update runs set counters = jsonb_build_object('peer_messages', peer_messages, 'wake_ups', 1) where finished_at is null;
alter table runs drop peer_messages;

-- A waiting run names what it waits for: the answer to its question, or the end of these runs.
alter table runs add awaited_runs uuid[];
update runs set awaited_runs = array(select child.id from runs child where child.parent_id = runs.id)
where status = 'waiting' and question is null;
alter table runs add constraint runs_wait_is_named
  check (status <> 'waiting' or question is not null or awaited_runs is not null) not valid;

alter table agents rename cli to subscription;

-- The session of Claude Code's own that holds a copy of one of hango's.
create table cli_sessions (
  session_id uuid primary key references sessions on delete cascade,
  cli_session_id text not null,
  -- The last message that it holds.
  head_id uuid,
  -- The run that it was in the middle of.
  open_run_id uuid
);
insert into cli_sessions
select id, cli_state ->> 'cliSessionId', (cli_state ->> 'headId')::uuid, (cli_state ->> 'openRunId')::uuid
from sessions where cli_state ->> 'cliSessionId' is not null;
alter table sessions drop cli_state;
