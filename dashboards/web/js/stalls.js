// The list of stalls.
import { selectStall } from './bundle.js';
import { el } from './dom.js';
import { loadReport } from './findings.js';
import { formatCount, formatMs, formatTime, loopName } from './format.js';
import { panel } from './panel.js';
import { routeLink, shownRoute, withRoute } from './routes.js';
import { load } from './source.js';
import { SELECTORS, go, linkTo, pick, shownWindow } from './state.js';
import {
  bar,
  footnote,
  frameLabel,
  isHang,
  link,
  menu,
  placeholder,
  prose,
  stallHref,
  table,
  unfinishedTag,
} from './widgets.js';

export const PAGE_STALLS = 50;

/** What makes a list of the selection's stalls. A stall's page keeps them, for the way back. */
export const LIST_KEYS = ['kind', 'phase', 'order'];

/** Own time is told apart from a stall's length when it is less than this part of it. */
const MOSTLY_OWN = 0.9;

/**
 * A stretch of the list. Longest first, hangs in progress come before all that is over.
 * @param {import('./state.js').State} state @param {number} offset @param {number} limit
 * @returns {Promise<StallPage>}
 */
export async function loadStallPage(state, offset, limit) {
  const query = { ...withRoute(state), ...shownWindow(state), ...pick(state, LIST_KEYS) };
  const [page, listing] = await Promise.all([
    load('stalls', { ...query, offset: offset || null, limit }),
    state.order ? null : load('loops', pick(state, SELECTORS)),
  ]);
  const filters = { ...pick(state, ['kind', 'phase']), route: withRoute(state).route };
  const hangs = (listing?.loops ?? []).flatMap(({ stall }) =>
    stall && isHang(stall) ? selectStall(stall, filters) : [],
  );
  const rest = page.stalls.filter((stall) => hangs.every(({ id }) => id !== stall.id));
  return { ...page, stalls: offset ? rest : [...hangs.sort((a, b) => b.duration_ms - a.duration_ms), ...rest] };
}

/** @param {Stall} stall @param {import('./state.js').State} state */
function stallTitle(stall, state) {
  const title = link(stallHref(stall.id, pick(state, [...LIST_KEYS, 'offset'])), stall.title);
  title.dataset.stall = String(stall.id);
  const causes = stall.causes.map(
    (cause) => `${cause.culprit?.function ?? cause.title}: ${formatMs(cause.duration_ms)}`,
  );
  return [
    title,
    causes.length > 1 && el('span', { class: 'tag', title: causes.join('\n') }, `${causes.length} causes`),
    unfinishedTag(stall),
  ];
}

/** @param {ReportDocument} report @param {import('./state.js').State} state */
function stallFilters({ findings, total }, state) {
  const kinds = [...new Set(findings.filter((finding) => finding.stall).map((finding) => finding.kind))];
  const orders = [
    { value: '', label: 'longest' },
    ...['newest', 'oldest'].map((name) => ({ value: name, label: name })),
  ];
  return [
    filterMenu('Kind', 'kind', kinds, state),
    filterMenu('Phase', 'phase', phasesWithWork(total), state),
    menu('First', orders, state.order ?? '', (order) => go({ order })),
  ];
}

/** @param {string} label @param {string} key @param {string[]} names @param {import('./state.js').State} state */
export function filterMenu(label, key, names, state) {
  const choices = [{ value: '', label: 'all' }, ...names.map((name) => ({ value: name, label: name }))];
  return menu(label, choices, state[key] ?? '', (value) => go({ [key]: value, zoom: null }));
}

/** @param {Usage} usage */
export function phasesWithWork({ phases }) {
  return Object.keys(phases).filter((name) => name !== 'merged' && phases[name]?.total_ms);
}

