'use strict';
// A finding describes all its causes, and a gate can leave some out.
const assert = require('node:assert/strict');
const { test } = require('node:test');

const { faults, json, loopscope, near, record, scratch, write } = require('../support.cjs');

const node = process.execPath;
const spin = (ms) => `for (const end = Date.now() + ${ms}; Date.now() < end;);`;
const inTurn = (calls) => `const calls = [${calls.map((call) => `() => ${call}`)}];
  setTimeout(function next() { calls.shift()(); if (calls.length) setTimeout(next, 5); }, 20);`;
const text = (db, ...args) => loopscope([...args, '--db', db]).stdout.replace(/\s+/g, ' ');

test("a finding has the callers, lines and inner frames of all its causes, not only the longest's", (t) => {
  const cwd = scratch(t);
  write(cwd, 'node_modules/@shop/tables/index.js', `function compareRows(ms) { ${spin('ms')} }
    exports.sort = function sort(ms) { compareRows(ms); return 1; };`);
  write(cwd, 'app.cjs', `const tables = require('@shop/tables');
    function dedupe(ms) {
      tables.sort(ms * 0.7);
      tables.sort(ms * 0.3);
    }
    function adminExport() { dedupe(300); return 1; }
    function checkout() { dedupe(150); return 2; }
    ${inTurn(['adminExport()', ...Array(6).fill('checkout()')])}`);
  const { db, report } = record(t, [node, 'app.cjs'], { cwd });
  const [{ callers, lines, inside, growth, total_ms: totalMs }] = faults(report);
  assert.deepEqual([callers.map((each) => each.function), lines.map(({ line }) => line)], [['checkout', 'adminExport'], [3, 4]]);
  near(callers[0].share, 0.75, 0.1, "checkout's share");
  near(callers[0].total_ms, callers[0].share * totalMs, 1, 'its time');
  near(lines[0].share, 0.7, 0.15, "the first line's share");
  assert.deepEqual([inside[0].function, inside[0].package, growth], ['compareRows', '@shop/tables', null]);
  assert.match(text(db, 'report'), /at lines 3: \d+%, 4: .* inside compareRows \(@shop\/tables\) \d+% called by checkout \(app.cjs:7\) \d+%, adminExport/);
});

test('a finding that grows with uptime says so', (t) => {
  const script = write(scratch(t), 'app.cjs', `function scan(ms) { for (const from = process.cpuUsage(); Object.values(process.cpuUsage(from)).reduce((a, b) => a + b) < ms * 1000;); }
    ${inTurn(Array.from({ length: 10 }, (_, i) => `scan(${70 + 15 * i})`))}`);
  const { db, report } = record(t, [node, script]);
  const { growth } = faults(report)[0];
  assert.ok(growth.to_ms > growth.from_ms * 1.5, JSON.stringify(growth));
  assert.match(text(db, 'report'), /It grows as the process ages/);
});

test('report --all has every finding', (t) => {
  const names = Array.from({ length: 11 }, (_, i) => `task${i}`);
  const script = write(scratch(t), 'app.cjs', `${names.map((name) => `function ${name}() { ${spin(60)} }`).join('\n')}
    ${inTurn(names.map((name) => `${name}()`))}`);
  const { db } = record(t, [node, script], { flags: ['--threshold', '15ms'] });
  assert.match(text(db, 'report'), /And \d+ more findings: see `loopscope report --all`/);
  assert.deepEqual(names.filter((name) => !text(db, 'report', '--all').includes(`${name} `)), []);
});

test('check --ignore leaves out causes by file or service, and no others of their stall', (t) => {
  const cwd = scratch(t);
  write(cwd, 'node_modules/runner-cli/lib/run.js', `setTimeout(function collect() { ${spin(300)} }, 20);
    exports.transform = function transform() { ${spin(300)} };`);
  write(cwd, 'app.cjs', `const { transform } = require('runner-cli/lib/run.js');
    setTimeout(() => { setImmediate(transform); setImmediate(function mine() { ${spin(150)} }); }, 400);`);
  const { db } = record(t, [node, 'app.cjs'], { cwd });
  const check = (...args) => JSON.parse(loopscope(['check', '--db', db, '--json', '-b', 'stalls<1', '-b', 'stalls.max<200ms', ...args]).stdout);
  const outcome = (...args) => check(...args).budgets.map(({ value, status }, i) => (i ? status : value));
  assert.deepEqual(outcome('--ignore', 'runner'), [2, 'fail']);
  const file = write(cwd, 'budgets.txt', "\ufeff  Ignore  'node_modules/runner*'  # not ours\r\n");
  for (const args of [['--ignore', 'runner-cli'], ['--ignore', './node_modules/'], ['--ignore', '*/run.js'], ['-f', file]]) {
    assert.deepEqual(outcome(...args), [1, 'pass'], String(args));
  }
  assert.deepEqual(outcome('--ignore', 'app.*'), [0, 'pass']);
  assert.ok(json(db, 'check', '-b', 'stalls<2', '-f', file).ignored >= 2);
  assert.doesNotMatch(text(db, 'check', '-b', 'stalls<1', '-f', file), /transform|collect/);
  for (const [args, message] of [[['-b', 'stalls<1', '--ignore', ' '], /needs a file or a service/], [['-f', file], /no budget/]]) {
    const { status, stderr } = loopscope(['check', '--db', db, ...args]);
    assert.deepEqual([status, message.test(stderr)], [2, true], stderr);
  }
});
