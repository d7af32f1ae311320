// Watches the recording: keeps the page current, and raises the banners.
import { byId, el, patch } from './dom.js';
import { formatMs, formatTime, loopName } from './format.js';
import { MOST_RUNS } from './selectors.js';
import { apiUrl, request, serverNow } from './server.js';
import { load, offline } from './source.js';
import { readState } from './state.js';
import { frameLabel, link, stallHref } from './widgets.js';

const BEAT_MS = 1000;
const MOST_BANNERS = 3;

/** A collector writes every second, so after this long it has stopped. */
const SILENT_MS = 10000;

/** @param {Listing} listing */
function stallBanners({ loops }) {
  const stalls = loops.flatMap(({ stall }) => (stall && !stall.note ? [stall] : []));
  const banners = stalls
    .slice(0, MOST_BANNERS)
    .map((stall) =>
      el(
        'p',
        'banner alarm',
        el('b', { role: 'alert' }, offline ? 'Stalled when this was written' : 'Stall in progress'),
        el('span', {}, el('bdi', {}, loopName(stall)), `: ${stall.extent}`),
        stall.culprit && frameLabel(stall.culprit),
        link(stallHref(stall.id), stall.title),
      ),
    );
  return [
    banners,
    stalls.length > MOST_BANNERS &&
      el('p', 'banner alarm', 'More loops are stalled. They come first in the list of loops.'),
  ];
}

/** @param {string} title @param {string} text */
function warn(title, text) {
  patch(byId('banner'), el('p', 'banner', el('b', { role: 'alert' }, title), text));
}

/**
 * Apart from the panels' requests, so that neither cancels the other.
 * @template {keyof Documents} Route
 * @param {Route} route @param {import('./state.js').Changes} query @returns {Promise<Documents[Route]>}
 */
async function ask(route, query) {
  return (await request(apiUrl(route, query), AbortSignal.timeout(SILENT_MS))).json();
}

/** Updates the banners, and gives the selected run and whether it is being recorded. */
async function takePulse() {
  const { runs } = await ask('runs', { limit: MOST_RUNS });
  const run = runs.find(({ id }) => String(id) === readState().run) ?? runs.at(0);
  const silentMs = run && !run.end_ms ? serverNow() - run.seen_ms : 0;
  const live = run !== undefined && !run.end_ms && silentMs < SILENT_MS;
  if (run && silentMs >= SILENT_MS)
    warn('No new data', `Nothing has been recorded for ${formatMs(silentMs)}. Check that the collector is running.`);
  else patch(byId('banner'), live && stallBanners(await ask('loops', { run: run.id, since: '3s', limit: 20 })));
  return { live, version: JSON.stringify([runs.length, runs[0]?.id, run?.seen_ms, run?.end_ms]) };
}

/**
 * Calls `onPulse` about once a second while the page is visible, and waits for it.
 * @param {(pulse: {live: boolean, version: string}) => Promise<void>} onPulse `version` changes with the data.
 * @param {(error: import('./server.js').RequestError) => void} onLoss
 */
export async function watchRecording(onPulse, onLoss) {
  if (offline) return patch(byId('banner'), stallBanners(await load('loops', {})));
  for (let answeredAt = 0; ; await new Promise((resolve) => setTimeout(resolve, BEAT_MS))) {
    if (document.hidden || byId('view').dataset.locked) continue;
    try {
      await onPulse(await takePulse());
      answeredAt = Date.now();
    } catch (caught) {
      const error = /** @type {import('./server.js').RequestError} */ (caught);
      onLoss(error);
      if (answeredAt && error.status !== 401)
        warn('Not updating', `${error.message} This page is from ${formatTime(answeredAt)}, and keeps trying.`);
    }
  }
}
