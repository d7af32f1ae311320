'use strict';
// Makes programs whose faults are known by construction, and checks what is said about them.
const assert = require('node:assert/strict');

const { json, near, recordAsync, scratch, write } = require('../support.cjs');
const { competitors, cpuLimit } = require('./crowding.cjs');

// Each is the entry's name, Node's options, and any other files.
const ENTRIES = [
  ['app.cjs', []],
  ['app.mjs', []],
  ['app.cjs', ['--import', './agent.mjs'], { 'agent.mjs': 'export {};' }],
  ['app.mjs', ['--title=a --import b']],
  ['main.mjs', [], { 'main.mjs': "await import('./app.mjs');" }],
];

// Each calls `go` in that phase. Those with no delay share an iteration with the work before them, where they can.
const PHASES = [
  ['timers', 'setTimeout(go, 20);'],
  ['timers', 'setTimeout(go);'],
  ['check', 'setImmediate(go);'],
  ['check', 'setTimeout(() => setImmediate(go), 20);'],
  ['poll', "fs.stat('.', go);"],
  ['poll', "const server = net.createServer((socket) => { go(); setTimeout(() => { socket.end(); server.close(); }); })" +
    ".listen(0, '127.0.0.1', () => net.connect(server.address().port, '127.0.0.1').resume());"],
];

const SPIN = 'for (const end = Date.now() + MS; Date.now() < end;);';
const SLEEP = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, MS);';
const blocking = (queue, go) => [SPIN, SLEEP].map((work) => ({ kind: 'blocked-callback', queue, go, onCpu: work === SPIN, body: `${work}\n  done();` }));
const WORK = [
  ...blocking('callback', 'culprit()'),
  ...blocking('tick', 'process.nextTick(culprit)'),
  ...blocking('microtask', 'queueMicrotask(culprit)'),
  { kind: 'microtask-starvation', queue: 'microtask', go: 'culprit()', prefix: 'async ', body: 'for (const end = Date.now() + MS; Date.now() < end;) await null;\n  done();' },
  { kind: 'tick-starvation', queue: 'tick', go: 'culprit()', body: 'for (let i = 0; i < 500; i++) Date.now(); if (performance.now() - began < MS) process.nextTick(culprit); else\n  done();' },
];

// Each leaves the program about half of a CPU, or all of it.
const CROWDS = [() => [], () => [], (t) => competitors(t, 1), (t) => cpuLimit(t, 0.5) ?? competitors(t, 1)];

/** Each cause takes six lines, and is started by the one before, or together with it. */
function generate(seed) {
  let state = seed;
  const below = (limit) => (state = Math.imul(state ^ (state >>> 15), 2246822507) + 3266489909 >>> 0, (state >>> 8) % limit);
  const pick = (list) => list[below(list.length)];
  below(2);
  const [entry, options, files = {}] = pick(ENTRIES);
  const crowd = below(CROWDS.length);
  const together = below(3) === 0;
  const count = 1 + below(3);
  const causes = Array.from({ length: count }, (_, i) => {
    const [phase, schedule] = pick(PHASES);
    const work = pick(WORK);
    const text = `${work.prefix ?? ''}function culprit() {
  ${work.body}
}
function go() { began = performance.now(); ${work.go}; } function start() { ${schedule} }
function done() { const since = began; ${together || i + 1 === count ? '' : `start${i + 1}();`} lengths[${i}] = performance.now() - since; }`;
    const source = text.replace(/\b(culprit|go|start|done)\b/g, `$1${i}`).replaceAll('MS', (crowd < 2 ? 90 : 220) + below(100));
    return { ...work, phase, name: `culprit${i}`, line: 3 + 6 * i, source };
  });
  const isModule = entry.endsWith('.mjs');
  const source = `${isModule ? "import fs from 'node:fs'; import net from 'node:net';" : "const fs = require('node:fs'), net = require('node:net');"} let began = performance.now(); const lengths = [];
${causes.map((cause) => cause.source).join('\n')}
process.on('exit', () => fs.writeSync(1, JSON.stringify(lengths)));
for (const end = Date.now() + ${pick([0, 120])}; Date.now() < end;);
setTimeout(() => { ${causes.slice(0, together ? count : 1).map((_, i) => `start${i}();`).join(' ')} }, 20);`;
  return { causes, crowd: CROWDS[crowd], args: [...options, entry], files: { ...files, [isModule ? 'app.mjs' : 'app.cjs']: source } };
}

/** What must hold of any report, whatever the program did. */
function assertConsistent(db, report) {
  for (const loop of report.loops) {
    const phasesMs = Object.values(loop.phases).reduce((sum, phase) => sum + (phase?.total_ms ?? 0), 0);
    near(loop.wait_ms + phasesMs, loop.wall_ms, 0.01, 'wait and phases');
  }
  for (const { stall: id, note, loop, phase, max_ms: ms } of report.findings.filter(({ stall }) => stall)) {
    const stall = json(db, 'stall', id);
    const about = JSON.stringify({ ...stall, flame: null, iterations: null, stack: null });
    for (const each of [stall, ...stall.causes]) near(each.own_ms + each.suspended_ms, each.duration_ms, 0.01, 'own and suspended time');
    assert.ok(stall.system_ms <= stall.cpu_ms && stall.cpu_ms + stall.blocked_ms <= stall.own_ms + 0.01, about);
    assert.ok(stall.causes.reduce((sum, cause) => sum + cause.duration_ms, 0) <= stall.duration_ms + 0.01, about);
    assert.ok(ms <= stall.duration_ms + 0.01 && stall.longest.gc_ms <= stall.duration_ms, about);
    if (note) continue;
    assert.ok(report.loops.find((each) => each.id === loop).lag.max_ms >= stall.duration_ms * 0.97, about);
    assert.ok(report.total.phases[phase].max_ms >= ms * 0.97 && report.verdict.status === 'unhealthy', about);
  }
}

// V8 may add a long pause of its own.
const isPlanned = ({ note, kind }) => !note && kind !== 'gc';

async function check(t, node, seed) {
  const truth = generate(seed);
  const cwd = scratch(t);
  for (const [name, text] of Object.entries(truth.files)) write(cwd, name, text);
  const { db, report, stdout, stderr } = await recordAsync(t, [...truth.crowd(t), node, ...truth.args], { cwd });
  const found = json(db, 'stall').stalls.flatMap(({ causes }) => causes).filter(isPlanned)
    .sort((a, b) => String(a.culprit?.function).localeCompare(b.culprit?.function));
  const about = `seed ${seed}: ${truth.args} ${stderr} ${JSON.stringify(found)}`;
  assert.equal(report.verdict.status, 'unhealthy', about);
  assert.deepEqual(found.map(({ kind, phase, queue, culprit }) => [kind, phase, queue, culprit?.function, culprit?.line]),
    truth.causes.map(({ kind, phase, queue, name, line }) => [kind, phase, queue, name, line]), about);
  assert.equal(report.findings.filter(isPlanned).length, truth.causes.length, about);
  JSON.parse(stdout).forEach((ms, i) => {
    if ('onCpu' in truth.causes[i]) assert.equal(found[i].on_cpu, truth.causes[i].onCpu, about);
    // A limit can hold the thread for 50 ms just outside the program's own two readings.
    near(found[i].duration_ms, ms, 15 + Math.min(found[i].suspended_ms, 55), `${about}: length ${i}`);
  });
  assertConsistent(db, report);
}

module.exports = { assertConsistent, check };
