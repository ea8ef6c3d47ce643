import { execFileSync } from 'node:child_process';
import { type BrowserContextOptions, chromium } from 'playwright-core';

export type Browser = Awaited<ReturnType<typeof startBrowser>>;

const OFFLINE = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-domain-reliability',
  '--disable-sync',
  '--no-pings',
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

/** Chromium from PATH. `faults` collects policy violations, script errors and requests that leave `origin`. */
export async function startBrowser(origin: string) {
  const find = 'command -v chromium || { echo "Install Chromium, with chromium on PATH." >&2; exit 1; }';
  const executablePath = execFileSync('sh', ['-c', find], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: OFFLINE });
  const faults: string[] = [];
  return {
    faults,
    /** A page with storage of its own. */
    async open(options: BrowserContextOptions = {}) {
      const page = await browser.newPage({ reducedMotion: 'reduce', locale: 'en-GB', ...options });
      page.setDefaultTimeout(10_000);
      page.on('request', (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));
      page.on('pageerror', (error) => faults.push(String(error)));
      page.on('console', (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
      page.on('dialog', (dialog) => {
        if (dialog.type() !== 'confirm') faults.push(`dialog: ${dialog.message()}`);
        return dialog.accept();
      });
      return page;
    },
    close: () => browser.close(),
  };
}
