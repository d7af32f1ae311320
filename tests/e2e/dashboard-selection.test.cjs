'use strict';
// The dashboard keeps to what is selected: in links, windows, comparisons, exports and one-file reports.
const assert = require('node:assert/strict');
const path = require('node:path');
const { after, before, describe, test } = require('node:test');

const { build, json, loopscope, scratch, until } = require('../support.cjs');
const {
  choose,
  chosen,
  follow,
  generate,
  htmlReport,
  launch,
  listen,
  open,
  region,
  save,
  settled,
  sharedScope,
  stateOf,
  tab,
} = require('./dashboard-support.cjs');
const { sql } = require('./recording.cjs');
const { attach, ready } = require('./running.cjs');

const HOUR_MS = 3600000;
const suite = sharedScope();
let browser, day, runs;

/** Generates each list of arguments into one database, and serves it. */
async function served(name, ...recordings) {
  const db = path.join(scratch(suite), name);
  for (const args of recordings) generate(db, ...args);
  return { db, url: (await listen(suite, 'serve', ['--db', db], { timeout: 0 })).url };
}

before(async () => {
  day = await served('day.db', ['daemon', '1', '25h', '200']);
  // The same code twice, so the same findings.
  runs = await served('runs.db', ['run', '3', '20s', '180'], ['run', '3', '20s', '180']);
  browser = await launch();
  suite.after(() => browser.close());
});

after(() => suite.end());

const stallsOf = (db, ...args) => json(db, 'stall', '--limit', '10000', ...args).stalls;
const exported = (db, ...args) => loopscope(['export', '--db', db, ...args]).stdout;
const rowCount = (page) => region(page, 'Stalls').locator('tbody tr').count();
const utc = (ms) => new Date(ms).toISOString().slice(0, 19).replace('T', ' ');

/** The labels of the heatmap's time axis, which a change of theme draws again. */
async function timeLabels(page) {
  await page.evaluate(() => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
      if (this.canvas.closest('.heatmap') && /^\d\d[:-]\d\d$/.test(text)) window.labels.add(text);
      fillText.call(this, text, ...place);
    };
    window.labels = new Set();
  });
  await follow(page, page.getByRole('button', { name: /^Use the \w+ theme/ }));
  return page.evaluate(() => [...window.labels]);
}

