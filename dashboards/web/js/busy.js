// The share of time that went to work in each step, stacked by phase or by queue.
import { axis, color, paintBoxes, tipRow } from './chart.js';
import { el } from './dom.js';
import { formatMs, formatShare } from './format.js';
import { panel } from './panel.js';
import { load } from './source.js';
import { SELECTORS, linkTo, pick, shownWindow } from './state.js';
import { timeChart } from './time-chart.js';
import { QUEUES, legend, placeholder, swatch, switchLinks } from './widgets.js';

/** @typedef {{name: string, label: string, shares: number[] | null}} Layer Null if it is not measured. */
/** @typedef {Series & {layers: Layer[]}} Stacked */

/** @param {Series} series @param {boolean} byQueue @returns {Layer[]} */
function stackLayers({ phases, wall_ms }, byQueue) {
  const shares = (/** @type {(Maybe[] | null)[]} */ columns) =>
    columns.every(Boolean)
      ? wall_ms.map((wall, step) => (wall ? columns.reduce((sum, column) => sum + (column?.[step] ?? 0), 0) / wall : 0))
      : null;
  if (!byQueue)
    return Object.entries(phases).map(([name, split]) => ({ name, label: name, shares: shares([split.total_ms]) }));
  return QUEUES.map(({ name, label, key }) => ({
    name,
    label,
    shares: shares(Object.values(phases).map((split) => split[key])),
  }));
}

/** @param {uPlot} plot @param {Stacked} data */
function paintLayers(plot, { time_ms, step_ms, layers }) {
  const floors = time_ms.map(() => 0);
  paintBoxes(plot, (fill, ctx) => {
    for (const { name, shares } of layers) {
      ctx.fillStyle = color(name);
      shares?.forEach((share, step) =>
        fill(time_ms[step], time_ms[step] + step_ms, floors[step], (floors[step] += share)),
      );
    }
  });
}

/** @param {Stacked} data @param {number} step */
function describeStep({ wall_ms, layers, lag }, step) {
  if (!wall_ms[step]) return null;
  const present = layers.filter(({ shares }) => shares?.[step]).reverse();
  return [
    present.map(({ name, label, shares }) => tipRow(swatch(name, label), formatShare(shares?.[step]))),
    tipRow('lag p99', formatMs(lag.p99_ms[step])),
  ];
}

export function busyPanel() {
  const { element, show } = timeChart({
    label: 'Busy time',
    yAxis: axis({ space: 28, values: (_, shares) => shares.map((share) => `${Number((share * 100).toFixed(2))}%`) }),
    paint: paintLayers,
    describe: describeStep,
  });
  return panel({
    title: 'Busy time',
    fixed: element,
    load: (state) => load('series', { ...pick(state, SELECTORS), ...shownWindow(state) }),
    draw(series, state) {
      if (!series.wall_ms.some(Boolean)) return { empty: true, body: placeholder('No loop ran in this window.') };
      const byQueue = state.stack === 'queue';
      const layers = stackLayers(series, byQueue);
      const totals = series.time_ms.map((_, step) =>
        layers.reduce((sum, { shares }) => sum + (shares?.[step] ?? 0), 0),
      );
      show({ ...series, layers }, state, [0, Math.min(Math.max(...totals, 0.01) * 1.1, 1)]);
      const choices = switchLinks([
        ['By phase', linkTo({ stack: null }), !byQueue],
        ['By queue', linkTo({ stack: 'queue' }), byQueue],
      ]);
      return {
        controls: el('div', 'switch', choices),
        body: legend(layers.map(({ name, label, shares }) => swatch(name, shares ? label : `${label} (not measured)`))),
      };
    },
  });
}
