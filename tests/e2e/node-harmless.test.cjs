'use strict';
// A probed Node program prints the same, in the same order, and ends the same way as a bare one.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');

const { bin, build, faults, nodes, nodeVersion, recordAsync, root, run, scratch, start, until, write } = require('../support.cjs');

const probes = path.join(build, 'lib', 'loopscope');
// With this threshold the programs below are sampled all the time.
const flags = ['--threshold', '2ms'];
const SPIN = 'const spin = (ms) => { for (const end = performance.now() + ms; performance.now() < end;); };\n';

const outcome = ({ status, signal, stdout, stderr }) => ({ status, signal, stdout, stderr: stderr.replace(/\(node:\d+\)/g, '') });

/** Runs `command` bare and recorded, asserts that they agree, and returns the recording. */
async function compare(t, command, options = {}) {
  const bare = await start(t, command[0], command.slice(1), options).exited;
  const probed = await recordAsync(t, command, { flags, ...options });
  assert.deepEqual(outcome(probed), outcome(bare));
  assert.ok(bare.stdout + bare.stderr, 'the program printed nothing');
  return probed;
}

const programs = {
  'process.exit in a stall': `process.on('exit', (code) => console.log('exit', code));
    setTimeout(() => { spin(30); process.nextTick(console.log, 'never'); process.exit(7); });`,
  'an uncaught error in a tick': `setTimeout(() => process.nextTick(() => { spin(20); throw new Error('boom'); }));`,
  'an uncaught error from JSON.parse': `setImmediate(() => JSON.parse('[' + '1,\\n'.repeat(2e6) + '}'));`,
  'a handled error between ticks': `process.on('uncaughtException', (error) => console.log(error.message));
    setTimeout(() => {
      process.nextTick(() => { throw new Error('first'); });
      process.nextTick(console.log, 'second');
      queueMicrotask(() => { throw new Error('third'); });
      setTimeout(() => {}, 1);
      setTimeout(console.log, 100, 'fourth');
    });`,
  'an unhandled rejection': `setTimeout(async () => { await null; spin(20); throw new Error('rejected'); });`,
  'a stack overflow': `setTimeout(() => {
      const dive = () => dive() + 1;
      for (let i = 0; i < 200; i++) try { dive(); } catch (error) { if (i === 0) console.log(error.message); }
    });`,
  'a signal without a handler': `setTimeout(() => { fs.writeSync(1, 'bye'); spin(20); process.kill(process.pid, 'SIGTERM'); spin(2000); });`,
  'signals with handlers': `const keep = setInterval(() => {}, 1000);
    process.on('SIGURG', () => console.log('SIGURG'));
    process.on('SIGUSR2', () => { console.log('SIGUSR2'); clearInterval(keep); });
    setTimeout(() => { require('node:crypto').pbkdf2Sync('a', 'b', 1e5, 64, 'sha512'); process.kill(process.pid, 'SIGUSR2'); });`,
  'the events before exit': `let turns = 0;
    process.on('beforeExit', () => { console.log('beforeExit'); if (turns++ < 3) setImmediate(console.log, turns); });
    setTimeout(() => console.log('never'), 1000).unref();
    process.on('exit', () => console.log(process.getActiveResourcesInfo(), process.eventNames().length));`,
  'workers terminated in mid-stall': `const { Worker } = require('node:worker_threads');
    const bodies = ['for (;;);', 'for (;;) JSON.parse("[" + "1,".repeat(1e5) + "1]");', '(async () => { for (;;) await 0; })();',
      '(function tick() { process.nextTick(tick); })();', 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);'];
    (async () => {
      for (const body of [...bodies, ...bodies.map((text) => 'setTimeout(() => {' + text + '})')]) {
        const worker = new Worker('require("worker_threads").parentPort.postMessage(0);' + body, { eval: true });
        await new Promise((resolve) => worker.once('message', () => setTimeout(resolve, 15)));
        console.log(await worker.terminate());
      }
    })();`,
  AsyncLocalStorage: `const storage = new (require('node:async_hooks').AsyncLocalStorage)();
    for (const id of [1, 2]) storage.run(id, () => setTimeout(async () => {
      process.nextTick(() => console.log('tick', storage.getStore()));
      await null; spin(10); console.log('microtask', storage.getStore());
    }));`,
  domain: `const domain = require('node:domain').create().on('error', (error) => console.log('caught', error.message));
    domain.run(() => process.nextTick(() => { console.log(process.domain === domain); throw new Error('inside'); }));
    setTimeout(() => process.nextTick(() => console.log(process.domain === domain)), 5);`,
  'vm contexts': `const vm = require('node:vm');
    setTimeout(() => {
      for (const microtaskMode of [undefined, 'afterEvaluate']) {
        vm.runInNewContext('Promise.resolve().then(() => { spin(10); log("inner"); })', { spin, log: console.log }, { microtaskMode });
        console.log('outer');
      }
      try { vm.runInNewContext('for (;;);', {}, { timeout: 30 }); } catch (error) { console.log(error.code); }
    });`,
  'fake timers': `const FakeTimers = require(${JSON.stringify(path.join(root, 'node_modules', '@sinonjs', 'fake-timers'))});
    const clock = FakeTimers.install({ toFake: ['setTimeout', 'setImmediate', 'nextTick', 'hrtime'] });
    setTimeout(console.log, 1000, 'fake timer');
    process.nextTick(console.log, 'fake tick');
    clock.runAll();
    clock.uninstall();
    process.nextTick(console.log, 'real tick');`,
  'what it can see of itself': `console.log(process.nextTick.name, process.nextTick.length, Object.keys(require.cache).length,
      Reflect.ownKeys(globalThis).length, fs.readdirSync('/proc/self/fd').length);
    try { process.nextTick(5); } catch (error) { console.log(error.message); }
    setTimeout(() => console.log(process.report.getReport().libuv.map(({ type }) => type).join()), 5);`,
  'a nested uv_run': `const turn = require(${JSON.stringify(path.join(build, 'tests', 'programs', 'nested-run.node'))});
    function readSync(label) {
      let done = false;
      fs.stat(__filename, () => setTimeout(() => (done = true), 2));
      while (!done) turn();
      console.log(label);
    }
    readSync('at the top');
    fs.stat(__filename, () => { console.log('between'); setImmediate(() => setTimeout(console.log, 5, 'after')); });`,
};

