import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../src/platform/errors.ts';
import { list } from './api.ts';
import type { Page } from './types.ts';

export interface Loaded<Value> {
  value?: Value;
  error?: string;
  reload: () => void;
}

export interface Action {
  busy: boolean;
  error?: string;
  /** Does nothing while an earlier `work` is still running. */
  run: (work: () => Promise<unknown>) => void;
}

export type Listed<Item> = Loaded<Page<Item>> & { more: () => void };

/** Loads again when `inputs` change. The previous value stays during the load, and if it fails. */
export function useLoad<Value>(load: () => Promise<Value>, inputs: unknown[] = []): Loaded<Value> {
  const [state, setState] = useState<{ value?: Value; error?: string }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let wanted = true;
    load().then(
      (value) => wanted && setState({ value }),
      (error: unknown) => wanted && setState(({ value }) => ({ value, error: messageOf(error) })),
    );
    return () => {
      wanted = false;
    };
  }, [round, ...inputs]);
  return { ...state, reload: () => setRound((last) => last + 1) };
}

const PAGE = 50;

export function useList<Item>(path: string): Listed<Item> {
  const [count, setCount] = useState(PAGE);
  return { ...useLoad(() => list<Item>(path, count), [path, count]), more: () => setCount(count + PAGE) };
}

export function useAction(onDone?: () => void): Action {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const working = useRef(false);
  async function attempt(work: () => Promise<unknown>): Promise<void> {
    working.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
      onDone?.();
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
    }
    working.current = false;
  }
  return { ...state, run: (work) => void (working.current || attempt(work)) };
}

export function useWindowEvent(type: string, listener: () => void): void {
  useEffect(() => {
    addEventListener(type, listener);
    return () => removeEventListener(type, listener);
  }, [type]);
}
