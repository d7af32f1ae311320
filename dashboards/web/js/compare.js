// Two runs or windows side by side. The server judges what changed.
import { el } from './dom.js';
import { verdictClass } from './findings.js';
import { formatCount, formatMs, formatShare, formatWindow, runName } from './format.js';
import { panel } from './panel.js';
import { metricMenu } from './metric-menu.js';
import { percentileChart } from './percentiles.js';
import { loadChoices, selectionMenus } from './selectors.js';
import { load } from './source.js';
import { SELECTORS, go, linkToView, pick } from './state.js';
import { figure, footnote, frameLabel, legend, link, placeholder, prose, stallHref, table, tiles } from './widgets.js';

/** @typedef {Record<'a' | 'b', import('./state.js').State>} Sides */

const SIDE_NAMES = { a: 'Before', b: 'After' };

/** @type {Record<string, [label: string, tone: string]>} */
const CHANGES = {
  new: ['▲ new', 'alarm'],
  worse: ['▲ worse', 'alarm'],
  mixed: ['◆ mixed', ''],
  better: ['▼ better', 'good'],
  vanished: ['▼ vanished', 'good'],
};

/** @type {Record<string, (value: Maybe) => string>} */
const UNITS = { ms: formatMs, share: formatShare, count: formatCount };

/**
 * Until sides are chosen, the selection is set against what came before it: the window of the same
 * length, or the run before, or else its own first half.
 * @param {import('./state.js').State} state @returns {Promise<Sides>}
 */
async function loadSides(state) {
  if (state['a.run'] || state['b.run']) return { a: pick(state, SELECTORS, 'a.'), b: pick(state, SELECTORS, 'b.') };
  const selection = pick(state, SELECTORS);
  const [{ run, window: span }, { runs }] = await Promise.all([load('loops', selection), loadChoices(selection)]);
  const b = { ...selection, run: String(run.id) };
  const during = (/** @type {number[]} */ ...times) => {
    const [since, until] = times.map((time) => String(Math.round(time / 1000) * 1000));
    return { ...b, since, until };
  };
  const [start, end] = [span.since_ms, span.until_ms];
  if (start > run.start_ms + 1000) return { a: during(start - Math.max(end - start, 1000), start), b };
  const before = runs.find((other) => other.id < run.id && other.kind !== 'daemon');
  if (before && run.kind !== 'daemon') return { a: { run: String(before.id) }, b };
  return { a: during(start - 1000, (start + end) / 2), b: during((start + end) / 2, end + 1000) };
}

/** @param {Sides} sides */
function sideKeys({ a, b }) {
  return Object.fromEntries(
    SELECTORS.flatMap((key) => [
      [`a.${key}`, a[key]],
      [`b.${key}`, b[key]],
    ]),
  );
}

/** @param {import('./state.js').State} state */
async function loadDiff(state) {
  return load('diff', sideKeys(await loadSides(state)));
}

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
      const choose = (/** @type {{}} */ changes) => go(sideKeys({ ...sides, [side]: { ...sides[side], ...changes } }));
      const menus = el('div', 'controls', selectionMenus(choices, sides[side], choose));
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

/** @param {Diff} diff */
function findingChanges({ comparable, findings }) {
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
  return table(findings, [
    { title: 'change', class: 'change', cell: changeTag },
    { title: 'finding', class: 'words', cell: (row) => row.title },
    { title: 'culprit', cell: (row) => (row.culprit || !row.note) && frameLabel(row.culprit) },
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
      load: loadDiff,
      draw: (diff, { route }) => ({
        body: [findingChanges(diff), route && footnote('A comparison covers all routes.')],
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