function program(t, text) {
  return write(scratch(t), 'app.cjs', `const fs = require('node:fs'); ${SPIN}${text}`);
}

const STALL = `setTimeout(function work() { spin(100); console.log('worked'); });`;
const blamesWork = ({ report }) => assert.ok(faults(report).some(({ stack }) => stack.some((frame) => frame.function === 'work')));

for (const [version, node] of nodes()) {
  describe(`harmless on ${version}`, { concurrency: 2 }, () => {
    it('seeded random schedules', async (t) => {
      const { stdout } = await compare(t, [node, path.join(root, 'tests', 'programs', 'schedules.cjs'), '200']);
      assert.equal(new Set(stdout.trim().split('\n')).size, 200);
    });

    for (const [name, text] of Object.entries(programs)) {
      it(name, async (t) => assert.ok((await compare(t, [node, program(t, text)])).report.loops.length > 0));
    }

    it('frozen intrinsics', async (t) => {
      const text = `new (require('node:worker_threads').Worker)('Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1)', { eval: true });`;
      blamesWork(await compare(t, [node, '--no-warnings', '--frozen-intrinsics', program(t, text + STALL)]));
    });

    it('beside --cpu-prof, another --require, NODE_OPTIONS and LD_PRELOAD', async (t) => {
      const cwd = scratch(t);
      const env = { NODE_OPTIONS: `--require ${write(cwd, 'first.cjs', 'console.log("first")')}`, LD_PRELOAD: 'libz.so.1' };
      const other = write(cwd, 'second.cjs', 'process.nextTick(console.log, "second")');
      const text = `console.log(fs.readFileSync('/proc/self/maps', 'utf8').includes('libz.so')); ${STALL}`;
      blamesWork(await compare(t, [node, '--cpu-prof', '--require', other, program(t, text)], { cwd, env }));
      assert.equal(fs.readdirSync(cwd).filter((name) => name.endsWith('.cpuprofile')).length, 2);
    });

    it('beside --inspect', async (t) => {
      blamesWork(await compare(t, [node, '--inspect=127.0.0.1:0', '--inspect-publish-uid=http', program(t, STALL)]));
    });
  });
}

