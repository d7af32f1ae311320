'use strict';
// `loopscope run` as a stand-in for the command: status, signals, terminal, process tree and files.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { bin, build, scratch, write, run, start, loopscope, json, record, until } = require('../support.cjs');
const { BLOCK, sql, isAlive, canMount, asRoot, NOBODY } = require('./recording.cjs');

const node = process.execPath;
const newDb = (t) => path.join(scratch(t), 'run.db');
const quietly = (db, ...rest) => ['run', '--quiet', '--db', db, ...rest];
const printed = (child, text, stream = 'stdout') => until(text, () => child.output[stream].includes(text));
const culprits = (report) => report.findings.map((finding) => finding.culprit?.function);
const STALL = `${BLOCK}; setTimeout(function slow() { block(120); }, 1);`;
const hasStall = (db) => sql(db, 'SELECT * FROM worst_stalls').some((stall) => stall.phase === 'timers');

test('input, output and the exit status pass through', (t) => {
  const result = record(t, ['sh', '-c', 'cat; echo err >&2; exit 7'], { input: 'in\n' });
  assert.deepEqual([result.stdout, result.stderr, result.status], ['in\n', 'err\n', 7]);
});

test('it dies of the signal that killed the command', (t) => {
  for (const signal of ['SIGKILL', 'SIGTERM', 'SIGSEGV']) {
    assert.equal(loopscope(quietly(newDb(t), 'sh', '-c', `ulimit -c 0; kill -${signal.slice(3)} $$`)).signal, signal);
  }
});

test('a command that cannot run gives the status a shell would, and leaves no run', (t) => {
  const db = newDb(t);
  const script = write(scratch(t), 'script', '#!/no/such/shell\n');
  const fails = (command, status, message) => {
    const result = loopscope(quietly(db, command));
    assert.equal(result.status, status);
    assert.match(result.stderr, message);
  };
  fails('no-such-command', 127, /^loopscope: no-such-command: command not found\n$/);
  fails(script, 126, /Permission denied/);
  fs.chmodSync(script, 0o755);
  fails(script, 127, /interpreter/);
  assert.deepEqual(sql(db, 'SELECT * FROM runs'), []);
});

test('a database that cannot be used stops it before the command starts', (t) => {
  const notes = write(scratch(t), 'notes.txt', 'buy more coffee\n');
  for (const db of [notes, path.join(notes, 'x.db'), path.dirname(notes)]) {
    const result = loopscope(quietly(db, 'echo', 'ran'));
    assert.deepEqual([result.status, result.stdout, result.stderr.split('\n').length], [1, '', 2]);
  }
  assert.equal(fs.readFileSync(notes, 'utf8'), 'buy more coffee\n');
});

test('the command inherits descriptors, limits and ignored signals as they were', (t) => {
  const look = 'grep -E "^Sig(Ign|Blk)" /proc/self/status; ulimit -n; ls /proc/self/fd';
  const under = (...launcher) =>
    run('bash', [
      '-c',
      'ulimit -Sn 300; exec 7</dev/null; trap "" HUP CHLD; exec "$@"',
      '-',
      ...launcher,
      'sh',
      '-c',
      look,
    ]);
  const recorded = under(bin, ...quietly(newDb(t)));
  assert.deepEqual([recorded.status, recorded.stdout], [0, under().stdout]);
});

test('a signal arrives once, whether sent to loopscope or to the whole group', async (t) => {
  const program = `let n = 0; process.on('SIGINT', () => console.log('int', ++n)); process.stdin.resume();
    process.on('SIGUSR2', () => console.log('mark', n)); console.log('ready');`;
  const child = start(t, bin, quietly(newDb(t), node, '-e', program), { detached: true });
  await printed(child, 'ready');
  for (let n = 1; n <= 10; n++) {
    process.kill(n % 2 ? -child.pid : child.pid, 'SIGINT');
    await printed(child, `int ${n}\n`);
    child.kill('SIGUSR2');
    await printed(child, `mark ${n}\n`);
  }
  child.stdin.end();
  assert.doesNotMatch((await child.exited).stdout, /int 11/);
});

