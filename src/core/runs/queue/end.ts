import pg from 'pg';
import type { Failure } from '../../../platform/errors.ts';

const RESTORED: Failure = {
  code: 'restored_from_backup',
  message: 'The server was restored from a backup made before this run had ended. Send it again if you still need it.',
};

/**
 * The SQL that ends a restore. Life went on after the backup: an unfinished run may since have had its effects, so
 * it fails instead of playing again, as does a wake-up that is overdue; and a CLI transcript may hold turns that the
 * log now lacks, so none is resumed.
 * It runs before any migration, and so has to suit every version of the schema.
 */
export const SETTLE_RESTORED = `
  update runs set status = 'failed', error = ${pg.escapeLiteral(JSON.stringify(RESTORED))}, finished_at = now()
  where finished_at is null;
  update reminders set restored = true where due_at <= now();
  update sessions set cli_state = null where cli_state is not null;
  delete from leaders`;
