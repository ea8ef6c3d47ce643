-- Ids are UUIDv7, made by hango: they sort by age and serve as list cursors.
-- Content is `json`, not `jsonb`, which would reorder keys and so break prompt caching and thinking signatures.
-- Busy tables have only the foreign key that deletes them: each other one would lock a shared row on every insert.

create table tenants (
  id uuid primary key,
  name text not null,
  first_admin_id uuid not null,
  monthly_budget_usd numeric
);

create table users (
  id uuid primary key,
  tenant_id uuid not null references tenants on delete cascade,
  name text not null,
  role text not null check (role in ('admin', 'member')),
  timezone text,
  language text,
  monthly_budget_usd numeric,
  -- From this moment no admin can issue a way into the account.
  first_used_at timestamptz,
  created_at timestamptz not null default now()
);
create index on users (tenant_id, id);

create table api_keys (
  id uuid primary key,
  user_id uuid not null references users on delete cascade,
  issued_by uuid not null,
  -- Someone else who may have it: they issued it, or the key with which it was issued. The person's own id stands for
  -- whoever has their chat account.
  known_to uuid,
  name text not null,
  hash bytea not null unique,
  expires_at timestamptz,
  created_at timestamptz not null default now()
);
create index on api_keys (user_id, id);

create table invites (
  user_id uuid not null references users on delete cascade,
  issued_by uuid not null,
  hash bytea primary key,
  expires_at timestamptz not null
);
create index on invites (user_id);

create table sign_in_codes (
  user_id uuid primary key references users on delete cascade,
  hash bytea not null unique,
  expires_at timestamptz not null
);

-- A person's space has the person's id, and the household's has the tenant's.
create table spaces (
  id uuid primary key,
  tenant_id uuid not null references tenants on delete cascade,
  kind text not null check (kind in ('person', 'group', 'household', 'sandbox')),
  user_id uuid unique references users on delete cascade,
  -- Where a channel reaches it, such as telegram:12345.
  address text unique,
  former_address text unique,
  check ((kind = 'person') = (user_id is not distinct from id))
);

-- Metadata only: admins read it, and it outlives what it describes.
create table audit_log (
  id uuid primary key,
  tenant_id uuid not null,
  user_id uuid not null,
  run_id uuid,
  action text not null,
  target text not null,
  status text not null,
  duration_ms integer,
  created_at timestamptz not null default now()
);
create index on audit_log (tenant_id, id);
create index on audit_log (user_id, id);
create index on audit_log (run_id, id);

create table agents (
  id uuid primary key,
  tenant_id uuid not null references tenants on delete cascade,
  created_by uuid references users on delete set null,
  -- Marks the agents that hango made itself, so that each is made once.
  seed text check (seed in ('default', 'subscription')),
  name text not null,
  provider text not null,
  model text not null,
  system_prompt text not null,
  tools text[],
  -- What only a subscription agent has: Claude Code's own tools, their folder and permissions, and a fallback.
  cli jsonb,
  visibility text not null check (visibility in ('private', 'tenant')),
  created_at timestamptz not null default now(),
  deleted_at timestamptz,
  unique (created_by, seed)
);
create index on agents (tenant_id, id);

create table sessions (
  id uuid primary key,
  tenant_id uuid not null,
  space_id uuid not null references spaces on delete cascade,
  agent_id uuid not null,
  -- Sessions that share messages through forks have the same family: the id of the first.
  family_id uuid,
  forked_from uuid,
  -- For the session of a task: the one that started it.
  parent_id uuid references sessions on delete cascade,
  -- It serves one request of a client that keeps the conversation itself, perhaps with another model than its agent's.
  throwaway boolean not null default false,
  model jsonb,
  -- Its first words.
  title text,
  -- The scratch space in which its tools act. It has the id of the session that it was made for; forks share it.
  sandbox_id uuid references spaces on delete cascade,
  head_id uuid,
  cli_state jsonb,
  created_at timestamptz not null default now(),
  updated_at timestamptz not null default now()
) with (fillfactor = 80);
create index on sessions (space_id, id);
create index on sessions (parent_id) where parent_id is not null;
create index on sessions (id) where throwaway;
create index on sessions (family_id) where family_id is not null;
create index on sessions (sandbox_id) where sandbox_id is not null;

