'use strict';
// What the tests of `run` and `daemon` share.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { run } = require('../support.cjs');

/** Source text that defines block(ms). It holds the loop asleep, which reads the same on a crowded machine. */
const BLOCK = 'function block(ms) { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms); }';

/** setpriv's arguments for becoming an ordinary user. */
const NOBODY = ['--reuid=65534', '--regid=65534', '--clear-groups'];

/** The rows that plain sqlite3 gives. */
function sql(db, query) {
  const result = run('sqlite3', ['-json', '-cmd', '.timeout 10000', db, query]);
  assert.equal(result.status, 0, result.stderr);
  return JSON.parse(result.stdout || '[]');
}

function isAlive(pid) {
  try {
    return !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

const asRoot = process.getuid() === 0;
const canMount = run('unshare', ['-Urm', 'mount', '-t', 'tmpfs', 'none', '/dev/shm']).status === 0;

module.exports = { BLOCK, NOBODY, sql, isAlive, asRoot, canMount };
