// The values of `since` and `until`: as the reader types them, and as the state holds them.
import { formatInstant } from './format.js';

const DATE_AND_TIME = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?))?$/;
const CLOCK = /^\d\d?:\d\d(:\d\d(\.\d+)?)?$/;
const AGO = /^(?:now-|-)?((?:[\d.]+\s*[a-z]+?\s*)+?)(?:ago)?$/;
const HALF_DAY_MS = 43200000;

/** @type {[name: RegExp, ms: number][]} */
const TIME_UNITS = [
  [/^(ms|milli)/, 1],
  [/^s/, 1000],
  [/^m(in|$)/, 60000],
  [/^h/, 3600000],
  [/^d/, 86400000],
  [/^w/, 604800000],
];

/** How long ago `15m` or `now` is; NaN for an instant that does not move. @param {string | undefined} value */
export function msAgo(value = '') {
  const text = value.trim().toLowerCase();
  const amounts = text.length < 40 && AGO.exec(text)?.[1];
  if (!amounts) return text === 'now' ? 0 : NaN;
  const unitMs = (/** @type {string} */ unit) => TIME_UNITS.find(([name]) => name.test(unit))?.[1] ?? NaN;
  return [...amounts.matchAll(/([\d.]+)\s*([a-z]+)/g)].reduce((ms, [, n, unit]) => ms + Number(n) * unitMs(unit), 0);
}

/** NaN unless it is in milliseconds, as the page writes instants. @param {string | undefined} value */
export function epochMs(value = '') {
  return /^\d{12,13}$/.test(value) ? Number(value) : NaN;
}

/** An instant of the state as the reader would type it. @param {string | undefined} value */
export function instantToText(value = '') {
  return epochMs(value) ? formatInstant(Number(value)).replace(/\.000$/, '') : value;
}

/** Throws a RangeError where `Date` would carry over, as from 30 February. @param {string} day @param {string} clock */
function localDate(day, clock) {
  const date = new Date(`${day}T${clock.replace(/^\d:/, '0$&')}`);
  if (Number.isNaN(date.getTime()) || !formatInstant(date.getTime()).startsWith(day))
    throw new RangeError('There is no such day or time.');
  return date;
}

/** The first time after `afterMs` that the reader's clock shows `clock`. @param {string} clock @param {number} afterMs */
function nextShowing(clock, afterMs) {
  const date = localDate(formatInstant(afterMs).slice(0, 10), clock);
  return date.getTime() > afterMs ? date : new Date(date.setDate(date.getDate() + 1));
}

/**
 * A time without a zone is the reader's, and the server's zone may be another, so it becomes a number.
 * Other forms are left to the server.
 * @param {string} typed @param {(clock: string) => number} dateClock Chooses the day for a time without one.
 */
function textToInstant(typed, dateClock) {
  const text = typed.trim();
  const [, day, clock = '00:00'] = DATE_AND_TIME.exec(text) ?? [];
  return String(day ? localDate(day, clock).getTime() : CLOCK.test(text) ? dateClock(text) : text);
}

/** A window starts when the clock last showed that time. @param {string} typed */
export function textToSince(typed) {
  return textToInstant(typed, (clock) => {
    const next = nextShowing(clock, Date.now());
    return next.setDate(next.getDate() - 1);
  });
}

/**
 * It ends when the clock first shows that time after `since`, or else nearest to now.
 * @param {string} typed @param {string} since
 */
export function textToUntil(typed, since) {
  const sinceMs = epochMs(since) || Date.now() - msAgo(since);
  return textToInstant(typed, (clock) => nextShowing(clock, sinceMs || Date.now() - HALF_DAY_MS).getTime());
}
