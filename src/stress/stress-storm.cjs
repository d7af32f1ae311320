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
 * @param {number} mostAtOnce More jobs than this come in waves, each once the one before has ended.
 */
function startStorm({ kind, chain, jobs, workNs }, done, mostAtOnce = jobs) {
  const pooled = kind === 'threadpool';
  const queue = pooled ? poolQueue(workNs / 1e6) : queues[kind];
  const spinMs = pooled ? 0 : workNs / 1e6;
  let queued = 0;
  let finished = 0;

  function stressJob() {
    if (spinMs) for (const end = performance.now() + spinMs; performance.now() < end; );
    if (++finished === jobs) done();
    else if (finished < queued) return;
    // A pool job keeps Node alive, so waves of them must have gaps in which it can exit.
    else if (pooled) queues.timers(queueWave, queued);
    else queueWave();
  }

  function queueWave() {
    const end = Math.min(queued + (chain ? 1 : mostAtOnce), jobs);
    while (queued < end) queue(stressJob, ++queued);
  }

  queueWave();
}

module.exports = { startStorm };