-- A sandbox goes with its session, however that is deleted.
alter table spaces add session_id uuid unique references sessions on delete cascade,
  add check ((kind = 'sandbox') = (session_id is not distinct from id));

create table chats (
  id uuid primary key,
  space_id uuid not null references spaces on delete cascade,
  topic text not null,
  session_id uuid references sessions on delete set null,
  chosen_agent_id uuid,
  unique (space_id, topic)
);
create index on chats (session_id);

-- The outbox. A row without a chat is a notification, which its person reads over HTTP.
create table deliveries (
  id uuid primary key,
  seq bigint generated always as identity,
  user_id uuid not null references users on delete cascade,
  chat_id uuid references chats on delete cascade,
  payload jsonb not null,
  progress jsonb,
  created_at timestamptz not null default now()
);
create index on deliveries (chat_id, seq);
create index on deliveries (user_id, id);

-- What a person has been told, and is not to be told again.
create table told (
  user_id uuid not null references users on delete cascade,
  matter text not null,
  primary key (user_id, matter)
);

create table messages (
  id uuid primary key,
  session_id uuid not null references sessions on delete cascade,
  parent_id uuid,
  run_id uuid,
  role text not null check (role in ('user', 'assistant', 'tool')),
  author_id uuid,
  content json not null,
  -- It stands for everything before it, which a model is no longer shown.
  summary boolean not null,
  context_tokens integer,
  created_at timestamptz not null default now()
);
create index on messages (session_id);

-- What a rewind needs to undo an edit made with one of Claude Code's own tools.
create table file_edits (
  id uuid primary key,
  seq bigint generated always as identity,
  message_id uuid not null references messages on delete cascade,
  call_id text not null,
  path text not null,
  -- Null for a file that the edit created.
  before bytea,
  -- Null until the edit is known to be over.
  after_hash bytea
);
create index on file_edits (message_id);

-- What hango has said by itself, until the session's next run moves it into the history.
create table session_notes (
  id uuid primary key,
  session_id uuid not null references sessions on delete cascade,
  author_id uuid,
  content json not null,
  created_at timestamptz not null default now()
);
create index on session_notes (session_id, id);

-- A reminder may fire for months in a chat where nobody writes.
create function keep_newest_notes() returns trigger language plpgsql as $$
begin
  delete from session_notes where id in (
    select id from session_notes where session_id = new.session_id order by id desc offset 20);
  return null;
end $$;
create trigger keep_newest_notes after insert on session_notes for each row execute function keep_newest_notes();

create table reminders (
  id uuid primary key,
  space_id uuid not null references spaces on delete cascade,
  user_id uuid not null references users on delete cascade,
  chat_id uuid references chats on delete cascade,
  session_id uuid references sessions on delete set null,
  agent_id uuid,
  text text not null,
  wake_up boolean not null,
  -- It came due between a backup and its restore, so it may have fired already.
  restored boolean not null default false,
  due_at timestamptz not null,
  cron text,
  timezone text
);
create index on reminders (due_at);
create index on reminders (space_id, id);
create index on reminders (session_id);

create table attachments (
  id uuid primary key,
  space_id uuid not null,
  session_id uuid not null references sessions on delete cascade,
  bytes bytea not null
);
alter table attachments alter bytes set storage external;
create index on attachments (session_id);

-- A tool result too large for a prompt.
create table result_pages (
  result_id uuid not null,
  page integer not null,
  space_id uuid not null,
  session_id uuid not null references sessions on delete cascade,
  text text not null,
  primary key (result_id, page)
);
create index on result_pages (session_id);

