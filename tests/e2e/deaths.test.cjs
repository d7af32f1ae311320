'use strict';
// A process that dies of a signal is the report's first line, whoever its parent is.
const assert = require('node:assert/strict');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const { bin, json, loopscope, scratch, start, until, write } = require('../support.cjs');
const { sql } = require('./recording.cjs');
const { daemon } = require('./serving.cjs');

const node = process.execPath;
const { SIGKILL, SIGSEGV, SIGTERM } = os.constants.signals;
const [major, minor] = os.release().split('.').map(Number);
const kernelKeepsExits = major > 6 || (major === 6 && minor >= 15);

const WAITS = 'setTimeout(() => {}, 50000);';
const dies = (signal) => `setTimeout(() => process.kill(process.pid, '${signal}'), 20); ${WAITS}`;

/** Starts `loopscope run`, by default as on a kernel that tells only a process's parent how it ended. */
function begin(t, files, command, { flags = [], oldKernel = true } = {}) {
  const cwd = scratch(t);
  const db = path.join(cwd, 'run.db');
  for (const [name, text] of Object.entries(files)) write(cwd, name, text);
  const wrapper = oldKernel ? ['setarch', '--uname-2.6'] : [];
  const args = [...wrapper, bin, 'run', '--db', db, ...flags, '--', ...command];
  const child = start(t, 'sh', ['-c', 'ulimit -c 0; exec "$@"', 'sh', ...args], { cwd });
  async function finished() {
    const result = await child.exited;
    const text = loopscope(['report', '--db', db]).stdout;
    return { ...result, text, firstLine: text.split('\n')[0], report: json(db, 'report') };
  }
  return { db, finished };
}

/** Waits until `count` loops have been collected while they ran, and gives the first one's pid. */
async function collected(db, count = 1) {
  const running = () => JSON.parse(loopscope(['report', '--db', db, '--json']).stdout || '{}').loops ?? [];
  await until('the loops', () => running().length >= count);
  return running()[0].pid;
}

const loopOf = (report, service) => report.loops.find((loop) => loop.service === service);

test('the command comes first in the report, also at the end of the run', async (t) => {
  const { finished } = begin(t, { 'server.js': dies('SIGSEGV') }, [node, 'server.js']);
  const { signal, stderr, text, firstLine, report } = await finished();
  const [loop] = report.loops;
  assert.equal(signal, 'SIGSEGV');
  assert.equal(firstLine, `server.js (pid ${loop.pid}) died of SIGSEGV.`);
  assert.ok(stderr.includes(`\n${firstLine}\n\nnode server.js`), stderr);
  assert.doesNotMatch(text, /Healthy/);
  assert.equal(loop.exit_signal, SIGSEGV);
  assert.equal(report.verdict.status, 'unhealthy');
  assert.deepEqual(report.deaths, {
    text: firstLine,
    crashed: true,
    count: 1,
    processes: [{ name: 'server.js', pid: loop.pid, loop: loop.id, exit_signal: SIGSEGV, signal_name: 'SIGSEGV' }],
  });
});

test('a command that had no loop counts', async (t) => {
  const { firstLine } = await begin(t, {}, ['sh', '-c', 'kill -BUS $$']).finished();
  assert.equal(firstLine, 'sh died of SIGBUS.');
});

test('a crash on the way out counts', async (t) => {
  const files = { 'a.js': "process.on('exit', () => process.kill(process.pid, 'SIGSEGV'));" };
  const { firstLine, report } = await begin(t, files, [node, 'a.js']).finished();
  assert.equal(firstLine, `a.js (pid ${report.loops[0].pid}) died of SIGSEGV.`);
});

test('an exit with the status of a signal is no death', async (t) => {
  const files = { 'a.js': 'setTimeout(() => process.reallyExit(139), 300);' };
  const { report } = await begin(t, files, ['sh', '-c', '"$0" a.js; exit $?', node], { oldKernel: false }).finished();
  assert.deepEqual([report.deaths, report.loops[0].exit_signal], [null, null]);
});

