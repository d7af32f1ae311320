// The overview's tables: phases, services and loops.
import { el } from './dom.js';
import { loadReport } from './findings.js';
import { formatCount, formatMs, formatShare, plural } from './format.js';
import { panel } from './panel.js';
import { available, load } from './source.js';
import { SELECTORS, linkTo, pick } from './state.js';
import { QUEUES, bar, duration, figure, footnote, link, splitParts, swatch, table } from './widgets.js';

const FIRST_ROWS = 10;

/** A part is unknown if it is in any phase that ran. @param {PhaseFigures[]} splits @returns {PhaseFigures} */
function addSplits(splits) {
  const sum = (/** @type {keyof Split} */ key) =>
    splits.some((split) => split[key] == null) ? null : splits.reduce((ms, split) => ms + (split[key] ?? 0), 0);
  const parts = Object.fromEntries(QUEUES.map(({ key }) => [key, sum(key)]));
  return /** @type {PhaseFigures} */ ({ ...parts, total_ms: sum('total_ms') });
}

/**
 * Each phase that had work, or that could not be measured, with its split; and their total.
 * @param {Record<string, PhaseFigures | null>} phases @param {boolean} withTail Adds p99 and max.
 */
export function phaseTable(phases, withTail) {
  const rows = Object.entries(phases)
    .filter(([, split]) => split?.total_ms !== 0)
    .map(([name, split]) => ({ name, split, isTotal: false }));
  const splits = rows.flatMap(({ split }) => split ?? []);
  const most = Math.max(...splits.map((split) => split.total_ms));
  if (splits.length > 0 && rows.length > 1) rows.push({ name: 'total', split: addSplits(splits), isTotal: true });

  /** @typedef {(typeof rows)[0]} Row */
  /** @param {import('./dom.js').Child} title @param {keyof PhaseFigures} key */
  const column = (title, key) => ({
    title,
    class: 'number',
    // Percentiles do not add up.
    cell: (/** @type {Row} */ { split, isTotal }) => (!isTotal || (split && key in split)) && duration(split?.[key]),
  });
  const splitBar = (/** @type {Row} */ { split, isTotal }) =>
    split && !isTotal && bar(split.total_ms / most, splitParts(split));
  return table(rows, [
    { title: 'phase', cell: ({ name, isTotal }) => (isTotal ? el('b', 'total', name) : name) },
    column('total', 'total_ms'),
    ...(withTail ? [column('p99', 'p99_ms'), column('max', 'max_ms')] : []),
    { title: 'split', class: 'bars wide', cell: splitBar },
    ...QUEUES.map(({ name, label, key }) => column(swatch(name, label), key)),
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
    { title: '', class: 'bars wide', cell: ({ lag }) => lag.p99_ms != null && bar(lag.p99_ms / worst) },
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
          class: 'words',
          cell: ({ service, stalled }) => partLink(run, { service, loop: null }, service, stalled > 0 && 'stalled'),
        },
        { title: 'loops', class: 'number wide', cell: (row) => formatCount(row.loops) },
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
          class: 'words',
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
