'use strict';
// The dashboard and the one-file report, in Chromium, over real recordings.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { after, before, test } = require('node:test');

const { build, json, loopscope, record, scratch, until, write } = require('../support.cjs');
const {
  choose, drag, follow, generate, htmlReport, launch, listen, open, region, settled, stateOf,
} = require('./dashboard-support.cjs');
const { spin } = require('./shop.cjs');

const MARKUP = '</script><img src=x onerror=alert(1)><!--';
const CULPRIT_LINE = 4;
const PROGRAM = `const { setTimeout: sleep } = require('node:timers/promises');
const named = {
  '${MARKUP}'(end) {
    while (Date.now() < end) for (let i = 0; i < 1e5; i++); // </pre><script>alert(2)</script>
  },
};
async function importRows(end) {
  while (Date.now() < end) await null;
}
(async () => {
  await sleep(100);
  await importRows(Date.now() + 200);
  if (!process.argv[2]) return;
  new (require('node:worker_threads').Worker)('setTimeout(() => {}, 2000)', { eval: true });
  await sleep(2200);
  setTimeout(function tick() { Object.values(named)[0](Date.now() + 900); });
})();
`;

const cleanups = [];
const suite = { after: (cleanup) => cleanups.push(cleanup) };
let browser, folder, db, server, report;

before(async () => {
  folder = scratch(suite);
  db = path.join(folder, 'runs.db');
  const program = write(folder, '<b>app.cjs', PROGRAM);
  for (const args of [[], ['slow']]) {
    const result = loopscope(['run', '--db', db, '--quiet', '--', process.execPath, program, ...args]);
    assert.equal(result.status, 0, result.stderr);
  }
  report = json(db, 'report');
  assert.equal(report.findings[0].culprit.function, MARKUP);
  server = await listen(suite, 'serve', ['--db', db], { timeout: 0 });
  browser = await launch();
});

after(async () => {
  await browser?.close();
  for (const cleanup of cleanups.reverse()) cleanup();
});

const stallHash = () => `#view=stall&stall=${report.findings[0].stall}`;

for (const [name, urlOf] of [
  ['served', () => server.url],
  ['as one file', (t) => htmlReport(t, db).href],
]) {
  test(`${name}, one click leads to the line of code, and names stay text`, async (t) => {
    const page = await open(t, browser, urlOf(t));
    assert.equal(await page.locator('h1').innerText(), report.verdict.text);
    const first = page.locator('.finding').first();
    assert.equal(await first.locator('.function').textContent(), MARKUP);
    assert.ok((await page.locator('a.mark[href]').count()) >= 2, 'stalls are marked on the heatmap');
    assert.equal(await region(page, 'Loops').locator('tbody tr').count(), 2);

    await follow(page, first.getByRole('link'));
    const cause = await region(page, 'Cause').innerText();
    assert.ok(cause.includes(`<b>app.cjs:${CULPRIT_LINE}`), cause);
    assert.ok(cause.includes('// </pre><script>alert(2)</script>'), cause);
    assert.ok((await page.locator('.frames').first().textContent()).includes(MARKUP));
    assert.ok((await page.locator('.flame .application').allTextContents()).some((text) => text.startsWith(MARKUP)));
    const spans = await page.locator('.timeline .span').evaluateAll((all) => all.map((span) => span.title));
    assert.ok(
      spans.some((title) => /^timers: (\d{3} ms|[\d.]+ s)/.test(title)),
      spans.join(),
    );

    for (const tab of await page.locator('#tabs a').all()) {
      await follow(page, tab);
      assert.equal(await page.locator('img, main script, .failed').count(), 0);
    }
    if (page.url().startsWith('file:')) assert.equal(page.requests.length, 1, 'it asks for nothing but itself');
    await page.finish();
  });
}

test('both forms forbid inline code that is not their own', async (t) => {
  const served = (await fetch(server.url)).headers.get('content-security-policy');
  assert.match(served, /default-src 'none'/);
  assert.doesNotMatch(served, /unsafe/);
  const page = await open(t, browser, htmlReport(t, db).href, { refusals: /script-src/ });
  const ran = await page.evaluate(() => {
    document.body.append(Object.assign(document.createElement('script'), { textContent: 'window.ran = true' }));
    return 'ran' in window;
  });
  assert.equal(ran, false);
  await page.finish();
});

