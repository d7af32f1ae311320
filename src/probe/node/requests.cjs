// Built into the probe, beside install.cjs. Gives each incoming HTTP request an id, and puts that
// where V8 carries it along promises. Nothing here may throw: Node makes a subscriber's error an
// uncaught one.

/**
 * @typedef {object} RequestProbe
 * @property {(table?: unknown[], review?: (due: number) => void) => ArrayBuffer | undefined} follow
 *   Gives a `struct ls_request_memory`. Without arguments, it says that this Node is too old.
 * @property {(ownsData: boolean, works: boolean) => void} begin Says how the id will be carried.
 * @property {() => void} enter Makes the id that was last entered the carried value.
 * @property {() => void} ask Sets AT_RISK to the id that a tick queued now would lose, or to 0.
 * @property {() => void} enterTick As `enter`, until `leaveTick`.
 * @property {() => void} leaveTick
 * @property {() => void} enterJob Sets AT_RISK to the current id, and queues a microtask that enters it.
 * @property {() => void} leaveJob Queues one that leaves it.
 * @property {(id: number, path: string, template: string, traceparent: string) => void} describe
 * @property {{ getContinuationPreservedEmbedderData(): any, setContinuationPreservedEmbedderData(value: any): void }} extras
 */

/** @typedef {[id: number, request: any, response: any, method: string, url: string, headers: string[]]} Entry */

/**
 * @param {RequestProbe} probe
 * @param {ReturnType<typeof import('./frameworks.cjs')>} frameworks
 * @param {(carry: (nextTick: Function, callback: unknown) => void) => void} onTicks From then on, has
 *   `carry` queue each tick that has no arguments.
 */
