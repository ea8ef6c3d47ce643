import { type Config, parseConfig } from '../../platform/config/config.ts';
import { checkNames, loadEnvironment } from '../../platform/config/env-file.ts';
import { readProxies } from '../../platform/http/proxies.ts';

const warned = new Set<string>();

/** Reads the settings from the environment and `.env`, and warns of names that look misspelt. */
export function loadConfig(): Config {
  warnOfNearMisses();
  return readConfig();
}

export function readConfig(): Config {
  const env = loadEnvironment(process.cwd(), process.env);
  // Throws on an invalid proxy setting now, instead of at the first request.
  readProxies(env);
  return parseConfig(env);
}

/** Prints each warning once, although a command may read the settings twice. */
export function warnOfNearMisses(): void {
  for (const warning of checkNames(process.cwd(), process.env)) {
    if (!warned.has(warning)) console.error(warning);
    warned.add(warning);
  }
}

export function hasModel({ anthropic, openai, ownerId }: Config): boolean {
  return Boolean(anthropic.apiKey || openai || ownerId);
}

/** Commander's parser for an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
