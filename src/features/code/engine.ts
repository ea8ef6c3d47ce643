import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { runInNewContext } from 'node:vm';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from 'quickjs-emscripten-core';
import { truncate } from '../../platform/text/text.ts';
import { type Hooks, installGlobals } from './globals.ts';
import type { Host } from './host.ts';
import { inspect } from './inspect.ts';

// Runs code in QuickJS. Each run has a WebAssembly instance of its own, which is dropped whole, so no handle that is
// made once per run needs to be disposed of, and a run can be cut off at any point.

/** As much of WebAssembly as is used here, since Node's types leave it out. */
declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { grow(pages: number): number };
  compile(bytes: Buffer): Promise<object>;
};

const MEMORY_MB = 256;
const PAGES_PER_MB = 16;
/** Enough for about 1,300 nested calls. With twice as much, Node's own stack runs out first. */
const STACK_BYTES = 256 * 1024;
/** QuickJS's JS_EVAL_FLAG_ASYNC: a script may use `await`, and gives a promise of `{ value }`, its last expression. */
const ASYNC_SCRIPT = 1 << 7;
const LONGEST_MESSAGE = 1000;

const OUT_OF_MEMORY = `The code was stopped at its limit of ${MEMORY_MB} MB of memory. Hold less data at a time.`;
const TOO_DEEP = 'Its calls or data nest too deeply. Look for endless recursion, or use a loop.';
const ONLY_JAVASCRIPT =
  'This is plain JavaScript with console.log, files and saveFile. There are no modules, network, file system, timers or Intl (toLocaleString works).';
const MISSING_GLOBAL =
  /'(require|module|exports|process|fs|Buffer|fetch|XMLHttpRequest|URL\w*|Intl|set[A-Z]\w+|window|document|crypto|Text\w+coder|atob|btoa|structuredClone|performance)' is not defined|could not load module/;

/** Compiled code holds no state, so the runs of a process share it. Compiling it is most of a short run's work. */
let compiled: Promise<object> | undefined;

/** Resolves to what went wrong, in words for the model, or to nothing if the code has succeeded. */
export async function execute(code: string, host: Host, timeLimitMs: number): Promise<string | undefined> {
  const context = await newContext(host);
  let failure: string | undefined;
  try {
    // Node's timeout stops WebAssembly wherever it is. QuickJS's interrupt is not polled within a slow built-in
    // function, and code can swallow it, since an async function turns it into a rejected promise.
    const start = (): unknown => (failure = evaluate(context, code, host));
    runInNewContext('start()', { start }, { timeout: timeLimitMs });
  } catch (error) {
    // The timeout's error is made in the new context, so it is no instance of this one's `Error`.
    if ((error as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT')
      host.stop(`The code was stopped at its limit of ${timeLimitMs / 1000} s. Look for an endless loop, or do less.`);
    // Some of QuickJS's recursion uses up Node's stack before its own.
    else if (error instanceof RangeError) host.stop(`The code was stopped by a stack overflow. ${TOO_DEEP}`);
    else if (!host.stopped) throw error;
  }
  return host.stopped ?? failure;
}

async function newContext(host: Host): Promise<QuickJSContext> {
  // QuickJS's own limit on memory does not hold. This memory has its full size from the start, which costs nothing
  // until it is used, so a request to grow it means that it is full.
  const wasmMemory = new WebAssembly.Memory({ initial: MEMORY_MB * PAGES_PER_MB, maximum: MEMORY_MB * PAGES_PER_MB });
  wasmMemory.grow = (): never => {
    host.stop(OUT_OF_MEMORY);
    throw new RangeError(OUT_OF_MEMORY);
  };
  // The package's types describe its CommonJS build, whose default export lies one level deeper.
  const build = (await import('@jitl/quickjs-wasmfile-release-sync')).default as unknown as QuickJSSyncVariant;
  const wasmModule = await (compiled ??= compile());
  const quickJs = await newQuickJSWASMModuleFromVariant(newVariant(build, { wasmMemory, wasmModule }));
  return quickJs
    .newRuntime({ maxStackSizeBytes: STACK_BYTES, interruptHandler: () => Boolean(host.stopped) })
    .newContext();
}

async function compile(): Promise<object> {
  const path = createRequire(import.meta.url).resolve('@jitl/quickjs-wasmfile-release-sync/wasm');
  return WebAssembly.compile(await readFile(path));
}

function evaluate(context: QuickJSContext, code: string, host: Host): string | undefined {
  const askHost = context.newFunction('askHost', (json) => context.newString(host.answer(context.getString(json))));
  const install = context.evalCode(
    `(askHost) => (${installGlobals.toString()})(askHost, ${inspect.toString()})`,
    'globals',
    0,
  );
  const hooks = context.callFunction(install.unwrap(), context.undefined, askHost).unwrap();
  const call = (hook: keyof Hooks, value: QuickJSHandle): ReturnType<QuickJSContext['callMethod']> =>
    context.callMethod(hooks, hook, [value]);

  function explain(error: QuickJSHandle): string {
    const described = call('describeError', error);
    if (described.error) return 'The code threw a value that cannot be printed.';
    const [message, stack] = JSON.parse(context.getString(described.value)) as [string, string];
    return explained(message, stack, code);
  }

  let script = context.evalCode(code, 'code', ASYNC_SCRIPT);
  // The wrapper starts on the code's first line, so that lines keep their numbers.
  if (script.error && explain(script.error).includes('return not in a function'))
    script = context.evalCode(`(async () => {${code}\n})()`, 'code', ASYNC_SCRIPT);
  if (script.error) return explain(script.error);
  context.runtime.executePendingJobs();
  if (host.stopped) return host.stopped;

  // The last expression may be a promise too, as it is in code that ends with `main()`.
  let state = context.getPromiseState(script.value);
  if (state.type === 'fulfilled') state = context.getPromiseState(context.getProp(state.value, 'value'));
  if (state.type === 'pending') return 'The code waits for a promise that nothing will ever resolve.';
  const error = state.type === 'rejected' ? state.error : !host.output && call('printValue', state.value).error;
  return error ? explain(error) : undefined;
}

/** An error's message, the line of the code that it came from, and advice if the message alone would puzzle. */
function explained(message: string, stack: string, code: string): string {
  if (message === 'InternalError: out of memory') return OUT_OF_MEMORY;
  const number = /\bcode:(\d+)/.exec(stack)?.[1];
  const line = code.split('\n')[Number(number) - 1]?.trim() ?? '';
  const parts = [truncate(message, LONGEST_MESSAGE)];
  if (number) parts.push(`Line ${number}: ${truncate(line, 160)}`);
  if (message.endsWith('Error: stack overflow')) parts.push(TOO_DEEP);
  const isModuleSyntax = message.startsWith('SyntaxError') && /^(import|export)\b/.test(line);
  if (isModuleSyntax || MISSING_GLOBAL.test(message)) parts.push(ONLY_JAVASCRIPT);
  return parts.join('\n');
}
