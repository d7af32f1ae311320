// The two selections that Compare sets side by side.
import { load } from './source.js';
import { SELECTORS, pick } from './state.js';
import { pinned } from './subject.js';

/** @typedef {Record<'a' | 'b', import('./state.js').State>} Sides */

export const SIDE_NAMES = { a: 'Before', b: 'After' };

/**
 * The selection against what came before it: the window of the same length, or the run before, or
 * else its own first half. Both sides have the same service or loop.
 * @param {import('./state.js').State} selection @returns {Promise<Sides>}
 */
async function defaultSides(selection) {
  const { run, window: span, loops } = await load('loops', selection);
  const b = { ...selection, run: String(run.id) };
  const during = (/** @type {number[]} */ ...times) => {
    const [since, until] = times.map((time) => String(Math.round(time / 1000) * 1000));
    return { ...b, since, until };
  };
  const [start, end] = [span.since_ms, span.until_ms];
  const daemon = run.kind === 'daemon';
  const loop = selection.loop ? loops.at(0) : undefined;
  // Against a sliver of time, every finding that is not constant would look new.
  const leastBeforeMs = Math.max(daemon ? (end - start) / 2 : 0, 1000);
  if ((daemon || selection.since) && start > (loop ?? run).start_ms + leastBeforeMs)
    return { a: during(start - Math.max(end - start, 1000), start), b };

  // A loop belongs to one run. What two runs have in common is its service.
  const service = loop?.service ?? selection.service;
  const { runs } = daemon ? { runs: [] } : await load('runs', { service, limit: 200 });
  const before = runs.find((other) => other.id < run.id && other.kind !== 'daemon');
  if (before) return { a: { run: String(before.id), service }, b: { ...b, service, loop: undefined } };
  return { a: during(start - 1000, (start + end) / 2), b: { ...during((start + end) / 2), until: selection.until } };
}

/** @param {import('./state.js').State} state @returns {Promise<Sides>} */
export async function loadSides(state) {
  if (!state['a.run'] && !state['b.run']) return defaultSides(pinned(pick(state, SELECTORS), state));
  const side = (/** @type {string} */ prefix) => {
    const own = pick(state, SELECTORS, prefix);
    return pinned({ ...own, service: own.service ?? state.service, loop: own.loop ?? state.loop }, state);
  };
  return { a: side('a.'), b: side('b.') };
}

/** As the URL and the API take them. @param {Record<'a' | 'b', import('./state.js').Changes>} sides */
export function sideKeys({ a, b }) {
  return Object.fromEntries(
    SELECTORS.flatMap((key) => [
      [`a.${key}`, a[key]],
      [`b.${key}`, b[key]],
    ]),
  );
}

/**
 * The state after a choice in one side's menus. A service is chosen for both, and outlasts a change of run.
 * @param {Sides} sides @param {'a' | 'b'} side @param {import('./state.js').Changes} changes
 */
export function changeSide(sides, side, changes) {
  const ofService = typeof changes.service === 'string';
  const both = ofService ? { service: changes.service, loop: null } : {};
  const changed = { ...sides[side], ...changes, service: sides[side].service, ...both };
  const keys = sideKeys({ a: { ...sides.a, ...both }, b: { ...sides.b, ...both }, [side]: changed });
  return { ...keys, loop: null, ...both };
}

/** Otherwise a finding that one side lacks may only be out of its sight. @param {Sides} sides */
export function coverTheSame({ a, b }) {
  return a.loop === b.loop && (Boolean(a.loop) || a.service === b.service);
}

/** @param {import('./state.js').State} state */
export async function loadDiff(state) {
  return load('diff', sideKeys(await loadSides(state)));
}
