import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { v7 } from 'uuid';

/** Later ids sort after earlier ones. */
export function newId(): string {
  return v7();
}

export function newSecret(): string {
  return randomBytes(32).toString('base64url');
}

/** 32 random hex digits, as a trace id is written. */
export function randomHex(): string {
  return randomUUID().replaceAll('-', '');
}

export function sha256(data: string | Buffer): Buffer {
  return createHash('sha256').update(data).digest();
}
