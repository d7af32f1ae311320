#!/usr/bin/env node
'use strict';
// What the daemon costs with many real loops, how large its database grows, and what `run` adds to a
// program's start.
//   daemon.cjs [--seconds N] [--scale N] [collector] [size] [start]
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { parseArgs } = require('node:util');

const { bin, build, run, until } = require('../../tests/support.cjs');

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: 'string', default: '20' },
    scale: { type: 'string', multiple: true, default: ['1', '10'] },
  },
});
const helpers = path.join(build, 'tools', 'benchmarks');
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench-'));
const spools = fs.mkdtempSync('/dev/shm/loopscope-bench-');
process.on('exit', () => [scratch, spools].forEach((folder) => fs.rmSync(folder, { recursive: true, force: true })));

// The collector's cost depends on which histograms move, not on how far, so these workers move all
// of them without needing a core each.
const BUSY = `
  const { Worker } = require('worker_threads');
  const work = \`
    const spin = () => {
      for (const end = performance.now() + 0.002 * 100 ** Math.random(); performance.now() < end;);
    };
    setInterval(() => {
      process.nextTick(spin);
      queueMicrotask(spin);
      setImmediate(spin);
      require('fs').stat('/', spin);
    }, \${process.argv[1] / 2});\`;
  for (let i = 0; i < process.argv[1]; i++) new Worker(work, { eval: true });
  process.stdin.on('end', process.exit).resume();`;
const LOOPS_A_PROCESS = 100;

const count = (db, query) => Number(run('sqlite3', ['-cmd', '.timeout 10000', db, query]).stdout);
const show = (what, figure, target = '') =>
  console.log(`${what.padEnd(56)}${figure.padStart(20)}   ${target}`.trimEnd());

function usage(pid) {
  const field = (file, name) =>
    Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(fs.readFileSync(`/proc/${pid}/${file}`, 'utf8'))[1]);
  const cpuNs = parseInt(fs.readFileSync(`/proc/${pid}/schedstat`, 'utf8'), 10);
  return { at: performance.now(), cpuNs, peakKb: field('status', 'VmHWM'), written: field('io', 'wchar') };
}

async function measureFleet(loops, busy, wakeMs) {
  const spool = fs.mkdtempSync(path.join(spools, 'spool-'));
  const db = path.join(scratch, `${path.basename(spool)}.db`);
  const children = [];
  const launch = (...args) => children[children.push(spawn(bin, args, { stdio: ['pipe', 'ignore', 'ignore'] })) - 1];
  const exec = (service, ...command) =>
    launch('exec', '--spool', spool, '--service', service, '--threshold', '10s', '--', ...command);
  try {
    const daemon = launch('daemon', '--db', db, '--spool', spool, '--listen', '127.0.0.1:0');
    exec('busy', process.execPath, '-e', BUSY, busy);
    for (let left = loops - busy - 1; left > 0; left -= LOOPS_A_PROCESS) {
      exec(`idle-${left}`, path.join(helpers, 'sleepers'), Math.min(left, LOOPS_A_PROCESS), wakeMs);
    }
    await sleep(1000);
    await until(`${loops} loops`, () => count(db, 'SELECT count(*) FROM loops') === loops, 120000);
    await sleep(2000);
    const before = usage(daemon.pid);
    await sleep(options.seconds * 1000);
    const after = usage(daemon.pid);
    const ms = after.at - before.at;
    return {
      core: (after.cpuNs - before.cpuNs) / ms / 1e4,
      mb: after.peakKb * 1.024e-3,
      kbPerSecond: (after.written - before.written) / ms,
    };
  } finally {
    await Promise.all(children.map((child) => child.kill('SIGKILL') && once(child, 'exit')));
    fs.rmSync(spool, { recursive: true });
  }
}

const benchmarks = {
  async collector() {
    for (const scale of options.scale.map(Number)) {
      for (const [rest, wakeMs] of [
        ['asleep', 3600000],
        ['waking each second', 1000],
      ]) {
        const { core, mb, kbPerSecond } = await measureFleet(500 * scale, 20 * scale, wakeMs);
        const target = scale === 1 && rest === 'asleep' ? 'target 2% and 64 MB; ' : '';
        show(
          `${500 * scale} loops, ${20 * scale} busy, the rest ${rest}`,
          `${core.toFixed(2)}%, ${mb.toFixed(0)} MB`,
          `${target}writes ${kbPerSecond.toFixed(0)} KB/s`,
        );
      }
    }
  },

  size() {
    for (const loops of options.scale) {
      const db = path.join(scratch, `${loops}.db`);
      run(path.join(helpers, 'generate'), [db, 'daemon', loops, '35d', '0'], { timeout: 600000 });
      show(
        `35 days of ${loops} busy loop(s)`,
        `${(fs.statSync(db).size / 1e6).toFixed(1)} MB`,
        `target ${60 * loops} MB`,
      );
      fs.rmSync(db);
    }
  },

  start() {
    const time = (program, args) => {
      const began = performance.now();
      run(program, args);
      return performance.now() - began;
    };
    for (const [which, name] of [
      ['a new database', (i) => `new-${i}.db`],
      ['an existing one', () => 'old.db'],
    ]) {
      const added = Array.from(
        { length: 41 },
        (_, i) =>
          time(bin, ['run', '--db', path.join(scratch, name(i)), process.execPath, '-e', '0']) -
          time(process.execPath, ['-e', '0']),
      );
      show(
        `run -- node -e 0, over bare, into ${which}`,
        `${added.sort((a, b) => a - b)[20].toFixed(1)} ms`,
        'target 30 ms',
      );
    }
  },
};

(async () => {
  for (const name of positionals.length ? positionals : Object.keys(benchmarks)) await benchmarks[name]();
})();
