'use strict';
// libloopscope as its users meet it: the shared library, the example, and what gets recorded.
const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { buffer } = require('node:stream/consumers');
const { test } = require('node:test');

const { bin, build, json, near, record, root, run, scratch, start, until, write } = require('../support.cjs');
const { currentLibuv } = require('./order/libuv.cjs');

const hosted = path.join(build, 'tests/e2e/hosted');

/** Adds up the "name milliseconds" lines that hosted.c prints. */
function truthOf(stdout) {
  const truth = {};
  for (const [name, ms] of stdout.trim().split('\n').map((line) => line.split(' '))) {
    truth[name] = (truth[name] ?? 0) + Number(ms);
  }
  return truth;
}

test('the library exports what its header declares, with versions, and nothing else', () => {
  const header = fs.readFileSync(path.join(root, 'src/loop/loopscope.h'), 'utf8');
  const declared = [...header.matchAll(/^LS_API [^(]*?(\w+)\(/gm)].map((match) => `${match[1]}@@LOOPSCOPE_0.1`);
  const { stdout } = run('nm', ['-D', '--defined-only', '-j', path.join(build, '.libs/libloopscope.so')]);
  assert.deepEqual(stdout.trim().split('\n').sort(), ['LOOPSCOPE_0.1', ...declared].sort());
});

test("the manual's first program builds through pkg-config and prints what the manual shows", (t) => {
  const manual = fs.readFileSync(path.join(root, 'docs/library.md'), 'utf8');
  const folder = scratch(t);
  const source = write(folder, 'first.c', /```c\n(.*?)```/s.exec(manual)[1]);
  const libdir = path.join(build, '.libs');
  const places = [`--define-variable=libdir=${libdir}`, `--define-variable=includedir=${root}/src/loop`];
  const flags = run('pkg-config', [...places, '--cflags', '--libs', path.join(build, 'loopscope.pc')]).stdout;
  const compiled = run('cc', ['-std=c99', '-Wall', '-Wpedantic', '-Werror', source, ...flags.trim().split(/\s+/)], {
    cwd: folder,
  });
  assert.equal(compiled.status, 0, compiled.stderr);

  // With nowhere to record, it runs just the same, and in silence.
  const result = run(path.join(folder, 'a.out'), [], { env: { LD_LIBRARY_PATH: libdir, LOOPSCOPE_SPOOL: source } });
  assert.equal(result.stdout + result.stderr, /\$ \.\/first\n(.*?)\$/s.exec(manual)[1]);
});

test('the unit tests also pass on a current libuv', (t) => {
  const env = currentLibuv(t);
  const programs = ['guard', 'order', 'tasks'].map((name) => path.join(build, `tests/unit/test-loop-${name}`));
  if (!env || !programs.every(fs.existsSync)) return t.skip('needs Node 26 and `make check`');
  for (const program of programs) {
    const result = run(program, [], { env });
    assert.equal(result.status, 0, result.stdout + result.stderr);
  }
});

test('the time of each queue is booked to its phase, on either libuv', (t) => {
  for (const env of [{}, currentLibuv(t)].filter(Boolean)) {
    const { stdout, report } = record(t, [hosted, 'phases'], { env });
    assert.equal(report.loops.length, 1);
    const truth = Object.entries(truthOf(stdout));
    assert.equal(truth.length, 8 * 3);
    for (const [name, ms] of truth) {
      const [phase, queue] = name.split('.');
      const booked = report.loops[0].phases[phase][queue];
      // The truth leaves out printing and start-up, where the process may also lose its CPU.
      assert.ok(booked > ms - 0.1 && booked < ms + (phase === 'startup' ? 100 : 9), `${name}: ${booked}, not ${ms}`);
    }
  }
});

test('ten microtasks of 10 ms lengthen their macrotask by 100 ms, and are reported so', (t) => {
  const { stdout, report, db } = record(t, [hosted, 'ten']);
  const { drain } = truthOf(stdout);
  assert.ok(drain >= 100);
  near(json(db, 'hist', 'callback').max_ms, drain, drain / 10, 'the macrotask');
  near(json(db, 'hist', 'microtask').max_ms, drain, drain / 10, 'the drain');

  const [finding] = report.findings;
  assert.deepEqual([finding.kind, finding.phase, finding.jobs], ['microtask-starvation', 'timers', 10]);
  assert.deepEqual(
    finding.stack.slice(-2).map((frame) => frame.function),
    ['validate <row>', 'leave_ten_microtasks'],
  );
});

test('the echo server echoes to quick and slow clients, is recorded, and stops cleanly', async (t) => {
  const db = path.join(scratch(t), 'echo.db');
  const server = start(t, bin, ['run', '--db', db, '--', path.join(build, 'tools/examples/echo-server'), '0']);
  const [, port] = await until('the port', () => /:(\d+)\n/.exec(server.output.stdout));

  // The largest is more than the kernel buffers, so the server's writes have to wait.
  const exchanges = [1, 100000, 16 << 20].map(async (size) => {
    const message = randomBytes(size);
    const socket = net.connect(Number(port), '127.0.0.1');
    socket.end(message);
    await new Promise((resolve) => setTimeout(resolve, 100));
    assert.ok(message.equals(await buffer(socket)));
  });
  await Promise.all(exchanges);

  const idle = net.connect(Number(port), '127.0.0.1');
  idle.write('x');
  await once(idle, 'data');
  server.kill('SIGTERM');
  await once(idle, 'close');
  assert.equal((await server.exited).status, 0);
  const [loop] = json(db, 'report').loops;
  assert.match(loop.runtime, /^libloopscope /);
  assert.ok(loop.phases.poll.microtask_ms > 0);
});
