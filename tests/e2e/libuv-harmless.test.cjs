'use strict';
// Unusual but legal C and C++ programs print and end as they do bare.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');

const { build, faults, libuvs, nodeVersion, recordAsync, root, run, scratch, start, write } = require('../support.cjs');

const programs = path.join(build, 'tests', 'programs');
const legal = path.join(programs, 'libuv-legal');
const host = path.join(programs, 'host');
const outcome = ({ status, signal, stdout, stderr }) => ({ status, signal, stdout, stderr });

async function compare(t, command, { flags = ['--threshold', '2ms'], cwd } = {}) {
  const options = { cwd, env: { MALLOC_PERTURB_: '165' } };
  const bare = await start(t, command[0], command.slice(1), options).exited;
  assert.equal(bare.signal, null);
  const probed = await recordAsync(t, command, { flags, ...options });
  assert.deepEqual(outcome(probed), outcome(bare));
  assert.ok(probed.report.loops.length > 0);
  return probed;
}

function compile(folder, compiler, source, output, ...flags) {
  const result = run(compiler, ['-O2', '-Wall', '-Wextra', '-Werror', `-I${root}/src`, path.join(root, 'tests/programs', source), '-o', output, ...flags], { cwd: folder });
  assert.equal(result.status, 0, result.stderr);
  return path.join(folder, output);
}

for (const [library, launcher] of libuvs()) {
  describe(`harmless on ${library}`, { concurrency: 2 }, () => {
    for (const name of run(legal, []).stdout.trim().split('\n')) {
      it(name, (t) => compare(t, [...launcher, legal, name]));
    }

    it('an exception, after which loops are measured again', async (t) => {
      const { report } = await compare(t, [...launcher, compile(scratch(t), 'c++', 'libuv-throw.cc', 'throw', '-luv')], { flags: [] });
      assert.ok(faults(report).some(({ phase, max_ms: ms }) => phase === 'timers' && ms >= 100));
      assert.match(report.loops[0].note, /left uv_run by an exception/);
    });
  });
}

describe('with plug-ins', () => {
  const plugin = (folder, version, ...libuv) =>
    compile(folder, 'cc', 'plugin.c', `${version}.so`, '-shared', '-fPIC', `-DVERSION="${version}"`, ...libuv);
  const stalls = ({ report }) => faults(report).filter(({ max_ms: ms }) => ms >= 100).reduce((sum, { count }) => sum + count, 0);

  it('one is unloaded with its libuv, and the next is recorded', async (t) => {
    const cwd = scratch(t);
    const result = await compare(t, [host, 'reload', plugin(cwd, 'old', '-luv'), plugin(cwd, 'new', '-luv')], { cwd, flags: [] });
    assert.match(result.stdout, /^old .*\nnew /);
    assert.equal(stalls(result), 2);
  });

  it('a child that is forked while one pumps its loop can load libraries', async (t) => {
    const { status } = await compare(t, [host, 'fork', plugin(scratch(t), 'pump', '-luv')]);
    assert.equal(status, 0);
  });

  it('each of two keeps its own libuv, and the report says that one is not recorded', { skip: !nodeVersion(26) }, async (t) => {
    const cwd = scratch(t);
    // A private copy under another name, as Python's wheels bundle their libraries.
    const bytes = fs.readFileSync(path.join(nodeVersion(26), '../../lib/libuv.so.1'), 'latin1');
    fs.writeFileSync(path.join(cwd, 'libuw.so.1'), bytes.replaceAll('libuv.so.1', 'libuw.so.1'), 'latin1');
    const plugins = [plugin(cwd, 'shared', '-luv'), plugin(cwd, 'private', './libuw.so.1', `-Wl,-rpath,${cwd}`)];
    const result = await compare(t, [host, 'keep', ...plugins], { cwd, flags: [] });
    assert.equal(stalls(result), 1);
    assert.match(result.report.unprobed[0].reason, /more than one copy of libuv/);
  });

  for (const options of [[], ['--require', path.join(build, 'lib/loopscope/register.cjs')]]) {
    it(`Node itself is one, and is recorded once with its JavaScript ${options[0] ?? ''}`, { skip: !nodeVersion(26) }, async (t) => {
      const folder = path.join(nodeVersion(26), '../../lib');
      const libnode = path.join(folder, fs.readdirSync(folder).find((name) => name.startsWith('libnode.so.')));
      const script = write(scratch(t), 'app.cjs', `setTimeout(function slow() {
        for (const end = Date.now() + 200; Date.now() < end;);
        require('node:fs').stat('.', () => console.log('done'));
      }, 20);`);
      const env = ['env', `LOOPSCOPE_SPOOL=${scratch(t)}`];
      const bare = run(env[0], [env[1], host, 'node', libnode, ...options, script]);
      const probed = await recordAsync(t, [host, 'node', libnode, ...options, script]);
      assert.deepEqual(outcome(probed), outcome(bare));
      assert.equal(probed.report.loops.length, 1);
      assert.equal(faults(probed.report)[0].culprit.function, 'slow');
    });
  }
});

describe('a limit gives its reason', () => {
  it("a thread's 33rd loop", async (t) => {
    const { report } = await recordAsync(t, [legal, 'open-loops']);
    assert.equal(report.loops.length, 32);
    assert.deepEqual(report.unprobed.map(({ reason }) => /more than 32 loops/.test(reason)), [true]);
  });

  it('a program that needs to have one thread', async (t) => {
    const { report } = await recordAsync(t, [legal, 'unshare']);
    assert.match(report.loops[0].note, /capabilities or namespaces/);
  });

  it('a seccomp filter that refuses timers', async (t) => {
    const { report } = await recordAsync(t, [path.join(programs, 'deny'), 'timer_create', path.join(programs, 'libuv-cases'), 'cpu']);
    assert.match(report.loops[0].note, /timer_create was refused/);
  });
});

it('has the stacks of twelve loops that stall at once', async (t) => {
  const { report } = await recordAsync(t, [path.join(programs, 'libuv-cases'), 'crowd']);
  const named = faults(report).filter(({ culprit }) => culprit?.function === 'compress_for_long');
  assert.deepEqual(named.map((finding) => finding.all_loops.loops), [12]);
});

it('loses nothing to a seccomp filter that refuses process_vm_readv', async (t) => {
  const deny = [path.join(programs, 'deny'), 'process_vm_readv'];
  const script = `setTimeout(function hash() { crypto.pbkdf2Sync('a', 'b', 3e5, 64, 'sha512'); }, 20); const crypto = require('node:crypto');`;
  for (const [name, ...command] of [
    ['compress_block', path.join(programs, 'libuv-cases'), 'cpu'],
    ['resize_image', path.join(programs, 'libuv-cases'), 'pool'],
    ['hash', process.execPath, write(scratch(t), 'app.cjs', script)],
  ]) {
    const { report } = await recordAsync(t, [...deny, ...command]);
    assert.match(JSON.stringify(faults(report)[0]), new RegExp(`\\b${name}\\b`));
    assert.equal(report.loops[0].note, null);
  }
});
