'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');
const { bin, build, json, loopscope, near, run, scratch, start, until, write } = require('../support.cjs');
const { decodePprof, exported } = require('./export-support.cjs');

const ODD_NAME = 'odd;"name"\n\u001b[31m日本';
const ODD_SERVICE = '=cmd("a,b")';
const PROGRAM = `
  const { Worker, isMainThread } = require('node:worker_threads');
  const spinner = (name) => ({ [name](ms) { for (const end = Date.now() + ms; Date.now() < end;); } })[name];
  if (isMainThread) {
    setTimeout(() => spinner(${JSON.stringify(ODD_NAME)})(200), 50);
    setTimeout(() => setImmediate(async () => { await null; spinner('afterAwait')(150); }), 300);
    setTimeout(() => new Worker(__filename), 500);
  } else {
    setTimeout(() => spinner('inWorker')(120), 20);
    setTimeout(() => {}, 1500);
  }`;

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Opens a file in speedscope, and returns what that saves in its own format. */
async function speedscope(browser, file) {
  const page = await browser.newPage({ offline: true });
  const complaints = [];
  page.on('console', (message) => ['warning', 'error'].includes(message.type()) && complaints.push(message.text()));
  await page.goto(pathToFileURL(require.resolve('speedscope/dist/release/index.html')).href);
  await page.locator('input[type=file]').first().setInputFiles(file);
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Export').click()]);
  const saved = JSON.parse(fs.readFileSync(await download.path(), 'utf8'));
  assert.deepEqual(complaints.filter((text) => !/WebGL|GL Driver|font/i.test(text)), []);
  return saved;
}

