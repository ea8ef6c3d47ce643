import { readFileSync } from 'node:fs';

/** The folder that holds package.json. This file lies two folders below it, both in the source and in the build. */
export const PACKAGE_ROOT = new URL('../../', import.meta.url);

export const { version } = JSON.parse(readFileSync(new URL('package.json', PACKAGE_ROOT), 'utf8')) as {
  version: string;
};
