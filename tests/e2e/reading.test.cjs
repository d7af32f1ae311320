'use strict';
// The reading commands on real recordings: report, hist, list, stall, diff and check.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { json, loopscope, near, record, scratch, write } = require('../support.cjs');

const node = process.execPath;
// By CPU time, so that a busy machine cannot turn it into a suspension.
const spin = (ms) => `for (const from = process.cpuUsage(); Object.values(process.cpuUsage(from)).every((us) => us < ${ms}e3););`;
const blocks = (name, ms, after = 20) => `function ${name}() {
  ${spin(ms)}
}
setTimeout(${name}, ${after});
`;

function text(db, ...args) {
  const result = loopscope([...args, '--db', db]);
  assert.equal(result.status, 0, result.stderr);
  for (const line of result.stdout.split('\n')) assert.ok([...line].length <= 80, `too wide: ${line}`);
  return result.stdout;
}

function refused(args, status, message) {
  const result = loopscope(args);
  assert.equal(result.status, status, result.stderr);
  assert.match(result.stderr, message);
  assert.match(result.stderr, /^loopscope: .*\n$/);
  assert.equal(result.stdout, '');
}

test('a report leads from the verdict to the line, and on to the stall', (t) => {
  const program = write(scratch(t), 'a rather long directory name/that makes the path too wide/app.cjs', `
const { execSync } = require('node:child_process');
function readRevision() {
  return execSync('sleep 0.2');
}
setTimeout(function onTimer() { readRevision(); }, 20);
`);
  const { db, report } = record(t, [node, program]);
  const shown = text(db, 'report');
  assert.match(shown, /^1\. Blocked callback: \d+ ms in the timers phase$/m);
  assert.match(shown, /readRevision {2}.*app\.cjs:4/);
  assert.match(shown, /4 \| return execSync\('sleep 0\.2'\);/);
  assert.match(shown, /until the child exits/);
  assert.ok(!shown.includes('\x1b'));

  const [{ stall: id, max_ms: ms }] = report.findings;
  assert.match(text(db, 'stall'), new RegExp(`^ *${id} .*blocked-callback +timers +readRevision`, 'm'));
  assert.match(text(db, 'stall', `${id}`), /^\* onTimer /m);
  const stall = json(db, 'stall', `${id}`);
  assert.equal(stall.duration_ms, ms);
  assert.equal(stall.iterations.filter((iteration) => iteration.stalled).length, 1);

  assert.match(text(db, 'list'), /exit 0 +\S+ app\.cjs/);
  assert.match(text(db, 'hist', 'TIMERS'), /█/);
  assert.equal(json(db, 'hist', 'nextTick').metric, 'tick');
  const busy = json(db, 'hist', 'busy');
  assert.equal(busy.buckets.reduce((sum, bucket) => sum + bucket.count, 0), busy.count);
  near(busy.max_ms, stall.own_ms, 0.001);
  assert.equal(json(db, 'report', '--since', '+1h').verdict.status, 'unknown');
});

