'use strict';
// Starts and stops daemons, and programs that record into their spools.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');

const { bin, scratch, start, until } = require('../support.cjs');
const { BLOCK, sql } = require('./recording.cjs');

const node = process.execPath;
const STALL = `${BLOCK}; setTimeout(function slow() { block(120); }, 1);`;
const TICKING = `${BLOCK}; setInterval(function slow() { block(8); }, 30);
  process.stdin.on('end', process.exit).resume();`;

function place(t) {
  const folder = scratch(t);
  return { folder, db: path.join(folder, 'daemon.db'), spool: path.join(folder, 'spool') };
}

const daemonArgs = ({ db, spool }, ...flags) => [
  'daemon',
  '--db',
  db,
  '--spool',
  spool,
  '--listen',
  '127.0.0.1:0',
  ...flags,
];
const execArgs = ({ spool }, program, ...flags) => ['exec', '--spool', spool, ...flags, '--', node, '-e', program];
const segments = ({ spool }) => fs.readdirSync(spool).filter((name) => name.endsWith('.loop'));
const says = (daemon, pattern) => until(String(pattern), () => pattern.test(daemon.output.stderr));
const value = (db, query) => Object.values(sql(db, query)[0])[0];

async function ready(daemon) {
  await says(daemon, /collecting from/);
  daemon.health = () => fetch(`${/http:\/\/\S+/.exec(daemon.output.stderr)}/healthz`);
  return daemon;
}

const startDaemon = (t, where, ...flags) => ready(start(t, bin, daemonArgs(where, ...flags)));

async function stop(daemon) {
  daemon.kill('SIGTERM');
  const result = await daemon.exited;
  assert.equal(result.status, 0, result.stderr);
  return result;
}

async function runDaemonOnce(t, where) {
  return stop(await startDaemon(t, where));
}

module.exports = { STALL, TICKING, daemonArgs, execArgs, node, place, ready, runDaemonOnce, says, segments, startDaemon, stop, value };
