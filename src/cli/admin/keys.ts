import type { Command } from 'commander';
import type { KeyInfo } from '../../core/accounts/keys.ts';
import { HangoError } from '../../platform/errors.ts';
import { type ApiClient, findByName, type Serialized } from '../support/api-client.ts';
import { table } from '../support/terminal.ts';
import { type Deletion, deleteCommand, type Options, subcommand } from './subcommand.ts';

type ApiKey = Serialized<KeyInfo>;
type ApiInvite = { code: string; url: string | null; expires_at: string };

export function defineKeys(keys: Command): void {
  subcommand(keys, 'list [person]', "list a person's keys; by default yours", async (api, _options, who?) => {
    const all = await api.list<ApiKey>(await keysPath(api, who));
    const rows = all.map(({ name, created_at, id }) => [name || '-', created_at.slice(0, 10), id]);
    return { json: all, text: table([['Name', 'Created', 'Id'], ...rows]) };
  });

  const createHelp = 'print a new key, which is shown only once; by default for you';
  subcommand(keys, 'create [person]', createHelp, async (api, { name }, who?) => {
    const issued = await api.request<{ key: string }>('POST', await keysPath(api, who), { name });
    return { json: issued, text: issued.key };
  }).option('--name <name>', 'what it is for');

  deleteCommand(keys, 'revoke <name> [person]', 'revoke a key, given by name or id; by default one of yours', findKey);
}

export function defineInvites(invites: Command): void {
  subcommand(invites, 'create [person]', 'make a one-use Telegram invite; by default for you', async (api, _, who?) => {
    const { id, name } = await api.findUser(who);
    const invite = await api.request<ApiInvite>('POST', `/v1/users/${id}/invites`);
    const howToUse = invite.url ?? `Telegram is off. Once it is on, send the bot: /start ${invite.code}`;
    return { json: invite, text: `For ${name} alone. It works once, until ${invite.expires_at}.\n${howToUse}` };
  });
}

async function findKey(api: ApiClient, _options: Options, key: string, who?: string): Promise<Deletion> {
  const notTheKey = 'Nothing was revoked. Give the name or id from `hango keys list`, not the key itself.';
  if (key.startsWith('hango_')) throw new HangoError('invalid_request', notTheKey);
  const listPath = await keysPath(api, who);
  const { id, name } = findByName('key', await api.list<ApiKey>(listPath), key);
  return { listPath, id, action: `revoke the key ${name || id}`, done: `Revoked ${name || id}.` };
}

async function keysPath(api: ApiClient, who: string | undefined): Promise<string> {
  return `/v1/users/${(await api.findUser(who)).id}/keys`;
}
