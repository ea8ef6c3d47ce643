import { z } from 'zod';
import { ROLES } from '../../core/accounts/actor.ts';
import { listAudit } from '../../core/accounts/audit.ts';
import { issueInvite } from '../../core/accounts/codes.ts';
import { issueKey, listKeys, revokeKey } from '../../core/accounts/keys.ts';
import { createUser, getUser, listUsers, updateUser } from '../../core/accounts/users.ts';
import { usableAgents } from '../../core/agents/agents.ts';
import { type Api, answers, byId, id, label, noContent, pageOf, pageQuery } from '../../core/api.ts';
import { listNotifications } from '../../core/outbox/outbox.ts';
import { removePerson } from '../../core/runs/remove-person.ts';
import type { Services } from '../../core/runs/services.ts';
import { timeZone } from '../../platform/time.ts';

const userFields = z
  .strictObject({
    name: label,
    role: z.enum(ROLES),
    timezone: timeZone.nullable(),
    language: z
      .string()
      .regex(/^[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}$/i, 'must be a language tag such as en or vi')
      .nullable(),
    monthly_budget_usd: z.number().min(0).max(1e9).nullable(),
  })
  .partial();

const user = z.object({
  id: z.string(),
  tenant_id: z.string(),
  name: z.string(),
  role: z.enum(ROLES),
  timezone: z.string().nullable(),
  language: z.string().nullable(),
  monthly_budget_usd: z.number().nullable(),
  first_used_at: z.date().nullable(),
  created_at: z.date(),
});

const me = user.extend({
  default_agent_id: z.string().nullable().describe('The agent that a new chat of yours gets.'),
});

const keyInfo = z.object({
  id: z.string(),
  name: z.string(),
  issued_by: z.string(),
  expires_at: z.date().nullable(),
  created_at: z.date(),
});

const auditRow = z.object({
  id: z.string(),
  user_id: z.string(),
  run_id: z.string().nullable(),
  action: z.string(),
  target: z.string().describe("For `tool_call` the tool's name, otherwise an id."),
  status: z.string(),
  duration_ms: z.number().nullable(),
  created_at: z.date(),
});

/** The link that redeems an invite; null while no chat channel is on. */
export type InviteUrl = (code: string) => Promise<string | null>;

const invite = z.object({ code: z.string(), url: z.string().nullable(), expires_at: z.date() });
const notification = z.object({ id: z.string(), text: z.string(), created_at: z.date() });

export function userRoutes(api: Api, services: Services, inviteUrl: InviteUrl): void {
  const { db } = services;

  api.get('/me', { schema: { summary: 'Who the key belongs to', response: answers(200, me) } }, async ({ actor }) => {
    const [agent] = await usableAgents(db, services.config.ownerId, actor);
    return { ...(await getUser(db, actor, actor.userId)), default_agent_id: agent?.id ?? null };
  });

  api.post(
    '/users',
    {
      schema: {
        summary: 'Add a person (admin)',
        body: userFields.extend({ name: label }),
        response: answers(201, user),
      },
    },
    async ({ actor, body }, reply) => reply.code(201).send(await createUser(db, actor, body)),
  );

  api.get(
    '/users',
    { schema: { summary: 'List people (admin)', querystring: pageQuery, response: pageOf(user) } },
    ({ actor, query }) => listUsers(db, actor, query),
  );

  api.get(
    '/users/:id',
    { schema: { summary: 'Get a person', params: byId, response: answers(200, user) } },
    ({ actor, params }) => getUser(db, actor, params.id),
  );

  api.patch(
    '/users/:id',
    { schema: { summary: 'Change a person', params: byId, body: userFields, response: answers(200, user) } },
    ({ actor, params, body }) => updateUser(db, actor, params.id, body),
  );

  api.delete(
    '/users/:id',
    { schema: { summary: 'Remove a person and all that is theirs (admin)', params: byId, response: noContent } },
    async ({ actor, params }, reply) => {
      await removePerson(services, actor, params.id);
      return reply.code(204).send(null);
    },
  );

  api.post(
    '/users/:id/invites',
    { schema: { summary: 'Issue an invite for Telegram', params: byId, response: answers(201, invite) } },
    async ({ actor, params }, reply) => {
      const issued = await issueInvite(db, actor, params.id);
      return reply.code(201).send({ ...issued, url: await inviteUrl(issued.code) });
    },
  );

  api.get(
    '/notifications',
    {
      schema: {
        summary: 'List what hango had to tell you and could not send to a chat',
        querystring: pageQuery,
        response: pageOf(notification),
      },
    },
    ({ actor, query }) => listNotifications(db, actor, query),
  );

  api.post(
    '/users/:id/keys',
    {
      schema: {
        summary: 'Issue an API key',
        params: byId,
        body: z.strictObject({ name: label.optional() }).nullish(),
        response: answers(201, z.object({ id: z.string(), key: z.string().describe('Shown only here.') })),
      },
    },
    async ({ actor, params, body }, reply) => reply.code(201).send(await issueKey(db, actor, params.id, body ?? {})),
  );

  api.get(
    '/users/:id/keys',
    { schema: { summary: "List a person's keys", params: byId, querystring: pageQuery, response: pageOf(keyInfo) } },
    ({ actor, params, query }) => listKeys(db, actor, params.id, query),
  );

  api.delete(
    '/users/:id/keys/:key_id',
    { schema: { summary: 'Revoke a key', params: byId.extend({ key_id: id }), response: noContent } },
    async ({ actor, params }, reply) => {
      await revokeKey(db, actor, params.id, params.key_id);
      return reply.code(204).send(null);
    },
  );

  api.get(
    '/audit',
    {
      schema: {
        summary: 'List tool calls and changes, newest first',
        querystring: pageQuery.extend({ run_id: id.optional() }),
        response: pageOf(auditRow),
      },
    },
    ({ actor, query }) => listAudit(db, actor, query, query.run_id),
  );
}
