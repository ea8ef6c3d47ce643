import { createClient } from '../../test/support/client.ts';
import { runHango } from '../../test/support/server-process.ts';
import { joinTelegram } from '../../test/support/telegram.ts';
import { startTelegramApi } from '../../test/support/telegram-api.ts';
import type { Figure } from '../report.ts';
import { startRig } from '../rig.ts';
import { interleave, type Sampler, timed } from '../sample.ts';
import { fillDatabase } from './fill.ts';

const LISTS = [
  'me',
  'users',
  'agents',
  'sessions',
  'runs',
  'memories',
  'reminders',
  'notifications',
  'audit',
  'usage',
  'activity',
  'models',
  'tools',
];
const COMMANDS = [
  '/help',
  '/new',
  '/agent',
  '/usage',
  '/memory',
  '/memory word7',
  '/reminders',
  '/people',
  '/undo',
  '/stop',
  '/timezone',
  '/language',
  '/console',
];
const SUBCOMMANDS = ['users list', 'agents list', 'keys list', 'usage', 'chat hi'];

/** Every read, command and subcommand, and the writes of a turn, before and after the database has grown. */
export async function largeDatabase(): Promise<Figure[]> {
  // Its own server, since the other legs leave thousands of runs behind.
  const rig = await startRig();
  const { admin } = rig;
  const telegram = await startTelegramApi();
  const settings = { ...telegram.env, HANGO_CLAUDE_CLI_ENABLED: 'false' };
  await rig.restart(settings);
  const { id: userId } = await admin.get('/v1/me');
  const person = await joinTelegram(telegram, admin, userId);
  const { id: runId, session_id } = await admin.run({ agent_id: rig.agentId });
  const get = (path: string): [string, Sampler] => [
    `GET ${path.replace(runId, ':id').replace(session_id, ':id')}`,
    timed(() => admin.get(`/v1/${path}`)),
  ];
  const { id: quietId } = await admin.post('/v1/users', { name: 'Member' });
  const quiet = createClient(rig.url, (await admin.post(`/v1/users/${quietId}/keys`)).key);
  const getQuietly = (path: string): [string, Sampler] => [
    `GET ${path}, of a quiet person`,
    timed(() => quiet.get(`/v1/${path}`)),
  ];
  const subcommand = (line: string): Sampler =>
    timed(async () => {
      const { code, stderr } = await runHango(line.split(' '), {
        ...rig.env,
        ...settings,
        HANGO_URL: rig.url(),
        HANGO_KEY: admin.key,
      });
      if (code !== 0) throw new Error(`hango ${line} failed: ${stderr}`);
    });
  const quick = Object.fromEntries<Sampler>([
    ['first token', () => rig.loop()()],
    ...[
      ...LISTS,
      'memories?query=word7+common+word4242',
      `runs/${runId}`,
      `runs?session_id=${session_id}`,
      `audit?run_id=${runId}`,
      `sessions/${session_id}/messages`,
    ].map(get),
    ...['sessions', 'runs', 'memories', 'audit'].map(getQuietly),
    ['save a memory', timed(() => admin.post('/v1/memories', { text: `A common fact ${Math.random()}` }))],
    [
      'fork and delete',
      timed(async () => admin.delete(`/v1/sessions/${(await admin.post(`/v1/sessions/${session_id}/fork`)).id}`)),
    ],
  ]);
  const commands = Object.fromEntries(COMMANDS.map((command) => [command, timed(() => person.ask(command))]));
  const slow = Object.fromEntries(
    [...SUBCOMMANDS, `trace ${runId}`].map((line) => [`hango ${line.replace(runId, 'ID')}`, subcommand(line)]),
  );

  const measureAll = async (): Promise<Record<string, number>> => ({
    ...(await interleave(quick, { warmUp: 10, rounds: 15, pauseMs: 2 })),
    // One chat takes a message a second.
    ...(await interleave(commands, { warmUp: 1, rounds: 3, pauseMs: 1050 })),
    ...(await interleave(slow, { warmUp: 0, rounds: 3, pauseMs: 0 })),
  });
  const small = await measureAll();
  await fillDatabase(rig, userId);
  await rig.restart(settings);
  const large = await measureAll();
  await rig.stop();
  await telegram.close();
  return Object.entries(large).map(([name, hango]) => ({
    measure: `A million runs: ${name}`,
    unit: ' ms',
    hango,
    baseline: { name: 'small', value: small[name] },
    target: { atMost: 2, orUnder: 20 },
  }));
}