/** @param {Stall[]} stalls @param {boolean} manyLoops @param {import('./state.js').State} state */
function stallTable(stalls, manyLoops, state) {
  const longest = Math.max(...stalls.map((stall) => stall.duration_ms));
  /** @type {import('./widgets.js').Column<Stall>} */
  const loop = {
    title: 'loop',
    class: 'wide',
    cell: (stall) => el('bdi', { class: 'name', title: loopName(stall) }, loopName(stall)),
  };
  /** @type {import('./widgets.js').Column<Stall>} */
  const route = { title: 'route', class: 'wide', cell: ({ request }) => request && routeLink(request) };
  /** @type {import('./widgets.js').Column<Stall>} */
  const own = { title: 'own time', class: 'number wide', cell: (stall) => !stall.note && formatMs(stall.own_ms) };
  return table(
    stalls,
    [
      { title: 'stall', class: 'words', cell: (stall) => stallTitle(stall, state) },
      { title: 'length', class: 'number', cell: (stall) => formatMs(stall.duration_ms) },
      ...(stalls.some((stall) => !stall.note && stall.own_ms < stall.duration_ms * MOSTLY_OWN) ? [own] : []),
      { title: '', class: 'bars wide', cell: (stall) => bar(stall.duration_ms / longest) },
      {
        title: 'culprit',
        cell: (stall) => [
          (stall.culprit || !stall.note) && frameLabel(stall.culprit),
          manyLoops && el('bdi', 'name narrow muted', stall.service),
        ],
      },
      ...(stalls.some(({ request }) => request) ? [route] : []),
      { title: 'phase', class: 'wide', cell: (stall) => stall.phase },
      ...(manyLoops ? [loop] : []),
      { title: 'began', class: 'number wide', cell: (stall) => formatTime(stall.start_ms) },
    ],
    ({ id }) => id,
  );
}

/** @param {StallPage} page @param {number} offset */
function pager({ stalls, next_offset }, offset) {
  return el(
    'nav',
    { class: 'pager', 'aria-label': 'Pages' },
    link(offset > 0 && linkTo({ offset: Math.max(offset - PAGE_STALLS, 0) || null }), '← Previous'),
    `${formatCount(offset + 1)} to ${formatCount(offset + stalls.length)}`,
    link(next_offset !== null && linkTo({ offset: next_offset }), 'Next →'),
  );
}

/** What a one-file report left out of this page. @param {StallPage} page */
function omissions({ stalls, kept, filtered }) {
  const part = filtered ? ', and the worst of each service, loop, route and finding' : '';
  const cut = kept ? `This file lists only the ${formatCount(kept)} longest stalls${part}. ` : '';
  const closed = stalls.some((stall) => !stallHref(stall.id))
    ? 'Those without a link are not in this file in full. '
    : '';
  return (cut || closed) && footnote(cut, closed, prose('`loopscope serve` shows them all.'));
}

/** @returns {import('./panel.js').View} */
export function stallsView() {
  const list = panel({
    title: 'Stalls',
    load: (state) => Promise.all([loadStallPage(state, Number(state.offset) || 0, PAGE_STALLS), loadReport(state)]),
    draw([page, report], state) {
      const offset = Number(state.offset) || 0;
      const reset = link(linkTo({ kind: null, phase: null }), 'Show all stalls');
      const quiet = shownRoute(state)
        ? 'No stall is known to have run for this route.'
        : 'No loop stalled in this window.';
      const filtered = state.kind || state.phase || offset;
      const unmatched = page.kept ? 'None of the stalls in this file matches. ' : 'No stall matches. ';
      const none = filtered ? [unmatched, reset] : page.kept ? unmatched : quiet;
      const rows = page.stalls.length ? stallTable(page.stalls, report.total.loops > 1, state) : placeholder(none);
      const paged = page.stalls.length > 0 && (offset > 0 || page.next_offset !== null);
      return { controls: stallFilters(report, state), body: [rows, paged && pager(page, offset), omissions(page)] };
    },
  });
  return { element: list.element, panels: [list] };
}
