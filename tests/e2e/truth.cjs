'use strict';
// Makes programs whose one fault is known by construction, and checks what is said about them.
const assert = require('node:assert/strict');

const { json, near, recordAsync, scratch, write } = require('../support.cjs');

// Each is the entry's name, Node's options, and any other files.
const ENTRIES = [
  ['app.cjs', []],
  ['app.mjs', []],
  ['app.cjs', ['--import', './agent.mjs'], { 'agent.mjs': 'export {};' }],
  ['app.mjs', ['--title=a --import b']],
  ['main.mjs', [], { 'main.mjs': "await import('./app.mjs');" }],
];

// Each calls `go` in that phase.
const PHASES = [
  ['timers', 'setTimeout(go, 20);'],
  ['check', 'setTimeout(() => setImmediate(go), 20);'],
  ['poll', "fs.stat('.', () => fs.stat('.', go));"],
  ['poll', `const server = net.createServer((socket) => { socket.end(); server.close(); go(); })
    .listen(0, '127.0.0.1', () => net.connect(server.address().port, '127.0.0.1').resume());`],
];

const SPIN = 'for (const end = Date.now() + MS; Date.now() < end;);';
const SLEEP = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, MS);';
const blocking = (queue, go) => [SPIN, SLEEP].map((work) => ({ kind: 'blocked-callback', queue, go, onCpu: work === SPIN, body: `${work}\n  done();` }));
const WORK = [
  ...blocking('callback', 'culprit()'),
  ...blocking('tick', 'process.nextTick(culprit)'),
  ...blocking('microtask', 'queueMicrotask(culprit)'),
  { kind: 'microtask-starvation', queue: 'microtask', go: 'culprit()', prefix: 'async ', body: 'for (const end = Date.now() + MS; Date.now() < end;) await null;\n  done();' },
  { kind: 'tick-starvation', queue: 'tick', go: 'culprit()', body: 'for (let i = 0; i < 500; i++) Date.now(); if (performance.now() - began < MS) process.nextTick(culprit); else done();' },
];

function generate(seed) {
  let state = seed;
  const below = (limit) => (state = Math.imul(state ^ (state >>> 15), 2246822507) + 3266489909 >>> 0, (state >>> 8) % limit);
  const pick = (list) => list[below(list.length)];
  below(2);
  const [entry, options, files = {}] = pick(ENTRIES);
  const [phase, schedule] = pick(PHASES);
  const work = pick(WORK);
  const isModule = entry.endsWith('.mjs');
  const source = `${isModule ? "import fs from 'node:fs'; import net from 'node:net';" : "const fs = require('node:fs'), net = require('node:net');"}
let began; const MS = ${250 + below(100)};
const done = () => { const ms = performance.now() - began; setImmediate(() => console.log(ms)); };
${work.prefix ?? ''}function culprit() {
  ${work.body}
}
function go() { began = performance.now(); ${work.go}; }
for (const end = Date.now() + ${pick([0, 120])}; Date.now() < end;);
${schedule}`;
  return { ...work, phase, line: 5, args: [...options, entry], files: { ...files, [isModule ? 'app.mjs' : 'app.cjs']: source } };
}

/** What must hold of any report, whatever the program did. */
function assertConsistent(db, report) {
  for (const loop of report.loops) {
    const phasesMs = Object.values(loop.phases).reduce((sum, phase) => sum + (phase?.total_ms ?? 0), 0);
    near(loop.wait_ms + phasesMs, loop.wall_ms, 0.01, 'wait and phases');
  }
  for (const { stall: id, note, loop } of report.findings.filter(({ stall }) => stall)) {
    const stall = json(db, 'stall', id);
    near(stall.own_ms + stall.suspended_ms, stall.duration_ms, 0.01, 'own and suspended time');
    assert.ok(stall.system_ms <= stall.cpu_ms && stall.cpu_ms + stall.blocked_ms <= stall.own_ms + 0.01, JSON.stringify(stall));
    if (!note) assert.ok(report.loops.find((each) => each.id === loop).lag.max_ms >= stall.duration_ms * 0.97);
  }
}

async function check(t, node, seed) {
  const truth = generate(seed);
  const cwd = scratch(t);
  for (const [name, text] of Object.entries(truth.files)) write(cwd, name, text);
  const { db, report, stdout, stderr } = await recordAsync(t, [node, ...truth.args], { cwd });
  const about = `seed ${seed}: ${truth.args} ${stderr} ${JSON.stringify(report.findings.map(({ stack, ...rest }) => ({ ...rest, top: stack[0] })))}`;
  const faults = report.findings.filter(({ note }) => !note);
  assert.equal(report.verdict.status, 'unhealthy', about);
  assert.deepEqual(faults.map(({ kind, phase, queue, culprit }) => [kind, phase, queue, culprit?.function, culprit?.line]),
    [[truth.kind, truth.phase, truth.queue, 'culprit', truth.line]], about);
  if ('onCpu' in truth) assert.equal(faults[0].on_cpu, truth.onCpu, about);
  near(faults[0].max_ms, Number(stdout), 40, `${about}: its length`);
  assertConsistent(db, report);
}

module.exports = { assertConsistent, check };
