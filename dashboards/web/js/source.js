// Where documents come from: the server, or the one-file report's own data.
import { RequestError, apiUrl, request } from './server.js';

/** @typedef {import('./state.js').Changes} Query */

const embedded = document.getElementById('documents');

/** Named "ROUTE[/METRIC] [service=NAME | loop=ID | route=NAME]" by src/export/html.c. @type {Record<string, any>} */
const bundle = JSON.parse(embedded?.textContent ?? '{}');

export const offline = embedded !== null;

/** The HTTP route that `report --html --route` wrote this whole file for. @type {string | undefined} */
export const fileRoute = bundle.selection?.route;

/** @param {string} route @param {Query} query */
function bundled(route, { metric, service, loop, stall, route: served }) {
  if (stall) return bundle[`stalls/${stall}`];
  const part = loop ? ` loop=${loop}` : service ? ` service=${service}` : '';
  return bundle[`${route}${metric ? `/${metric}` : ''}${part}${served ? ` route=${served}` : ''}`];
}

/**
 * Whether a document can be had, so that no link or choice leads nowhere.
 * @param {string} route @param {Query} query
 */
export function available(route, query) {
  return !offline || bundled(route, query) !== undefined;
}

/** @type {Record<string, (a: Stall, b: Stall) => number>} */
const ORDERS = { newest: (a, b) => b.start_ms - a.start_ms, oldest: (a, b) => a.start_ms - b.start_ms };

/** The report holds one list, longest first, from which pages are cut. @param {StallPage} all @param {Query} query */
function cutPage(all, { kind, phase, order, since, until, offset, limit }) {
  const stalls = all.stalls
    .filter((stall) => (!kind || stall.kind === kind) && (!phase || stall.phase === phase))
    .filter((stall) => !(stall.start_ms + stall.duration_ms < Number(since) || stall.start_ms >= Number(until)))
    .sort(ORDERS[order ?? ''] ?? (() => 0));
  const start = Number(offset) || 0;
  const end = start + Number(limit);
  const kept = all.next_offset ?? undefined;
  return { ...all, stalls: stalls.slice(start, end), next_offset: end < stalls.length ? end : null, kept };
}

/** @param {string} route @param {Query} query */
function fromBundle(route, query) {
  const found = bundled(route, query);
  if (!found) throw new RequestError('That is not in this file. `loopscope serve` shows the whole recording.', 404);
  return route === 'stalls' ? cutPage(found, query) : found;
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
  const answer = answers.get(url) ?? request(url, underWay.signal).then((response) => response.json());
  answers.set(url, answer);
  return answer;
}
