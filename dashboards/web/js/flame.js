// A flame graph with zoom and search, and the view of it for a whole window.
import { el, patch, percent } from './dom.js';
import { loadReport } from './findings.js';
import { frameMatches, layOut, matchedMs, visibleBoxes } from './flame-tree.js';
import { formatMs, formatPlace, formatShare, formatShortPlace } from './format.js';
import { panel } from './panel.js';
import { withRoute } from './routes.js';
import { load, offline } from './source.js';
import { filterMenu, phasesWithWork } from './stalls.js';
import { amend, go, linkTo, shownWindow } from './state.js';
import { footnote, legend, link, placeholder, prose, swatch } from './widgets.js';

/** @typedef {import('./flame-tree.js').Box} FlameBox */

const MOST_FRAMES = 3000;

/** @param {FlameBox} box @param {FlameBox} focus @param {string} wanted */
function frameElement({ node, id, depth, start }, focus, wanted) {
  const caller = depth < focus.depth;
  const share = caller ? 1 : node.total_ms / focus.node.total_ms;
  const left = caller ? 0 : (start - focus.start) / focus.node.total_ms;
  const classes = [
    node.role ?? 'group',
    caller && 'caller',
    wanted && (frameMatches(node, wanted) ? 'match' : 'other'),
  ];
  const attributes = {
    class: classes.filter(Boolean).join(' '),
    'data-id': id,
    'aria-label': `${node.function}, ${formatMs(node.total_ms)}`,
    tabindex: id === focus.id ? 0 : -1,
    style: { left: percent(left), width: percent(share), '--depth': String(depth) },
  };
  // A named function's frame adds up all its lines.
  const line = node.anonymous ? node.line : null;
  const place =
    node.file && (share > 0.25 || node.anonymous) && el('bdi', 'place', formatShortPlace({ ...node, line }));
  const awaits = node.kind === 'awaiter' && el('span', 'place', node.probably ? 'probably awaiting' : 'awaiting');
  return el('button', attributes, share > 0.02 && [el('bdi', {}, node.function), awaits, place]);
}

/** @param {FlameBox} box @param {string} key @param {FlameBox[]} visible In order of depth, then of start. */
function neighbour(box, key, visible) {
  const row = visible.filter((other) => other.depth === box.depth);
  if (key === 'ArrowLeft' || key === 'ArrowRight') return row[row.indexOf(box) + (key === 'ArrowLeft' ? -1 : 1)];
  return key === 'ArrowUp' ? box.parent : visible.find((other) => other.parent === box);
}

export function flameGraph() {
  const search = el('input', {
    type: 'search',
    placeholder: 'Find a function or file',
    'aria-label': 'Find a function or file',
  });
  const status = el('span', { class: 'muted', role: 'status' });
  const frames = el('div', {
    class: 'flame',
    role: 'group',
    'aria-label': 'Frames. Arrow keys move, Enter zooms, Escape resets.',
  });
  const detail = el('p', 'flame-detail');
  const roles = legend(['application', 'dependency', 'runtime'].map((role) => swatch(role)));
  const element = el('div', {}, el('div', 'flame-tools', search, status, roles), detail, frames);
  /** @type {FlameBox[]} */
  let visible = [];

  const boxOf = (/** @type {Event} */ event) => {
    const id = /** @type {HTMLElement} */ (event.target).closest('button')?.dataset.id;
    return visible.find((box) => box.id === id);
  };
  const focusOn = (/** @type {string} */ id) =>
    /** @type {HTMLElement | null} */ (frames.querySelector(`[data-id="${id}"]`))?.focus();

  /** @param {FlameBox | undefined} box */
  function describe(box) {
    if (!box) return;
    const { node } = box;
    const share = formatShare(node.total_ms / visible[0].node.total_ms);
    const times = `${formatMs(node.total_ms)} (${share}), self ${formatMs(node.self_ms)}`;
    patch(detail, el('bdi', 'function', node.function), el('span', {}, times), el('bdi', 'place', formatPlace(node)));
  }

  search.oninput = () => amend({ find: search.value });
  frames.onpointerover = (event) => describe(boxOf(event));
  frames.addEventListener('focusin', (event) => describe(boxOf(event)));
  frames.onclick = (event) => {
    const box = boxOf(event);
    if (box) go({ zoom: box.parent && box.id });
  };
  frames.onkeydown = (event) => {
    const box = boxOf(event);
    if (event.key === 'Escape') go({ zoom: null });
    if (!box || !event.key.startsWith('Arrow') || event.altKey) return;
    event.preventDefault();
    focusOn((neighbour(box, event.key, visible) ?? box).id);
  };

  /** @param {FlameNode} tree @param {import('./state.js').State} state */
  function show(tree, state) {
    const { root, boxes } = layOut(tree);
    const focus = boxes.get(state.zoom ?? '') ?? root;
    const wanted = state.find?.trim().toLowerCase() ?? '';
    const active = /** @type {HTMLElement} */ (document.activeElement);
    const activeId = frames.contains(active) && active.dataset.id;
    if (active !== search) search.value = state.find ?? '';

    visible = visibleBoxes(focus, MOST_FRAMES);
    frames.style.setProperty('--depth', String(visible[visible.length - 1].depth + 1));
    patch(
      frames,
      visible.map((box) => frameElement(box, focus, wanted)),
    );
    const matched = wanted && matchedMs(tree, wanted);
    const found =
      wanted &&
      (matched ? `${formatMs(matched)} (${formatShare(matched / tree.total_ms)}) matches ` : 'Nothing matches ');
    patch(status, found, focus !== root && link(linkTo({ zoom: null }), 'Reset zoom'));
    if (activeId) focusOn(activeId);
    else if (!frames.matches(':hover')) describe(focus);
  }

  return { element, show };
}

/** @returns {import('./panel.js').View} */
export function flameView() {
  const graph = flameGraph();
  const whole = panel({
    title: 'Flame graph',
    fixed: graph.element,
    // A report holds one tree, in which a phase is reached by zooming.
    load: (state) =>
      Promise.all([
        load('flame', { ...withRoute(state), ...shownWindow(state), phase: offline ? null : state.phase }),
        loadReport(state),
      ]),
    draw([{ flame, source }, { total }], state) {
      const controls = !offline && filterMenu('Phase', 'phase', phasesWithWork(total), state);
      const more = prose('To sample all the time, record with `loopscope run --sample-hz 99`.');
      if (!flame.total_ms) {
        const reason = source === 'stalls' ? ['Only stalls were sampled. ', more] : 'Widen the selection.';
        return { controls, empty: true, body: placeholder('There are no samples here. ', reason) };
      }
      graph.show(flame, state);
      return { controls, body: source === 'stalls' && footnote('These samples were taken during stalls only. ', more) };
    },
  });
  return { element: whole.element, panels: [whole] };
}