describe('harmless when it cannot measure', { concurrency: 2 }, () => {
  const probed = (spool) => ({
    LOOPSCOPE_SPOOL: spool,
    LD_PRELOAD: path.join(probes, 'preload.so'),
  });
  const WORKED = { status: 0, signal: null, stdout: 'worked\n', stderr: '' };

  it('on an unsupported Node, which the report names', { skip: !nodeVersion(10) }, async (t) => {
    const { report } = await compare(t, [nodeVersion(10), '-e', 'setTimeout(() => console.log("old"), 5)']);
    assert.match(JSON.stringify(report), /older than 18/);
  });

  it('when the self-test fails, with what can still be measured', async (t) => {
    const shim = path.join(build, 'tests', 'programs', 'no-eventfd.so');
    const { report } = await compare(t, [process.execPath, program(t, STALL)], { env: { LD_PRELOAD: shim } });
    assert.match(JSON.stringify(report), /self-test/);
    assert.equal(faults(report)[0].phase, null);
    assert.equal(faults(report)[0].culprit.function, 'spin');
  });

  it('without a spool', (t) => {
    assert.deepEqual(outcome(run(process.execPath, [program(t, STALL)], { env: probed('/no/such/spool') })), WORKED);
  });

  it('under a limit on file size', (t) => {
    const args = ['-c', 'ulimit -f 8; exec "$0" "$1"', process.execPath, program(t, STALL)];
    assert.deepEqual(outcome(run('sh', args, { env: probed(scratch(t)) })), WORKED);
  });

  it('with a spool that is full, or fills up', (t) => {
    if (run('unshare', ['-rm', 'true']).status !== 0) return t.skip('no mount namespaces here');
    const spool = scratch(t);
    const fill = `try { fs.writeFileSync('${spool}/filler', Buffer.alloc(2e6)); } catch {}`;
    for (const [size, text] of [['8k', STALL], ['1m', fill + STALL]]) {
      const script = `mount -t tmpfs -o size=${size} none ${spool} && exec "$0" "$1"`;
      const result = run('unshare', ['-rm', 'sh', '-c', script, process.execPath, program(t, text)], { env: probed(spool) });
      assert.deepEqual(outcome(result), WORKED);
    }
  });

  it('with a child that is built with AddressSanitizer', async (t) => {
    const folder = scratch(t);
    const source = write(folder, 'child.c', '#include <stdio.h>\nint main(void) { return puts("sanitized") < 0; }\n');
    assert.equal(run('cc', ['-fsanitize=address', '-o', path.join(folder, 'child'), source]).status, 0);
    await compare(t, [process.execPath, program(t, `require('node:child_process').execFileSync('${folder}/child', { stdio: 'inherit' })`)]);
  });

  it('when loopscope itself is killed', async (t) => {
    const folder = scratch(t);
    const text = `fs.writeFileSync('started', '');
      const poll = setInterval(() => { spin(60); if (fs.existsSync('go')) { clearInterval(poll); spin(60); console.log('worked'); } }, 1);`;
    const child = start(t, bin, ['run', '--quiet', '--', process.execPath, program(t, text)], { cwd: folder });
    await until('the program to start', () => fs.existsSync(path.join(folder, 'started')));
    child.kill('SIGKILL');
    write(folder, 'go', '');
    assert.deepEqual(outcome(await child.exited), { ...WORKED, status: null, signal: 'SIGKILL' });
  });
});

it('1,000 workers start and end, each with its series and none leaving anything behind', async (t) => {
  const text = `const { Worker } = require('node:worker_threads');
    const lane = async () => {
      for (let i = 0; i < 500; i++) await new Promise((resolve) => new Worker('setImmediate(() => {})', { eval: true }).on('exit', resolve));
    };
    Promise.all([lane(), lane()]).then(() => console.log(fs.readFileSync('/proc/self/maps', 'utf8').match(/\\.loop/g).length));`;
  const { status, stdout, stderr, db } = await recordAsync(t, [process.execPath, program(t, text)], { timeout: 120000 });
  assert.deepEqual({ status, stdout, stderr }, { status: 0, stdout: '1\n', stderr: '' });
  assert.equal(run('sqlite3', [db, 'SELECT count(*) FROM loops']).stdout, '1001\n');
});

it('an idle program has no more wake-ups than a bare one, on any thread', async (t) => {
  const text = `const count = () => fs.readdirSync('/proc/self/task').reduce((sum, tid) =>
      sum + Number(/^voluntary\\D+(\\d+)/m.exec(fs.readFileSync('/proc/self/task/' + tid + '/status', 'utf8'))[1]), 0);
    setTimeout(() => { const before = count(); setTimeout(() => console.log(count() - before), 2000); }, 300);`;
  const { stdout } = await recordAsync(t, [process.execPath, program(t, text)]);
  // The first timer rouses the watchdog for a tenth of a second. Awake throughout, it would add 160.
  assert.ok(Number(stdout) < 40, `${stdout} wake-ups`);
});
