import type { MessageEntity } from 'grammy/types';
import { Lexer, Marked, type MarkedToken, type Token } from 'marked';

export type Params = ReturnType<typeof JSON.parse>;

export interface Button {
  text: string;
  data?: string;
  url?: string;
}

/** What a person sees of a message, and what it makes Telegram do. */
export interface Content {
  text: string;
  /** The source of a rich message. */
  markdown?: string;
  entities: MessageEntity[];
  buttons: Button[];
  mentions: string[];
  /** The addresses of embedded media and custom emoji. */
  images: string[];
  links: string[];
  /** The LaTeX of each formula. */
  formulas: string[];
  linkPreview: boolean;
}

/** An error answer of the Bot API. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    description: string,
    readonly parameters?: object,
  ) {
    super(description);
  }
}

export function check(condition: unknown, description: string): asserts condition {
  if (!condition) throw new Refusal(400, `Bad Request: ${description}`);
}

export const MENTION = /(?<![\p{L}\p{N}_])@\w{3,32}(?![\p{L}\p{N}_])/gu;
const ADDRESS = /\bhttps?:\/\/\S+|(?<![\w@.-])(?:[a-z0-9-]{1,63}\.){1,8}(?:com|org|net|io|me|vn)\b/gi;
const NAMED: Record<string, string> = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'", nbsp: '\u00a0' };

const blank = (): Content => ({
  text: '',
  entities: [],
  buttons: [],
  mentions: [],
  images: [],
  links: [],
  formulas: [],
  linkPreview: false,
});

function addLink(content: Content, url: string): void {
  (/^tg:/i.test(url) ? content.mentions : content.links).push(url);
}

function detect(content: Content, prose: string): void {
  content.mentions.push(
    ...(prose.replace(/(?<![^\s(])https?:\/\/(?:[a-z\d]+\.)+[a-z]{2,}\/[\w/@-]*/g, '').match(MENTION) ?? []),
  );
  content.links.push(...(prose.match(ADDRESS) ?? []));
}

/** An ordinary message. Stricter than Telegram in one way: entities past the 100th are refused, not ignored. */
export function readPlain(params: Params, mayBeEmpty = false): Content {
  const text: string = params.text ?? '';
  const entities: MessageEntity[] = params.entities ?? [];
  const isBareHtml = params.parse_mode === 'HTML' && !/[<>&]/.test(text);
  check(!params.parse_mode || isBareHtml, 'the stand-in has no parse_mode; send entities');
  check(text.isWellFormed(), 'text must be encoded in UTF-8');
  check(mayBeEmpty || text.trim(), 'message text is empty');
  check(text.length <= 4096, 'message is too long');
  check(entities.length <= 100, 'ENTITIES_TOO_LONG');
  const content = { ...blank(), text, entities };
  let prose = text;
  for (const entity of entities) {
    const { type, offset, length } = entity;
    const end = offset + length;
    check(offset >= 0 && length > 0 && end <= text.length, "can't parse entities: an entity is outside the text");
    check(text.slice(offset, end).isWellFormed(), "can't parse entities: an entity ends in the middle of a symbol");
    if (type === 'code' || type === 'pre') prose = prose.slice(0, offset) + ' '.repeat(length) + prose.slice(end);
    if (type === 'text_mention') content.mentions.push(text.slice(offset, end));
    if (type === 'custom_emoji') content.images.push(entity.custom_emoji_id);
    if (type === 'text_link') {
      check(URL.canParse(entity.url), `entity URL '${entity.url}' is invalid: wrong HTTP URL`);
      addLink(content, entity.url);
    }
    if (type === 'blockquote') {
      const overlapping = entities.filter(
        (it) => it.type === type && it.offset < end && it.offset + it.length > offset,
      );
      check(overlapping.length === 1, "can't parse entities: blockquotes can't be nested");
    }
  }
  detect(content, prose);
  content.linkPreview =
    !params.link_preview_options?.is_disabled && content.links.some((it) => !it.startsWith('mailto:'));
  return content;
}

