// The bar at the top.
import { byId, el, patch } from './dom.js';
import { describeFreshness, pauseInstant } from './freshness.js';
import { offline } from './source.js';
import { amend, linkToView, readState } from './state.js';
import { otherTheme, switchTheme, watchTheme } from './theme.js';
import { switchLinks } from './widgets.js';

/** @type {[label: string, view: string | null][]} */
const TABS = [
  ['Overview', null],
  ['Stalls', 'stalls'],
  ['Flame graph', 'flame'],
  ['Compare', 'compare'],
];

let onExport = () => {};

/** @param {import('./state.js').State} state */
function freshnessButton(state) {
  const freshness = describeFreshness(state);
  const attributes = {
    class: `live ${freshness?.tone ?? ''}`,
    hidden: !freshness,
    title: state.paused ? 'Resume updates' : 'Pause updates',
    onclick: () => amend({ paused: state.paused ? null : pauseInstant(), offset: state.offset }),
  };
  return el('button', attributes, freshness?.label);
}

export function drawHeader() {
  const state = readState();
  // A comparison is the server's work.
  const tabs = TABS.filter(([, view]) => !offline || view !== 'compare');
  const current = state.view === 'stall' ? 'stalls' : (state.view ?? null);
  patch(byId('tabs'), switchLinks(tabs.map(([label, view]) => [label, linkToView(view), view === current])));
  patch(
    byId('tools'),
    freshnessButton(state),
    !offline && el('button', { onclick: onExport }, 'Export'),
    el('button', { class: 'theme', 'aria-label': `Use the ${otherTheme()} theme`, onclick: switchTheme }),
  );
}

/** @param {() => void} exportShown */
export function startHeader(exportShown) {
  onExport = exportShown;
  watchTheme(drawHeader);
  // The page also ages while a request hangs, when nothing else would draw this.
  if (!offline) setInterval(drawHeader, 1000);
}
