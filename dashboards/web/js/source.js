// Where documents come from: the server, or the one-file report's own data.
import { bundled, bundledStalls, hasBundle } from './bundle.js';
import { RequestError, apiUrl, request } from './server.js';

/** @typedef {import('./state.js').Changes} Query */

export const offline = hasBundle;

/**
 * Whether a document can be had, so that no link or choice leads nowhere.
 * @param {string} route @param {Query} query
 */
export function available(route, query) {
  return !offline || bundled(route, query) !== undefined;
}

/** @param {string} route @param {Query} query */
function fromBundle(route, query) {
  const found = bundled(route, query);
  if (!found) throw new RequestError('That is not in this file. `loopscope serve` shows the whole recording.', 404);
  return route === 'stalls' ? bundledStalls(query) : found;
}

/** @param {string} url @param {AbortSignal} signal */
async function fetchDocument(url, signal) {
  const response = await request(url, signal);
  return response.json().catch(() => {
    throw new RequestError('The answer broke off.', 0);
  });
}

/** @type {Map<string, Promise<any>>} */
const answers = new Map();
let underWay = new AbortController();

/** Drops every answer and every request under way, so that the next are asked afresh. */
export function forget() {
  answers.clear();
  underWay.abort();
  underWay = new AbortController();
}

/**
 * Panels that ask for the same document share one request.
 * @template {keyof Documents} Route
 * @param {Route} route @param {Query} query @returns {Promise<Documents[Route]>}
 */
export async function load(route, query) {
  if (offline) return fromBundle(route, query);
  const url = query.stall ? apiUrl(`stalls/${Number(query.stall)}`, {}) : apiUrl(route, query);
  const answer = answers.get(url) ?? fetchDocument(url, underWay.signal);
  answers.set(url, answer);
  return answer;
}
