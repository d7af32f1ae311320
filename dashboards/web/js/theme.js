// Light or dark. It is the reader's choice, so the browser keeps it.
import { repaintCharts } from './chart.js';
import { readState } from './state.js';
import { recall, remember } from './storage.js';

const THEME_KEY = 'loopscope theme';
const systemDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = () => (systemDark.matches ? 'dark' : 'light');

/** Empty while it follows the system. A link may name one to start with, as for a wall display. */
let chosenTheme = ['dark', 'light'].find((name) => name === readState().theme) ?? recall('localStorage', THEME_KEY);
let onTheme = () => {};

function applyTheme() {
  document.documentElement.dataset.theme = chosenTheme || systemTheme();
  repaintCharts();
  onTheme();
}

export function otherTheme() {
  return document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark';
}

export function switchTheme() {
  chosenTheme = otherTheme() === systemTheme() ? '' : otherTheme();
  remember('localStorage', THEME_KEY, chosenTheme);
  applyTheme();
}

/** Applies the theme, and calls `onChange` now and whenever it changes. @param {() => void} onChange */
export function watchTheme(onChange) {
  onTheme = onChange;
  systemDark.onchange = applyTheme;
  applyTheme();
}
