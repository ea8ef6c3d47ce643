import { newId } from '../../common/ids.ts';
import { type Handler, nameOf, type Request, watch } from './middleware.ts';

/** Puts the call on record, together with the message that made it, before anything runs. */
export function audit(next: Handler<Request>): Handler<Request> {
  return (call) => {
    const { recorder } = call;
    const entry = { id: newId(), action: 'tool_call', target: nameOf(call) };
    const startedAt = Date.now();
    recorder.audit({ ...entry, status: 'started', duration_ms: null });
    return watch(
      recorder.commit().then(() => next(call)),
      (status) => recorder.audit({ ...entry, status, duration_ms: Date.now() - startedAt }),
    );
  };
}
