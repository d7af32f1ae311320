// Saves what is shown in a format for other tools. A plain link could not carry the token.
import { el, patch } from './dom.js';
import { formatInstant, formatMs, formatWindow, loopName, runName } from './format.js';
import { apiUrl, request } from './server.js';
import { SIDE_NAMES, loadSides } from './sides.js';
import { load } from './source.js';
import { SELECTORS, pick } from './state.js';
import { menu, showDialog } from './widgets.js';

/**
 * Something that can be saved: the API's parameters for it, and what it is in words and in a file's name.
 * @typedef {{query: import('./state.js').Changes, words: string[], names: (string | undefined)[], side?: string}} Extract
 */

/** `takes` has the filters that a format does not refuse. @type {Record<string, {readers: string, takes: string[]}>} */
const FORMATS = {
  trace: { readers: 'Perfetto, DevTools', takes: ['route'] },
  otlp: { readers: 'OpenTelemetry backends', takes: ['route'] },
  pprof: { readers: 'go tool pprof', takes: ['route', 'phase'] },
  folded: { readers: 'flamegraph.pl', takes: ['route', 'phase'] },
  hgrm: { readers: 'HdrHistogram plotters', takes: [] },
  csv: { readers: 'spreadsheets', takes: [] },
};

/** @param {import('./state.js').State} state @returns {Promise<Extract>} */
async function stallExtract(state) {
  const stall = await load('stall', { stall: state.stall ?? '0' });
  const when = `${formatMs(stall.duration_ms)} from ${formatInstant(stall.start_ms)}`;
  return {
    query: { stall: stall.id },
    words: [`Stall ${stall.id}`, loopName(stall), when],
    names: [`run${stall.run.id}`, stall.service, `stall${stall.id}`],
  };
}

/** @param {import('./state.js').State} selection @param {import('./state.js').State} filters @returns {Promise<Extract>} */
async function windowExtract(selection, { route, phase }) {
  const { run, window: span } = await load('loops', selection);
  const { service, loop } = selection;
  // A window that ends now would move on while the reader chooses a format, and exports widen none.
  const fixed = (!run.end_ms || span.widened) &&
    span.until_ms > span.since_ms && {
      since: Math.floor(span.since_ms),
      until: Math.ceil(span.until_ms),
    };
  const parts = Object.entries({ service, loop, route, phase }).filter(([, value]) => value);
  const start = formatInstant(span.since_ms).slice(0, 19).replace(/[-:]/g, '').replace(' ', 'T');
  return {
    query: { ...selection, run: run.id, ...fixed, route, phase },
    words: [runName(run), ...parts.map((part) => part.join(' ')), formatWindow(span)],
    names: [`run${run.id}`, service, loop && `loop${loop}`, route, phase, start],
  };
}

/** @param {import('./state.js').State} state @returns {Promise<Extract[]>} */
async function extractsOf(state) {
  if (state.view === 'stall') return [await stallExtract(state)];
  if (state.view !== 'compare') {
    const phase = state.view === 'flame' ? state.phase : undefined;
    return [await windowExtract(pick(state, SELECTORS), { route: state.route, phase })];
  }
  const sides = await loadSides(state);
  const keys = /** @type {const} */ (['b', 'a']);
  return Promise.all(keys.map(async (key) => ({ ...(await windowExtract(sides[key], {})), side: SIDE_NAMES[key] })));
}

/** Letters and digits only, since services and routes are anyone's text. @param {(string | undefined)[]} names */
function fileStem(names) {
  const words = names.map((name) =>
    name
      ?.match(/[\p{L}\p{N}]+/gu)
      ?.join('_')
      .replace(/(?<=^.{24}).+/u, ''),
  );
  return ['loopscope', ...words].filter(Boolean).join('-');
}

/** @param {Extract} extract @param {string} format @param {string} [metric] */
async function download({ query, names, side }, format, metric) {
  const response = await request(apiUrl('export', { ...query, format, metric }));
  const suffix = /filename="[^".]*([^"]+)"/.exec(response.headers.get('Content-Disposition') ?? '')?.[1];
  const content = await response.blob();
  if (content.size === 0) throw new Error(`There is nothing here to save as ${format}.`);
  const href = URL.createObjectURL(content);
  el('a', { href, download: fileStem([side?.toLowerCase(), ...names, metric]) + (suffix ?? `.${format}`) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @param {Extract} extract @param {string} metric @param {(format: string, metric?: string) => void} save */
function formatButtons({ query }, metric, save) {
  return Object.entries(FORMATS).map(([format, { readers, takes }]) => {
    const refused = ['route', 'phase'].find((filter) => query[filter] && !takes.includes(filter));
    const of = format === 'hgrm' ? metric : undefined;
    const use = el('span', 'muted', refused ? `not for one ${refused}` : of ? `${of}, for ${readers}` : readers);
    const attributes = { class: 'option', disabled: Boolean(refused), onclick: () => save(format, of) };
    return el('button', attributes, el('b', {}, format), use);
  });
}

/** @param {Promise<import('./state.js').State>} shown */
export async function askForDownload(shown) {
  const choices = el('div', 'form');
  const status = el('p', { class: 'footnote', role: 'status' }, 'Loading…');
  const cancel = el('div', 'controls', el('button', { onclick: () => dialog.close() }, 'Cancel'));
  const dialog = showDialog('Export', el('div', 'form', el('h2', {}, 'Export'), choices, status, cancel));
  const fail = (/** @type {Error} */ error) => patch(status, el('span', 'failed', error.message));

  /** @param {Extract[]} extracts @param {Extract} extract @param {string} metric */
  function offer(extracts, extract, metric) {
    const sides = extracts.map(({ side = '' }, i) => ({ value: String(i), label: side }));
    const chooseSide = (/** @type {string} */ i) => offer(extracts, extracts[Number(i)], metric);
    patch(status);
    patch(
      choices,
      extract.side && menu('Side', sides, String(extracts.indexOf(extract)), chooseSide),
      el(
        'p',
        'extract',
        extract.words.map((words, i) => [i > 0 && ' · ', el('bdi', {}, words)]),
      ),
      formatButtons(extract, metric, (format, of) => {
        patch(status, 'Preparing…');
        download(extract, format, of).then(() => dialog.close(), fail);
      }),
    );
  }

  try {
    const state = await shown;
    const extracts = await extractsOf(state);
    offer(extracts, extracts[0], state.metric ?? 'lag');
  } catch (error) {
    fail(/** @type {Error} */ (error));
  }
}
