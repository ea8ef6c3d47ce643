import { type Counter, type Histogram, type ObservableGauge, metrics as registry } from '@opentelemetry/api';

/** Every metric, with its attributes. */
export interface Metrics {
  /** `lane` */
  queueDepth: ObservableGauge;
  /** `lane` */
  queueWait: Histogram;
  /** `lane`, `status` */
  runs: Counter;
  /** `lane`, `status` */
  runDuration: Histogram;
  /** `provider`, `model`, `type` */
  tokens: Counter;
  /** `tool`, `status` */
  toolCalls: Counter;
  /** `outcome` */
  telegramDeliveries: Counter;
}

function instruments(): Metrics {
  const meter = registry.getMeter('hango');
  const seconds = { unit: 's', advice: { explicitBucketBoundaries: [0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 15, 60, 300] } };
  return {
    queueDepth: meter.createObservableGauge('hango.queue.depth'),
    queueWait: meter.createHistogram('hango.queue.wait', seconds),
    runs: meter.createCounter('hango.runs'),
    runDuration: meter.createHistogram('hango.run.duration', seconds),
    tokens: meter.createCounter('hango.tokens'),
    toolCalls: meter.createCounter('hango.tool.calls'),
    telegramDeliveries: meter.createCounter('hango.telegram.deliveries'),
  };
}

export const metrics: Metrics = instruments();

/** Instruments that were made before there was a meter provider record nothing, for good. */
export function bindMetrics(): void {
  Object.assign(metrics, instruments());
}
