'use strict';
// What the tests of `dump` and `attach` share. They trace only processes that they have started.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');

const { bin, json, loopscope, root, scratch, start, until } = require('../support.cjs');

const HANGS = path.join(root, 'tests/programs/hangs.cjs');

/** Each way to hang, as [name, the function that a dump must name, Node's options, the script's arguments]. */
const hangs = (node) => [
  ['the interpreter', 'spin', ['--no-opt', '--no-sparkplug', '--no-maglev'], ['spin']],
  ['Sparkplug', 'spin', ['--sparkplug', '--always-sparkplug', '--no-opt', '--no-maglev'], ['spin']],
  ...(/node-(2[2-9])/.test(node) ? [['Maglev', 'spin', ['--maglev', '--no-turbofan'], ['spin']]] : []),
  ['TurboFan', 'spin', [], ['spin']],
  ['an inlined function', 'mix', [], ['inlined']],
  ['a regular expression', 'regex', [], ['regex']],
  ['JSON.parse', 'json', [], ['json']],
  ['execSync', 'exec', [], ['exec']],
  ['an await loop', 'awaits', [], ['awaits']],
  ['heavy allocation', 'allocate', [], ['allocate']],
  ['a worker', 'spin', [], ['spin', 'worker']],
].map(([name, culprit, options, args]) => [name, culprit, options.filter((option) => option !== '--no-maglev' || !/node-18/.test(node)), args]);

const lineOf = (kind) => fs.readFileSync(HANGS, 'utf8').split('\n').findIndex((line) => line.endsWith(`// @${kind}`)) + 1;

/** Starts a program, and waits for it to print "ready". */
async function ready(t, [program, ...args], options) {
  const child = start(t, program, args, options);
  await until(`${args.join(' ')} to be ready`, () => {
    assert.equal(child.exitCode, null, child.output.stderr);
    return child.output.stdout.includes('ready');
  });
  return child;
}

function dump(pid, options) {
  const result = loopscope(['dump', '--json', String(pid)], options);
  assert.equal(result.status, 0, result.stderr);
  return JSON.parse(result.stdout);
}

const ownFrame = (thread) => thread.stack.find(({ role }) => role === 'application');

/** Starts `attach`, and waits until it records. `finish` ends it, and gives what it printed with its report. */
async function attach(t, pid, flags = []) {
  const db = path.join(scratch(t), 'attach.db');
  const child = start(t, bin, ['attach', '--db', db, ...flags, String(pid)]);
  await until('the recording to begin', () => {
    assert.equal(child.exitCode, null, child.output.stderr);
    return child.output.stderr.includes('Ctrl-C');
  });
  child.db = db;
  child.finish = async () => {
    child.kill('SIGINT');
    const result = await child.exited;
    assert.equal(result.status, 0, result.stderr);
    return { ...result, db, report: json(db, 'report') };
  };
  return child;
}

/** What a process holds that an attachment could leave behind. */
function holdings(pid) {
  const read = (name) => { try { return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8'); } catch { return ''; } };
  const link = (fd) => { try { return fs.readlinkSync(`/proc/${pid}/fd/${fd}`); } catch { return 'socket'; } };
  const tasks = fs.readdirSync(`/proc/${pid}/task`);
  return {
    threads: tasks.length,
    files: fs.readdirSync(`/proc/${pid}/fd`).map((fd) => link(fd).replace(/\[\d+]/, '')).filter((name) => !name.startsWith('socket')).sort(),
    segments: read('maps').split('\n').filter((line) => line.includes('.loop')),
    stopped: tasks.filter((tid) => /State:\s+[tT]|TracerPid:\s+[1-9]/.test(read(`task/${tid}/status`))),
  };
}

module.exports = { HANGS, hangs, lineOf, ready, dump, ownFrame, attach, holdings };
