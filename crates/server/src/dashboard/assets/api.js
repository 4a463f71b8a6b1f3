const KEY = "paidup-key";

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Keeps the key for this tab only. */
export function setKey(key) {
  sessionStorage.setItem(KEY, key);
}

async function send(path, query, options = {}) {
  const given = Object.entries(query ?? {}).filter(([, value]) => value);
  const key = sessionStorage.getItem(KEY);
  const headers = { ...options.headers, ...(key && { "x-paidup-key": key }) };
  // Relative, so that the dashboard also works under another server's path prefix.
  const url = `v1/${path}?${new URLSearchParams(given)}`;
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new ApiError(0, "The paidup server did not answer. Is it still running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? `The server answered ${response.status}.`);
}

export async function get(path, query) {
  return (await send(path, query)).json();
}

export async function post(path, body) {
  const headers = { "content-type": "application/json" };
  return (await send(path, null, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** A plain link could not carry the key. */
export async function download(path, query, filename) {
  const url = URL.createObjectURL(await (await send(path, query)).blob());
  Object.assign(document.createElement("a"), { href: url, download: filename }).click();
  URL.revokeObjectURL(url);
}
