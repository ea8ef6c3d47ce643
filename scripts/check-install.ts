// Installs the last commit as people would, outside the checkout, and checks that the result works.
// npm runs with the caller's settings, to reach its registry. hango and claude get none of them.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { scratchDir } from '../test/support/postgres.ts';
import { runScript } from '../test/support/run-script.ts';
import { startScriptedModel } from '../test/support/scripted-model.ts';
import { printedKey, privateInstall, spawnNode } from '../test/support/server-process.ts';

const CHECKOUT = fileURLToPath(new URL('..', import.meta.url));
const LIMIT_MB = 200;
const HELD = ['migrations', 'dist/console', 'examples/eval.yaml'];
const LEFT_OUT = ['src', 'test', 'testdata', 'scripts', '.env'];

/** Makes a Node process see a machine without PostgreSQL. */
const HIDE_POSTGRES = `data:text/javascript,${encodeURIComponent(`
  import fs from 'node:fs';
  import { syncBuiltinESMExports } from 'node:module';
  const { existsSync } = fs;
  fs.existsSync = (path) => !String(path).endsWith('/postgres') && existsSync(path);
  syncBuiltinESMExports();`)}`;

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd })).stdout.trim();
}

async function pack(): Promise<string> {
  const clone = scratchDir();
  await run(clone, 'git', 'clone', '--quiet', CHECKOUT, '.');
  return join(clone, await run(clone, 'npm', 'pack', '--silent'));
}

async function check(kind: string, ...source: string[]): Promise<void> {
  const prefix = scratchDir();
  const isGlobal = source.includes('--global');
  if (isGlobal) source.push('--prefix', prefix);
  else writeFileSync(join(prefix, 'package.json'), '{}');
  await run(prefix, 'npm', 'install', '--engine-strict', '--no-audit', ...source);
  const modules = join(prefix, isGlobal ? 'lib/node_modules' : 'node_modules');
  const folder = join(modules, 'hango');
  for (const path of HELD) assert(existsSync(join(folder, path)), `${kind}: ${path} is missing`);
  for (const path of LEFT_OUT) assert(!existsSync(join(folder, path)), `${kind}: ${path} is in the package`);
  assert.equal(await run(modules, 'find', '.', '-name', 'claude-code*'), '', `${kind}: the claude CLI came along`);
  assert.deepEqual(readdirSync(join(folder, 'migrations')), readdirSync(join(CHECKOUT, 'migrations')));
  const megabytes = Math.ceil((Number.parseInt(await run(modules, 'du', '-sk'), 10) * 1024) / 1e6);
  console.log(`${kind}: installed, ${megabytes} MB on disk with dependencies`);
  await checkServing(realpathSync(isGlobal ? join(prefix, 'bin/hango') : join(modules, '.bin/hango')));
  console.log(
    `${kind}: answers on both runtimes, reads and makes files, serves the console, and says how to install PostgreSQL`,
  );
  assert(megabytes < LIMIT_MB, `${kind}: ${megabytes} MB is over the limit of ${LIMIT_MB} MB`);
}

async function checkServing(hango: string): Promise<void> {
  const model = await startScriptedModel(() => 'Installed.');
  const { env, claude } = privateInstall(model.url);
  const refused = await spawnNode(['--import', HIDE_POSTGRES, hango, 'serve'], env).exited;
  assert.match(refused.stderr, /Install it with:\n {2}.*postgresql.*\n$/);

  const server = spawnNode([hango, 'serve'], env);
  const [, url] = await server.line(/^hango is listening on (\S+)/);
  const client = { HOME: env.HOME, HANGO_URL: url, HANGO_KEY: await printedKey(server) };
  const agents = JSON.parse((await spawnNode([hango, 'agents', 'list', '--json'], client).exited).stdout);
  for (const provider of ['anthropic', 'claude_cli']) {
    const { id } = agents.find((agent: { provider: string }) => agent.provider === provider);
    const { stdout, stderr } = await spawnNode([hango, 'chat', '--agent', id, 'Hello'], client).exited;
    assert.equal(stdout, 'Installed.\n', `${provider}: ${stderr}`);
  }
  // Between them, these load the libraries that the workers take from the installed packages.
  const code = 'saveFile("a.png", "<svg viewBox=\'0 0 9 9\'><text>a</text></svg>"); saveFile("a.docx", "a")';
  model.queue({ calls: [{ name: 'run_code', input: { code } }] });
  const attach = ['rotated.heic', 'owner-password.pdf'].flatMap((name) => [
    '--attach',
    join(CHECKOUT, 'testdata/files', name),
  ]);
  const shared = agents.find((agent: { provider: string }) => agent.provider === 'anthropic').id;
  const { stderr } = await spawnNode([hango, 'chat', '--agent', shared, ...attach, 'Hello'], client).exited;
  assert.match(stderr, /Saved "a\.png"/);
  assert(claude.launches().some(({ argv }) => argv.includes('stream-json')));
  assert.match(await (await fetch(url)).text(), /<html/);
  assert.equal((await server.stop()).code, 0);
  await model.close();
}

await runScript(async () => {
  const gitUrl = `git+${pathToFileURL(CHECKOUT).href}`;
  await check('npm pack, global', '--global', await pack());
  await check('git URL, in a project', gitUrl);
  await check('git URL, global', '--global', '--install-links', gitUrl);
});
