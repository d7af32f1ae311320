// Shows the view that the URL names, again whenever the URL or the recording changes.
import { compareView } from './compare.js';
import { byId, el, patch } from './dom.js';
import { askForDownload } from './download.js';
import { failureNotice, tokenForm } from './failure.js';
import { flameView } from './flame.js';
import { plural } from './format.js';
import { isOutdated, missesHang, notePulse, noteShown, startReading } from './freshness.js';
import { drawHeader, startHeader } from './header.js';
import { watchRecording } from './live.js';
import { overviewView } from './overview.js';
import { selectorsPanel } from './selectors.js';
import { RequestError, isRefusal } from './server.js';
import { available, forget, load, offline } from './source.js';
import { stallView } from './stall.js';
import { stallsView } from './stalls.js';
import { SELECTORS, pick, readState, toQuery } from './state.js';
import { settleStall, settleWindow } from './subject.js';
import { prose } from './widgets.js';

/** @typedef {import('./state.js').State} UrlState */

/**
 * `settle` turns what the URL asks for into what the panels show.
 * @type {Record<string, {title: string, build: () => import('./panel.js').View,
 *   settle: (state: UrlState) => Promise<UrlState>}>}
 */
const VIEWS = {
  overview: { title: 'Overview', build: overviewView, settle: settleWindow },
  stalls: { title: 'Stalls', build: stallsView, settle: settleWindow },
  stall: { title: 'Stall', build: stallView, settle: settleStall },
  flame: { title: 'Flame graph', build: flameView, settle: settleWindow },
  compare: { title: 'Compare', build: compareView, settle: async (state) => state },
};

/** Updates may take this part of the server's time, however large the window. */
const UPDATE_SHARE = 0.2;

/** @type {Map<string, import('./panel.js').View>} */
const built = new Map();
const selectors = selectorsPanel();
const main = byId('view');
const shown = {
  turn: 0,
  subject: '',
  page: '',
  stall: '',
  state: Promise.resolve(readState()),
  /** Of the answers that are kept. */
  reading: startReading(),
  /** Something failed that may work the next time. */
  incomplete: false,
  /** What stands in for the view. @type {Error | null} */
  failure: null,
  dueAt: 0,
  loading: false,
};

/** @param {Element} element */
function present(element) {
  shown.failure = null;
  if (main.firstElementChild !== element) main.replaceChildren(element);
}

/** @param {Error} error */
function showFailure(error) {
  // Drawing it again would take away a token that is half typed.
  if (shown.failure?.message === error.message) return;
  present(
    error instanceof RequestError && error.status === 401 ? tokenForm(error, reload) : failureNotice(error, reload),
  );
  shown.failure = error;
  if (isRefusal(error)) byId('selectors').hidden = true;
  main.querySelector('label')?.control?.focus();
}

/** Whether asking again would give the same. @param {Error} error */
function isFinal(error) {
  return error instanceof RequestError && [400, 404].includes(error.status);
}

/** Another page starts at its top. @param {string} page */
function turnTo(page) {
  if (shown.page && shown.page !== page) scrollTo(0, 0);
  shown.page = page;
}

/** If what had the focus has left the page, it goes to the row of the stall just seen, or else to the view. */
function rescueFocus() {
  if (document.activeElement !== document.body && document.activeElement?.checkVisibility()) return;
  const row = main.querySelector(`tr a[data-stall="${Number(shown.stall)}"]`);
  if (row instanceof HTMLElement) row.focus();
  else main.focus({ preventScroll: true });
}

/** Answers of two moments are never shown together. @param {UrlState} asked @param {boolean} always */
function dropOldAnswers(asked, always) {
  const subject = toQuery(pick(asked, [...SELECTORS, 'stall', 'route', 'paused']));
  if (!always && subject === shown.subject && (asked.paused || !isOutdated(shown.reading))) return;
  forget();
  Object.assign(shown, { subject, reading: startReading() });
}

/** @param {boolean} quietly For a live update, which leaves the page as it is if the server is away. */
async function render(quietly) {
  const asked = readState();
  const name = Object.keys(VIEWS).find((key) => key === asked.view) ?? 'overview';
  const { title, build, settle } = VIEWS[name];
  const selects = settle === settleWindow;
  const navigated = !quietly && shown.page !== '';
  const began = performance.now();
  dropOldAnswers(asked, quietly);
  const state = settle(asked);
  const view = built.get(name) ?? build();
  built.set(name, view);
  const turn = ++shown.turn;
  Object.assign(shown, { state, loading: true });

  drawHeader();
  document.title = `${title}${asked.stall ? ` ${asked.stall}` : ''} · loopscope`;
  const showView = () => {
    byId('selectors').hidden = !selects;
    present(view.element);
  };
  if (!quietly) {
    showView();
    turnTo(`${name} ${name === 'stall' ? asked.stall : asked.offset}`);
  }
  const updates = [...view.panels, ...(selects ? [selectors] : [])].map((panel) => panel.update(state, quietly));
  updates[0].then(
    () => turn === shown.turn && showView(),
    (error) => turn === shown.turn && (!quietly || isFinal(error) || isRefusal(error)) && showFailure(error),
  );
  const failures = (await Promise.allSettled(updates)).flatMap((each) =>
    each.status === 'rejected' ? each.reason : [],
  );
  if (turn !== shown.turn) return;
  failures.filter((error) => !(error instanceof RequestError)).forEach((error) => console.error(error));
  shown.incomplete = !failures.every(isFinal);
  if (!shown.incomplete) noteShown(shown.reading);
  shown.loading = false;
  shown.dueAt = performance.now() + (performance.now() - began) / UPDATE_SHARE;
  if (navigated) rescueFocus();
  shown.stall = asked.stall ?? '';
  drawHeader();
}

function reload() {
  shown.subject = 'none';
  render(false);
}

/** @param {import('./freshness.js').Pulse} pulse */
function onPulse(pulse) {
  notePulse(pulse);
  const wanted = shown.incomplete || (isOutdated() && !readState().paused);
  const due = performance.now() >= shown.dueAt || (missesHang() && !shown.incomplete);
  // A chart must not move under a window that is being marked on it.
  if (wanted && due && !shown.loading && !document.querySelector('.selecting')) render(true);
  drawHeader();
}

/** @param {RequestError} error */
function onLoss(error) {
  notePulse(null);
  if (isRefusal(error)) {
    shown.incomplete = true;
    // A form that is already there says whether the token was wrong.
    if (!shown.loading && !(error.status === 401 && main.querySelector('form'))) showFailure(error);
  }
  drawHeader();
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
startHeader(() => askForDownload(shown.state));
render(false);
watchRecording(onPulse, onLoss);
if (offline) describeFile();
