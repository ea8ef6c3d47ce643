import { expect, test } from 'vitest';
import { visibleContent } from '../../../src/core/runs/reports/content-rule.ts';
import { showMemories } from '../../../src/features/memory/memories.ts';

test.each([
  ['own', null, 1],
  ['own', 'owner', 1],
  ['own', 'Member', 0],
  ['all', 'Member', 1],
  ['none', null, 0],
] as const)('at level %s, a found memory shared by %s gives %i blocks', (level, shared_by, count) => {
  const shown = showMemories(
    [{ id: '1', text: 'A fact', shared_by, sharerId: shared_by, marks: {}, created_at: new Date() }] as never,
    { userId: 'owner', spaceId: 'owner' } as never,
  );
  const content = [{ type: 'tool_result' as const, call_id: '1', name: 'memory_search', is_error: false, ...shown }];
  expect(visibleContent({ authorId: null, content }, level, 'owner')).toHaveLength(count);
});