test('dragging on a chart selects the window of the whole page, which the URL keeps', async (t) => {
  const page = await open(t, browser, server.url);
  await drag(page, 'Busy time', 0.01, 0.1);
  const { since, until: end } = stateOf(page);
  assert.ok(since <= report.window.since_ms + 1000 && end < report.findings[0].start_ms, page.url());
  const { verdict, window } = json(db, 'report', '--since', since, '--until', end);
  const expected = verdict.text;
  assert.notEqual(expected, report.verdict.text);
  assert.equal(await page.locator('h1').innerText(), expected);
  for (const route of ['heatmap', 'series', 'histogram', 'stalls'])
    assert.ok(
      page.requests.some((url) => url.includes(`/${route}?`) && [end, Math.ceil(window.until_ms)].some((ms) => url.includes(`until=${ms}`))),
      route,
    );

  await choose(page, region(page, 'Distribution').getByLabel('Metric'), 'timers');
  await follow(page, page.getByRole('link', { name: 'By queue' }));
  const text = await page.locator('main').innerText();
  assert.match(await region(page, 'Busy time').innerText(), /callbacks\s+nextTick\s+microtasks\s+GC/);
  await page.reload();
  await settled(page);
  assert.equal(await page.locator('main').innerText(), text);

  await follow(page, page.getByRole('link', { name: 'Reset window' }));
  assert.equal(await page.locator('h1').innerText(), report.verdict.text);
  await page.goBack();
  await settled(page);
  assert.equal(await page.locator('h1').innerText(), expected);
  await page.finish();
});

test("the keyboard selects a window, and typed times are in the reader's zone", async (t) => {
  const page = await open(t, browser, server.url, { timezoneId: 'Asia/Kolkata' });
  await page.getByRole('group', { name: 'Latency heatmap' }).focus();
  await page.keyboard.press('Home');
  assert.match(await region(page, 'Latency over time').locator('.tip').innerText(), /for 1\.0 s/);
  await page.keyboard.press('Shift+ArrowRight');
  await page.keyboard.press('Enter');
  await settled(page);
  const start = Math.floor(report.window.since_ms / 1000) * 1000;
  assert.deepEqual(stateOf(page), { run: '2', since: String(start), until: String(start + 2000) });

  await page.getByRole('button', { name: 'Choose times' }).click();
  await page.getByLabel('Since').fill('2020-01-01 05:30');
  await page.getByLabel('Until').fill('');
  await page.keyboard.press('Enter');
  await settled(page);
  assert.deepEqual(stateOf(page), { run: '2', since: String(Date.UTC(2020, 0, 1)) });
  await page.finish();
});

test('the flame graph searches, and zooms by pointer and by keyboard', async (t) => {
  const page = await open(t, browser, `${server.url}#view=flame`);
  await page.getByRole('searchbox').pressSequentially('IMPORTrows');
  await settled(page);
  const match = page.locator('.flame .match').first();
  assert.match(await match.getAttribute('aria-label'), /^importRows/);
  const widthOf = async (locator) => Math.round((await locator.boundingBox()).width);
  const whole = await widthOf(page.locator('.flame'));
  assert.ok((await widthOf(match)) < whole / 2);
  await follow(page, match);
  await page.reload();
  await settled(page);
  assert.equal(await widthOf(match), whole);

  await match.focus();
  await page.keyboard.press('Escape');
  await settled(page);
  assert.ok((await widthOf(match)) < whole / 2);
  await page.keyboard.press('ArrowUp');
  await page.keyboard.press('Enter');
  await settled(page);
  assert.equal(await widthOf(page.locator('.flame :focus')), whole);
  await page.finish();
});

test('two runs stand side by side, with what is new and what vanished', async (t) => {
  const page = await open(t, browser, `${server.url}#view=compare`);
  const row = region(page, 'Findings').getByRole('row').filter({ hasText: MARKUP });
  assert.match(await region(page, 'Before').locator('.headline').innerText(), /Run 1/);
  assert.match(await row.innerText(), /new/);
  await choose(page, region(page, 'Before').getByLabel('Run'), '2');
  await choose(page, region(page, 'After').getByLabel('Run'), '1');
  assert.match(await row.innerText(), /vanished/);
  await follow(page, row.getByRole('link'));
  assert.match(await page.locator('h1').innerText(), /^Blocked callback/);
  await page.finish();
});

