type Scalar = 'string' | 'hex' | 'bool' | 'int' | 'fixed' | 'double';
/** By field number: the name in OTLP's JSON, the type, and whether it repeats. */
type Schema = { [field: number]: [name: string, type: Scalar | Schema, repeated?: true] };

const VALUE: Schema = {
  1: ['stringValue', 'string'],
  2: ['boolValue', 'bool'],
  3: ['intValue', 'int'],
  4: ['doubleValue', 'double'],
};
VALUE[5] = ['arrayValue', { 1: ['values', VALUE, true] }];
const ATTRIBUTES: Schema[number] = ['attributes', { 1: ['key', 'string'], 2: ['value', VALUE] }, true];
const RESOURCE: Schema[number] = ['resource', { 1: ATTRIBUTES }];

const SPAN: Schema = {
  1: ['traceId', 'hex'],
  2: ['spanId', 'hex'],
  4: ['parentSpanId', 'hex'],
  5: ['name', 'string'],
  7: ['startTimeUnixNano', 'fixed'],
  8: ['endTimeUnixNano', 'fixed'],
  9: ATTRIBUTES,
  15: ['status', { 2: ['message', 'string'], 3: ['code', 'int'] }],
};
const NUMBERS: Schema = {
  1: ['dataPoints', { 4: ['asDouble', 'double'], 6: ['asInt', 'fixed'], 7: ATTRIBUTES }, true],
};
const METRIC: Schema = {
  1: ['name', 'string'],
  5: ['gauge', NUMBERS],
  7: ['sum', NUMBERS],
  9: ['histogram', { 1: ['dataPoints', { 4: ['count', 'fixed'], 9: ATTRIBUTES }, true] }],
};

/** The parts of OTLP's export requests that hango uses. */
export const REQUESTS = {
  traces: { 1: ['resourceSpans', { 1: RESOURCE, 2: ['scopeSpans', { 2: ['spans', SPAN, true] }, true] }, true] },
  metrics: {
    1: ['resourceMetrics', { 1: RESOURCE, 2: ['scopeMetrics', { 2: ['metrics', METRIC, true] }, true] }, true],
  },
} satisfies Record<string, Schema>;

const READERS: Record<Exclude<Scalar, 'bool' | 'int'>, (bytes: Buffer) => unknown> = {
  string: (bytes) => new TextDecoder('utf-8', { fatal: true }).decode(bytes),
  hex: (bytes) => bytes.toString('hex'),
  fixed: (bytes) => String(bytes.readBigInt64LE()),
  double: (bytes) => bytes.readDoubleLE(),
};

/** A protobuf message in the shape of OTLP's JSON. Throws on a malformed one. */
export function decodeProtobuf(bytes: Buffer, schema: Schema): Record<string, unknown> {
  const message: Record<string, unknown> = {};
  let at = 0;
  function varint(): number {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
      const byte = bytes.readUInt8(at++);
      value |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return Number(BigInt.asIntN(64, value));
    }
  }
  function payload(wireType: number): Buffer {
    const length = wireType === 2 ? varint() : { 1: 8, 5: 4 }[wireType];
    if (length === undefined || length < 0 || at + length > bytes.length) throw new Error('malformed protobuf');
    at += length;
    return bytes.subarray(at - length, at);
  }
  while (at < bytes.length) {
    const tag = varint();
    const raw = (tag & 7) === 0 ? varint() : payload(tag & 7);
    if (!schema[tag >> 3]) continue;
    const [name, type, repeated] = schema[tag >> 3];
    const value = convert(raw, type);
    message[name] = repeated ? [...((message[name] as unknown[]) ?? []), value] : value;
  }
  return message;
}

function convert(raw: number | Buffer, type: Scalar | Schema): unknown {
  if (typeof raw === 'number') return type === 'bool' ? raw !== 0 : raw;
  if (type === 'bool' || type === 'int') throw new Error('malformed protobuf');
  return typeof type === 'string' ? READERS[type](raw) : decodeProtobuf(raw, type);
}
