// A chart over time, on which dragging or the arrow keys select the window of the whole page.
import { chart } from './chart.js';
import { el } from './dom.js';
import { formatMs, formatTime } from './format.js';
import { offline } from './source.js';
import { go } from './state.js';
import { timeAxis } from './time-axis.js';

const LEAST_DRAG_PX = 6;

/**
 * Lets a pointer or the keyboard mark a run of steps.
 * @param {HTMLElement} element @param {uPlot} plot @param {() => Steps} steps
 */
function makeSelectable(element, plot, steps) {
  const startOf = (/** @type {number} */ index) => steps().time_ms[0] + index * steps().step_ms;
  const pixelOf = (/** @type {number} */ index) =>
    Math.min(Math.max(plot.valToPos(startOf(index), 'x'), 0), plot.over.clientWidth);
  const indexAt = (/** @type {number} */ left) => {
    const time = plot.posToVal(Math.min(Math.max(left, 0), plot.over.clientWidth - 1), 'x');
    return Math.floor((time - startOf(0)) / steps().step_ms);
  };
  /** @type {{since: number, until: number} | null} */
  let marked = null;

  /** @param {number} a @param {number} b */
  function mark(a, b) {
    const [first, end] = [Math.min(a, b), Math.max(a, b) + 1];
    marked = { since: startOf(first), until: startOf(end) };
    plot.setSelect({
      left: pixelOf(first),
      width: pixelOf(end) - pixelOf(first),
      top: 0,
      height: plot.over.clientHeight,
    });
    element.classList.add('selecting');
  }

  /** @param {boolean} apply */
  function finish(apply) {
    if (apply && marked) go({ run: steps().run.id, ...marked });
    marked = null;
    plot.setSelect({ left: 0, width: 0, top: 0, height: 0 });
    element.classList.remove('selecting');
  }

  plot.over.onpointerdown = (down) => {
    if (down.button !== 0) return;
    const origin = plot.over.getBoundingClientRect().left;
    // A captured pointer clicks nothing, so on a stall's mark that waits until it is a drag.
    if (!(down.target instanceof HTMLAnchorElement)) plot.over.setPointerCapture(down.pointerId);
    plot.over.onpointermove = ({ clientX, buttons }) => {
      if (!buttons || (!marked && Math.abs(clientX - down.clientX) < LEAST_DRAG_PX)) return;
      plot.over.setPointerCapture(down.pointerId);
      mark(indexAt(down.clientX - origin), indexAt(clientX - origin));
    };
  };
  plot.over.onpointerup = plot.over.onpointercancel = (event) => {
    plot.over.onpointermove = null;
    finish(event.type === 'pointerup');
  };

  let anchor = 0;
  element.tabIndex = 0;
  element.onblur = () => {
    finish(false);
    plot.setCursor({ left: -10, top: -10 });
  };
  element.onkeydown = (event) => {
    const [first, last] = [indexAt(0), indexAt(Infinity)];
    const at = indexAt(plot.cursor.left ?? 0);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, PageUp: at - 10, PageDown: at + 10, Home: first, End: last }[
      event.key
    ];
    if (event.key === 'Enter' && !marked) mark(at, at);
    if (event.key === 'Enter' || event.key === 'Escape') finish(event.key === 'Enter');
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    const next = Math.min(Math.max(to, first), last);
    if (!marked) anchor = at;
    if (event.shiftKey) mark(anchor, next);
    else finish(false);
    plot.setCursor({ left: (pixelOf(next) + pixelOf(next + 1)) / 2, top: 0 });
  };
}

/**
 * @template {Steps} Data
 * @param {{label: string, yAxis: uPlot.Axis, paint: (plot: uPlot, data: Data) => void,
 *   describe: (data: Data, step: number, y: number) => import('./dom.js').Child}} definition
 */
export function timeChart({ label, yAxis, paint, describe }) {
  /** @type {Data} */
  let shown;
  /** @type {Record<'x' | 'y', [number, number]>} */
  const ranges = { x: [0, 1], y: [0, 1] };

  const { element, plot } = chart({
    label: `${label}. Arrow keys move, Shift extends, Enter selects the window.`,
    options: {
      ms: 1,
      scales: { x: { range: () => ranges.x }, y: { range: () => ranges.y } },
      axes: [timeAxis(), { size: 54, ...yAxis }],
      cursor: { sync: { key: 'time' } },
      hooks: { draw: [(plot) => shown && paint(plot, shown)] },
    },
    describe(time, y) {
      const step = shown ? Math.floor((time - shown.time_ms[0]) / shown.step_ms) : -1;
      if (step < 0 || step >= shown.time_ms.length) return null;
      const title = el('div', 'title', `${formatTime(shown.time_ms[step])}, for ${formatMs(shown.step_ms)}`);
      return [title, describe(shown, step, y) || 'Nothing was recorded.'];
    },
  });
  makeSelectable(element, plot, () => shown);

  /** @param {Data} data @param {import('./state.js').State} state @param {[number, number]} yRange */
  function show(data, state, yRange) {
    const { since_ms, until_ms } = data.window;
    // A report holds its whole window, and is magnified rather than asked again.
    const since = Math.max((offline && Number(state.since)) || 0, since_ms);
    const until = Math.min((offline && Number(state.until)) || Infinity, until_ms);
    shown = data;
    // uPlot misplaces its ticks after a fraction of a millisecond.
    ranges.x = [Math.floor(since), Math.ceil(Math.max(until, since + 1))];
    ranges.y = yRange;
    plot.setData([ranges.x, yRange]);
    return ranges.x;
  }

  return { element, plot, show };
}
