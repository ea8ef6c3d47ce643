// How a JSON body carries a file. The server and the worker that parses large bodies both decode with these.

/** Undefined if the text is not base64. */
export function decodeBase64(text: string): Buffer | undefined {
  return /[^\w+/=\s-]/.test(text) ? undefined : Buffer.from(text, 'base64');
}

/** Undefined if the text is not a `data:` URL in base64. */
export function decodeDataUrl(text: string): Buffer | undefined {
  const [prefix] = /^data:[^,]{0,200};base64,/.exec(text) ?? [];
  return prefix ? Buffer.from(text.slice(prefix.length), 'base64') : undefined;
}
