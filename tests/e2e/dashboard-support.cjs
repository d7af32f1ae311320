'use strict';
// What the dashboard's tests and benchmark share: Chromium, a server, and pages that must stay clean.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');

const { bin, build, loopscope, run, scratch, start, until } = require('../support.cjs');

function launch() {
  const candidates = process.env.PATH.split(':').flatMap((folder) =>
    ['chromium', 'chromium-browser', 'google-chrome'].map((name) => path.join(folder, name)),
  );
  const executablePath = candidates.find((file) => fs.existsSync(file));
  assert.ok(executablePath, 'chromium is not on the PATH');
  const args = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((name) => `--disable-${name}`);
  return chromium.launch({ executablePath, args: [...args, '--no-first-run'] });
}

/** Starts a command that listens on a free port, and returns it with its `url`. */
async function listen(t, command, args, options) {
  const child = start(t, bin, [command, '--listen', '127.0.0.1:0', ...args], options);
  const [, origin] = await until('the server', () => /listening on (http:\/\/[\d.:]+)/.exec(child.output.stderr));
  return Object.assign(child, { url: `${origin}/` });
}

function generate(db, ...args) {
  const result = run(path.join(build, 'tools/benchmarks/generate'), [db, ...args], { timeout: 900000 });
  assert.equal(result.status, 0, result.stderr);
  return db;
}

/** Waits until no part of the page is loading, also after a change of URL that it has yet to see. */
async function settled(page) {
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
  await page.locator('[aria-busy=true]').first().waitFor({ state: 'detached' });
}

/**
 * Opens a page on which an exception, a console message or a breach of its policy fails test `t`.
 * Chromium logs each refused request, so a test that expects some says which with `refusals`.
 * `now` stops the page's calendar, but not its timers.
 */
async function open(t, browser, url, { refusals, now, ...options } = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  const problems = [];
  page.requests = [];
  page.setDefaultTimeout(20000);
  page.on('request', (request) => page.requests.push(request.url()));
  page.on('pageerror', (error) => problems.push(error.stack));
  page.on('console', (message) => refusals?.test(message.text()) || problems.push(message.text()));
  await page.addInitScript(() =>
    addEventListener('securitypolicyviolation', (event) => console.error(event.violatedDirective)),
  );
  if (now) await page.clock.setFixedTime(now);
  await page.goto(url);
  await settled(page);
  page.finish = async () => {
    await page.close();
    assert.deepEqual(problems, []);
  };
  t.after(() => page.close());
  return page;
}

const region = (page, name) => page.getByRole('region', { name, exact: true });
const stateOf = (page) => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));

async function follow(page, locator) {
  await locator.click();
  await settled(page);
}

async function choose(page, menu, value) {
  await menu.selectOption(value);
  await settled(page);
}

/** Drags across a chart, between two parts of its width. */
async function drag(page, name, from, to) {
  const { x, y, width, height } = await region(page, name).locator('.u-over').boundingBox();
  await page.mouse.move(x + width * from, y + height - 5);
  await page.mouse.down();
  await page.mouse.move(x + width * to, y + height - 5, { steps: 3 });
  assert.ok((await region(page, name).locator('.u-select').boundingBox()).width > 0, 'the selection shows');
  await page.mouse.up();
  await settled(page);
}

const tab = (page, name) => follow(page, page.locator('#tabs').getByRole('link', { name }));

/** The text of a menu's choice. */
const chosen = (menu) => menu.evaluate((select) => select.selectedOptions[0].text);

/** Saves a format from the open Export dialog. */
async function save(page, format) {
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('button', { name: format }).click()]);
  return { name: download.suggestedFilename(), text: fs.readFileSync(await download.path(), 'utf8') };
}

/** What `open` and others take for a test, for things that all of a file's tests share. `end` releases them. */
function sharedScope() {
  const cleanups = [];
  return {
    after: (cleanup) => cleanups.unshift(cleanup),
    async end() {
      for (const cleanup of cleanups) await cleanup();
    },
  };
}

function htmlReport(t, from, ...selectors) {
  const file = path.join(scratch(t), 'report.html');
  const result = loopscope(['report', '--db', from, '--html', file, ...selectors]);
  assert.equal(result.status, 0, result.stderr);
  return pathToFileURL(file);
}

module.exports = {
  launch, listen, generate, settled, open, region, stateOf, follow, choose, chosen, drag, tab, save, sharedScope,
  htmlReport,
};
