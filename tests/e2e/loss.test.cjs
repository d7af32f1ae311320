'use strict';
// What happens to recordings when their files are deleted, replaced, crowded out or oddly named.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');

const { bin, scratch, write, run, start, loopscope, json, until } = require('../support.cjs');
const { BLOCK, sql, canMount } = require('./recording.cjs');
const { STALL, daemonArgs, execArgs, node, place, runDaemonOnce, says, segments, startDaemon, stop, value } = require('./daemon-support.cjs');

const stallsIn = (db) => JSON.parse(loopscope(['stall', '--json', '--db', db]).stdout || '{"stalls":[]}').stalls.filter(({ culprit }) => culprit?.function === 'block');
const servicesIn = (db) => stallsIn(db).map(({ service }) => service).sort();

/** It stalls for each piece of its input, and is otherwise lightly busy. */
function startServer(t, where) {
  const source = `${BLOCK}; setInterval(() => {}, 20); process.stdin.on('data', () => { block(120); console.log('.'); }).on('end', process.exit);`;
  const server = start(t, bin, execArgs(where, source, '--service', 'shop'));
  server.stall = () => {
    const { length } = server.output.stdout;
    server.stdin.write('.');
    return until('the stall', () => server.output.stdout.length > length);
  };
  return server;
}

describe('under a daemon', { concurrency: true }, () => {
  for (const [fate, meddle, services] of [
    ['deleted', ({ db }) => ['', '-wal', '-shm'].forEach((suffix) => fs.rmSync(db + suffix)), ['after']],
    ['moved away', ({ db }) => fs.renameSync(db, `${db}.old`), ['after']],
    ['replaced', ({ db, backup }) => fs.renameSync(backup, db), ['after', 'backup']],
    ['overwritten', ({ db, backup }) => fs.copyFileSync(backup, db), ['after', 'backup']],
    ['robbed of its log', ({ db }) => fs.rmSync(`${db}-wal`), ['after', 'before']],
  ]) {
    it(`a database that is ${fate} is opened again`, async (t) => {
      const where = place(t), other = place(t);
      const record = ({ spool }, service) => start(t, bin, execArgs({ spool }, STALL, '--service', service)).exited;
      if (services.includes('backup')) await record(other, 'backup').then(() => runDaemonOnce(t, other));
      await record(where, 'before');
      const daemon = await startDaemon(t, where);
      await until('an empty spool', () => segments(where).length === 0);
      meddle({ ...where, backup: other.db });
      await record(where, 'after');
      await says(daemon, /opening it again[^]*collecting from/);
      await stop(daemon);
      assert.deepEqual([servicesIn(where.db), value(where.db, 'PRAGMA integrity_check')], [services, 'ok']);
      if (fate === 'moved away') assert.deepEqual(servicesIn(`${where.db}.old`), ['before']);
    });
  }

  it('a database that is moved while someone reads it takes its log along', async (t) => {
    const where = place(t), daemon = await startDaemon(t, where), reader = start(t, 'sqlite3', [where.db]);
    reader.stdin.write('BEGIN; SELECT count(*) FROM runs;\n');
    await until('the reader', () => reader.output.stdout);
    await start(t, bin, execArgs(where, STALL, '--service', 'before')).exited;
    await until('an empty spool', () => segments(where).length === 0);
    fs.renameSync(where.db, `${where.db}.old`);
    await says(daemon, /opening it again[^]*collecting from/);
    reader.stdin.end();
    await Promise.all([reader.exited, stop(daemon)]);
    assert.deepEqual(servicesIn(`${where.db}.old`), ['before']);
  });

  it('a database that is replaced by something else ends the daemon, and the spool keeps the rest', async (t) => {
    const where = place(t), daemon = await startDaemon(t, where);
    fs.renameSync(write(where.folder, 'letter', 'Dear reader, '.repeat(100)), where.db);
    await start(t, bin, execArgs(where, STALL)).exited;
    const { status, stderr } = await daemon.exited;
    assert.deepEqual([status, /not a loopscope database/.test(stderr), segments(where).length], [1, true, 1]);
    assert.equal(fs.readFileSync(where.db, 'utf8'), 'Dear reader, '.repeat(100));
  });

  for (const isStopped of [false, true]) {
    it(`a program comes back to a spool that was deleted while the daemon ${isStopped ? 'was away' : 'ran'}`, async (t) => {
      const where = place(t), server = startServer(t, where);
      await server.stall();
      let daemon = await startDaemon(t, where);
      const [name] = segments(where);
      if (isStopped) await stop(daemon);
      fs.rmSync(where.spool, { recursive: true });
      await server.stall();
      if (isStopped) daemon = await startDaemon(t, where);
      await until('its segment', () => fs.existsSync(path.join(where.spool, name)));
      await server.stall();
      server.stdin.end();
      assert.equal((await server.exited).status, 0);
      await until('an empty spool', () => segments(where).length === 0);
      await stop(daemon);
      assert.deepEqual(sql(where.db, 'SELECT killed, end_ns IS NOT NULL AS ended FROM loops'), [{ killed: 0, ended: 1 }]);
      assert.deepEqual(servicesIn(where.db), ['shop', 'shop', 'shop']);
    });
  }
});

