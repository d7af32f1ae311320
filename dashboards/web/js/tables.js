// The overview's tables: phases, services and loops.
import { el } from './dom.js';
import { loadReport } from './findings.js';
import { formatCount, formatMs, formatShare, plural } from './format.js';
import { panel } from './panel.js';
import { available, load } from './source.js';
import { SELECTORS, linkTo, pick } from './state.js';
import { QUEUES, bar, duration, figure, footnote, link, splitParts, swatch, table } from './widgets.js';

const FIRST_ROWS = 10;

/**
 * Each phase that had work, or that could not be measured, with its split.
 * @param {Record<string, PhaseFigures | null>} phases @param {boolean} withTail Adds p99 and max.
 */
export function phaseTable(phases, withTail) {
  const rows = Object.entries(phases).filter(([, split]) => split?.total_ms !== 0);
  const most = Math.max(...rows.map(([, split]) => split?.total_ms ?? 0));
  /** @param {string} title @param {keyof PhaseFigures} key @param {string} className */
  const column = (title, key, className = 'number') => ({
    title,
    class: className,
    cell: (/** @type {(typeof rows)[0]} */ [, split]) => duration(split?.[key]),
  });
  return table(rows, [
    { title: 'phase', cell: ([name]) => name },
    { title: 'split', class: 'bars wide', cell: ([, split]) => split && bar(split.total_ms / most, splitParts(split)) },
    column('total', 'total_ms'),
    ...QUEUES.map(({ name, label, key }) => ({ ...column(label, key), title: swatch(name, label) })),
    ...(withTail ? [column('p99', 'p99_ms'), column('max', 'max_ms')] : []),
  ]);
}

export function phasesPanel() {
  return panel({ title: 'Phases', load: loadReport, draw: ({ total }) => ({ body: phaseTable(total.phases, true) }) });
}

/** @param {Usage[]} rows */
function usageColumns(rows) {
  const worst = Math.max(...rows.map(({ lag }) => lag.p99_ms ?? 0));
  /** @type {import('./widgets.js').Column<Usage>[]} */
  const columns = [
    { title: 'busy', class: 'number', cell: (row) => figure(formatShare(row.busy_share)) },
    { title: 'lag p99', class: 'number', cell: (row) => figure(formatMs(row.lag.p99_ms)) },
    { title: '', class: 'bars wide', cell: (row) => bar((row.lag.p99_ms ?? 0) / worst) },
    { title: 'lag max', class: 'number', cell: (row) => figure(formatMs(row.lag.max_ms)) },
  ];
  return columns;
}

/** @param {Run} run @param {import('./state.js').Changes} part @param {string} name @param {string | false} alarm */
function partLink(run, part, name, alarm) {
  const href = available('report', part) && linkTo({ run: run.id, ...part });
  return [link(href, el('bdi', { class: 'name', title: name }, name)), alarm && el('span', 'tag alarm', alarm)];
}

/**
 * A list that is worst first, of which the state's `key` shows the start or all. Hidden for one row.
 * @template Row
 * @param {string} title @param {string} key @param {(listing: Listing) => Row[]} rowsOf
 * @param {(rows: Row[], listing: Listing) => import('./dom.js').Child} draw
 */
function listingPanel(title, key, rowsOf, draw) {
  return panel({
    title,
    load: (state) => load('loops', pick(state, SELECTORS)),
    draw(listing, state) {
      const rows = rowsOf(listing);
      if (rows.length < 2) return null;
      const all = state[key] === 'all';
      const toggle = link(
        linkTo({ [key]: all ? null : 'all' }),
        all ? 'Show fewer' : `Show ${rows.length - FIRST_ROWS} more`,
      );
      return {
        controls: rows.length > FIRST_ROWS && toggle,
        body: draw(all ? rows : rows.slice(0, FIRST_ROWS), listing),
      };
    },
  });
}

export function servicesPanel() {
  return listingPanel(
    'Services',
    'services',
    (listing) => listing.services,
    (rows, { run }) =>
      table(rows, [
        {
          title: 'service',
          cell: ({ service, stalled }) => partLink(run, { service, loop: null }, service, stalled > 0 && 'stalled'),
        },
        { title: 'loops', class: 'number', cell: (row) => formatCount(row.loops) },
        ...usageColumns(rows),
      ]),
  );
}

/** @param {Listing['loops'][0]} loop */
function loopAlarm({ stall, exit_signal, killed }) {
  if (stall) return 'stalled';
  return exit_signal ? `killed by signal ${exit_signal}` : killed && 'killed';
}

export function loopsPanel() {
  return listingPanel(
    'Loops',
    'loops',
    (listing) => listing.loops,
    (rows, { run, total }) => [
      table(rows, [
        {
          title: 'loop',
          cell: (row) => partLink(run, { loop: row.id }, row.service, loopAlarm(row)),
        },
        { title: 'pid', class: 'number', cell: (row) => String(row.pid) },
        {
          title: 'thread',
          class: 'wide',
          cell: (row) => el('span', { title: `Loop ${row.id}, ${row.runtime}` }, row.thread),
        },
        ...usageColumns(rows),
      ]),
      total > rows.length && footnote(`The worst ${rows.length} of ${plural(total, 'loop')}.`),
    ],
  );
}
