// What stands in for a view that cannot be shown, and says what to do.
import { el } from './dom.js';
import { RequestError, hasToken, setToken } from './server.js';
import { SELECTORS, linkToView, pick, readState } from './state.js';
import { prose } from './widgets.js';

/** @param {() => void} retry */
export function tokenForm(retry) {
  const input = el('input', { type: 'password', required: true, autocomplete: 'current-password' });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    setToken(input.value.trim().replace(/^Bearer\s+/i, ''));
    retry();
  }
  return el(
    'form',
    { class: 'card form notice', onsubmit },
    el('h1', {}, 'This server needs its token'),
    el(
      'p',
      'muted',
      prose('It is the value of `LOOPSCOPE_TOKEN`, or in the `--token-file`. This tab keeps it until it is closed.'),
    ),
    // A password manager files the token under this name.
    el('input', { hidden: true, autocomplete: 'username', value: 'loopscope' }),
    el('label', {}, 'Token', input),
    hasToken() && el('p', { class: 'failed', role: 'alert' }, 'That token was not accepted.'),
    el('div', 'controls', el('button', 'primary', 'Continue')),
  );
}

/** @type {Record<number, [title: string, advice: string]>} */
const EXPLANATIONS = {
  0: [
    'No connection',
    'Check that the daemon is running. After `run --listen` ends, `loopscope serve` shows its recording.',
  ],
  400: ['That selection cannot be used', ''],
  404: ['Nothing to show', ''],
};

/** @param {Error} error @param {() => void} retry */
export function failureNotice(error, retry) {
  const known = error instanceof RequestError ? EXPLANATIONS[error.status] : undefined;
  const [title, advice] = known ?? [
    'This could not be loaded',
    'Try again, or choose one service or a shorter window.',
  ];
  const state = readState();
  const keys = [...SELECTORS, 'route'];
  const selected = state.view || Object.values(pick(state, keys)).some(Boolean);
  const start = linkToView(null, Object.fromEntries(keys.map((key) => [key, null])));
  return el(
    'div',
    { class: 'card form notice', role: 'alert' },
    el('h1', {}, title),
    el('p', {}, prose(error.message)),
    advice && el('p', 'muted', prose(advice)),
    el(
      'div',
      'controls',
      selected && el('a', { href: start }, 'Start over'),
      !(known && !advice) && el('button', { onclick: retry }, 'Try again'),
    ),
  );
}
