import { joinTelegram } from '../../test/support/telegram.ts';
import { DRAFT, SEND, startTelegramApi, type TelegramApi } from '../../test/support/telegram-api.ts';
import { checkAnswer, QUESTION } from '../answer.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave } from '../sample.ts';

type Member = Awaited<ReturnType<typeof joinTelegram>>;

/** Recorded once, not measured by this benchmark: see docs/performance.md. */
const OPENCLAW = { name: 'OpenClaw (recorded)', value: 609 };
const TARGET_MS = 60;
/** With this many people taking turns at this pace, nobody meets Telegram's flood limits. */
const PEOPLE = 10;
const PAUSE_MS = 120;

export async function telegramText(rig: Rig): Promise<Figure[]> {
  const telegram = await startTelegramApi({ floodLimits: true });
  await rig.restart(telegram.env);
  const people: Member[] = [];
  while (people.length < PEOPLE) {
    const { id } = await rig.admin.post('/v1/users', { name: 'Member' });
    people.push(await joinTelegram(telegram, rig.admin, id));
  }
  let turn = 0;
  const { hango } = await interleave(
    { hango: () => untilVisible(telegram, people[turn++ % PEOPLE]) },
    { warmUp: 20, rounds: 40, pauseMs: PAUSE_MS },
  );
  await rig.restart();
  await telegram.close();
  const target = { atMost: TARGET_MS / OPENCLAW.value };
  return [{ measure: 'Telegram update to visible text', unit: ' ms', hango, baseline: OPENCLAW, target }];
}

/** Plays a turn to its end, and gives the milliseconds until a draft or a message first had text. */
async function untilVisible(telegram: TelegramApi, person: Member): Promise<number> {
  const visible = telegram.nextCall(
    ({ method, params }) => (DRAFT.test(method) || SEND.test(method)) && (params.rich_message || params.text),
  );
  const started = performance.now();
  const answer = await person.ask(QUESTION);
  // Telegram trims a message.
  checkAnswer('Telegram', `${answer.text.trimEnd()} `);
  return (await visible).at - started;
}
