import { type Counter, metrics } from '@opentelemetry/api';

/** Looks the instrument up at each use, because one that is made before telemetry has started records nothing. */
function instrument(name: string, create: 'createCounter' | 'createUpDownCounter'): Pick<Counter, 'add'> {
  return { add: (value, attributes) => metrics.getMeter('hango')[create](name).add(value, attributes) };
}

export const cliMetrics = {
  processes: instrument('hango.claudecli.processes', 'createUpDownCounter'),
  /** `outcome` */
  exits: instrument('hango.claudecli.exits', 'createCounter'),
  /** `tool`, `status` */
  bridgeCalls: instrument('hango.claudecli.bridge_calls', 'createCounter'),
  unauthorized: instrument('hango.claudecli.unauthorized', 'createCounter'),
  parseErrors: instrument('hango.claudecli.stream_parse_errors', 'createCounter'),
};
