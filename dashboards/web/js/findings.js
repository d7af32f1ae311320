// The verdict and the findings, which come first on the overview.
import { el } from './dom.js';
import { formatCount, formatMs, formatShare, formatWindow, loopName, plural, runName } from './format.js';
import { panel } from './panel.js';
import { firstFindings } from './ranking.js';
import { routeLink, withRoute } from './routes.js';
import { available, load, offline } from './source.js';
import { linkTo, linkToView } from './state.js';
import { footnote, frameLabel, link, prose, stallHref, table, tiles, unfinishedTag } from './widgets.js';

const FIRST_FINDINGS = 3;
const OTHER_SERVICES = 12;
const FIRST_ROUTES = 4;

/** @param {import('./state.js').State} state */
export function loadReport(state) {
  return load('report', withRoute(state));
}

/** @param {Run} run */
function outcome(run) {
  if (run.timed_out) return 'ended by --duration';
  if (run.exit_signal) return `killed by signal ${run.exit_signal}`;
  return run.exit_status ? `exit status ${run.exit_status}` : null;
}

/** What the figures leave out. @param {ReportDocument} report */
function gaps({ loops, unprobed, drops }) {
  const lost = Object.entries(drops).map(([what, count]) => `${formatCount(count)} ${what}`);
  const lines = [
    ...(lost.length ? [`Lost while recording: ${lost.join(', ')}.`] : []),
    ...unprobed.map(({ program, reason }) => `Not measured: ${program ?? 'a process'}: ${reason}`),
    ...new Set(loops.flatMap(({ service, note }) => (note ? [`${service}: ${note}`] : []))),
  ];
  if (lines.length === 0) return null;
  const list = el(
    'ul',
    {},
    lines.map((line) => el('li', {}, line)),
  );
  return el(
    'details',
    { class: 'gaps', open: loops.length === 0 },
    el('summary', {}, `${plural(lines.length, 'gap')} in what was measured`),
    list,
  );
}

/** A program that was kept waiting gets no tick, even if its code is not at fault. @param {Verdict} verdict */
export function verdictClass({ status, delayed }) {
  return `status ${status === 'healthy' && delayed ? 'unknown' : status}`;
}

/**
 * What is going on now comes first, and a death before the verdict, as in the text report.
 * @param {ReportDocument} report
 */
function verdictHeading({ deaths, verdict, findings }) {
  const hang = !offline && findings.at(0)?.hang;
  if (hang) {
    const words = [
      el('bdi', {}, `${hang.service} (pid ${hang.pid})`),
      ` has been stalled for ${formatMs(hang.duration_ms)}.`,
    ];
    return [
      el('h1', 'status unhealthy', el('span', {}, words)),
      el('p', {}, deaths && `${deaths.text} `, prose(verdict.text)),
    ];
  }
  if (deaths) {
    const grave = deaths.crashed || verdict.status === 'unhealthy';
    return [el('h1', `status ${grave ? 'unhealthy' : 'unknown'}`, deaths.text), el('p', {}, prose(verdict.text))];
  }
  const [first, ...more] = verdict.text.split(/(?<=\.) /);
  return [el('h1', verdictClass(verdict), first), more.length > 0 && el('p', {}, prose(more.join(' ')))];
}

/** @param {Loop} loop @param {boolean} manyLoops */
function leadFigures(loop, manyLoops) {
  const figures = tiles([
    ['lag p50', formatMs(loop.lag.p50_ms)],
    ['lag p99', formatMs(loop.lag.p99_ms)],
    ['lag max', formatMs(loop.lag.max_ms)],
    ['busy', formatShare(loop.busy_share)],
  ]);
  return manyLoops
    ? el('div', 'lead', el('p', 'muted', 'Most lag: ', el('bdi', {}, loopName(loop))), figures)
    : figures;
}

