// The list of stalls.
import { el } from './dom.js';
import { loadReport } from './findings.js';
import { formatCount, formatMs, formatTime, loopName } from './format.js';
import { panel } from './panel.js';
import { routeLink, shownRoute, withRoute } from './routes.js';
import { load } from './source.js';
import { go, linkTo, pick } from './state.js';
import { bar, footnote, frameLabel, link, menu, placeholder, prose, stallHref, table } from './widgets.js';

const PAGE_STALLS = 50;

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

/** @param {Stall[]} stalls @param {boolean} manyLoops */
function stallTable(stalls, manyLoops) {
  const longest = Math.max(...stalls.map((stall) => stall.duration_ms));
  /** @type {import('./widgets.js').Column<Stall>} */
  const loop = {
    title: 'loop',
    class: 'wide',
    cell: (stall) => el('bdi', { class: 'name', title: loopName(stall) }, loopName(stall)),
  };
  /** @type {import('./widgets.js').Column<Stall>} */
  const route = { title: 'route', class: 'wide', cell: ({ request }) => request && routeLink(request) };
  return table(stalls, [
    {
      title: 'stall',
      class: 'words',
      cell: (stall) => [
        link(stallHref(stall.id), stall.title),
        stall.causes.length > 1 && el('span', 'tag', `${stall.causes.length} causes`),
        stall.open && el('span', 'tag alarm', 'in progress'),
      ],
    },
    { title: 'length', class: 'number', cell: (stall) => formatMs(stall.duration_ms) },
    { title: '', class: 'bars wide', cell: (stall) => bar(stall.duration_ms / longest) },
    { title: 'culprit', cell: (stall) => (stall.culprit || !stall.note) && frameLabel(stall.culprit) },
    ...(stalls.some(({ request }) => request) ? [route] : []),
    { title: 'phase', class: 'wide', cell: (stall) => stall.phase },
    ...(manyLoops ? [loop] : []),
    { title: 'began', class: 'number wide', cell: (stall) => formatTime(stall.start_ms) },
  ]);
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
function omissions({ stalls, kept }) {
  const cut = kept ? `This file lists only the ${formatCount(kept)} longest stalls. ` : '';
  const closed = stalls.some((stall) => !stallHref(stall.id))
    ? 'Those without a link are not in this file in full. '
    : '';
  return (cut || closed) && footnote(cut, closed, prose('`loopscope serve` shows them all.'));
}

/** @returns {import('./panel.js').View} */
export function stallsView() {
  const list = panel({
    title: 'Stalls',
    load(state) {
      const query = { ...withRoute(state), ...pick(state, ['kind', 'phase', 'order', 'offset']) };
      return Promise.all([load('stalls', { ...query, limit: PAGE_STALLS }), loadReport(state)]);
    },
    draw([page, report], state) {
      const offset = Number(state.offset) || 0;
      const reset = link(linkTo({ kind: null, phase: null }), 'Show all stalls');
      const quiet = shownRoute(state)
        ? 'No stall is known to have run for this route.'
        : 'No loop stalled in this window.';
      const none = state.kind || state.phase || offset ? ['No stall matches. ', reset] : quiet;
      const rows = page.stalls.length ? stallTable(page.stalls, report.total.loops > 1) : placeholder(none);
      const paged = page.stalls.length > 0 && (offset > 0 || page.next_offset !== null);
      return { controls: stallFilters(report, state), body: [rows, paged && pager(page, offset), omissions(page)] };
    },
  });
  return { element: list.element, panels: [list] };
}