test('every view fits a phone, and the theme follows the system until it is switched', async (t) => {
  const page = await open(t, browser, server.url, { viewport: { width: 340, height: 700 }, colorScheme: 'dark' });
  for (const hash of ['#view=stalls', stallHash(), '#view=flame', '#view=compare', '#']) {
    await page.goto(server.url + hash);
    await settled(page);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340, hash);
  }
  const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).color)));
  assert.ok((await red()) > 200, 'light text');
  await follow(page, page.getByRole('button', { name: 'Use the light theme' }));
  assert.ok((await red()) < 60, 'dark text');
  await page.finish();
});

test('behind a path prefix it asks for the token, and keeps that out of every URL', async (t) => {
  const token = 'a-token-of-enough-length';
  const guarded = await listen(t, 'serve', ['--db', db], { env: { LOOPSCOPE_TOKEN: token } });
  const proxy = http.createServer((request, response) => {
    if (!request.url.startsWith('/ops/loops/')) return response.writeHead(404).end();
    const target = guarded.url + request.url.slice('/ops/loops/'.length);
    const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    http.get(target, { headers: request.headers }, relay).on('error', () => response.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => {
    proxy.close();
    proxy.closeAllConnections();
  });

  const page = await open(t, browser, `http://127.0.0.1:${proxy.address().port}/ops/loops/${stallHash()}`, {
    refusals: /401/,
  });
  await page.getByLabel('Token').fill('wrong ключ');
  await page.keyboard.press('Enter');
  await page.getByText('That token was not accepted.').waitFor();
  await page.getByLabel('Token').fill(` ${token} `);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: /^Blocked callback/ }).waitFor();
  await page.reload();
  await page.getByRole('heading', { name: /^Blocked callback/ }).waitFor();

  await page.getByRole('button', { name: 'Export' }).click();
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'folded' }).click(),
  ]);
  assert.match(fs.readFileSync(await download.path(), 'utf8'), /onerror/);
  assert.ok(![page.url(), ...page.requests].some((url) => url.includes(token)));
  await page.finish();
});

test('a live page shows a hang as it happens, and keeps its content when the server goes', async (t) => {
  const trigger = path.join(scratch(t), 'hang');
  const program = write(
    folder,
    'hang.cjs',
    `const { existsSync } = require('node:fs');
    setInterval(function waitForever() { while (existsSync(process.argv[2])) Math.random(); }, 20);`,
  );
  const live = await listen(t, 'run', [
    '--db',
    `${trigger}.db`,
    '--duration',
    '50s',
    '--',
    process.execPath,
    program,
    trigger,
  ]);
  const page = await open(t, browser, live.url, { refusals: /404|ERR_CONNECTION|ERR_EMPTY/ });
  try {
    await page.getByRole('button', { name: 'Live' }).waitFor();
    const focused = page.getByRole('link', { name: 'By queue' });
    await until(
      'focus',
      async () => (await focused.focus(), focused.evaluate((link) => link === document.activeElement)),
    );
    fs.writeFileSync(trigger, '');
    const banner = page.locator('.banner', { hasText: 'Stall in progress' });
    await banner.getByText('waitForever').waitFor();
    await page.locator('.finding', { hasText: 'in progress' }).waitFor();
    assert.ok(await focused.evaluate((link) => link === document.activeElement), 'updates leave the focus alone');
    await follow(page, banner.getByRole('link'));
    assert.match(await page.locator('h1').innerText(), /in progress/);
    fs.rmSync(trigger);
    await banner.waitFor({ state: 'detached' });
    await page.locator('h1 .tag').waitFor({ state: 'detached' });
  } finally {
    live.kill('SIGTERM');
    await live.exited;
  }
  await page.locator('.banner', { hasText: 'Not updating' }).waitFor();
  assert.match(await region(page, 'Cause').innerText(), /waitForever/);
  await page.finish();
});

