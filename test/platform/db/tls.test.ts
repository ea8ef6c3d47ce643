import { once } from 'node:events';
import { type AddressInfo, connect as connectTo, createServer } from 'node:net';
import { TLSSocket } from 'node:tls';
import pg from 'pg';
import { expect, test } from 'vitest';
import { connect } from '../../../src/platform/db/connection.ts';
import { createDatabase } from '../../support/postgres.ts';
import { makeCertificate } from '../../support/proxy.ts';

test('a certificate that is not trusted is refused with the remedies, and each of them works', async (context) => {
  const { host, port, user, database } = new pg.Client(await createDatabase());
  const { certFile, key, cert } = makeCertificate(['localhost']);
  // Agrees to the client's request for TLS, and passes what follows on to the scratch cluster.
  const front = createServer((socket) =>
    socket.once('data', () => {
      socket.write('S');
      const secure = new TLSSocket(socket, { isServer: true, key, cert });
      const cluster = connectTo(`${host}/.s.PGSQL.${port}`).on('error', () => {});
      secure.on('error', () => {}).on('close', () => cluster.destroy());
      secure.pipe(cluster).pipe(secure);
    }),
  );
  await once(front.listen(0, 'localhost'), 'listening');
  context.onTestFinished(() => void front.close());
  const url = `postgres://${user}@localhost:${(front.address() as AddressInfo).port}/${database}?sslmode=require`;

  await expect(connect(url)).rejects.toThrow(/certificate.*sslrootcert=.*uselibpqcompat=true/);
  for (const remedy of [`sslrootcert=${certFile}`, 'uselibpqcompat=true'])
    await (await connect(`${url}&${remedy}`)).end();
});