module.exports = (probe, frameworks, onTicks) => {
  'use strict';
  // requests.h has the same numbers.
  const SLOT_BITS = 14, SLOTS = 1 << SLOT_BITS, WANTED_SLOTS = 16, KEY = 0x2c0ffee1;
  const ENTRIES = 0, ENTERED = 1, AT_RISK = 2, STARTED = 4, FINISHED = 5, DROPPED = 6, FIRST = 7, COUNTS_FIRST = 8, WANTED = 9;

  const { getBuiltinModule } = process;
  if (!getBuiltinModule) return void probe.follow();
  const { enter: enterNatively, ask, enterTick, leaveTick, enterJob, leaveJob } = probe;
  const { getContinuationPreservedEmbedderData: getData, setContinuationPreservedEmbedderData: setData } = probe.extras;
  const { apply } = Reflect;

  /** @type {(Entry | null)[]} The requests in flight, by slot. Slot 0 stands for none. */
  const table = [null];
  const memory = probe.follow(table, review);
  if (!memory) return;
  const shared = new Int32Array(memory);
  let free = new Int32Array(0), freeCount = 0;

  /** A field that no program can see, on a response: its request's id. */
  class Stamp extends class { constructor(/** @type {any} */ object) { return object; } } {
    #id;
    /** @param {any} object @param {number} id */
    constructor(object, id) { super(object); this.#id = id; }
    /** @param {any} object */
    static of(object) { return #id in object ? object.#id : 0; }
  }

  /**
   * Passes for Node's frame of async context, with our id beside the stores of the frame before it.
   * A real one is a Map, and costs several times what all the rest here does. When the program enters
   * a store, Node copies these entries into a real one. The C half reads the first two fields.
   */
  class Frame {
    /** @param {number} id @param {any} stores */
    constructor(id, stores) { this.key = KEY; this.id = id; this.stores = stores; }
    /** @param {unknown} store */
    has(store) { return this.stores !== undefined && this.stores.has(store); }
    /** @param {unknown} store */
    get(store) { return this.stores?.get(store); }
    /** @param {unknown} store */
    disable(store) { this.stores?.disable(store); }
    *[Symbol.iterator]() {
      if (this.stores !== undefined) yield* this.stores;
      yield [KEY, this.id];
    }
  }

  /** @type {unknown} Node's own class of frames. Any other value is an addon's, and is left alone. */
  let NodesFrame;

  /** @param {number} id */
  function enterFrame(id) {
    const prior = getData();
    if (prior === undefined) setData(new Frame(id, undefined));
    else if (prior?.constructor === Frame) setData(new Frame(id, prior.stores));
    else if (prior?.constructor === NodesFrame) setData(new Frame(id, prior));
  }

  /**
   * Whether all that a program can do with a store still works under a Frame.
   * @param {typeof import('async_hooks').AsyncLocalStorage} AsyncLocalStorage
   */
  function framesWork(AsyncLocalStorage) {
    const prior = getData(), outer = new AsyncLocalStorage(), inner = new AsyncLocalStorage();
    try {
      setData(undefined);
      outer.enterWith(1);
      NodesFrame = getData().constructor;
      enterFrame(1);
      const frame = getData(), snapshot = AsyncLocalStorage.snapshot();
      const seen = [outer.getStore(), inner.getStore(), inner.run(2, () => outer.getStore() + inner.getStore())];
      const kept = getData().get(KEY) === 1 && snapshot(() => outer.exit(() => outer.getStore())) === undefined;
      setData(frame);
      outer.disable();
      return frame.constructor === Frame && kept && `${seen}` === '1,,3' && outer.getStore() === undefined;
    } catch {
      return false;
    } finally {
      setData(prior);
    }
  }

  /** @param {number} id */
  function beforeTick(id) {
    shared[ENTERED] = id;
    shared[ENTRIES] = 1;
    enterTick();
  }

  /**
   * Without frames, only promises carry the id. Next.js goes on in a tick, so that gets one of ours on
   * either side; a wrapper would show in stacks. Node's own ticks have arguments, and are spared the
   * cost.
   * @param {Function} nextTick @param {unknown} callback
   */
  function carryTick(nextTick, callback) {
    ask();
    const id = shared[AT_RISK];
    if (id !== 0) nextTick(beforeTick, id);
    nextTick(callback);
    if (id !== 0) nextTick(leaveTick);
  }

  // The same for React, which goes on in queueMicrotask(). From V8 12 that carries the id itself.
  if (!getData) {
    const original = queueMicrotask;
    globalThis.queueMicrotask = function queueMicrotask(callback) {
      if (shared[STARTED] === 0 || typeof callback !== 'function') return original(callback);
      enterJob();
      const id = shared[AT_RISK];
      original(callback);
      if (id !== 0) leaveJob();
    };
  }

  /**
   * Node's flags, and not its version, say whether it uses the carried value itself. They are read
   * after the probe has started, so this waits for the first request.
   * @type {(id: number) => void}
   */
  let carry = (id) => {
    carry = () => {};
    const { AsyncLocalStorage } = getBuiltinModule('async_hooks');
    const ownsData = '_enable' in AsyncLocalStorage.prototype;
    const works = ownsData || framesWork(AsyncLocalStorage);
    probe.begin(ownsData, works);
    if (ownsData) onTicks(carryTick);
    if (works) carry = ownsData ? enterNatively : enterFrame;
    carry(id);
  };

  /** @param {number} id */
  function enter(id) {
    shared[ENTERED] = id;
    shared[ENTRIES]++;
    carry(id);
  }

  /** @param {number} slot */
  function release(slot) {
    table[slot] = null;
    free[freeCount++] = slot;
  }

  /** A request whose client has gone is never announced as finished. */
  function sweep() {
    for (let slot = 1; slot < table.length; slot++) {
      const entry = table[slot];
      if (entry === null || !(entry[2].destroyed || entry[1].socket?.destroyed)) continue;
      release(slot);
      shared[DROPPED]++;
    }
  }

  let sweepAt = 0;

  /** Leaves at least half of the slots free, if it can, so that sweeps are rare. */
  function makeRoom() {
    if (((shared[STARTED] - sweepAt) | 0) < 0) return;
    sweep();
    const size = Math.min(Math.max(2 * (table.length - freeCount), table.length, 16), SLOTS);
    const before = free;
    free = new Int32Array(size);
    for (let i = 0; i < freeCount; i++) free[i] = before[i];
    for (let slot = size - 1; slot >= table.length; slot--) free[freeCount++] = slot;
    while (table.length < size) table[table.length] = null;
    sweepAt = shared[STARTED] + (freeCount < size / 4 ? size / 4 : 0);
  }

  /** @type {(request: any, response: any, method: string, url: string, headers: string[]) => number} */
  function start(request, response, method, url, headers) {
    if (freeCount === 0) makeRoom();
    const slot = freeCount === 0 ? 0 : free[--freeCount];
    const id = slot && ((shared[STARTED] << SLOT_BITS) & 0x7fffffff) | slot;
    if (slot) table[slot] = [id, request, response, method, url, headers];
    shared[STARTED]++;
    if (slot) new Stamp(response, id);
    else shared[DROPPED]++;
    enter(id);
    return id;
  }

  /** @param {Entry} entry @param {boolean} isFinishing */
  function describe([id, request, , method, url], isFinishing) {
    const prior = getData?.();
    try {
      const [path, template] = frameworks.routeOf(request, method, url);
      const traceparent = frameworks.spanOf(request, url, isFinishing);
      if (template || traceparent) probe.describe(id, path, template, traceparent);
    } catch {
      // The request keeps what its path and headers say.
    }
    // A tracer leaves a copy of the frame behind.
    if (getData && getData() !== prior) setData(prior);
  }

  /** @param {any} response */
  function finish(response) {
    const id = Stamp.of(response), slot = id & (SLOTS - 1), entry = table[slot];
    if (entry === null || entry[0] !== id) return;
    if (shared[WANTED + (id & (WANTED_SLOTS - 1))] === id) describe(entry, true);
    release(slot);
    shared[FINISHED]++;
  }

  /**
   * Called at the end of a callback in which a sample was taken.
   * @param {number} due
   */
  function review(due) {
    for (let i = 0; i < WANTED_SLOTS; i++) {
      const id = shared[WANTED + i], entry = table[id & (SLOTS - 1)];
      if ((due >> i) & 1 && entry?.[0] === id) describe(entry, false);
    }
    if (due >> WANTED_SLOTS) sweep();
  }

  /** @type {Function | undefined} Not the request's own method, which a tracer may have replaced. */
  let addListener;

  /**
   * A body parser goes on with the request when the body ends, which is in a later callback, or in a
   * tick that has lost the id. A wrapper around `emit` would show in the stacks of errors.
   * @param {any} request @param {number} id
   */
  function followBody(request, id) {
    addListener ??= getBuiltinModule('events').prototype.on;
    apply(addListener, request, ['end', () => {
      try {
        if (table[id & (SLOTS - 1)]?.[0] === id) enter(id);
      } catch {
        // As below.
      }
    }]);
  }

  /** @type {Record<string, (message: any) => void>} */
  const subscribers = {
    'http.server.request.start'({ request, response, socket }) {
      const { method } = request;
      const id = start(request, response, method, request.url, request.rawHeaders);
      if (method !== 'GET' && method !== 'HEAD') followBody(request, id);
      if (shared[COUNTS_FIRST] !== 0 && socket.bytesWritten === 0) shared[FIRST]++;
    },
    'http.server.response.finish': ({ response }) => finish(response),
    'http2.server.stream.start'({ stream, headers }) {
      // The even streams are those that the server pushes.
      if (stream.id % 2 === 0) return;
      const method = headers[':method'];
      const id = start(stream, stream, method, headers[':path'], ['traceparent', headers.traceparent]);
      if (method !== 'GET' && method !== 'HEAD') followBody(stream, id);
    },
    'http2.server.stream.close': ({ stream }) => finish(stream),
    'fastify.initialization': ({ fastify }) => frameworks.addFastify(fastify),
  };

  // Node may hold a channel only weakly.
  return Object.entries(subscribers).map(([name, subscriber]) => {
    const channel = getBuiltinModule('diagnostics_channel').channel(name);
    channel.subscribe((message) => {
      try {
        subscriber(message);
      } catch {
        // The stack was full, or another publisher sent something else.
      }
    });
    return channel;
  });
};