test('a selection that is wrong or empty says so, and offers a way out', async (t) => {
  const page = await open(t, browser, `${server.url}#run=99`, { refusals: /40[04]/ });
  assert.match(await page.getByRole('alert').innerText(), /no run 99/);
  await follow(page, page.getByRole('link', { name: 'Start over' }));
  assert.equal(await page.locator('h1').innerText(), report.verdict.text);
  for (const [hash, text] of [
    ['#since=<i>soon', /'<i>soon' is not a time/],
    ['#view=stall&stall=999', /no stall 999/],
    ['#until=2001-01-01', /Nothing was recorded/],
    ['#view=stalls&kind=callback-flood', /No stall matches/],
    ['#view=compare&a.run=1&a.until=2001-01-01&b.run=2', /Nothing was recorded on one side/],
  ]) {
    await page.goto(server.url + hash);
    await settled(page);
    assert.match(await page.locator('main').innerText(), text);
  }
  await page.finish();
});

test('what was not measured reads as unknown, never as zero', async (t) => {
  const native = record(t, [path.join(build, 'tests/programs/libuv-cases'), 'cpu']);
  const page = await open(t, browser, htmlReport(t, native.db).href);
  assert.match(await region(page, 'Phases').locator('tbody tr').first().innerText(), /unknown\s+unknown\s+unknown/);
  const gc = region(page, 'Distribution').getByRole('option', { name: 'gc (not measured)' });
  assert.ok(await gc.evaluate((option) => option.disabled));
  await follow(page, page.getByRole('link', { name: 'By queue' }));
  assert.match(await region(page, 'Busy time').innerText(), /microtasks \(not measured\)/);
  await follow(page, page.locator('.finding', { hasText: 'compress_block' }).getByRole('link'));
  assert.match(await region(page, 'Figures').innerText(), /microtasks\s+unknown/);
  await page.finish();
});

test('offline, a window magnifies the charts and filters the stalls, and says that is all', async (t) => {
  const page = await open(t, browser, htmlReport(t, db).href);
  assert.deepEqual(await page.locator('#tabs a').allTextContents(), ['Overview', 'Stalls', 'Flame graph']);
  await choose(page, region(page, 'Distribution').getByLabel('Metric'), 'timers');
  assert.match(await region(page, 'Distribution').innerText(), /timers is/);
  await drag(page, 'Latency over time', 0.01, 0.1);
  assert.match(await page.locator('#selectors').innerText(), /All else covers the whole report/);
  await follow(page, page.getByRole('link', { name: 'Stalls', exact: true }));
  assert.ok(!(await page.locator('main').textContent()).includes(MARKUP));
  await follow(page, page.getByRole('link', { name: 'Reset window' }));
  assert.ok((await page.locator('main').textContent()).includes(MARKUP));
  await choose(page, page.getByLabel('Loop', { exact: true }), String(report.loops[1].id));
  assert.ok(!(await page.locator('main').textContent()).includes(MARKUP));
  await page.finish();
});

test('a crash is the headline, in place of a tick', async (t) => {
  const crash = "setTimeout(() => process.kill(process.pid, 'SIGSEGV'), 20)";
  const crashed = record(t, ['sh', '-c', 'ulimit -c 0; exec "$@"', 'sh', process.execPath, '-e', crash]);
  const page = await open(t, browser, htmlReport(t, crashed.db).href);
  assert.match(await page.locator('h1.unhealthy').innerText(), /^node \(pid \d+\) died of SIGSEGV\.$/);
  assert.doesNotMatch(await page.locator('main').innerText(), /Healthy/);
  await page.finish();
});

test('an anonymous culprit is known by its caller, and by its line in the flame graph', async (t) => {
  const program = `setTimeout(function outer() {
    [1].forEach(
      () => { for (const end = Date.now() + 300; Date.now() < end; ); });
  }, 20);`;
  const recorded = record(t, [process.execPath, write(scratch(t), 'anonymous.cjs', program)]);
  const page = await open(t, browser, htmlReport(t, recorded.db).href);
  assert.match(await page.locator('.finding .culprit').first().innerText(), /^\(anonymous\).*inside outer, \d+% of/s);
  await follow(page, page.locator('.finding').first().getByRole('link'));
  assert.match(await page.getByRole('button', { name: /^\(anonymous\),/ }).last().innerText(), /anonymous\.cjs:3/);
  await page.finish();
});

