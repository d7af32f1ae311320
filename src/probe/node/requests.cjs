// Built into the probe, beside install.cjs. Gives each incoming HTTP request an id, and puts that
// where V8 carries it along promises. Nothing here may throw: Node makes a subscriber's error an
// uncaught one.
/* eslint no-empty: [error, { allowEmptyCatch: true }] */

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
 * @property {(id: number, method: string, url: string, path: string, template: string, traceparent: string) => void} describe
 * @property {{ getContinuationPreservedEmbedderData(): any, setContinuationPreservedEmbedderData(value: any): void }} extras
 */

/**
 * What the wrapper of process.nextTick hands over to: ticks without arguments, and those with two.
 * @typedef {object} Carrier
 * @property {boolean} wantsPlain
 * @property {boolean} wantsPairs
 * @property {(nextTick: Function, callback: Function) => void} plain
 * @property {(nextTick: Function, callback: Function, first: unknown, second: object) => void} pair
 */

/** @typedef {(owner: any, name: string, wrapper: Function) => void} Replace */

/** @typedef {[id: number, request: any, response: any, socket: any, method: string, url: string, headers: string[]]} Entry */

/**
 * @param {RequestProbe} probe
 * @param {ReturnType<typeof import('./frameworks.cjs')>} frameworks
 * @param {Carrier} carrier
 * @param {Replace} replace
 * @returns {(() => void) | undefined} Stops it.
 */
