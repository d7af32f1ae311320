'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { build, run, write } = require('../support.cjs');
const { version, JOBS, must, make, folder, project, assertMainJob } = require('./support.cjs');

// Halves the time of a build. The other packages hold the optimised one.
const QUICKLY = ['CFLAGS=-O0', '--disable-dependency-tracking'];

/** An environment in which the programs that could fetch something fail. */
function withoutFetching(t) {
  const stubs = folder(t);
  for (const name of ['node', 'npm', 'npx', 'curl', 'wget']) {
    fs.chmodSync(write(stubs, name, `#!/bin/sh\necho "the build ran ${name}" >&2\nexit 1\n`), 0o755);
  }
  return { PATH: `${stubs}:${process.env.PATH}` };
}

test('the tarball', async (t) => {
  const env = withoutFetching(t);
  make(['distcheck', `DISTCHECK_CONFIGURE_FLAGS=${QUICKLY.join(' ')}`], { env });
  const home = folder(t);
  must('tar', ['-C', home, '-xf', path.join(build, `loopscope-${version}.tar.gz`)]);
  const cwd = path.join(home, `loopscope-${version}`);
  const git = (...args) => must('git', args, { cwd });
  git('init');
  git('add', '.');

  /** Builds in the source tree, installs, and moves the result. Returns the summary and the program. */
  function install(name, flags) {
    const [prefix, moved] = [path.join(home, 'prefix'), path.join(home, name)];
    const summary = must('./configure', [`--prefix=${prefix}`, ...QUICKLY, ...flags], { cwd, env });
    must('make', [JOBS, 'install'], { cwd, env });
    fs.renameSync(prefix, moved);
    return { summary, bin: path.join(moved, 'bin/loopscope') };
  }

  await t.test('holds the manual, the tests, the tools and the licences', () => {
    const files = ['docs/cli.md', 'tests/e2e/run.test.cjs', 'tools/test', 'LICENSE', 'node_modules/uplot/LICENSE',
      'node_modules/node-api-headers/LICENSE'];
    assert.deepEqual(files.filter((file) => !fs.existsSync(path.join(cwd, file))), []);
  });

  await t.test('names every missing library at once, but does not need cmocka', () => {
    const options = { cwd: folder(t), env: { PKG_CONFIG_LIBDIR: '/nowhere', PKG_CONFIG_PATH: '' } };
    const { status, stderr } = run(path.join(cwd, 'configure'), QUICKLY, options);
    assert.equal(status, 1);
    assert.match(stderr, /libuv >= [\d.]+: apt install libuv1-dev\n[^]*ncursesw: apt install libncurses-dev\n/);
    assert.doesNotMatch(stderr, /cmocka/);
  });

  await t.test('does the main job wherever it is moved, and leaves nothing for git to see', () => {
    const { summary, bin } = install('moved here', []);
    assert.match(summary, /Node probe: +yes\n.*Man pages: +yes\n.*\n+$/);
    assertMainJob([bin], project(t));
    assert.equal(git('ls-files', '--others', '--modified', '--exclude-standard'), '');
  });

  await t.test('without the Node probe, still finds the stall and says what it cannot see', () => {
    fs.rmSync(path.join(cwd, 'node_modules/node-api-headers'), { recursive: true });
    const { summary, bin } = install('plain', ['--disable-node-probe']);
    assert.match(summary, /Node probe: +no\n/);
    const user = project(t);
    const { status, stderr } = run(bin, ['run', '--', 'node', 'app.js'], user);
    assert.equal(status, 0, stderr);
    assert.match(stderr.replace(/\s+/g, ' '), /built without its Node probe/);
    const { findings } = JSON.parse(must(bin, ['report', '--json'], user));
    assert.ok(findings.some(({ phase, max_ms }) => phase === 'timers' && max_ms > 390), stderr);
  });
});