function decode(text: string): string {
  return text.replace(/&(?:#(\d{1,6})|(\w+));/g, (whole, code, name) =>
    code ? String.fromCodePoint(Number(code)) : (NAMED[name] ?? whole),
  );
}

/** Telegram pairs any two dollar signs that are not escaped, prices included. */
const DOLLARS = /^(\$\$?)((?:\\.|[^\\$])+)\1/;
const WITH_FORMULAS = new Marked({
  gfm: true,
  extensions: [
    {
      name: 'formula',
      level: 'inline',
      start: (source) => source.indexOf('$'),
      tokenizer(source) {
        const [raw, , text] = DOLLARS.exec(source) ?? [];
        return raw ? { type: 'formula', raw, text } : undefined;
      },
    },
  ],
});

/**
 * A rich message: GFM in which HTML is honoured. Its length is taken from the source, the strictest reading. Telegram
 * does not say exactly where it sees a formula, so with `formulas: false` it sees none between dollar signs.
 */
export function readRich(rich: Params, { formulas = true } = {}): Content {
  check(typeof rich?.markdown === 'string' && !rich.html && !rich.blocks, 'the stand-in reads only rich Markdown');
  const markdown: string = rich.markdown;
  check(markdown.isWellFormed(), 'text must be encoded in UTF-8');
  check(markdown.trim(), 'rich message is empty');
  check(markdown.length <= 32_768, 'rich message is too long');
  const content: Content = { ...blank(), markdown };
  let blocks = 0;
  let prose = '';

  function html(source: string): string {
    for (const [, name, attributes, inner] of source.matchAll(/<([a-z][\w-]*)([^<>]*)>([^<]*)/gi)) {
      const attribute = (key: string) => attributes.match(new RegExp(`\\b${key}=["']?([^"'\\s]*)`, 'i'))?.[1];
      const [href, media] = [attribute('href'), attribute('src') ?? attribute('emoji-id')];
      if (/^tg-button$/i.test(name))
        content.buttons.push({ text: inner, data: attribute('data'), url: attribute('url') });
      if (href) addLink(content, href);
      if (media) content.images.push(media);
    }
    const text = decode(source.replace(/<br\s*\/?>/gi, '\n').replace(/<[^<>]*>/g, ''));
    prose += text;
    return text;
  }
  function block(text: string): string {
    blocks++;
    prose += '\n';
    return text.endsWith('\n') ? text : `${text}\n`;
  }
  function show(tokens: Token[], depth: number): string {
    check(depth <= 16, 'rich message is nested too deeply');
    return (tokens as MarkedToken[]).map((token) => showToken(token, depth)).join('');
  }
  function showToken(token: MarkedToken | { type: 'formula'; text: string }, depth: number): string {
    const inner = (tokens: Token[]) => show(tokens, depth + 1);
    switch (token.type) {
      case 'paragraph':
      case 'heading':
      case 'blockquote':
        return block(inner(token.tokens));
      case 'formula':
        content.formulas.push(token.text);
        return token.text;
      case 'code':
        if (token.lang === 'math') content.formulas.push(token.text);
        return block(token.text);
      case 'hr':
        return block('');
      case 'list':
        return block(token.items.map((item) => block(show(item.tokens, depth + 2))).join(''));
      case 'table':
        check(token.header.length <= 20, 'rich message table has too many columns');
        return block(
          [token.header, ...token.rows].map((row) => block(row.map((cell) => inner(cell.tokens)).join('\t'))).join(''),
        );
      case 'strong':
      case 'em':
      case 'del':
        return inner(token.tokens);
      case 'link':
        addLink(content, token.href);
        return inner(token.tokens);
      case 'image':
        content.images.push(token.href);
        return '';
      case 'html':
        return html(token.text);
      case 'codespan':
        prose += ' ';
        return token.text;
      case 'br':
        prose += '\n';
        return '\n';
      case 'escape':
        prose += token.text;
        return token.text;
      case 'text': {
        if (token.tokens) return block(inner(token.tokens));
        // As in all Markdown, a single line break is a space.
        const text = decode(token.raw.replaceAll('\n', ' '));
        prose += text;
        return text;
      }
      default:
        return '';
    }
  }
  const tokens = formulas ? WITH_FORMULAS.lexer(markdown) : new Lexer({ gfm: true }).lex(markdown);
  content.text = show(tokens, 0).trimEnd();
  check(blocks <= 500, 'rich message has too many blocks');
  check(content.images.length <= 50, 'rich message has too many media');
  if (!rich.skip_entity_detection) detect(content, prose);
  return content;
}

export function readKeyboard(markup: Params): Button[] {
  return (markup?.inline_keyboard ?? []).flat().map(({ text, callback_data: data, url }: Params) => {
    check(text?.isWellFormed() && text, 'inline keyboard button text is empty or not encoded in UTF-8');
    check(data !== undefined || url, 'text buttons are unallowed in the inline keyboard');
    check(data === undefined || (data && Buffer.byteLength(data) <= 64), 'BUTTON_DATA_INVALID');
    return { text, data, url };
  });
}
