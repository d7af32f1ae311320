'use strict';
// What the end-to-end tests share: the built program, scratch folders and other Node versions.
const assert = require('node:assert/strict');
const { spawn, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const root = path.resolve(__dirname, '..');
const build = path.resolve(process.env.LOOPSCOPE_BUILD ?? path.join(root, 'build'));
const bin = path.join(build, 'bin', 'loopscope');
const cache = path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), '.cache'), 'loopscope');

// Children must not take themselves for part of this test run.
delete process.env.NODE_TEST_CONTEXT;

/** A folder that is removed when test `t` ends. */
function scratch(t) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-test-'));
  t.after(() => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Writes `text` to `name` under `folder`, and returns the path. */
function write(folder, name, text) {
  const file = path.join(folder, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
  return file;
}

function withDefaults({ env, ...options }) {
  return { timeout: 60000, killSignal: 'SIGKILL', ...options, env: { ...process.env, ...env } };
}

/** Runs a program to its end. `env` adds to this process's environment. */
function run(program, args, options = {}) {
  const result = spawnSync(program, args, { encoding: 'utf8', maxBuffer: 1 << 28, ...withDefaults(options) });
  if (result.error) throw result.error;
  return result;
}

/** Starts a program that is killed when test `t` ends. `exited` gives what `run` would. */
function start(t, program, args, options = {}) {
  const child = spawn(program, args, withDefaults(options));
  child.output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name]?.setEncoding('utf8').on('data', (text) => (child.output[name] += text));
  }
  child.exited = new Promise((resolve) => {
    child.on('close', (status, signal) => resolve({ status, signal, ...child.output }));
  });
  t.after(() => child.kill('SIGKILL'));
  return child;
}

const loopscope = (args, options) => run(bin, args, options);

/** Runs a reading command with --json, and returns its document. */
function json(db, ...args) {
  const result = loopscope([...args, '--db', db, '--json']);
  assert.equal(result.status, 0, result.stderr);
  return JSON.parse(result.stdout);
}

/** Records `command` into a new database. Returns what `run` does, plus `db` and `report`. */
function record(t, command, { flags = [], ...options } = {}) {
  const db = path.join(scratch(t), 'run.db');
  const result = loopscope(['run', '--db', db, '--quiet', ...flags, '--', ...command], options);
  return { ...result, db, report: json(db, 'report') };
}

/** Polls until `check` returns something truthy, and returns that. */
async function until(what, check, timeoutMs = 20000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(20)) {
    const value = await check();
    if (value) return value;
  }
  assert.fail(`timed out waiting for ${what}`);
}

function near(actual, expected, tolerance, what = 'value') {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${what} is ${actual}, not within ${tolerance} of ${expected}`);
}

const missed = new Set();

/** The path of a Node major version that tools/setup installed. Without it, a test is skipped. */
function nodeVersion(major) {
  const node = path.join(cache, `node-${major}`, 'bin', 'node');
  if (fs.existsSync(node)) return node;
  if (!missed.has(node)) test(`everything on Node ${major}`, { skip: `${node} is missing` });
  missed.add(node);
  return undefined;
}

/** This Node and some others, as [name, path]; LOOPSCOPE_TEST_NODES="18 22" picks those. */
function nodes(others = '18 26') {
  const majors = (process.env.LOOPSCOPE_TEST_NODES ?? others).split(' ').filter(Boolean).filter(nodeVersion);
  return [['this Node', process.execPath], ...majors.map((major) => [`Node ${major}`, nodeVersion(major)])];
}

/** The system's libuv and a recent one, as [name, the words that start a program on it]. */
function libuvs() {
  const recent = nodeVersion(26) && ['a recent libuv', ['env', `LD_LIBRARY_PATH=${path.resolve(nodeVersion(26), '../../lib')}`]];
  return [["the system's libuv", []], recent].filter(Boolean);
}

/** `record` for tests that run side by side. */
async function recordAsync(t, command, { flags = [], ...options } = {}) {
  const db = path.join(scratch(t), 'run.db');
  const result = await start(t, bin, ['run', '--db', db, '--quiet', ...flags, '--', ...command], options).exited;
  return { ...result, db, report: json(db, 'report') };
}

/** A report's findings without its notes on start-up and on a busy machine, longest first. */
function faults(report) {
  return report.findings
    .filter(({ kind, phase }) => kind !== 'suspended' && phase !== 'startup')
    .sort((a, b) => b.max_ms - a.max_ms);
}

module.exports = {
  root, build, bin, scratch, write, run, start, loopscope, json, record, recordAsync, faults, until, near,
  nodeVersion, nodes, libuvs,
};
