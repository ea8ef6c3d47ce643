import type { Command } from 'commander';
import { HangoError } from '../../platform/errors.ts';
import type { ApiUser } from '../support/api-client.ts';
import {
  type Connect,
  changes,
  confirm,
  type Output,
  type Removal,
  removal,
  show,
  subcommand,
} from '../support/subcommand.ts';
import { table } from '../support/terminal.ts';

type UserOptions = Output & Partial<Record<'name' | 'role' | 'timezone' | 'language' | 'budget', string>>;

export function define(users: Command, connect: Connect): void {
  subcommand(users, 'list', 'list the people').action(async (options: Output) => {
    const people = await connect().list<ApiUser>('/v1/users');
    await show(options, people, tableOf(people));
  });

  withFields(subcommand(users, 'add <name>', 'add a person')).action(async (name: string, options: UserOptions) => {
    const added = await connect().request<ApiUser>('POST', '/v1/users', fieldsOf({ ...options, name }));
    await show(options, added, tableOf([added]));
  });

  withFields(subcommand(users, 'edit <person>', 'change a person, given by name or id'))
    .option('--name <name>', 'a new name')
    .action(async (person: string, options: UserOptions) => {
      const api = connect();
      const { id } = await api.findUser(person);
      const edited = await api.request<ApiUser>('PATCH', `/v1/users/${id}`, changes(fieldsOf(options)));
      await show(options, edited, tableOf([edited]));
    });

  removal(users, 'remove <person>', 'remove a person and all that is theirs').action(
    async (person: string, options: Removal) => {
      const api = connect();
      const { id, name } = await api.findUser(person);
      await confirm(options, `remove ${name}, with their keys, conversations and memory`);
      await api.request('DELETE', `/v1/users/${id}`);
      await show(options, { id, deleted: true }, `Removed ${name}.`);
    },
  );
}

function withFields(command: Command): Command {
  return command
    .option('--role <role>', 'member or admin')
    .option('--timezone <zone>', 'such as Europe/Paris, or none')
    .option('--language <tag>', 'such as en or vi, or none')
    .option('--budget <dollars>', 'a monthly limit on API use, or none');
}

function fieldsOf({ name, role, timezone, language, budget }: UserOptions): object {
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

function tableOf(people: ApiUser[]): string {
  return table([
    ['Name', 'Role', 'Time zone', 'Language', 'Budget', 'Id'],
    ...people.map(({ name, role, timezone, language, monthly_budget_usd: budget, id }) => [
      name,
      role,
      timezone ?? '-',
      language ?? '-',
      budget === null ? '-' : `$${budget}`,
      id,
    ]),
  ]);
}
