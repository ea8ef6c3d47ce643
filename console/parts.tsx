import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { type Listed, useAction } from './hooks.ts';
import { IconButton } from './icons.tsx';

interface Titled {
  title: string;
  children: ComponentChildren;
}

export function Problem({ text }: { text: string | undefined }): VNode | null {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}

export function Screen({ title, lead, action, children }: Titled & { lead: string; action?: VNode }): VNode {
  return (
    <div class="screen">
      <header>
        <div>
          <h1>{title}</h1>
          <p class="muted">{lead}</p>
        </div>
        {action}
      </header>
      {children}
    </div>
  );
}

export function Field({ title, children }: Titled): VNode {
  return (
    <label class="field">
      <span>{title}</span>
      {children}
    </label>
  );
}

/** A form's values by name. An absent one is empty. */
export type Values = ((name: string) => string) & { all: (name: string) => string[] };

interface FormProps {
  class?: string;
  submit: string;
  onSubmit: (values: Values) => Promise<unknown>;
  onDone?: () => void;
  children: ComponentChildren;
}

/** Resets the form on success. On an error it shows the message, and keeps what was typed. */
export function Form({ submit, onSubmit, onDone, children, class: layout = 'stack' }: FormProps): VNode {
  const action = useAction(onDone);
  return (
    <form
      class={layout}
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        const data = new FormData(form);
        const all = (name: string): string[] => data.getAll(name).filter((value) => typeof value === 'string');
        const values = Object.assign((name: string) => all(name)[0] ?? '', { all });
        action.run(() => onSubmit(values).then(() => form.reset()));
      }}
    >
      {children}
      <button type="submit" class="primary" aria-busy={action.busy}>
        {submit}
      </button>
      <Problem text={action.error} />
    </form>
  );
}

export function Dialog({ title, onClose, children }: Titled & { onClose: () => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing the dialog returns the focus to where it was. Unmounting alone would lose it.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
      <IconButton name="close" label="Close" onClick={onClose} />
    </dialog>
  );
}

export function More({ of }: { of: Listed<unknown> }): VNode | null {
  return of.value?.next_cursor ? (
    <button type="button" class="quiet" onClick={of.more}>
      Show more
    </button>
  ) : null;
}

interface RowsProps<Item> {
  of: Listed<Item>;
  empty: string;
  children: (item: Item) => ComponentChildren;
}

export function Rows<Item extends { id: string }>({ of, empty, children }: RowsProps<Item>): VNode {
  return (
    <>
      <Problem text={of.error} />
      {of.value && (
        <ul class="card rows">
          {of.value.data.map((item) => (
            <li key={item.id}>{children(item)}</li>
          ))}
          {of.value.data.length === 0 && <li class="muted">{empty}</li>}
        </ul>
      )}
      <More of={of} />
    </>
  );
}

export function Row({ title, children }: Titled): VNode {
  return (
    <div class="grow">
      <p class="verbatim">{title}</p>
      <small>{children}</small>
    </div>
  );
}
