'use strict';
// The storms of `loopscope stress`, on Node. None of their timers or immediates keeps it alive.
const { performance } = require('node:perf_hooks');
const timers = require('node:timers');

/** @typedef {{ kind: string, chain: boolean, jobs: number, workNs: number }} Storm */
/** @typedef {(job: () => void, index: number) => unknown} Queue */

const settled = Promise.resolve();

/** @type {Record<string, Queue>} */
const queues = {
  microtask: (job) => settled.then(job),
  tick: (job) => process.nextTick(job),
  mixed: (job, index) => queues[index % 2 ? 'tick' : 'microtask'](job, index),
  timers: (job) => timers.setTimeout(job, 0).unref(),
  immediate: (job) => timers.setImmediate(job).unref(),
  blocking: (job, index) => queues.timers(job, index),
};

let roundsPerMs = 0;

/**
 * Node has no pool job that just takes a given time, so this one derives a key of that cost.
 * @param {number} workMs
 * @returns {Queue}
 */
function poolQueue(workMs) {
  const { pbkdf2, pbkdf2Sync } = require('node:crypto');
  const sampleRounds = 2000;
  for (let samples = roundsPerMs ? 0 : 4; samples > 0; samples--) {
    const start = performance.now();
    pbkdf2Sync('stress', 'salt', sampleRounds, 32, 'sha256');
    roundsPerMs = Math.max(roundsPerMs, sampleRounds / (performance.now() - start));
  }
  return (job) => pbkdf2('stress', 'salt', Math.ceil(workMs * roundsPerMs) || 1, 32, 'sha256', job);
}

/**
 * Queues the storm's jobs, and calls `done` from the last.
 * @param {Storm} storm
 * @param {() => void} done
 */
function startStorm({ kind, chain, jobs, workNs }, done) {
  const pooled = kind === 'threadpool';
  const queue = pooled ? poolQueue(workNs / 1e6) : queues[kind];
  const spinMs = pooled ? 0 : workNs / 1e6;
  /** @type {Queue} A pool job keeps Node alive, so a chain of them must have gaps in which it can exit. */
  const queueNext = pooled ? (job, index) => queues.timers(() => queue(job, index), index) : queue;
  let queued = 0;
  let finished = 0;

  function stressJob() {
    if (spinMs) for (const end = performance.now() + spinMs; performance.now() < end; );
    if (++finished === jobs) done();
    else if (queued < jobs) queueNext(stressJob, ++queued);
  }

  while (queued < (chain ? 1 : jobs)) queue(stressJob, ++queued);
}

module.exports = { startStorm };
