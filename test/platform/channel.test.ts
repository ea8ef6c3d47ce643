import { Duplex, PassThrough } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Channel } from '../../src/platform/workers/channel.ts';

const bytes = fc.uint8Array({ maxLength: 300 }).map((array) => Buffer.from(array));
const message = fc.record({ text: fc.string({ unit: 'binary' }), files: fc.array(fc.record({ bytes })) });

test('messages arrive whole and in order, however the stream is cut, and its end is an error', async () => {
  const property = fc.asyncProperty(
    fc.array(message, { maxLength: 4 }),
    fc.integer({ min: 1, max: 200 }),
    async (sent, size) => {
      const wire = new PassThrough();
      const sender = new Channel(wire);
      for (const each of sent) sender.send(each);
      const all = Buffer.concat(await wire.end().toArray());
      const pieces = Array.from({ length: Math.ceil(all.length / size) }, (_, at) =>
        all.subarray(at * size, (at + 1) * size),
      );
      const receiver = new Channel(Duplex.from(pieces));
      for (const each of sent) expect(await receiver.receive()).toEqual(each);
      await expect(receiver.receive()).rejects.toThrow('closed');
    },
  );
  await fc.assert(property, { seed: 15, numRuns: 40 });
});
