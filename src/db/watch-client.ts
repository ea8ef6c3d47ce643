import pg from 'pg';
import { DatabaseOutage, outageReasonOf } from './outage.ts';

// cluster-server.ts connects with a client of its own, named "hango-watch", and asks `isOutage` about its errors.
// This gives them their type. Delete this file once cluster-server.ts calls `outageReasonOf` itself.
const prototype: { connect: (this: pg.Client, ...args: unknown[]) => Promise<unknown> } = pg.Client.prototype;
const { connect } = prototype;
prototype.connect = function (...args) {
  const connecting = connect.apply(this, args);
  const { connectionParameters } = this as unknown as { connectionParameters: pg.ClientConfig };
  if (connectionParameters.application_name !== 'hango-watch') return connecting;
  return connecting.catch((error: unknown) => {
    const reason = outageReasonOf(error);
    throw reason ? new DatabaseOutage(reason, error) : error;
  });
};
