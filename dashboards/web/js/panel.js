// A part of a view that loads its own documents, so that a slow one holds up no other.
import { el, patch } from './dom.js';
import { placeholder } from './widgets.js';

/** @typedef {import('./state.js').State} PageState */
/** @typedef {{controls?: import('./dom.js').Child, body?: import('./dom.js').Child, empty?: boolean}} Drawn */
/** @typedef {{element: HTMLElement, update: (state: Promise<PageState>, quietly: boolean) => Promise<void>}} Panel */
/** @typedef {{element: HTMLElement, panels: Panel[]}} View The first panel's failure is the view's. */

/**
 * `fixed` is content that outlives updates, such as a chart, and is hidden while `draw` says
 * `empty`. A panel for which `draw` gives null is hidden. `update` rejects if the load fails, and
 * shows that unless it was asked to work quietly, when the old content stays.
 * @template Data
 * @param {{title?: string, class?: string, fixed?: HTMLElement, load: (state: PageState) => Promise<Data>,
 *   draw: (data: Data, state: PageState) => Drawn | null}} definition
 * @returns {Panel}
 */
export function panel({ title, class: className = 'card', fixed, load, draw }) {
  const controls = el('div', 'controls');
  const holder = el('div', { class: 'fixed', hidden: true }, fixed);
  const body = el('div', 'body', placeholder('Loading…'));
  const head = title && el('header', {}, el('h2', {}, title), controls);
  const element = el('section', { class: className, 'aria-label': title }, head, holder, body);
  let latest = 0;

  /** @param {Drawn | null} drawn */
  function show(drawn) {
    element.hidden = !drawn;
    holder.hidden = !fixed || Boolean(drawn?.empty);
    patch(controls, drawn?.controls);
    patch(body, drawn?.body);
  }

  /** @param {Promise<PageState>} settling @param {boolean} quietly */
  async function update(settling, quietly) {
    const turn = ++latest;
    if (!quietly) element.ariaBusy = 'true';
    try {
      const state = await settling;
      if (turn !== latest) return;
      const data = await load(state);
      if (turn === latest) show(draw(data, state));
    } catch (error) {
      if (turn !== latest) return;
      const message = `Could not load this: ${/** @type {Error} */ (error).message}`;
      if (!quietly && element.isConnected) show({ empty: true, body: el('p', 'placeholder failed', message) });
      throw error;
    } finally {
      if (turn === latest) element.ariaBusy = null;
    }
  }

  return { element, update };
}
