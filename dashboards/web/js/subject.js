// What the page shows. The URL asks for something, and this settles it once, for every panel, link and export.
import { loadReport } from './findings.js';
import { epochMs, msAgo } from './instants.js';
import { load, offline } from './source.js';
import { SELECTORS, correct, pick, shownWindow } from './state.js';

/** @typedef {import('./state.js').State} Asked */

/** Half of the window that an old stall is given, which is as long as a daemon's default. */
const BESIDE_STALL_MS = 450000;

/** While the page is paused, "now" is the instant of the pause. @param {Asked} selection @param {Asked} state */
export function pinned(selection, { paused }) {
  const nowMs = Number(paused);
  if (!nowMs) return selection;
  const pin = (/** @type {string | undefined} */ value) =>
    Number.isNaN(msAgo(value)) ? value : String(Math.round(nowMs - msAgo(value)));
  return {
    ...selection,
    since: pin(selection.since),
    until: epochMs(selection.until) > nowMs ? paused : pin(selection.until ?? 'now'),
  };
}

/**
 * Data is kept in rows, which get longer with age, and the server widens a window to whole ones.
 * Adds what `shownWindow` then gives.
 * @param {Asked} selection @param {TimeWindow} span @returns {Asked}
 */
export function widened(selection, span) {
  if (!span.widened) return selection;
  // The server's window also stops at the ends of the recording, which is no reason to narrow this one.
  const since = Math.min(Math.floor(span.since_ms), epochMs(selection.since) || Infinity);
  const until = Math.max(Math.ceil(span.until_ms), epochMs(selection.until) || 0);
  return { ...selection, 'wide.since': String(since), 'wide.until': selection.until && String(until) };
}

/** @param {Asked} asked @param {FullStall} stall */
async function holdsStall(asked, stall) {
  const { service = stall.service, loop = stall.loop } = asked;
  if (service !== stall.service || Number(loop) !== stall.loop) return false;
  const state = await settleWindow(asked);
  const page = await load('stalls', { ...pick(state, SELECTORS), ...shownWindow(state), limit: 1 }).catch((error) => {
    if (![400, 404].includes(error.status)) throw error;
  });
  if (!page) return false;
  return stall.start_ms <= page.window.until_ms && stall.start_ms + stall.duration_ms >= page.window.since_ms;
}

/** The least change that makes the selection hold the stall, so that the tabs stay with it. @param {Asked} state */
async function changesForStall(state) {
  const stall = await load('stall', { stall: state.stall ?? '0' });
  const run = String(stall.run.id);
  if (await holdsStall({ ...state, run }, stall)) return { run };
  const whole = { ...pick({}, [...SELECTORS, 'route', 'paused', 'kind', 'phase', 'offset']), run };
  if (await holdsStall(whole, stall)) return whole;
  const minute = Math.round(stall.start_ms / 60000) * 60000;
  return { ...whole, since: String(minute - BESIDE_STALL_MS), until: String(minute + BESIDE_STALL_MS) };
}

/** For a view of one stall. @param {Asked} state @returns {Promise<Asked>} */
export async function settleStall(state) {
  if (offline) return state;
  const changes = await changesForStall(state);
  correct(state, changes);
  return settleWindow({ ...state, ...changes });
}

/** For a view of a selection. @param {Asked} asked @returns {Promise<Asked>} */
export async function settleWindow(asked) {
  const state = pinned(asked, asked);
  // "The last hour" stays true of a few seconds more, so its panels need not wait for the report.
  if (offline || (!state.until && (!state.since || msAgo(state.since) >= 0))) return state;
  const report = await loadReport(state).catch(() => null);
  return report ? widened(state, report.window) : state;
}
