'use strict';
// Seeded random schedules: trees of jobs, in which a job that runs queues its children in order.
//
// A schedule is a list of { kind, value, pause, parent }, with the root first. `value` is a timer's
// delay or the index of the job to cancel. An interval runs twice and queues its children once.
//
// Whether a timer is due yet, or the pool has finished, is a race with the clock. Such jobs are
// not left out: the job that queues one ends by blocking for `pause` ms, which decides the race.

const KINDS = ['entry', 'tick', 'microtask', 'promise', 'immediate', 'timeout', 'interval', 'io', 'cancel'];
const MOST_JOBS = 40;
// Chromium delays timers that are nested more deeply by 4 ms, which would be a race again.
const MOST_DEPTH = 4;
// After a few delayed tasks in a row Chromium lets an undelayed one go first. Its own tasks count
// towards that, so with more timers than this the same schedule gives different orders.
const MOST_DELAYED_IN_BROWSER = 2;

function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return (below) => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) % below;
  };
}

const repeat = (weights) => Object.entries(weights).flatMap(([kind, weight]) => Array(weight).fill(kind));
const MENUS = {
  node: repeat({ tick: 6, microtask: 3, promise: 3, immediate: 5, timeout: 5, interval: 1, io: 1, cancel: 2 }),
  browser: repeat({ microtask: 4, promise: 4, immediate: 6, timeout: 6, cancel: 2 }),
};

/** `runtime` is 'node' or 'browser'. With `entry`, the root is the entry script. */
function schedule(seed, runtime, entry) {
  const random = generator(seed);
  const pick = (items) => items[random(items.length)];
  const browser = runtime === 'browser';
  const delays = browser ? pick([[0], [0, 0, 1]]) : pick([[0], [0, 1], [0, 1, 3]]);
  const pause = Math.max(...delays, 1) + 1;
  const jobs = [];
  const cancellable = [];
  const add = (kind, parent, fields) => jobs.push({ kind, value: 0, pause: 0, parent, ...fields }) - 1;

  function grow(kind, parent, depth, inTimersPhase) {
    const timer = kind === 'timeout' || kind === 'interval';
    const mayDelay = !browser || jobs.filter((job) => job.value > 0).length < MOST_DELAYED_IN_BROWSER;
    const index = add(kind, parent, { value: timer && mayDelay ? pick(delays) : 0 });
    if (kind === 'cancel') return index;
    if (parent >= 0 && (timer || (kind === 'immediate' && !browser))) cancellable.push(index);
    if (timer || kind === 'immediate' || kind === 'io') inTimersPhase = timer && !browser;

    let races = kind === 'interval';
    const children = depth < MOST_DEPTH ? random(4) + (depth ? 0 : 2) : 0;
    for (let made = 0; made < children && jobs.length < MOST_JOBS; made++) {
      const childKind = pick(MENUS[runtime]);
      if (childKind === 'io' && inTimersPhase) continue;
      const child = jobs[grow(childKind, index, depth + 1, inTimersPhase)];
      races ||= browser ? child.value > 0 : ['timeout', 'interval', 'io'].includes(childKind);
    }
    // Node sets its libuv timer when the timers phase ends, so only a later pause makes it due.
    if (races && inTimersPhase) add('immediate', index, { pause });
    else if (races) jobs[index].pause = pause;
    return index;
  }

  grow(entry ? 'entry' : pick(browser ? ['immediate', 'timeout'] : ['immediate', 'timeout', 'io']), -1, 0, false);
  for (const job of jobs) if (job.kind === 'cancel') job.value = cancellable.length ? pick(cancellable) : 0;
  return jobs;
}

/** The form that play.c reads. */
function asNumbers(schedules) {
  const numbers = (job) => [KINDS.indexOf(job.kind), job.value, job.pause, job.parent];
  return schedules.map((jobs) => `${jobs.length} ${jobs.flatMap(numbers).join(' ')}\n`).join('');
}

module.exports = { schedule, asNumbers };
