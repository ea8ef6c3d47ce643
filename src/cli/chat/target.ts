import { HangoError } from '../../platform/errors.ts';
import type { ApiAgent, ApiClient, ApiRun } from '../support/api-client.ts';

export interface TargetOptions {
  agent?: string;
  session?: string;
  continue?: boolean;
}

/** Where messages go. Without a session, the next one starts it. */
export interface Target {
  agent: ApiAgent;
  sessionId?: string | undefined;
  /** A run of the session that holds up later ones until its question is answered. */
  waiting?: ApiRun | undefined;
}

interface ApiSession {
  id: string;
  agent_id: string;
  sandbox: boolean;
  updated_at: string;
}

export async function findTarget(api: ApiClient, options: TargetOptions): Promise<Target> {
  const named = options.agent === undefined ? undefined : await api.findAgent(options.agent);
  if (options.session === undefined && !options.continue) return { agent: named ?? (await defaultAgent(api)) };
  const session =
    options.session === undefined
      ? await latestSession(api, named)
      : await api.request<ApiSession>('GET', `/v1/sessions/${encodeURIComponent(options.session)}`);
  const [agent, runs] = await Promise.all([
    api.request<ApiAgent>('GET', `/v1/agents/${session.agent_id}`),
    api.request<{ data: ApiRun[] }>('GET', `/v1/runs?session_id=${session.id}&limit=20`),
  ]);
  return { agent, sessionId: session.id, waiting: runs.data.find(({ status }) => status === 'waiting') };
}

async function defaultAgent(api: ApiClient): Promise<ApiAgent> {
  const { default_agent_id: id } = await api.request<{ default_agent_id: string | null }>('GET', '/v1/me');
  if (!id) throw new HangoError('unknown_agent', 'You have no agent. Make one with `hango agents create`.');
  return api.request<ApiAgent>('GET', `/v1/agents/${id}`);
}

async function latestSession(api: ApiClient, agent: ApiAgent | undefined): Promise<ApiSession> {
  const [latest] = (await api.list<ApiSession>('/v1/sessions'))
    .filter(({ sandbox, agent_id }) => !sandbox && (!agent || agent_id === agent.id))
    .sort((a, b) => b.updated_at.localeCompare(a.updated_at));
  if (!latest) throw new HangoError('not_found', 'There is no conversation to go on with. Leave out --continue.');
  return latest;
}
