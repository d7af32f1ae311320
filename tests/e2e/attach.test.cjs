'use strict';
// `loopscope attach`: what it records, by the probe and from outside, and that it leaves nothing behind.
// LOOPSCOPE_TEST_CYCLES=200 makes the test under load attach that often, with five dumps for each.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { describe, it } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { bin, build, faults, json, loopscope, near, nodes, scratch, start, until, write } = require('../support.cjs');
const { NOBODY, asRoot } = require('./recording.cjs');
const { attach, dump, holdings, ready } = require('./running.cjs');

const CYCLES = Number(process.env.LOOPSCOPE_TEST_CYCLES ?? 10);

const SERVER = `const { Worker, isMainThread, parentPort } = require('worker_threads');
const channel = require('diagnostics_channel').channel('http.server.request.start');
const sources = () => [process.nextTick, queueMicrotask, Atomics.wait].join();
const isChanged = () => channel.hasSubscribers || /original/.test(sources());
function crunch(ms) { const start = performance.now(); while (performance.now() < start + ms); return performance.now() - start; }
if (isMainThread) {
  let signals = 0, worker = new Worker(__filename);
  process.on('SIGUSR2', () => signals++);
  const ask = (ms) => new Promise((resolve) => worker.once('message', resolve).postMessage(ms));
  const routes = {
    hello: () => 'hello',
    slow: async (ms) => crunch(await ms),
    worker: ask,
    replace: async () => { await worker.terminate(); worker = new Worker(__filename); return ask(0); },
    signals: () => signals,
    changed: async () => [isChanged(), await ask(-1)],
    memory: () => (globalThis.gc(), globalThis.gc(), process.memoryUsage()),
  };
  const server = require('http').createServer(async (request, response) => {
    const [, name, ms] = request.url.split('/');
    response.end(JSON.stringify(await routes[name](Number(ms))));
  });
  ask(0).then(() => server.listen(0, '127.0.0.1', () => console.log('ready', server.address().port)));
  process.stdin.on('end', () => { server.close(); server.closeAllConnections(); worker.terminate(); }).resume();
} else {
  parentPort.on('message', function inWorker(ms) { parentPort.postMessage(ms < 0 ? isChanged() : crunch(ms)); });
}`;

async function serve(t, command = [process.execPath]) {
  const folder = scratch(t);
  fs.chmodSync(folder, 0o755);
  const server = await ready(t, [...command, '--expose-gc', write(folder, 'server.cjs', SERVER)], { timeout: 60000 + CYCLES * 3000 });
  const agent = new http.Agent({ keepAlive: true }), port = Number(/ready (\d+)/.exec(server.output.stdout)[1]);
  t.after(() => agent.destroy());
  server.get = (url) => new Promise((resolve, reject) => {
    http.get({ host: '127.0.0.1', port, path: url, agent }, (response) => {
      let text = '';
      response.on('data', (piece) => (text += piece)).on('end', () => resolve(JSON.parse(text)));
    }).on('error', reject);
  });
  return server;
}

async function assertLeft(server, before, pid = server.pid) {
  await until('the probe to leave', async () => !(await server.get('/changed')).includes(true) && holdings(pid).threads === before.threads);
  assert.deepEqual(holdings(pid), before);
}

async function assertEndsWell(server) {
  server.stdin.end();
  const { status, stderr } = await server.exited;
  assert.deepEqual([status, stderr], [0, '']);
}

const stallsOf = (db) => json(db, 'stall', '--order', 'oldest').stalls.filter(({ culprit }) => culprit?.function === 'crunch');

for (const [version, node] of nodes('18 22 24 26')) {
  it(`records a server and its workers, leaves, and does so again, on ${version}`, async (t) => {
    const server = await serve(t, [node]), before = holdings(server.pid);
    for (const turn of [1, 2]) {
      const attachment = await attach(t, server.pid);
      assert.deepEqual((await server.get('/changed')), [true, true]);
      const lengths = [await server.get('/slow/150'), await server.get('/worker/120')];
      if (turn === 2) await server.get('/replace');
      if (turn === 2) lengths.push(await server.get('/worker/130'));
      const { db, report, stdout } = await attachment.finish(), stalls = stallsOf(db);
      assert.deepEqual(stalls.map(({ thread, phase, queue }) => [thread, phase, queue]), [['main', 'poll', 'microtask'], ...Array(turn).fill(['worker', 'poll', 'callback'])]);
      stalls.forEach((stall, i) => near(stall.duration_ms, lengths[i], 40, 'the length'));
      if (!/18/.test(version)) assert.equal(stalls[0].request.route, '/slow/:id');
      if (!/18/.test(version)) assert.deepEqual(report.loops.map(({ note }) => note), Array(turn + 1).fill(null));
      assert.ok(report.loops[0].microtasks < 1000, 'only those since it began');
      assert.deepEqual([report.run.kind, report.run.command, report.run.exit_status], ['attach', 'node server.cjs', null]);
      assert.match(stdout, /1\. Blocked callback[^]*crunch +\S*server\.cjs:5/);
      await assertLeft(server, before);
    }
    await assertEndsWell(server);
  });
}

