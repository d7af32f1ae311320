'use strict';
// Loads the probe into a Node process, before its entry script: node --require loopscope/register.
// NODE_OPTIONS carries this file to every child, whatever its version, so it keeps to syntax that
// Node 10 can parse, never throws and never prints.

const OLDEST_NODE = 18;

/**
 * @typedef {object} Probe
 * @property {(script: string, ownFile: string, entryIsPending: () => boolean, evaluations: number)
 *   => ArrayBuffer | undefined} start
 * @property {() => void} ticksBegin
 * @property {() => void} waitBegins
 * @property {() => void} waitEnds
 * @property {boolean} isMainThread
 */

/**
 * Tells the collector why this process is not recorded.
 * @param {string} reason
 */
function leaveNote(reason) {
  const spool = process.env.LOOPSCOPE_SPOOL;
  if (!spool) return;
  try {
    const fs = require('fs');
    const name = `${spool}/${process.pid}-${process.hrtime()[1]}`;
    const program = require('path').basename(process.execPath);
    fs.writeFileSync(`${name}.tmp`, `${process.pid}\n${program}\n${reason.split('\n')[0]}\n`, { flag: 'wx', mode: 0o440 });
    fs.renameSync(`${name}.tmp`, `${name}.note`);
  } catch {
    // There is nowhere else to say it.
  }
}

/** @returns {string | undefined} Why the probe cannot work in this runtime, if it cannot. */
function obstacle() {
  const { versions } = process;
  const other = ['electron', 'bun', 'deno', 'nw'].find((name) => versions[name]);
  if (other) return `it is ${other}, not Node`;
  if (parseInt(versions.node, 10) < OLDEST_NODE) return `Node ${versions.node} is older than ${OLDEST_NODE}`;
  return undefined;
}

/** @returns {string} The entry script's path. With --eval, argv[1] is an argument and may be a secret. */
function entryScript() {
  const script = process.argv[1];
  return '_eval' in process || !script || script[0] !== '/' ? '' : script;
}

/** @returns {boolean} Whether Node's first drain comes before the entry script, an ES module. */
function entryIsPending() {
  if (process.mainModule || '_eval' in process) return false;
  if (process.execArgv.some((option) => /^(--test|--watch|--check|-c)$/.test(option))) return false;
  return /^(\/|data:|file:)/.test(process.argv[1] || '');
}

/** @returns {number} How many graphs of ES modules Node evaluates up to and including the entry's. */
function evaluations() {
  const options = `${process.env.NODE_OPTIONS} ${process.execArgv.join(' ')}`;
  const imports = options.match(/--import[= ]\S+/g) || [];
  // If this file is one of the imports, it and those before it are evaluated already.
  const own = imports.findIndex((option) => option.includes('loopscope/register'));
  return imports.length - own;
}

/**
 * Counts ticks, and puts a marker at the head of each run of them.
 * @param {Probe} probe
 * @param {Float64Array} ticks How many have been queued, and at which count to queue a marker.
 */
function wrapNextTick({ ticksBegin }, ticks) {
  const original = process.nextTick;
  // eslint-disable-next-line no-unused-vars -- The parameter keeps the function's length.
  process.nextTick = function nextTick(callback) {
    if (ticks[0]++ === ticks[1]) original(ticksBegin);
    // @ts-expect-error -- Passing `arguments` on is what V8 optimises best.
    return original.apply(this, arguments);
  };
}

/**
 * A pool's worker idles in Atomics.wait, so there it is wait and not work.
 * @param {Probe} probe
 */
function wrapAtomicsWait({ waitBegins, waitEnds }) {
  const original = Atomics.wait;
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
  Reflect.set(Atomics, 'wait', wrapper.wait);
}

/** The probe's self-test looks for this function's name on the stack. */
function install() {
  const addon = { exports: /** @type {Probe} */ ({}) };
  process.dlopen(addon, `${__dirname}/probe.node`);
  const probe = addon.exports;
  if (!probe.start) return;
  // The thread on which Node runs module hooks has no parent port. It only ever serves a loop that
  // is waiting for it, and is recorded as that loop's time.
  if (!probe.isMainThread && !require('worker_threads').parentPort) return;

  const ticks = probe.start(entryScript(), __filename, entryIsPending, evaluations());
  if (!ticks) return;
  wrapNextTick(probe, new Float64Array(ticks));
  if (!probe.isMainThread) wrapAtomicsWait(probe);
}

try {
  const reason = obstacle();
  if (reason) leaveNote(reason);
  else install();
  delete require.cache[__filename];
} catch (error) {
  leaveNote(`the probe could not be loaded: ${/** @type {Error} */ (error).message}`);
}
