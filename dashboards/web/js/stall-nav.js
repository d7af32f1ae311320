// The way from one stall back to its list, and to its neighbours there.
import { el } from './dom.js';
import { panel } from './panel.js';
import { LIST_KEYS, PAGE_STALLS, loadStallPage } from './stalls.js';
import { linkToView, pick } from './state.js';
import { link, stallHref } from './widgets.js';

const MOST_SEARCHED = 1000;

/**
 * The stall is looked for on the page that it was opened from, and then from the start of the list.
 * @param {import('./state.js').State} state
 */
async function findInList(state) {
  const near = [Math.max((Number(state.offset) || 0) - 2, 0), PAGE_STALLS + 4];
  for (const [offset, limit] of [near, [0, MOST_SEARCHED]]) {
    const { stalls, next_offset } = await loadStallPage(state, offset, limit);
    const index = stalls.findIndex(({ id }) => id === Number(state.stall));
    if (index >= 0) return { stalls, offset, index };
    if (offset === 0 && next_offset === null) break;
  }
  return null;
}

export function stallNavPanel() {
  return panel({
    class: 'stall-nav',
    load: (state) => findInList(state).catch(() => null),
    draw(found, state) {
      /** @param {number} step */
      const listAt = (step) => {
        const position = found ? found.offset + found.index + step : 0;
        return { ...pick(state, LIST_KEYS), offset: position - (position % PAGE_STALLS) || null };
      };
      /** @param {number} step */
      const neighbour = (step) => stallHref(found?.stalls[found.index + step]?.id, listAt(step));
      const links = [
        link(linkToView('stalls', listAt(0)), 'Back to the list'),
        link(neighbour(-1), '← Previous'),
        link(neighbour(1), 'Next →'),
      ];
      return { body: el('nav', { class: 'pager', 'aria-label': 'Stalls' }, links) };
    },
  });
}
