'use strict';
// hangs.cjs KIND [PLACE]: prints "ready", and then never gives its loop back.
// A comment "@KIND" marks each line that a stack may show as its innermost.
const { writeSync } = require('node:fs');
const { Worker, isMainThread } = require('node:worker_threads');

const [kind, place = 'timers'] = process.argv.slice(2);
const kept = { total: 0, last: null };

function spin() {
  let state = 1;

  while (state !== -1) kept.total = state = (state * 31 + 7) & 0xffff; // @spin
}

function mix(seed) {
  let state = seed | 0;

  for (let i = 0; i < (seed & 63) + 2000; i++) state = (state * 31 + i) & 0xffff; // @inlined
  return state;
}

const step = (seed) => mix(seed + 1) + 1;

function inlined() {
  for (let state = 1; state !== -1;) state = step(state);
}

function regex() {
  const nested = /^(a+)+$/;
  for (let i = 0; i < 100; i++) nested.test('aa');

  return nested.test(`${'a'.repeat(60)}!`); // @regex
}

const text = kind === 'json' && JSON.stringify(Array.from({ length: 50000 }, (_, id) => ({ id, name: `item ${id}` })));

function json() {
  JSON.parse('1');

  for (;;) kept.total = JSON.parse(text).length; // @json
}

function exec() {
  const { execSync } = require('node:child_process');

  execSync('read line', { stdio: 'inherit' }); // @exec
  process.exit();
}

async function awaits() {
  let count = 0;

  for (;;) await count++; // @awaits
}

function allocate() {
  const recent = new Array(20000).fill(null);

  for (let i = 0; ; i = (i + 1) % recent.length) recent[i] = { name: `item ${i}`, rows: new Array(50).fill(i) }; // @allocate
}

function ticks() {
  process.nextTick(ticks); // @ticks
}

function begin() {
  writeSync(1, 'ready\n');
  ({ spin, inlined, regex, json, exec, awaits, allocate, ticks })[kind]();
  kept.last = kind;
}

const places = {
  startup: begin,
  timers: () => setTimeout(begin, 1),
  check: () => setImmediate(begin),
  poll: () => require('node:fs').stat('/', begin),
  close: () => new MessageChannel().port1.on('close', begin).close(),
  tick: () => setTimeout(() => process.nextTick(begin), 1),
  microtask: () => setImmediate(() => queueMicrotask(begin)),
  worker: () => (isMainThread ? new Worker(__filename, { argv: [kind, 'worker'] }) : setTimeout(begin, 1)),
};
places[place]();
