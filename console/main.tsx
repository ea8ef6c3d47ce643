import { render, type VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../src/platform/errors.ts';
import { call, credential, get, keepCredential, SIGNED_OUT } from './api.ts';
import { useWindowEvent } from './hooks.ts';
import { Field, Form, Problem } from './parts.tsx';
import { Shell } from './shell.tsx';
import type { User } from './types.ts';

const LINK = '#code=';

/** Who is signed in, after redeeming the link that the page was opened with, if any. */
async function identify(): Promise<User | null> {
  if (location.hash.startsWith(LINK)) {
    const code = location.hash.slice(LINK.length);
    history.replaceState(null, '', location.pathname);
    keepCredential(await call('POST', 'sign-in', { code }));
  }
  return credential() && get<User>('me');
}

async function signOut(me: User): Promise<void> {
  const keyId = credential()?.id;
  if (keyId) await call('DELETE', `users/${me.id}/keys/${keyId}`);
  keepCredential(null);
  location.replace(location.pathname);
}

function SignIn({ problem, onSignedIn }: { problem: string | undefined; onSignedIn: (me: User) => void }): VNode {
  async function submit(key: string): Promise<void> {
    keepCredential({ key });
    onSignedIn(await get('me'));
  }
  return (
    <main class="sign-in">
      <img src="console/icon.svg" alt="" width="52" height="52" />
      <h1>Sign in to hango</h1>
      <Problem text={problem} />
      <Form submit="Sign in" onSubmit={(values) => submit(values('key').trim())}>
        <Field title="API key">
          <input name="key" type="password" autocomplete="current-password" pattern="[ -~]+" required autofocus />
        </Field>
      </Form>
      <p class="muted">
        No key? Send <code>/console</code> to the bot in Telegram.
      </p>
    </main>
  );
}

function App(): VNode | null {
  const [{ me, problem }, setState] = useState<{ me?: User | null; problem?: string }>({});
  function start(): void {
    setState({});
    identify().then(
      (me) => setState({ me }),
      (error: unknown) => setState({ me: null, problem: messageOf(error) }),
    );
  }
  useEffect(start, []);
  useWindowEvent('hashchange', () => location.hash.startsWith(LINK) && start());
  // Another tab has signed in or out.
  useWindowEvent('storage', () => location.reload());
  useWindowEvent(SIGNED_OUT, () =>
    setState(({ me }) => ({ me: null, problem: me ? 'You have been signed out.' : undefined })),
  );
  if (me === undefined) return null;
  return me ? (
    <Shell me={me} signOut={() => signOut(me)} />
  ) : (
    <SignIn problem={problem} onSignedIn={(me) => setState({ me })} />
  );
}

render(<App />, document.body);
