'use strict';
// `loopscope dump` on processes that were not started under loopscope.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { bin, build, libuvs, loopscope, near, nodes, run, scratch, start, until, write } = require('../support.cjs');
const { NOBODY, asRoot } = require('./recording.cjs');
const { HANGS, dump, hangs, lineOf, ownFrame, ready } = require('./running.cjs');

const stuck = (document) => document.threads.find(({ turning }) => !turning);
const script = (t, text, name = 'app.cjs') => write(scratch(t), name, text);
const IDLE = 'console.log("ready"); process.stdin.resume();';

/** On a crowded machine, a thread may get no CPU while it is looked at. */
const dumpStuck = (pid) => until('a sample', () => [dump(pid)].find((document) => stuck(document)?.samples > 4));

for (const [version, node] of nodes('18 22 24 26')) {
  describe(`on ${version}`, () => {
    for (const [name, culprit, options, args] of hangs(node)) {
      it(`names the function and the line in ${name}`, async (t) => {
        const { pid } = await ready(t, [node, ...options, HANGS, ...args]);
        const document = await dumpStuck(pid), thread = stuck(document);
        assert.deepEqual([ownFrame(thread).function, ownFrame(thread).line], [culprit, lineOf(args[0])]);
        assert.deepEqual([thread.thread, thread.phase, thread.on_cpu], [args[1] ?? 'main', 'timers', args[0] !== 'exec']);
        assert.equal(document.findings[0].culprit.function, culprit);
        assert.match(document.runtime, /^node \d+\.\d+\.\d+$/);
      });
    }
  });
}

for (const [version, node] of nodes('26')) {
  it(`tells the phase, the queue and the kind on ${version}`, async (t) => {
    for (const [args, ...expected] of [
      [['spin', 'startup'], 'startup', 'callback', 'blocked-callback'],
      [['spin', 'poll'], 'poll', 'callback', 'blocked-callback'],
      [['spin', 'check'], 'check', 'callback', 'blocked-callback'],
      [['spin', 'close'], 'close', 'callback', 'blocked-callback'],
      [['spin', 'tick'], 'timers', 'tick', 'blocked-callback'],
      [['spin', 'microtask'], 'check', 'microtask', 'blocked-callback'],
      [['awaits', 'poll'], 'poll', 'microtask', 'microtask-starvation'],
      [['ticks', 'check'], 'check', 'tick', 'tick-starvation'],
    ]) {
      const child = await ready(t, [node, HANGS, ...args]);
      const document = await dumpStuck(child.pid), { phase, queue } = stuck(document), [finding] = document.findings;
      assert.deepEqual([phase, queue, finding.kind], expected, String(args));
      assert.deepEqual([finding.phase, finding.ended, finding.note], [phase, false, false]);
      child.kill('SIGKILL');
    }
  });

  it(`names the awaiter, through a source map, on ${version}`, async (t) => {
    const folder = scratch(t);
    write(folder, 'node_modules/slow/index.js', 'exports.work = async function work() { await null; console.log("ready"); for (;;); };');
    write(folder, 'app.ts', '// The original.\n\n\nawait slow.work();\n');
    const map = { version: 3, sources: ['app.ts'], names: [], mappings: ';AAGA' };
    write(folder, 'app.js.map', JSON.stringify(map));
    const file = write(folder, 'app.js', 'setTimeout(async function checkout() {\nawait require("slow").work();\n});\n//# sourceMappingURL=app.js.map');
    const { pid } = await ready(t, [node, file]);
    const { stack } = stuck(await dumpStuck(pid));
    assert.deepEqual([stack[0].function, stack[0].package], ['work', 'slow']);
    const { kind, file: source, line, source: text } = stack.at(-1);
    assert.deepEqual([kind, path.basename(source), line, text], ['awaiter', 'app.ts', 4, 'await slow.work();']);
  });
}

for (const [version, prefix] of libuvs()) {
  it(`gives a plain program's phase and native stack on ${version}`, async (t) => {
    for (const [i, phase] of ['timers', 'idle', 'prepare', 'poll', 'check', 'close', 'pending'].entries()) {
      const child = await ready(t, [...prefix, path.join(build, 'tests/programs/libuv-stuck'), phase, i % 2 ? 'spin' : 'read']);
      const document = await dumpStuck(child.pid), thread = stuck(document);
      assert.deepEqual([thread.phase, thread.syscall, ownFrame(thread).function], [phase, i % 2 ? null : 'read', 'stay']);
      assert.deepEqual([document.findings[0].phase, document.findings[0].culprit.function], [phase, 'stay']);
      child.kill('SIGKILL');
    }
  });
}

