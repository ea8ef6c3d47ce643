import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { useAction } from '../hooks.ts';
import { Icon, IconButton } from '../icons.tsx';
import { Problem } from '../parts.tsx';

export interface Draft {
  input: string;
  attachments: { name: string; data: string }[];
}

interface Props {
  ready: boolean;
  onSend: (draft: Draft) => Promise<void>;
  children: ComponentChildren;
}

/** On a touch screen Enter makes a new line, and the keyboard stays away until it is asked for. */
const hasKeyboard = !matchMedia('(pointer: coarse)').matches;

function encode(file: File): Promise<Draft['attachments'][number]> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: (reader.result as string).replace(/^.*,/, '') });
    reader.onerror = () => reject(new Error(`Cannot read ${file.name}. Attach it again.`));
    reader.readAsDataURL(file);
  });
}

export function Composer({ ready, onSend, children }: Props): VNode {
  const [text, setText] = useState('');
  const [files, setFiles] = useState<File[]>([]);
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const sending = useAction();
  const canSend = ready && (text.trim() !== '' || files.length > 0);
  useEffect(() => {
    if (hasKeyboard) box.current?.focus();
  }, []);

  function submit(event: Event): void {
    event.preventDefault();
    if (!canSend) return;
    sending.run(async () => {
      await onSend({ input: text, attachments: await Promise.all(files.map(encode)) });
      // Clears only what was sent, since the person may have typed more during the request.
      setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      setFiles((now) => now.filter((file) => !files.includes(file)));
    });
  }

  function attach(event: Event, added: FileList | null | undefined): void {
    if (!added?.length) return;
    event.preventDefault();
    setFiles([...files, ...added]);
  }

  return (
    <form class="composer" onSubmit={submit} onDrop={(event) => attach(event, event.dataTransfer?.files)}>
      <Problem text={sending.error} />
      {files.map((file) => (
        <button
          type="button"
          class="tag"
          aria-label={`Remove ${file.name}`}
          onClick={() => setFiles(files.filter((other) => other !== file))}
        >
          {file.name}
          <Icon name="close" />
        </button>
      ))}
      <textarea
        ref={box}
        rows={1}
        aria-label="Message"
        placeholder="Write a message"
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
        onPaste={(event) => attach(event, event.clipboardData?.files)}
        onKeyDown={(event) =>
          hasKeyboard && event.key === 'Enter' && !event.shiftKey && !event.isComposing && submit(event)
        }
      />
      <div class="controls">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            attach(event, event.currentTarget.files);
            event.currentTarget.value = '';
          }}
        />
        <IconButton name="clip" label="Attach files" onClick={() => picker.current?.click()} />
        {children}
        <button type="submit" class="round primary" aria-label="Send" disabled={!canSend}>
          <Icon name="send" />
        </button>
      </div>
    </form>
  );
}
