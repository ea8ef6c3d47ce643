import type { Duplex } from 'node:stream';
import { DefaultDeserializer, DefaultSerializer } from 'node:v8';

/**
 * Sends and receives values over a socket. Node's own channel copies a message whole, several times, which for a file
 * of 20 MB holds up the server for 50 ms. Here buffers are written as they are, and read as their chunks arrive.
 * A message is a count of parts, each part's size, and the parts: the serialized value, and then its buffers.
 */
export class Channel<Outgoing, Incoming> {
  readonly #chunks: AsyncIterator<Buffer, undefined>;
  #rest: Buffer = Buffer.alloc(0);

  constructor(private readonly socket: Duplex) {
    this.#chunks = socket[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
    // A broken socket also fails `receive`, which is where it is handled.
    socket.on('error', () => {});
  }

  send(value: Outgoing): void {
    const buffers: Uint8Array[] = [];
    const serializer: DefaultSerializer = Object.assign(new DefaultSerializer(), {
      _writeHostObject: (buffer: Uint8Array) => serializer.writeUint32(buffers.push(buffer) - 1),
    });
    serializer.writeHeader();
    serializer.writeValue(value);
    const parts = [serializer.releaseBuffer(), ...buffers];
    const sizes = Uint32Array.from([parts.length, ...parts.map(({ length }) => length)]);
    for (const part of [new Uint8Array(sizes.buffer), ...parts]) this.socket.write(part);
  }

  /** Rejects once the other side has gone. */
  async receive(): Promise<Incoming> {
    const [count = 0] = new Uint32Array((await this.#take(4)).buffer);
    const parts: Buffer[] = [];
    for (const size of new Uint32Array((await this.#take(4 * count)).buffer)) parts.push(await this.#take(size));
    const [value = Buffer.alloc(0), ...buffers] = parts;
    const deserializer: DefaultDeserializer = Object.assign(new DefaultDeserializer(value), {
      _readHostObject: () => buffers[deserializer.readUint32()],
    });
    deserializer.readHeader();
    return deserializer.readValue() as Incoming;
  }

  async #take(size: number): Promise<Buffer> {
    const bytes = Buffer.alloc(size);
    for (let filled = 0; filled < size; ) {
      if (this.#rest.length === 0) this.#rest = (await this.#chunks.next()).value ?? this.#closed();
      const copied = this.#rest.copy(bytes, filled);
      this.#rest = this.#rest.subarray(copied);
      filled += copied;
    }
    return bytes;
  }

  #closed(): never {
    throw new Error('the channel has closed');
  }
}