it('says for how long a loop has been stuck, and gives the advice of a report', async (t) => {
  const child = await ready(t, [process.execPath, HANGS, 'regex']);
  const since = Date.now();
  await sleep(1000);
  const document = await dumpStuck(child.pid);
  near(stuck(document).held_ms, document.time - since, 250, 'the time that it was held');
  const { stdout } = loopscope(['dump', String(child.pid)]);
  assert.match(stdout, /Main thread \d+: the loop has not turned for [\d.]+ s\n {2}Working in the timers phase/);
  assert.match(stdout, new RegExp(`\\* regex +\\S*hangs.cjs:${lineOf('regex')}\\n +\\d+ \\| return nested.test`));
  assert.match(stdout, /1\. Blocked callback: [\d.]+ s so far in the timers phase[^]*regular expression/);
});

it('neither wakes nor blames a process that is idle, or a worker that waits for a job', async (t) => {
  const { pid } = await ready(t, [process.execPath, script(t, `const { Worker, isMainThread } = require('worker_threads');
    if (isMainThread) new Worker(__filename);
    else setTimeout(() => { require('fs').writeSync(1, 'ready'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); });`)]);
  await sleep(200);
  const turns = (tid) => fs.readFileSync(`/proc/${pid}/task/${tid}/schedstat`, 'utf8');
  const { threads } = dump(pid), before = threads.map(({ tid }) => turns(tid)), document = dump(pid);
  assert.deepEqual(document.threads.map(({ thread, state, turning }) => [thread, state, turning]), [['main', 'waiting', true], ['worker', 'waiting', true]]);
  assert.deepEqual(document.findings, []);
  assert.deepEqual(threads.map(({ tid }) => turns(tid)), before);
});

it('says that a busy loop is turning, and what it runs', async (t) => {
  const { pid } = await ready(t, [process.execPath, script(t, `console.log('ready');
    (function slice() { for (const end = performance.now() + 3; performance.now() < end;); setImmediate(slice); })();`)]);
  const thread = await until('a turn', () => dump(pid).threads.find(({ turning, samples }) => turning && samples > 4));
  assert.deepEqual([thread.state, thread.phase, ownFrame(thread).function], ['working', 'check', 'slice']);
});

it('keeps names as text', async (t) => {
  const { pid } = await ready(t, [process.execPath, script(t, `const name = 'a\\x1b[2Jb\\u202e';
    setTimeout({ [name]() { console.log('ready'); for (;;); } }[name]);\n//# sourceURL=\x1b]0;title\x07.js`, '\x1b[31m.cjs')]);
  await dumpStuck(pid);
  const { stdout } = loopscope(['dump', String(pid)]);
  assert.match(stdout, /title/);
  assert.ok(!['\x1b', '\x07', '\u202e'].some((control) => stdout.includes(control)), stdout);
});

it('reads the files of a process in a container through its root', { skip: !asRoot && 'needs root' }, async (t) => {
  const folder = scratch(t), inner = `${folder}/app.cjs`;
  write(folder, 'app.cjs', '// The host has another file at this path.\n'.repeat(9));
  const program = 'setTimeout(function contained() { console.log("ready");\nfor (;;); });';
  const setup = `mount -t tmpfs none ${folder} && echo '${program}' >${inner} && cp ${process.execPath} ${folder}/node`;
  const child = await ready(t, ['unshare', '-mpf', '--mount-proc', '--kill-child', 'sh', '-c', `${setup} && exec setpriv ${NOBODY.join(' ')} ${folder}/node ${inner}`]);
  const listed = loopscope(['dump', String(child.pid)]);
  const [, pid] = /loopscope dump (\d+) +node app\.cjs/.exec(listed.stderr);
  t.after(() => process.kill(Number(pid), 'SIGKILL'));
  // An upgrade may have replaced the program, too.
  fs.rmSync(`/proc/${pid}/root${folder}/node`);
  const thread = stuck(await dumpStuck(pid)), { function: name, line, source } = ownFrame(thread);
  assert.deepEqual([thread.phase, name, line, source], ['timers', 'contained', 2, 'for (;;); });']);
});