for (const [version, node] of nodes('26')) {
  it(`loses no request or signal under load, and leaks nothing, though it is killed at any instant, on ${version}`, async (t) => {
    const server = await serve(t, [node]), db = path.join(scratch(t), 'run.db'), pid = String(server.pid);
    await server.get('/changed');
    const before = holdings(pid);
    let isOver = false, seed = 1, signals = 0, answers = 0;
    const random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff;
    const load = Promise.all([
      ...['/hello', '/hello', '/slow/1'].map(async (url) => { for (; !isOver; answers++) await server.get(url); }),
      (async () => {
        while (!isOver && server.kill('SIGUSR2') && ++signals) await until('the signal', async () => (await server.get('/signals')) === signals);
      })(),
    ]);
    const lengths = {};
    async function play(args, isKilled) {
      const began = performance.now(), child = start(t, bin, [...args, pid]);
      if (isKilled) await sleep(random() * lengths[args[0]]).then(() => child.kill('SIGKILL'));
      const { status, stderr } = await child.exited;
      if (isKilled) return;
      lengths[args[0]] = performance.now() - began;
      assert.equal(status, 0, stderr);
      assert.doesNotMatch(stderr, /from outside/);
    }
    const every = CYCLES > 50 ? 10 : 2, heaps = [];
    try {
      for (let cycle = 0; cycle < CYCLES; cycle++) {
        await Promise.race([load, play(['attach', '--db', db, '--duration', '20ms'], cycle % every === 1)]);
        for (let i = 0; i < (CYCLES > 50 ? 5 : 1); i++) await play(['dump'], cycle > 0 && (cycle + i) % every === 0);
        if (cycle === Math.floor(CYCLES / 4) || cycle === CYCLES - 1) heaps.push(await server.get('/memory'));
      }
    } finally {
      isOver = true;
    }
    await load;
    await assertLeft(server, before);
    t.diagnostic(JSON.stringify({ answers, signals, heaps }));
    assert.ok(heaps[1].heapUsed - heaps[0].heapUsed < 1.5e6 && heaps[1].arrayBuffers - heaps[0].arrayBuffers < 1e5, JSON.stringify(heaps));
    await assertEndsWell(server);
  });
}

it('ends by itself with its duration or its process, and serves the dashboard meanwhile', async (t) => {
  const server = await serve(t), socket = path.join(scratch(t), 'http');
  const timed = await attach(t, server.pid, ['--duration', '0.2s']);
  assert.match((await timed.exited).stdout, /Healthy|suspended/);
  const attachment = await attach(t, server.pid, ['--listen', `unix:${socket}`]);
  const status = await new Promise((resolve) => http.get({ socketPath: socket, path: '/api/v1/report' }, (response) => resolve(response.resume().statusCode)));
  assert.equal(status, 200);
  const second = loopscope(['attach', '--db', attachment.db, String(server.pid)]);
  assert.deepEqual([second.status, /being recorded already/.test(second.stderr)], [1, true]);
  assert.equal(dump(server.pid).threads.length, 2);
  await assertEndsWell(server);
  assert.equal((await attachment.exited).status, 0);
  assert.ok(json(attachment.db, 'report').loops.every(({ killed }) => !killed));
});

it('lets go of a loop that is stuck, and says that the stall went on', async (t) => {
  const server = await serve(t), before = holdings(server.pid), attachment = await attach(t, server.pid);
  const slow = server.get('/slow/2500');
  await until('the alert', () => attachment.output.stderr.includes('crunch'));
  const { report, stdout } = await attachment.finish();
  await until('its threads to end', () => holdings(server.pid).threads === before.threads);
  assert.deepEqual([faults(report)[0].ended, faults(report)[0].open], [false, false]);
  assert.match(stdout.replace(/\s+/g, ' '), /so far in the poll phase.*still going when last seen/);
  await slow;
  await assertLeft(server, before);
});

it('dumps a loop that is stuck, watches it from outside, and enters once it turns', async (t) => {
  const server = await serve(t), slow = server.get('/slow/2500');
  await sleep(100);
  const attachment = await attach(t, server.pid), length = await slow;
  await until('the probe', () => attachment.output.stderr.includes('has entered'));
  await server.get('/slow/100');
  const { db, stdout, stderr } = await attachment.finish(), stalls = stallsOf(db);
  assert.match(stderr, /because its loop is not turning; watching from outside/);
  assert.match(stdout, /the loop has not turned for[^]*\* crunch/);
  assert.deepEqual(stalls.map(({ phase, queue, ended, request }) => [phase, queue, ended, request?.route]), [['poll', 'microtask', true, undefined], ['poll', 'microtask', true, '/slow/:id']]);
  near(stalls[0].duration_ms, length, 100, 'the length');
});

