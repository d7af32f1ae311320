// One metric over the whole window: its percentiles, histogram and percentile curve.
import { FLOOR_MS, axis, chart, color, durationAxis, paintBoxes, tipRow } from './chart.js';
import { el } from './dom.js';
import { formatCount, formatMs, formatShare } from './format.js';
import { metricMenu, withMetric } from './metric-menu.js';
import { panel } from './panel.js';
import { percentileChart } from './percentiles.js';
import { load } from './source.js';
import { SELECTORS, pick } from './state.js';
import { footnote, placeholder, tiles } from './widgets.js';

const BINS_PER_DECADE = 8;

/** Counts by bin, where bin n ends at 10^(n / BINS_PER_DECADE) ms. @param {Histogram} histogram */
function binned({ buckets }) {
  /** @type {Map<number, number>} */
  const bins = new Map();
  for (const { le_ms, count } of buckets) {
    const bin = Math.ceil(Math.log10(Math.max(le_ms, FLOOR_MS)) * BINS_PER_DECADE);
    bins.set(bin, (bins.get(bin) ?? 0) + count);
  }
  return bins;
}

/** Both axes are logarithmic: the tail is what matters, and it is rare. */
function histogramChart() {
  /** @type {Map<number, number>} */
  let bins = new Map();
  let total = 1;
  let byTime = false;
  const edge = (/** @type {number} */ bin) => bin / BINS_PER_DECADE;
  const paint = (/** @type {uPlot} */ plot) =>
    paintBoxes(plot, (fill, ctx) => {
      ctx.fillStyle = color('accent');
      bins.forEach((count, bin) => fill(edge(bin - 1), edge(bin), plot.scales.y.min ?? 0, Math.log10(count / total)));
    });
  const shareLabel = (/** @type {number} */ power) => `${(10 ** (power + 2)).toFixed(Math.max(0, -power - 2))}%`;
  const { element, plot } = chart({
    label: 'Histogram',
    options: {
      scales: { x: { time: false }, y: { range: (_, low) => [Math.min(low - 0.4, -2), 0] } },
      axes: [
        durationAxis({ size: 24, space: 52 }),
        axis({ size: 62, space: 24, incrs: [1, 2, 3], values: (_, all) => all.map(shareLabel) }),
      ],
      hooks: { draw: [paint] },
    },
    describe(power) {
      const bin = Math.ceil(power * BINS_PER_DECADE);
      const count = bins.get(bin) ?? 0;
      const [from, to] = [10 ** edge(bin - 1), 10 ** edge(bin)];
      return (
        count > 0 && [
          el('div', 'title', `${formatMs(from < FLOOR_MS ? 0 : from)} to ${formatMs(to)}`),
          tipRow(byTime ? 'of the time' : formatCount(count), formatShare(count / total)),
        ]
      );
    },
  });

  /** @param {Histogram} histogram */
  function show(histogram) {
    bins = binned(histogram);
    total = histogram.count ?? 1;
    byTime = histogram.weighted_by === 'time';
    const [first, last] = [Math.min(...bins.keys()), Math.max(...bins.keys())];
    const margin = Math.max(1, BINS_PER_DECADE - (last - first) / 2);
    plot.setData([
      [edge(first - 1 - margin), edge(last + margin)],
      [Math.log10(Math.min(...bins.values()) / total), 0],
    ]);
  }

  return { element, show };
}

/** @param {Histogram} histogram */
function summarize({ metric, summary, count, weighted_by, lower_bound, p50_ms, p90_ms, p99_ms, p999_ms, max_ms }) {
  const figures = { p50: p50_ms, p90: p90_ms, p99: p99_ms, 'p99.9': p999_ms, max: max_ms };
  return [
    tiles(Object.entries(figures).map(([label, ms]) => [label, formatMs(ms)])),
    footnote(
      `${metric} is ${summary}. `,
      weighted_by === 'time' ? 'It is weighted by time.' : `Values: ${formatCount(count)}.`,
      lower_bound && " They are lower bounds: Node's timers share one libuv timer.",
    ),
  ];
}

export function distributionPanel() {
  const bars = histogramChart();
  const curve = percentileChart([{ label: '', color: 'accent' }]);
  return panel({
    title: 'Distribution',
    class: 'card distribution',
    fixed: el('div', 'pair', bars.element, curve.element),
    load(state) {
      const selection = pick(state, SELECTORS);
      return Promise.all([
        load('histogram', withMetric('histogram', selection, state.metric, 'lag')),
        load('report', selection),
      ]);
    },
    draw([histogram, { metrics }], state) {
      const controls = metricMenu(metrics, histogram.metric, 'metric', 'histogram', pick(state, SELECTORS));
      if (!histogram.count) {
        const reason = histogram.count === null ? 'is not measured for these loops' : 'has no values in this window';
        return { controls, empty: true, body: placeholder(`${histogram.metric} ${reason}.`) };
      }
      bars.show(histogram);
      curve.show([histogram]);
      return { controls, body: summarize(histogram) };
    },
  });
}
