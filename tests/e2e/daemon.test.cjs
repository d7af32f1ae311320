'use strict';
// `loopscope daemon` and `exec`: that nothing is lost or repeated, whatever happens to the daemon.
const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { root, bin, scratch, write, run, start, loopscope, json, until } = require('../support.cjs');
const { BLOCK, NOBODY, sql, canMount, asRoot } = require('./recording.cjs');
const { STALL, TICKING, daemonArgs, execArgs, node, place, ready, runDaemonOnce, says, segments, startDaemon, stop, value } = require('./daemon-support.cjs');

test('it collects programs from before and after its start, logs their stalls, and stops cleanly', async (t) => {
  const where = place(t);
  loopscope(execArgs(where, STALL, '--service', 'before'));
  const daemon = await startDaemon(t, where);
  const after = start(t, bin, execArgs(where, `${STALL} console.log(process.pid)`), {
    env: { OTEL_SERVICE_NAME: 'after' },
  });
  assert.equal(Number((await after.exited).stdout), after.pid);

  const logged = () =>
    daemon.output.stdout
      .split('\n')
      .slice(0, -1)
      .map(JSON.parse)
      .filter((line) => line.phase === 'timers');
  await until('two lines', () => logged().length === 2);
  assert.deepEqual(
    logged().map((line) => [line.service, line.kind]),
    [
      ['before', 'blocked-callback'],
      ['after', 'blocked-callback'],
    ],
  );
  assert.equal((await daemon.health()).status, 200);
  await stop(daemon);
  assert.deepEqual(fs.readdirSync(where.folder, { recursive: true }).sort(), ['daemon.db', 'spool']);
  assert.equal(json(where.db, 'report').loops.length, 2);
});

test('a second daemon on the same spool or database is refused', async (t) => {
  const [first, second] = [place(t), place(t)];
  const daemon = await startDaemon(t, first);
  for (const [shared, where] of [
    ['spool', { ...second, spool: first.spool }],
    ['database', { ...second, db: first.db }],
  ]) {
    const result = loopscope(daemonArgs(where));
    assert.equal(result.status, 1);
    assert.match(result.stderr, new RegExp(`^loopscope: another daemon is already using the ${shared} .*\n$`));
  }
  assert.equal((await daemon.health()).status, 200);
});

test('exec starts the program even when it cannot be recorded', (t) => {
  const result = loopscope(execArgs({ spool: path.join(write(scratch(t), 'file', ''), 'spool') }, 'process.exit(5)'));
  assert.equal(result.status, 5);
  assert.match(result.stderr, /^loopscope: the program will not be recorded: .*\n$/);
  assert.equal(loopscope(['exec', '--spool', scratch(t), 'no-such-command']).status, 127);
});

test('a process that hung and was killed while no daemon ran is reported', async (t) => {
  const where = place(t);
  const script = write(
    where.folder,
    'hang.cjs',
    `${BLOCK}; setTimeout(() => {
    for (let i = 0; i < 40; i++) block(10);
    process.kill(process.pid, 'SIGKILL');
  }, 10);`,
  );
  assert.equal(loopscope(['exec', '--spool', where.spool, node, script]).signal, 'SIGKILL');
  await runDaemonOnce(t, where);
  const finding = json(where.db, 'report').findings[0];
  assert.deepEqual([finding.culprit.function, finding.ended, finding.max_ms > 250], ['block', false, true]);
});

