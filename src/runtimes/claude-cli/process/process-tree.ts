import { execFile } from 'node:child_process';
import { readdir, readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const POLL_MS = 15;
const KILL_WAIT_MS = 1000;

/** A pid alone may come to name another process; with its start time it cannot. */
export interface ProcessId {
  pid: number;
  started: string;
}

interface ProcessRow extends ProcessId {
  parent: number;
}

/** Lists the live process `pid`, or all of them. Linux has /proc, and often no `ps`. */
const listProcesses = process.platform === 'linux' ? listFromProc : listFromPs;

async function listFromProc(pid?: number): Promise<ProcessRow[]> {
  // A start time in /proc counts from the boot, so it is unique only together with the boot's id.
  const boot = (await readFile('/proc/sys/kernel/random/boot_id', 'utf8').catch(() => '')).trim();
  const pids = pid ? [pid] : (await readdir('/proc')).map(Number).filter(Boolean);
  const stats = await Promise.all(pids.map((each) => readFile(`/proc/${each}/stat`, 'utf8').catch(() => '')));
  return stats.flatMap((stat) => {
    const [state, parent, ...rest] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (!state || state === 'Z') return [];
    return { pid: Number.parseInt(stat, 10), parent: Number(parent), started: `${boot} ${rest[17]}` };
  });
}

export async function listFromPs(pid?: number): Promise<ProcessRow[]> {
  const args = [...(pid ? ['-p', String(pid)] : ['-A']), '-o', 'pid=', '-o', 'ppid=', '-o', 'stat=', '-o', 'lstart='];
  // `ps` fails when nothing matches.
  const ps = await promisify(execFile)('/bin/ps', args, { env: { LC_ALL: 'C', TZ: 'UTC' } }).catch(() => null);
  return (ps?.stdout ?? '').split('\n').flatMap((line) => {
    const [own, parent, state, ...started] = line.trim().split(/\s+/);
    if (!state || state.startsWith('Z')) return [];
    return { pid: Number(own), parent: Number(parent), started: started.join(' ') };
  });
}

export async function identify(pid: number): Promise<ProcessId | undefined> {
  const [row] = await listProcesses(pid);
  return row && { pid, started: row.started };
}

export async function isAlive({ pid, started }: ProcessId): Promise<boolean> {
  return (await identify(pid))?.started === started;
}

/**
 * Sends SIGTERM to the group that `leader` leads, and SIGKILL after `graceMs`. Descendants with a group of their
 * own would outlive that, so they are killed one by one.
 */
export async function stopTree(leader: ProcessId, graceMs: number): Promise<void> {
  const descendants = await descendantsOf(leader.pid);
  if (!(await isAlive(leader))) return;
  sendSignal(-leader.pid, 'SIGTERM');
  if (!(await endsWithin(leader, graceMs))) {
    descendants.push(...(await descendantsOf(leader.pid)));
    sendSignal(-leader.pid, 'SIGKILL');
  }
  for (const descendant of descendants) if (await isAlive(descendant)) sendSignal(descendant.pid, 'SIGKILL');
  await Promise.all([leader, ...descendants].map((each) => endsWithin(each, KILL_WAIT_MS)));
}

/** A negative `pid` names a group. */
export function sendSignal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has ended already.
  }
}

async function descendantsOf(pid: number): Promise<ProcessId[]> {
  const all = await listProcesses();
  const below = (parent: number): ProcessId[] =>
    all.filter((row) => row.parent === parent).flatMap((child) => [child, ...below(child.pid)]);
  return below(pid);
}

async function endsWithin(id: ProcessId, ms: number): Promise<boolean> {
  const deadline = performance.now() + ms;
  while (await isAlive(id)) {
    if (performance.now() >= deadline) return false;
    await sleep(POLL_MS);
  }
  return true;
}
