import type { Message, MessageOrigin, User } from 'grammy/types';

/** All that a message says in words, including what Telegram shows as a card or hides behind a link. */
export function textOf(message: Message): string {
  const { rich_message: rich, location, venue, contact, poll, checklist } = message;
  if (rich) return flatten(rich);
  if (location) {
    const parts = [venue?.title, venue?.address, `latitude ${location.latitude}, longitude ${location.longitude}`];
    return `Location: ${parts.filter(Boolean).join(', ')}`;
  }
  if (contact) return `Contact: ${nameOf(contact)}, ${contact.phone_number}`;
  if (poll) return list(`Poll: ${poll.question}`, poll.options);
  if (checklist) return list(`Checklist: ${checklist.title}`, checklist.tasks);
  return withLinks(message);
}

function list(title: string, items: { text: string }[]): string {
  return [title, ...items.map(({ text }) => `- ${text}`)].join('\n');
}

function withLinks(message: Message): string {
  const text = message.text ?? message.caption ?? '';
  let result = '';
  let done = 0;
  for (const entity of message.entities ?? message.caption_entities ?? []) {
    if (entity.type !== 'text_link') continue;
    const end = entity.offset + entity.length;
    result += `${text.slice(done, end)} (${entity.url})`;
    done = end;
  }
  return result + text.slice(done);
}

/** The fields of rich blocks and spans that hold words, in reading order, with what separates their elements. */
const RICH_FIELDS = {
  summary: '',
  text: '',
  expression: '',
  alternative_text: '',
  blocks: '\n',
  items: '\n',
  cells: '\n',
  caption: '',
  url: '',
};

function flatten(node: unknown, separator = ''): string {
  if (typeof node === 'string') return node;
  // Only a table has lists within a list of lines.
  if (Array.isArray(node)) return node.map((child) => flatten(child, separator && ' | ')).join(separator);
  if (typeof node !== 'object' || node === null) return '';
  const fields = Object.entries(RICH_FIELDS).map(([key, between]) => flatten(Reflect.get(node, key), between));
  return fields.filter(Boolean).join(' ');
}

export function nameOf({ first_name, last_name }: Pick<User, 'first_name' | 'last_name'>): string {
  return last_name ? `${first_name} ${last_name}` : first_name;
}

export function authorOf(origin: MessageOrigin): string {
  if (origin.type === 'user') return nameOf(origin.sender_user);
  if (origin.type === 'hidden_user') return origin.sender_user_name;
  return (origin.type === 'chat' ? origin.sender_chat : origin.chat).title ?? 'a chat';
}
