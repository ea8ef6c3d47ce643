import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, send } from '../api.ts';
import { useAction } from '../hooks.ts';
import { Icon } from '../icons.tsx';
import { Form, Problem } from '../parts.tsx';
import type { Question, SentFile } from '../types.ts';
import { Markdown } from './markdown.tsx';
import type { CallEntry, Entry } from './transcript.ts';

export function EntryView({ entry }: { entry: Entry }): VNode {
  switch (entry.kind) {
    case 'prompt':
      return (
        <div class="prompt">
          {entry.files.map((name) => (
            <span class="tag">
              <Icon name="clip" />
              {name}
            </span>
          ))}
          <p class="verbatim">{entry.text}</p>
        </div>
      );
    case 'call':
      return <CallView entry={entry} />;
    case 'file':
      return <Download file={entry.file} />;
    case 'text':
      return <Markdown text={entry.text} />;
    case 'notice':
      return <p class="notice">{entry.text}</p>;
    case 'failure':
      return <Problem text={entry.text} />;
    case 'summary':
      return <p class="notice">From here on, the model remembers the conversation above as a summary.</p>;
  }
}

/** A link cannot carry the key, so the file is fetched and then saved. */
function Download({ file: { id, name } }: { file: SentFile }): VNode {
  const action = useAction();
  async function save(): Promise<void> {
    const response = await send(`files/${id}/content`, {});
    // Without a type of its own, the copy cannot be opened as a page of this origin.
    const href = URL.createObjectURL(new Blob([await response.blob()], { type: 'application/octet-stream' }));
    Object.assign(document.createElement('a'), { href, download: name }).click();
    URL.revokeObjectURL(href);
  }
  return (
    <div>
      <button type="button" disabled={action.busy} onClick={() => action.run(save)}>
        <Icon name="clip" />
        {name}
      </button>
      <Problem text={action.error} />
    </div>
  );
}

function CallView({ entry: { name, input, result, steps } }: { entry: CallEntry }): VNode {
  const state = result ? (result.is_error ? 'failed' : 'succeeded') : 'running';
  const gist = Object.values(input ?? {}).find((value): value is string => typeof value === 'string');
  return (
    <div class="call">
      <details>
        <summary>
          <span class={`dot ${state}`} role="img" aria-label={state} />
          <b>{name}</b>
          <span class="gist">{gist?.slice(0, 200)}</span>
          {state === 'failed' && (
            <span class="tag" aria-hidden="true">
              failed
            </span>
          )}
        </summary>
        <pre>{JSON.stringify(input, null, 2)}</pre>
        {result && <pre>{result.text}</pre>}
      </details>
      {result?.diff && <Diff text={result.diff} />}
      {steps && (
        <div class="steps" role="group" aria-label="Subagent">
          {steps.map((step) => (
            <CallView key={step.id} entry={step} />
          ))}
        </div>
      )}
    </div>
  );
}

function Diff({ text }: { text: string }): VNode {
  const lines = text.trimEnd().split('\n');
  const firstHunk = lines.findIndex((line) => line.startsWith('@@'));
  return (
    <pre class="diff">
      {lines.slice(Math.max(firstHunk, 0)).map((line) => {
        if (line.startsWith('+')) return <ins>{line}</ins>;
        return line.startsWith('-') ? (
          <del>{line}</del>
        ) : (
          <span class={line.startsWith('@@') ? 'muted' : ''}>{line}</span>
        );
      })}
    </pre>
  );
}

const APPROVAL_LABELS: Record<string, string> = { yes: 'Allow', no: 'Refuse', always: 'Always allow' };

export function QuestionView({ runId, question }: { runId: string; question: Question }): VNode {
  const { id, text, approval } = question;
  const choosing = useAction();
  const [isAnswered, setIsAnswered] = useState(false);
  async function answer(answer: string): Promise<void> {
    await call('POST', `runs/${runId}/answer`, { answer, question_id: id });
    setIsAnswered(true);
  }
  if (isAnswered) return <p class="notice">Answered.</p>;
  const choices = question.choices.map((choice) => [choice, (approval && APPROVAL_LABELS[choice]) || choice] as const);
  return (
    <section class="card question stack" aria-label={approval ? 'Approval' : 'Question'}>
      <p class="verbatim">
        <b>{approval ? 'Allow this?' : text}</b>
      </p>
      {approval && <pre>{text}</pre>}
      <div class="inline">
        {choices.map(([value, label]) => (
          <button type="button" onClick={() => choosing.run(() => answer(value))}>
            {label}
          </button>
        ))}
      </div>
      <Problem text={choosing.error} />
      <Form class="inline" submit="Answer" onSubmit={(values) => answer(values('answer'))}>
        <input
          class="grow"
          name="answer"
          aria-label="Your answer"
          placeholder="In your own words"
          autocomplete="off"
          required
        />
      </Form>
    </section>
  );
}