test('names from a program are only text', (t) => {
  const name = '\x1b[2J\x07%s%n\u202e';
  const program = write(scratch(t), `${name}.cjs`, `setTimeout({ ${JSON.stringify(name)}() { // ${name}
  ${spin(200)} // ${name}
} }[${JSON.stringify(name)}], 20);`);
  const { db, report } = record(t, [node, program]);
  assert.equal(report.findings[0].culprit.file, program);
  for (const args of [['report'], ['list'], ['stall'], ['stall', `${report.findings[0].stall}`], ['hist'], ['diff', '1', '1']]) {
    const shown = text(db, ...args);
    assert.ok(shown.includes('[2J'), args[0]);
    assert.doesNotMatch(shown.replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
  }
});

test('slow start-up is a note, unless it had to be killed', (t) => {
  const slow = `${spin(200)} process.exit(0)`;
  const { db, report: exited } = record(t, [node, '-e', slow]);
  assert.match(loopscope(['check', '--db', db, '--budget', 'stalls.startup.max<1ms']).stdout, /Slow start-up/);
  assert.equal(exited.verdict.status, 'healthy');
  assert.deepEqual(exited.findings.filter((f) => f.kind !== 'suspended').map((f) => [f.phase, f.note]), [['startup', true]]);

  const killed = record(t, [node, '-e', 'for (;;);'], { flags: ['--duration', '1s'] }).report;
  assert.equal(killed.verdict.status, 'unhealthy');
  assert.equal(killed.findings[0].ended, false);
});

test('a program without a loop is not called healthy', (t) => {
  const { db, report } = record(t, ['true']);
  assert.equal(report.verdict.status, 'unknown');
  assert.match(text(db, 'report'), /No event loop was seen/);
  assert.equal(loopscope(['check', '--db', db, '--budget', 'stalls<1']).status, 2);
});

test('check passes, fails with the cause, and distrusts a failed command', (t) => {
  const folder = scratch(t);
  const slow = write(folder, 'slow.cjs', blocks('renderAll', 200));
  const budgets = write(folder, 'budgets.txt', '\ufeff# Limits\r\nstalls < 5\r\n\r\nLag.Max<10s\r\n');
  const check = (...args) => loopscope(['check', '--db', path.join(folder, 'ci.db'), ...args]);

  const over = check('--budget', 'lag.p99<20ms', '--budget-file', budgets, '--', node, slow);
  assert.equal(over.status, 1, over.stderr);
  assert.match(over.stdout, /^OVER +lag\.p99<20ms +\d+ ms$/m);
  assert.match(over.stdout, /^ok +stalls<5 +1$/m);
  assert.match(over.stdout, /renderAll/);

  assert.equal(check('--budget-file', budgets).status, 0);
  assert.equal(check('--budget', 'microtask-starvation<1').status, 0);
  assert.equal(JSON.parse(check('--budget', 'blocked-callback<1', '--json').stdout).status, 'fail');
  assert.equal(check('--budget', 'stalls<5', '--since', '+1h').status, 2);

  const crashed = check('--budget', 'stalls<5', '--', node, '-e', 'process.exitCode = 3');
  assert.equal(crashed.status, 2);
  assert.match(crashed.stderr, /failed with status 3/);
});

test('diff names the findings that came and went', (t) => {
  const folder = scratch(t);
  const before = record(t, [node, write(folder, 'v1/app.cjs', blocks('kept', 150) + blocks('fixed', 400, 400))]);
  const after = record(t, [node, write(folder, 'v2/app.cjs', blocks('kept', 600))]);
  const changes = (diff) => Object.fromEntries(diff.findings.filter((f) => !f.note).map((f) => [f.culprit.function, f.change]));
  assert.deepEqual(changes(json(before.db, 'diff', '1', after.db)), { kept: 'worse', fixed: 'vanished' });
  assert.deepEqual(changes(json(before.db, 'diff', `${after.db}@1`, '+0s..+1h')), { kept: 'better', fixed: 'new' });
  assert.match(text(before.db, 'diff', before.db, after.db), /^vanished +Blocked callback in fixed app\.cjs:\d+$/m);
  assert.equal(json(before.db, 'diff', '1', '+1h..').comparable, false);
});

test('bad input gets one line and the right status', (t) => {
  const { db } = record(t, [node, '-e', '0']);
  const notes = write(scratch(t), 'notes.txt', 'buy more coffee\n');
  refused(['reprot'], 2, /did you mean report\?/);
  refused(['report', '--sinse', '1m'], 2, /did you mean --since\?/);
  refused(['report', '--since'], 2, /--since needs a value/);
  refused(['report', '--since', '5'], 2, /needs a unit/);
  refused(['report', 'extra'], 2, /unexpected argument 'extra'/);
  refused(['report', db], 2, /did you mean --db /);
  refused(['report', '2'], 2, /did you mean --run 2\?/);
  refused(['export', 'trace'], 2, /did you mean --format trace\?/);
  refused(['export', '-o', 'page.html'], 2, /report --html/);
  refused(['export', '--db', db, '-f', 'csv', '--phase', 'poll'], 2, /the csv format takes no phase/);
  refused(['report', '--html', '--json'], 2, /--html needs a value/);
  refused(['hist', 'lga', '--db', db], 2, /unknown metric 'lga': use one of timers, .*, lag/);
  refused(['report', '--db', db, '--since', '1m', '--until', '2m'], 2, /earlier than until/);
  refused(['report', '--db', db, '--service', 'nope'], 1, /no service 'nope'/);
  refused(['stall', '999', '--db', db], 1, /no stall 999/);
  refused(['diff', '--db', db], 1, /no run before the latest/);
  refused(['report', '--db', `${db}.missing`], 1, /does not exist/);
  refused(['list', '--db', notes], 1, /not a loopscope database/);
  refused(['check', '--db', notes, '--budget', 'stalls<1'], 2, /not a loopscope database/);
  refused(['check', '--db', db], 2, /needs a --budget/);
  refused(['top', '--db', db], 2, /needs a terminal/);
  refused(['report', '--db', db, '--html', db], 1, /will not replace/);
  assert.equal(fs.readFileSync(notes, 'utf8'), 'buy more coffee\n');
});

test('every command has help that fits, with an example', () => {
  const commands = [...loopscope(['--help']).stdout.matchAll(/^ {2}([a-z]+) {2,}[A-Z]/gm)].map(([, name]) => name);
  assert.ok(commands.length >= 12);
  for (const command of commands) {
    const { status, stdout } = loopscope([command, '--help']);
    assert.equal(status, 0);
    assert.match(stdout, new RegExp(`Examples:\\n(.*\\n)*.*loopscope ${command}`));
    for (const line of stdout.split('\n')) assert.ok([...line].length <= 80, `too wide: ${line}`);
  }
  assert.match(loopscope(['--version']).stdout, /^loopscope \d+\.\d+\.\d+\n$/);
});
