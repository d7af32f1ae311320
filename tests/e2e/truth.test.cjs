'use strict';
// Lag is what a client waited, blame goes by a stall's own time, and start-up hides no fault.
// LOOPSCOPE_TEST_PROGRAMS=500 tries that many generated programs on each Node, and LOOPSCOPE_TEST_GATES=50
// that many runs of each gate.
const assert = require('node:assert/strict');
const net = require('node:net');
const path = require('node:path');
const { describe, it } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { bin, faults, json, loopscope, near, nodes, record, scratch, start, until, write } = require('../support.cjs');
const { allowedCpus, competitors, cpuLimit } = require('./crowding.cjs');
const { serve } = require('./serving.cjs');
const { assertConsistent, check } = require('./truth.cjs');

const PROGRAMS = Number(process.env.LOOPSCOPE_TEST_PROGRAMS ?? 8);
const GATES = Number(process.env.LOOPSCOPE_TEST_GATES ?? 1);
const spin = (ms) => `for (const end = Date.now() + ${ms}; Date.now() < end;);`;

/** Sends a byte every few ms without waiting for the echo. `end` gives the quantiles of the waits. */
function pinger(port) {
  const sent = [];
  const waits = [];
  const socket = net.connect({ port, host: '127.0.0.1', noDelay: true });
  socket.on('data', (bytes) => waits.push(...sent.splice(0, bytes.length).map((ms) => performance.now() - ms)));
  const timer = setInterval(() => { sent.push(performance.now()); socket.write('.'); }, 3);
  return {
    end() {
      clearInterval(timer);
      socket.end();
      const sorted = [...waits].sort((a, b) => a - b);
      return (q) => sorted[Math.floor(sorted.length * q)];
    },
  };
}

function arrivalsOver(metrics, seconds) {
  const upTo = (limit) => Number(metrics.match(new RegExp(`^loopscope_lag_seconds_bucket{.*le="${limit}"} (\\S+)`, 'm'))[1]);
  return upTo('\\+Inf') - upTo(seconds);
}

