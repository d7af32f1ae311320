#!/usr/bin/env node
'use strict';
// Times each export on a small and a large recording. Memory should not grow with the size.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { bin, loopscope, run, write } = require('../../tests/support.cjs');

const FORMATS = ['trace', 'pprof', 'folded', 'hgrm', 'csv', 'sqlite'];
const TARGET_MB = 32;
const SIZES = { small: { seconds: 0.3, perMs: 1 }, large: { seconds: 15, perMs: 60 } };

// Turns the loop at a steady rate, and now and then stalls under a stack that it has not used before.
const PROGRAM = `
  const [seconds, perMs] = process.argv.slice(2).map(Number);
  const spin = (ms) => { for (const end = performance.now() + ms; performance.now() < end;); };
  const callers = Array.from({ length: 200 }, (_, i) => new Function('next', 'return (function caller' + i + '() { next(); })()'));
  const descend = (depth) => (depth ? callers[Math.floor(Math.random() * 200)](() => descend(depth - 1)) : spin(2));
  const stalls = setInterval(() => { for (let i = 0; i < 6; i++) descend(8); }, 40);
  (function turn() {
    spin(1 / perMs);
    process.nextTick(() => Promise.resolve().then(() => {}));
    if (process.uptime() < seconds) setImmediate(turn);
    else clearInterval(stalls);
  })();`;

function measure(db, format, output) {
  fs.rmSync(output, { force: true });
  const started = process.hrtime.bigint();
  const { status, stderr } = run('time', ['-f', '%U %S %M', bin, 'export', '--db', db, '-f', format, '-o', output]);
  if (status !== 0) throw new Error(stderr);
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
  for (const [size, { seconds, perMs }] of Object.entries(SIZES)) {
    const db = path.join(folder, `${size}.db`);
    const flags = ['--db', db, '--quiet', '--trace', '--threshold', '10ms', '--sample-hz', '500'];
    const { status, stderr } = loopscope(['run', ...flags, '--', process.execPath, program, `${seconds}`, `${perMs}`]);
    if (status !== 0) throw new Error(stderr);
    console.log(`${size} recording, ${(fs.statSync(db).size / 1e6).toFixed(1)} MB`);
    console.table(Object.fromEntries(FORMATS.map((format) => [format, measure(db, format, path.join(folder, 'out'))])));
  }
} finally {
  fs.rmSync(folder, { recursive: true, force: true });
}
