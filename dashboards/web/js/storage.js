// The browser's storage, which its settings may refuse. A value then lasts only as long as the page.

/** @typedef {'localStorage' | 'sessionStorage'} Shelf */

/** @param {Shelf} shelf @param {(storage: Storage) => string | null | void} use */
function withStorage(shelf, use) {
  try {
    return use(window[shelf]) || '';
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    return '';
  }
}

/** @param {Shelf} shelf @param {string} key */
export function recall(shelf, key) {
  return withStorage(shelf, (storage) => storage.getItem(key));
}

/** @param {Shelf} shelf @param {string} key @param {string} value */
export function remember(shelf, key, value) {
  withStorage(shelf, (storage) => storage.setItem(key, value));
}
