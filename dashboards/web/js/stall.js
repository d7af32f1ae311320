// One stall in full.
import { el } from './dom.js';
import { blameLine, requestLines, sourceLine } from './findings.js';
import { flameGraph } from './flame.js';
import {
  formatCount,
  formatInstant,
  formatMs,
  formatPlace,
  formatShare,
  formatShortPlace,
  loopName,
  plural,
  runName,
} from './format.js';
import { panel } from './panel.js';
import { available, load } from './source.js';
import { stallNavPanel } from './stall-nav.js';
import { linkToView } from './state.js';
import { phaseTable } from './tables.js';
import { timeline } from './timeline.js';
import { awaiterTag, figure, frameLabel, link, placeholder, prose, unfinishedTag } from './widgets.js';

const FIRST_FRAMES = 12;
const AROUND_MS = 30000;

/** @param {import('./state.js').State} state */
function loadStall(state) {
  return load('stall', { stall: state.stall ?? '0' });
}

/** @param {FullStall} stall */
function stallHeadline(stall) {
  const around = {
    run: stall.run.id,
    service: null,
    route: null,
    paused: null,
    loop: available('report', { loop: stall.loop }) ? stall.loop : null,
    since: Math.floor((stall.start_ms - AROUND_MS) / 1000) * 1000,
    until: Math.ceil((stall.start_ms + stall.duration_ms + AROUND_MS) / 1000) * 1000,
  };
  const facts = [
    `Stall ${stall.id}`,
    formatInstant(stall.start_ms),
    loopName(stall),
    stall.runtime,
    runName(stall.run),
  ].filter(Boolean);
  return el(
    'div',
    'headline',
    el(
      'h1',
      `status ${stall.note ? 'unknown' : 'unhealthy'}`,
      el('span', {}, `${stall.title}: ${stall.extent}`, unfinishedTag(stall)),
    ),
    el('p', 'muted', facts.join(' · '), ' · ', link(linkToView(null, around), 'The minute around it')),
  );
}

/** @param {FullStall} stall */
function cause(stall) {
  const { culprit, task, queued_by, pool_jobs } = stall;
  const pool = pool_jobs.map(({ name, share }) => `${name} (${formatShare(share)})`).join(', ');
  return [
    blameLine(stall, (frame) => [el('bdi', 'function', frame.function), awaiterTag(frame)]),
    culprit &&
      el(
        'p',
        {},
        culprit.package
          ? el('bdi', { class: 'place', title: formatPlace(culprit) }, formatShortPlace(culprit))
          : el('bdi', 'place whole', formatPlace(culprit)),
        culprit.approximate && el('span', 'muted', ' (where the function starts)'),
      ),
    sourceLine(culprit),
    requestLines(stall.request, stall.run),
    task && el('p', {}, 'In the task ', frameLabel(task), queued_by && [', queued by ', frameLabel(queued_by)]),
    pool && el('p', {}, `The pool was running: ${pool}.`),
    el('p', {}, stall.explanation),
    stall.advice && el('p', 'advice', prose(stall.advice)),
  ];
}

/** @param {FullStall} stall */
function causeList({ causes, run }) {
  const items = causes.map((each) =>
    el(
      'li',
      each.note ? 'finding note' : 'finding',
      el('h3', {}, `${each.title}: ${each.extent}`),
      blameLine(each),
      sourceLine(each.culprit),
      requestLines(each.request, run),
      el('p', {}, each.explanation),
    ),
  );
  return causes.length > 1 && el('ol', {}, items);
}

/** @param {string} title @param {Record<string, string | false>} rows */
function facts(title, rows) {
  const items = Object.entries(rows).map(
    ([label, value]) => value && el('div', {}, el('dt', {}, label), el('dd', {}, figure(value))),
  );
  return el('div', {}, el('h3', {}, title), el('dl', 'facts', items));
}

/** @param {Maybe} count A lower bound. */
function atLeast(count) {
  return count === 0 ? 'none seen' : (count ? '≥ ' : '') + formatCount(count);
}

/** The loop went on turning, so there are no jobs or victims on its thread to count. @param {FullStall} stall */
function poolFigures({ duration_ms, jobs }) {
  const rows = { 'waited for': formatMs(duration_ms), 'jobs that waited': jobs != null && formatCount(jobs) };
  return el('div', 'fact-groups', facts('Thread pool', rows));
}