test('after 100 kill -9s, the database equals that of a daemon that read everything once', async (t) => {
  const [where, control] = [place(t), place(t)];
  const program = start(t, bin, execArgs(where, TICKING, '--threshold', '5ms', '--service', 'load'));
  const name = await until('the segment', () => fs.existsSync(where.spool) && segments(where)[0]);
  fs.mkdirSync(control.spool);
  fs.linkSync(path.join(where.spool, name), path.join(control.spool, name));
  loopscope(execArgs(control, STALL, '--service', 'short'));
  const short = path.join(
    control.spool,
    segments(control).find((other) => other !== name),
  );

  for (let i = 0; i < 100; i++) {
    for (const { spool } of [where, control]) fs.linkSync(short, path.join(spool, `${i}-0.loop`));
    const daemon = start(t, bin, daemonArgs(where));
    // It prints its address just before its first pass, and its spool just after.
    if (i % 4 === 0) await ready(daemon);
    else if (i % 10 > 1) await once(daemon.stderr, 'data');
    await sleep(i % 50 === 24 ? 1100 : i % 7);
    daemon.kill('SIGKILL');
    assert.equal((await daemon.exited).signal, 'SIGKILL', daemon.output.stderr);
  }
  fs.rmSync(short);
  program.stdin.end();
  await program.exited;

  const contents = async (each) => {
    for (let i = 0; i < 2; i++) await runDaemonOnce(t, each);
    return [
      'PRAGMA integrity_check',
      'SELECT count(*), count(end_ns) FROM loops',
      'SELECT sum(wall_ns), sum(iterations), sum(callbacks) FROM history',
      'SELECT sum(busy_count), sum(busy_sum_ns), max(busy_max_ns) FROM history',
      "SELECT bucket, sum(count) FROM histograms WHERE metric = 'busy' GROUP BY 1",
      'SELECT count(*), sum(duration_ns), sum(settled) FROM stalls',
      'SELECT sum(count), sum(weight_ns) FROM stall_samples',
      'SELECT count(*), sum(timers_ns) FROM iterations',
      'SELECT service, family, sum(value) FROM counters GROUP BY 1, 2',
      'SELECT count(*) FROM cursors',
    ].map((query) => sql(each.db, query));
  };
  assert.deepEqual(await contents(where), await contents(control));
  assert.equal(value(where.db, 'SELECT count(*) FROM loops'), 101);
  const passes = value(where.db, "SELECT count(*) FROM intervals JOIN loops ON loops.id = loop_id WHERE service = 'load'");
  assert.ok(passes > 10, `only ${passes} daemons stored something`);
});

test('bad files are set aside with a log line, and other loops go on', async (t) => {
  const where = place(t);
  loopscope(execArgs(where, STALL));
  const good = fs.readFileSync(path.join(where.spool, segments(where)[0]));
  const at = (name) => path.join(where.spool, `1-${Buffer.from(name).toString('hex')}.loop`);
  const target = write(where.folder, 'target', good);
  fs.writeFileSync(at('empty'), '');
  fs.writeFileSync(at('foreign'), randomBytes(200000));
  fs.writeFileSync(at('truncated'), good.subarray(0, 20000));
  fs.writeFileSync(at('scribbled'), Buffer.from(good).fill(0xee, 1400, 3000));
  fs.writeFileSync(at('huge'), '');
  fs.truncateSync(at('huge'), 2 ** 40);
  fs.symlinkSync(target, at('link'));
  fs.mkdirSync(at('folder'));
  run('mkfifo', [at('pipe')]);
  write(where.spool, '1-bad.note', 'hello');
  write(where.spool, '1-a.note', '42\nbun\nIt has no libuv.\n');

  const { stderr } = await runDaemonOnce(t, where);
  assert.equal(stderr.match(/set aside/g).length, 9);
  assert.deepEqual(
    fs.readdirSync(where.spool).filter((name) => !name.endsWith('.bad')),
    [],
  );
  assert.deepEqual(sql(where.db, 'SELECT pid, program, reason FROM notes'), [
    { pid: 42, program: 'bun', reason: 'It has no libuv.' },
  ]);
  assert.equal(value(where.db, "SELECT sum(count) FROM drops WHERE what = 'segments'"), 9);
  assert.equal(value(where.db, "SELECT count(*) FROM worst_stalls WHERE phase = 'timers'"), 1);
  assert.deepEqual(fs.readFileSync(target), good);
});

