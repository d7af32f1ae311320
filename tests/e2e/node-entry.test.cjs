'use strict';
// How the probe gets into Node: it changes none of the program's options, and records each loop once.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');

const { bin, build, faults, json, loopscope, nodes, recordAsync, run, scratch, start, write } = require('../support.cjs');
const { canMount } = require('./recording.cjs');

const register = path.join(build, 'lib', 'loopscope', 'register.cjs');
const STALL = 'setTimeout(function slow() { for (const end = Date.now() + 150; Date.now() < end;); }, 20);\n';
const outcome = ({ status, signal, stdout, stderr }) => ({ status, signal, stdout, stderr: stderr.replace(/\(node:\d+\)/g, '') });
const isWhole = (loop) => loop.microtasks !== null && loop.note === null;
const knows = (node, option) => run(node, [option, '-e', '0']).stderr.includes('bad option') === false;

function project(t, files) {
  const cwd = scratch(t);
  for (const [name, text] of Object.entries(files)) write(cwd, name, text);
  return cwd;
}

async function compare(t, cwd, command, { env, flags } = {}) {
  const bare = await start(t, command[0], command.slice(1), { cwd, env: { LOOPSCOPE_SPOOL: scratch(t), ...env } }).exited;
  const probed = await recordAsync(t, command, { cwd, env, flags });
  assert.deepEqual(outcome(probed), outcome(bare));
  return probed;
}

function assertRecorded({ report }, loops = 1) {
  assert.deepEqual(report.loops.map(isWhole), Array(loops).fill(true));
  assert.deepEqual(report.unprobed, []);
  assert.ok(faults(report).some(({ culprit }) => culprit?.function === 'slow'), JSON.stringify(report.findings));
}

