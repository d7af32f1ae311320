// The small pieces that every view is made of.
import { el, percent } from './dom.js';
import { UNKNOWN, formatMs, formatPlace, formatShortPlace } from './format.js';
import { available } from './source.js';
import { linkToView } from './state.js';

/** @typedef {import('./dom.js').Child} Content */
/** @typedef {{value: string, label: string, disabled?: boolean}} Choice */

/** The four parts of a phase's time. */
export const QUEUES = /** @type {const} */ ([
  { name: 'callback', label: 'callbacks', key: 'callback_ms' },
  { name: 'tick', label: 'nextTick', key: 'tick_ms' },
  { name: 'microtask', label: 'microtasks', key: 'microtask_ms' },
  { name: 'gc', label: 'GC', key: 'gc_ms' },
]);

/** The style that gives an element the colour of a phase or queue. @param {string} name */
export function tint(name) {
  return { '--tint': `var(--${name})` };
}

/** A formatted figure, set apart when it was not measured. @param {string} text */
export function figure(text) {
  return text === UNKNOWN ? el('span', { class: 'unknown', title: 'Not measured' }, text) : text;
}

/** A duration in a table, where zeros recede. @param {Maybe} ms */
export function duration(ms) {
  return ms === 0 ? el('span', 'muted', '0') : figure(formatMs(ms));
}

/** Text in which `this` is code. @param {string} text */
export function prose(text) {
  return text.split('`').map((part, i) => (i % 2 ? el('code', {}, part) : part));
}

/** @param {Content[]} content */
export function placeholder(...content) {
  return el('p', 'placeholder', content);
}

/** @param {Content[]} content */
export function footnote(...content) {
  return el('p', 'footnote', content);
}

/** @param {string} name @param {Content} label */
export function swatch(name, label = name) {
  return el('span', 'keyed', el('i', { class: 'swatch', style: tint(name) }), label);
}

/** @param {Content[]} keys */
export function legend(...keys) {
  return el('div', 'legend', keys);
}

/** @param {[label: string, value: string][]} figures */
export function tiles(figures) {
  const tile = (/** @type {string[]} */ [label, value]) =>
    el('div', {}, el('dt', {}, label), el('dd', {}, figure(value)));
  return el('dl', 'tiles', figures.map(tile));
}

/**
 * A labelled menu. A `value` that is not among the choices, as from an edited URL, is added.
 * @param {string} label @param {Choice[]} choices @param {string} value @param {(value: string) => void} choose
 */
export function menu(label, choices, value, choose) {
  const all = choices.some((choice) => choice.value === value) ? choices : [...choices, { value, label: value }];
  const onchange = (/** @type {{target: HTMLSelectElement}} */ event) => choose(event.target.value);
  const options = all.map((choice) =>
    Object.assign(new Option(choice.label, choice.value), { disabled: choice.disabled }),
  );
  const select = el('select', { 'aria-label': label, onchange }, options);
  select.value = value;
  return el('label', { class: 'field', 'data-key': label }, el('span', {}, label), select);
}

/** Links of which one is current. @param {[label: string, href: string, current: boolean][]} links */
export function switchLinks(links) {
  return links.map(([label, href, current]) => el('a', { href, 'aria-current': current && 'true' }, label));
}

/**
 * The class `number` aligns right, and `wide` leaves the column out on a phone.
 * @template Row
 * @typedef {{title: Content, cell: (row: Row) => Content, class?: string}} Column
 */

/**
 * @template Row @param {Row[]} rows @param {Column<Row>[]} columns
 * @param {(row: Row) => string | number} [identify] Keeps the focus with its row when rows move.
 */
export function table(rows, columns, identify) {
  const head = columns.map((column) => el('th', { scope: 'col', class: column.class }, column.title));
  const body = rows.map((row) =>
    el(
      'tr',
      { 'data-key': identify?.(row) },
      columns.map((column) => el('td', column.class, column.cell(row))),
    ),
  );
  return el('div', 'scroll', el('table', {}, el('thead', {}, el('tr', {}, head)), el('tbody', {}, body)));
}

/** A phase's time, in the colours of its queues. @param {Split} split */
export function splitParts(split) {
  return QUEUES.filter(({ key }) => split[key]).map(({ name, key }) =>
    el('i', { style: { ...tint(name), width: percent((split[key] ?? 0) / split.total_ms) } }),
  );
}

/** A bar of the length `fraction`. @param {number} fraction @param {Content} parts */
export function bar(fraction, parts = el('i', {})) {
  const style = { width: percent(fraction || 0) };
  return el('span', { class: 'bar', 'aria-hidden': 'true' }, fraction > 0 && el('span', { style }, parts));
}

/** Marks a function that was not running, but awaiting what was. @param {Frame} frame */
export function awaiterTag({ kind, probably }) {
  const title = 'It was not on the stack, but waiting for the result of the code that was';
  return (
    kind === 'awaiter' && el('span', { class: 'tag awaiting', title }, probably ? 'probably awaiting' : 'awaiting')
  );
}

/** A function and its line. @param {Frame | null} frame */
export function frameLabel(frame) {
  if (!frame) return el('span', 'unknown', 'no code identified');
  const place = el('bdi', { class: 'place', title: formatPlace(frame) }, formatShortPlace(frame));
  const name = el('bdi', { class: 'function', title: frame.function }, frame.function);
  return el('span', 'frame', name, ' ', place, awaiterTag(frame));
}

/** A stall that is still going after this long is a hang. The same as LS_HANG_NS. */
const HANG_MS = 1000;

/** @param {Stall | null} stall */
export function isHang(stall) {
  return stall !== null && stall.open && !stall.note && stall.duration_ms >= HANG_MS;
}

/** Marks a stall from which its loop has not come back. @param {{ended: boolean, open: boolean}} stall */
export function unfinishedTag({ ended, open }) {
  return !ended && el('span', 'tag alarm', open ? 'in progress' : 'never ended');
}

/**
 * Where a stall is shown in full, or null if it is not at hand.
 * @param {Maybe} id @param {import('./state.js').Changes} changes
 */
export function stallHref(id, changes = {}) {
  return id && available('stall', { stall: id }) ? linkToView('stall', { ...changes, stall: id }) : null;
}

/** Opens a modal dialog, which leaves the page when it is closed. @param {string} label @param {Content} content */
export function showDialog(label, content) {
  const dialog = el('dialog', { 'aria-label': label, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A link, or its content alone without `href`. @param {string | null | false} href @param {Content[]} content */
export function link(href, ...content) {
  return href ? el('a', { href }, content) : el('span', {}, content);
}
