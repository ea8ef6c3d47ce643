import { defineConfig } from 'vitest/config';
import ordinary from '../../vitest.config.ts';

export default defineConfig({
  test: { ...ordinary.test, include: ['test/smoke/signed-in.ts'], testTimeout: 180_000, reporters: 'verbose' },
});
