// The whole state of the page is the URL's fragment, which never reaches a server.
import { epochMs } from './instants.js';

/** @typedef {Record<string, string | undefined>} State */
/** @typedef {Record<string, string | number | null | undefined>} Changes Null removes a key. */

export const SELECTORS = ['run', 'service', 'loop', 'since', 'until'];

/** What follows the reader from view to view. */
const LASTING = [...SELECTORS, 'route', 'paused'];

/** @returns {State} */
export function readState() {
  const given = [...new URLSearchParams(location.hash.slice(1))];
  return Object.fromEntries(given.filter(([key, value]) => (key === 'paused' ? epochMs(value) : value)));
}

/** @param {Changes} values */
export function toQuery(values) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== '');
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/** @param {State} state @param {string[]} keys @param {string} prefix @returns {State} */
export function pick(state, keys, prefix = '') {
  return Object.fromEntries(keys.map((key) => [key, state[prefix + key]]));
}

/**
 * The window that is shown, which subject.js may have found wider than the one asked for. Reports,
 * histograms and lists of loops widen theirs alike. All other documents are asked for this one.
 * @param {State} state @returns {State}
 */
export function shownWindow(state) {
  return pick(state, ['since', 'until'], state['wide.since'] ? 'wide.' : '');
}

/** A link to this view with `changes`. Any change starts a paged list again. @param {Changes} changes */
export function linkTo(changes) {
  return `#${toQuery({ ...readState(), offset: null, ...changes })}`;
}

/** A link to another view of the same selection. @param {string | null} view @param {Changes} changes */
export function linkToView(view, changes = {}) {
  return `#${toQuery({ view, ...pick(readState(), LASTING), ...changes })}`;
}

/** @param {Changes} changes */
export function go(changes) {
  location.hash = linkTo(changes);
}

/**
 * Mends the URL of the page that is being shown, unless the reader has left it.
 * @param {State} state What the URL held. @param {Changes} changes
 */
export function correct(state, changes) {
  const mended = toQuery({ ...state, ...changes });
  if (toQuery(readState()) === toQuery(state) && mended !== toQuery(state))
    history.replaceState(null, '', `#${mended}`);
}

/** The same as `go` without a step in the history, for what changes with each key. @param {Changes} changes */
export function amend(changes) {
  location.replace(linkTo(changes));
}