/** @param {FullStall} stall */
function stallFigures(stall) {
  if (stall.kind === 'threadpool') return poolFigures(stall);
  const { victims, longest } = stall;
  const bound = victims.timer_late_ms && !victims.timer_late_exact ? '≥ ' : '';
  // Most programs that have no figures for these are no servers.
  const served = stall.request !== null || stall.requests_in_flight != null;
  const noted = (/** @type {Maybe} */ ms) => Boolean(ms) && formatMs(ms);
  return el(
    'div',
    'fact-groups',
    facts('Victims', {
      'timers late by': bound + formatMs(victims.timer_late_ms),
      'I/O events held': formatCount(victims.io_events),
      'requests in flight': served && formatCount(stall.requests_in_flight),
      'requests that waited': served && atLeast(stall.requests_waited),
    }),
    facts(stall.ended ? 'Jobs run' : 'Jobs finished', {
      callbacks: formatCount(stall.callbacks),
      nextTick: formatCount(stall.ticks),
      microtasks: formatCount(stall.microtasks),
      yields: Boolean(stall.yields) && formatCount(stall.yields),
    }),
    facts('Thread', {
      'own time': formatMs(stall.own_ms),
      'on CPU': formatMs(stall.cpu_ms),
      'of that in the kernel': noted(stall.system_ms),
      blocked: formatMs(stall.blocked_ms),
      'stopped or waiting for a CPU': noted(stall.suspended_ms),
    }),
    Object.values(longest).some(Boolean) &&
      facts('Longest', {
        callback: noted(longest.callback_ms),
        drain: noted(longest.drain_ms),
        job: noted(longest.job_ms),
        'GC pause': noted(longest.gc_ms),
      }),
  );
}

/** @param {FullStall} stall */
function stackList({ stack, culprit }) {
  const blamed = stack.findIndex(
    (frame) => culprit && frame.function === culprit.function && formatPlace(frame) === formatPlace(culprit),
  );
  const items = stack.map((frame, i) =>
    el(
      'li',
      frame.role,
      frame.kind === 'omitted' ? '… frames left out' : frameLabel(frame),
      i === blamed && el('span', 'tag alarm', 'culprit'),
    ),
  );
  const shown = items.length <= FIRST_FRAMES + 3 ? items.length : Math.max(FIRST_FRAMES, blamed + 3);
  const rest = items.slice(shown);
  return [
    el('ol', 'frames', items.slice(0, shown)),
    rest.length > 0 &&
      el('details', {}, el('summary', {}, plural(rest.length, 'more caller')), el('ol', 'frames', rest)),
  ];
}

/**
 * @param {string} title
 * @param {(stall: FullStall) => import('./dom.js').Child} draw Gives nothing to hide the panel.
 */
function stallPanel(title, draw, className = 'card') {
  return panel({
    title,
    class: className,
    load: loadStall,
    draw(stall) {
      const body = draw(stall);
      return body ? { body } : null;
    },
  });
}

/** @returns {import('./panel.js').View} */
export function stallView() {
  const graph = flameGraph();
  const parts = {
    headline: stallPanel('', stallHeadline, 'verdict'),
    nav: stallNavPanel(),
    cause: stallPanel('Cause', cause, 'card cause'),
    causes: stallPanel('All its causes, in order', causeList, 'card findings'),
    figures: stallPanel('Figures', stallFigures),
    timeline: stallPanel('Iterations around it', (stall) => stall.kind !== 'threadpool' && timeline(stall)),
    stack: stallPanel('Heaviest stack, innermost first', (stall) => stall.stack.length > 0 && stackList(stall)),
    phases: stallPanel(
      'Where its time went',
      ({ phases }) => Object.keys(phases).length > 0 && phaseTable(phases, false),
    ),
    flame: panel({
      title: 'Flame graph',
      fixed: graph.element,
      load: loadStall,
      draw({ flame, kind }, state) {
        // Its cause already says what the pool was running.
        if (kind === 'threadpool') return null;
        if (!flame.total_ms) return { empty: true, body: placeholder('No stack was sampled during it.') };
        graph.show(flame, state);
        return {};
      },
    }),
  };
  const element = el(
    'div',
    'stack',
    parts.nav.element,
    parts.headline.element,
    el('div', 'columns', parts.cause.element, parts.figures.element),
    parts.causes.element,
    parts.timeline.element,
    el('div', 'columns', parts.stack.element, parts.phases.element),
    parts.flame.element,
  );
  return { element, panels: Object.values(parts) };
}
