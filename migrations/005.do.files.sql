-- Attachments become a store of files for each space.

create table files (
  id uuid primary key,
  -- The conversation that it came from, with which it is deleted. The space and the sandbox are that session's.
  session_id uuid not null references sessions on delete cascade,
  space_id uuid not null,
  sandbox_id uuid,
  name text not null,
  media_type text not null,
  size integer not null,
  -- The SHA-256 of its bytes, in hex.
  digest text not null,
  -- What was said with it.
  caption text not null default '',
  -- The `provenance` and `addresses` fields for the blocks that will hold its name or text.
  marks jsonb not null default '{"provenance": ["outside"]}',
  -- How many pages it has, how many of them a prompt shows and so on. Null until hango has read it.
  outline jsonb,
  -- What a search finds it by.
  words text not null default '',
  created_at timestamptz not null default now()
);
create index on files (space_id, id);
create index on files (sandbox_id) where sandbox_id is not null;
create index on files (session_id);
create index on files (id) where outline is null;

-- A file's bytes, 250,000 a row, so that reading or writing them never holds up the server.
create table file_chunks (
  file_id uuid not null references files on delete cascade,
  number integer not null,
  bytes bytea not null,
  primary key (file_id, number)
);
alter table file_chunks alter bytes set storage external;

-- A file as a model is shown it.
create table file_pages (
  file_id uuid not null references files on delete cascade,
  number integer not null,
  text text not null,
  picture bytea,
  picture_type text,
  primary key (file_id, number)
);
alter table file_pages alter picture set storage external;

-- Only the blocks that refer to an attachment had its name and type. They are in the history, or still wait to join it.
insert into files (id, session_id, space_id, sandbox_id, name, media_type, size, digest, caption, created_at)
with holders as (
  select content::jsonb as content, created_at from messages
  where session_id in (select session_id from attachments) and strpos(content::text, '"attachment"') > 0
  union all
  select input -> 'content', created_at from runs, jsonb_array_elements(inputs) as input
  where session_id in (select session_id from attachments)
), blocks as (
  select distinct on (block ->> 'id') block, created_at,
    jsonb_path_query_first(content, '$[*] ? (@.type == "text").text') #>> '{}' as caption
  from holders, jsonb_path_query(content, 'strict $.** ? (@.type == "attachment")', silent => true) as block
  order by block ->> 'id', created_at
)
select a.id, s.id, s.space_id, s.sandbox_id, coalesce(block ->> 'name', 'attachment'),
  coalesce(block ->> 'media_type', 'application/octet-stream'), length(a.bytes), encode(sha256(a.bytes), 'hex'),
  coalesce(left(caption, 1000), ''), coalesce(blocks.created_at, s.created_at)
from attachments a join sessions s on s.id = a.session_id left join blocks on block ->> 'id' = a.id::text;

insert into file_chunks (file_id, number, bytes)
select id, number, substring(bytes from (number - 1) * 250000 + 1 for 250000)
from attachments, generate_series(1, (length(bytes) + 249999) / 250000) as number;

drop table attachments;

-- The files that it has sent.
alter table runs add files jsonb not null default '[]';
