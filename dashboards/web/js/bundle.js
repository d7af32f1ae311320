// The documents inside a one-file report.

/** @typedef {import('./state.js').Changes} FileQuery */

const embedded = document.getElementById('documents');

/** Named "ROUTE[/METRIC] [service=NAME | loop=ID | route=NAME]" by src/export/html.c. @type {Record<string, any>} */
const bundle = JSON.parse(embedded?.textContent ?? '{}');

export const hasBundle = embedded !== null;

/** The HTTP route that `report --html --route` wrote this whole file for. @type {string | undefined} */
export const fileRoute = bundle.selection?.route;

/** @param {string} route @param {FileQuery} query */
export function bundled(route, { metric, service, loop, stall, route: served }) {
  if (stall) return bundle[`stalls/${stall}`];
  const part = loop ? ` loop=${loop}` : service ? ` service=${service}` : '';
  return bundle[`${route}${metric ? `/${metric}` : ''}${part}${served ? ` route=${served}` : ''}`];
}

/** @type {Record<string, (a: Stall, b: Stall) => number>} */
const ORDERS = {
  worst: (a, b) => b.duration_ms - a.duration_ms || b.id - a.id,
  newest: (a, b) => b.start_ms - a.start_ms,
  oldest: (a, b) => a.start_ms - b.start_ms,
};

/**
 * The stall if the query selects it. As on the server any cause will do, and the stall then goes by that one.
 * @param {Stall} stall @param {FileQuery} query @returns {Stall[]}
 */
export function selectStall(stall, { service, loop, since, until, kind, phase, route }) {
  if (loop ? stall.loop !== Number(loop) : service && stall.service !== service) return [];
  if (stall.start_ms + stall.duration_ms < Number(since) || stall.start_ms >= Number(until)) return [];
  const cause = [stall, ...stall.causes].find(
    ({ request, ...each }) =>
      (!kind || each.kind === kind) &&
      (!phase || each.phase === phase) &&
      (!route || (request && [request.route, `${request.method} ${request.route}`].includes(String(route)))),
  );
  if (!cause) return [];
  const { title, note, culprit, request } = cause;
  return [{ ...stall, kind: cause.kind, phase: cause.phase, title, note, culprit, request }];
}

/**
 * A page of stalls. The file has the longest of the whole and of each part, and those of findings,
 * and a filter looks through them all.
 * @param {FileQuery} query @returns {StallPage}
 */
export function bundledStalls(query) {
  /** @type {StallPage[]} */
  const [whole, part] = [bundle.stalls, bundled('stalls', query)];
  const filtered = Boolean(part !== whole || query.kind || query.phase || query.since || query.until);
  /** @type {Stall[]} */
  const held = filtered
    ? Object.entries(bundle).flatMap(([name, each]) => (name.startsWith('stalls') ? (each.stalls ?? each) : []))
    : whole.stalls;
  // The first of each is the one to keep: in a route's list a stall goes by that route's cause.
  const stalls = [...new Map(held.toReversed().map((stall) => [stall.id, stall])).values()]
    .flatMap((stall) => selectStall(stall, query))
    .sort(ORDERS[query.order ?? ''] ?? ORDERS.worst);
  const start = Number(query.offset) || 0;
  const end = start + Number(query.limit);
  const kept = whole.next_offset && part.next_offset ? whole.next_offset : undefined;
  return { ...part, stalls: stalls.slice(start, end), next_offset: end < stalls.length ? end : null, kept, filtered };
}
