import { isUtf8 } from 'node:buffer';
import { imageSize } from 'image-size';
import { type Db, sql } from '../../platform/db/database.ts';
import { HangoError, notFound } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
import { truncate } from '../../platform/text/text.ts';
import type { Actor } from '../accounts/actor.ts';
import type { Handover } from '../sessions/history.ts';
import { type AttachmentBlock, filesOf } from '../sessions/message.ts';
import { OUTSIDE } from '../sessions/provenance.ts';

export interface Upload {
  name: string;
  bytes: Buffer;
}

const MB = 1_000_000;
/** What the model APIs take, with room for base64 and the rest of the request. */
export const ATTACHMENT_LIMITS = {
  count: 20,
  totalBytes: 20 * MB,
  imageBytes: 7 * MB,
  imageSide: 8000,
  textBytes: MB / 2,
};
const IMAGE_TYPES: Record<string, string> = {
  jpg: 'image/jpeg',
  png: 'image/png',
  gif: 'image/gif',
  webp: 'image/webp',
};

/** Goes by the bytes, since names and declared types are often wrong. Throws `unsupported_attachment` or `attachment_too_large`. */
export function mediaTypeOf({ name, bytes }: Upload): string {
  const tooLarge = (limit: string): HangoError =>
    new HangoError(
      'attachment_too_large',
      `${truncate(name, 100)} is over the limit of ${limit}. Send a smaller one.`,
      413,
    );
  if (bytes.length === 0)
    throw new HangoError('unsupported_attachment', `${truncate(name, 100)} is empty. Leave it out.`, 415);
  const image = measureImage(bytes);
  if (image) {
    if (bytes.length > ATTACHMENT_LIMITS.imageBytes) throw tooLarge('7 MB for an image');
    if (image.side > ATTACHMENT_LIMITS.imageSide) throw tooLarge('8000 pixels a side');
    return image.type;
  }
  if (bytes.toString('latin1', 0, 5) === '%PDF-') return 'application/pdf';
  if (isUtf8(bytes) && !bytes.includes(0)) {
    if (bytes.length > ATTACHMENT_LIMITS.textBytes) throw tooLarge('500 kB for a text file');
    return 'text/plain';
  }
  const message = `${truncate(name, 100)} is not a JPEG, PNG, GIF or WebP image, a PDF or UTF-8 text. Save it as one of those.`;
  throw new HangoError('unsupported_attachment', message, 415);
}

function measureImage(bytes: Buffer): { type: string; side: number } | undefined {
  try {
    const { type = '', width, height } = imageSize(bytes);
    const mediaType = IMAGE_TYPES[type];
    return mediaType ? { type: mediaType, side: Math.max(width, height) } : undefined;
  } catch {
    return undefined;
  }
}

export type Attachment = AttachmentBlock & { bytes: Buffer };

export function referenceTo(attachment: Attachment): AttachmentBlock {
  const { bytes: _, ...reference } = attachment;
  return reference;
}

export function checkUploads(uploads: readonly Upload[]): Attachment[] {
  const { count, totalBytes } = ATTACHMENT_LIMITS;
  if (uploads.length > count || uploads.reduce((sum, { bytes }) => sum + bytes.length, 0) > totalBytes) {
    throw new HangoError(
      'attachment_too_large',
      `A message can have ${count} files and 20 MB in all. Send fewer at a time.`,
      413,
    );
  }
  return uploads.map((upload) => {
    const { name, bytes } = upload;
    const media_type = mediaTypeOf(upload);
    // A letter or a screenshot holds its author's words, whoever sends it.
    return { type: 'attachment', id: newId(), name, media_type, size: bytes.length, ...OUTSIDE, bytes };
  });
}

export async function storeAttachments(
  db: Db,
  actor: Actor,
  sessionId: string,
  attachments: Attachment[],
): Promise<void> {
  for (const { id, bytes } of attachments) {
    await db.rows(
      sql`insert into attachments (id, space_id, session_id, bytes) values (${id}, ${actor.spaceId}, ${sessionId}, ${bytes})
        on conflict do nothing`,
    );
  }
}

export async function readAttachment(db: Db, actor: Actor, id: string): Promise<Buffer> {
  const [row] = await db.rows<{ bytes: Buffer }>(
    sql`select bytes from attachments where id = ${id} and space_id = ${actor.spaceId}`,
  );
  if (!row) throw notFound('attachment');
  return row.bytes;
}

/** Before session `fromId` is deleted: gives a fork the files and long results of the messages that it has taken over. */
export async function handOverFiles(tx: Db, fromId: string, { forkId, content }: Handover): Promise<void> {
  const fileIds = filesOf(content).map(({ id }) => id);
  const resultIds = content.flatMap(({ shows }) => shows ?? []);
  await tx.rows(
    sql`update attachments set session_id = ${forkId} where session_id = ${fromId} and id = any(${fileIds})`,
  );
  await tx.rows(
    sql`update result_pages set session_id = ${forkId} where session_id = ${fromId} and result_id = any(${resultIds})`,
  );
}
