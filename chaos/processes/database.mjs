// Keeps a scratch PostgreSQL running until SIGTERM. Its working folder is the private build.
import { once } from 'node:events';

const { startCluster } = await import(`${process.cwd()}/dist/platform/postgres/cluster.js`);
const { createLog } = await import(`${process.cwd()}/dist/platform/telemetry/log.js`);

const signalled = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
const cluster = await startCluster(process.env.HANGO_DATA_DIR, process.env, await createLog('error'));
console.log(`ready ${cluster.url}`);
await signalled;
await cluster.stop();
