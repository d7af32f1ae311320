// Asks for a window, in the forms that --since and --until take.
import { el } from './dom.js';
import { formatInstant } from './format.js';
import { footnote, prose } from './widgets.js';

const LOCAL_TIME = /^\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?$/;

/** An instant of the state as the reader would type it. @param {string | undefined} value */
export function instantToText(value = '') {
  return /^\d{12,13}$/.test(value) ? formatInstant(Number(value)).replace(/\.000$/, '') : value;
}

/** A time without a zone is the reader's, and the server's zone may be another. @param {string} typed */
function textToInstant(typed) {
  const text = typed.trim();
  const today = `${formatInstant(Date.now()).slice(0, 10)} ${text.replace(/^\d:/, '0$&')}`;
  const dated = [text, `${text} 00:00`, today].find((candidate) => LOCAL_TIME.test(candidate));
  const time = new Date(dated?.replace(' ', 'T') ?? NaN);
  if (dated === today && time.getTime() > Date.now()) time.setDate(time.getDate() - 1);
  return String(time.getTime() || text);
}

/**
 * @param {import('./state.js').State} current
 * @param {(span: {since: string, until: string}) => void} choose Not called if it is cancelled.
 */
export function askForWindow(current, choose) {
  const since = el('input', { value: instantToText(current.since), placeholder: 'the start', spellcheck: 'false' });
  const until = el('input', { value: instantToText(current.until), placeholder: 'the end', spellcheck: 'false' });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    dialog.close();
    choose({ since: textToInstant(since.value), until: textToInstant(until.value) });
  }
  const cancel = el('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel');
  const form = el(
    'form',
    { class: 'form', onsubmit },
    el('h2', {}, 'Choose a window'),
    el('label', {}, 'Since', since),
    el('label', {}, 'Until', until),
    footnote(prose('Such as `2h` (ago), `+30s` (into the run), `03:15` or `2027-01-02 03:15`, in your time zone.')),
    el('div', 'controls', cancel, el('button', 'primary', 'Apply')),
  );
  const dialog = el('dialog', { 'aria-label': 'Choose a window', onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}
