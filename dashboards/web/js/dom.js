// Builds and updates the page. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | null | undefined | false | ChildList} Child */
/** @typedef {Child[]} ChildList */
/** @typedef {string | number | boolean | null | undefined} AttributeValue */
/** @typedef {Record<string, AttributeValue | Record<string, string> | ((event: any) => void)>} Attributes */

const HANDLERS = /** @type {const} */ (['onclick', 'onchange', 'onsubmit']);

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
  return Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : [];
}

/**
 * An element. `style` is an object of properties, since the page's policy forbids the attribute.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === 'string' ? { class: attributes } : attributes)) {
    if (value == null || value === false || value === '') continue;
    if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (typeof value === 'object') Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...flatten(children));
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function patchElement(old, fresh) {
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's to say.
    if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === 'style') old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = /** @type {any} */ (fresh[name]);
  const chosen = fresh instanceof HTMLSelectElement && fresh.value;
  patch(old, [...fresh.childNodes]);
  if (old instanceof HTMLSelectElement && chosen !== false && old.value !== chosen) old.value = chosen;
}

/** Replaces only what differs, since a selection within replaced text is lost. @param {Text} old @param {string} text */
function patchText(old, text) {
  const { data } = old;
  if (data === text) return;
  let same = 0;
  while (same < data.length && data[same] === text[same]) same++;
  old.replaceData(same, data.length - same, text.slice(same));
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLElement ? node.dataset.key : undefined;
}

/**
 * Makes the content of `parent` equal to `children`, keeping the nodes it can, so that a live
 * update leaves focus, selected text, scrolling and a click under way alone. Nodes are paired by
 * their `data-key`, and those without one by their order.
 * @param {Element} parent @param {Child[]} children New nodes, which are used up.
 */
export function patch(parent, ...children) {
  const present = [...parent.childNodes];
  const keyed = new Map(present.map((node) => [keyOf(node), node]));
  const unkeyed = present.filter((node) => keyOf(node) === undefined).values();
  const nodes = flatten(children).map((child) => {
    const fresh = typeof child === 'string' ? new Text(child) : child;
    const key = keyOf(fresh);
    const old = key === undefined ? unkeyed.next().value : keyed.get(key);
    keyed.delete(key);
    if (old?.nodeName !== fresh.nodeName) return fresh;
    if (old instanceof HTMLElement) patchElement(old, /** @type {HTMLElement} */ (fresh));
    else patchText(/** @type {Text} */ (old), fresh.nodeValue ?? '');
    return old;
  });
  const kept = new Set(nodes);
  present.filter((old) => !kept.has(old)).forEach((old) => old.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** A fraction as a CSS length. @param {number} fraction */
export function percent(fraction) {
  return `${(fraction * 100).toFixed(3)}%`;
}
