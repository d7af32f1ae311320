// What all charts share: uPlot in a box that follows its size and the theme, and a tooltip.
/* global uPlot */
import { el, patch } from './dom.js';
import { formatTick } from './format.js';

/** @typedef {(x0: number, x1: number, y0: number, y1: number) => void} Fill */

const probe = document.body.appendChild(el('i', { hidden: true }));

/** A colour of the style sheet, for a canvas. @param {string} name */
export function color(name) {
  probe.style.color = `var(--${name})`;
  return getComputedStyle(probe).color;
}

/** @type {uPlot[]} */
const plots = [];

/** Draws every chart again, in the colours of the theme. */
export function repaintCharts() {
  for (const plot of plots) plot.redraw(true, true);
}

/** @param {uPlot.Axis} options @returns {uPlot.Axis} */
export function axis(options) {
  const grid = { stroke: () => color('grid'), width: 1 };
  return { stroke: () => color('muted'), font: '11px system-ui', grid, ticks: { show: false }, gap: 4, ...options };
}

/** Values up to this, such as the zero lag of an idle loop, share the floor of a logarithmic axis. */
export const FLOOR_MS = 0.001;

/** An axis for a scale that holds the logarithms of milliseconds. @param {uPlot.Axis} options */
export function durationAxis(options) {
  const label = (/** @type {number} */ ms) => (ms < FLOOR_MS ? '' : (ms === FLOOR_MS ? '≤' : '') + formatTick(ms));
  return axis({ incrs: [1, 2, 3, 5], values: (_, powers) => powers.map((power) => label(10 ** power)), ...options });
}

/**
 * Fills rectangles given in the units of the scales, clipped to the plot.
 * @param {uPlot} plot
 * @param {(fill: Fill, ctx: CanvasRenderingContext2D) => void} paint
 * @param {number} gap Pixels left between neighbours that are wide enough for it.
 */
export function paintBoxes(plot, paint, gap = 1) {
  const { ctx, bbox } = plot;
  const at = (/** @type {number} */ value, /** @type {string} */ scale) =>
    Math.round(plot.valToPos(value, scale, true));
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  paint((x0, x1, y0, y1) => {
    const [left, top] = [at(x0, 'x'), at(y1, 'y')];
    const width = at(x1, 'x') - left;
    ctx.fillRect(left, top, width > 6 * devicePixelRatio ? width - gap : Math.max(width, 1), at(y0, 'y') - top);
  }, ctx);
  ctx.restore();
}

/**
 * @param {{label: string, options: Partial<uPlot.Options>,
 *   describe: (x: number, y: number) => import('./dom.js').Child}} definition
 *   `describe` gives the tooltip for a point in the units of the scales. The style sheet gives the size.
 */
export function chart({ label, options, describe }) {
  const element = el('div', { class: 'chart', role: 'group', 'aria-label': label });
  const tip = el('div', { class: 'tip', role: 'status', hidden: true });

  function showTip() {
    const { left = -1, top = -1 } = plot.cursor;
    const content =
      left >= 0 && element.matches(':hover, :focus') && describe(plot.posToVal(left, 'x'), plot.posToVal(top, 'y'));
    tip.hidden = !content;
    if (!content) return;
    patch(tip, content);
    const room = plot.over.clientWidth - tip.offsetWidth;
    tip.style.left = `${left + 14 <= room ? left + 14 : Math.max(left - 14 - tip.offsetWidth, -40)}px`;
  }

  const plot = new uPlot(
    {
      width: 300,
      height: 150,
      padding: [10, 26, 0, 0],
      legend: { show: false },
      series: [{}, { paths: () => null, points: { show: false } }],
      ...options,
      // uPlot's own dragging knows no touch, and would erase a selection made here.
      cursor: {
        y: false,
        points: { show: false },
        bind: { mousedown: () => null, dblclick: () => null },
        ...options.cursor,
      },
      hooks: { ...options.hooks, setCursor: [showTip] },
    },
    undefined,
    element,
  );
  plot.over.append(tip);
  plots.push(plot);
  const fit = () => element.clientWidth && plot.setSize({ width: element.clientWidth, height: element.clientHeight });
  new ResizeObserver(fit).observe(element);
  return { element, plot };
}

/** A line of a tooltip. @param {import('./dom.js').Child} label @param {string} value */
export function tipRow(label, value) {
  return el('div', 'row', el('span', {}, label), el('b', {}, value));
}
