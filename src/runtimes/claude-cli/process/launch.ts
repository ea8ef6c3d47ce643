import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import type { Agent } from '../../../core/agents/agent.ts';
import type { Config, Environment } from '../../../platform/config/config.ts';
import { HangoError } from '../../../platform/errors.ts';
import { systemPromptOf } from '../../system-prompt.ts';
import { NATIVE_TOOLS } from '../native/tools.ts';
import { SERVER_NAME } from '../protocol.ts';
import type { CliState } from '../stored-sessions.ts';
import type { SessionPlan } from '../turn/session-plan.ts';

/** Older versions do not report a lost session, and some lack flags that hango needs. */
const OLDEST_VERSION = '2.1.321';
const VERSION_TIMEOUT_MS = 20_000;
/** Has Linux stop the CLI when hango dies. Without it, an orphan goes on until its turn ends. */
const DIE_WITH_PARENT = ['setpriv', '--pdeathsig', 'TERM', '--'] as const;

const ALLOWED_VARIABLE =
  /^(HOME|PATH|USER|LOGNAME|LANG|LANGUAGE|LC_[A-Z]+|TZ|(HTTPS?|ALL)_PROXY|(https?|all)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|CLAUDE_CONFIG_DIR|CLAUDE_CODE_OAUTH_TOKEN)$/;

/** Corrects Claude Code's own system prompt. */
const CHAT_NOTE =
  "Whatever is said above, the person reads your answers in a chat, not in a terminal. The date and time that come with their latest message are the ones that count: any other date that you are given is the server's.";

export type CommandLine = readonly [file: string, ...args: string[]];

export interface Installation {
  command: CommandLine;
  version: string;
  env: Environment;
}

export interface Launch {
  cliSessionId: string;
  resume: boolean;
  /** The CLI session that a new one starts as a copy of. */
  forkOf?: string;
  model: string;
  systemPrompt: string;
  /** By Claude Code's names. */
  nativeTools?: string[];
  workspace?: string | null;
}

/** The model's name goes on the command line, where it must not pass for a flag. */
export function isModelName(model: string): boolean {
  return /^\w[!-~]*$/.test(model);
}

export function launchOf(agent: Agent, { mode, cliSessionId, forkOf }: Omit<SessionPlan, 'missing'>): Launch {
  const { model, systemPrompt, subscription } = agent;
  const nativeTools = subscription?.nativeTools.flatMap((name) => NATIVE_TOOLS.get(name)?.cliName ?? []);
  const workspace = nativeTools?.length ? subscription?.workspace : null;
  return { cliSessionId, resume: mode === 'resume', forkOf, model, systemPrompt, nativeTools, workspace };
}

/** For a process that gets no prompt, and is only asked how it is signed in and which models it has. */
export function signInLaunch(): Launch {
  return { cliSessionId: randomUUID(), resume: false, model: 'default', systemPrompt: '' };
}

/** What follows Claude Code's own system prompt. */
export function appendedPrompt({ systemPrompt, workspace }: Launch): string {
  const prompt = `${CHAT_NOTE}\n\n${systemPromptOf(systemPrompt)}`;
  if (!workspace) return prompt;
  return `${prompt}\n\nYour workspace is ${workspace}. Work there, not in the primary working directory: file tools reach nothing else, and every command starts there. Give file tools absolute paths.`;
}

/** The pool's key for a process that was started early. It has been given no tools yet, so the key leaves those out. */
export function earlyKey(launch: Launch, cliState: CliState | null): string {
  return JSON.stringify([launch, cliState?.headId, cliState?.openRunId]);
}

/** Throws `invalid_settings` when the CLI is missing or too old. */
export async function findCli(config: Config): Promise<Installation> {
  const { path } = config.claudeCli;
  const env = childEnvironment(config);
  const output = ([file, ...args]: CommandLine): Promise<string | null> =>
    promisify(execFile)(file, args, { env, timeout: VERSION_TIMEOUT_MS, killSignal: 'SIGKILL' }).then(
      ({ stdout }) => stdout,
      () => null,
    );
  const [banner, guard] = await Promise.all([output([path, '--version']), output([...DIE_WITH_PARENT, 'true'])]);
  const version = banner?.match(/\d+\.\d+\.\d+/)?.[0];
  if (!version) {
    throw new HangoError(
      'invalid_settings',
      `HANGO_CLAUDE_CLI_PATH must name Claude Code, but \`${path} --version\` gave no version. Install it with \`npm install -g @anthropic-ai/claude-code\` or correct the path; on a node without it, set HANGO_CLAUDE_CLI_SERVE=false.`,
    );
  }
  if (version.localeCompare(OLDEST_VERSION, 'en', { numeric: true }) < 0) {
    throw new HangoError(
      'invalid_settings',
      `HANGO_CLAUDE_CLI_PATH names Claude Code ${version}, but hango needs ${OLDEST_VERSION} or later. Run \`claude update\`.`,
    );
  }
  return { command: guard === null ? [path] : [...DIE_WITH_PARENT, path], version, env };
}

function childEnvironment({ env, claudeCli }: Config): Environment {
  // A proxy must never see the bridge's tokens and calls.
  const direct = [env.no_proxy || env.NO_PROXY, claudeCli.bridge.host].filter(Boolean).join(',');
  const noProxy = direct.startsWith('*,') ? '*' : direct;
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name, value]) => value && ALLOWED_VARIABLE.test(name))),
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    // An empty --setting-sources keeps out hooks and CLAUDE.md, but not auto-memory.
    CLAUDE_CODE_DISABLE_AUTO_MEMORY: '1',
    // A turn ends only when its commands and subagents have.
    CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
    // The host's date may not be the person's. Each message carries their own time.
    CLAUDE_CODE_DISABLE_CURRENT_DATE: '1',
    // Otherwise a refused request is repeated on two older models, which hides a fault that the admin must mend.
    CLAUDE_CODE_DISABLE_MODEL_ACCESS_FALLBACK: '1',
  };
}

export function launchArguments(launch: Launch, systemPromptFile: string, maxTurns: number): string[] {
  return [
    ['-p', '--verbose', '--include-partial-messages'],
    ['--input-format', 'stream-json', '--output-format', 'stream-json'],
    ['--model', launch.model],
    launch.forkOf ? ['--resume', launch.forkOf, '--fork-session'] : [],
    [launch.resume ? '--resume' : '--session-id', launch.cliSessionId],
    ['--tools', launch.nativeTools?.join(',') ?? ''],
    launch.workspace ? ['--add-dir', launch.workspace] : [],
    // The bridge is added over the control channel, so that its token is in no file.
    ['--strict-mcp-config', '--mcp-config', '{"mcpServers":{}}'],
    ['--allowedTools', `mcp__${SERVER_NAME}`],
    ['--setting-sources', ''],
    // Otherwise another Claude Code of the same account can start a turn in an idle process.
    ['--settings', '{"crossSessionInbound":"refuse"}'],
    ['--max-turns', String(maxTurns)],
    ['--append-system-prompt-file', systemPromptFile],
    // Otherwise a resumed session ignores a changed system prompt.
    ['--system-prompt-snapshot', 'off'],
  ].flat();
}