describe('beside an unusual program', () => {
  /** It says "ready", runs each line of its input and answers with a dot, and ends with that input. */
  async function obedient(t, source, node = process.execPath) {
    const program = await ready(t, [node, write(scratch(t), 'program.cjs', `${source}
      process.stdin.on('data', (line) => { eval(String(line)); console.log('.'); }).on('end', () => process.exit());
      console.log('ready');`)]);
    program.run = (line) => {
      const { length } = program.output.stdout;
      program.stdin.write(line);
      return until(line, () => (assert.equal(program.signalCode ?? program.exitCode, null, program.output.stderr), program.output.stdout.slice(length).includes('.')));
    };
    return program;
  }
  const briefly = (t, { pid }) => start(t, bin, ['attach', '--db', path.join(scratch(t), 'run.db'), '--duration', '50ms', String(pid)]).exited;
  async function assertEnters(t, program) {
    const { status, stderr, stdout } = await briefly(t, program);
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stderr + stdout, /from outside/);
  }

  it('sends no signal once an addon may have replaced the signal stack', async (t) => {
    const load = `try { process.dlopen({ exports: {} }, ${JSON.stringify(path.join(build, 'tests/programs/bad-stack.so'))}); } catch {}`;
    for (const [before, during] of [['', load], [load, '']]) {
      const program = await obedient(t, before), attachment = await attach(t, program.pid);
      await program.run(`${during} require('crypto').pbkdf2Sync('a', 'b', 5e5, 32, 'sha512')`);
      assert.match((await attachment.finish()).report.loops[0].note, /an addon might replace the signal stack/);
      await assertEndsWell(program);
    }
  });

  it('enters again though a worker that it had entered sleeps for good', async (t) => {
    const program = await obedient(t, `const shared = new Int32Array(new SharedArrayBuffer(4)), worker = new (require('worker_threads').Worker)(
      "require('worker_threads').parentPort.on('message', (shared) => Atomics.wait(shared, 0, 0))", { eval: true });`);
    await until('the worker', () => dump(program.pid).threads.length === 2);
    const { threads } = holdings(program.pid), pid = String(program.pid);
    assert.equal(loopscope(['attach', '--spool', scratch(t), pid]).status, 0);
    await program.run('worker.postMessage(shared)');
    await sleep(100);
    assert.equal(loopscope(['attach', '--detach', pid]).status, 0);
    await until('its threads to end', () => holdings(pid).threads === threads);
    // It wakes to leave the first recording, whose segment is of another size.
    const attachment = await attach(t, program.pid, ['--trace']);
    await program.run('Atomics.notify(shared, 0)');
    await sleep(100);
    await attachment.finish();
    await assertEndsWell(program);
  });

  it('loads one probe for two commands at once', async (t) => {
    const program = await obedient(t, '');
    await Promise.all([briefly(t, program), briefly(t, program)]);
    const copies = fs.readFileSync(`/proc/${program.pid}/maps`, 'utf8').match(/\d+ +\/memfd:loopscope/g);
    assert.equal(new Set(copies).size, 1);
    await assertEndsWell(program);
  });

  for (const [version, node] of nodes('26')) {
    it(`keeps ticks before promises where an exception has put a drain off, on ${version}`, async (t) => {
      const program = await obedient(t, `process.on('uncaughtException', (error) => error && (console.error(error), process.exit(1)));
        (function round() {
          const socket = require('dgram').createSocket('udp4'), key = Object.getOwnPropertySymbols(socket).find((symbol) => socket[symbol]?.handle);
          socket[key].handle.close(() => {
            let hasTicked = false;
            process.nextTick(() => (hasTicked = true));
            Promise.resolve().then(() => (hasTicked ? round() : process.exit(3)));
            throw 0;
          });
        })();`, node);
      await assertEnters(t, program);
      await assertEndsWell(program);
    });
  }

  it("calls the program's own wrapper of nextTick as the program would", async (t) => {
    const program = await obedient(t, `'use strict';
      process.queue = process.nextTick;
      process.nextTick = Object.assign(function (...args) { return this.queue(...args); }, { mark: 1 });
      setInterval(() => process.nextTick(() => process.nextTick.mark || process.exit(3)), 1);`);
    await assertEnters(t, program);
    await assertEndsWell(program);
  });
});

