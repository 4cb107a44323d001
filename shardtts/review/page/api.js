// Requests to the server. Addresses are relative to the page's, which has the token in it.

/** The server has understood the request, and says why it cannot do it. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get isOutdated() {
    return this.status === 409;
  }
}

const GONE =
  "The server does not answer. If it has stopped, start it again and open its new address in this tab. " +
  "What you have changed is kept.";

export const address = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

export const get = (path, query) => ask(address(path, query));

export function post(path, body = null, query = {}) {
  const headers = { "Content-Type": "application/json" };
  return ask(address(path, query), { method: "POST", headers, body: JSON.stringify(body) });
}

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => null);
  const isJson = response?.headers.get("Content-Type") === "application/json";
  // A server that was started again has another token.
  if (!response || (response.status === 403 && !isJson)) throw new Error(GONE);
  if (response.ok) return response.json();
  const message = isJson ? (await response.json()).error : `The server answered: ${response.statusText}`;
  throw new Refusal(message, response.status);
}

/** For requests of which only the last counts: the promises of earlier ones give null. */
export function onlyLatest() {
  let latest;
  return async (promise) => {
    latest = promise;
    const answer = await promise;
    return latest === promise ? answer : null;
  };
}
