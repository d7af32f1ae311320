'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { bin, json, loopscope, near, run, scratch, start, until, write } = require('../support.cjs');

const database = (t) => path.join(scratch(t), 'stress.db');
const stress = (t, words) => json(database(t), 'stress', ...words.split(' '));
const faults = (result) => result.findings.filter((finding) => finding.kind !== 'suspended');

const KINDS = {
  microtask: ['--jobs 200 --work 1ms', /^microtask-starvation$/],
  tick: ['--jobs 200 --work 1ms --chain', /^tick-starvation$/],
  mixed: ['--jobs 200 --work 1ms', /^(tick|microtask)-starvation$/],
  timers: ['--jobs 400 --work 500us', /^callback-flood$/],
  immediate: ['--jobs 400 --work 500us', /^callback-flood$/],
  blocking: ['--jobs 1 --work 200ms', /^blocked-callback$/],
  threadpool: ['--jobs 32 --work 20ms', /^threadpool$/],
};

for (const runtime of ['builtin', 'node']) {
  for (const [kind, [load, expected]] of Object.entries(KINDS)) {
    test(`the ${kind} storm on ${runtime} gives its finding, and its victims wait`, (t) => {
      const [result] = stress(t, `${kind} ${load} --runtime ${runtime}`).runs;
      assert.ok(
        faults(result).some((finding) => expected.test(finding.kind)),
        JSON.stringify(result.findings),
      );
      for (const victim of kind === 'threadpool' ? ['pool'] : ['timer', 'echo']) {
        assert.ok(result.victims[victim].p99_ms > 50, `${victim}: ${JSON.stringify(result.victims[victim])}`);
      }
    });
  }
}

test('a stall counts once for each millisecond of it, not once', (t) => {
  const [{ storm_ms: storm, victims }] = stress(t, 'blocking --jobs 1 --work 400ms').runs;
  for (const waits of [victims.timer, victims.echo]) {
    near(waits.count, storm, storm / 5, 'the number of waits');
    near(waits.p50_ms, waits.max_ms / 2, waits.max_ms / 5, 'the median');
  }
});

test('with no options it prints the victims and the finding, and keeps the run', (t) => {
  const db = database(t);
  const { stdout, stderr, status } = loopscope(['stress', 'Microtask', '--db', db]);
  assert.deepEqual([status, stderr], [0, '']);
  assert.match(stdout, /1 ms timer .*\necho client .*Microtask starvation.*queued by start_storm/s);
  const report = json(db, 'report');
  assert.equal(report.loops.length, 1);
  assert.equal(report.findings[0].jobs, 5000);
});

test('the guard, the cap and chaining each spare the victims', (t) => {
  const guards = ['microtask --yield-after 2ms', 'tick --yield-after 4jobs'];
  for (const words of [...guards, 'timers --max-per-phase 4', 'immediate --chain']) {
    const [result] = stress(t, `${words} --jobs 600 --work 500us`).runs;
    assert.ok(result.victims.echo.p50_ms < result.storm_ms / 10, `${words}: ${JSON.stringify(result.victims)}`);
    if (words.endsWith('jobs')) assert.equal(result.yields, 149);
  }
});

test('--policy all compares the policies', (t) => {
  const { runs } = stress(t, 'tick --policy all --jobs 100 --work 1ms');
  assert.deepEqual(
    runs.map((result) => [result.run, result.policy, faults(result)[0].kind]),
    [
      [1, 'node', 'tick-starvation'],
      [2, 'node-legacy', 'tick-starvation'],
      [3, 'browser', 'microtask-starvation'],
    ],
  );
});

test('a sweep finds the load that breaks the limit', (t) => {
  const { held, broke } = stress(t, 'microtask --sweep --limit 60ms --work 4ms').runs[0].sweep;
  assert.ok(held.p99_ms <= 60 && broke.p99_ms > 60);
  assert.equal(broke.jobs, held.jobs + 1);
  assert.ok(broke.jobs <= 16);
  assert.equal(stress(t, 'microtask --sweep --limit 5s --jobs 10').runs[0].sweep.broke, null);
});

test('a sweep shows progress on a terminal only', (t) => {
  const args = ['stress', 'tick', '--sweep', '--limit', '5s', '--jobs', '10', '--db', database(t)];
  assert.equal(loopscope(args).stderr, '');
  const quoted = [bin, ...args].map((word) => `'${word}'`).join(' ');
  assert.match(run('script', ['-qec', quoted, '/dev/null']).stdout, /trial 1: 10 jobs.*No breaking point/s);
});

