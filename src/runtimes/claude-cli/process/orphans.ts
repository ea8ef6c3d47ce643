import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { parseJson } from '../protocol.ts';
import { identify, isAlive, type ProcessId, stopTree } from './process-tree.ts';
import { entriesOf, remove } from './session-files.ts';

/** Short, since a run is waiting. If the kill cuts the transcript, the prompt that resumes the run restates what is lost. */
const ORPHAN_GRACE_MS = 1000;
const RECORD = 'process.json';

const processId = z.object({ pid: z.int().min(1), started: z.string() });
const record = z.object({ hango: processId, cli: processId.refine(({ pid }) => pid > 1) });

/**
 * Each process has a private folder, `SESSION.HANGO_PID.RANDOM`, for its temporary files and for the record by
 * which a later hango finds it.
 */
export class ProcessFolders {
  readonly #root: string;

  constructor(workDir: string) {
    this.#root = join(workDir, '.processes');
  }

  async create(sessionId: string): Promise<string> {
    await mkdir(this.#root, { recursive: true, mode: 0o700 });
    return mkdtemp(join(this.#root, `${sessionId}.${process.pid}.`));
  }

  /** Must finish before the first prompt is sent. Until then, a CLI exits by itself when hango does. */
  async record(folder: string, cli: ProcessId): Promise<void> {
    const hango = await identify(process.pid);
    await writeFile(join(folder, RECORD), JSON.stringify({ hango, cli }), { mode: 0o600 });
  }

  /** Stops the session's processes, whoever started them: two on one session would branch its transcript. */
  async clearSession(sessionId: string): Promise<void> {
    const folders = (await entriesOf(this.#root)).filter((folder) => basename(folder).startsWith(`${sessionId}.`));
    await Promise.all(folders.map(clear));
  }

  /** Stops the processes whose hango has died. */
  async stopOrphans(): Promise<void> {
    const folders = await entriesOf(this.#root);
    await Promise.all(folders.map(async (folder) => (await hasLiveOwner(folder)) || clear(folder)));
  }
}

async function readRecord(folder: string): Promise<z.infer<typeof record> | undefined> {
  const json = await readFile(join(folder, RECORD), 'utf8').catch(() => '');
  return record.safeParse(parseJson(json)).data;
}

async function hasLiveOwner(folder: string): Promise<boolean> {
  const found = await readRecord(folder);
  if (found) return isAlive(found.hango);
  const owner = Number(basename(folder).split('.')[1]);
  return owner > 0 && (await identify(owner)) !== undefined;
}

async function clear(folder: string): Promise<void> {
  const found = await readRecord(folder);
  if (found) await stopTree(found.cli, ORPHAN_GRACE_MS);
  await remove(folder);
}
