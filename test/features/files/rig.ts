import type { Client } from '../../support/client.ts';
import type { Hango } from '../../support/hango.ts';
import type { ModelRequest } from '../../support/scripted-model.ts';

export const attach = (name: string, content: Buffer | string) => ({
  name,
  data: Buffer.from(content).toString('base64'),
});

/** The id of the last file that the prompt names, read as a model would. */
export const lastFileId = ({ transcript }: ModelRequest) =>
  transcript.match(/(?<=, id |as file )[\da-f-]{36}/g)!.at(-1)!;

/** A reply that makes one call under the name that the runtime offers. A function gets the id of the last file. */
export const calling = (tool: string, input: object | ((id: string) => object)) => (request: ModelRequest) => ({
  calls: [
    {
      name: request.toolNames.find((name) => name.endsWith(tool)) ?? tool,
      input: typeof input === 'function' ? input(lastFileId(request)) : input,
    },
  ],
});

/** Plays a run that makes one call, and gives its result. */
export async function resultOf(hango: Hango, client: Client, body: object, ...call: Parameters<typeof calling>) {
  hango.model.queue(calling(...call));
  const run = await client.run(body);
  return { ...hango.model.requests.at(-1)!.toolResults[0], run };
}

export const download = (hango: Hango, { key }: Client, id: string) =>
  fetch(`${hango.url()}/v1/files/${id}/content`, { headers: { authorization: `Bearer ${key}` } });

export const namesIn = async (client: Client, query = '') =>
  (await client.get(`/v1/files?query=${encodeURIComponent(query)}`)).data.map(({ name }) => name);
