import type { Config } from './config/config.ts';

/** The result of one of `hango doctor`'s checks. */
export interface Finding {
  status: 'ok' | 'off' | 'failed';
  /** For a failure, it names the fix. It never holds a secret. */
  message: string;
}

export const ok = (message: string): Finding => ({ status: 'ok', message });
export const off = (message: string): Finding => ({ status: 'off', message });
export const failed = (message: string): Finding => ({ status: 'failed', message });

export type Check = (config: Config) => Finding | Promise<Finding>;
