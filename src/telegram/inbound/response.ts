/** For a status other than 200. Its code is such as `HTTP_401`. */
export function statusError(status: number | undefined): Error {
  return Object.assign(new Error(`the server answered ${status}`), { code: `HTTP_${status}` });
}
