'use strict';
// libloopscope runs random nested schedules in the order that the real runtimes do.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { build, nodeVersion, scratch, start, write } = require('../support.cjs');
const { currentLibuv } = require('./order/libuv.cjs');
const { play } = require('./order/play.cjs');
const { asNumbers, schedule } = require('./order/schedules.cjs');

const COUNT = 1000;
// The players mostly sleep, so several run at once. Each begins with a real entry script.
const BATCH = 100;
// A busy machine makes a few schedules differ. More than this, or the same one often, is a fault.
const MOST_DIFFERING = COUNT / 25;
const MOST_REPLAYS = 10;

/** A player takes schedules and gives their traces. This one is a process for each batch. */
function processPlayer(t, [program, ...args], serialize, env) {
  const folder = scratch(t);
  let files = 0;
  return async (schedules) => {
    const file = write(folder, `${files++}`, serialize(schedules));
    const result = await start(t, program, [...args, file], { env: { UV_THREADPOOL_SIZE: '1', ...env } }).exited;
    assert.equal(result.status, 0, result.stderr);
    return result.stdout.trimEnd().split('\n');
  };
}

const nodePlayer = (t, node) => processPlayer(t, [node, path.join(__dirname, 'order/play.cjs')], JSON.stringify);

/** The library on the system's libuv and on a current one, whose timers come after poll. */
function ourPlayers(t, policy) {
  const libuv = currentLibuv(t);
  const player = (mode, env) =>
    processPlayer(t, [path.join(build, 'tests/e2e/order/play'), policy, mode], asNumbers, env);
  const recorded = { LOOPSCOPE_SPOOL: scratch(t) };
  const unrecorded = { LOOPSCOPE_SPOOL: path.join(scratch(t), 'missing') };
  return {
    run: player('run', recorded),
    'step by step, unrecorded': player('step', unrecorded),
    ...(libuv && {
      'run on a current libuv': player('run', { ...recorded, ...libuv }),
      'step by step on a current libuv': player('step', { ...recorded, ...libuv }),
    }),
  };
}

/** An entry script can only come first in a batch. */
async function playAll(player, schedules) {
  const batches = [];
  for (const jobs of schedules) {
    if (jobs[0].kind === 'entry' || !batches.length) batches.push([]);
    batches.at(-1).push(jobs);
  }
  const traces = (await Promise.all(batches.map(player))).flat();
  assert.equal(traces.length, schedules.length);
  return traces;
}

/**
 * No schedule is left out. A process that loses its CPU for longer than a pause can still lose a
 * race with the clock, so the few that differ are played again on both sides.
 */
async function prove(t, runtime, policy, real) {
  const schedules = Array.from({ length: COUNT }, (_, seed) => schedule(seed, runtime, seed % BATCH === 0));
  const expected = await playAll(real, schedules);
  assert.ok(new Set(expected).size > COUNT * 0.8, 'the schedules are varied');

  const players = Object.entries(ourPlayers(t, policy));
  const results = await Promise.all(players.map(([, ours]) => playAll(ours, schedules)));
  for (const [index, [name, ours]] of players.entries()) {
    const actual = results[index];
    const differing = () => [...schedules.keys()].filter((seed) => actual[seed] !== expected[seed]);
    t.diagnostic(`${name}: ${differing().length} of ${COUNT} replayed`);
    assert.ok(differing().length <= MOST_DIFFERING, `${name}: seeds ${differing()} differ`);
    for (let round = 0; round < MOST_REPLAYS && differing().length; round++) {
      const seeds = differing();
      const again = seeds.map((seed) => schedules[seed]);
      (await playAll(real, again)).forEach((trace, i) => (expected[seeds[i]] = trace));
      (await playAll(ours, again)).forEach((trace, i) => (actual[seeds[i]] = trace));
    }
    for (const seed of differing()) {
      const jobs = schedules[seed].map((job, i) => `${i}: ${job.kind} ${job.value} from ${job.parent}`);
      assert.equal(actual[seed], expected[seed], `${name}, seed ${seed}\n${jobs.join('\n')}`);
    }
  }
}

test('the node policy orders as a current Node', (t) =>
  prove(t, 'node', 'node', nodePlayer(t, nodeVersion(26) ?? process.execPath)));

test('the node-legacy policy orders as Node 10', { skip: !nodeVersion(10) && 'needs Node 10' }, (t) =>
  prove(t, 'node', 'node-legacy', nodePlayer(t, nodeVersion(10))));

const executablePath = process.env.PATH.split(':')
  .map((folder) => path.join(folder, 'chromium'))
  .find(fs.existsSync);

/** Runs in the page. A message to the same window is the browser's nearest thing to an immediate. */
function pageHost() {
  const waiting = [];
  globalThis.onmessage = () => waiting.shift()();
  return {
    immediate(job) {
      waiting.push(job);
      globalThis.postMessage(0, '*');
    },
    block(ms) {
      for (const end = performance.now() + ms; performance.now() < end; );
    },
  };
}

test('the browser policy orders as Chromium', { skip: !executablePath && 'needs Chromium' }, async (t) => {
  const browser = await require('playwright-core').chromium.launch({
    executablePath,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
  t.after(() => browser.close());
  const page = await browser.newPage();
  let turn = Promise.resolve();
  const script = (schedules) => `new Promise((done) => (${play})(${JSON.stringify(schedules)}, (${pageHost})(), done))`;
  await prove(t, 'browser', 'browser', (schedules) => (turn = turn.then(() => page.evaluate(script(schedules)))));
});