export function verdictPanel() {
  return panel({
    class: 'verdict',
    load: loadReport,
    draw(report) {
      const { run, total, window: span } = report;
      const facts = [
        runName(run),
        formatWindow(span) + (offline && span.widened ? ' (widened to whole rows of data)' : ''),
        formatMs(span.until_ms - span.since_ms),
        plural(total.loops, 'loop'),
        outcome(run),
      ];
      const lead = report.loops.find(({ id }) => id === report.lead);
      return {
        body: [
          el('div', 'headline', verdictHeading(report), el('p', 'muted', facts.filter(Boolean).join(' · '))),
          lead && leadFigures(lead, total.loops > 1),
          gaps(report),
        ],
      };
    },
  });
}

/** What an awaiter waited for, or where the runtime's code was. @param {Blamed & Partial<Explained>} incident */
function runningCode({ related = [], stack = [] }) {
  const running = related.find(({ relation }) => relation === 'awaiting' || relation === 'in');
  return running && el('span', 'running', running.relation === 'in' && 'in ', frameLabel(stack[running.frame]), ' ');
}

/**
 * The culprit or why there is none, and how sure that is.
 * @param {Blamed} incident @param {(culprit: Culprit) => import('./dom.js').Child} label
 */
export function blameLine(incident, label = frameLabel) {
  const { culprit, no_culprit, evidence } = incident;
  if (!culprit && !no_culprit) return null;
  const inside = culprit?.anonymous && culprit.caller && `inside ${culprit.caller}`;
  const facts = el('span', 'muted', [inside, evidence].filter(Boolean).join(', '));
  const blamed = culprit ? label(culprit) : el('span', 'unknown', no_culprit);
  return el('p', 'culprit', blamed, ' ', runningCode(incident), facts);
}

/** The culprit's line of code, or why it is withheld. @param {Culprit | null} culprit */
export function sourceLine(culprit) {
  if (culprit?.no_source) return el('p', 'muted', `Line not shown: ${culprit.no_source}.`);
  return (
    culprit?.source && el('pre', 'source', el('span', 'muted', String(culprit.line)), el('code', {}, culprit.source))
  );
}

/** @param {string} label @param {Portion[]} portions @param {(portion: Portion) => string} name */
function portionLine(label, portions, name) {
  const items = portions.map((each, i) => [i > 0 && ', ', el('bdi', {}, name(each)), ` ${formatShare(each.share)}`]);
  return items.length > 0 && el('p', 'muted portions', `${label} `, items);
}

/** Where the time of all its causes went. @param {Finding} finding */
function breakdown({ callers, lines, inside, growth }) {
  const name = (/** @type {Portion} */ each) => {
    const place = each.package ?? (each.anonymous && each.file && `${each.file.split('/').at(-1)}:${each.line}`);
    return each.function + (place ? ` (${place})` : '');
  };
  // As in the text report, what has under a tenth of the time would only distract.
  const main = (/** @type {Portion[]} */ portions) => portions.slice(0, 3).filter(({ share }) => share >= 0.1);
  return [
    lines.length > 1 && portionLine('At lines', lines, ({ line }) => `${line}:`),
    portionLine('Inside', main(inside), name),
    portionLine('Called by', main(callers), name),
    growth &&
      el(
        'p',
        {},
        `It grows as the process ages: from ${formatMs(growth.from_ms)} at first to ${formatMs(growth.to_ms)} at last.`,
      ),
  ];
}

/** @param {string} words @param {ServedRequest | null} request */
function traceLine(words, request) {
  return request?.trace_id && el('p', 'muted trace', `${words} `, el('code', 'id', request.trace_id));
}

/**
 * A worker that one request has started may run jobs for others, so nothing here says "for".
 * @param {ServedRequest | null} request @param {Run} run
 */
export function requestLines(request, run) {
  return (
    request && [el('p', 'requests', 'In the context of ', routeLink(request, run)), traceLine('In trace', request)]
  );
}

/** @param {Finding} finding */
function findingRoutes({ requests, request, count }) {
  const only = requests.length === 1 && requests[0].count === count;
  const items = requests.slice(0, FIRST_ROUTES).map((each, i) => {
    const times = each.count > 1 ? `${formatCount(each.count)} times, ` : each.count ? 'once, ' : '';
    return [i > 0 && ', ', routeLink(each), !only && el('span', 'muted', ` (${times}${formatMs(each.total_ms)})`)];
  });
  const more = requests.length > FIRST_ROUTES && ' and others';
  return [
    items.length > 0 && el('p', 'requests', 'In the context of ', items, more),
    traceLine(count > 1 ? 'The longest is in trace' : 'In trace', request),
  ];
}

