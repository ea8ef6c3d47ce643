import type { Config } from './config/config.ts';

export interface Finding {
  status: 'ok' | 'off' | 'failed';
  /** A failure's names the fix. None holds a secret. */
  message: string;
}

export const ok = (message: string): Finding => ({ status: 'ok', message });
export const off = (message: string): Finding => ({ status: 'off', message });
export const failed = (message: string): Finding => ({ status: 'failed', message });

export type Check = (config: Config) => Finding | Promise<Finding>;
