import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import pg from 'pg';

/** A loopback proxy in front of a scratch database, which breaks connections as a network does. */
export async function startDatabaseProxy(databaseUrl: string) {
  const { host, port, user, database } = new pg.Client(databaseUrl);
  const sockets = new Set<Socket>();
  let state: 'open' | 'down' | 'hung' = 'open';

  function track(socket: Socket): Socket {
    sockets.add(socket);
    return socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  }
  const server = createServer((client) => {
    track(client);
    if (state === 'down') client.destroy();
    if (state === 'open') client.pipe(track(connect(`${host}/.s.PGSQL.${port}`))).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  function drop(): void {
    state = 'down';
    for (const socket of sockets) socket.destroy();
  }
  return {
    url: `postgres://${user}@127.0.0.1:${(server.address() as AddressInfo).port}/${database}`,
    /** Closes every connection, and each new one. */
    drop,
    /** Nothing passes any more, and neither end is told. */
    hang(): void {
      state = 'hung';
      for (const socket of sockets) socket.unpipe().pause();
    },
    /** New connections work. Those that hung stay silent. */
    reopen(): void {
      state = 'open';
    },
    close(): void {
      drop();
      server.close();
    },
  };
}
