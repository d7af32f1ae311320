'use strict';
// Lag is what a client waited, blame goes by a stall's own time, and start-up hides no fault.
// LOOPSCOPE_TEST_PROGRAMS=500 tries that many generated programs on each Node.
const assert = require('node:assert/strict');
const net = require('node:net');
const path = require('node:path');
const { describe, it } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { bin, faults, json, loopscope, near, nodes, record, run, scratch, start, until, write } = require('../support.cjs');
const { serve } = require('./serving.cjs');
const { assertConsistent, check } = require('./truth.cjs');

const PROGRAMS = Number(process.env.LOOPSCOPE_TEST_PROGRAMS ?? 8);
const spin = (ms) => `for (const end = Date.now() + ${ms}; Date.now() < end;);`;

nodes().forEach(([version, node], index) => {
  describe(version, () => {
    for (let seed = index * PROGRAMS + 1; seed <= (index + 1) * PROGRAMS; seed++) {
      it(`generated program ${seed} has its kind, phase, line and length`, (t) => check(t, node, seed));
    }

    it('a module that is loaded late is start-up, until a client has connected', (t) => {
      const cwd = scratch(t);
      for (const name of ['first', 'second']) write(cwd, `${name}.cjs`, `(function ${name}() { ${spin(name === 'first' ? 400 : 150)} })();`);
      write(cwd, 'app.cjs', `const net = require('node:net');
        setTimeout(() => {
          require('./first.cjs');
          const server = net.createServer((socket) => { socket.end(); server.close(); require('./second.cjs'); });
          server.listen(0, '127.0.0.1', () => setTimeout(() => net.connect(server.address().port, '127.0.0.1').resume(), 20));
        }, 20);`);
      const { db, report } = record(t, [node, 'app.cjs'], { cwd });
      assert.deepEqual(faults(report).map(({ culprit, phase }) => [culprit.function, phase]), [['second', 'poll']]);
      assert.ok(report.findings.some(({ culprit, phase, note }) => culprit?.function === 'first' && phase === 'startup' && note));
      const [{ lag, phases }] = report.loops;
      assert.ok(lag.max_ms < 350 && phases.timers.total_ms < 350 && phases.startup.total_ms > 399, JSON.stringify(report.loops));
      assert.equal(loopscope(['check', '--db', db, '-b', 'callback.max<350ms', '-b', 'timers.max<350ms']).status, 0);
      assertConsistent(db, report);
    });

    it("a cluster's worker has clients too", (t) => {
      const cwd = scratch(t);
      write(cwd, 'late.cjs', `(function late() { ${spin(150)} })();`);
      write(cwd, 'app.cjs', `const cluster = require('node:cluster'), net = require('node:net');
        if (cluster.isPrimary) cluster.fork().on('listening', ({ port }) => net.connect(port, '127.0.0.1').resume().on('close', () => cluster.disconnect()));
        else net.createServer((socket) => { require('./late.cjs'); socket.end(); }).listen(0, '127.0.0.1');`);
      assert.deepEqual(faults(record(t, [node, 'app.cjs'], { cwd }).report).map(({ culprit }) => culprit.function), ['late']);
    });

    it('code that resumes between two runs of the loop is a fault and lag, and the way out is neither', (t) => {
      const script = write(scratch(t), 'app.cjs', `function warmUp() { ${spin(200)} }
        process.on('exit', function leave() { ${spin(400)} });
        require('node:fs').stat('.', async () => {
          await WebAssembly.instantiate(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
          setTimeout(() => {}, 10);
          warmUp();
        });`);
      const { report } = record(t, [node, script]);
      assert.deepEqual(faults(report).map(({ culprit }) => culprit.function), ['warmUp']);
      near(report.total.lag.max_ms, faults(report)[0].max_ms, 20, 'the longest lag');
    });
  });
});

it("lag is an outside client's wait while the server is held for most of the time, in /metrics too", async (t) => {
  const folder = scratch(t);
  const db = path.join(folder, 'run.db');
  const script = write(folder, 'app.cjs', `const timer = setInterval(() => { ${spin(2)} }, 3);
    const server = require('node:net').createServer({ noDelay: true }, (socket) => socket.on('end', () => process.exit()).pipe(socket));
    server.listen(0, '127.0.0.1', () => console.log(process.pid, server.address().port));`);
  const child = start(t, bin, ['run', '--db', db, '--quiet', process.execPath, script]);
  const [pid, port] = (await until('the server', () => child.output.stdout)).split(' ').map(Number);
  const sent = [];
  const waits = [];
  const socket = net.connect({ port, host: '127.0.0.1', noDelay: true });
  socket.on('data', (bytes) => waits.push(...sent.splice(0, bytes.length).map((ms) => performance.now() - ms)));
  const timer = setInterval(() => { sent.push(performance.now()); socket.write('.'); }, 3);
  for (let i = 0; i < 15; i++) {
    process.kill(pid, 'SIGSTOP');
    await sleep(160);
    process.kill(pid, 'SIGCONT');
    await sleep(40);
  }
  clearInterval(timer);
  socket.end();
  await child.exited;

  const p90 = waits.sort((a, b) => a - b)[Math.floor(waits.length * 0.9)];
  const report = json(db, 'report');
  near(report.total.lag.p90_ms, p90, p90 * 0.1, 'lag p90');
  assert.deepEqual(faults(report), []);
  const metrics = (await (await serve(t, db)).get('/metrics')).text;
  const below = (limit) => Number(metrics.match(new RegExp(`^loopscope_lag_seconds_bucket{.*le="${limit}"} (\\S+)`, 'm'))[1]);
  assert.ok(1 - below('0.1') / below('\\+Inf') > 0.15, metrics.match(/^loopscope_lag_seconds_bucket.*/gm).join('\n'));
});

