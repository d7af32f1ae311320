// Percentile curves, on an axis that gives each further nine the same width.
import { FLOOR_MS, axis, chart, color, durationAxis, tipRow } from './chart.js';
import { el } from './dom.js';
import { formatMs } from './format.js';

const POINTS = 200;
const MOST_NINES = 5;

/** @param {number} nines */
function percentileName(nines) {
  return `p${Number((100 - 100 / 10 ** nines).toFixed(Math.max(0, Math.ceil(nines) - 1)))}`;
}

/** The bound of the bucket that holds a percentile. @param {Histogram} histogram @param {number} nines */
function valueAt({ buckets, count, max_ms }, nines) {
  let rank = (count ?? 0) * (1 - 10 ** -nines);
  const bucket = buckets.find((each) => (rank -= each.count) <= 0);
  if (!bucket) return null;
  return bucket.le_ms < FLOOR_MS / 10 ? 0 : Math.min(bucket.le_ms, max_ms ?? Infinity);
}

/** @param {{label: string, color: string, dash?: number[]}[]} curves */
export function percentileChart(curves) {
  /** @type {Histogram[]} */
  let shown = [];
  const { element, plot } = chart({
    label: 'Percentile curve',
    options: {
      scales: { x: { time: false }, y: { range: (_, low, high) => [Math.floor(low), Math.max(high, low + 1) + 0.3] } },
      axes: [
        axis({
          size: 24,
          splits: () => [Math.log10(2), 1, 2, 3, 4, 5],
          values: (plot, all) => all.map((nines) => (nines !== 4 || plot.width > 440 ? percentileName(nines) : '')),
        }),
        durationAxis({ size: 54, space: 24 }),
      ],
      series: [{}, ...curves.map((curve) => ({ stroke: () => color(curve.color), width: 2, dash: curve.dash }))],
    },
    describe: (nines) => [
      el('div', 'title', percentileName(nines)),
      shown.map((histogram, i) => tipRow(curves[i].label || histogram.metric, formatMs(valueAt(histogram, nines)))),
    ],
  });

  /** @param {Histogram[]} histograms One for each curve. */
  function show(histograms) {
    shown = histograms;
    const most = Math.max(...histograms.map(({ count }) => count ?? 0));
    const nines = Math.min(Math.max(Math.ceil(Math.log10(most)), 2), MOST_NINES);
    const xs = Array.from({ length: POINTS + 1 }, (_, i) => (nines * i) / POINTS);
    const powerOf = (/** @type {Maybe} */ ms) => (ms == null ? null : Math.log10(Math.max(ms, FLOOR_MS)));
    plot.setData([xs, ...histograms.map((histogram) => xs.map((x) => powerOf(valueAt(histogram, x))))]);
  }

  return { element, show };
}
