import { z } from 'zod';
import { type Api, pageOf, route } from '../../core/api.ts';
import { type Command, numbered } from '../../core/chat/commands/command.ts';
import type { Feature } from '../../core/feature.ts';
import type { Services } from '../../core/runs/services.ts';
import { listConsents, withdrawConsent } from '../../core/tools/servers.ts';
import type { Config } from '../../platform/config/config.ts';
import { type Finding, off, ok } from '../../platform/finding.ts';
import { httpClient } from '../../platform/http/client.ts';
import { wordsIn } from './words.ts';

/** The MCP servers for which the person has said "always", with buttons to take that back. */
const allowed: Command = {
  name: 'allowed',
  describe: (language) => wordsIn(language).menu,
  scope: 'private',
  async run({ services: { db }, actor, argument }) {
    const words = wordsIn(actor.language);
    const [verb, server] = argument.split(' ');
    if (verb === 'withdraw' && server) {
      await withdrawConsent(db, actor, server);
      return words.willAsk;
    }
    const items = (await listConsents(db, actor)).map((text) => ({ text, command: `allowed withdraw ${text}` }));
    if (items.length === 0) return words.noServers;
    return numbered(words.servers, items, words.askAgain, undefined);
  },
};

const consent = z.object({ server: z.string() });

function routes(api: Api, { db }: Services): void {
  route(api, 'GET /consents', 'List the MCP servers that you have always allowed', {
    returns: pageOf(consent),
    handle: async ({ actor }) => ({
      data: (await listConsents(db, actor)).map((server) => ({ server })),
      next_cursor: null,
    }),
  });

  route(api, 'DELETE /consents/:server', 'Be asked again before an MCP server gets your words', {
    handle: ({ actor, params }) => withdrawConsent(db, actor, params.server),
  });
}

/** Only reads the file. Starting a server here could disturb the copy that a running hango has started. */
async function checkMcpFile({ mcpFile }: Config): Promise<Finding> {
  if (!mcpFile) return off('HANGO_MCP_FILE is not set.');
  const names = (await import('./config-file.ts')).readServers(mcpFile).map(({ prefix }) => prefix);
  return ok(`${mcpFile} is valid. Servers: ${names.join(', ') || 'none'}.`);
}

export const mcp: Feature = {
  routes,
  checks: { mcp: checkMcpFile },
  commands: [allowed],
  async startToolServers({ config, log }) {
    if (!config.mcpFile) return [];
    // The MCP library is large, so only a household that has servers loads it.
    return (await import('./server.ts')).startServers(config.mcpFile, log, httpClient(config.env));
  },
};