it('a program that starts while the spool is full is counted', { skip: !canMount }, (t) => {
  const where = place(t), quote = (args) => [bin, ...args].map((word) => `'${word}'`).join(' ');
  const disk = path.join(where.folder, 'disk'), spool = path.join(disk, 'spool');
  fs.mkdirSync(disk);
  const script = `mount -t tmpfs -o size=1m none "$0" && mkdir "$0/spool" && ! cat /dev/zero > "$0/filler" &&
    ${quote(execArgs({ spool }, 'setTimeout(() => {})'))} && cp -r "$0/spool" "$0/.."`;
  assert.equal(run('unshare', ['-Urm', 'sh', '-c', script, disk]).status, 0);
  return runDaemonOnce(t, where).then(() => {
    assert.deepEqual(json(where.db, 'report').unprobed.map(({ reason, count }) => [reason, count]), [['the spool was full', 1]]);
  });
});

it('segments that are pruned with no daemon are counted', async (t) => {
  const where = place(t), copies = 40;
  loopscope(execArgs(where, 'setTimeout(() => {})'));
  const bytes = fs.readFileSync(path.join(where.spool, segments(where)[0]));
  for (let i = 1; i <= copies; i++) fs.writeFileSync(path.join(where.spool, `${i}-0.loop`), bytes);
  loopscope(execArgs(where, 'setTimeout(() => {}, 200)'));
  const lost = copies + 2 - segments(where).length;
  assert.ok(lost > 0);
  await runDaemonOnce(t, where);
  assert.deepEqual([json(where.db, 'report').drops.segments, fs.readdirSync(where.spool)], [lost, []]);
});

it('any character may be in the path of a database or an export', (t) => {
  const folder = path.join(scratch(t), 'josé 日本?#%41'), [db, copy] = ['ü.db', '写し.db'].map((name) => path.join(folder, name));
  fs.mkdirSync(folder);
  assert.equal(loopscope(['run', '-q', '--db', db, node, '-e', STALL]).status, 0);
  assert.equal(loopscope(['export', '--db', 'ü.db', '-o', copy], { cwd: folder }).status, 0);
  assert.deepEqual([stallsIn(copy).length, fs.readdirSync(folder).sort()], [1, ['ü.db', '写し.db']]);
});

it('a setting is obeyed or refused', (t) => {
  const where = place(t), refused = loopscope(daemonArgs(where, '--retain', '1M'));
  assert.deepEqual([refused.status, /minutes or months/.test(refused.stderr)], [2, true]);
  const record = (text) => loopscope(['run', '-q', '--db', where.db, node, '-e', 'setTimeout(() => {})'], { env: { LOOPSCOPE_TRACE: text } });
  for (const text of ['true', 'On\r', 'no']) record(text);
  assert.deepEqual(sql(where.db, 'SELECT traced FROM loops').map(({ traced }) => traced), [1, 1, 0]);
  assert.match(record('maybe').stderr, /LOOPSCOPE_TRACE: 'maybe' is neither true nor false/);
});
