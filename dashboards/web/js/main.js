// Shows the view that the URL names, again whenever the URL or the recording changes.
import { compareView } from './compare.js';
import { byId, el, patch } from './dom.js';
import { failureNotice, tokenForm } from './failure.js';
import { loadReport } from './findings.js';
import { flameView } from './flame.js';
import { plural } from './format.js';
import { drawHeader } from './header.js';
import { watchRecording } from './live.js';
import { overviewView } from './overview.js';
import { selectorsPanel } from './selectors.js';
import { RequestError, serverNow } from './server.js';
import { available, forget, load, offline } from './source.js';
import { stallView } from './stall.js';
import { stallsView } from './stalls.js';
import { SELECTORS, pick, readState, toQuery } from './state.js';
import { prose } from './widgets.js';

/** @type {Record<string, {title: string, build: () => import('./panel.js').View, selects?: boolean}>} */
const VIEWS = {
  overview: { title: 'Overview', build: overviewView, selects: true },
  stalls: { title: 'Stalls', build: stallsView, selects: true },
  stall: { title: 'Stall', build: stallView },
  flame: { title: 'Flame graph', build: flameView, selects: true },
  compare: { title: 'Compare', build: compareView },
};

/** Updates may take this part of the server's time, however large the window. */
const UPDATE_SHARE = 0.2;

/** A window that ended this long ago no longer changes. */
const SETTLED_MS = 60000;

/** @type {Map<string, import('./panel.js').View>} */
const built = new Map();
const selectors = selectorsPanel();
const main = byId('view');
const shown = { turn: 0, subject: '', page: '', version: '', dueAt: 0, loading: false };

/** @param {Element} element */
function present(element) {
  if (main.firstElementChild !== element) main.replaceChildren(element);
}

/** @param {Error} error */
function showFailure(error) {
  const locked = error instanceof RequestError && error.status === 401;
  if (locked && main.dataset.locked) return;
  present(locked ? tokenForm(reload) : failureNotice(error, reload));
  main.dataset.locked = locked ? 'true' : '';
  if (locked) byId('selectors').hidden = true;
  main.querySelector('label')?.control?.focus();
  if (!(error instanceof RequestError)) console.error(error);
}

/** Going to another page starts at its top, and tells a screen reader. @param {string} page */
function turnTo(page) {
  if (shown.page && shown.page !== page) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
  shown.page = page;
}

/** @param {boolean} quietly For a live update, whose failure leaves the page as it is. */
async function render(quietly) {
  const state = readState();
  const name = Object.keys(VIEWS).find((key) => key === state.view) ?? 'overview';
  const { title, build, selects } = VIEWS[name];
  const subject = toQuery({ ...pick(state, SELECTORS), stall: state.stall, route: state.route });
  if (quietly || subject !== shown.subject) forget();
  // The server can work on this while the view is built. Panels share the answer, or show its failure.
  if (selects) loadReport(state).catch(() => {});
  const view = built.get(name) ?? build();
  built.set(name, view);
  const turn = ++shown.turn;
  Object.assign(shown, { subject, loading: true });

  drawHeader();
  document.title = `${title}${state.stall ? ` ${state.stall}` : ''} · loopscope`;
  if (!quietly) {
    main.dataset.locked = '';
    byId('selectors').hidden = !selects;
    present(view.element);
    turnTo(`${name} ${state.stall} ${state.offset}`);
  }
  const began = performance.now();
  const updates = [...view.panels, ...(selects ? [selectors] : [])].map((panel) => panel.update(state, quietly));
  updates[0].then(
    () => turn === shown.turn && present(view.element),
    (error) => turn === shown.turn && !quietly && showFailure(error),
  );
  const failures = (await Promise.allSettled(updates)).filter((result) => result.status === 'rejected');
  if (turn !== shown.turn) return;
  failures.filter(({ reason }) => !(reason instanceof RequestError)).forEach(({ reason }) => console.error(reason));
  // What may have failed only for now is asked again with the next pulse.
  if (failures.some(({ reason }) => ![400, 404].includes(reason.status))) shown.version = 'failed';
  shown.loading = false;
  shown.dueAt = performance.now() + (performance.now() - began) / UPDATE_SHARE;
}

function reload() {
  forget();
  render(false);
}

/** Whether an update would take something from under the reader's hands. */
function readerIsBusy() {
  return document.querySelector('.selecting, dialog[open]') !== null || getSelection()?.isCollapsed === false;
}

/** @param {{live: boolean, version: string}} pulse */
async function onPulse({ live, version }) {
  drawHeader(live);
  const state = readState();
  const frozen = state.live === 'off' || Number(state.until) < serverNow() - SETTLED_MS;
  const wanted = shown.version === 'failed' || (version !== shown.version && !frozen);
  if (!wanted || shown.loading || performance.now() < shown.dueAt || readerIsBusy()) return;
  const first = shown.version === '';
  shown.version = version;
  if (live || !first) render(true);
}

/** @param {RequestError} error */
function onLoss(error) {
  drawHeader(false);
  if (error.status === 401) showFailure(error);
}

/** Says what a one-file report is, and what it left out. */
async function describeFile() {
  const { loops, total } = await load('loops', {});
  const kept = loops.filter(({ id }) => available('report', { loop: id })).length;
  const cut =
    total > 1 && kept < total
      ? ` Its figures cover all ${plural(total, 'loop')}; the worst ${kept} can be shown alone.`
      : '';
  const more = prose(' For any window and for comparisons, use `loopscope serve`.');
  patch(byId('footer'), el('p', {}, 'This file is a snapshot, and works offline.', cut, more));
}

byId('selectors').append(selectors.element);
addEventListener('hashchange', () => render(false));
render(false);
watchRecording(onPulse, onLoss);
if (offline) describeFile();
