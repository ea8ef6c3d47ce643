-- Tries that ended in an unexpected error. Outages of Telegram or the database are not counted.
alter table deliveries add column failed_tries integer not null default 0;

-- Someone's latest messages in one Telegram chat, while more of the same album, paste or forward may follow.
-- A row is deleted a few seconds after the last of them.
create table telegram_series (
  bot_id bigint not null,
  key text not null,
  user_id uuid not null references users on delete cascade,
  series json not null,
  updated_at timestamptz not null default now(),
  primary key (bot_id, key)
);