for (const [version, node] of nodes()) {
  describe(`entering ${version}`, { concurrency: 2 }, () => {
    it('leaves the options and `process` as they were', async (t) => {
      const cwd = project(t, {
        'agent.cjs': '',
        'app.cjs': `${STALL} console.log(process.env.NODE_OPTIONS, process.execArgv, Object.keys(process).join(),
          ['env', 'argv'].map((name) => ({ ...Object.getOwnPropertyDescriptor(process, name), value: 0 })));`,
      });
      const result = await compare(t, cwd, [node, 'app.cjs'], { env: { NODE_OPTIONS: '--require ./agent.cjs' } });
      assertRecorded(result);
      assert.equal(result.report.loops[0].service, 'app.cjs');
    });

    if (knows(node, '--env-file=/dev/null')) {
      const permission = ['--permission', '--experimental-permission'].find((option) => knows(node, option));
      const restricted = (t, more = '') =>
        project(t, {
          'secret.txt': 'secret',
          'first.cjs': 'console.log("first")',
          'app/app.cjs': `${STALL} ${more} try { require('node:fs').readFileSync('secret.txt'); } catch ({ code }) { console.log(code); }`,
        });

      it('keeps the options of an --env-file, and the permission model', async (t) => {
        const cwd = restricted(t);
        write(cwd, '.env', `NODE_OPTIONS="${permission} --allow-fs-read=${cwd}/app --allow-fs-read=${cwd}/first.cjs --require ${cwd}/first.cjs"`);
        const result = await compare(t, cwd, [node, '--no-warnings', '--env-file=.env', 'app/app.cjs']);
        assert.equal(result.stdout, 'first\nERR_ACCESS_DENIED\n');
        assertRecorded(result);
      });

      it('keeps the permission model under stress --into', (t) => {
        const cwd = restricted(t);
        write(cwd, '.env', `NODE_OPTIONS="${permission} --allow-fs-read=${cwd}/app"`);
        const { stdout } = loopscope(['stress', 'tick', '--into', '--', node, '--no-warnings', '--env-file=.env', 'app/app.cjs'], { cwd });
        assert.equal(stdout, 'ERR_ACCESS_DENIED\n');
      });
    }

    it('records a worker that has an environment of its own, but not the thread of module hooks', async (t) => {
      const cwd = project(t, {
        'hooks.mjs': 'export const resolve = (name, context, next) => next(name, context);',
        'worker.mjs': STALL,
        'app.mjs': `import { Worker } from 'node:worker_threads'; new Worker('./worker.mjs', { env: {} });`,
      });
      assertRecorded(await compare(t, cwd, [node, '--no-warnings', '--experimental-loader', './hooks.mjs', 'app.mjs']), 2);
    });

    for (const option of ['--require', '--import']) {
      it(`records each loop once beside ${option} loopscope/register`, async (t) => {
        const cwd = project(t, { 'app.cjs': `const { Worker, isMainThread } = require('node:worker_threads');
          if (isMainThread) new Worker(__filename); else ${STALL}` });
        assertRecorded(await compare(t, cwd, [node, option, register, 'app.cjs']), 2);
      });
    }

    it('records through --require alone', async (t) => {
      assertRecorded(await compare(t, project(t, { 'app.cjs': STALL }), ['env', '-u', 'LD_PRELOAD', node, '--require', register, 'app.cjs']));
    });

    it('records each of several workers that alone require it', async (t) => {
      const cwd = project(t, { 'worker.cjs': STALL, 'app.cjs': `const { Worker } = require('node:worker_threads');
        const work = () => new Promise((done) => new Worker('./worker.cjs', { execArgv: ['--require', process.argv[2]] }).on('exit', done));
        work().then(work).then(work);` });
      assertRecorded(await compare(t, cwd, ['env', '-u', 'LD_PRELOAD', node, 'app.cjs', register]), 3);
    });

    it("takes no argument of the script's for an option of Node's, and calls none of its functions", async (t) => {
      const cwd = project(t, { 'app.cjs': `${STALL} const { apply } = Function.prototype;
        Function.prototype.apply = () => console.log('apply'); process.nextTick(() => {}); Function.prototype.apply = apply;` });
      assertRecorded(await compare(t, cwd, [node, 'app.cjs', '--build-snapshot', '--build-search-index']));
    });

    it('records with --no-addons', async (t) => {
      assertRecorded(await compare(t, project(t, { 'app.cjs': STALL }), [node, '--no-addons', 'app.cjs']));
    });

    it("fires 'beforeExit' once, although a GC runs in it", async (t) => {
      const cwd = project(t, { 'app.cjs': `let n = 0; process.on('beforeExit', () => n++ || gc()).on('exit', () => console.log(n));` });
      assert.equal((await compare(t, cwd, [node, '--expose-gc', 'app.cjs'])).stdout, '1\n');
    });

    it('stays out of a snapshot that is being built, and records the program that starts from it', async (t) => {
      const cwd = project(t, { 'app.js': `require('v8').startupSnapshot.setDeserializeMainFunction(() => { ${STALL} });` });
      const built = await recordAsync(t, [node, '--snapshot-blob', 'blob', '--build-snapshot', 'app.js'], { cwd });
      assert.equal(built.status, 0, built.stderr);
      const { report } = await compare(t, cwd, [node, '--snapshot-blob', 'blob']);
      assert.deepEqual(report.loops.map(isWhole), [true]);
    });
  });
}

describe('--without', { concurrency: 2 }, () => {
  const app = `const fs = require('node:fs');
    setTimeout(function slow() {
      require('node:crypto').pbkdf2Sync('a', 'b', 3e5, 64, 'sha512');
      console.log(JSON.stringify({ wrapped: String(process.nextTick).includes('original'),
        watchdog: fs.readdirSync('/proc/self/task').some((id) => fs.readFileSync('/proc/self/task/' + id + '/comm', 'utf8') === 'loopscope\\n') }));
    }, 20);`;
  const everything = { pool: true, signals: true, phases: true, queues: true, stacks: true, wrapped: true, watchdog: true };
  const noQueues = { queues: false, wrapped: false };
  const noStacks = { signals: false, stacks: false };
  const effects = {
    requests: {},
    pool: { pool: false },
    signals: { signals: false },
    phases: { phases: false },
    queues: noQueues,
    stacks: noStacks,
    node: { ...noQueues, stacks: false },
    thread: { ...noStacks, watchdog: false },
    ' Pool, QUEUES ': { pool: false, ...noQueues },
  };
  for (const [list, effect] of Object.entries(effects)) {
    it(`${list} makes that unknown, and leaves the rest`, async (t) => {
      const { report, stdout } = await recordAsync(t, [process.execPath, 'app.cjs'], { cwd: project(t, { 'app.cjs': app }), flags: ['--without', list] });
      const [finding] = faults(report);
      assert.deepEqual({
        ...JSON.parse(stdout),
        pool: report.metrics.find(({ name }) => name === 'threadpool-wait').measured,
        signals: (finding.stack ?? []).some(({ kind }) => kind === 'native'),
        phases: finding.phase === 'timers',
        queues: report.loops[0].microtasks !== null,
        stacks: finding.culprit?.function === 'slow',
      }, { ...everything, ...effect });
      assert.match(report.loops[0].note, /switched off by --without/);
    });
  }

  it('names a part that does not exist, before the program starts', (t) => {
    const db = ['--db', path.join(scratch(t), 'run.db')];
    for (const [flags, env, name] of [[['--without', 'pool,stack'], {}, '--without'], [[], { LOOPSCOPE_WITHOUT: 'stack' }, 'LOOPSCOPE_WITHOUT']]) {
      const { status, stdout, stderr } = loopscope(['run', ...db, ...flags, '--', 'echo', 'ran'], { env });
      assert.deepEqual([status, stdout], [2, '']);
      assert.match(stderr, new RegExp(`${name}: 'stack' is not one of pool, `));
    }
  });
});

