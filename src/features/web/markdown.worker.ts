import { Readability } from '@mozilla/readability';
import { parseHTML } from 'linkedom';
import Turndown from 'turndown';

/** As much of the DOM as is used here. */
interface Element {
  innerHTML: string;
  textContent: string;
  getAttribute(name: string): string | null;
  setAttribute(name: string, value: string): void;
  removeAttribute(name: string): void;
  remove(): void;
  querySelector(selector: string): Element | null;
  querySelectorAll(selector: string): Element[];
}

/** A page's main content as Markdown. */
export default function toMarkdown({ html, url }: { html: string; url: string }): string {
  const turndown = new Turndown({ headingStyle: 'atx', codeBlockStyle: 'fenced' });
  // HTML may leave these tags out, and linkedom does not supply them.
  const whole = /<html[\s>]/i.test(html) && /<body[\s>]/i.test(html);
  const { document } = parseHTML(
    whole ? html : `<html><body>${html.replace(/<\/?(html|head|body)\b[^<>]*>/gi, '')}</body></html>`,
  ) as unknown as { document: Element };
  const title = document.querySelector('title')?.textContent.replace(/\s+/g, ' ').trim();
  const base = URL.parse(document.querySelector('base')?.getAttribute('href') ?? '', url)?.href ?? url;
  for (const link of document.querySelectorAll('a[href]')) {
    const target = URL.parse(link.getAttribute('href') ?? '', base);
    if (target && /^(https?|mailto|tel):$/.test(target.protocol)) link.setAttribute('href', target.href);
    else link.removeAttribute('href');
  }
  for (const unseen of document.querySelectorAll('title, script, style, template, svg, img')) unseen.remove();

  // Keeps each row of a table on one line.
  turndown.addRule('cell', {
    filter: ['th', 'td'],
    replacement(content: string): string {
      return `${content.trim()} | `;
    },
  });
  const article = new Readability(document).parse();
  const markdown = turndown.turndown(article?.content ?? '');
  return title && markdown ? `# ${title}\n\n${markdown}` : markdown;
}
