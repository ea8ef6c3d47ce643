import { setTimeout as sleep } from 'node:timers/promises';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { type Conversation, type Job, requestOf } from './jobs.ts';
import type { Random } from './random.ts';
import type { Rig } from './rig.ts';
import type { Tally } from './tally.ts';

const RETRY_MS = 100;
/** How long a client stays with one node, which may be frozen. */
const PATIENCE_MS = 3000;
const LOST_REPLY_CHANCE = 0.05;
const HANG_UP_CHANCE = 0.03;

/** A person's client, which turns to any node and tries until it is answered or `signal` aborts. */
export class Caller {
  constructor(
    private readonly rig: Rig,
    private readonly conversation: Conversation,
    private readonly random: Random,
    private readonly tally: Tally,
    private readonly signal: AbortSignal,
  ) {}

  /** Sends each message as soon as the one before is accepted, so that they queue in their session. */
  async converse(): Promise<void> {
    let target: object = { agent_id: this.rig.agentIds[this.conversation.provider] };
    let following = Promise.resolve();
    for (const job of this.conversation.jobs) {
      await this.#persist('creation retried', async () => {
        const body = JSON.stringify({ ...target, input: requestOf(job) });
        const response = await this.#send('/v1/runs', { 'idempotency-key': `job-${job.number}` }, body);
        const run = (await response.json()) as { id: string; session_id: string };
        if (this.random.chance(LOST_REPLY_CHANCE)) return false;
        job.runId = run.id;
        target = { session_id: run.session_id };
        return true;
      });
      following = following.then(() => this.#persist('stream resumed', () => this.#follow(job)));
    }
    await following;
  }

  async #follow({ runId, events }: Job): Promise<boolean> {
    const { body } = await this.#send(`/v1/runs/${runId}/events`, { 'last-event-id': events.at(-1)?.id ?? '' });
    const stream = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    for await (const { id = '', event: type = '', data } of stream ?? []) {
      events.push({ id, type, data: JSON.parse(data) });
      if (type === 'run-finished') return true;
      if (this.random.chance(HANG_UP_CHANCE)) break;
    }
    return false;
  }

  async #send(path: string, headers: Record<string, string>, body?: string): Promise<Response> {
    const { url } = this.random.pick(this.rig.nodes.filter((node) => node.url));
    const authorization = `Bearer ${this.rig.keys[this.conversation.person]}`;
    const response = await fetch(url + path, {
      method: body ? 'POST' : 'GET',
      headers: { authorization, 'content-type': 'application/json', ...headers },
      body,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (response.ok) return response;
    this.tally.add(`HTTP ${response.status}`);
    throw new Error(await response.text());
  }

  async #persist(retry: string, work: () => Promise<boolean>): Promise<void> {
    while (!this.signal.aborted && !(await work().catch(() => false))) {
      this.tally.add(retry);
      await sleep(RETRY_MS);
    }
  }
}