test("a folder that is given as the spool keeps its owner's files", async (t) => {
  const where = place(t);
  const names = ['draft.tmp', 'drums.loop', ...Array.from({ length: 20 }, (_, i) => `meeting-${i}.note`)].sort();
  for (const name of names) write(where.spool, name, 'mine');
  const { stderr } = await runDaemonOnce(t, where);
  assert.doesNotMatch(stderr, /set aside/);
  assert.deepEqual(fs.readdirSync(where.spool).sort(), names);

  const { mode } = fs.statSync(where.spool);
  const refused = loopscope(daemonArgs(where, '--shared'));
  assert.match(refused.stderr, /^loopscope: cannot share the spool .*holds other files.*\n$/);
  assert.deepEqual([refused.status, fs.statSync(where.spool).mode], [1, mode]);
});

test('a storm of processes is taken in turns, within the limit on open files', async (t) => {
  const where = place(t);
  loopscope(execArgs(where, '0'));
  const first = path.join(where.spool, segments(where)[0]);
  for (let i = 1; i < 1000; i++) fs.linkSync(first, path.join(where.spool, `${i}-0.loop`));
  const daemon = await ready(start(t, 'prlimit', ['--nofile=300', bin, ...daemonArgs(where)]));
  await until('an empty spool', () => segments(where).length === 0);
  await stop(daemon);
  assert.equal(value(where.db, 'SELECT count(end_ns) FROM loops'), 1000);
});

test("a daemon that is not root reads other users' programs from a shared spool", { skip: !asRoot }, async (t) => {
  const where = place(t);
  const copy = path.join(where.folder, 'loopscope');
  fs.copyFileSync(bin, copy);
  fs.chownSync(where.folder, 65534, 65534);
  const daemon = await ready(start(t, 'setpriv', [...NOBODY, copy, ...daemonArgs(where, '--shared')]));
  loopscope(execArgs(where, STALL));
  fs.writeFileSync(path.join(where.spool, '1-0.loop'), '', { mode: 0o400 });
  await says(daemon, /skipped .*1-0\.loop: Permission denied/);
  const { stderr } = await stop(daemon);
  assert.equal(stderr.match(/skipped/g).length, 1);
  assert.deepEqual(sql(where.db, 'SELECT uid FROM loops'), [{ uid: 0 }]);
});

test('--retain deletes old data but not runs or totals', async (t) => {
  const where = place(t);
  loopscope(['run', '--quiet', '--db', where.db, node, '-e', STALL]);
  loopscope(execArgs(where, STALL, '--service', 'old'));
  const daemon = await startDaemon(t, where, '--retain', '3s');
  const rows = (run) =>
    ['loops', 'stalls', 'intervals'].map((table) =>
      value(where.db, `SELECT count(*) FROM ${table} WHERE run_id = ${run}`),
    );
  const kept = rows(1);
  await until('expiry', () => rows(2).every((count) => count === 0));
  await stop(daemon);
  assert.deepEqual(rows(1), kept);
  assert.ok(value(where.db, "SELECT sum(value) FROM counters WHERE service = 'old'") >= 1);
  assert.equal(value(where.db, 'SELECT count(*) FROM iterations WHERE loop_id NOT IN (SELECT id FROM loops)'), 0);
});

test('--max-size shrinks the file by giving up detail', async (t) => {
  const where = place(t);
  assert.equal(
    run(path.join(bin, '../../tools/benchmarks/generate'), [where.db, 'daemon', '1', '3h', '100']).status,
    0,
  );
  const history = () => sql(where.db, 'SELECT sum(busy_count), (SELECT count(*) FROM stalls) FROM history');
  const before = history();
  assert.ok(fs.statSync(where.db).size > 6e6);
  const daemon = await startDaemon(t, where, '--max-size', '5MB');
  await until(
    'a smaller file',
    () => value(where.db, 'SELECT page_count * page_size FROM pragma_page_count, pragma_page_size') <= 5e6,
  );
  await stop(daemon);
  assert.ok(fs.statSync(where.db).size <= 5e6);
  assert.deepEqual(history(), before);
});

