import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import sharp from 'sharp';
import { scratchDir } from '../../test/support/postgres.ts';
import { photo } from '../../test/support/sample-files.ts';
import { QUESTION } from '../answer.ts';
import { streamTurn } from '../chats.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave, timed } from '../sample.ts';
import { LINE, lengthen } from './fill.ts';

const MB = 1_000_000;
const PLAN = { warmUp: 2, rounds: 9, pauseMs: 20 };

/** A long history, with and without photos at its start, beside a relay whose client sends the same. */
export async function longSessions(rig: Rig): Promise<Figure[]> {
  await rig.restart({ HANGO_COMPACT_TOKENS: '1000000' });
  // Without metadata and at this size, hango sends a photo as it is, and so the same bytes as the relay.
  const plain = await sharp(await photo(1280, 960))
    .jpeg({ quality: 75 })
    .toBuffer();
  const photos: string[] = Array(10).fill(plain.toString('base64'));
  const figures = [
    await longSession(rig, 'First token, session of 2,000 messages', 2000, []),
    await longSession(rig, 'First token, 10 photos and 200 messages', 200, photos),
  ];
  await rig.restart();
  return figures;
}

async function longSession(rig: Rig, measure: string, length: number, photos: string[]): Promise<Figure> {
  const first = await rig.admin.run({ agent_id: rig.agentId, attachments: photos.map((data) => ({ data })) });
  if (first.status !== 'succeeded') throw new Error(`The first turn failed: ${first.error.message}`);
  await lengthen(rig, first.session_id, length);
  const images = photos.map((data) => ({ type: 'image', source: { type: 'base64', media_type: 'image/jpeg', data } }));
  const earlier = Array.from({ length }, (_, n) => ({
    role: n % 2 ? 'assistant' : 'user',
    content: [...(n ? [] : images), { type: 'text', text: LINE }],
  }));
  const messages = [...earlier, { role: 'user', content: QUESTION }];
  const turn = { session_id: first.session_id, input: QUESTION, stream: true };
  const { hango, relay } = await interleave(
    {
      hango: async () => (await streamTurn(`${rig.url()}/v1/runs`, turn, rig.admin.key)).firstTokenMs,
      relay: async () => (await streamTurn(rig.relayUrl, messages, 'none')).firstTokenMs,
    },
    PLAN,
  );
  if ((await rig.sql('select from messages where summary')).length > 0)
    throw new Error('The session was compacted, so hango sent less than the relay.');
  return { measure, unit: ' ms', hango, baseline: { name: 'relay', value: relay }, target: { atMost: 3 } };
}

export async function largeReply(rig: Rig): Promise<Figure[]> {
  const input = `repeat ${Math.round(MB / 692)}`;
  const { hango, relay } = await interleave(
    {
      hango: timed(() =>
        streamTurn(`${rig.url()}/v1/runs`, { agent_id: rig.agentId, input, stream: true }, rig.admin.key, input),
      ),
      relay: timed(() => streamTurn(rig.relayUrl, [{ role: 'user', content: input }], 'none', input)),
    },
    { ...PLAN, warmUp: 0, rounds: 3 },
  );
  return [
    {
      measure: 'Whole turn, reply of 1 MB',
      unit: ' ms',
      hango,
      baseline: { name: 'relay', value: relay },
      target: { atMost: 2 },
    },
  ];
}

export async function largeToolResult(rig: Rig): Promise<Figure[]> {
  const file = join(scratchDir(), 'mcp.json');
  const args = [fileURLToPath(new URL('large-tool.mjs', import.meta.url))];
  writeFileSync(file, JSON.stringify({ mcpServers: { large: { command: process.execPath, args } } }));
  await rig.restart({ HANGO_MCP_FILE: file });
  const agent = {
    name: 'large',
    provider: 'anthropic',
    model: 'claude-sonnet-5-6',
    tools: ['large__*', 'read_result'],
  };
  const { id: agent_id } = await rig.admin.post('/v1/agents', agent);
  const turn = (bytes: number) =>
    timed(async () => {
      const { events } = await rig.admin.run({ agent_id, input: `call ${bytes}` });
      const result = events.find(({ type }) => type === 'tool-result')?.data.text;
      if (!(Number(/Page 1 of (\d+)/.exec(result)?.[1]) >= bytes / 12_000))
        throw new Error(`The result was not stored whole: ${result?.slice(-200)}`);
    });
  const { small, large } = await interleave(
    { small: turn(MB), large: turn(10 * MB) },
    { ...PLAN, warmUp: 1, rounds: 3 },
  );
  await rig.restart();
  return [
    {
      measure: 'Whole turn, tool result of 10 MB',
      unit: ' ms',
      hango: large,
      baseline: { name: '1 MB', value: small },
      target: { atMost: 12 },
    },
  ];
}
