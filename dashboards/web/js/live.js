// Watches the recording: keeps the page current, and raises the banners.
import { byId, el, patch } from './dom.js';
import { NO_ANSWER_ADVICE } from './failure.js';
import { formatMs, loopName } from './format.js';
import { currentAt } from './freshness.js';
import { MOST_RUNS } from './selectors.js';
import { apiUrl, isRefusal, request, serverNow } from './server.js';
import { load, offline } from './source.js';
import { readState } from './state.js';
import { frameLabel, isHang, link, prose, stallHref } from './widgets.js';

const BEAT_MS = 1000;
const MOST_BANNERS = 3;

/** A collector writes every second, so after this long it has stopped. */
const SILENT_MS = 10000;

/** An ordinary stall is over before anyone could read of it, so only these get a banner. @param {Listing} listing */
function hangsOf({ loops }) {
  return loops.flatMap(({ stall }) => (stall && isHang(stall) ? [stall] : []));
}

/** @param {ReturnType<typeof hangsOf>} stalls */
function stallBanners(stalls) {
  const banners = stalls
    .slice(0, MOST_BANNERS)
    .map((stall) =>
      el(
        'p',
        'banner alarm',
        el('b', { role: 'alert' }, offline ? 'Stalled when this was written' : 'Stall in progress'),
        el('span', {}, el('bdi', {}, loopName(stall)), `: ${stall.extent}`),
        stall.culprit && frameLabel(stall.culprit),
        link(stallHref(stall.id, { paused: null }), stall.title),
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
  patch(byId('banner'), el('p', 'banner', el('b', { role: 'alert' }, title), el('span', {}, prose(text))));
}

/**
 * Apart from the panels' requests, so that neither cancels the other.
 * @template {keyof Documents} Route
 * @param {Route} route @param {import('./state.js').Changes} query @returns {Promise<Documents[Route]>}
 */
async function ask(route, query) {
  return (await request(apiUrl(route, query), AbortSignal.timeout(SILENT_MS))).json();
}

/**
 * The run that the page shows. Without one in the URL, that is the latest to have the selection.
 * @param {Run[]} runs @param {import('./state.js').State} state
 */
async function shownRun(runs, { run, service, loop, 'b.run': after }) {
  const named = runs.find(({ id }) => String(id) === (after ?? run));
  if (named || runs.length < 2 || !(service || loop)) return named ?? runs.at(0);
  return (await ask('runs', { service, loop, limit: 1 }).catch(() => null))?.runs[0] ?? runs[0];
}

/** Also updates the banners. @returns {Promise<import('./freshness.js').Pulse>} */
async function takePulse() {
  const state = readState();
  const { runs } = await ask('runs', { limit: MOST_RUNS });
  const run = await shownRun(runs, state);
  const silentMs = run && !run.end_ms ? serverNow() - run.seen_ms : 0;
  const live = run !== undefined && !run.end_ms && silentMs < SILENT_MS;
  const hangs = live ? hangsOf(await ask('loops', { run: run.id, since: '3s', limit: 20 })) : [];
  if (run && silentMs >= SILENT_MS)
    warn('No new data', `Nothing has been recorded for ${formatMs(silentMs)}. Check that the collector is running.`);
  else patch(byId('banner'), stallBanners(hangs));
  const before = runs.find(({ id }) => String(id) === state['a.run']);
  const ids = hangs
    .map(({ id }) => id)
    .sort()
    .join();
  return { run, live, hangs: ids, version: JSON.stringify([runs.length, runs[0]?.id, live, run, before, ids]) };
}

/** @param {import('./server.js').RequestError} error */
function warnOfLoss(error) {
  // In these cases the view itself says what is wrong.
  if (isRefusal(error) || !currentAt() || byId('view').querySelector('.notice')) return patch(byId('banner'));
  const advice = error.status === 0 || error.status === 502 ? ` ${NO_ANSWER_ADVICE}` : '';
  warn(
    'Not updating',
    `${error.message.replace(/\.?$/, '.')} This page is from ${currentAt()}, and keeps trying.${advice}`,
  );
}

/**
 * Calls `onPulse` or `onLoss` about once a second while the page is visible.
 * @param {(pulse: import('./freshness.js').Pulse) => void} onPulse
 * @param {(error: import('./server.js').RequestError) => void} onLoss
 */
export async function watchRecording(onPulse, onLoss) {
  if (offline) return patch(byId('banner'), stallBanners(hangsOf(await load('loops', {}))));
  for (; ; await new Promise((resolve) => setTimeout(resolve, BEAT_MS))) {
    if (document.hidden) continue;
    await takePulse().then(onPulse, (error) => {
      onLoss(error);
      warnOfLoss(error);
    });
  }
}