it('children start silently after loopscope has been uninstalled', (t) => {
  const cwd = scratch(t);
  fs.chmodSync(cwd, 0o755);
  fs.cpSync(path.dirname(register), path.join(cwd, 'tools/lib/loopscope'), { recursive: true });
  fs.cpSync(bin, path.join(cwd, 'tools/bin/loopscope'));
  const result = run('tools/bin/loopscope', ['run', '--quiet', 'sh', '-c', 'rm -r tools; "$0" -e "$1"', process.execPath, STALL], { cwd });
  assert.deepEqual(outcome(result), { status: 0, signal: null, stdout: '', stderr: '' });
  assertRecorded({ report: json(path.join(cwd, 'loopscope.db'), 'report') });
});

it('in a large bundle, a native call has its line and the watchdog does next to nothing', async (t) => {
  const filler = 'function unused(a) {\n  return a + 1;\n}\n'.repeat(250000);
  const calls = Array.from({ length: 30 }, (_, i) => `function f${i + 1}() { f${i}(); }`).join('\n');
  const cwd = project(t, { 'bundle.cjs': `const fs = require('node:fs'), { pbkdf2Sync } = require('node:crypto');\n${filler}function f0() {
    pbkdf2Sync('a', 'b', 3e5, 64, 'sha512');
  }
  ${calls}
  setTimeout(f30, 20);
  process.on('exit', () => console.log(JSON.stringify(Object.fromEntries(fs.readdirSync('/proc/self/task').reverse().map((id) =>
    ['comm', 'schedstat'].map((name) => fs.readFileSync('/proc/self/task/' + id + '/' + name, 'utf8').split(/\\s/)[0]))))));` });
  const { report, stdout } = await recordAsync(t, [process.execPath, 'bundle.cjs'], { cwd });
  const [{ culprit, max_ms: stallMs }] = faults(report);
  assert.deepEqual([culprit.function, culprit.line], ['f0', 750003]);
  const watchdogMs = JSON.parse(stdout).loopscope / 1e6;
  assert.ok(watchdogMs < stallMs / 4, `the watchdog worked for ${watchdogMs} ms`);
});

it("--trace leaves half of a container's /dev/shm free, and goes on recording", { skip: !canMount }, (t) => {
  const cwd = project(t, { 'app.cjs': `const { fork } = require('node:child_process');
    let children = 0, turns = 0;
    (function turn() {
      if (++turns < 200000) return setImmediate(turn);
      if (process.argv[2]) return process.send(0, () => process.once('message', () => process.disconnect()));
      const all = [1, 2].map(() => fork(__filename, ['child']).once('message', () => {
        if (++children < 2) return;
        const { bavail, blocks } = require('node:fs').statfsSync('/dev/shm');
        console.log(bavail / blocks);
        all.forEach((child) => child.send(0));
      }));
    })();` });
  const script = 'mount -t tmpfs -o size=28m none /dev/shm && exec "$0" run --quiet --trace "$1" app.cjs';
  const { stdout } = run('unshare', ['-Urm', 'sh', '-c', script, bin, process.execPath], { cwd });
  assert.ok(stdout >= 0.5 && stdout < 0.9, `${stdout} of it is free`);
  const { loops, drops } = json(path.join(cwd, 'loopscope.db'), 'report');
  assert.deepEqual(loops.map(({ iterations }) => iterations >= 199990), [true, true, true]);
  assert.equal(drops.segments, undefined);
});
