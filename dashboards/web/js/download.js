// Saves the selection in a format for other tools. A plain link could not carry the token.
import { el, patch } from './dom.js';
import { apiUrl, request } from './server.js';
import { SELECTORS, pick, readState } from './state.js';

const FORMATS = {
  trace: 'Perfetto, DevTools',
  pprof: 'go tool pprof',
  folded: 'flamegraph.pl',
  hgrm: 'HdrHistogram plotters',
  csv: 'spreadsheets',
};

/** @param {string} format */
async function download(format) {
  const state = readState();
  const metric = format === 'hgrm' ? state.metric : null;
  const response = await request(apiUrl('export', { ...pick(state, SELECTORS), format, metric }));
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
  const buttons = Object.entries(FORMATS).map(([format, readers]) =>
    el('button', { class: 'option', onclick: () => save(format) }, el('b', {}, format), el('span', 'muted', readers)),
  );
  const cancel = el('div', 'controls', el('button', { onclick: () => dialog.close() }, 'Cancel'));
  const content = el('div', 'form', el('h2', {}, 'Export the selection'), buttons, status, cancel);
  const dialog = el('dialog', { 'aria-label': 'Export the selection', onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
}
