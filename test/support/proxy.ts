import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, request } from 'node:http';
import { type AddressInfo, connect, createServer as createTcpServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { scratchDir } from './postgres.ts';

export type Proxy = Awaited<ReturnType<typeof startProxy>>;

export const PROXY_USER = 'dummy-proxy-user';
export const PROXY_PASSWORD = 'dummy p@ss:word';
const AUTHORIZATION = `Basic ${btoa(`${PROXY_USER}:${PROXY_PASSWORD}`)}`;
const NO_DNS = new URL('no-dns.mjs', import.meta.url).href;

export function makeCertificate(names: string[]) {
  const [keyFile, certFile] = ['key.pem', 'cert.pem'].map((name) => join(scratchDir(), name));
  const newKey = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes';
  const altNames = `subjectAltName=${names.map((name) => `DNS:${name}`).join()}`;
  const args = [...`req -x509 ${newKey} -subj /CN=test -addext ${altNames}`.split(' '), '-keyout', keyFile];
  execFileSync('openssl', [...args, '-out', certFile], { stdio: 'ignore' });
  return { certFile, key: readFileSync(keyFile), cert: readFileSync(certFile) };
}

/**
 * A proxy on loopback that wants a password, over HTTP and SOCKS5. It reaches only `sites`, which maps reserved `.test`
 * names to plain servers on loopback. On port 443 it puts a TLS server in front of them.
 */
export async function startProxy(sites: Record<string, string>) {
  const { certFile, key, cert } = makeCertificate(Object.keys(sites).filter((name) => name.endsWith('.test')));
  /** What was asked for, such as `CONNECT model.test:443`. */
  const requests: string[] = [];
  const sockets = new Set<Socket>();
  const servers: Server[] = [];
  const portOf = (name: string) => sites[name] && Number(new URL(sites[name]).port);

  async function listen(server: Server): Promise<number> {
    servers.push(server.on('connection', (socket) => sockets.add(socket.on('error', () => {}))));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return (server.address() as AddressInfo).port;
  }
  function splice(client: Socket, port: number): void {
    const server = connect(port, '127.0.0.1');
    for (const [from, to] of [
      [client, server],
      [server, client],
    ])
      from
        .on('error', () => to.destroy())
        .on('close', () => to.end())
        .pipe(to);
  }
  const tlsPort = await listen(
    createTlsServer({ key, cert }, (socket) =>
      portOf(socket.servername) ? splice(socket, portOf(socket.servername)) : socket.destroy(),
    ),
  );
  const tunnel = (client: Socket, name: string, port: number) => splice(client, port === 443 ? tlsPort : portOf(name));

  function statusOf({ method, url, headers }: IncomingMessage, name: string): number {
    requests.push(`${method} ${url}`);
    if (headers['proxy-authorization'] !== AUTHORIZATION) return 407;
    return portOf(name) ? 200 : 403;
  }
  const http = createServer((incoming, response) => {
    const { hostname, pathname, search } = new URL(incoming.url!);
    const status = statusOf(incoming, hostname);
    if (status !== 200) return void response.writeHead(status).end();
    const { 'proxy-authorization': _, ...headers } = incoming.headers;
    const onward = request(sites[hostname] + pathname + search, { method: incoming.method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(onward.on('error', () => response.destroy()));
  }).on('connect', (incoming, client: Socket) => {
    const [name, port] = incoming.url!.split(':');
    const status = statusOf(incoming, name);
    if (status !== 200) return void client.end(`HTTP/1.1 ${status} Refused\r\ncontent-length: 0\r\n\r\n`);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    tunnel(client, name, Number(port));
  });

  // RFC 1928 and RFC 1929, for destinations given by name.
  const socks = createTcpServer(async (client) => {
    const exchange = async (...reply: number[]): Promise<Buffer> => {
      client.write(Buffer.from(reply));
      return new Promise((resolve) => client.once('data', resolve));
    };
    await exchange();
    if (!(await exchange(5, 2)).includes(PROXY_PASSWORD)) return void client.end(Buffer.from([1, 1]));
    const destination = await exchange(1, 0);
    const [name, port] = [destination.subarray(5, -2).toString(), destination.readUInt16BE(destination.length - 2)];
    requests.push(`SOCKS ${name}:${port}`);
    client.write(Buffer.from([5, portOf(name) ? 0 : 2, 0, 1, 0, 0, 0, 0, 0, 0]));
    if (portOf(name)) tunnel(client, name, port);
  });

  const login = `${PROXY_USER}:${encodeURIComponent(PROXY_PASSWORD)}`;
  return {
    url: `http://${login}@127.0.0.1:${await listen(http)}`,
    socksUrl: `socks5h://${login}@127.0.0.1:${await listen(socks)}`,
    requests,
    cert,
    /** For a process that trusts the sites' certificate, and cannot look up any name by itself. */
    processEnv: { NODE_EXTRA_CA_CERTS: certFile, NODE_OPTIONS: `--import=${NO_DNS}` },
    certFile,
    close(): void {
      for (const server of servers) server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
