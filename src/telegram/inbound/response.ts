import type { Dispatcher } from 'undici';

/** The body of a success. Any other status is thrown as an error whose code is such as `HTTP_401`. */
export async function bodyOf({ statusCode, body }: Dispatcher.ResponseData): Promise<Buffer> {
  if (statusCode === 200) return Buffer.from(await body.arrayBuffer());
  await body.dump();
  throw Object.assign(new Error(`the server answered ${statusCode}`), { code: `HTTP_${statusCode}` });
}