test('on a terminal, Ctrl-Z, fg and Ctrl-C work as they do bare', async (t) => {
  const folder = scratch(t);
  const tmux = (...args) => run('tmux', ['-S', path.join(folder, 'tmux'), '-f', '/dev/null', ...args], { cwd: folder });
  const shows = (pattern) => until(String(pattern), () => pattern.test(tmux('capture-pane', '-p').stdout));
  write(
    folder,
    'echo.cjs',
    `process.stdin.on('data', (line) => console.log('got ' + line));
    console.log('tty', process.stdin.isTTY);`,
  );
  tmux('new-session', '-d', '-x', '200', '-y', '60', 'bash --norc');
  try {
    tmux('send-keys', `'${bin}' run -- '${node}' echo.cjs`, 'Enter');
    await shows(/tty true/);
    for (const word of ['one', 'two']) {
      tmux('send-keys', 'C-z');
      await shows(word === 'one' ? /Stopped/ : /Stopped[^]*Stopped/);
      tmux('send-keys', 'fg', 'Enter', word, 'Enter');
      await shows(new RegExp(`got ${word}`));
    }
    tmux('send-keys', 'C-c');
    await shows(/1 loop/);
    tmux('send-keys', 'echo status $?', 'Enter');
    await shows(/status 130/);
  } finally {
    tmux('kill-server');
  }
});

test('a hang is announced while it lasts, and survives kill -9 with its time adding up', async (t) => {
  const db = newDb(t);
  const script = write(
    scratch(t),
    'hang.cjs',
    `${BLOCK}; console.log(process.pid); setTimeout(() => { for (;;) block(10); }, 50);`,
  );
  const child = start(t, bin, ['run', '--db', db, node, script]);
  await printed(child, 'in block ', 'stderr');
  process.kill(Number(child.output.stdout), 'SIGKILL');
  assert.equal((await child.exited).signal, 'SIGKILL');

  const finding = json(db, 'report').findings[0];
  assert.deepEqual([finding.culprit.function, finding.ended, finding.max_ms >= 1000], ['block', false, true]);
  const rest = 'SELECT end_ns - start_ns - (SELECT sum(wall_ns) FROM history) AS ns, killed FROM loops';
  assert.deepEqual(sql(db, rest), [{ ns: 0, killed: 1 }]);
});

test('--duration ends the whole tree, even what ignores SIGTERM, and nothing else', async (t) => {
  const db = newDb(t);
  const tree = `(setsid sleep 600 & echo $!); (trap '' TERM; exec sleep 600) & echo $!; sleep 600`;
  const stranger = 'sleep 600 >/dev/null 2>&1 & echo $!; exec "$@"';
  const result = run('sh', ['-c', stranger, '-', bin, ...quietly(db, '--duration', '300ms', 'sh', '-c', tree)]);
  const pids = result.stdout.trim().split('\n').map(Number);
  const alive = pids.map(isAlive);
  process.kill(pids[0]);
  assert.deepEqual([result.status, alive], [0, [true, false, false]]);
  assert.deepEqual(sql(db, 'SELECT timed_out FROM runs'), [{ timed_out: 1 }]);
});

test('runs into one new database at once all land whole', async (t) => {
  const db = newDb(t);
  const children = Array.from({ length: 4 }, () => start(t, bin, quietly(db, node, '-e', STALL)));
  for (const child of children)
    assert.deepEqual(await child.exited, { status: 0, signal: null, stdout: '', stderr: '' });
  const whole = sql(
    db,
    `SELECT DISTINCT r.id FROM runs r JOIN worst_stalls ON run_id = r.id
    WHERE end_ns AND phase = 'timers'`,
  );
  assert.equal(whole.length, 4);
});

test('a recording is one private file, with no arguments or environment in it', (t) => {
  const script = write(scratch(t), 'app.cjs', STALL);
  const { db } = record(t, [node, script, '--password=hunter2', 'hunter2.js'], { env: { KEY: 'hunter2' } });
  assert.deepEqual(fs.readdirSync(path.dirname(db)), ['run.db']);
  assert.equal(fs.statSync(db).mode & 0o777, 0o600);
  assert.ok(!fs.readFileSync(db).includes('hunter2'));
  const [{ command, spool }] = sql(db, 'SELECT command, spool FROM runs');
  assert.deepEqual([command, fs.existsSync(spool)], ['node app.cjs', false]);
});

