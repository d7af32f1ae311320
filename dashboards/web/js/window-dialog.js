// Asks for a window, in the forms that --since and --until take.
import { el, patch } from './dom.js';
import { instantToText, textToSince, textToUntil } from './instants.js';
import { RequestError, apiUrl, request } from './server.js';
import { footnote, prose, showDialog } from './widgets.js';

/** @typedef {{since: string, until: string}} TypedWindow */

/** @param {string} name @param {string | undefined} value @param {string} placeholder */
function timeField(name, value, placeholder) {
  const id = `${name}-problem`;
  const input = el('input', { value: instantToText(value), placeholder, spellcheck: 'false', 'aria-describedby': id });
  const problem = el('p', { id, class: 'failed', role: 'alert', hidden: true });
  /** @param {string | null} message */
  function mark(message) {
    input.ariaInvalid = message && 'true';
    problem.hidden = !message;
    patch(problem, message);
    if (message) input.focus();
  }
  input.oninput = () => mark(null);
  return { input, mark, elements: [el('label', {}, name, input), problem] };
}

/**
 * What the server has against a window, since it knows every form of a time.
 * @param {Run} run @param {TypedWindow} span
 */
async function objectionTo(run, span) {
  const error = await request(apiUrl('stalls', { run: run.id, ...span, limit: 1 })).catch((error) => error);
  return error instanceof RequestError && error.status === 400 ? error.message : null;
}

/**
 * @param {Run} run @param {import('./state.js').State} current
 * @param {(span: TypedWindow) => void} choose Only called with a window that can be used.
 */
export function askForWindow(run, current, choose) {
  const since = timeField('Since', current.since, run.kind === 'daemon' ? '15 minutes before the end' : 'the start');
  const until = timeField('Until', current.until, 'the end');

  /** @param {typeof since} field @param {(typed: string) => string} convert */
  function read(field, convert) {
    try {
      field.mark(null);
      return convert(field.input.value);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      field.mark(error.message);
      return null;
    }
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const from = read(since, textToSince);
    const to = from === null ? null : read(until, (typed) => textToUntil(typed, from));
    if (from === null || to === null) return;
    const objection = await objectionTo(run, { since: from, until: to });
    if (objection) {
      (objection.startsWith("parameter 'since'") ? since : until).mark(objection.replace(/^parameter '\w+': /, ''));
    } else if (dialog.open) {
      dialog.close();
      choose({ since: from, until: to });
    }
  }

  const cancel = el('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel');
  const form = el(
    'form',
    { class: 'form', onsubmit },
    el('h2', {}, 'Choose a window'),
    since.elements,
    until.elements,
    footnote(prose('Such as `2h` (ago), `+30s` (into the run), `03:15` or `2027-01-02 03:15`, in your time zone.')),
    el('div', 'controls', cancel, el('button', 'primary', 'Apply')),
  );
  const dialog = showDialog('Choose a window', form);
}
