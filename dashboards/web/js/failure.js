// What stands in for a view that cannot be shown, and says what to do.
import { el } from './dom.js';
import { RequestError, hasToken, isRefusal, setToken } from './server.js';
import { SELECTORS, linkToView, pick, readState } from './state.js';
import { prose } from './widgets.js';

/** @param {Error} refusal @param {() => void} retry */
export function tokenForm(refusal, retry) {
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
    el('p', {}, refusal.message),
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

export const NO_ANSWER_ADVICE =
  'Check that `loopscope daemon` or `serve` is still running, and any tunnel or proxy on the way. ' +
  'After `run --listen` ends, `loopscope serve` shows its recording.';

/** @type {Record<number, [title: string, advice: string]>} */
const EXPLANATIONS = {
  0: ['No connection', NO_ANSWER_ADVICE],
  400: ['That selection cannot be used', ''],
  403: ['This server does not let you in', ''],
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
  const keys = [...SELECTORS, 'route', 'paused'];
  const selected = state.view || Object.values(pick(state, keys)).some(Boolean);
  const start = linkToView(null, Object.fromEntries(keys.map((key) => [key, null])));
  return el(
    'div',
    { class: 'card form notice', role: 'alert' },
    el('h1', {}, title),
    el('p', {}, isRefusal(error) ? error.message : prose(error.message)),
    advice && el('p', 'muted', prose(advice)),
    el(
      'div',
      'controls',
      selected && !isRefusal(error) && el('a', { href: start }, 'Start over'),
      !(known && !advice) && el('button', { onclick: retry }, 'Try again'),
    ),
  );
}
