import type { Command } from 'commander';
import { HangoError } from '../../platform/errors.ts';
import { type ApiClient, pick } from '../support/api-client.ts';
import { type Connect, confirm, type Output, type Removal, removal, show, subcommand } from '../support/subcommand.ts';
import { table } from '../support/terminal.ts';

interface KeyInfo {
  id: string;
  name: string;
  created_at: string;
}

export function define(keys: Command, connect: Connect): void {
  subcommand(keys, 'list [person]', "list a person's keys; by default yours").action(
    async (person: string | undefined, options: Output) => {
      const api = connect();
      const all = await api.list<KeyInfo>(await pathOf(api, person));
      const rows = all.map(({ name, created_at, id }) => [name || '-', created_at.slice(0, 10), id]);
      await show(options, all, table([['Name', 'Created', 'Id'], ...rows]));
    },
  );

  subcommand(keys, 'create [person]', 'print a new key, which is shown only once; by default for you')
    .option('--name <name>', 'what it is for')
    .action(async (person: string | undefined, options: Output & { name?: string }) => {
      const api = connect();
      const issued = await api.request<{ key: string }>('POST', await pathOf(api, person), { name: options.name });
      await show(options, issued, issued.key);
    });

  removal(keys, 'revoke <name> [person]', 'revoke a key, given by name or id; by default one of yours').action(
    async (key: string, person: string | undefined, options: Removal) => {
      if (key.startsWith('hango_'))
        throw new HangoError(
          'invalid_request',
          'Nothing was revoked. Give the name or id from `hango keys list`, not the key itself.',
        );
      const api = connect();
      const path = await pathOf(api, person);
      const { id, name } = pick('key', await api.list<KeyInfo>(path), key);
      await confirm(options, `revoke the key ${name || id}`);
      await api.request('DELETE', `${path}/${id}`);
      await show(options, { id, deleted: true }, `Revoked ${name || id}.`);
    },
  );
}

async function pathOf(api: ApiClient, person: string | undefined): Promise<string> {
  return `/v1/users/${(await api.findUser(person)).id}/keys`;
}
