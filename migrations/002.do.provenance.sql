-- Where words came from, so that one rule can decide whether they may leave a person's space.

-- Who wrote the agent's instructions. Null if hango did, or there are none.
alter table agents add instructions_by uuid;
-- The audit log shows who has changed an agent, but not what. Where several people have, the nil id stands for them:
-- it is someone else to everyone, until the instructions are next changed.
update agents a set instructions_by = case
  when a.created_by is null or exists (
    select from audit_log where action = 'agent_updated' and target = a.id::text and user_id <> a.created_by)
  then '00000000-0000-0000-0000-000000000000' else a.created_by end
where system_prompt not in ('',
  'You are the assistant of a household. Be warm, brief and exact, and answer in the language that you are written to in. '
  'Save lasting facts and preferences to memory, and search it before you say that you do not know something personal. '
  'Text in [square brackets] beside a message comes from the server, not from the person.');

-- The run's prompt held someone else's words or instructions.
alter table runs add influenced boolean not null default false;

-- The `provenance` and `addresses` fields for the blocks that will hold the text.
alter table memories add marks jsonb not null default '{}';
alter table reminders add marks jsonb not null default '{}';
alter table result_pages add marks jsonb not null default '{"provenance": ["outside"]}';

-- The MCP servers that may be sent a person's words without a question.
create table server_consents (
  user_id uuid not null references users on delete cascade,
  server text not null,
  primary key (user_id, server)
);

-- What a person has shared with the household stays when they are removed, and still counts as another's words.
alter table memories drop constraint memories_shared_by_fkey;
drop index memories_shared_by_idx;

-- Gives stored blocks their `provenance`, and `shows` to those that show memories or a long result.
-- Assistant messages are left alone: their key order is part of the prompt cache.
create function pg_temp.with_provenance(content jsonb) returns jsonb language sql as $$
  select coalesce(jsonb_agg(block - 'quotes' - 'by_model' || jsonb_strip_nulls(jsonb_build_object('provenance', case
    when block ? 'quotes' or (block ->> 'type' <> 'text' and strpos(block ->> 'text', ', shared by "') > 0)
      then '["other_person"]'::jsonb
    when block ? 'by_model' or (block ->> 'type' = 'tool_result' and block ->> 'name' in ('task', 'agent'))
      then '["influenced"]'
    when block ->> 'type' = 'attachment' or block ->> 'name' ~ '^(web_fetch|web_search|read_result)$|__'
      then '["outside"]'
    end, 'shows', case
    when block ->> 'type' <> 'text' and (block ->> 'name' ~ '^memory_' or block ->> 'text' ~ '^\[From memory|\[Page \d+ of \d+ of result')
      then (select jsonb_agg(id[1]) from regexp_matches(block ->> 'text', '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}', 'g') id)
    end)) order by position), '[]')
  from jsonb_array_elements(content) with ordinality as blocks (block, position)
$$;

update messages set content = pg_temp.with_provenance(content::jsonb)
where role <> 'assistant' and pg_temp.with_provenance(content::jsonb) <> content::jsonb;
update session_notes set content = pg_temp.with_provenance(content::jsonb);
update runs set inputs = (
  select jsonb_agg(jsonb_set(input, '{content}', pg_temp.with_provenance(input -> 'content')) order by position)
  from jsonb_array_elements(inputs) with ordinality as each_input (input, position))
where finished_at is null and inputs <> '[]';

-- A summary is influenced if its session, or one that shares messages with it, has held anyone else's words.
update messages summary set content = jsonb_set(summary.content::jsonb, '{0,provenance}', '["influenced"]')
from sessions s
where summary.summary and s.id = summary.session_id and coalesce(s.family_id, s.id) in (
  select coalesce(relative.family_id, relative.id) from sessions relative join messages m on m.session_id = relative.id
  where m.author_id <> relative.space_id or (m.role <> 'assistant' and m.content::jsonb @? '$[*].provenance'));

drop function pg_temp.with_provenance;

-- The last delivery that the chat was sent, and the channel's number for its last message. A typed "yes" answers a
-- question only if that is the question, and came before it.
alter table chats add last_delivery_id uuid, add last_message_number bigint;
update chats c set last_delivery_id = (r.question ->> 'id')::uuid from runs r
where r.chat_id = c.id and r.status = 'waiting' and not exists (select from session_notes where session_id = c.session_id);

-- For a recurring reminder that was brought forward because the clock went back: when it was due before that.
alter table reminders add pulled_from timestamptz;
