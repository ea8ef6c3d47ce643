import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { listNotifications } from '../../../src/core/outbox/outbox.ts';
import { en } from '../../../src/core/words/en.ts';
import { Pacer } from '../../../src/telegram/outbound/rate-limiter.ts';
import { SEND } from '../../support/telegram-api.ts';
import { type Rig, startRig, to } from '../../telegram/outbound/rig.ts';

type Speaker = Awaited<ReturnType<Rig['speaker']>>;

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
  rig.telegram.settings.floodLimits = false;
});
afterAll(() => rig.stop());
// These tests send many messages to one chat, and need not wait for its flood limit.
beforeEach(() => {
  vi.spyOn(Pacer.prototype, 'count').mockReturnValue();
});
afterEach(() => {
  vi.restoreAllMocks();
  if (JSON.stringify(rig.logs.splice(0)).includes('Secret')) throw new Error("A message's text reached the log.");
});

const FAILED = en.failures.delivery_set_aside;
const drained = () => expect.poll(rig.waiting).toBe(0);
const texts = ({ data }: { data: { text: string }[] }) => data.map(({ text }) => text);
const notifications = async ({ actor }: Speaker) =>
  texts(await listNotifications(rig.services.db, actor, { limit: 50 }));
const alertsAbout = async (name: string) =>
  texts(await rig.admin.get('/v1/notifications')).filter((text) => text === en.alerts.delivery_set_aside(name));
/** Sending it throws, because its buttons are no list. */
const broken = (fields: object = {}) => ({ type: 'text' as const, text: 'Secret', buttons: 7 as never, ...fields });
const refuse = (chat: Speaker, times: number) =>
  void rig.telegram.fail(to(chat, SEND), { status: 400, description: 'Bad Request', times });

test('a delivery that throws is counted across a restart, then kept for its person, and the admin is told', async () => {
  const [an, binh] = [await rig.speaker({ name: 'An' }), await rig.speaker({ name: 'Binh' })];
  const tries = async () => (await rig.sql('select max(failed_tries) as tries from deliveries'))[0].tries;
  await an.deliver(broken({ senderId: binh.actor.userId }));
  await an.deliver({ type: 'text', text: 'Next' });
  await expect.poll(tries).toBeGreaterThan(0);
  await rig.restartOutbound();
  await drained();
  expect(rig.logs.filter(({ level }) => level === 50)).toHaveLength(3);
  expect([an.texts(), binh.texts()]).toEqual([['Next'], [en.answers.notDelivered('An')]]);
  expect(await notifications(an)).toEqual(['Secret']);
  expect(await alertsAbout('An')).toHaveLength(1);
  expect(JSON.stringify(await rig.admin.get('/v1/notifications'))).not.toContain('Secret');
});

test('a delivery that is sent but cannot be recorded goes once, and blocks no chat', async () => {
  const [an, binh] = [await rig.speaker(), await rig.speaker()];
  await rig.sql(`create function refuse() returns trigger language plpgsql as $$ begin raise 'refused'; end $$;
    create trigger refuse before delete on deliveries for each row when (old.payload ->> 'text' = 'Stuck') execute function refuse()`);
  await an.deliver({ type: 'text', text: 'Stuck' });
  await an.deliver({ type: 'text', text: 'Next' });
  await an.next('Stuck');
  await binh.deliver({ type: 'text', text: 'Other' });
  await drained();
  await rig.sql('drop function refuse cascade');
  expect([an.texts(), binh.texts()]).toEqual([['Stuck', 'Next', FAILED], ['Other']]);
});

test('a question that Telegram takes in no form is kept, and its run does not wait for an answer', async () => {
  const an = await rig.speaker();
  refuse(an, 2);
  rig.model.queue({ calls: [{ name: 'ask_user', input: { question: 'Secret?' } }] });
  const { id } = await an.create();
  await an.next(FAILED);
  await drained();
  expect(await rig.sql(`select status from runs where id = '${id}'`)).toEqual([{ status: 'cancelled' }]);
  expect(await notifications(an)).toEqual(['Secret?']);
});

test('a delivery is set aside even if nobody can be told', async () => {
  const an = await rig.speaker();
  await rig.sql('alter table told add constraint silence check (false) not valid');
  refuse(an, 2);
  await an.answer({ output: 'Secret' });
  await drained();
  await rig.sql('alter table told drop constraint silence');
  expect([an.texts(), await notifications(an)]).toEqual([[FAILED], ['Secret']]);
});

test('an alert that fails too raises no endless others', async () => {
  const admin = await rig.speaker({ name: 'Chi', role: 'admin' });
  refuse(admin, Infinity);
  await admin.answer({ output: 'Secret' });
  await drained();
  expect(admin.texts()).toEqual([]);
  expect(await alertsAbout('Chi')).toHaveLength(1);
  expect((await notifications(admin)).toSorted()).toEqual([
    en.alerts.delivery_set_aside('Chi'),
    FAILED,
    FAILED,
    'Secret',
  ]);
});

test('an outage of Telegram is not counted', async () => {
  const an = await rig.speaker();
  const failed = rig.telegram.fail(to(an), { status: 502, times: 2 });
  const last = rig.telegram.hold(to(an));
  await an.answer({ output: 'Late' });
  await Promise.all([failed, last.reached]);
  expect(await rig.sql('select failed_tries from deliveries where chat_id is not null')).toEqual([{ failed_tries: 0 }]);
  last.release();
  await drained();
  expect(an.texts()).toEqual(['Late']);
});
