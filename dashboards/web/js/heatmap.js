// How a metric's values were spread in each step of the window, with the stalls marked.
import { color, durationAxis, paintBoxes, tipRow } from './chart.js';
import { el, patch, percent } from './dom.js';
import { formatCount, formatMs, formatShare, formatTime } from './format.js';
import { metricMenu, withMetric } from './metric-menu.js';
import { panel } from './panel.js';
import { withRoute } from './routes.js';
import { load } from './source.js';
import { SELECTORS, pick, shownWindow } from './state.js';
import { timeChart } from './time-chart.js';
import { legend, placeholder, stallHref } from './widgets.js';

const MOST_MARKS = 100;
const BAND_DECADES = Math.log10(2) / 4;

/** @param {uPlot} plot @param {Heatmap} map */
function paintCells(plot, map) {
  const most = map.counts.reduce((top, cells) => Math.max(top, ...(cells ?? [])), 1);
  const tops = map.le_ms.map(Math.log10);
  paintBoxes(plot, (fill, ctx) => {
    ctx.fillStyle = color('heat');
    map.time_ms.forEach((time, step) =>
      map.counts[step]?.forEach((count, band) => {
        if (!count) return;
        // One slow iteration among millions must still be seen.
        ctx.globalAlpha = 0.2 + 0.8 * (count / most) ** 0.4;
        fill(time, time + map.step_ms, tops[band - 1] ?? tops[band] - BAND_DECADES, tops[band]);
      }),
    );
  });
}

/** @param {Heatmap} map @param {number} step @param {number} power */
function describeCell(map, step, power) {
  const cells = map.counts[step];
  if (!cells || map.max_ms[step] === null) return null;
  const band = map.le_ms.findIndex((top) => top >= 10 ** power);
  const all = cells.reduce((sum, count) => sum + count, 0);
  const amount =
    map.weighted_by === 'time' ? `${formatShare(cells[band] / all)} of the time` : formatCount(cells[band]);
  return [
    cells[band] > 0 && tipRow(`${formatMs(map.le_ms[band - 1] ?? 0)} to ${formatMs(map.le_ms[band])}`, amount),
    tipRow('p99', formatMs(map.p99_ms[step])),
    tipRow('max', formatMs(map.max_ms[step])),
  ];
}

/**
 * A point where it began, and a line for as long as it lasted: a hang has no other trace here. The
 * keyboard reaches the same stalls through their list.
 * @param {Stall} stall @param {(time: number) => number} xOf @param {number} y Both as parts of the plot.
 */
function stallMark(stall, xOf, y) {
  const blame = stall.culprit ? ` in ${stall.culprit.function}` : '';
  const title = `${stall.title}${blame}: ${formatMs(stall.duration_ms)} at ${formatTime(stall.start_ms)}`;
  const start = xOf(stall.start_ms);
  const style = { left: percent(start), bottom: percent(Math.min(y, 1)) };
  const kind = stall.note ? ' note' : '';
  return [
    el('i', {
      class: `lasting${kind}`,
      style: { ...style, width: percent(xOf(stall.start_ms + stall.duration_ms) - start) },
    }),
    el('a', { class: `mark${kind}`, href: stallHref(stall.id), draggable: 'false', tabindex: -1, title, style }),
  ];
}

/** @param {StallPage} page */
function heatmapLegend({ stalls, next_offset }) {
  const key = (/** @type {string} */ kind, /** @type {string} */ label) => el('span', 'keyed', el('i', kind), label);
  return legend(
    el('span', 'keyed', 'rare', el('i', 'ramp'), 'common'),
    stalls.some((stall) => !stall.note) && key('mark', next_offset ? `the ${stalls.length} longest stalls` : 'stall'),
    stalls.some((stall) => stall.note) && key('mark note', 'note'),
    el('span', 'hint', 'Drag to select a window'),
  );
}

export function heatmapPanel() {
  const { element, plot, show } = timeChart({
    label: 'Latency heatmap',
    yAxis: durationAxis({ space: 24 }),
    paint: paintCells,
    describe: describeCell,
  });
  const marks = plot.over.appendChild(el('div', 'marks'));

  /** @param {Heatmap} map @param {Stall[]} stalls @param {import('./state.js').State} state */
  function drawMap(map, stalls, state) {
    // A stall's length is a value of these two; over other metrics it only marks a time.
    const toScale = map.metric === 'busy' || map.metric === 'lag';
    const longest = Math.max(...map.le_ms, ...(toScale ? stalls.map((stall) => stall.duration_ms) : []), 0.01);
    const high = Math.log10(longest) + 0.3;
    const low = Math.min(Math.log10(map.le_ms[0] ?? 1) - BAND_DECADES, high - 2);
    const [since, until] = show(map, state, [low, high]);
    const xOf = (/** @type {number} */ time) => Math.min(Math.max((time - since) / (until - since), 0), 1);
    const height = (/** @type {Stall} */ stall) => (toScale ? (Math.log10(stall.duration_ms) - low) / (high - low) : 1);
    patch(marks, stalls.map((stall) => stallMark(stall, xOf, height(stall))).reverse());
  }

  return panel({
    title: 'Latency over time',
    class: 'card heatmap',
    fixed: element,
    load(state) {
      const selection = pick(state, SELECTORS);
      return Promise.all([
        load('heatmap', withMetric('heatmap', { ...selection, ...shownWindow(state) }, state.heat, 'busy')),
        load('stalls', { ...withRoute(state), ...shownWindow(state), limit: MOST_MARKS }),
        load('report', selection),
      ]);
    },
    draw([map, page, { metrics }], state) {
      const controls = metricMenu(metrics, map.metric, 'heat', 'heatmap', pick(state, SELECTORS));
      if (!map.le_ms.length && (state.heat || !page.stalls.length))
        return { controls, empty: true, body: placeholder(`No value of ${map.metric} was recorded in this window.`) };
      drawMap(map, page.stalls, state);
      return { controls, body: heatmapLegend(page) };
    },
  });
}
