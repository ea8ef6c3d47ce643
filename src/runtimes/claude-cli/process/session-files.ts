import { createReadStream } from 'node:fs';
import { mkdir, readdir, realpath, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import type { Config } from '../../../platform/config/config.ts';
import { codeOf, HangoError } from '../../../platform/errors.ts';
import { parseJson } from '../protocol.ts';

/** The CLI names its folders after the first 200 characters of the work folder's path, which ends in a session id. */
const LONGEST_WORK_DIR = 160;

const linkedEntry = z.object({ parentUuid: z.string().nullable() });

/** Where a session leaves files: its work folder, and the CLI's transcripts and MCP logs. */
export class SessionFiles {
  readonly #workDir: string;
  readonly #transcripts: string;
  readonly #logs: string;

  constructor({ env, claudeCli }: Config) {
    const home = env.HOME || homedir();
    this.#workDir = claudeCli.workDir;
    this.#transcripts = join(env.CLAUDE_CONFIG_DIR || join(home, '.claude'), 'projects');
    this.#logs = join(home, process.platform === 'darwin' ? 'Library/Caches' : '.cache', 'claude-cli-nodejs');
  }

  /** Throws `invalid_settings` when the parent of the work folders is unfit. */
  async prepare(): Promise<void> {
    const unfit = (why: string): HangoError =>
      new HangoError('invalid_settings', `HANGO_CLAUDE_CLI_WORKDIR ${why}. Set it to another folder.`);
    await mkdir(this.#workDir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      throw unfit(`cannot be created (${codeOf(error)})`);
    });
    if ((await realpath(this.#workDir)).length > LONGEST_WORK_DIR)
      throw unfit(`is longer than ${LONGEST_WORK_DIR} characters`);
  }

  async workFolder(sessionId: string): Promise<string> {
    const folder = join(this.#workDir, sessionId);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  /**
   * Whether the transcript has lost its beginning. When it is deleted under a live process, that process writes
   * its later turns to a new file, and a resume would silently know only those.
   */
  async isTranscriptCut(sessionId: string, cliSessionId: string): Promise<boolean> {
    const [folder] = await foldersOf(this.#transcripts, sessionId);
    if (!folder) return false;
    const input = createReadStream(join(folder, `${cliSessionId}.jsonl`));
    try {
      for await (const line of createInterface({ input })) {
        const entry = linkedEntry.safeParse(parseJson(line)).data;
        if (entry) return entry.parentUuid !== null;
      }
    } catch {
      // The CLI reports a missing file itself.
    } finally {
      input.destroy();
    }
    return false;
  }

  /** The sessions that have files on this host. */
  async sessions(): Promise<string[]> {
    return (await entriesOf(this.#workDir))
      .map((path) => basename(path))
      .filter((name) => z.guid().safeParse(name).success);
  }

  /** The work folder goes last, so that after a crash `sessions` still lists the session and this is done again. */
  async delete(sessionId: string): Promise<void> {
    for (const root of [this.#transcripts, this.#logs, this.#workDir])
      await Promise.all((await foldersOf(root, sessionId)).map(remove));
  }
}

async function foldersOf(root: string, sessionId: string): Promise<string[]> {
  const isOwn = (path: string): boolean => path === join(root, sessionId) || path.endsWith(`-${sessionId}`);
  return z.guid().safeParse(sessionId).success ? (await entriesOf(root)).filter(isOwn) : [];
}

/** Full paths; none when the folder does not exist. */
export async function entriesOf(folder: string): Promise<string[]> {
  try {
    return (await readdir(folder)).map((name) => join(folder, name));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw error;
  }
}

export function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 3 });
}