test('durations and shares read as in the terminal', async () => {
  const source = fs.readFileSync(path.join(__dirname, '../../dashboards/web/js/format.js'));
  const { formatMs, formatShare } = await import(`data:text/javascript;base64,${source.toString('base64')}`);
  const texts = ['12 ms', '14 ms', '2.2 s', '90.0 s', '3.3 min', '2.1 h', '3.2 d'];
  assert.deepEqual([12.5, 13.5, 2250, 90e3, 198e3, 7560e3, 276480e3].map(formatMs), texts);
  assert.deepEqual([0.125, 0.001, 0.999].map(formatShare), ['12%', '<1%', '99%']);
});

test('a huge recording gives a bounded file, which says what it left out and has no dead link', async (t) => {
  const big = generate(path.join(scratch(t), 'big.db'), 'daemon', '30', '1m', '5000');
  const url = htmlReport(t, big);
  assert.ok(fs.statSync(url).size < 10e6, `${fs.statSync(url).size} bytes`);
  const page = await open(t, browser, url.href);
  assert.match(await page.locator('footer').innerText(), /all 30 loops; the worst \d+ can be shown alone/);
  await follow(page, region(page, 'Services').getByRole('link').first());
  await follow(page, page.locator('.finding').first().getByRole('link'));
  assert.match(await page.locator('h1').innerText(), / in the \w+ phase/);

  await page.goto(`${url.href}#view=stalls&offset=950`);
  await settled(page);
  assert.match(await page.locator('main').innerText(), /only the 1,000 longest stalls\. Those without a link/);
  assert.equal(await page.getByRole('link', { name: 'Next' }).count(), 0);
  await page.finish();
});

test('a finding says why its line is withheld', async (t) => {
  const program = write(scratch(t), 'a.cjs', 'setTimeout(() => { for (const end = Date.now() + 300; Date.now() < end;); });');
  const recording = record(t, [process.execPath, program]);
  fs.writeFileSync(program, 'neverRan();');
  const page = await open(t, browser, (await listen(t, 'serve', ['--db', recording.db])).url);
  await page.getByText('Line not shown: the file is not the one that ran.').first().waitFor();
  assert.equal(await page.getByText('neverRan').count(), 0);
  await page.finish();
});

test('a finding gives its callers, its lines, what ran inside it, its growth and its loops', async (t) => {
  const program = `const { Worker, isMainThread } = require('node:worker_threads');
    const { digest } = require('hasher');
    function rebuild(ms) {
      digest(ms * 0.6);
      digest(ms * 0.4);
    }
    function onSave(ms) { rebuild(ms); }
    function onLoad(ms) { rebuild(ms); }
    function warm() { digest(120); }
    function turn(i) {
      (i % 2 ? onSave : onLoad)(80 + 30 * i);
      if (i < 9) setTimeout(turn, 5, i + 1);
      else new Worker(__filename);
    }
    setTimeout(warm, 20);
    if (isMainThread) setTimeout(turn, 200, 0);`;
  const project = scratch(t);
  write(project, 'node_modules/hasher/index.js', `exports.digest = function digest(ms) { ${spin('ms')} };`);
  const recording = record(t, [process.execPath, write(project, 'index.cjs', program)]);
  const page = await open(t, browser, `${htmlReport(t, recording.db).href}#findings=all`);
  const card = (name) => page.locator('.finding', { has: page.locator('.culprit', { hasText: name }) }).first();
  const text = await card('rebuild').innerText();
  assert.match(text, /^At lines [45]: \d+%, [45]: \d+%$/m);
  assert.match(text, /^Inside digest \(hasher\) \d+%/m);
  assert.match(text, /^Called by on(Save|Load) \d+%, on(Save|Load) \d+%/m);
  assert.match(text, /^It grows as the process ages: from \d+ ms at first to [\d.]+ m?s at last\.$/m);
  assert.match(await card('warm').innerText(), /2 times .* in 2 loops, the longest in /);
  assert.doesNotMatch(await card('warm').innerText(), /grows|At lines|context/);
  assert.equal(await page.getByLabel('Route').count(), 0, 'there is no menu without a route');
  await page.finish();
});