describe('the dashboard', { concurrency: 2 }, () => {
  test("a day's history reads across midnight, in the reader's zone", async (t) => {
    // A zone in which it is about noon, so that the day has its midnight in the middle.
    const hours = 12 - new Date().getUTCHours();
    const timezoneId = `Etc/GMT${hours > 0 ? '-' : '+'}${Math.abs(hours)}`;
    const local = (ms) => utc(ms + hours * HOUR_MS);
    const midnight = Date.parse(`${local(Date.now()).slice(0, 10)}T00:00Z`) - hours * HOUR_MS;
    const [yesterday, today] = [midnight - 1, midnight].map((ms) => local(ms).slice(0, 10));

    const page = await open(t, browser, `${day.url}#since=24h`, { timezoneId });
    assert.match(await page.locator('.headline').innerText(), new RegExp(`${yesterday} [\\d:]+ to ${today} `));
    for (const width of [1280, 390]) {
      await page.setViewportSize({ width, height: 900 });
      await settled(page);
      const labels = await timeLabels(page);
      assert.ok(labels.length >= 3 && labels.includes(today.slice(5)), `${width} px: ${labels}`);
    }
    const p99 = await region(page, 'Phases').getByRole('columnheader', { name: 'p99' }).boundingBox();
    assert.ok(p99.x + p99.width <= 390, 'the p99 is on the screen');

    await page.setViewportSize({ width: 1280, height: 900 });
    await page.getByRole('button', { name: 'Choose times' }).click();
    await page.getByLabel('Since').fill('23:00');
    await page.getByLabel('Until').fill('1:00');
    await page.keyboard.press('Enter');
    await page.waitForURL(/until=/);
    await settled(page);
    const { since, until: end } = stateOf(page);
    assert.deepEqual([since, end].map(Number), [midnight - HOUR_MS, midnight + HOUR_MS]);
    assert.equal(
      await chosen(page.getByLabel('Window', { exact: true })),
      `${yesterday} 23:00:00 to ${today} 01:00:00`,
    );
    assert.equal(
      await page.locator('h1').innerText(),
      json(day.db, 'report', '--since', since, '--until', end).verdict.text,
    );

    await tab(page, 'Stalls');
    await choose(page, page.getByLabel('First'), 'oldest');
    const began = stallsOf(day.db, '--since', since, '--until', end, '--order', 'oldest').map(({ start_ms }) =>
      local(start_ms).replace(`${today} `, ''),
    );
    assert.ok(began[0].startsWith(yesterday) && began.at(-1).startsWith('00:'), began.join());
    assert.deepEqual(await region(page, 'Stalls').locator('td:last-child').allInnerTexts(), began);
    await page.finish();
  });

  test('an old link is labelled with the window that it was widened to, which the stalls then share', async (t) => {
    const [stall] = stallsOf(day.db, '--since', '20h', '--until', '10h').filter(
      ({ start_ms }) => start_ms % 60000 > 20000,
    );
    const minute = Math.floor(stall.start_ms / 60000) * 60000;
    const page = await open(t, browser, `${day.url}#since=${minute + 2000}&until=${minute + 5000}`, {
      timezoneId: 'UTC',
    });
    assert.match(
      await chosen(page.getByLabel('Window', { exact: true })),
      new RegExp(`^${utc(minute)} to .*${utc(minute + 60000).slice(11)}$`),
    );
    assert.match(await page.locator('#selectors').innerText(), new RegExp(`Widened.*Asked for: ${utc(minute + 2000)}`));
    assert.match(await page.locator('h1').innerText(), /^1 stall/);
    assert.equal(await page.locator('a.mark').count(), 1);
    await tab(page, 'Stalls');
    assert.equal(await rowCount(page), 1);
    await page.finish();
  });

  test('a bad time marks its field, and "until" a time that is still to come means today', async (t) => {
    const date = utc(Date.now()).slice(0, 10);
    const page = await open(t, browser, day.url, {
      timezoneId: 'UTC',
      now: new Date(`${date}T11:09Z`),
      refusals: /400/,
    });
    const verdict = await page.locator('h1').innerText();
    await page.getByRole('button', { name: 'Choose times' }).click();
    const type = async (since, end) => {
      await page.getByLabel('Since').fill(since);
      await page.getByLabel('Until').fill(end);
      await page.keyboard.press('Enter');
    };
    for (const [since, end, field, problem] of [
      ['2027-02-30', '', 'Since', /no such day/],
      ['', '25:00', 'Until', /no such day or time/],
      ['soon', '', 'Since', /'soon' is not a time/],
      ['1h', '2h', 'Until', /since must be earlier/],
    ]) {
      await type(since, end);
      await page.getByRole('dialog').getByText(problem).waitFor();
      assert.equal(await page.getByLabel(field).getAttribute('aria-invalid'), 'true');
      assert.equal(await page.locator('[aria-invalid]').count(), 1);
    }
    assert.deepEqual([stateOf(page), await page.locator('h1').innerText()], [{}, verdict]);
    await type('11:00', '11:59');
    await page.waitForURL(/until=/);
    assert.deepEqual(
      [stateOf(page).since, stateOf(page).until].map((ms) => utc(Number(ms))),
      [`${date} 11:00:00`, `${date} 11:59:00`],
    );
    await page.finish();
  });

  test('Compare has a service or a loop on both sides, and calls nothing vanished that is out of sight', async (t) => {
    const changes = async () => new Set(await region(page, 'Findings').locator('td.change').allInnerTexts());
    const services = () =>
      Promise.all(['Before', 'After'].map((side) => chosen(region(page, side).getByLabel('Service'))));
    const [loop] = json(runs.db, 'report', '--service', 'service-1').loops;
    const page = await open(t, browser, `${runs.url}#view=compare&service=service-1`);
    for (const hash of ['service=service-1', `run=2&loop=${loop.id}`]) {
      await page.goto(`${runs.url}#view=compare&${hash}`);
      await settled(page);
      assert.match(await region(page, 'Before').locator('.headline').innerText(), /Run 1/);
      assert.deepEqual([await services(), await changes()], [['service-1', 'service-1'], new Set(['same'])]);
    }
    await choose(page, region(page, 'After').getByLabel('Service'), 'service-2');
    await choose(page, region(page, 'Before').getByLabel('Run'), '2');
    assert.deepEqual([await services(), await changes()], [['service-2', 'service-2'], new Set(['same'])]);

    await choose(page, region(page, 'After').getByLabel('Service'), '');
    await choose(page, region(page, 'After').getByLabel('Loop'), String(loop.id));
    assert.ok((await changes()).has('only before'));
    assert.doesNotMatch(await region(page, 'Findings').innerText(), /vanished/);
    await page.finish();
  });

  test('a function that is seen running on one side and awaiting on the other has not vanished', (t) => {
    const copy = path.join(scratch(t), 'awaiting.db');
    sql(runs.db, `VACUUM INTO '${copy}'`);
    sql(copy, "UPDATE frames SET kind = 6 WHERE function LIKE 'handler%'");
    const { findings } = JSON.parse(loopscope(['diff', '--json', runs.db, copy]).stdout);
    assert.ok(findings.some(({ kind, culprit }) => kind === 'microtask-starvation' && culprit.kind === 'awaiter'));
    assert.deepEqual(new Set(findings.map(({ change }) => change)), new Set(['same']));
  });

  test("a stall's page keeps to its run, and leads to its neighbours and back to its list", async (t) => {
    const list = stallsOf(runs.db, '--run', '1', '--order', 'oldest');
    const page = await open(t, browser, `${runs.url}#view=stall&stall=${list[0].id}`);
    await page.getByRole('button', { name: 'Export' }).click();
    await page.getByRole('dialog').getByText(`Stall ${list[0].id}`).waitFor();
    assert.deepEqual(await save(page, 'folded'), {
      name: `loopscope-run1-service_0-stall${list[0].id}.folded`,
      text: exported(runs.db, '-f', 'folded', '--stall', String(list[0].id)),
    });
    await tab(page, 'Stalls');
    assert.equal(await page.getByLabel('Run').inputValue(), '1');

    await choose(page, page.getByLabel('First'), 'oldest');
    await follow(page, region(page, 'Stalls').locator('tbody tr').last().getByRole('link'));
    const next = page.getByRole('link', { name: 'Next' });
    await next.focus();
    for (const { id } of list.slice(50, 52)) {
      await page.keyboard.press('Enter');
      await settled(page);
      assert.match(await page.locator('.headline').innerText(), new RegExp(`Stall ${id} `));
    }
    await follow(page, page.getByRole('link', { name: 'Previous' }));
    await follow(page, page.getByRole('link', { name: 'Back to the list' }));
    assert.deepEqual(stateOf(page), { view: 'stalls', run: '1', order: 'oldest', offset: '50' });
    assert.equal(await page.locator(':focus').getAttribute('data-stall'), String(list[50].id));

    // A daemon's tabs would otherwise show its latest 15 minutes.
    const [old] = stallsOf(day.db, '--since', '20h', '--until', '10h');
    await page.goto(`${day.url}#view=stall&stall=${old.id}`);
    await settled(page);
    await tab(page, 'Stalls');
    assert.equal(await page.locator(`[data-stall="${old.id}"]`).count(), 1);
    await page.finish();
  });

  test("Export says what it will save: the flame graph's phase, a side of Compare, or nothing", async (t) => {
    const page = await open(t, browser, `${runs.url}#view=flame&run=1&phase=timers`);
    const ask = async () => {
      await page.getByRole('button', { name: 'Export' }).click();
      return page.locator('dialog .extract').innerText();
    };
    assert.match(await ask(), /^Run 1: .* · phase timers · /);
    assert.ok(await page.getByRole('button', { name: 'csv' }).isDisabled());
    const phase = await save(page, 'folded');
    assert.match(phase.name, /^loopscope-run1-timers-\d{8}T\d{6}\.folded$/);
    assert.equal(phase.text, exported(runs.db, '-f', 'folded', '--run', '1', '--phase', 'timers'));

    await choose(page, page.getByLabel('Phase'), 'close');
    await ask();
    await page.getByRole('button', { name: 'folded' }).click();
    await page.getByText('There is nothing here to save as folded.').waitFor();
    await page.keyboard.press('Escape');

    await page.goto(`${runs.url}#view=compare&service=service-2`);
    await settled(page);
    assert.match(await ask(), /^Run 2: .* · service service-2 · /);
    await page.getByLabel('Side').selectOption({ label: 'Before' });
    const side = await save(page, 'csv');
    assert.match(side.name, /^loopscope-before-run1-service_2-.*\.csv$/);
    assert.equal(side.text, exported(runs.db, '-f', 'csv', '--run', '1', '--service', 'service-2'));
    await page.finish();
  });

  test('in a file, a loop has every stall that the file holds', async (t) => {
    const [{ id }] = json(runs.db, 'report').loops;
    const all = stallsOf(runs.db, '--loop', String(id));
    const page = await open(t, browser, `${htmlReport(t, runs.db).href}#view=stalls&loop=${id}`);
    await follow(page, page.getByRole('link', { name: 'Next' }));
    assert.ok(all.length > 50);
    assert.equal(await rowCount(page), all.length - 50);

    const shortest = all.at(-1);
    const window = `since=${Math.ceil(shortest.start_ms)}&until=${Math.ceil(shortest.start_ms) + 1}`;
    await page.goto(page.url().replace('offset=50', `kind=${shortest.kind}&${window}`));
    await settled(page);
    assert.equal(await page.locator(`[data-stall="${shortest.id}"]`).count(), 1);
    await page.finish();
  });

  test('a drag may start on a mark, and the theme and the focus outlast navigation', async (t) => {
    const page = await open(t, browser, runs.url, { colorScheme: 'light' });
    const { x, y } = await page.locator('a.mark').last().boundingBox();
    await page.mouse.move(x + 5, y + 5);
    await page.mouse.down();
    await page.mouse.move(x + 45, y + 5, { steps: 4 });
    await page.mouse.up();
    await settled(page);
    assert.deepEqual(Object.keys(stateOf(page)), ['run', 'since', 'until']);
    await follow(page, page.locator('a.mark').last());
    assert.equal(stateOf(page).view, 'stall');

    await page.getByRole('button', { name: 'Use the dark theme' }).click();
    await follow(page, page.getByRole('link', { name: 'loopscope', exact: true }));
    await page.reload();
    await settled(page);
    assert.equal(await page.locator('html').getAttribute('data-theme'), 'dark');

    await tab(page, 'Stalls');
    assert.equal(await page.locator(':focus').innerText(), 'Stalls');
    // With one loop left its menu goes, from before the others.
    await page.getByLabel('Window', { exact: true }).focus();
    await page.evaluate(() => (location.hash += '&service=service-1'));
    await settled(page);
    assert.equal(await page.getByLabel('Loop', { exact: true }).count(), 0);
    assert.equal(await page.locator(':focus').getAttribute('aria-label'), 'Window');
    await page.finish();
  });

  test('Phases adds up, a long name is whole, and a wait for the pool shows only what applies to it', async (t) => {
    const name = 'billing-reconciliation-worker-eu-west-1';
    const program = `for (let i = 0; i < 2; i++) require('node:crypto').pbkdf2('a', 'b', 4e5, 32, 'sha512', () => {});
    new (require('node:worker_threads').Worker)('setTimeout(() => {}, 50)', { eval: true });`;
    const db = path.join(scratch(t), 'pool.db');
    const args = ['run', '--db', db, '--quiet', '--threshold', '20ms', '--', process.execPath, '-e', program];
    assert.equal(loopscope(args, { env: { UV_THREADPOOL_SIZE: '1' } }).status, 0);
    sql(db, `UPDATE loops SET service = '${name}'`);
    const page = await open(t, browser, htmlReport(t, db).href);
    const cell = region(page, 'Loops').locator('td', { hasText: name }).first();
    assert.ok(
      await cell.evaluate((td) =>
        [td, ...td.querySelectorAll('*')].every((each) => each.scrollWidth <= each.clientWidth),
      ),
    );
    const { total } = json(db, 'report');
    const [, amount, unit] = /^total\s+([\d.]+) (m?s)/.exec(
      await region(page, 'Phases').locator('tbody tr').last().innerText(),
    );
    assert.ok(
      Math.abs((amount * (unit === 's' ? 1000 : 1)) / (total.wall_ms - total.wait_ms) - 1) < 0.06,
      amount + unit,
    );

    const [stall] = stallsOf(db, '--kind', 'threadpool');
    await page.goto(`${page.url()}#view=stall&stall=${stall.id}`);
    await settled(page);
    assert.match(await region(page, 'Figures').innerText(), /Thread pool\s+waited for\s+\d/);
    assert.doesNotMatch(await page.locator('main').innerText(), /unknown/);
    await page.finish();
  });

  test('a loop that was watched from outside has unknown lag, with no bar, and unknown counts', async (t) => {
    const program = await ready(t, [path.join(build, 'tests/programs/libuv-stuck'), 'check', 'read']);
    const attachment = await attach(t, program.pid);
    await until('its stall', () => stallsOf(attachment.db).length);
    const { db, report } = await attachment.finish();
    assert.deepEqual([report.run.kind, report.total.lag.p99_ms], ['attach', null]);
    const page = await open(t, browser, htmlReport(t, db).href);
    assert.match(await page.locator('.verdict .tiles').innerText(), /lag p50\s+unknown\s+lag p99\s+unknown/);
    assert.doesNotMatch(await page.locator('main').innerText(), /Healthy|\b0 ms/);
    await follow(page, page.locator('.finding').first().getByRole('link'));
    assert.match(await region(page, 'Figures').innerText(), /callbacks\s+unknown/);

    const mixed = generate(path.join(scratch(t), 'mixed.db'), 'run', '2', '2s', '0');
    sql(mixed, `UPDATE loops SET measures = ${sql(db, 'SELECT measures FROM loops')[0].measures} WHERE id = 1`);
    await page.goto(htmlReport(t, mixed).href);
    await settled(page);
    const rows = region(page, 'Loops').locator('tbody tr');
    const bars = (filter) => rows.filter(filter).locator('.bar').count();
    assert.deepEqual([await bars({ hasText: 'unknown' }), await bars({ hasNotText: 'unknown' })], [0, 1]);
    await page.finish();
  });
});
