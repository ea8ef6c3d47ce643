import type { Command } from 'commander';
import { HangoError } from '../../platform/errors.ts';
import type { ApiUser } from '../support/api-client.ts';
import { table } from '../support/terminal.ts';
import { deleteCommand, type Options, requireChange, subcommand } from './subcommand.ts';

export function defineUsers(users: Command): void {
  subcommand(users, 'list', 'list the people', async (api) => {
    const people = await api.list<ApiUser>('/v1/users');
    return { json: people, text: userTable(people) };
  });

  const add = subcommand(users, 'add <name>', 'add a person', async (api, options, name) => {
    const added = await api.request<ApiUser>('POST', '/v1/users', userFields({ ...options, name }));
    return { json: added, text: userTable([added]) };
  });

  const edit = subcommand(users, 'edit <person>', 'change a person, given by name or id', async (api, options, who) => {
    const { id } = await api.findUser(who);
    const edited = await api.request<ApiUser>('PATCH', `/v1/users/${id}`, requireChange(userFields(options)));
    return { json: edited, text: userTable([edited]) };
  });

  for (const command of [add, edit]) {
    command
      .option('--role <role>', 'member or admin')
      .option('--timezone <zone>', 'such as Europe/Paris, or none')
      .option('--language <tag>', 'such as en or vi, or none')
      .option('--budget <dollars>', 'a monthly limit on API use, or none');
  }
  edit.option('--name <name>', 'a new name');

  deleteCommand(users, 'remove <person>', 'remove a person and all that is theirs', async (api, _options, who) => {
    const { id, name } = await api.findUser(who);
    const action = `remove ${name}, with their keys, conversations and memory`;
    return { listPath: '/v1/users', id, action, done: `Removed ${name}.` };
  });
}

function userFields({ name, role, timezone, language, budget }: Options): object {
  if (budget !== undefined && !/^(none|\d{1,10}(\.\d+)?)$/.test(budget))
    throw new HangoError('invalid_request', '--budget must be a number of dollars such as 12.50, or none.');
  return {
    name,
    role,
    timezone: timezone === 'none' ? null : timezone,
    language: language === 'none' ? null : language,
    monthly_budget_usd: budget === 'none' ? null : budget && Number(budget),
  };
}

function userTable(people: ApiUser[]): string {
  const rows = people.map(({ name, role, timezone, language, monthly_budget_usd: budget, id }) => {
    return [name, role, timezone ?? '-', language ?? '-', budget === null ? '-' : `$${budget}`, id];
  });
  return table([['Name', 'Role', 'Time zone', 'Language', 'Budget', 'Id'], ...rows]);
}