/** Its longest cause may be long over while another is going on. @param {Finding} finding */
function hangLine({ hang, stall }) {
  if (!hang || hang.stall === stall) return null;
  const words = link(stallHref(hang.stall), `In progress for ${formatMs(hang.duration_ms)}`);
  return el('p', {}, words, ' in ', el('bdi', {}, loopName(hang)), '. The longest so far:');
}

/** @param {Finding} finding */
function findingHref({ stall, hang }) {
  return stall ? stallHref(hang?.stall ?? stall) : linkToView('flame');
}

/** @param {Finding} finding @param {boolean} manyLoops */
export function findingCard(finding, manyLoops) {
  const { culprit, count, note } = finding;
  const { loops } = finding.all_loops;
  const services = finding.services.map((name, i) => [i ? ', ' : ' of ', el('bdi', {}, name)]);
  const spread = loops > 1 && [`in ${plural(loops, 'loop')}`, services.length > 1 && services, ', the longest in '];
  const times = count > 1 ? `, ${formatCount(count)} times (${formatMs(finding.total_ms)} in all)` : '';
  return el(
    'li',
    { class: note ? 'finding note' : 'finding', 'data-key': [finding.kind, finding.service, culprit?.function].join() },
    el(
      'h3',
      {},
      link(findingHref(finding), finding.title),
      note && el('span', 'tag', 'note'),
      unfinishedTag(finding.hang ? { ended: false, open: true } : finding),
    ),
    hangLine(finding),
    el('p', 'muted', finding.extent + times, manyLoops && [' · ', spread, el('bdi', {}, loopName(finding))]),
    blameLine(finding),
    sourceLine(culprit),
    breakdown(finding),
    findingRoutes(finding),
    el('p', {}, finding.explanation),
    finding.advice && el('p', 'advice', prose(finding.advice)),
  );
}

/** @param {Finding[]} findings The worst of each service. @param {Run} run */
function otherServices(findings, run) {
  const serviceLink = (/** @type {Finding} */ { service }) =>
    link(available('report', { service }) && linkTo({ run: run.id, service, loop: null }), el('bdi', 'name', service));
  const worst = (/** @type {Finding} */ finding) => [
    link(findingHref(finding), finding.culprit ? el('bdi', 'function', finding.culprit.function) : finding.title),
    unfinishedTag(finding.hang ? { ended: false, open: true } : finding),
  ];
  const rows = table(findings.slice(0, OTHER_SERVICES), [
    { title: 'other services', cell: serviceLink },
    { title: 'worst finding', class: 'words', cell: worst },
    { title: 'times', class: 'number wide', cell: ({ count }) => formatCount(count) },
    { title: 'in all', class: 'number', cell: ({ total_ms }) => formatMs(total_ms) },
  ]);
  const more = findings.length - OTHER_SERVICES;
  return el('div', 'others', rows, more > 0 && footnote(`And ${plural(more, 'more service')}.`));
}

export function findingsPanel() {
  return panel({
    title: 'Findings',
    class: 'card findings',
    load: loadReport,
    draw({ findings, total, run }, state) {
      if (findings.length === 0) return null;
      const all = state.findings === 'all';
      const { cards, others } = firstFindings(findings, FIRST_FINDINGS);
      const shown = all ? findings : cards;
      const unlisted = total.findings + total.notes - findings.length;
      const toggle = link(
        linkTo({ findings: all ? null : 'all' }),
        all ? 'Show fewer' : `Show ${findings.length - cards.length} more`,
      );
      return {
        controls: findings.length > cards.length && toggle,
        body: [
          el(
            'ol',
            {},
            shown.map((finding) => findingCard(finding, total.loops > 1)),
          ),
          !all && others.length > 0 && otherServices(others, run),
          all &&
            unlisted > 0 &&
            footnote(`${plural(unlisted, 'smaller finding')} not shown. Choose a service or a shorter window.`),
        ],
      };
    },
  });
}
