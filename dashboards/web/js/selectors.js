// The menus that choose a run, a service, a loop, a route and a window.
import { el } from './dom.js';
import { formatTime, formatWindow, loopName, runName } from './format.js';
import { instantToText } from './instants.js';
import { panel } from './panel.js';
import { routeMenu, routeNote } from './routes.js';
import { available, load, offline } from './source.js';
import { SELECTORS, go, linkTo, pick, readState, shownWindow } from './state.js';
import { footnote, link, menu } from './widgets.js';
import { askForWindow } from './window-dialog.js';

/** @typedef {import('./state.js').State} Chosen */
/** @typedef {(changes: import('./state.js').Changes) => void} Choose */

export const MOST_RUNS = 200;

/** @type {Record<string, string>} */
const RECENT = {
  '1m': 'minute',
  '5m': '5 minutes',
  '15m': '15 minutes',
  '1h': 'hour',
  '6h': '6 hours',
  '24h': '24 hours',
  '7d': '7 days',
  '30d': '30 days',
};

/**
 * What the menus offer. Each is asked without its own choice, so that the others stay in it, and
 * one that fails is empty: the menus are how a reader gets away from a selection that fails.
 * @param {Chosen} chosen
 */
export async function loadChoices(chosen) {
  const listing = (/** @type {Chosen} */ without) =>
    load('loops', { ...pick(chosen, SELECTORS), ...without }).catch(() => null);
  const [runs, everything, ofService] = await Promise.all([
    offline ? [] : load('runs', { limit: MOST_RUNS }).then((list) => list.runs),
    listing({ service: undefined, loop: undefined }),
    listing({ loop: undefined }),
  ]);
  const run = everything?.run ?? runs.find(({ id }) => String(id) === chosen.run) ?? runs.at(0);
  // Worst first would shuffle an open menu with each update.
  const services = (everything?.services ?? []).toSorted((a, b) => a.service.localeCompare(b.service));
  return { runs, run, services, loops: (ofService?.loops ?? []).toSorted((a, b) => a.id - b.id) };
}

/** @param {Chosen} chosen */
function describeWindow({ since, until }) {
  if (Number(since) > 1e11 && Number(until) < 1e13)
    return formatWindow({ since_ms: Number(since), until_ms: Number(until) });
  return [since && `since ${instantToText(since)}`, until && `until ${instantToText(until)}`].filter(Boolean).join(' ');
}

/** @param {Run} run @param {Chosen} chosen @param {Choose} choose */
function windowMenu(run, chosen, choose) {
  const daemon = run.kind === 'daemon';
  const recent = offline || (run.end_ms && !daemon) ? [] : Object.keys(RECENT).slice(0, daemon ? undefined : 4);
  const custom = chosen.until || (chosen.since && !recent.includes(chosen.since));
  const choices = [
    { value: '', label: offline ? 'whole report' : daemon ? 'latest 15 minutes' : 'whole run' },
    ...recent
      .filter((name) => !daemon || name !== '15m')
      .map((name) => ({ value: name, label: `last ${RECENT[name]}` })),
    ...(custom ? [{ value: 'chosen', label: describeWindow(shownWindow(chosen)) }] : []),
  ];
  const list = menu('Window', choices, custom ? 'chosen' : (chosen.since ?? ''), (since) =>
    choose({ run: run.id, since, until: null }),
  );
  const edit = () => askForWindow(run, chosen, (span) => choose({ run: run.id, ...span, paused: null }));
  return [
    (!offline || custom) && list,
    !offline && el('button', { 'data-key': 'times', onclick: edit }, 'Choose times…'),
  ];
}

/** @param {Awaited<ReturnType<typeof loadChoices>>} choices @param {Chosen} chosen @param {Choose} choose */
export function selectionMenus({ runs, run, services, loops }, chosen, choose) {
  if (!run) return [];
  const all = { value: '', label: 'all' };
  const runChoices = runs.map((each) => ({
    value: String(each.id),
    label: `${runName(each).replace(/^Run /, '')}, ${formatTime(each.start_ms)}`,
  }));
  const serviceChoices = services
    .filter(({ service }) => available('report', { service }))
    .map(({ service }) => ({ value: service, label: service }));
  const loopChoices = loops
    .filter(({ id }) => available('report', { loop: id }))
    .map((loop) => ({ value: String(loop.id), label: `${loop.id}: ${loopName(loop)}` }));
  const nothing = { service: null, loop: null, route: null, since: null, until: null, paused: null };
  return [
    runs.length > 1 && menu('Run', runChoices, chosen.run ?? String(run.id), (id) => choose({ ...nothing, run: id })),
    (serviceChoices.length > 1 || chosen.service) &&
      menu('Service', [all, ...serviceChoices], chosen.service ?? '', (service) =>
        choose({ run: run.id, service, loop: null }),
      ),
    (loopChoices.length > 1 || chosen.loop) &&
      menu('Loop', [all, ...loopChoices], chosen.loop ?? '', (loop) => choose({ run: run.id, loop })),
    windowMenu(run, chosen, choose),
  ];
}

/** A fraction of a second goes without saying. @param {Chosen} state */
function wideningNote(state) {
  const asked = describeWindow(state);
  if (describeWindow(shownWindow(state)) === asked) return null;
  return footnote(`Widened to whole rows of data, which get longer with age. Asked for: ${asked}.`);
}

export function selectorsPanel() {
  return panel({
    class: 'selectors',
    load: (state) => Promise.all([loadChoices(state), load('report', pick(state, SELECTORS)).catch(() => null)]),
    draw([choices, report], state) {
      const asked = readState();
      const windowed = asked.since || asked.until;
      const menus = selectionMenus(choices, state, go).toSpliced(-1, 0, routeMenu(report, state));
      const note = routeNote(state);
      if (!note && !menus.flat().some(Boolean)) return null;
      const reset = windowed && link(linkTo({ since: null, until: null }), 'Reset window');
      const limit =
        'In this file a window narrows the charts over time and the list of stalls. All else covers the whole report.';
      const caveat = windowed && (offline ? footnote(limit) : wideningNote(state));
      return { body: [el('div', 'controls', menus, reset), note, caveat] };
    },
  });
}
