// The JSON API. Addresses are relative, so that a proxy can put the console under any path.

const readMillisMax = 30_000;

export class Problem extends Error {
  constructor(message, code = 'bad_request', status = 0) {
    super(message);
    Object.assign(this, { code, status });
  }
}

// path`topics/${name}` escapes each name. The result is also the address of that thing's page.
export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

export function get(route, parameters = {}) {
  return call('GET', route + query(parameters), undefined, AbortSignal.timeout(readMillisMax));
}

export const post = (route, body = {}) => call('POST', route, body);
export const put = (route, body) => call('PUT', route, body);
export const amend = (route, body) => call('PATCH', route, body);
export const remove = (route, body) => call('DELETE', route, body);

// optional gives null in place of something that the user has no right to, or that a page can do without.
export const optional = (promise) => promise.catch((error) => (error instanceof Problem ? null : Promise.reject(error)));

export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== '' && value !== undefined && value !== null);
  return given.length > 0 ? `?${new URLSearchParams(given)}` : '';
}

async function call(method, route, body, signal) {
  // Escaped or not, a browser takes these for steps between folders, and would call another route.
  if (/\/\.\.?(\/|\?|$)/.test(route)) throw new Problem('a browser cannot ask for something named "." or "..": use the command line');
  let response, text;
  const headers = { 'X-Requested-With': 'sluice-console', ...(body && { 'Content-Type': 'application/json' }) };
  try {
    response = await fetch(`v1/${route}`, { method, headers, signal, cache: 'no-store', body: JSON.stringify(body, writeInteger) });
    text = await response.text();
  } catch {
    throw new Problem(method === 'GET' ? 'the node does not answer' : 'the node did not answer, so the change may or may not have been made', 'unreachable');
  }
  if (response.status === 401 && route !== 'session') dispatchEvent(new Event('loggedout'));
  if (!response.headers.get('Content-Type')?.startsWith('application/json')) {
    throw new Problem(`something other than Sluice answered, with status ${response.status}`, 'unreachable', response.status);
  }
  const answer = JSON.parse(text, readInteger);
  if (!response.ok) throw new Problem(answer.message, answer.code, response.status);
  return answer;
}

// An offset has 64 bits and a number 53. An integer that does not fit is a BigInt, so convert before doing sums.
function readInteger(_, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value;
}

const writeInteger = (_, value) => (typeof value === 'bigint' ? JSON.rawJSON(String(value)) : value);