describe('from outside', () => {
  it('finds the stalls of a process under seccomp, and shows the rest as unknown', async (t) => {
    const server = await serve(t, [path.join(build, 'tests/programs/deny'), 'timer_create', process.execPath]);
    const attachment = await attach(t, server.pid), lengths = [];
    for (const url of ['/slow/150', '/worker/200', '/slow/10']) lengths.push(await server.get(url), await sleep(30));
    assert.deepEqual(await server.get('/changed'), [false, false]);
    const { db, report, stderr } = await attachment.finish(), stalls = stallsOf(db);
    assert.match(stderr, /because a seccomp filter/);
    assert.deepEqual(stalls.map(({ thread, phase, queue, culprit }) => [thread, phase, queue, culprit.line]), [['main', 'poll', 'microtask', 5], ['worker', 'poll', 'callback', 5]]);
    stalls.forEach((stall, i) => near(stall.duration_ms, lengths[2 * i], 40, 'the length'));
    const [main] = report.loops;
    assert.deepEqual([main.lag.p50_ms, main.lag.p99_ms, main.iterations, main.callbacks, main.microtasks], Array(5).fill(null));
    assert.match(main.note, /watched from outside/);
    assert.notEqual(loopscope(['check', '--db', db, '-b', 'lag.p99<10s']).status, 0);
    assert.equal(loopscope(['check', '--db', db, '-b', 'stalls<1']).status, 1);
  });

  it('watches a plain libuv program', async (t) => {
    const program = await ready(t, [path.join(build, 'tests/programs/libuv-stuck'), 'check', 'read']);
    const attachment = await attach(t, program.pid);
    await sleep(200);
    program.stdin.end();
    const { stderr } = await attachment.exited, [finding] = json(attachment.db, 'report').findings;
    assert.match(stderr, /only Node can be entered/);
    assert.deepEqual([finding.phase, finding.culprit.function, finding.on_cpu], ['check', 'stay', false]);
  });
});

it("enters another user's process in a container that has none of our files", { skip: !asRoot && 'needs root' }, async (t) => {
  const hide = ['/dev/shm', build].map((folder) => `mount -t tmpfs none ${folder}`).join(' && ');
  const server = await serve(t, ['unshare', '-mpf', '--mount-proc', 'sh', '-c', `${hide} && exec "$@"`, '-', 'setpriv', ...NOBODY, process.execPath]);
  t.after(() => server.stdin.end());
  const [, pid] = /attach (\d+)/.exec(loopscope(['attach', String(server.pid)]).stderr), before = holdings(pid);
  const attachment = await attach(t, pid);
  await server.get('/slow/100');
  const { db, stderr } = await attachment.finish(), [stall] = stallsOf(db);
  assert.doesNotMatch(stderr, /outside/);
  assert.deepEqual([stall.request.route, stall.culprit.line], ['/slow/:id', 5]);
  await assertLeft(server, before, pid);
  assert.deepEqual(fs.readdirSync(`/proc/${pid}/root/dev/shm`), []);
});

it('hands a process to a daemon, and takes it back', async (t) => {
  const server = await serve(t), before = holdings(server.pid), pid = String(server.pid);
  const spool = path.join(scratch(t), 'spool'), db = path.join(scratch(t), 'daemon.db');
  assert.match(loopscope(['attach', '--detach', pid]).stderr, /has not handed it to a daemon/);
  for (const [args, env] of [[['--spool', spool, pid]], [['--spool', pid], { LOOPSCOPE_SPOOL: spool }]]) {
    const handed = loopscope(['attach', '--service', 'shop', ...args], { env });
    assert.equal(handed.status, 0, handed.stderr);
    await server.get('/slow/100');
    assert.equal(loopscope(['attach', '--detach', pid]).status, 0);
    await assertLeft(server, before);
  }
  start(t, bin, ['daemon', '--db', db, '--spool', spool, '--listen', `unix:${db}.socket`]);
  await until('both stalls', () => loopscope(['stall', '--db', db]).status === 0 && stallsOf(db).filter(({ service }) => service === 'shop').length === 2);
});

it('refuses a process that is recorded under `exec`, and settings that make no sense', async (t) => {
  const db = ['--db', path.join(scratch(t), 'run.db')];
  const recorded = await serve(t, [bin, 'exec', '--spool', scratch(t), '--', process.execPath]);
  assert.match(loopscope(['attach', ...db, String(recorded.pid)]).stderr, /being recorded already/);
  const server = await serve(t), { status, stderr } = loopscope(['attach', ...db, '--without', 'colour', String(server.pid)]);
  assert.deepEqual([status, /--without.*colour/.test(stderr)], [2, true]);
  assert.doesNotMatch(fs.readFileSync(`/proc/${server.pid}/maps`, 'utf8'), /memfd:loopscope/);
});
