'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { root, build } = require('../support.cjs');
const { version, must, make, folder, project, assertMainJob } = require('./support.cjs');

test('the Debian package', async (t) => {
  make(['deb']);
  const [architecture, multiarch] = ['ARCH', 'MULTIARCH'].map((name) =>
    must('dpkg-architecture', [`-qDEB_HOST_${name}`]).trim());
  const deb = path.join(build, `loopscope_${version}_${architecture}.deb`);
  // Unpacked and not installed, so that the test leaves no user and no daemon on the machine.
  const system = folder(t);
  must('dpkg-deb', ['--raw-extract', deb, system]);
  const read = (file) => fs.readFileSync(path.join(system, file), 'utf8');
  const bin = path.join(system, 'usr/bin/loopscope');
  const libdir = path.join(system, 'usr/lib', multiarch);

  await t.test('passes lintian', () => {
    assert.equal(must('lintian', ['--allow-root', '--fail-on', 'error,warning', deb]), '');
  });

  await t.test('holds the unit, the manual and the completions', () => {
    const files = must('dpkg-deb', ['--contents', deb]);
    const unit = files.match(/\.(\S*\/systemd\/system\/loopscope\.service)$/m)[1];
    assert.match(read(unit), /^ExecStart=\/usr\/bin\/loopscope daemon/m);
    assert.match(read('DEBIAN/postinst'), /systemd-sysusers[^]*systemd-tmpfiles[^]*loopscope\.service/);
    const expected = ['man1/loopscope.1.gz', 'man1/loopscope-run.1.gz', 'man3/libloopscope.3.gz',
      'bash-completion/completions/loopscope', 'zsh/vendor-completions/_loopscope'];
    for (const file of expected) assert.ok(files.includes(`/${file}\n`), `${file} is missing`);
  });

  await t.test('does the main job', () => assertMainJob([bin], project(t)));

  await t.test("builds and records the example of the library's man page", () => {
    const user = project(t);
    const page = fs.readFileSync(path.join(root, 'docs/man/libloopscope.3.scd'), 'utf8');
    fs.writeFileSync(path.join(user.cwd, 'first.c'), page.split('# EXAMPLES')[1].split('```')[1]);
    const env = { PKG_CONFIG_PATH: path.join(libdir, 'pkgconfig'), PKG_CONFIG_SYSROOT_DIR: system };
    const flags = must('pkg-config', ['--cflags', '--libs', 'loopscope'], { env }).trim().split(' ');
    must('cc', ['first.c', ...flags, `-Wl,-rpath,${libdir}`, '-o', 'first'], user);
    assert.equal(must(bin, ['run', '--', './first'], user), 'tick\ntimeout\n');
    assert.equal(JSON.parse(must(bin, ['report', '--json'], user)).loops.length, 1);
  });
});
