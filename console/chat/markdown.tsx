import type { MarkedToken, Token, Tokens } from 'marked';
import { type ComponentChildren, h, type VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { lex } from '../../src/platform/text/markdown.ts';

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', '#39': "'", nbsp: '\u00a0' };

/** A model's text as elements. HTML in it stays text, and an image becomes a link, so nothing is ever fetched. */
export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => <div class="markdown">{nodes(lex(text))}</div>, [text]);
}

function nodes(tokens: Token[]): ComponentChildren[] {
  return (tokens as MarkedToken[]).map(node);
}

function node(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case 'space':
      return null;
    case 'paragraph':
      return <p>{nodes(token.tokens)}</p>;
    case 'heading':
      return h(`h${Math.min(token.depth + 1, 6)}`, null, nodes(token.tokens));
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, null, nodes(token.tokens));
    case 'br':
    case 'hr':
      return h(token.type, null);
    case 'code':
      return (
        <pre>
          <code>{token.text}</code>
        </pre>
      );
    case 'codespan':
      return <code>{token.text}</code>;
    case 'list':
      return token.ordered ? <ol start={Number(token.start)}>{nodes(token.items)}</ol> : <ul>{nodes(token.items)}</ul>;
    case 'list_item':
      return <li>{nodes(token.tokens)}</li>;
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'table':
      return table(token);
    case 'link':
      return link(token.href, nodes(token.tokens));
    case 'image':
      return link(token.href, `Image: ${token.text || token.href}`);
    case 'escape':
      return token.text;
    case 'text':
      return token.tokens
        ? nodes(token.tokens)
        : token.text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (raw, name: string) => ENTITIES[name] ?? raw);
    default:
      return token.raw;
  }
}

function link(href: string, label: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return label;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): VNode {
  const row = (cells: Tokens.TableCell[]): VNode => (
    <tr>{cells.map(({ header, align, tokens }) => h(header ? 'th' : 'td', { class: align }, nodes(tokens)))}</tr>
  );
  return (
    <div class="scrolls">
      <table>
        <thead>{row(header)}</thead>
        <tbody>{rows.map(row)}</tbody>
      </table>
    </div>
  );
}
