'use strict';
// The probe under sanitizers, in programs that are built with them, and under valgrind in Node.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');

const { build, libuvs, root, scratch, start, write } = require('../support.cjs');

/** Runs a command with only the probe of `tree` in it, and asserts that the probe recorded. */
async function probe(t, tree, launcher, command) {
  const spool = scratch(t);
  const variables = [`LOOPSCOPE_SPOOL=${spool}`, 'LOOPSCOPE_THRESHOLD=2ms', `LD_PRELOAD=${tree}/lib/loopscope/preload.so`];
  const [program, ...args] = [...launcher, 'env', ...variables, ...command];
  // The programs leave memory allocated and threads running on purpose.
  const env = { ASAN_OPTIONS: 'detect_leaks=0', TSAN_OPTIONS: 'die_after_fork=0 report_thread_leaks=0' };
  const result = await start(t, program, args, { env, timeout: 120000 }).exited;
  assert.ok(fs.readdirSync(spool).some((name) => name.endsWith('.loop')), result.stderr);
  return result;
}

const CASES = ['default', 'cpu', 'blocked', 'pool', 'cancelled', 'reused-request', 'crowd', 'many-loops', 'fork', 'nested'];
const LEGAL = ['exit', 'pthread-exit', 'longjmp', 'clock-in-handler', 'pool-start', 'open-loops'];
const runs = [
  ['libuv-fuzz', '200', 'nested', 'pool', 'jumps'],
  ...CASES.map((name) => ['libuv-cases', name]),
  ...LEGAL.map((name) => ['libuv-legal', name]),
];

for (const [sanitizers, folder] of [['ASan and UBSan', 'build-sanitized'], ['TSan', 'build-threads']]) {
  for (const [library, launcher] of libuvs()) {
    describe(`under ${sanitizers}, on ${library}`, { concurrency: 2 }, () => {
      for (const [program, ...args] of runs) {
        it(`${program} ${args.join(' ')}`, async (t) => {
          const tree = path.join(root, folder);
          const { status, stderr } = await probe(t, tree, launcher, [path.join(tree, 'tests/programs', program), ...args]);
          assert.doesNotMatch(stderr, /Sanitizer|runtime error/);
          assert.equal(status, args[0] === 'exit' ? 3 : 0, stderr);
        });
      }
    });
  }
}

it('valgrind finds nothing in Node that passes through the probe', async (t) => {
  const folder = scratch(t);
  const script = write(folder, 'app.cjs', `const { Worker, isMainThread } = require('node:worker_threads');
    setTimeout(async function work() {
      for (const end = Date.now() + 200; Date.now() < end; await null) JSON.parse('[' + '1,'.repeat(1e4) + '1]');
      process.nextTick(gc);
      await require('node:fs').promises.stat('.');
      if (isMainThread) new Worker(__filename).on('exit', () => console.log('done'));
    }, 1);`);
  const log = path.join(folder, 'valgrind.log');
  const valgrind = ['valgrind', '--fair-sched=yes', '--num-callers=6', '--fullpath-after=', '--error-limit=no', `--log-file=${log}`];
  const { stdout, stderr } = await probe(t, build, [], [...valgrind, process.execPath, '--expose-gc', script]);
  assert.equal(stdout, 'done\n', stderr);
  const errors = fs.readFileSync(log, 'utf8').split(/^==\d+== $/m);
  assert.match(errors.at(-1), /ERROR SUMMARY/);
  // V8 scans its own stack, which valgrind objects to, and one of our frames can lie far below that.
  const isOurs = (error) => /\bInvalid |Mismatched/.test(error) || /^.*\bat 0x.*(src\/(probe|v8|core)|preload\.so)/m.test(error);
  assert.deepEqual(errors.filter((error) => /src\/(probe|v8|core)|preload\.so/.test(error) && isOurs(error)), []);
});
