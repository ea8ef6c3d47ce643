// A process that runs the cluster in the folder it is given, for tests to kill.
import { pino } from 'pino';
import { startCluster } from '../../../src/platform/postgres/cluster.ts';

const cluster = await startCluster(process.argv[2], process.env, pino({ level: 'silent' }));
console.log(cluster.url);