it("lists a launcher's programs", async (t) => {
  const folder = scratch(t);
  write(folder, 'package.json', '{ "scripts": { "start": "node server.js --token=secret" } }');
  write(folder, 'server.js', `console.log('ready', process.pid); process.stdin.resume();`);
  const npm = await ready(t, ['npm', 'start', '--silent'], { cwd: folder, env: { npm_config_update_notifier: 'false' } });
  const [, pid] = /ready (\d+)/.exec(npm.output.stdout);
  t.after(() => npm.stdin.end());
  for (const command of ['dump', 'attach']) {
    const { stderr } = await until('npm to rest', () => [loopscope([command, ...(command === 'attach' ? ['--duration', '1ms'] : []), String(npm.pid)], { cwd: folder })].find(({ status }) => status === 1));
    assert.match(stderr, new RegExp(`only starts other programs\\n[^]*loopscope ${command} ${pid} +node server\\.js\\n$`));
  }
});

describe('refusals', () => {
  function assertRefused(pid, pattern, prefix = []) {
    for (const command of ['dump', 'attach']) {
      const [program, ...args] = [...prefix, bin, command, String(pid)];
      const { status, stdout, stderr } = run(program, args, { env: { LOOPSCOPE_DB: '/nonexistent/x.db' } });
      assert.deepEqual([status, stdout, stderr.split('\n').length], [1, '', 2], stderr);
      assert.match(stderr, pattern);
    }
  }
  const stateOf = (pid) => /State:\s+(.)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1];

  it('of what is no process', () => {
    assertRefused(run('true', []).pid, /there is no process \d+/);
    for (const word of ['0', 'node', '99999999999']) assert.match(loopscope(['dump', word]).stderr, /is not a process id/);
  });

  it('of another program, which is not touched', async (t) => {
    const { pid } = await ready(t, ['sh', '-c', 'echo ready; read line']);
    await until('it to sleep', () => stateOf(pid) === 'S');
    const before = fs.readFileSync(`/proc/${pid}/schedstat`, 'utf8');
    assertRefused(pid, /\(sh\) is neither Node nor a program that loads libuv/);
    assert.equal(fs.readFileSync(`/proc/${pid}/schedstat`, 'utf8'), before);
  });

  it('of a thread, and of a process that is stopped or traced', async (t) => {
    const child = await ready(t, [process.execPath, '-e', IDLE]), { pid } = child;
    assertRefused(fs.readdirSync(`/proc/${pid}/task`).find((tid) => tid !== String(pid)), new RegExp(`is a thread; give its process, which is ${pid}`));
    child.kill('SIGSTOP');
    await until('it to stop', () => stateOf(pid) === 'T');
    assertRefused(pid, new RegExp(`is stopped.*kill -CONT ${pid}`));
    assert.equal(stateOf(pid), 'T');
    const tracer = await ready(t, [path.join(build, 'tests/programs/traced'), process.execPath, '-e', `console.log('ready', process.pid); process.stdin.resume();`]);
    assertRefused(/ready (\d+)/.exec(tracer.output.stdout)[1], new RegExp(`is being traced by process ${tracer.pid}`));
  });

  it('of a zombie', async (t) => {
    const parent = start(t, 'sh', ['-c', 'sleep 0.2 & echo $!; exec sleep 20']);
    const pid = await until('a zombie', () => [parent.output.stdout.trim()].find((id) => id && stateOf(id) === 'Z'));
    assertRefused(pid, new RegExp(`is a zombie until its parent, process ${parent.pid}, reaps it`));
  });

  it("of another user's process", { skip: !asRoot && 'needs root' }, async (t) => {
    const { pid } = await ready(t, [process.execPath, '-e', IDLE]);
    const copy = path.join(scratch(t), 'loopscope');
    fs.chmodSync(path.dirname(copy), 0o755);
    fs.copyFileSync(bin, copy);
    const { status, stderr } = run('setpriv', [...NOBODY, copy, 'dump', String(pid)]);
    assert.deepEqual([status, stderr], [1, `loopscope: process ${pid} belongs to another user (uid 0); use sudo, or run loopscope as that user\n`]);
  });

  it('by the kernel, as under Yama', async (t) => {
    const { pid } = await ready(t, [process.execPath, '-e', IDLE]);
    const deny = [path.join(build, 'tests/programs/deny'), 'process_vm_readv'];
    const yama = ['unshare', '-m', 'sh', '-c', 'mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama && echo 1 >/proc/sys/kernel/yama/ptrace_scope && exec "$@"', '-'];
    assertRefused(pid, asRoot ? /ptrace_scope is 1.*use sudo/ : /use sudo/, [...(asRoot ? yama : []), ...deny]);
  });
});
