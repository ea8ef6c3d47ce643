import { setTimeout as sleep } from 'node:timers/promises';
import { joinTelegram } from '../../test/support/telegram.ts';
import { DRAFT, type Person, SEND, startTelegramApi, type TelegramApi } from '../../test/support/telegram-api.ts';
import { ANSWER, QUESTION } from '../answer.ts';
import type { OpenChat } from '../chats.ts';
import { IDLE_MS, treeMegabytes } from '../memory.ts';
import { startGateway } from '../openclaw-gateway.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave, type Sampler } from '../sample.ts';

const SESSIONS = 8;
const TURNS_PER_SESSION = 2;
/** At this pace one person meets no flood limit. */
const TELEGRAM_PAUSE_MS = 700;
const TENTH = { atMost: 1 / 10 };

/** hango's loop beside the OpenClaw in `folder`. Each figure is given as soon as it is measured. */
export async function* besideOpenClaw(rig: Rig, folder: string): AsyncGenerator<Figure> {
  // A bot has one poller, so each side gets a Bot API of its own.
  const ours = await startTelegramApi({ floodLimits: true });
  const theirs = await startTelegramApi({ floodLimits: true });
  const settings = { ...ours.env, HANGO_CLAUDE_CLI_IDLE: '0' };
  await rig.restart(settings);
  const member = await joinTelegram(ours, rig.admin, (await rig.admin.post('/v1/users', { name: 'Member' })).id);
  const person = theirs.person();
  const gateway = await startGateway(folder, { modelUrl: rig.modelUrl, telegram: theirs, personId: person.id });
  try {
    const [ourChat, theirChat] = [rig.loop(), gateway.chat()];
    await ourChat();
    await theirChat();

    await sleep(IDLE_MS);
    const firstToken = await interleave(
      { hango: ourChat, openClaw: theirChat },
      { warmUp: 3, rounds: 9, pauseMs: 200 },
    );
    yield figure('First token, loop, warm session', ' ms', firstToken, TENTH);

    const rate = await interleave(
      { hango: turnsPerSecond(rig.loop), openClaw: turnsPerSecond(gateway.chat) },
      { warmUp: 1, rounds: 3, pauseMs: 200 },
    );
    yield figure(`Turns a second, ${SESSIONS} sessions`, '/s', rate, { atLeast: 10 });

    const visible = await interleave(
      { hango: untilVisible(ours, member), openClaw: untilVisible(theirs, person) },
      { warmUp: 2, rounds: 5, pauseMs: TELEGRAM_PAUSE_MS },
    );
    yield figure('Telegram update to visible text', ' ms', visible, TENTH);

    const ready = await interleave(
      { hango: () => rig.restart(settings), openClaw: () => gateway.restart() },
      { warmUp: 0, rounds: 3, pauseMs: 2000 },
    );
    yield figure('Restart to ready', ' ms', ready, TENTH);

    await rig.loop()();
    await gateway.chat()();
    await sleep(IDLE_MS);
    const memory = { hango: treeMegabytes(rig.serverPid()), openClaw: treeMegabytes(gateway.pid()) };
    yield figure('Idle memory, with PostgreSQL', ' MB', memory, { atMost: 1 / 6 });
  } finally {
    await gateway.stop();
  }
}

function figure(
  measure: string,
  unit: string,
  { hango, openClaw }: { hango: number; openClaw: number },
  target: Figure['target'],
): Figure {
  return { measure, unit, hango, baseline: { name: 'OpenClaw', value: openClaw }, target };
}

/** Of a small, fixed number of turns: a window of the throughput leg would take OpenClaw most of a minute. */
function turnsPerSecond(open: OpenChat): Sampler {
  return async () => {
    const started = performance.now();
    await Promise.all(
      Array.from({ length: SESSIONS }, open).map(async (chat) => {
        for (let turn = 0; turn < TURNS_PER_SESSION; turn++) await chat();
      }),
    );
    return (SESSIONS * TURNS_PER_SESSION * 1000) / (performance.now() - started);
  };
}

/** Until a draft or message first has text. A turn ends with the whole answer, which may come by edits. */
function untilVisible(telegram: TelegramApi, person: Person): Sampler {
  return async () => {
    const visible = telegram.nextCall(
      ({ method, params }) => (DRAFT.test(method) || SEND.test(method)) && (params.rich_message || params.text),
    );
    const started = performance.now();
    const [{ at }] = await Promise.all([visible, person.ask(QUESTION, ANSWER.trimEnd())]);
    return at - started;
  };
}