create table runs (
  id uuid primary key,
  seq bigint generated always as identity,
  tenant_id uuid not null,
  space_id uuid not null,
  session_id uuid not null references sessions on delete cascade,
  created_by uuid not null,
  origin text not null check (origin in ('api', 'telegram', 'wakeup', 'peer', 'parent')),
  kind text not null default 'turn' check (kind in ('turn', 'compaction')),
  parent_id uuid,
  parent_call text,
  -- How many tasks or messages between sessions lie between a person and this run.
  depth integer not null,
  peer_messages integer not null default 0,
  -- The chat that gets the answer.
  chat_id uuid,
  -- The message that shows the run there as it goes, in the channel's own terms.
  preview jsonb,
  idempotency_key text,
  request_hash bytea,
  trace_id text not null,
  trace_url text,
  parent_span_id text,

  -- Accepted messages. The first commit of an attempt moves them into the history, on top of `base_id`.
  inputs jsonb not null,
  base_id uuid,

  status text not null default 'queued'
    check (status in ('queued', 'running', 'waiting', 'succeeded', 'failed', 'cancelled')),
  lane text not null check (lane in ('main', 'claude_cli')),
  -- Fair queueing: a person's runs take one round each, so a newcomer goes ahead of the rest of a burst.
  round bigint not null,
  slot integer,
  node_id uuid,
  lease_until timestamptz,
  -- The fence. Drains and questions raise it too, so only `crashes` counts against the run.
  attempt integer not null default 0,
  crashes integer not null default 0,
  cancel_requested boolean not null default false,
  -- Time spent running, which is all that counts towards the deadline.
  elapsed_ms integer not null default 0,

  -- The last attempt ended in a wait, with a model that knows all that the run has done.
  paused boolean not null default false,
  -- Some attempt ended otherwise, so its model may issue a finished call anew.
  interrupted boolean not null default false,
  question jsonb,
  answer jsonb,
  on_fallback boolean not null default false,

  iterations integer not null default 0,
  usage jsonb not null,
  output text,
  -- How much of it went to the chat ahead of a question.
  output_delivered integer not null default 0,
  stop_reason text,
  error jsonb,

  created_at timestamptz not null default now(),
  queued_at timestamptz not null default now(),
  claimed_at timestamptz,
  finished_at timestamptz
) with (fillfactor = 80, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
create index on runs (session_id, id);
create index on runs (space_id, id);
create unique index runs_idempotency on runs (created_by, idempotency_key) where idempotency_key is not null;
create index runs_queue on runs (lane, round, seq) where status = 'queued';
create index runs_queue_by_person on runs (created_by, lane, round) where status = 'queued';
create unique index runs_children on runs (parent_id, parent_call) where parent_id is not null;
create index runs_waiting on runs (id) where status = 'waiting';
-- These two hold a lane to its cap and a session to one run at a time, whichever nodes claim at once.
create unique index runs_lane_slot on runs (lane, slot) where status = 'running';
create unique index runs_session_started on runs (session_id) where finished_at is null and attempt > 0;
create index runs_session_order on runs (session_id, seq) where finished_at is null;
create index runs_in_chats on runs (chat_id) where chat_id is not null and finished_at is null;

-- However a run ends, its answer enters the outbox in the same commit.
create function deliver_answer() returns trigger language plpgsql as $$
begin
  insert into deliveries (id, user_id, chat_id, payload)
  select new.id, new.created_by, new.chat_id, jsonb_build_object(
    'type', 'answer', 'kind', new.kind, 'status', new.status, 'output', substr(new.output, new.output_delivered + 1),
    'stop_reason', new.stop_reason, 'error', new.error)
  where new.chat_id is null or exists (select from chats where id = new.chat_id
    -- Someone who has stopped it to start a new conversation need not be told, but a group does.
    and (new.status <> 'cancelled' or session_id = new.session_id or space_id <> new.created_by));
  -- The person will reply in the chat's session, which has to know what they were sent.
  insert into session_notes (id, session_id, content)
  select new.id, session_id, json_build_array(json_build_object(
    'type', 'note', 'by_model', true,
    'text', '[A wake-up in another session sent this: ' || to_json(left(new.output, 8000)) || ']'))
  from chats where id = new.chat_id and session_id <> new.session_id and new.status = 'succeeded' and new.output is not null
    and new.origin = 'wakeup';
  return null;
end $$;
create trigger deliver_answer after update of finished_at on runs for each row
  when ((new.chat_id is not null or new.origin = 'wakeup') and old.finished_at is null and new.finished_at is not null)
  execute function deliver_answer();

create function deliver_question() returns trigger language plpgsql as $$
begin
  insert into deliveries (id, user_id, chat_id, payload)
  select (new.question ->> 'id')::uuid, new.created_by, id, jsonb_build_object(
    'type', 'question', 'run_id', new.id, 'output', substr(new.output, new.output_delivered + 1), 'question', new.question)
  from chats where id = new.chat_id;
  new.output_delivered := coalesce(length(new.output), 0);
  return new;
end $$;
create trigger deliver_question before update of question on runs for each row
  when (new.chat_id is not null and new.status = 'waiting' and new.question is not null)
  execute function deliver_question();

-- An entry of `events` is {type, data}, or a bare string for a text delta.
create table run_events (
  run_id uuid not null references runs on delete cascade,
  attempt integer not null,
  last_seq integer not null,
  events json not null,
  primary key (run_id, attempt, last_seq)
);

create table tool_calls (
  run_id uuid not null references runs on delete cascade,
  call_id text not null,
  -- A hash of the tool's name and arguments.
  fingerprint text not null,
  seq bigint generated always as identity,
  -- Null for a call with an outside effect that has started, and whose outcome is not known.
  result json,
  primary key (run_id, call_id, fingerprint)
);

create table usage_records (
  id uuid primary key,
  tenant_id uuid not null,
  user_id uuid not null,
  run_id uuid not null,
  provider text not null,
  model text not null,
  requested_model text not null,
  input_tokens bigint not null,
  output_tokens bigint not null,
  cache_read_input_tokens bigint not null,
  cache_creation_input_tokens bigint not null,
  cost_usd numeric not null,
  estimated boolean not null,
  created_at timestamptz not null default now()
);
create index on usage_records (run_id);
create index on usage_records (model, requested_model) where estimated;

-- Sums of usage_records, so that a budget check reads a few rows. Runs that commit together use different shards.
create table usage_days (
  tenant_id uuid not null,
  day date not null,
  user_id uuid not null,
  provider text not null,
  shard integer not null,
  calls bigint not null,
  input_tokens bigint not null,
  output_tokens bigint not null,
  cache_read_input_tokens bigint not null,
  cache_creation_input_tokens bigint not null,
  cost_usd numeric not null,
  estimated_cost_usd numeric not null,
  primary key (tenant_id, day, user_id, provider, shard)
) with (fillfactor = 50);

-- What Claude Code last said of the owner's subscription, for the nodes that do not run it.
create table subscriptions (
  user_id uuid primary key references users on delete cascade,
  models text[] not null default '{}',
  -- Each limit's use and reset time, by its name.
  windows jsonb not null default '{}'
);

create table subscription_months (
  user_id uuid not null references users on delete cascade,
  -- YYYY-MM, in UTC.
  month text not null,
  api_equivalent_cost_usd numeric not null,
  primary key (user_id, month)
);

create table memories (
  id uuid primary key,
  space_id uuid not null references spaces on delete cascade,
  shared_by uuid references users on delete cascade,
  text text not null,
  -- A hash of the text, so that a fact is saved once.
  digest bytea not null,
  created_at timestamptz not null default now(),
  unique (space_id, digest)
);
create index on memories (space_id, id);
create index on memories (shared_by) where shared_by is not null;

create table memory_terms (
  space_id uuid not null,
  term text collate "C" not null,
  memory_id uuid not null references memories on delete cascade,
  primary key (space_id, term, memory_id)
);
create index on memory_terms (memory_id);

-- Which node does a job that only one may do. Unlogged, so that renewing a lease never touches the disk.
create unlogged table leaders (
  role text primary key,
  node_id uuid not null,
  lease_until timestamptz not null
);

-- Updates that Telegram has been told arrived. Once one is handled, only its id stays, to recognise a repeat.
create table telegram_inbox (
  bot_id bigint not null,
  update_id bigint not null,
  seq bigint generated always as identity,
  arrival json,
  received_at timestamptz not null default now(),
  primary key (bot_id, update_id)
);
create index on telegram_inbox (bot_id, seq) where arrival is not null;