test('on a full disk it keeps serving, says so, and recovers with nothing lost', { skip: !canMount }, async (t) => {
  const where = place(t);
  const disk = path.join(where.folder, 'disk');
  fs.mkdirSync(disk);
  const script = 'mount -t tmpfs -o size=6m none "$0" && "$@"; status=$?; cp "$0/d.db" "$0/../daemon.db"; exit $status';
  const args = daemonArgs({ ...where, db: path.join(disk, 'd.db') });
  const daemon = await ready(
    start(t, 'unshare', [
      '-Urm',
      'sh',
      '-c',
      script,
      disk,
      'sh',
      '-c',
      'echo $$; exec "$@"',
      '-',
      bin,
      ...args,
      '--quiet',
    ]),
  );
  const pid = Number(daemon.output.stdout);
  t.after(() => daemon.exitCode === null && process.kill(pid, 'SIGKILL'));
  const counting = `${BLOCK}; let n = 0; setInterval(() => { block(60); n++; }, 200);
    process.stdin.on('end', () => { console.log(n); process.exit(); }).resume();`;
  const program = start(t, bin, execArgs(where, counting));

  const filler = `/proc/${pid}/root${disk}/filler`;
  for (const message of [/disk is full/, /disk is full/]) {
    assert.throws(() => fs.appendFileSync(filler, Buffer.alloc(6 << 20)), { code: 'ENOSPC' });
    await until('bad health', async () => message.test(await (await daemon.health()).text()));
  }
  await sleep(1500);
  assert.equal((await daemon.health()).status, 503);
  fs.rmSync(filler);
  await until('good health', async () => (await daemon.health()).ok);
  program.stdin.end();
  const stalls = Number((await program.exited).stdout);
  process.kill(pid, 'SIGTERM');
  assert.equal((await daemon.exited).status, 0);
  assert.equal(value(where.db, 'PRAGMA integrity_check'), 'ok');
  assert.equal(
    value(where.db, "SELECT count(*) FROM worst_stalls WHERE phase = 'timers' AND duration_ms >= 60"),
    stalls,
  );
});

test('a reader that never ends its transaction does not grow the log without bound', async (t) => {
  const where = place(t);
  const daemon = await startDaemon(t, where, '--max-size', '2MB');
  const reader = start(t, 'sqlite3', [where.db]);
  reader.stdin.write('BEGIN; SELECT count(*) FROM runs;\n');
  await until('the transaction', () => reader.output.stdout);
  start(t, bin, execArgs(where, TICKING, '--threshold', '5ms'));
  await says(daemon, /paused until a long reader/);
  const size = () => fs.statSync(`${where.db}-wal`).size;
  const paused = size();
  await sleep(1200);
  assert.deepEqual([size(), (await daemon.health()).status], [paused, 503]);
  reader.stdin.end();
  await says(daemon, /collecting normally again/);
});

test('a log that nobody reads costs lines, which are counted, and holds nothing up', async (t) => {
  const where = place(t);
  const pipe = path.join(where.folder, 'log');
  run('mkfifo', [pipe]);
  const fd = fs.openSync(pipe, 'r+');
  t.after(() => fs.closeSync(fd));
  const many = `${BLOCK}; let n = 0; (function turn() { block(1.5); if (++n < 300) setImmediate(turn); })();`;
  loopscope(execArgs(where, many, '--threshold', '1ms'));
  const daemon = await ready(start(t, bin, daemonArgs(where), { stdio: ['ignore', fd, 'pipe'] }));
  await until('the count', () => sql(where.db, "SELECT * FROM drops WHERE what = 'log lines'").length);
  await stop(daemon);
});

test('the systemd unit is valid and hardened', { skip: !fs.existsSync('/usr/bin/systemd-analyze') }, (t) => {
  const text = fs.readFileSync(path.join(root, 'tools/packaging/loopscope.service'), 'utf8');
  const unit = write(scratch(t), 'loopscope.service', text.replace(/^ExecStart=\S+/m, `ExecStart=${bin}`));
  const verified = run('systemd-analyze', ['verify', '--man=no', unit]);
  assert.deepEqual([verified.status, verified.stderr.includes('loopscope')], [0, false], verified.stderr);
  const security = run('systemd-analyze', ['security', '--offline=true', '--threshold=20', unit]);
  assert.equal(security.status, 0, security.stdout);
});