test('an orphan counts', async (t) => {
  const files = { 'orphan.js': WAITS };
  const { db, finished } = begin(t, files, ['sh', '-c', '"$0" orphan.js &', node], { flags: ['--duration', '40s'] });
  const pid = await collected(db);
  process.kill(pid, 'SIGHUP');
  const { firstLine, report } = await finished();
  assert.equal(firstLine, `orphan.js (pid ${pid}) died of SIGHUP.`);
  assert.equal(report.deaths.crashed, false);
});

test("Node's children count, however short their lives, and a crash comes first", async (t) => {
  const files = {
    'parent.js': `const { fork } = require('node:child_process');
      for (let i = 0; i < 3; i++) fork('stopped.js');
      fork('fine.js').on('exit', () => fork('crashed.js'));`,
    'fine.js': '',
    'stopped.js': dies('SIGTERM'),
    'crashed.js': dies('SIGSEGV'),
  };
  const { status, text, report } = await begin(t, files, [node, 'parent.js']).finished();
  assert.equal(status, 0);
  assert.match(
    text.split('\n\n')[0].replace('\n', ' '),
    /^crashed\.js \(pid \d+\) died of SIGSEGV\. stopped\.js \(pid \d+\) and 2 others died of SIGTERM\.$/,
  );
  const signals = ['parent.js', 'fine.js', 'stopped.js', 'crashed.js'].map((name) => loopOf(report, name).exit_signal);
  assert.deepEqual(signals, [null, null, SIGTERM, SIGSEGV]);
});

for (const oldKernel of [false, true]) {
  test(`a shell's child has the signal that ${oldKernel ? 'an old' : 'this'} kernel tells, or none`, async (t) => {
    const files = { 'a.js': `new (require('node:worker_threads').Worker)('${WAITS}', { eval: true });` };
    const { db, finished } = begin(t, files, ['sh', '-c', '"$0" a.js; true', node], { oldKernel });
    const pid = await collected(db, 2);
    process.kill(pid, 'SIGSEGV');
    const { report } = await finished();
    const known = kernelKeepsExits && !oldKernel;
    assert.equal(report.loops.length, 2);
    for (const loop of report.loops) assert.deepEqual([loop.killed, loop.exit_signal], [true, known ? SIGSEGV : null]);
    assert.equal(report.deaths?.text, known ? `a.js (pid ${pid}) died of SIGSEGV.` : undefined);
  });
}

test('--duration ends a program without a word, and hides no earlier death', async (t) => {
  const files = { 'early.js': dies('SIGKILL'), 'late.js': WAITS };
  const command = ['sh', '-c', '("$0" early.js &); exec "$0" late.js', node];
  const { report } = await begin(t, files, command, { flags: ['--duration', '5s'] }).finished();
  const [early, late] = [loopOf(report, 'early.js'), loopOf(report, 'late.js')];
  assert.deepEqual([early.exit_signal, late.exit_signal], [SIGKILL, SIGTERM]);
  assert.equal(report.deaths.text, `early.js (pid ${early.pid}) died of SIGKILL.`);
});

test('a daemon learns of a death from the kernel, and an export keeps it', async (t) => {
  const server = await daemon(t);
  const program = server.exec('api', WAITS);
  await collected(server.db);
  program.kill('SIGKILL');
  await until('its end', () => {
    const [loop] = sql(server.db, 'SELECT end_ns, exit_signal FROM loops');
    return kernelKeepsExits ? loop.exit_signal : loop.end_ns;
  });
  const expected = kernelKeepsExits ? `api (pid ${program.pid}) died of SIGKILL.` : undefined;
  assert.equal((await server.get('/api/v1/report')).json().deaths?.text, expected);

  const copy = path.join(server.folder, 'copy.db');
  assert.equal(loopscope(['export', '--db', server.db, '--format', 'sqlite', '-o', copy]).status, 0);
  assert.equal(json(copy, 'report').deaths?.text, expected);
});