nodes().forEach(([version, node], index) => {
  describe(version, () => {
    for (let seed = index * PROGRAMS + 1; seed <= (index + 1) * PROGRAMS; seed++) {
      it(`generated program ${seed} has the kind, phase, line and length of each cause`, (t) => check(t, node, seed));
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

    it("a native call at an ES module's top level is start-up", (t) => {
      const script = write(scratch(t), 'app.mjs', `import { pbkdf2Sync } from 'node:crypto';
        setTimeout(() => {}, 20);
        pbkdf2Sync('a', 'b', 600000, 32, 'sha1');`);
      const { findings } = record(t, [node, script]).report;
      assert.deepEqual(new Set(findings.filter(({ kind }) => kind !== 'suspended').map(({ title }) => title)), new Set(['Slow start-up']));
    });

    it('a slow callback in the iteration that loads a module is a fault, and the loading is not', (t) => {
      const cwd = scratch(t);
      write(cwd, 'big.cjs', `(function load() { ${spin(200)} })();`);
      write(cwd, 'app.cjs', `function work() { ${spin(100)} }
        setTimeout(() => { setImmediate(() => require('./big.cjs')); setImmediate(work); }, 20);`);
      const { report } = record(t, [node, 'app.cjs'], { cwd });
      assert.deepEqual(report.findings.filter(({ note }) => !note).map(({ culprit }) => culprit.function), ['work']);
    });

    it('a stall is one stall, however many causes it has, and the last of them may never end', (t) => {
      const script = write(scratch(t), 'app.cjs', `function parse() { ${spin(150)} }
        async function walk() { for (const end = Date.now() + 150; Date.now() < end;) await null; }
        function crumb() { ${spin(2)} }
        function hang() { for (;;); }
        setTimeout(() => {
          setImmediate(() => { parse(); walk(); });
          setImmediate(process.argv[2] ? hang : () => {});
          for (let i = 0; i < 100; i++) setImmediate(crumb);
        }, 20);`);
      const said = ({ kind, culprit, ended }) => [kind, culprit.function, ended];
      const first = [['blocked-callback', 'parse', true], ['microtask-starvation', 'walk', true]];
      const { db, report } = record(t, [node, script]);
      const [stall] = json(db, 'stall', '--kind', 'microtask-starvation').stalls;
      assert.deepEqual(stall.causes.map(said), [...first, ['callback-flood', 'crumb', true]]);
      assert.deepEqual([report.total.stalls, report.total.findings], [1, 3]);
      const { budgets } = JSON.parse(loopscope(['check', '--db', db, '--json', '-b', 'stalls<1', '-b', 'stalls.max<1ms']).stdout);
      assert.deepEqual(budgets.map(({ value }) => value), [1, stall.own_ms]);
      assert.match(loopscope(['stall', String(stall.id), '--db', db]).stdout, /^(?=.*parse)(?=.*walk)(?=.*crumb).*Also: /s);
      assertConsistent(db, report);

      const copy = path.join(scratch(t), 'copy.db');
      loopscope(['export', '--db', db, '--format', 'sqlite', '-o', copy]);
      assert.deepEqual(json(copy, 'report').findings, report.findings);

      const hung = record(t, [node, script, 'hang'], { flags: ['--duration', '1500ms'] });
      assert.deepEqual(json(hung.db, 'stall').stalls[0].causes.map(said), [...first, ['blocked-callback', 'hang', false]]);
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
  const client = pinger(port);
  await keepStopping(pid, 15, 200);
  const p90 = client.end()(0.9);
  await child.exited;

  const report = json(db, 'report');
  near(report.total.lag.p90_ms, p90, p90 * 0.1, 'lag p90');
  assert.deepEqual(faults(report), []);
  const metrics = (await (await serve(t, db)).get('/metrics')).text;
  const observedUs = Number(metrics.match(/^loopscope_lag_seconds_count\S* (\S+)/m)[1]);
  near(observedUs / 1000, report.total.wait_ms + report.total.busy_ms, report.total.wall_ms * 0.05, 'the time observed');
  assert.ok(arrivalsOver(metrics, '0.1') / observedUs > 0.15, metrics.match(/^loopscope_lag_seconds_bucket.*/gm).join('\n'));
});

const LOADS = {
  'its timers': `setInterval(() => burn(3), 5);`,
  'long callbacks': `setInterval(() => burn(30), 200);`,
  'its thread pool, while its loop only waits': `(function hash() { crypto.pbkdf2('a', 'b', 20000, 32, 'sha1', hash); })();`,
};

/** Stops a process for four fifths of the time. */
async function keepStopping(pid, times, periodMs = 100) {
  while (times--) {
    process.kill(pid, 'SIGSTOP');
    await sleep(periodMs * 0.8);
    process.kill(pid, 'SIGCONT');
    await sleep(periodMs * 0.2);
  }
}

// Stops stand in for a limit where no control group can be made. They are timed only to within a look of the watchdog's.
[...Object.entries(LOADS), ['stops, while its loop only waits']].forEach(([name, load], i) => {
  it(`lag is a client's wait when a server is left 20% of the time by ${load ? `a CPU limit and ${name}` : name}`, async (t) => {
    const limit = load && cpuLimit(t, 0.2);
    const folder = scratch(t);
    const db = path.join(folder, 'run.db');
    const entry = write(folder, i % 2 ? 'app.mjs' : 'app.cjs', `Promise.all([import('node:net'), import('node:crypto')]).then(([net, crypto]) => {
      const burn = (ms) => { for (const end = performance.now() + ms; performance.now() < end;); };
      const server = net.createServer({ noDelay: true }, (socket) => { socket.on('end', () => process.exit()).pipe(socket); ${load ?? ''} });
      server.listen(0, '127.0.0.1', () => console.log(process.pid, server.address().port));
    });`);
    const child = start(t, bin, ['run', '--db', db, '--quiet', '--', ...(limit ?? []), process.execPath, entry]);
    const [pid, port] = (await until('the server', () => child.output.stdout)).split(' ').map(Number);
    const client = pinger(port);
    await (limit ? sleep(5000) : keepStopping(pid, 40));
    const quantile = client.end();
    await child.exited;
    const { lag } = json(db, 'report').total;
    t.diagnostic(`p90 ${lag.p90_ms} against ${quantile(0.9)}, p99 ${lag.p99_ms} against ${quantile(0.99)}`);
    for (const q of [90, 99]) near(lag[`p${q}_ms`], quantile(q / 100), quantile(q / 100) * 0.1 + (limit ? 0 : 12), `lag p${q}`);
  });
});

it('/metrics has no lag for modules that are loaded late, and all of it for an early fault', async (t) => {
  const cwd = scratch(t);
  write(cwd, 'big.cjs', spin(700));
  write(cwd, 'app.cjs', `setTimeout(() => { require('./big.cjs'); setTimeout(function work() { ${spin(200)} }, 20); }, 20);`);
  const { db, report } = record(t, [process.execPath, 'app.cjs'], { cwd });
  const metrics = (await (await serve(t, db)).get('/metrics')).text;
  near(arrivalsOver(metrics, '0.1') / 1000, report.total.lag.max_ms - 100, 15, 'the time with over 100 ms of lag');
});

// The program's own clock is the CPU time of its main thread.
function worker(t, ms, times = 1) {
  return write(scratch(t), 'app.cjs', `const used = () => require('node:fs').readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0] / 1e6;
    used();
    let left = ${times};
    setTimeout(function work() { for (const end = used() + ${ms}; used() < end;) for (let i = 0; i < 1e5; i++); if (--left) setTimeout(work, 50); }, 300);`);
}
const gate = (db) => loopscope(['check', '--db', db, '-b', 'stalls<1']).status;

it('beside four competitors, a gate on stalls passes 25 ms of work and fails 100 ms', (t) => {
  const crowd = competitors(t, 4, allowedCpus());
  const statuses = (ms) => Array.from({ length: GATES }, () => gate(record(t, [...crowd, process.execPath, worker(t, ms)]).db));
  assert.deepEqual([statuses(25), statuses(100)], [Array(GATES).fill(0), Array(GATES).fill(1)]);
});

describe('beside three competitors on one CPU', () => {
  it('25 ms of work is lag but no stall, and the same as on a quiet machine', (t) => {
    const script = worker(t, 25, 8);
    const { db, report: quiet } = record(t, [process.execPath, script]);
    loopscope(['run', '--db', db, '--quiet', '--', ...competitors(t, 3), process.execPath, script]);
    const { total, findings } = json(db, 'report');
    assert.equal(gate(db), 0, JSON.stringify(findings));
    assert.ok(total.lag.max_ms > 50);
    near(total.busy_ms - total.suspended_ms, quiet.total.busy_ms - quiet.total.suspended_ms, 40, 'own time');
    const diff = json(db, 'diff', '1', '2');
    assert.deepEqual([...diff.findings, ...diff.figures].filter(({ change }) => change !== 'same'), []);
  });

  it('100 ms of work is a stall, with its own time and its culprit', (t) => {
    const { db, report } = record(t, [...competitors(t, 3), process.execPath, worker(t, 100)]);
    assert.equal(gate(db), 1);
    const stall = json(db, 'stall', faults(report)[0].stall);
    near(stall.own_ms, 105, 25, 'its own time');
    assert.ok(stall.duration_ms > 250 && stall.system_ms >= 0);
    assert.match(stall.explanation, /waited .* for a CPU/);
    assert.match(JSON.stringify(stall.stack), /"work"/);
    assertConsistent(db, report);
  });
});

it('a long stop in the middle of work is not busy time, in any window', async (t) => {
  const folder = scratch(t);
  const db = path.join(folder, 'run.db');
  const script = write(folder, 'app.cjs', `let turns = 200;
    setTimeout(function work() { if (turns === 190) console.log(process.pid); ${spin('(turns === 190 ? 200 : 10)')} if (--turns) setImmediate(work); }, 20);`);
  const child = start(t, bin, ['run', '--db', db, '--quiet', process.execPath, script]);
  const pid = Number(await until('the work', () => child.output.stdout));
  process.kill(pid, 'SIGSTOP');
  await sleep(3200);
  const resumedMs = Date.now();
  process.kill(pid, 'SIGCONT');
  await child.exited;
  const busyShare = (...window) => json(db, 'report', ...window).total.busy_share;
  assert.ok(busyShare('--since', String(resumedMs - 1900), '--until', String(resumedMs - 1800)) < 0.15);
  assert.ok(busyShare('--since', String(resumedMs)) > 0.3);
});

it('the headline is that of the loop that matters', (t) => {
  const cwd = scratch(t);
  write(cwd, 'server.cjs', `let turns = 30; setTimeout(function serve() { ${spin(25)} if (--turns) setTimeout(serve, 10); });`);
  write(cwd, 'launcher.cjs', "require('node:child_process').fork('server.cjs');");
  const { db, report } = record(t, [process.execPath, 'launcher.cjs'], { cwd });
  const lead = report.loops.find(({ id }) => id === report.lead);
  assert.equal(lead.service, 'server.cjs');
  const [, busy] = loopscope(['report', '--db', db]).stdout.match(/^server\.cjs +(\d+)% busy/m);
  near(Number(busy), lead.busy_share * 100, 0.51, 'the busy share');
});

it('no window of a run contradicts itself, and one that is widened says so', (t) => {
  const script = write(scratch(t), 'app.cjs', `let turns = 4; setTimeout(function work() { ${spin(400)} if (--turns) setTimeout(work, 330); }, 100);`);
  const { db } = record(t, [process.execPath, script]);
  for (let since = 0; since < 2800; since += 230) {
    const window = ['--since', `+${since}ms`, '--until', `+${since + 300}ms`];
    const report = json(db, 'report', ...window);
    assertConsistent(db, report);
    assert.equal(report.total.lag.max_ms > 300, report.total.stalls > 0);
    const [from, to] = [report.window.since_ms, report.window.until_ms].map((ms) => ms - report.run.start_ms);
    const beyond = Math.max(since - from, to - since - 300);
    assert.ok(report.window.widened ? beyond > -0.01 : beyond < 0.01, JSON.stringify(report.window));
    assert.equal(/widened/.test(loopscope(['report', '--db', db, ...window]).stdout), report.window.widened);
  }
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
