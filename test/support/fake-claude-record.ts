// Records testdata/claude-cli anew from the pinned CLI: sh scripts/isolated.sh tsx test/support/fake-claude-record.ts
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Bridge } from '../../src/runtimes/claude-cli/bridge.ts';
import { launchArguments } from '../../src/runtimes/claude-cli/process/launch.ts';
import { writeClaudeWrapper } from './claude-wrapper.ts';
import { viewFiles } from './files.ts';
import { scratchDir } from './postgres.ts';
import { startScriptedModel } from './scripted-model.ts';

const dir = scratchDir();
const model = await startScriptedModel();
const claude = writeClaudeWrapper(dir, model.url);
const bridge = await Bridge.listen({ host: '127.0.0.1', port: 0 });
const { authorization } = bridge.grant({
  specs: [{ name: 'current_time', description: 'The time.', inputSchema: { type: 'object' }, readOnly: true }],
  call: async () => ({ text: 'noon', isError: false }),
  viewFiles,
});
const save = (name: string, text: string) =>
  writeFileSync(new URL(`../../testdata/claude-cli/${name}`, import.meta.url), text);

const options = { cwd: dir, env: { PATH: process.env.PATH } };
save('version.txt', execFileSync(claude.path, ['--version'], options).toString());
writeFileSync(join(dir, 'prompt'), '');
const launch = { cliSessionId: randomUUID(), resume: false, model: 'sonnet', systemPrompt: '' };
const cli = spawn(claude.path, launchArguments(launch, join(dir, 'prompt'), 5), options);
const lines = createInterface({ input: cli.stdout })[Symbol.asyncIterator]();

async function exchange(input: object, last: string): Promise<string> {
  cli.stdin.write(`${JSON.stringify(input)}\n`);
  for (let output = ''; ; ) {
    // Paths of the recording machine are left out.
    const event = JSON.parse((await lines.next()).value, (_, value) =>
      typeof value === 'string' && value.startsWith('/') ? undefined : value,
    );
    output += `${JSON.stringify(event)}\n`;
    if (event.type === last) return output;
  }
}

const servers = { hango: { type: 'http', url: bridge.url, headers: { authorization } } };
const request = { subtype: 'mcp_set_servers', servers };
await exchange({ type: 'control_request', request_id: '1', request }, 'control_response');
const scenes = {
  answer: [{ text: ['Hello', ' there.'] }],
  'tool-call': [{ text: 'Looking.', calls: [{ name: 'mcp__hango__current_time' }] }, 'It is noon.'],
  error: [
    { status: 529, error: { type: 'overloaded_error', message: 'Busy' }, headers: { 'x-should-retry': 'false' } },
  ],
};
for (const [name, replies] of Object.entries(scenes)) {
  model.queue(...replies.slice(0, -1));
  model.script(() => replies[replies.length - 1]);
  const prompt = { type: 'user', message: { role: 'user', content: 'hi' }, client_composed: true };
  save(`${name}.jsonl`, await exchange(prompt, 'result'));
}
cli.kill();
await Promise.all([once(cli, 'exit'), model.close(), bridge.close()]);
