// Saves the selection in a format for other tools. A plain link could not carry the token.
import { el, patch } from './dom.js';
import { withRoute } from './routes.js';
import { apiUrl, request } from './server.js';
import { readState } from './state.js';

const FORMATS = {
  trace: 'Perfetto, DevTools',
  otlp: 'OpenTelemetry backends',
  pprof: 'go tool pprof',
  folded: 'flamegraph.pl',
  hgrm: 'HdrHistogram plotters',
  csv: 'spreadsheets',
};

/** These hold figures of whole loops, and so refuse a route. */
const WHOLE_LOOP_FORMATS = ['hgrm', 'csv'];

/** @param {string} format */
async function download(format) {
  const state = readState();
  const metric = format === 'hgrm' ? state.metric : null;
  const response = await request(apiUrl('export', { ...withRoute(state), format, metric }));
  const name = /filename="([^"]+)"/.exec(response.headers.get('Content-Disposition') ?? '')?.[1];
  const href = URL.createObjectURL(await response.blob());
  el('a', { href, download: name ?? `loopscope.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export function askForDownload() {
  const status = el('p', { class: 'footnote', role: 'status' });
  /** @param {string} format */
  function save(format) {
    patch(status, 'Preparing…');
    download(format).then(
      () => dialog.close(),
      (error) => patch(status, el('span', 'failed', error.message)),
    );
  }
  const buttons = Object.entries(FORMATS).map(([format, readers]) => {
    const disabled = Boolean(readState().route) && WHOLE_LOOP_FORMATS.includes(format);
    const use = el('span', 'muted', disabled ? 'not for one route' : readers);
    return el('button', { class: 'option', disabled, onclick: () => save(format) }, el('b', {}, format), use);
  });
  const cancel = el('div', 'controls', el('button', { onclick: () => dialog.close() }, 'Cancel'));
  const content = el('div', 'form', el('h2', {}, 'Export the selection'), buttons, status, cancel);
  const dialog = el('dialog', { 'aria-label': 'Export the selection', onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
}
