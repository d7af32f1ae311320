// Two runs or windows side by side. The server judges what changed.
import { el } from './dom.js';
import { verdictClass } from './findings.js';
import { formatCount, formatMs, formatShare, formatWindow, runName } from './format.js';
import { panel } from './panel.js';
import { metricMenu } from './metric-menu.js';
import { percentileChart } from './percentiles.js';
import { loadChoices, selectionMenus } from './selectors.js';
import { SIDE_NAMES, changeSide, coverTheSame, loadDiff, loadSides } from './sides.js';
import { load } from './source.js';
import { SELECTORS, go, linkToView, pick } from './state.js';
import { widened } from './subject.js';
import { figure, footnote, frameLabel, legend, link, placeholder, prose, stallHref, table, tiles } from './widgets.js';

/** @type {Record<string, [label: string, tone: string]>} */
const CHANGES = {
  new: ['▲ new', 'alarm'],
  worse: ['▲ worse', 'alarm'],
  mixed: ['◆ mixed', ''],
  better: ['▼ better', 'good'],
  vanished: ['▼ vanished', 'good'],
};

/** Between different services or loops, these say nothing of a fix or a regression. @type {Record<string, string>} */
const ONE_SIDED = { new: 'only after', vanished: 'only before' };

/** @type {Record<string, (value: Maybe) => string>} */
const UNITS = { ms: formatMs, share: formatShare, count: formatCount };

/** Its menus stay when the comparison fails, since they are the way out. @param {'a' | 'b'} side */
function sidePanel(side) {
  return panel({
    title: SIDE_NAMES[side],
    class: 'card side',
    async load(state) {
      const sides = await loadSides(state);
      return Promise.all([sides, loadChoices(sides[side]), loadDiff(state).catch(() => null)]);
    },
    draw([sides, choices, diff]) {
      const choose = (/** @type {{}} */ changes) => go(changeSide(sides, side, changes));
      const chosen = diff ? widened(sides[side], diff[side].window) : sides[side];
      const menus = el('div', 'controls', selectionMenus(choices, chosen, choose));
      if (!diff) return { body: menus };
      const { run, window: span, verdict, total } = diff[side];
      const heading = el('h3', verdictClass(verdict), el('span', {}, prose(verdict.text)));
      return {
        controls: link(linkToView(null, pick(sides[side], SELECTORS)), 'Open'),
        body: [
          menus,
          el('div', 'headline', heading, el('p', 'muted', `${runName(run)} · ${formatWindow(span)}`)),
          tiles([
            ['lag p99', formatMs(total.lag.p99_ms)],
            ['lag max', formatMs(total.lag.max_ms)],
            ['busy', formatShare(total.busy_share)],
          ]),
        ],
      };
    },
  });
}

/** @param {{change: string | null}} row */
function changeTag({ change }) {
  const [label, tone] = CHANGES[change ?? ''] ?? [];
  return label ? el('span', `tag ${tone}`, label) : el('span', 'muted', change);
}

/** @param {Diff} diff @param {boolean} alike Whether both sides cover the same services and loops. */
function findingChanges({ comparable, findings }, alike) {
  if (!comparable) return placeholder('Nothing was recorded on one side. Choose another run or window for it.');
  if (findings.length === 0) return placeholder('Neither side has a finding.');
  const amount = (/** @type {DiffAmount | null} */ side) =>
    side
      ? link(
          stallHref(side.stall),
          side.count > 1
            ? `${formatMs(side.total_ms)} in ${formatCount(side.count)}, up to ${formatMs(side.max_ms)}`
            : formatMs(side.total_ms),
        )
      : el('span', 'muted', 'none');
  /** @type {import('./widgets.js').Column<Incident>} */
  const service = { title: 'longest in', class: 'wide', cell: (row) => el('bdi', 'name', row.service) };
  return table(findings, [
    {
      title: 'change',
      class: 'change',
      cell: ({ change }) => changeTag({ change: (!alike && ONE_SIDED[change]) || change }),
    },
    { title: 'finding', class: 'words', cell: (row) => row.title },
    { title: 'culprit', cell: (row) => (row.culprit || !row.note) && frameLabel(row.culprit) },
    ...(new Set(findings.map(({ service }) => service)).size > 1 ? [service] : []),
    { title: 'before', class: 'number', cell: (row) => amount(row.a) },
    { title: 'after', class: 'number', cell: (row) => amount(row.b) },
  ]);
}

/** @param {Diff['figures']} figures */
function figureTable(figures) {
  return table(figures, [
    { title: 'figure', cell: (row) => row.name.replace('.', ' ') },
    { title: 'before', class: 'number', cell: (row) => figure(UNITS[row.unit](row.a)) },
    { title: 'after', class: 'number', cell: (row) => figure(UNITS[row.unit](row.b)) },
    { title: 'change', class: 'change number', cell: changeTag },
  ]);
}

/** Phases that did not change are folded away. @param {Diff} diff */
function figureChanges({ figures, b }) {
  const rest = figures.filter(({ name, change }) => change === 'same' && name.split('.')[0] in b.total.phases);
  return [
    figureTable(figures.filter((row) => !rest.includes(row))),
    rest.length > 0 && el('details', {}, el('summary', {}, `${rest.length} more that are the same`), figureTable(rest)),
    footnote('A total or a count has changed only if its rate has too, since the sides may differ in length.'),
  ];
}

function curvesPanel() {
  const curves = percentileChart([
    { label: 'before', color: 'muted', dash: [6, 4] },
    { label: 'after', color: 'accent' },
  ]);
  return panel({
    title: 'Percentiles',
    class: 'card curves',
    fixed: curves.element,
    async load(state) {
      const { a, b } = await loadSides(state);
      const metric = state.metric ?? 'lag';
      return Promise.all([load('histogram', { ...a, metric }), load('histogram', { ...b, metric }), load('report', b)]);
    },
    draw([a, b, { metrics }]) {
      const controls = metricMenu(metrics, b.metric, 'metric', 'histogram', {});
      if (!a.count && !b.count)
        return { controls, empty: true, body: placeholder(`Neither side has a value of ${b.metric}.`) };
      curves.show([a, b]);
      return {
        controls,
        body: legend(['before', 'after'].map((name) => el('span', 'keyed', el('i', `stroke ${name}`), name))),
      };
    },
  });
}

/** @returns {import('./panel.js').View} */
export function compareView() {
  const parts = {
    a: sidePanel('a'),
    b: sidePanel('b'),
    findings: panel({
      title: 'Findings',
      load: (state) => Promise.all([loadDiff(state), loadSides(state)]),
      draw: ([diff, sides], { route }) => ({
        body: [
          findingChanges(diff, coverTheSame(sides)),
          !coverTheSame(sides) &&
            footnote('The sides cover different services or loops, so a finding on only one is neither new nor fixed.'),
          route && footnote('A comparison covers all routes.'),
        ],
      }),
    }),
    figures: panel({
      title: 'Figures',
      load: loadDiff,
      draw: (diff) => (diff.comparable ? { body: figureChanges(diff) } : null),
    }),
    curves: curvesPanel(),
  };
  const element = el(
    'div',
    'stack',
    el('div', 'columns', parts.a.element, parts.b.element),
    parts.findings.element,
    el('div', 'columns', parts.figures.element, parts.curves.element),
  );
  return { element, panels: Object.values(parts) };
}
