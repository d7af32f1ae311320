// The iterations around a stall: a lane for each phase, to scale, and then each iteration as a row.
import { el, percent } from './dom.js';
import { formatCount, formatMs, formatSignedMs, formatTick, plural } from './format.js';
import { QUEUES, bar, duration, footnote, legend, splitParts, swatch, table } from './widgets.js';

const LANES = ['startup', 'timers', 'pending', 'idle', 'prepare', 'poll', 'check', 'close', 'merged', 'outside'];

/** How much is shown on each side of the stall, as a part of its length. */
const MARGIN = 0.4;

/** @param {Span} span */
function spanTitle(span) {
  const parts = QUEUES.filter(({ key }) => span[key]).map(({ label, key }) => `${label} ${formatMs(span[key])}`);
  return [`${span.phase}: ${formatMs(span.total_ms)} at ${formatSignedMs(span.offset_ms)}`, ...parts].join('\n');
}

/** A few round values between two. @param {number} from @param {number} to */
function roundValues(from, to) {
  const unit = 10 ** Math.floor(Math.log10((to - from) / 5));
  const step = unit * ([1, 2, 5].find((factor) => (to - from) / (unit * factor) <= 6) ?? 10);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** @param {Span[]} all @param {number} lengthMs */
function lanes(all, lengthMs) {
  const from = Math.max(Math.min(0, ...all.map((span) => span.offset_ms)), -lengthMs * MARGIN);
  const to = Math.min(
    Math.max(lengthMs, ...all.map((span) => span.offset_ms + span.total_ms)),
    lengthMs * (1 + MARGIN),
  );
  const spans = all.filter((span) => span.offset_ms + span.total_ms >= from && span.offset_ms <= to);
  const place = (/** @type {number} */ start, length = 0) => ({
    left: percent((start - from) / (to - from)),
    width: percent(length / (to - from)),
  });
  const block = (/** @type {Span} */ span) =>
    el(
      'span',
      { class: 'span', title: spanTitle(span), style: place(span.offset_ms, span.total_ms) },
      splitParts(span),
    );
  const names = LANES.filter((name) => spans.some((span) => span.phase === name));
  return el(
    'div',
    { class: 'timeline', role: 'img', 'aria-label': 'Phases around the stall' },
    el('span', {}),
    el('div', 'lane', el('span', { class: 'extent', style: place(0, lengthMs) }, `stall, ${formatMs(lengthMs)}`)),
    names.map((name) => [
      el('span', {}, name),
      el('div', 'lane', spans.filter((span) => span.phase === name).map(block)),
    ]),
    el('span', {}),
    el(
      'div',
      'ruler',
      roundValues(from, to).map((ms) => el('span', { style: place(ms) }, formatTick(ms))),
    ),
  );
}

/** @param {Iteration[]} iterations */
function iterationTable(iterations) {
  const rows = iterations.map((iteration) => {
    const work = iteration.spans;
    const sum = (/** @type {keyof Split} */ key) =>
      work.some((span) => span[key] === null) ? null : work.reduce((total, span) => total + (span[key] ?? 0), 0);
    return { ...iteration, sum, phases: [...new Set(work.map((span) => span.phase))].join(', ') };
  });
  const most = Math.max(...rows.map((row) => row.sum('total_ms') ?? 0));
  /** @typedef {(typeof rows)[0]} Row */
  return table(rows, [
    { title: 'iteration', cell: (row) => [formatCount(row.number), row.stalled && el('span', 'tag alarm', 'stall')] },
    { title: 'began', class: 'number', cell: (row) => formatSignedMs(row.offset_ms) },
    { title: 'work', class: 'number', cell: (row) => duration(row.sum('total_ms')) },
    { title: '', class: 'bars wide', cell: (row) => bar((row.sum('total_ms') ?? 0) / most) },
    { title: 'phases', cell: (row) => row.phases },
    ...QUEUES.map(({ label, key }) => ({
      title: label,
      class: 'number',
      cell: (/** @type {Row} */ row) => duration(row.sum(key)),
    })),
  ]);
}

/** An iteration is kept when it ends, so one that did not is drawn from its totals. @param {FullStall} stall */
function unfinishedSpans({ iterations, phases }) {
  if (iterations.some((iteration) => iteration.stalled)) return [];
  let end = 0;
  return Object.entries(phases).map(([phase, split]) => {
    end += split.total_ms;
    return { ...split, phase, offset_ms: end - split.total_ms };
  });
}

/** @param {FullStall} stall */
export function timeline(stall) {
  const { iterations, duration_ms } = stall;
  const unfinished = unfinishedSpans(stall);
  const spans = [...iterations.flatMap((iteration) => iteration.spans), ...unfinished];
  if (spans.length === 0) return footnote('No iterations were kept around it.');
  const hint = `Gaps are waits. Within ${unfinished.length ? 'the stall' : 'a phase'}, bars show totals, not order`;
  return [
    lanes(spans, duration_ms || 1),
    legend(
      QUEUES.map(({ name, label }) => swatch(name, label)),
      el('span', 'hint', hint),
    ),
    iterations.length > 0 &&
      el(
        'details',
        {},
        el('summary', {}, `${plural(iterations.length, 'iteration')} in figures`),
        iterationTable(iterations),
      ),
  ];
}
