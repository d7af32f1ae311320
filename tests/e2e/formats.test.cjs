'use strict';
// What any release has stored opens whole in this one. formats/N.sql is a recording in format N.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { json, loopscope, run, scratch, until } = require('../support.cjs');
const { sql } = require('./recording.cjs');
const { daemon, serve } = require('./serving.cjs');

// What each recording showed when it was made.
const RELEASED = {
  1: { stall: ['blocked-callback', 'timers', 125.47872, 'price', 2], wallMs: 205.107445, busy: [4, 125.722124] },
  2: {
    stall: ['blocked-callback', 'timers', 125.253296, 'price', 2],
    wallMs: 219.988305,
    busy: [3, 178.004667],
    signal: 11,
  },
};

function restore(t, version) {
  const db = path.join(scratch(t), 'old.db');
  const result = run('sqlite3', ['-bail', db], { input: fs.readFileSync(path.join(__dirname, `formats/${version}.sql`)) });
  assert.equal(result.status, 0, result.stderr);
  return db;
}

function assertWhole(db, expected) {
  const { findings, loops } = json(db, 'report', '--run', '1');
  const stalls = findings.map((one) => [one.kind, one.phase, one.max_ms, one.culprit.function, one.culprit.line]);
  assert.deepEqual(stalls, [expected.stall]);
  assert.equal(loops[0].wall_ms, expected.wallMs);
  assert.equal(loops[0].exit_signal, expected.signal ?? null);
  const busy = json(db, 'hist', 'busy', '--run', '1');
  assert.deepEqual([busy.count, busy.sum_ms], expected.busy);
  assert.ok(json(db, 'stall', '1').iterations.length > 0);
  assert.match(loopscope(['export', '--db', db, '--run', '1', '--format', 'folded']).stdout, /price/);
}

const recordInto = (db) => assert.equal(loopscope(['run', '--db', db, '--', process.execPath, '-e', '0']).status, 0);

for (const [version, expected] of Object.entries(RELEASED)) {
  test(`a recording in format ${version} is read unchanged, and survives a new run`, (t) => {
    const db = restore(t, version);
    const before = fs.readFileSync(db);
    assertWhole(db, expected);
    assert.deepEqual(fs.readFileSync(db), before);
    recordInto(db);
    assertWhole(db, expected);
    assert.equal(json(db, 'report').run.id, 2);
  });

  test(`a recording in format ${version} is exported whole`, (t) => {
    const db = restore(t, version);
    const copy = path.join(scratch(t), 'copy.db');
    const before = fs.readFileSync(db);
    const result = loopscope(['export', '--db', db, '--format', 'sqlite', '-o', copy]);
    assert.equal(result.status, 0, result.stderr);
    assertWhole(copy, expected);
    assert.deepEqual(fs.readFileSync(db), before);
  });

  test(`a daemon's data in format ${version} expires`, async (t) => {
    const folder = scratch(t);
    const db = path.join(folder, 'daemon.db');
    fs.copyFileSync(restore(t, version), db);
    sql(db, "UPDATE runs SET kind = 'daemon'");
    // Whatever the date is today, the recording is old.
    sql(db, `UPDATE loops SET start_ns = 1, end_ns = 2; UPDATE stalls SET start_ns = 1;
      UPDATE intervals SET time_ns = 0; UPDATE unrolled SET time_ns = 0`);
    await daemon(t, ['--retain', '3s'], folder);
    await until('expiry', () => sql(db, 'SELECT id FROM loops UNION ALL SELECT id FROM stalls').length === 0);
  });
}

test('a server that has an old file open sees what is recorded after its migration', async (t) => {
  const db = restore(t, 1);
  const server = await serve(t, db);
  const latestSignal = async () => (await server.get('/api/v1/report')).json().loops[0].exit_signal;
  assert.equal(await latestSignal(), null);
  loopscope(['run', '--db', db, '--', process.execPath, '-e', "process.kill(process.pid, 'SIGKILL')"]);
  assert.equal(await latestSignal(), 9);
});

test('a migration keeps the ids of frames, and gives none twice', (t) => {
  const db = restore(t, 1);
  sql(db, "UPDATE sqlite_sequence SET seq = 5000 WHERE name = 'frames'");
  const frames = 'SELECT stack_id, depth, id, function, line FROM stack_frames WHERE id < 5000';
  const before = sql(db, frames);
  recordInto(db);
  assert.deepEqual(sql(db, frames), before);
  const counters = sql(db, "SELECT name, seq >= 5000 AS kept FROM sqlite_sequence WHERE name LIKE '%frames'");
  assert.deepEqual(counters, [{ name: 'frames', kept: 1 }]);
});

test('the tables do not change without a new format', (t) => {
  const db = path.join(scratch(t), 'new.db');
  recordInto(db);
  const [{ user_version: version }] = sql(db, 'PRAGMA user_version');
  const columns = `SELECT t.name AS owner, c.* FROM sqlite_schema t, pragma_table_info(t.name) c
    WHERE t.type = 'table' ORDER BY 1, 2`;
  assert.deepEqual(sql(db, columns), sql(restore(t, version), columns));
});