test('absurd sizes and options that would do nothing are refused in one line', (t) => {
  const db = database(t);
  const cases = {
    'microtask --jobs 1000000000000': /at most 10,000,000/,
    'microtask --jobs 9223372036854775807 --work 1s': /at most/,
    'microtask --jobs 2000000 --runtime node': /at most 1,000,000/,
    'blocking --jobs 1000 --work 1s': /would take over/,
    'timers --chain --jobs 1000000 --work 0': /would take over/,
    'blocking --work 1h': /--work: must be at most/,
    'microtask --jobs 0': /at least 1/,
    microtasks: /did you mean microtask/,
    'tick --policy fast': /use node, node-legacy, browser or all/,
    'tick --yield-after 5': /5ms, or 5jobs/,
    'tick --runtime node --policy all': /built-in loop/,
    'tick --limit 10ms': /needs --sweep/,
    'tick --every 1s': /needs --into/,
    'tick node': /needs --into/,
    'tick --into': /needs a program/,
    'tick --sweep --into node': /cannot be used with --into/,
    'tick --every 100ms --into node': /shorter than a storm/,
    'tick --every 1h --times 100 --into node': /over a day/,
  };
  for (const [words, message] of Object.entries(cases)) {
    const { status, stderr } = loopscope(['stress', '--db', db, ...words.split(' ')]);
    assert.equal(status, 2, words);
    assert.match(stderr, message);
    assert.match(stderr, /^loopscope: .*\n$/);
  }
  assert.ok(!fs.existsSync(db));
});

test('a missing Node is named', (t) => {
  const result = loopscope(['stress', 'tick', '--runtime', 'node', '--db', database(t)], { env: { PATH: scratch(t) } });
  assert.deepEqual([result.status, result.stderr], [1, 'loopscope: cannot run node: it is not in PATH\n']);
});

test('a stress that is told to stop leaves no workload behind', async (t) => {
  const db = database(t);
  const command = start(t, bin, ['stress', 'blocking', '--jobs', '1', '--work', '50s', '--db', db]);
  const loops = () => JSON.parse(loopscope(['report', '--db', db, '--json']).stdout || '{}').loops;
  const { pid } = await until('the workload', () => loops()?.[0]);
  command.kill('SIGTERM');
  assert.equal((await command.exited).signal, 'SIGTERM');
  await until('its end', () => !fs.existsSync(`/proc/${pid}/exe`));
});

function into(t, words, program) {
  const db = database(t);
  const script = write(scratch(t), 'app.cjs', program);
  return { db, ...loopscope(['stress', ...words.split(' '), '--db', db, '--into', '--', process.execPath, script]) };
}

test('--into storms a server on its schedule, then ends it', (t) => {
  const program = `
    let last = Date.now();
    setInterval(() => {
      if (Date.now() - last > 190) console.log('missed');
      last = Date.now();
    }, 5);`;
  const result = into(t, 'microtask --jobs 2 --work 100ms --after 700ms --every 700ms --times 2', program);
  assert.equal(result.status, 0, result.stderr);
  assert.match(result.stdout, /^(missed\n){2,}$/);
  assert.match(result.stderr, /2 microtask storms .*2 storms ran/s);
  const storms = faults(json(result.db, 'report')).filter((finding) => finding.queue === 'microtask');
  assert.equal(storms.reduce((count, finding) => count + finding.count, 0), 2);
});

test('--into keeps no program alive, even in the middle of a storm', (t) => {
  const program = 'setTimeout(() => (process.exitCode = 7), 500)';
  for (const kind of ['timers --chain', 'immediate --chain', 'threadpool --chain', 'threadpool']) {
    const result = into(t, `${kind} --jobs 40000 --work 1ms --after 0 --json`, program);
    const [{ storms, status, ended_by_stress: ended }] = JSON.parse(result.stdout).runs;
    assert.deepEqual([result.status, storms, status, ended], [7, 1, 7, false]);
    assert.ok(json(result.db, 'report').loops[0].wall_ms < 9000, kind);
  }
});

test("--into does not kill a program under Node's permission model", (t) => {
  const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
  const program = [process.execPath, flag, '-e', 'setTimeout(() => console.log("alive"), 100)'];
  const result = loopscope(['stress', 'tick', '--after', '0', '--db', database(t), '--into', '--', ...program]);
  assert.equal(result.stdout, 'alive\n', result.stderr);
  assert.match(result.stderr, /no storm ran.*--permission/);
});

test('--into fails if no storm ran', (t) => {
  const result = into(t, 'tick --after 50s', '');
  assert.equal(result.status, 1);
  assert.match(result.stderr, /no storm ran/);
});