test('exports', async (t) => {
  const folder = scratch(t);
  const db = path.join(folder, 'run.db');
  const other = write(folder, 'other.cjs', `setTimeout(function secretPlan() {
    for (const end = Date.now() + 100; Date.now() < end;); }, 10)`);
  loopscope(['run', '--db', db, '--quiet', '--', process.execPath, other]);
  loopscope(['run', '--db', db, '--quiet', '--trace', '--', process.execPath, write(folder, 'app.cjs', PROGRAM)], {
    env: { LOOPSCOPE_SERVICE: ODD_SERVICE },
  });
  const report = json(db, 'report');
  const findingOf = (name) => report.findings.find((finding) => finding.culprit?.function === name);
  const stalledMs = findingOf('afterAwait').total_ms;
  const worker = report.loops.find((loop) => loop.thread === 'worker');
  const save = (name) => (exported(db, '-o', path.join(folder, name)), path.join(folder, name));

  await t.test('a trace nests exactly, and its slices add up to the report', () => {
    const slices = JSON.parse(exported(db, '--format', 'trace')).traceEvents.filter((event) => event.ph === 'X');
    const tracks = {};
    for (const slice of slices) {
      const open = (tracks[slice.tid] ??= []);
      while (open.at(-1) <= slice.ts) open.pop();
      assert.ok(slice.dur > 0 && slice.ts + slice.dur <= (open.at(-1) ?? Infinity), JSON.stringify(slice));
      open.push(slice.ts + slice.dur);
    }
    const totalMs = (name) => sum(slices.filter((slice) => slice.name === name).map((slice) => slice.dur)) / 1000;
    near(totalMs('timers'), sum(report.loops.map((loop) => loop.phases.timers.total_ms)), 0.1, 'timers');
    near(totalMs('blocked-callback: afterAwait'), json(db, 'stall', String(findingOf('afterAwait').stall)).duration_ms, 0.1, 'the stall');
    const microtaskMs = sum(Object.values(report.total.phases).map((phase) => phase.microtask_ms));
    assert.ok(microtaskMs > 75);
    near(totalMs('microtask'), microtaskMs, 0.1, 'microtasks');
    assert.ok(totalMs(`blocked-callback: ${ODD_NAME}`) >= 195);
  });

  await t.test('speedscope reads trace, pprof and folded', async (t) => {
    const executablePath = run('sh', ['-c', 'command -v chromium']).stdout.trim();
    if (!executablePath) return t.skip('needs Chromium');
    const args = ['--disable-background-networking', '--disable-component-update', '--enable-unsafe-swiftshader'];
    const browser = await chromium.launch({ executablePath, args });
    t.after(() => browser.close());
    for (const name of ['trace.json', 'profile.pb.gz', 'stacks.folded']) {
      const { shared, profiles } = await speedscope(browser, save(name));
      assert.ok(shared.frames.some((frame) => frame.name.includes('afterAwait')), name);
      assert.ok(profiles.length >= (name === 'trace.json' ? 4 : 1), name);
    }
  });

  await t.test('protoc reads pprof, leaf first and with labels', () => {
    const profile = decodePprof(exported(db, '-f', 'pprof'));
    const { strings, sample, sample_type: types, location, function: functions } = profile;
    assert.equal(strings[0], '');
    assert.deepEqual(types.map(({ unit }) => strings[unit]), ['count', 'nanoseconds']);
    const byId = (list, id) => list.find((item) => item.id[0] === id);
    const nameAt = (id) => strings[byId(functions, byId(location, id).line[0].function[0]).name];
    const names = (one) => one.location.map(nameAt);
    const ours = sample.filter((one) => names(one).includes('afterAwait'));
    // Samples are weighted by own time, which on a crowded machine is much less than the stall's length.
    const ownMs = stalledMs - findingOf('afterAwait').suspended_ms;
    near(sum(ours.map((one) => one.value[1])) / 1e6, ownMs, stalledMs / 2, 'sampled time');
    assert.notEqual(names(ours[0]).at(-1), 'afterAwait');
    const labels = Object.fromEntries(ours[0].label.map(({ key, text }) => [strings[key], strings[text]]));
    assert.deepEqual([labels.phase, labels.queue, labels.kind], ['check', 'microtask', 'blocked-callback']);
  });

  await t.test('folded keeps each name within its frame, and can be narrowed', () => {
    const text = String(exported(db, '--format', 'FOLDED'));
    for (const line of text.trimEnd().split('\n')) assert.match(line, /^[a-z]+;\P{Cc}+ \d+$/u);
    assert.match(text, /^timers;.*;odd:"name" {2}\[31m日本 \(.*app\.cjs\)/m);
    assert.doesNotMatch(String(exported(db, '-f', 'folded', '--phase', 'check')), /^timers/m);
    assert.doesNotMatch(String(exported(db, '-f', 'folded', '--loop', String(worker.id))), /afterAwait/);
  });

  await t.test('hgrm rises to the maximum, and agrees with hist', () => {
    for (const metric of ['busy', 'lag']) {
      const text = String(exported(db, '-f', 'hgrm', '--metric', metric));
      const rows = text.match(/^ *\d.*/gm).map((line) => line.trim().split(/ +/).map(Number));
      const hist = json(db, 'hist', metric);
      rows.slice(1).forEach((row, i) => assert.ok(row[0] >= rows[i][0] && row[1] > rows[i][1] && row[2] >= rows[i][2]));
      near(rows.find((row) => row[1] === 0.5)[0], hist.p50_ms, 0.001 + hist.p50_ms * 0.02, 'the median');
      near(rows.at(-1)[0], hist.max_ms, 0.001, 'the maximum');
      assert.match(text, /Unit += milliseconds/);
    }
  });

  await t.test('csv is read back whole, with no formulas', () => {
    const query = 'SELECT service, loop, sum(timers_ms) AS timers, count(*) AS rows FROM t GROUP BY loop';
    const { stdout, stderr } = run('sqlite3', ['-json', ':memory:', `.import --csv "${save('table.csv')}" t`, query]);
    assert.equal(stderr, '');
    const row = JSON.parse(stdout).find(({ loop }) => Number(loop) === worker.id);
    assert.equal(row.service, `'${ODD_SERVICE}`);
    assert.ok(row.rows >= 2);
    near(row.timers, worker.phases.timers.total_ms, 0.01, 'timers');
  });

  await t.test('a sqlite copy gives the same report, and holds nothing else', () => {
    const selections = [[], ['--loop', String(worker.id)], ['--until', '+0.25s']];
    selections.forEach((selection, i) => {
      const copy = path.join(folder, `copy-${i}.db`);
      exported(db, ...selection, '-o', copy);
      const totals = ({ loops }) => loops.map(({ id, phases, iterations }) => ({ id, phases, iterations }));
      assert.deepEqual(totals(json(copy, 'report')), totals(json(db, 'report', ...selection)));
      assert.equal(fs.statSync(copy).mode & 0o777, 0o600);
      const bytes = fs.readFileSync(copy);
      assert.ok(!bytes.includes('secretPlan') && !bytes.includes('other.cjs'));
      assert.equal(bytes.includes('inWorker'), i !== 2);
      assert.equal(bytes.includes('afterAwait'), i === 0);
    });
    const culprits = (document) => document.findings.map(({ culprit, stack }) => ({ culprit, stack }));
    assert.deepEqual(culprits(json(path.join(folder, 'copy-0.db'), 'report')), culprits(report));
  });

  await t.test('a failure leaves every file as it was', () => {
    const kept = write(folder, 'kept.json', 'old');
    fs.symlinkSync(db, path.join(folder, 'link.json'));
    const before = [fs.readdirSync(folder), fs.readFileSync(db)];
    for (const [args, message] of [
      [['-f', 'csv', '-o', db], /will not replace/],
      [['-f', 'csv', '-o', `${db}-wal`], /will not replace/],
      [['-o', path.join(folder, 'link.json')], /will not replace/],
      [['-o', kept, '--run', '99'], /no run 99/],
      [['-o', path.join(folder, 'missing', 'a.csv')], /No such file/],
      [['-f', 'csv', '-o', '/dev/full'], /No space left/],
      [['-f', 'sqlite'], /add -o FILE/],
      [['-f', 'xml'], /unknown format 'xml'/],
    ]) {
      const { status, stderr } = loopscope(['export', '--db', db, ...args]);
      assert.notEqual(status, 0);
      assert.match(stderr, message);
    }
    for (const format of ['trace', 'sqlite']) {
      const limited = run('prlimit', ['--fsize=1000', bin, 'export', '--db', db, '-f', format, '-o', kept]);
      assert.equal(limited.status, 1, limited.stderr);
    }
    assert.deepEqual([fs.readdirSync(folder), fs.readFileSync(db)], before);
    assert.equal(fs.readFileSync(kept, 'utf8'), 'old');
  });

  await t.test('pprof is not dumped on a terminal', () => {
    const env = { BIN: bin, LOOPSCOPE_DB: db, SHELL: '/bin/sh' };
    const { status, stdout } = run('script', ['-qec', '"$BIN" export -f pprof', '/dev/null'], { env });
    assert.equal(status, 2);
    assert.match(stdout, /pprof is binary/);
  });
});

test('a database can be copied while it is being written', async (t) => {
  const folder = scratch(t);
  const [db, copy] = ['live.db', 'copy.db'].map((name) => path.join(folder, name));
  const program = 'setInterval(() => {}, 1); process.stdin.on("end", process.exit).resume()';
  const child = start(t, bin, ['run', '--db', db, '--quiet', '--', process.execPath, '-e', program]);
  await until('data', () => /"iterations": ?[1-9]/.test(loopscope(['report', '--db', db, '--json']).stdout));
  exported(db, '-o', copy);
  child.stdin.end();
  await child.exited;
  assert.equal(run('sqlite3', [copy, 'PRAGMA integrity_check; PRAGMA journal_mode']).stdout, 'ok\ndelete\n');
  assert.ok(json(copy, 'report').loops[0].iterations > 0);
});

test('otlp lists thousands of stalls once each, under their own processes', (t) => {
  const db = path.join(scratch(t), 'big.db');
  assert.equal(run(path.join(build, 'tools/benchmarks/generate'), [db, 'daemon', '3', '1m', '5000']).status, 0);
  const { stalls } = json(db, 'stall', '--limit', '10000');
  const valueOf = ({ attributes }, name) => Number(attributes.find(({ key }) => key === name).value.intValue);
  const spans = JSON.parse(exported(db, '-f', 'otlp')).resourceSpans.flatMap(({ resource, scopeSpans: [{ spans }] }) =>
    spans.map((span) => [span.spanId, `${valueOf(span, 'loopscope.stall.id')} ${valueOf(resource, 'process.pid')}`]),
  );
  assert.ok(spans.length > 4096, `${spans.length} spans fit one batch`);
  const expected = stalls.flatMap(({ id, pid, causes }) => causes.map(() => `${id} ${pid}`));
  assert.deepEqual([...new Map(spans).values()].sort(), expected.sort());
});
