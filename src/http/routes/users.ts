import { z } from 'zod';
import { ROLES } from '../../core/accounts/actor.ts';
import { listAudit } from '../../core/accounts/audit.ts';
import { issueInvite } from '../../core/accounts/codes.ts';
import { issueKey, listKeys, revokeKey } from '../../core/accounts/keys.ts';
import { createUser, getUser, listUsers, updateUser } from '../../core/accounts/users.ts';
import { usableAgents } from '../../core/agents/agents.ts';
import { type Api, id, label, pageOf, pageQuery, route } from '../../core/api.ts';
import { listNotifications } from '../../core/outbox/outbox.ts';
import { removePerson } from '../../core/runs/remove-person.ts';
import type { Services } from '../../core/runs/services.ts';
import { fileInfo } from '../../core/sessions/message.ts';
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

/** Makes the link that redeems an invite code. Resolves to null while Telegram is off. */
export type InviteUrl = (code: string) => Promise<string | null>;

const invite = z.object({ code: z.string(), url: z.string().nullable(), expires_at: z.date() });
const notification = z.object({ id: z.string(), text: z.string(), file: fileInfo.nullable(), created_at: z.date() });

export function userRoutes(api: Api, services: Services, inviteUrl: InviteUrl): void {
  const { db } = services;

  route(api, 'GET /me', 'Who the key belongs to', {
    returns: me,
    async handle({ actor }) {
      const [agent] = await usableAgents(db, services.config.ownerId, actor);
      return { ...(await getUser(db, actor, actor.userId)), default_agent_id: agent?.id ?? null };
    },
  });

  route(api, 'POST /users', 'Add a person (admin)', {
    body: userFields.extend({ name: label }),
    returns: user,
    status: 201,
    handle: ({ actor, body }) => createUser(db, actor, body),
  });

  route(api, 'GET /users', 'List people (admin)', {
    query: pageQuery,
    returns: pageOf(user),
    handle: ({ actor, query }) => listUsers(db, actor, query),
  });

  route(api, 'GET /users/:id', 'Get a person', {
    returns: user,
    handle: ({ actor, params }) => getUser(db, actor, params.id),
  });

  route(api, 'PATCH /users/:id', 'Change a person', {
    body: userFields,
    returns: user,
    handle: ({ actor, params, body }) => updateUser(db, actor, params.id, body),
  });

  route(api, 'DELETE /users/:id', 'Remove a person and all that is theirs (admin)', {
    handle: ({ actor, params }) => removePerson(services, actor, params.id),
  });

  route(api, 'POST /users/:id/invites', 'Issue an invite for Telegram', {
    returns: invite,
    status: 201,
    async handle({ actor, params }) {
      const issued = await issueInvite(db, actor, params.id);
      return { ...issued, url: await inviteUrl(issued.code) };
    },
  });

  route(api, 'GET /notifications', 'List what hango had to tell you and could not send to a chat', {
    query: pageQuery,
    returns: pageOf(notification),
    handle: ({ actor, query }) => listNotifications(db, actor, query),
  });

  route(api, 'POST /users/:id/keys', 'Issue an API key', {
    body: z.strictObject({ name: label.optional() }).nullish(),
    returns: z.object({ id: z.string(), key: z.string().describe('Shown only here.') }),
    status: 201,
    handle: ({ actor, params, body }) => issueKey(db, actor, params.id, body ?? {}),
  });

  route(api, 'GET /users/:id/keys', "List a person's keys", {
    query: pageQuery,
    returns: pageOf(keyInfo),
    handle: ({ actor, params, query }) => listKeys(db, actor, params.id, query),
  });

  route(api, 'DELETE /users/:id/keys/:key_id', 'Revoke a key', {
    handle: ({ actor, params }) => revokeKey(db, actor, params.id, params.key_id),
  });

  route(api, 'GET /audit', 'List tool calls and changes, newest first', {
    query: pageQuery.extend({ run_id: id.optional() }),
    returns: pageOf(auditRow),
    handle: ({ actor, query }) => listAudit(db, actor, query, query.run_id),
  });
}
