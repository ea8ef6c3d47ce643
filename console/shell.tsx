import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { Chat } from './chat/chat.tsx';
import { useAction, useList, useWindowEvent } from './hooks.ts';
import { Icon, IconButton, type IconName } from './icons.tsx';
import { Activity } from './pages/activity.tsx';
import { Agents } from './pages/agents.tsx';
import { Memory } from './pages/memory.tsx';
import { People } from './pages/people.tsx';
import { Reminders } from './pages/reminders.tsx';
import { Spending } from './pages/usage.tsx';
import { More, Problem } from './parts.tsx';
import type { Session, User } from './types.ts';

const PAGES: { name: IconName; title: string; View: (props: { me: User }) => VNode; forAdmin?: true }[] = [
  { name: 'memory', title: 'Memory', View: Memory },
  { name: 'reminders', title: 'Reminders', View: Reminders },
  { name: 'usage', title: 'Usage', View: Spending },
  { name: 'people', title: 'People', View: People, forAdmin: true },
  { name: 'agents', title: 'Agents', View: Agents, forAdmin: true },
  { name: 'activity', title: 'Live runs', View: Activity, forAdmin: true },
];

export function Shell({ me, signOut }: { me: User; signOut: () => Promise<void> }): VNode {
  const [route, setRoute] = useState(location.hash);
  const [menuOpen, setMenuOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  const sessions = useList<Session>('sessions');
  const leaving = useAction();
  useWindowEvent('hashchange', () => {
    main.current?.focus();
    setRoute(location.hash);
  });

  const pages = PAGES.filter(({ forAdmin }) => !forAdmin || me.role === 'admin');
  const page = pages.find(({ name }) => route === `#/${name}`);
  const sessionId = /^#\/chat\/([\da-f-]+)$/.exec(route)?.[1];
  const link = (href: string): { href: string; 'aria-current': 'page' | false; onClick: () => void } => ({
    href,
    'aria-current': href === route && 'page',
    onClick: () => setMenuOpen(false),
  });

  return (
    <div class={menuOpen ? 'shell menu-open' : 'shell'} onKeyDown={({ key }) => key === 'Escape' && setMenuOpen(false)}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <header class="brand">
        <img src="console/icon.svg" alt="" width="26" height="26" />
        <b class="grow">hango</b>
        <button
          type="button"
          class="round"
          aria-label="Menu"
          aria-expanded={menuOpen}
          onClick={() => setMenuOpen(!menuOpen)}
        >
          <Icon name={menuOpen ? 'close' : 'menu'} />
        </button>
      </header>
      <nav aria-label="Main">
        <a {...link('#/')} class="new">
          <Icon name="plus" />
          New chat
        </a>
        {pages.map(({ name, title }) => (
          <a key={name} {...link(`#/${name}`)}>
            <Icon name={name} />
            {title}
          </a>
        ))}
        <h2>Conversations</h2>
        <div class="conversations">
          {sessions.value?.data.map(({ id, title }) => (
            <a key={id} {...link(`#/chat/${id}`)}>
              {title ?? 'New conversation'}
            </a>
          ))}
          <More of={sessions} />
        </div>
        <Problem text={leaving.error ?? sessions.error} />
        <footer>
          <span class="grow">{me.name}</span>
          <IconButton name="leave" label="Sign out" onClick={() => leaving.run(signOut)} />
        </footer>
      </nav>
      <main ref={main} tabIndex={-1}>
        {page ? (
          <page.View me={me} />
        ) : (
          <Chat
            key={sessionId}
            sessionId={sessionId}
            defaultAgentId={me.default_agent_id ?? null}
            onChange={sessions.reload}
          />
        )}
      </main>
    </div>
  );
}