module.exports = (probe, frameworks, carrier, replace) => {
  'use strict';
  // requests.h has the same numbers.
  const SLOT_BITS = 14, SLOTS = 1 << SLOT_BITS, WANTED_SLOTS = 16, KEY = 0x2c0ffee1;
  const ENTRIES = 0, ENTERED = 1, AT_RISK = 2, STARTED = 4, IN_FLIGHT = 5, FIRST = 6, COUNTS_FIRST = 7, WANTED = 8;
  const LETTER_G = 71;

  const { getBuiltinModule } = process;
  if (!getBuiltinModule) return void probe.follow();
  const { enter: enterNatively, ask, enterTick, leaveTick, enterJob, leaveJob } = probe;
  const { getContinuationPreservedEmbedderData: getData, setContinuationPreservedEmbedderData: setData } = probe.extras;
  const hasAccessors = getData !== undefined; // From V8 12.
  const { apply } = Reflect, { get, set } = WeakMap.prototype;

  /**
   * Recent requests, by slot; slot 0 stands for none. To be told when each finishes would cost more than
   * all the rest here, so an entry stays until its slot is needed, or until the next review.
   * @type {(Entry | null)[]}
   */
  const table = [null, null];
  const carried = getData?.(), memory = probe.follow(table, review);
  if (hasAccessors) setData(carried);
  if (!memory) return;
  const shared = new Int32Array(memory);
  let cursor = 1;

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

  /** @param {number} id */
  function enterBare(id) {
    const prior = getData();
    if (prior === undefined || typeof prior === 'number') setData(id || undefined);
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
      // The first use of a store makes Node 24 swap that class's prototype. If ticks have run by then, V8
      // leaves the new one a dictionary, and every tick costs double. Listing an heir's keys ends that.
      for (const key in Object.create(Object.getPrototypeOf(NodesFrame))) void key;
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

  // Without frames, only promises carry the id. So a tick gets one of ours on either side; a wrapper or
  // a listener would show in stacks.

  /** @param {number} id */
  function beforeTick(id) {
    shared[ENTERED] = id;
    shared[ENTRIES] = 1;
    enterTick();
  }

  /** Next.js goes on with a request in such a tick. Node's own have arguments, and are spared the cost. */
  carrier.plain = (nextTick, callback) => {
    ask();
    const id = shared[AT_RISK];
    if (id !== 0) nextTick(beforeTick, id);
    nextTick(callback);
    if (id !== 0) nextTick(leaveTick);
  };

  /** @type {WeakMap<object, number>} The ids of requests that have a body. */
  const bodies = new WeakMap();

  /**
   * A body parser goes on with a request when its body ends, which is in a later callback. A stream
   * announces its end in a tick, whose second argument it is.
   */
  carrier.pair = (nextTick, callback, first, second) => {
    const id = apply(get, bodies, [second]);
    if (id === undefined) return nextTick(callback, first, second);
    const prior = getData?.();
    nextTick(beforeTick, id);
    if (carry === enterFrame) enterFrame(id);
    nextTick(callback, first, second);
    if (carry === enterFrame) setData(prior);
    else nextTick(leaveTick);
  };

  // The same for React, which goes on in queueMicrotask(). From V8 12 that carries the id itself.
  if (!hasAccessors) {
    const original = queueMicrotask;
    replace(globalThis, 'queueMicrotask', /** @param {() => void} callback */ function queueMicrotask(callback) {
      if (shared[STARTED] === 0 || typeof callback !== 'function') return original(callback);
      enterJob();
      const id = shared[AT_RISK];
      original(callback);
      if (id !== 0) leaveJob();
    });
  }

  /** Whether Node keeps the carried value with an asynchronous resource, and puts it back. */
  function nodeUsesFrames() {
    if (!hasAccessors) return false;
    const { AsyncResource } = getBuiltinModule('async_hooks');
    const prior = getData(), marker = new Frame(0, undefined);
    setData(marker);
    try {
      const resource = new AsyncResource('loopscope', { requireManualDestroy: true });
      setData(prior);
      return resource.emitDestroy().runInAsyncScope(getData) === marker;
    } finally {
      setData(prior);
    }
  }

  /**
   * Node's flags, and not its version, say whether it uses the carried value itself. They are read
   * after the probe has started, so this waits for the first request. A bare id where Node expects a
   * frame would crash the program, so either way needs two signs.
   * @type {(id: number) => void}
   */
  let carry = (id) => {
    carry = () => {};
    let ownsData = false, works = false;
    try {
      const { AsyncLocalStorage } = getBuiltinModule('async_hooks');
      const usesFrames = nodeUsesFrames();
      ownsData = !hasAccessors || (!usesFrames && '_enable' in AsyncLocalStorage.prototype);
      works = ownsData || (usesFrames && framesWork(AsyncLocalStorage));
    } catch {}
    probe.begin(ownsData, works);
    carrier.wantsPlain = ownsData;
    if (works) carry = !ownsData ? enterFrame : hasAccessors ? enterBare : enterNatively;
    carry(id);
  };

  /** @param {number} id */
  function enter(id) {
    shared[ENTERED] = id;
    shared[ENTRIES]++;
    carry(id);
  }

  /**
   * A response is destroyed a tick after it finishes, and when its client goes.
   * @param {Entry | null} entry
   */
  const isOpen = (entry) => entry !== null && !entry[2].destroyed;

  /** Moves the cursor to a slot that is not in use, or returns 0. The table grows while most are. */
  function findSlot() {
    for (let tries = 0; tries < 8; tries++) {
      cursor = cursor + 1 < table.length ? cursor + 1 : 1;
      if (!isOpen(table[cursor])) return cursor;
    }
    if (table.length === SLOTS) return 0;
    cursor = table.length;
    for (const size = Math.min(cursor + (cursor >> 2) + 1, SLOTS); table.length < size;) table[table.length] = null;
    return cursor;
  }

  /** @type {(request: any, response: any, socket: any, method: string, url: string, headers: string[]) => void} */
  function start(request, response, socket, method, url, headers) {
    const slot = isOpen(table[cursor]) ? findSlot() : cursor;
    const id = slot && ((shared[STARTED] << SLOT_BITS) & 0x7fffffff) | slot;
    if (slot !== 0) table[slot] = [id, request, response, socket, method, url, headers];
    shared[STARTED]++;
    enter(id);
    if (slot === 0 || method.charCodeAt(0) === LETTER_G) return;
    apply(set, bodies, [request, id]);
    carrier.wantsPairs = true;
  }

  /** @type {(Entry | null)[]} Sampled requests that may yet be routed, by their bit of `wanted`. */
  const awaited = Array(WANTED_SLOTS).fill(null);

  /**
   * Returns whether a framework has routed it.
   * @param {Entry} entry
   */
  function describe(entry) {
    const prior = getData?.();
    try {
      const { 0: path, 1: template } = frameworks.routeOf(entry[1], entry[4], entry[5]);
      const traceparent = frameworks.spanOf(entry[1]);
      if (path || template || traceparent) probe.describe(entry[0], entry[4], entry[5], path, template, traceparent);
      return path !== '' || template !== '';
    } catch {
      // The request keeps what its path and headers say.
      return true;
    } finally {
      // A tracer leaves a copy of the frame behind.
      if (hasAccessors && getData() !== prior) setData(prior);
    }
  }

  /**
   * Runs at the end of a callback, now and then, and after each sample. Describes the requests that were
   * sampled, lets go of those that are over, and counts the rest.
   * @param {number} due
   */
  function review(due) {
    let count = 0, hasBody = false;
    for (let i = 0; i < WANTED_SLOTS; i++) {
      const id = shared[WANTED + i], sampled = (due >> i) & 1 ? table[id & (SLOTS - 1)] : null;
      const entry = sampled?.[0] === id ? sampled : awaited[i];
      if (entry === null || (entry !== sampled && isOpen(entry))) continue;
      awaited[i] = !describe(entry) && isOpen(entry) ? entry : null;
      // It was in flight when it was sampled.
      if (entry === sampled && !isOpen(entry)) count++;
    }
    for (let slot = 1; slot < table.length; slot++) {
      const entry = table[slot];
      // A pipelined response that never had its turn is not destroyed with its socket.
      if (entry === null || !isOpen(entry) || entry[3]?.destroyed) {
        table[slot] = null;
        continue;
      }
      count++;
      hasBody ||= entry[4] !== 'GET';
    }
    carrier.wantsPairs = hasBody;
    shared[IN_FLIGHT] = count;
  }

  // Each catches for itself: a shared wrapper would cost as much as their work. They can fail if the
  // stack is full, or if another publisher sends something else.
  /** @type {Record<string, (message: any) => void>} */
  const subscribers = {
    'http.server.request.start'(message) {
      try {
        const { request, response, socket } = message;
        start(request, response, socket, request.method, request.url, request.rawHeaders);
        if (shared[COUNTS_FIRST] !== 0 && socket.bytesWritten === 0) shared[FIRST]++;
      } catch {}
    },
    'http2.server.stream.start'(message) {
      try {
        const { stream, headers } = message;
        // The even streams are those that the server pushes.
        if (stream.id % 2) start(stream, stream, stream.session, headers[':method'], headers[':path'], ['traceparent', headers.traceparent]);
      } catch {}
    },
    'fastify.initialization'(message) {
      try {
        frameworks.addFastify(message.fastify);
      } catch {}
    },
  };

  // Node may hold a channel only weakly.
  const channels = Object.entries(subscribers).map(([name, subscriber]) => {
    const channel = getBuiltinModule('diagnostics_channel').channel(name);
    channel.subscribe(subscriber);
    return { channel, subscriber };
  });

  // A wrapper that the program has kept passes its calls straight on from here.
  return () => {
    for (const { channel, subscriber } of channels) channel.unsubscribe(subscriber);
    carrier.wantsPlain = carrier.wantsPairs = false;
    table.length = awaited.length = 0;
    shared.fill(0);
  };
};
