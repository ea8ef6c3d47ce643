import { HangoError } from '../../platform/errors.ts';
import type { ApiAgent, ApiClient, ApiRun } from '../support/api-client.ts';

export interface ChatOptions {
  agent?: string;
  session?: string;
  continue?: boolean;
}

export interface UserInput {
  input: string;
  attachments: { name: string; data: string }[];
}

type ApiSession = { id: string; agent_id: string; sandbox: boolean; updated_at: string };

/** Where the chat's messages go. */
export class ChatSession {
  constructor(
    readonly api: ApiClient,
    readonly agent: ApiAgent,
    /** While it is undefined, the next message starts a session. */
    public sessionId?: string | undefined,
    /** A run that waits for the answer to a question. Later runs of the session queue behind it. */
    readonly waiting?: ApiRun,
  ) {}

  async send(message: UserInput): Promise<ApiRun> {
    const to = this.sessionId ? { session_id: this.sessionId } : { agent_id: this.agent.id };
    const run = await this.api.request<ApiRun>('POST', '/v1/runs', { ...to, ...message });
    this.sessionId = run.session_id;
    return run;
  }
}

export async function findChatSession(api: ApiClient, options: ChatOptions): Promise<ChatSession> {
  const named = options.agent === undefined ? undefined : await api.findAgent(options.agent);
  if (options.session === undefined && !options.continue)
    return new ChatSession(api, named ?? (await defaultAgent(api)));
  const session =
    options.session === undefined
      ? await latestSession(api, named)
      : await api.request<ApiSession>('GET', `/v1/sessions/${encodeURIComponent(options.session)}`);
  const [agent, runs] = await Promise.all([
    api.request<ApiAgent>('GET', `/v1/agents/${session.agent_id}`),
    api.request<{ data: ApiRun[] }>('GET', `/v1/runs?session_id=${session.id}&limit=20`),
  ]);
  const waiting = runs.data.find(({ status }) => status === 'waiting');
  return new ChatSession(api, agent, session.id, waiting);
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
