// Preloaded into a process to make it a machine without DNS, so that only a proxy can reach a name.
import dns from 'node:dns';
import { syncBuiltinESMExports } from 'node:module';
import { isIP } from 'node:net';

const notFound = () => Object.assign(new Error('no DNS'), { code: 'ENOTFOUND' });
const { lookup } = dns;
dns.lookup = (name, ...rest) => (isIP(name) ? lookup(name, ...rest) : process.nextTick(rest.at(-1), notFound()));
const { lookup: promised } = dns.promises;
dns.promises.lookup = (name, options) => (isIP(name) ? promised(name, options) : Promise.reject(notFound()));
syncBuiltinESMExports();
