'use strict';
// What the package tests share: running an installed loopscope as a user without root.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { build, run, scratch, write } = require('../support.cjs');

const { version } = require('../../package.json');

const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
const JOBS = `-j${os.availableParallelism()}`;
const APP = `async function importRows() {
  for (const end = Date.now() + 400; Date.now() < end; ) await null;
}
setTimeout(importRows, 50);
`;

/** Runs a program that must succeed, and returns its output. */
function must(program, args, options) {
  const { status, stdout, stderr } = run(program, args, { timeout: 900000, ...options });
  assert.equal(status, 0, `${program} ${args.join(' ')}\n${stdout.slice(-3000)}\n${stderr.slice(-3000)}`);
  return stdout;
}

/** Makes a target in the shared build. */
const make = (args, options) => must('make', ['-s', '-C', build, JOBS, ...args], options);

/** A folder outside the checkout that the user without root can read, or with `owned`, write. */
function folder(t, { owned = false } = {}) {
  const made = scratch(t);
  fs.chmodSync(made, 0o755);
  if (owned && NOBODY.uid) fs.chownSync(made, NOBODY.uid, NOBODY.gid);
  return made;
}

/** A project with app.js in it, which starves its loop. Returns the options that run programs there without root. */
function project(t) {
  const cwd = folder(t, { owned: true });
  write(cwd, 'app.js', APP);
  fs.chmodSync(write(cwd, 'package.json', '{"private": true}'), 0o666);
  const env = { HOME: cwd, XDG_CACHE_HOME: path.join(cwd, '.cache'), npm_config_update_notifier: 'false' };
  return { cwd, env, ...NOBODY };
}

const blamesApp = ({ kind, culprit }) => kind === 'microtask-starvation' && culprit?.function === 'importRows';

/** The main job: `run` names what starved app.js. `loopscope` is the command's words. */
function assertMainJob([program, ...args], user) {
  const { status, stderr } = run(program, [...args, 'run', '--', 'node', 'app.js'], user);
  assert.equal(status, 0, stderr);
  assert.match(stderr, /Microtask starvation[^]*importRows +app\.js:\d/);
}

module.exports = { version, JOBS, must, make, folder, project, blamesApp, assertMainJob };