test('a recording can be read on a read-only file system', { skip: !canMount }, (t) => {
  const { db } = record(t, [node, '-e', STALL]);
  const script = 'mount --bind "$1" "$1" && mount -o remount,bind,ro "$1" && "$2" report --db "$1/run.db"';
  const read = () => run('unshare', ['-Urm', 'sh', '-c', script, '-', path.dirname(db), bin]);
  assert.match(read().stdout, /Blocked callback/);
  sql(db, 'PRAGMA journal_mode = WAL');
  assert.match(read().stdout, /Blocked callback/);
});

test('an existing NODE_OPTIONS and LD_PRELOAD are kept, and a nested run adds nothing twice', (t) => {
  const inner = newDb(t);
  const env = { NODE_OPTIONS: '--title=kept', LD_PRELOAD: 'libm.so.6' };
  const program = `${STALL} console.log(process.title, process.env.LD_PRELOAD, process.env.NODE_OPTIONS)`;
  const { stdout } = record(t, [bin, ...quietly(inner, node, '-e', program)], { env });
  assert.match(stdout, /^kept libm\.so\.6:[^ :]+\/preload\.so --title=kept\n$/);
  assert.ok(hasStall(inner));
});

test('it works from a path with spaces and colons, and so do children that outlive it', (t) => {
  const prefix = path.join(scratch(t), 'my tools: $new');
  fs.cpSync(path.join(build, 'lib', 'loopscope'), path.join(prefix, 'lib', 'loopscope'), { recursive: true });
  fs.cpSync(bin, path.join(prefix, 'bin', 'loopscope'));
  const db = newDb(t);
  const program = `${STALL} console.log(process.env.LD_PRELOAD)`;
  const result = run(path.join(prefix, 'bin', 'loopscope'), quietly(db, node, '-e', program));
  const copy = path.dirname(result.stdout.trim());
  assert.match(copy, /loopscope-probes-\d+\/\w+$/);
  assert.ok(fs.existsSync(path.join(copy, 'preload.so')));
  fs.rmSync(copy, { recursive: true });
  assert.deepEqual([result.stderr, hasStall(db)], ['', true]);
});

test('a child that gives up root is recorded, and others cannot find the spool', { skip: !asRoot }, (t) => {
  const program = `${STALL}
    try { fs.readdirSync(path.dirname(process.env.LOOPSCOPE_SPOOL)); } catch (e) { console.log(e.code); }`;
  const result = record(t, ['setpriv', ...NOBODY, '/usr/bin/env', 'node', '-e', program], {
    cwd: '/',
    env: { PATH: '/usr/local/bin:/usr/bin' },
  });
  assert.deepEqual([result.stdout, result.stderr, hasStall(result.db)], ['EACCES\n', '', true]);
});

test('a full /dev/shm is avoided, and with no spool at all the program still runs', { skip: !canMount }, (t) => {
  const inside = (setup, db) =>
    run(
      'unshare',
      ['-Urm', 'sh', '-c', `${setup} && exec "$@"`, '-', bin, ...quietly(db, node, '-e', `${STALL} console.log(1)`)],
      { cwd: path.dirname(db), env: { XDG_RUNTIME_DIR: '', TMPDIR: '' } },
    );
  const full = newDb(t);
  assert.equal(inside('mount -t tmpfs -o size=16k none /dev/shm', full).stdout, '1\n');
  assert.ok(hasStall(full));

  const none = newDb(t);
  const readOnly = (folder) => `mount --rbind ${folder} ${folder} && mount -o remount,bind,ro ${folder}`;
  const result = inside(`mount --bind "$PWD" "$PWD" && ${readOnly('/dev/shm')} && ${readOnly('/tmp')}`, none);
  assert.deepEqual([result.stdout, result.stderr], ['1\n', '']);
  assert.match(loopscope(['report', '--db', none]).stdout, /no spool could be made/);
});

test('killing loopscope leaves the program running, and a later run tidies up', async (t) => {
  const db = newDb(t);
  const program = `${BLOCK}; process.on('SIGUSR2', () => { block(80); console.log('fine'); process.exit(); });
    setTimeout(() => {}, 30000); console.log(process.pid);`;
  const child = start(t, bin, quietly(db, node, '-e', program));
  await printed(child, '\n');
  await until('the loop', () => sql(db, 'SELECT * FROM loops').length);
  child.kill('SIGKILL');
  await until('its death', () => child.signalCode);
  loopscope(quietly(db, 'true'));
  process.kill(parseInt(child.output.stdout, 10), 'SIGUSR2');
  const { stdout, stderr } = await child.exited;
  assert.deepEqual([stdout.split('\n')[1], stderr], ['fine', '']);
  assert.ok(!fs.existsSync(sql(db, 'SELECT spool FROM runs')[0].spool));
  assert.deepEqual(
    sql(db, 'SELECT id FROM runs WHERE end_ns IS NULL UNION SELECT id FROM loops WHERE end_ns IS NULL'),
    [],
  );
});

