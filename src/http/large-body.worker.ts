import { HangoError } from '../platform/errors.ts';
import { decodeBase64, decodeDataUrl } from './base64.ts';

/** The fields that can hold a file, by name. */
const DECODERS = new Map([
  ['data', decodeBase64],
  ['url', decodeDataUrl],
  ['file_data', decodeDataUrl],
]);
/** A shorter text may be another field of the same name, and is quickly decoded by its schema. */
const SHORTEST_FILE = 10_000;

/** Parses JSON, and gives each large file in it as its bytes. */
export default function parseLargeBody(chunks: Buffer[]): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)), (key, value: unknown) => {
      const isLong = typeof value === 'string' && value.length >= SHORTEST_FILE;
      return (isLong && DECODERS.get(key)?.(value)) || value;
    });
  } catch {
    throw new HangoError('invalid_json', 'The body is not valid JSON. Check its quotes and commas.');
  }
}
