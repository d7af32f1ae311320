// How fresh the page is. Whether to update, and what the page says of itself, both follow from this.
import { formatTime } from './format.js';
import { epochMs } from './instants.js';
import { serverNow } from './server.js';

/**
 * What the server last said of the run that is shown. `version` changes with its data, and
 * `hangs` with the stalls that the banner names.
 * @typedef {{run: Run | undefined, live: boolean, version: string, hangs: string}} Pulse
 * @typedef {{version: string | undefined, hangs: string, seenMs: number | undefined, atMs: number}} Reading
 */

/** A page that has not been known to be current for this long no longer says that it is live. */
const LIVE_MS = 5000;

/** @type {Pulse | undefined} */
let pulse;
let lost = false;

/** When what is on the page was read, or was last found to be unchanged. @type {Reading | undefined} */
let onPage;

/** To be taken before the documents are asked for, which are then at least this fresh. @returns {Reading} */
export function startReading() {
  return { version: pulse?.version, hangs: pulse?.hangs ?? '', seenMs: pulse?.run?.seen_ms, atMs: Date.now() };
}

/** Every panel now shows that reading. @param {Reading} reading */
export function noteShown(reading) {
  onPage = reading;
}

/** @param {Pulse | null} latest Null if the server gave none. */
export function notePulse(latest) {
  lost = !latest;
  pulse = latest ?? pulse;
  if (latest && onPage && !isOutdated(onPage)) onPage.atMs = Date.now();
}

/** Whether the recording has changed since a reading; by default the one on the page. @param {Reading} [reading] */
export function isOutdated(reading = onPage) {
  return !reading || reading.version !== pulse?.version;
}

/** Whether a hang has begun or ended that the panels do not know of, which cannot wait. */
export function missesHang() {
  return onPage !== undefined && onPage.hangs !== (pulse?.hangs ?? '');
}

/** When the page was last current, as text; undefined if it never was. */
export function currentAt() {
  return onPage && formatTime(onPage.atMs);
}

/** The end of the last whole second that is shown, at which a pause holds the page. */
export function pauseInstant() {
  return Math.floor((onPage?.seenMs ?? pulse?.run?.seen_ms ?? serverNow()) / 1000) * 1000;
}

/**
 * Null for a recording that is over and is shown as it ended.
 * @param {import('./state.js').State} state @returns {{tone: string, label: string} | null}
 */
export function describeFreshness({ paused, until, view }) {
  if (paused) return { tone: 'paused', label: `Paused at ${formatTime(Number(paused))}` };
  if (!onPage || !pulse?.run || (pulse.run.end_ms && !isOutdated())) return null;
  if (lost || Date.now() - onPage.atMs > LIVE_MS) return { tone: 'stale', label: `As of ${currentAt()}` };
  if (pulse.run.end_ms) return null;
  if (!pulse.live) return { tone: 'stale', label: `As of ${formatTime(pulse.run.seen_ms)}` };
  const past = view !== 'stall' && epochMs(until) < serverNow() - LIVE_MS;
  return past ? { tone: 'past', label: 'Past window' } : { tone: 'current', label: 'Live' };
}
