// Built into the probe, and evaluated once on each of Node's threads. It has no `require`, and may
// be called before Node has finished setting `process` up. The build joins it with the scripts that
// it is given as `modules`.

/** @typedef {{ requests: typeof import('./requests.cjs'), frameworks: typeof import('./frameworks.cjs') }} Modules */

/**
 * @typedef {object} Probe
 * @property {(script: string) => ArrayBuffer | undefined} start
 * @property {() => void} ticksBegin
 * @property {() => void} waitBegins
 * @property {() => void} waitEnds
 * @property {boolean} wraps Whether nextTick and Atomics.wait may be wrapped.
 * @property {import('./requests.cjs').RequestProbe} [requests] Unless they are switched off.
 */

module.exports = (/** @type {Modules} */ modules) => {
  'use strict';
  const process = /** @type {NodeJS.Process & { _preload_modules?: string[], moduleLoadList: string[] }} */ (
    globalThis.process
  );
  const isWorker = !('_debugProcess' in process);

  /** @returns {string} The entry script's path. With --eval, argv[1] is an argument and may be a secret. */
  function entryScript() {
    const script = process.argv[1];
    return '_eval' in process || !script || script[0] !== '/' ? '' : script;
  }

  /** @type {(() => void)[]} What undoes the installation. They also hold what must not be collected. */
  let undoes = [];

  /**
   * Puts a wrapper in a function's place. If the program wraps that in turn, ours has to stay.
   * @type {import('./requests.cjs').Replace}
   */
  function replace(owner, name, wrapper) {
    const original = owner[name];
    // The program may have been first, and have marked its own wrapper.
    for (const key of Reflect.ownKeys(original)) {
      if (!(key in wrapper)) Reflect.defineProperty(wrapper, key, Reflect.getOwnPropertyDescriptor(original, key) ?? {});
    }
    Reflect.set(owner, name, wrapper);
    undoes[undoes.length] = () => owner[name] === wrapper && Reflect.set(owner, name, original);
  }

  /**
   * Counts ticks, and puts a marker at the head of each run of them.
   * @param {Probe} probe
   * @param {Float64Array} ticks How many have been queued, and at which count to queue a marker.
   * @param {import('./requests.cjs').Carrier} carrier
   */
  function wrapNextTick({ ticksBegin }, ticks, carrier) {
    const original = process.nextTick;
    const { apply } = Reflect;
    // Node's own needs no receiver, and is called faster without.
    const queue = `${original}`.includes('setHasTickScheduled') ? original : original.bind(process);
    replace(process, 'nextTick', /** @this {unknown} @param {Function} callback */ function nextTick(callback) {
      if (ticks[0]++ === ticks[1]) queue(ticksBegin);
      if (arguments.length === 1) {
        if (carrier.wantsPlain && typeof callback === 'function') return carrier.plain(queue, callback);
      } else if (arguments.length === 3 && carrier.wantsPairs && typeof callback === 'function') {
        return carrier.pair(queue, callback, arguments[1], arguments[2]);
      }
      return apply(original, this, arguments);
    });
  }

  /**
   * A pool's worker idles in Atomics.wait, so there it is wait and not work.
   * @param {Probe} probe
   */
  function wrapAtomicsWait({ waitBegins, waitEnds }) {
    const original = Atomics.wait.bind(Atomics);
    const wrapper = {
      /** @type {(array: any, index: number, value: any, timeout?: number) => any} */
      wait(array, index, value, timeout) {
        waitBegins();
        try {
          return original(array, index, value, timeout);
        } finally {
          waitEnds();
        }
      },
    };
    replace(Atomics, 'wait', wrapper.wait);
  }

  /**
   * Has `callback` called whenever a property of `process` is read.
   * @param {'env' | 'argv'} name
   * @param {() => void} callback
   * @returns {() => void} Makes it a plain property again.
   */
  function onRead(name, callback) {
    let value = process[name];
    const get = () => (callback(), value);
    Object.defineProperty(process, name, { get, set(newValue) { value = newValue; } });
    return () => Object.defineProperty(process, name, { value, writable: true });
  }

  /**
   * For `loopscope stress --into`. Where a module cannot be loaded from here, it joins those of
   * --require, which must not fail.
   * @param {string} file
   */
  function loadStress(file) {
    const restricted = /--experimental-(policy|permission)/.test(`${process.env.NODE_OPTIONS} ${process.execArgv}`);
    if (!process.getBuiltinModule) return restricted || process._preload_modules?.push(file);
    return Promise.resolve().then(() => process.getBuiltinModule('module').createRequire(file)(file)).catch(() => {});
  }

  /** @type {(() => void) | undefined} */
  let stopWatching;
  let isDecided = false;

  /**
   * The probe's self-test looks for this function's name on the stack.
   * @param {Probe} probe
   */
  function install(probe) {
    isDecided = true;
    try {
      stopWatching?.();
      // The thread on which Node runs module hooks only ever serves a loop that is waiting for it,
      // and is recorded as that loop's time.
      if (isWorker && process.moduleLoadList.includes('NativeModule internal/modules/esm/worker')) return;
      const ticks = probe.start(entryScript());
      const carrier = { wantsPlain: false, wantsPairs: false, plain() {}, pair() {} };
      if (ticks && probe.wraps) wrapNextTick(probe, new Float64Array(ticks), carrier);
      if (ticks && probe.wraps && isWorker) wrapAtomicsWait(probe);
      const stop = ticks && probe.requests && modules.requests(probe.requests, modules.frameworks(), carrier, replace);
      if (stop) undoes[undoes.length] = stop;
      if (!isWorker && process.env.LOOPSCOPE_STRESS_SCRIPT) loadStress(process.env.LOOPSCOPE_STRESS_SCRIPT);
    } catch {
      // Node's own start-up is below us.
    }
  }

  /**
   * The main thread's script is known once Node has parsed its options, and the next thing that
   * Node does is read a variable. A worker learns what it is in its second turn, from a message, and
   * reads `argv` only if it is the program's own. If neither happens, the next microtask will do.
   * @param {Probe} probe
   * @param {number} turn Counts the callbacks that the thread has begun.
   * @param {boolean} inMicrotask
   * @returns {boolean} False to be called again later.
   */
  function offer(probe, turn, inMicrotask) {
    const ownTurn = isWorker ? 2 : 1;
    if (isDecided || turn < ownTurn) return isDecided;
    if (turn > ownTurn || inMicrotask) install(probe);
    else stopWatching ??= onRead(isWorker ? 'argv' : 'env', () => '_preload_modules' in process && install(probe));
    return isDecided;
  }

  offer.leave = () => {
    const all = undoes;
    undoes = [];
    isDecided = false;
    for (let i = 0; i < all.length; i++) all[i]();
  };
  return offer;
};
