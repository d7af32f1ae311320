'use strict';
// Loaded by the probe for `loopscope stress --into`: storms this process at set times.
//
// The times are on the system's monotonic clock, so a whole process tree shares one schedule and a
// process that starts late gets only what is left of it.
const fs = require('fs');
const path = require('path');
const timers = require('timers');

/** @typedef {{ firstMs: number, everyMs: number, times: number, log: string }} Schedule */
/** @typedef {import('./stress-storm.cjs').Storm & Schedule} Plan */

// These only start the program that the storms are meant for.
const LAUNCHERS = /^(npm|npx|pnpm|yarn|corepack)(-cli|-[\d.]+)?(\.[cm]?js)?$/;

// Node waits for queued pool jobs before it exits, and they cannot be cancelled.
const POOL_BACKLOG_MOST_NS = 500e6;

/** @type {typeof import('./stress-storm.cjs')} */
let storms;

const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

/**
 * Schedules storm number `index`, or a later one if its turn has passed.
 * @param {Plan} plan
 * @param {number} index
 */
function schedule(plan, index) {
  const next = Math.max(index, Math.floor((nowMs() - plan.firstMs) / plan.everyMs));
  if (next >= plan.times) return;
  timers.setTimeout(injectStorm, Math.max(plan.firstMs + next * plan.everyMs - nowMs(), 1), plan, next).unref();
}

/**
 * How many jobs may wait at once: in the pool, a short backlog, but enough to take every thread.
 * @param {Plan} plan
 */
function mostAtOnce({ kind, jobs, workNs }) {
  if (kind !== 'threadpool') return jobs;
  const threads = Math.max(parseInt(process.env.UV_THREADPOOL_SIZE || '4', 10) || 1, 1);
  return threads * Math.ceil(POOL_BACKLOG_MOST_NS / Math.max(workNs, 1e5));
}

/**
 * @param {Plan} plan
 * @param {number} index
 */
function injectStorm(plan, index) {
  try {
    const log = fs.openSync(plan.log, fs.constants.O_WRONLY | fs.constants.O_APPEND);
    fs.writeSync(log, '.');
    fs.closeSync(log);
  } catch (error) {
    // The log goes with the command, and a process that has outlived it must be left in peace.
    if (/** @type {NodeJS.ErrnoException} */ (error).code === 'ENOENT') return;
  }
  // An unreferenced immediate does not wake an idle loop.
  const waker = timers.setInterval(() => {}, 1).unref();
  const done = () => {
    timers.clearInterval(waker);
    schedule(plan, index + 1);
  };
  storms.startStorm(plan, done, mostAtOnce(plan));
}

const planText = process.env.LOOPSCOPE_STRESS;
const wanted = !LAUNCHERS.test(path.basename(process.argv[1] || ''));
if (planText && wanted) {
  storms = require('./stress-storm.cjs');
  schedule(JSON.parse(planText), 0);
}