describe('beside three competitors on one CPU', () => {
  const cpu = run('taskset', ['-pc', String(process.pid)]).stdout.match(/: (\d+)/)[1];
  function contend(t, ms) {
    for (let i = 0; i < 3; i++) start(t, 'taskset', ['-c', cpu, 'sh', '-c', 'while :; do :; done'], { timeout: 30000 });
    // The program's own clock: the CPU time of its main thread.
    const script = write(scratch(t), 'app.cjs', `const used = () => require('node:fs').readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0] / 1e6;
      used();
      setTimeout(function work() { for (const end = used() + ${ms}; used() < end;) for (let i = 0; i < 1e5; i++); }, 300);`);
    const result = record(t, ['taskset', '-c', cpu, process.execPath, script]);
    return { ...result, status: loopscope(['check', '--db', result.db, '-b', 'stalls<1']).status };
  }

  it('25 ms of work is no stall, though it is lag', (t) => {
    const { report, status } = contend(t, 25);
    assert.equal(status, 0, JSON.stringify(report.findings));
    assert.ok(report.total.lag.max_ms > 50);
  });

  it('100 ms of work is one, with its own time and its culprit', (t) => {
    const { db, report, status } = contend(t, 100);
    assert.equal(status, 1);
    const stall = json(db, 'stall', faults(report)[0].stall);
    near(stall.own_ms, 105, 25, 'its own time');
    assert.ok(stall.duration_ms > 250 && stall.system_ms >= 0);
    assert.match(stall.explanation, /waited .* for a CPU/);
    assert.match(JSON.stringify(stall.stack), /"work"/);
    assertConsistent(db, report);
  });
});

it("a stall's own time is whole, whenever the watchdog first sees it", (t) => {
  const script = write(scratch(t), 'app.cjs', `const waited = () => require('node:fs').readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[1] / 1e6;
    const own = [];
    (function next() {
      if (own.length === 8) return console.log(JSON.stringify(own));
      setTimeout(() => {
        const [start, before] = [performance.now(), waited()];
        if (own.length % 2) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100); else ${spin(100)}
        own.push(performance.now() - start - (waited() - before));
        next();
      }, 20 + own.length * 3);
    })();`);
  const { db, stdout } = record(t, [process.execPath, script]);
  const stalls = json(db, 'stall', '--order', 'oldest').stalls.filter(({ phase, duration_ms: ms }) => phase === 'timers' && ms > 98);
  const errors = JSON.parse(stdout).map((ms, i) => Math.abs(stalls[i].own_ms - ms)).sort((a, b) => a - b);
  assert.ok(errors[5] < 3, String(errors));
});

it('--sample-hz gives early and late code their true shares', (t) => {
  const script = write(scratch(t), 'app.cjs', `let x = 0, first = 0, all = 0;
    function validate() { for (const end = performance.now() + 4; performance.now() < end;) for (let i = 0; i < 2000; i++) x += Math.sqrt(i); }
    function render() { for (const end = performance.now() + 6; performance.now() < end;) for (let i = 0; i < 2000; i++) x += Math.sqrt(i); }
    const until = Date.now() + 4000;
    setTimeout(function onRequest() {
      const start = performance.now();
      validate(); first += performance.now() - start;
      render(); all += performance.now() - start;
      if (Date.now() < until) setTimeout(onRequest, 3 + Math.random() * 5); else console.log(first / all);
    }, 10);`);
  const { db, stdout } = record(t, [process.execPath, script], { flags: ['--sample-hz', '200'] });
  const lines = loopscope(['export', '--db', db, '--format', 'folded']).stdout.split('\n');
  const weight = (name) => lines.filter((line) => line.includes(name)).reduce((sum, line) => sum + Number(line.split(' ').pop()), 0);
  near(weight('validate') / (weight('validate') + weight('render')), Number(stdout), 0.08, "validate's share");
});

it("a line is not given its function's whole share", (t) => {
  const script = write(scratch(t), 'app.cjs', `setTimeout(function handler() {\n${`${spin(150)}\n`.repeat(3)}}, 20);`);
  const [, line, whole] = faults(record(t, [process.execPath, script]).report)[0].evidence.match(/^(\d+)% of samples on this line, (\d+)%/);
  assert.ok(line < 60 && whole > 90);
});
