import type { VNode } from 'preact';

const PATHS = {
  plus: 'M12 5v14M5 12h14',
  menu: 'M4 7h16M4 12h16M4 17h16',
  close: 'M6 6l12 12M18 6L6 18',
  send: 'M12 19V5M6 11l6-6 6 6',
  stop: 'M5 5h14v14H5z',
  clip: 'M20 12l-7.5 7.5a5.3 5.3 0 0 1-7.5-7.5l8-8a3.5 3.5 0 0 1 5 5l-8 8a1.8 1.8 0 0 1-2.5-2.5L15 7',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  leave: 'M10 4H5v16h5M10 12h10M16 8l4 4-4 4',
  memory: 'M6 4h12v16l-6-4-6 4z',
  reminders: 'M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zM10 21h4',
  usage: 'M5 20v-7M12 20V4M19 20V9',
  people: 'M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4 21c1-7 15-7 16 0',
  agents: 'M12 3l2.5 6.5L21 12l-6.5 2.5L12 21l-2.5-6.5L3 12l6.5-2.5z',
  activity: 'M3 12h4l3-7 4 14 3-7h4',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function IconButton({ name, label, onClick }: { name: IconName; label: string; onClick: () => void }): VNode {
  return (
    <button type="button" class="round" aria-label={label} title={label} onClick={onClick}>
      <Icon name={name} />
    </button>
  );
}
