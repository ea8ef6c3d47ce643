/** The parts of src/, from the top down. A part may import from its own layer and from those below. */
const LAYERS = [
  ['main.ts', 'cli/'],
  ['app/'],
  ['http/', 'telegram/'],
  ['features/'],
  ['runtimes/'],
  ['core/feature.ts', 'core/api.ts'],
  ['core/chat/'],
  ['core/tools/(?!tool.ts)'],
  // The worker hands a runtime its tools, so it needs their contract.
  ['core/runs/', 'core/tools/tool.ts'],
  // A run's end writes the outbox in the same commit.
  ['core/outbox/', 'core/words/'],
  ['core/files/', 'core/sessions/', 'core/usage/', 'core/agents/', 'core/accounts/'],
  ['platform/'],
];

/** A request that is not made by platform/http/client.ts would ignore the proxy. The bridge only listens. */
const HTTP_CLIENTS = '^(node:)?http[s2]?$|(^|/)(undici|node-fetch|axios|got|ky|[a-z]+-proxy-agent)(/|$)';

/** These are built into dist/workers, and installing them too would take the package past 200 MB. */
const BUNDLED = 'node_modules/(docx|mammoth|(read|write)-excel-file)/';

const within = (parts) => `^src/(${parts.join('|')})`;
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });
const keepApart = (name, one, other) => [
  forbid(name, { path: within([one]) }, { path: within([other]) }),
  forbid(name, { path: within([other]) }, { path: within([one]) }),
];

module.exports = {
  forbidden: [
    ...LAYERS.slice(1).map((layer, index) =>
      forbid('imports-point-down', { path: within(layer) }, { path: within(LAYERS.slice(0, index + 1).flat()) }),
    ),
    forbid(
      'features-stay-apart',
      { path: '^src/features/([^/]+)/' },
      { path: '^src/features/', pathNot: '^src/features/$1/' },
    ),
    forbid(
      'features-are-named-once',
      { pathNot: within(['features/', 'app/features.ts']) },
      { path: '^src/features/' },
    ),
    ...keepApart('runtimes-stay-apart', 'runtimes/loop/', 'runtimes/claude-cli/'),
    ...keepApart('edges-stay-apart', 'http/', 'telegram/'),
    forbid(
      'one-http-client',
      { pathNot: within(['platform/http/client.ts', 'runtimes/claude-cli/bridge.ts']) },
      { path: HTTP_CLIENTS, dependencyTypesNot: ['type-only'] },
    ),
    forbid('no-cycles', {}, { circular: true }),
    forbid('every-part-has-a-layer', {}, { path: '^src/', pathNot: within(LAYERS.flat()) }),
    forbid('source-stands-alone', {}, { path: '^(test|bench|scripts)/' }),
    forbid(
      'no-development-packages',
      {},
      { dependencyTypes: ['npm-dev', 'npm-no-pkg'], dependencyTypesNot: ['type-only'], pathNot: ['/@types/', BUNDLED] },
    ),
    forbid('imports-resolve', {}, { couldNotResolve: true }),
  ],
  options: {
    // Type imports count too.
    tsPreCompilationDeps: true,
    doNotFollow: { path: 'node_modules' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
