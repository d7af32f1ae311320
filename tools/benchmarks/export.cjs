#!/usr/bin/env node
'use strict';
// Times each export on a small recording, a large one and a daemon's day. Memory should not grow with the size.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { bin, build, run, write } = require('../../tests/support.cjs');

const FORMATS = ['trace', 'pprof', 'folded', 'hgrm', 'csv', 'sqlite'];
const TARGET_MB = 32;

// Turns the loop at a steady rate, and now and then stalls under a stack that it has not used before.
const PROGRAM = `
  const [seconds, perMs] = process.argv.slice(2).map(Number);
  const spin = (ms) => { for (const end = performance.now() + ms; performance.now() < end;); };
  const caller = (_, i) => new Function('next', 'return (function caller' + i + '() { next(); })()');
  const callers = Array.from({ length: 200 }, caller);
  const descend = (depth) => (depth ? callers[Math.floor(Math.random() * 200)](() => descend(depth - 1)) : spin(2));
  const stalls = setInterval(() => { for (let i = 0; i < 6; i++) descend(8); }, 40);
  (function turn() {
    spin(1 / perMs);
    process.nextTick(() => Promise.resolve().then(() => {}));
    if (process.uptime() < seconds) setImmediate(turn);
    else clearInterval(stalls);
  })();`;

function must(program, args) {
  const { status, stderr } = run(program, args, { timeout: 600000 });
  if (status !== 0) throw new Error(stderr);
  return stderr;
}

function measure(selection, format, output) {
  fs.rmSync(output, { force: true });
  const started = process.hrtime.bigint();
  const stderr = must('time', ['-f', '%U %S %M', bin, 'export', ...selection, '-f', format, '-o', output]);
  const [user, system, kilobytes] = stderr.trim().split('\n').at(-1).split(' ').map(Number);
  return {
    'wall ms': Math.round(Number(process.hrtime.bigint() - started) / 1e6),
    'CPU ms': Math.round((user + system) * 1000),
    'output kB': Math.ceil(fs.statSync(output).size / 1000),
    'peak MB': Math.round(kilobytes / 1024),
    'target MB': TARGET_MB,
  };
}

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench-'));
try {
  const program = write(folder, 'program.cjs', PROGRAM);
  const flags = ['--quiet', '--trace', '--threshold', '10ms', '--sample-hz', '500'];
  const record = (...args) => (db) =>
    must(bin, ['run', '--db', db, ...flags, '--', process.execPath, program, ...args]);
  const generate = (db) => must(path.join(build, 'tools/benchmarks/generate'), [db, 'daemon', '100', '24h', '20000']);
  const cases = [
    ['a run of 0.3 s', record('0.3', '1'), []],
    ['a traced run of 15 s', record('15', '60'), []],
    ['a day of 100 loops', generate, ['--since', '24h']],
  ];
  for (const [i, [name, make, window]] of cases.entries()) {
    const db = path.join(folder, `${i}.db`);
    make(db);
    console.log(`${name}, ${(fs.statSync(db).size / 1e6).toFixed(1)} MB`);
    const row = (format) => [format, measure(['--db', db, ...window], format, path.join(folder, 'out'))];
    console.table(Object.fromEntries(FORMATS.map(row)));
  }
} finally {
  fs.rmSync(folder, { recursive: true, force: true });
}
