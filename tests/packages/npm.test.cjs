'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { root, build, run, start, until } = require('../support.cjs');
const { version, must, make, folder, project, blamesApp, assertMainJob } = require('./support.cjs');

const QUIETLY = ['--no-audit', '--no-fund', '--loglevel=error'];
const NPX = ['npx', '--offline', 'loopscope'];
const inCheckout = { skip: !fs.existsSync(path.join(root, '.git')) && 'needs a git checkout' };

test('the npm package', async (t) => {
  make(['npm-package']);
  const user = project(t);
  fs.copyFileSync(path.join(build, `loopscope-${version}.tgz`), path.join(user.cwd, 'loopscope.tgz'));
  must('npm', ['install', '--offline', '--ignore-scripts', ...QUIETLY, './loopscope.tgz'], user);
  const installed = path.join(user.cwd, 'node_modules/loopscope');
  const bin = path.join(installed, 'dist/bin/loopscope');

  await t.test('names its platform, and has nothing to fetch or build', () => {
    const { os, cpu, libc, scripts, dependencies } = require(path.join(installed, 'package.json'));
    assert.deepEqual([os, cpu, libc], [['linux'], [process.arch], ['glibc']]);
    assert.deepEqual([scripts, dependencies], [undefined, undefined]);
  });

  await t.test('takes only glibc from the system, and has a licence for the rest', () => {
    const notices = fs.readFileSync(path.join(installed, 'dist/licenses/README.md'), 'utf8');
    const probe = path.join(installed, 'dist/lib/loopscope/preload.so');
    const libraries = [...must('ldd', [bin, probe]).matchAll(/(\S+) => (\S+)/g)]
      .filter(([, name]) => !/^lib(c|m|dl|rt|pthread)\.so/.test(name));
    assert.ok(libraries.some(([, name]) => name.startsWith('libsqlite3')));
    for (const [, name, file] of libraries) {
      assert.ok(file.startsWith(installed), `${name} is ${file}`);
      const row = notices.split('\n').find((line) => line.includes(`/${name} |`));
      assert.ok(fs.existsSync(path.join(installed, 'dist/licenses', row.split('|')[3].trim())), row);
    }
    assert.ok(fs.existsSync(path.join(installed, 'dist/licenses/common-licenses/LGPL-2.1')));
  });

  await t.test('does the main job', () => assertMainJob(NPX, user));

  for (const flag of ['--require', '--import']) {
    await t.test(`joins a daemon with ${flag} loopscope/register`, async (t) => {
      const own = folder(t, { owned: true });
      const env = { ...user.env, LOOPSCOPE_SPOOL: path.join(own, 'spool'), LOOPSCOPE_DB: path.join(own, 'daemon.db') };
      const options = { ...user, env };
      const daemon = start(t, bin, ['daemon', '--listen', `unix:${own}/socket`], options);
      await until('the daemon', () => fs.existsSync(`${own}/socket`) && fs.existsSync(env.LOOPSCOPE_SPOOL));
      must('node', [flag, 'loopscope/register', 'app.js'], options);
      await until('the finding', () => {
        const { status, stdout } = run(bin, ['report', '--json'], options);
        return status === 0 && JSON.parse(stdout).findings.some(blamesApp);
      });
      daemon.kill();
      assert.equal((await daemon.exited).status, 0);
    });
  }
});

test('npm builds it from a git URL', inCheckout, (t) => {
  const user = project(t);
  // As this user, whose npm cache tools/setup has filled.
  const options = { cwd: user.cwd, env: { CFLAGS: '-O0' } };
  must('npm', ['install', '--prefer-offline', ...QUIETLY, `git+file://${root}`], options);
  assertMainJob(NPX, user);
  const script = must('node', ['-p', 'require.resolve("loopscope/register")'], user);
  assert.match(script, /\/loopscope\/register\.cjs\n$/);
});

test('npm ci in a checkout builds nothing', (t) => {
  const cwd = folder(t);
  const files = ['package.json', 'package-lock.json', 'tools/packaging/npm/prepare'];
  for (const file of files) fs.cpSync(path.join(root, file), path.join(cwd, file));
  const output = must('npm', ['ci', '--offline', '--omit=dev', '--no-audit', '--no-fund'], { cwd });
  assert.match(output, /prepare/);
  assert.deepEqual(fs.readdirSync(cwd).filter((name) => /^(dist|build|autom4te)/.test(name)), []);
});
