// Lays out a flame tree, and searches it.

/** @typedef {{node: FlameNode, id: string, parent: Box | null, depth: number, start: number, children: Box[]}} Box */

/**
 * A short name for a frame and its callers, which stays the same as live data changes the order.
 * @param {string} parentId @param {FlameNode} node
 */
function frameId(parentId, node) {
  let hash = 2166136261;
  for (const character of `${parentId} ${node.anonymous ? node.line : node.function} ${node.file ?? node.module}`)
    hash = Math.imul(hash ^ (character.codePointAt(0) ?? 0), 16777619);
  return (hash >>> 0).toString(36);
}

/** Every frame, callers first, with its start in ms from the left. @param {FlameNode} root */
export function layOut(root) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  /** @param {FlameNode} node @param {Box | null} parent @param {number} start */
  function visit(node, parent, start) {
    let id = frameId(parent?.id ?? '', node);
    while (boxes.has(id)) id += '_';
    /** @type {Box} */
    const box = { node, id, parent, depth: parent ? parent.depth + 1 : 0, start, children: [] };
    boxes.set(id, box);
    for (const child of node.children) {
      box.children.push(visit(child, box, start));
      start += child.total_ms;
    }
    return box;
  }
  return { root: visit(root, null, 0), boxes };
}

/** The callers of `focus`, itself, and the widest `most` frames under it. @param {Box} focus @param {number} most */
export function visibleBoxes(focus, most) {
  const inside = [focus];
  for (const box of inside)
    inside.push(...box.children.filter((child) => child.node.total_ms >= focus.node.total_ms / 1000));
  // The sort is stable, so a frame that is kept has its caller too.
  const kept = inside.sort((a, b) => b.node.total_ms - a.node.total_ms).slice(0, most);
  for (let box = focus.parent; box; box = box.parent) kept.push(box);
  return kept.sort((a, b) => a.depth - b.depth || a.start - b.start);
}

/** @param {FlameNode} node @param {string} wanted In lower case. */
export function frameMatches(node, wanted) {
  return [node.function, node.file, node.module].some((text) => text?.toLowerCase().includes(wanted));
}

/**
 * The time in matching frames, counting nested ones once.
 * @param {FlameNode} node @param {string} wanted @returns {number}
 */
export function matchedMs(node, wanted) {
  return frameMatches(node, wanted)
    ? node.total_ms
    : node.children.reduce((sum, child) => sum + matchedMs(child, wanted), 0);
}