test('a child that outlives the command is waited for, then left to a collector in the background', async (t) => {
  const folder = scratch(t);
  const db = path.join(folder, 'run.db');
  const script = write(
    folder,
    'late.cjs',
    `${BLOCK}; process.on('SIGUSR2', () => {
      block(200);
      clearTimeout(timer);
    });
    const timer = setTimeout(() => {}, 30000);
    require('fs').writeFileSync('pid', String(process.pid));`,
  );
  const command = `"$0" "$1" >/dev/null 2>&1 & while [ ! -s pid ]; do sleep 0.02; done; exit 3`;
  const result = loopscope(['run', '--db', 'run.db', 'sh', '-c', command, node, script], { cwd: folder });
  assert.equal(result.status, 3);
  assert.match(result.stderr, /still recording 1 loop in the background/);
  process.kill(Number(fs.readFileSync(path.join(folder, 'pid'), 'utf8')), 'SIGUSR2');
  await until('the run to end', () => sql(db, 'SELECT * FROM runs WHERE end_ns').length);
  assert.ok(culprits(json(db, 'report')).includes('block'));
});

test('a descendant that never loads a probe does not hold the run open', (t) => {
  const { db, stdout } = record(t, ['sh', '-c', 'sleep 600 >/dev/null 2>&1 & echo $!']);
  assert.ok(isAlive(Number(stdout)));
  process.kill(Number(stdout));
  assert.equal(sql(db, 'SELECT * FROM runs WHERE end_ns').length, 1);
});

test('when no loop was seen, the likely cause is stored', (t) => {
  const folder = scratch(t);
  run('cc', ['-static', '-o', 'static', write(folder, 'main.c', 'int main(void) { return 0; }')], { cwd: folder });
  const cause = (command) => sql(record(t, [command]).db, 'SELECT reason FROM notes')[0].reason;
  assert.match(cause(path.join(folder, 'static')), /statically linked/);
  assert.match(cause('true'), /no Node or shared libuv loop/);
});

test('--trace keeps every iteration, and --sample-hz samples outside stalls', (t) => {
  const program = `${BLOCK}; let n = 0;
    (function turn() { block(n % 100 ? 0 : 3); if (++n < 10000) setImmediate(turn); })();`;
  const { db } = record(t, [node, '-e', program], { flags: ['--trace', '--sample-hz', '200'] });
  const [rows] = sql(
    db,
    `SELECT count(*) AS kept, max(number) - min(number) + 1 AS expected,
    (SELECT sum(count) FROM profile_samples WHERE stack_id) AS samples FROM iterations`,
  );
  assert.ok(rows.kept >= 9999 && rows.kept === rows.expected && rows.samples >= 10, JSON.stringify(rows));
});

test('--trace stops before the disk is full, and the rest is still recorded', { skip: !canMount }, (t) => {
  const program = `${BLOCK}; let n = 0;
    (function turn() { if (++n < 50000) setImmediate(turn); else block(120); })();`;
  const script = `mount -t tmpfs -o size=8m none "$0" && head -c 6200000 /dev/zero >"$0/filler" &&
    "$1" run --quiet --trace --db "$0/run.db" "$2" -e "$3" &&
    sqlite3 "$0/run.db" "SELECT what FROM drops; SELECT max(duration_ms) >= 120 FROM worst_stalls"`;
  const result = run('unshare', ['-Urm', 'sh', '-c', script, scratch(t), bin, node, program]);
  assert.deepEqual([result.stdout, result.stderr], ['spans\n1\n', '']);
});

test('--listen serves the run while it lasts', async (t) => {
  const child = start(t, bin, quietly(newDb(t), '--listen', '127.0.0.1:0', node, '-e', 'process.stdin.resume()'));
  const [url] = await until('the address', () => /http:\/\/\S+/.exec(child.output.stderr));
  await until('the loop', async () => (await (await fetch(`${url}/api/v1/report`)).json()).loops?.length);
  child.stdin.end();
  assert.equal((await child.exited).status, 0);
});
