import { createClient } from '../../support/client.ts';
import { ADMIN_KEY, type createWorld, type Env, MODELS } from '../../support/hango.ts';
import { type ExportedSpan, type Receiver, spanTree } from '../../support/otlp.ts';
import { startServer } from '../../support/server-process.ts';

export type World = Awaited<ReturnType<typeof createWorld>>;
export type Node = Awaited<ReturnType<typeof serve>>;

export const INPUT = 'langfuse.observation.input';
export const OUTPUT = 'langfuse.observation.output';

/** The built server as a process, because OpenTelemetry's providers are global. */
export async function serve(world: World, env: Env, cwd?: string) {
  const server = await startServer({ ...world.env, ...env }, cwd);
  const admin = createClient(() => server.url, ADMIN_KEY);
  return {
    ...server,
    admin,
    async agent(provider: keyof typeof MODELS = 'anthropic'): Promise<string> {
      const fields = { name: 'helper', provider, model: MODELS[provider] };
      return (await admin.post('/v1/agents', fields)).id;
    },
    async member() {
      const { id } = await admin.post('/v1/users', { name: 'Member' });
      return { ...createClient(() => server.url, (await admin.post(`/v1/users/${id}/keys`)).key), id };
    },
    logs: () =>
      server
        .stderr()
        .split('\n')
        .filter((line) => line.startsWith('{'))
        .map((line) => JSON.parse(line)),
  };
}

export function outline(spans: ExportedSpan[]): string[] {
  return spanTree(spans).map(({ depth, name }) => '  '.repeat(depth) + name);
}

export function named(spans: ExportedSpan[], start: string) {
  return spans.filter(({ name }) => name.startsWith(start)).map(({ attributes }) => attributes);
}

/** Every byte that was sent, whether or not the receiver decodes its field. */
export function everythingSent(...receivers: Receiver[]): string {
  return receivers.flatMap(({ requests }) => requests.map(({ body }) => body)).join('\n');
}
