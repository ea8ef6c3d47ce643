// Replays testdata/claude-cli and misbehaves as the real CLI cannot be made to. A word in the prompt picks how.
import { spawn } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [notesFile, fault, ...args] = process.argv.slice(2);
const fixture = (name) => readFileSync(new URL(`../../testdata/claude-cli/${name}`, import.meta.url), 'utf8');
const note = (fields) => appendFileSync(notesFile, `${JSON.stringify({ pid: process.pid, ...fields })}\n`);
const write = (text) => process.stdout.write(text);
const answer = fixture('answer.jsonl');
const opening = answer.slice(0, answer.indexOf('\n', answer.indexOf('text_delta')) + 1);

function refuseToDie() {
  process.on('SIGTERM', () => note({ ignored: 'SIGTERM' }));
  setTimeout(() => process.exit(), 30_000);
  note({ child: spawn('sleep', ['30'], { detached: true, stdio: 'ignore' }).pid });
}

const scenes = {
  answer: () => write(answer),
  error: () => write(fixture('error.jsonl')),
  'tool-call': () => write(fixture('tool-call.jsonl')),
  hang: () => write(opening),
  stubborn: () => [refuseToDie(), write(opening)],
  linger: () => [refuseToDie(), write(answer)],
  garbage: () => write(`not json\n{"type":"novelty"}\n{"type":"assistant"}\n[]\n${answer}`),
  'empty-result': () => write(answer.replace('"result":"Hello there."', '"result":""')),
  toolless: () => write(answer.replace('"status":"connected"', '"status":"failed"')),
  'api-key': () => write(answer.replace('"apiKeySource":"none"', '"apiKeySource":"ANTHROPIC_API_KEY"')),
  crash: () => process.stderr.write(`${'x'.repeat(20_000)} ${authorization} boom`, () => process.exit(3)),
};

let authorization;
if (args.includes('--version')) write(fault === 'old' ? '2.1.320 (Claude Code)\n' : fixture('version.txt'));
else {
  for await (const line of createInterface({ input: process.stdin })) {
    const { message, request, request_id } = JSON.parse(line);
    const reply = (response) =>
      write(
        `${JSON.stringify({ type: 'control_response', response: { subtype: 'success', request_id, response } })}\n`,
      );
    if (message) {
      note({ args, prompt: message.content.map(({ text }) => text).join('\n') });
      const words = message.content.flatMap(({ text }) => text.split(/\s/));
      (scenes[words.findLast((word) => word in scenes)] ?? scenes.answer)();
    } else if (request.subtype === 'initialize') {
      reply({ account: { tokenSource: 'CLAUDE_CODE_OAUTH_TOKEN', apiProvider: 'firstParty' } });
    } else if (request.subtype === 'mcp_set_servers') {
      const { url, headers, timeout } = request.servers.hango;
      authorization = headers.Authorization;
      note({ url, authorization, timeout });
      reply({ errors: fault === 'no-bridge' ? { hango: 'refused' } : {} });
    }
  }
}
