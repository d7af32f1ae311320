'use strict';
// A program, its collector or both in a time namespace: instants and durations are as outside one.
const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { bin, faults, json, near, run, scratch } = require('../support.cjs');
const { BLOCK } = require('./recording.cjs');

const PROGRAM = `${BLOCK}
setTimeout(function slow() {
  const [start, before] = [Date.now(), performance.now()];
  block(300);
  console.log(JSON.stringify({ start, ms: performance.now() - before }));
  setTimeout(() => {}, 1200);
}, 50);`;

const AHEAD = 10 * 24 * 3600;
const A_CENTURY_AHEAD = 100 * 365 * 24 * 3600;
// No clock may be negative.
const BEHIND = -Math.floor(Number(process.hrtime.bigint()) / 1e9);

const within = (seconds) =>
  seconds === undefined ? [] : ['unshare', '--map-root-user', '--time', `--monotonic=${seconds}`, '--fork'];

const CASES = {
  'a program whose clock is ahead': { program: AHEAD },
  'a program whose clock is a century ahead': { program: A_CENTURY_AHEAD },
  'a program whose clock is behind': { program: BEHIND },
  'a program that shares the namespace of its collector': { collector: AHEAD },
  "a program on the host's clock, under a collector that is not": { collector: AHEAD, program: 0 },
  'a program that is ahead, under a collector that is behind': { collector: BEHIND, program: AHEAD },
};

for (const [name, { collector, program }] of Object.entries(CASES)) {
  test(`${name} is measured right`, (t) => {
    const db = path.join(scratch(t), 'run.db');
    const [command, ...args] = [
      ...[...within(collector), bin, 'run', '--db', db, '--quiet', '--'],
      ...[...within(program), process.execPath, '-e', PROGRAM],
    ];
    const started = Date.now();
    const result = run(command, args);
    const ended = Date.now();
    assert.equal(result.status, 0, result.stderr);

    const truth = JSON.parse(result.stdout);
    const report = json(db, 'report');
    assert.deepEqual(report.drops, {});
    const [loop] = report.loops;
    assert.ok(started <= loop.start_ms && loop.start_ms <= truth.start, `it started at ${loop.start_ms}`);
    assert.ok(truth.start + 1400 <= loop.end_ms && loop.end_ms <= ended + 1, `it ended at ${loop.end_ms}`);
    near(loop.wall_ms, loop.end_ms - loop.start_ms, 1, 'its time');

    const finding = faults(report).find(({ culprit }) => culprit?.function === 'block');
    const stall = json(db, 'stall', `${finding.stall}`);
    const stallEnd = stall.start_ms + stall.duration_ms + stall.suspended_ms;
    assert.ok(loop.start_ms <= stall.start_ms && stall.start_ms <= truth.start + 2, `it stalled at ${stall.start_ms}`);
    assert.ok(truth.start + truth.ms - 2 <= stallEnd && stallEnd <= loop.end_ms, `it came back at ${stallEnd}`);
    assert.ok(stall.iterations.some(({ stalled }) => stalled));
  });
}
