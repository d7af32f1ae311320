// The bar at the top, and the theme that it switches.
import { repaintCharts } from './chart.js';
import { byId, el, patch } from './dom.js';
import { askForDownload } from './download.js';
import { offline } from './source.js';
import { amend, linkToView, readState } from './state.js';
import { switchLinks } from './widgets.js';

const systemDark = matchMedia('(prefers-color-scheme: dark)');
systemDark.onchange = () => drawHeader();

/** @type {[label: string, view: string | null][]} */
const TABS = [
  ['Overview', null],
  ['Stalls', 'stalls'],
  ['Flame graph', 'flame'],
  ['Compare', 'compare'],
];

let recording = false;

/** @param {boolean} live Whether the selected run is being recorded. */
export function drawHeader(live = recording) {
  recording = live;
  const state = readState();
  const system = systemDark.matches ? 'dark' : 'light';
  const theme = state.theme === 'dark' || state.theme === 'light' ? state.theme : system;
  if (document.documentElement.dataset.theme !== theme) {
    document.documentElement.dataset.theme = theme;
    repaintCharts();
  }

  // A comparison is the server's work.
  const tabs = TABS.filter(([, view]) => !offline || view !== 'compare');
  const current = state.view === 'stall' ? 'stalls' : (state.view ?? null);
  patch(byId('tabs'), switchLinks(tabs.map(([label, view]) => [label, linkToView(view), view === current])));

  const paused = state.live === 'off';
  const other = theme === 'dark' ? 'light' : 'dark';
  const pause = { class: paused ? 'live paused' : 'live', title: paused ? 'Resume updates' : 'Pause updates' };
  patch(
    byId('tools'),
    el(
      'button',
      { ...pause, hidden: !live, onclick: () => amend({ live: paused ? null : 'off' }) },
      paused ? 'Paused' : 'Live',
    ),
    !offline && el('button', { onclick: askForDownload }, 'Export'),
    el('button', {
      class: 'theme',
      'aria-label': `Use the ${other} theme`,
      onclick: () => amend({ theme: other === system ? null : other }),
    }),
  );
}
