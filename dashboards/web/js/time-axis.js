// The axis of a chart over time: round times in the reader's zone, with the date where a day begins.
import { axis } from './chart.js';
import { formatInstant } from './format.js';

const DAY_MS = 86400000;

const TICK_STEPS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((seconds) => seconds * 1000),
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60000),
  ...[1, 2, 3, 4, 6, 8, 12].map((hours) => hours * 3600000),
  ...[1, 2, 3, 5, 7, 14, 30, 60, 120, 365].map((days) => days * DAY_MS),
];

/** The width that a label needs. @param {number} step */
function labelPx(step) {
  return step >= 60000 ? 52 : step >= 1000 ? 68 : 92;
}

/** @param {uPlot} plot @param {number} _axis @param {number} from @param {number} to */
function timeTicks(plot, _axis, from, to) {
  const pxPerMs = plot.bbox.width / devicePixelRatio / (to - from);
  const step = TICK_STEPS_MS.find((ms) => ms * pxPerMs >= labelPx(ms)) ?? to - from;
  const zoneMs = (/** @type {number} */ time) => new Date(time).getTimezoneOffset() * 60000;
  const ticks = [];
  // Long steps count on the wall clock, so that they stay round across a change to summer time.
  for (let wall = Math.ceil((from - zoneMs(from)) / step) * step; ; wall += step) {
    const time = wall + zoneMs(step > 3600000 ? wall + zoneMs(from) : from);
    if (!(time <= to)) return ticks;
    ticks.push(time);
  }
}

/** @param {unknown} _plot @param {number[]} times */
function timeLabels(_plot, times) {
  const step = times.length > 1 ? times[1] - times[0] : 1000;
  return times.map((time) => {
    const text = formatInstant(Math.round(time));
    if (step >= DAY_MS || text.endsWith('00:00:00.000')) return text.slice(5, 10);
    return text.slice(11, step >= 60000 ? 16 : step >= 1000 ? 19 : step >= 100 ? 21 : 23);
  });
}

export function timeAxis() {
  return axis({ size: 24, space: 1, splits: timeTicks, values: timeLabels });
}
