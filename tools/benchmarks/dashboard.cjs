#!/usr/bin/env node
'use strict';
// How soon the dashboard paints, and how soon each view has all its data, over a day of 100 loops.
//   dashboard.cjs [DATABASE]
//
// Without DATABASE one is generated, which takes about a minute and 2 GB. Each figure is the median
// of fresh pages with an empty cache, from the start of the navigation.
const path = require('node:path');

const { generate, launch, listen } = require('../../tests/e2e/dashboard-support.cjs');
const { json, scratch } = require('../../tests/support.cjs');

const ROUNDS = 7;
const PAINT_TARGET_MS = 300;
const DAY_MS = 86400000;

/** Runs in the page before its own script. */
function watchLoading() {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const once = (reached) =>
    new Promise((resolve) => {
      const observer = new MutationObserver(() => reached() && (observer.disconnect(), resolve(frame())));
      observer.observe(document, { subtree: true, childList: true, attributes: true });
    }).then(() => performance.now());
  const { document, MutationObserver, requestAnimationFrame } = globalThis;
  globalThis.loading = Promise.all([
    once(() => document.querySelector('main section:not([aria-busy])')),
    once(() => document.querySelector('main section') && !document.querySelector('[aria-busy]')),
  ]);
}

async function timePage(browser, url) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  await page.addInitScript(watchLoading);
  await page.goto(url);
  const [first, all] = await page.evaluate(() => globalThis.loading);
  const paint = await page.waitForFunction(() => performance.getEntriesByName('first-contentful-paint')[0]?.startTime);
  if (await page.locator('.failed, .notice').count()) throw new Error(await page.locator('main').innerText());
  const times = [await paint.jsonValue(), first, all];
  await page.close();
  return times;
}

async function measure(scope) {
  const db = process.argv[2] ?? generate(path.join(scratch(scope), 'day.db'), 'daemon', '100', '24h', '1000');
  const { window, findings } = json(db, 'report');
  const day = `since=${Math.round(window.until_ms) - DAY_MS}`;
  const views = {
    'overview, 15 min': '',
    'overview, 24 h': day,
    'stalls, 24 h': `view=stalls&${day}`,
    'one stall': `view=stall&stall=${findings[0].stall}`,
    'flame graph, 24 h': `view=flame&${day}`,
    'compare, 15 min': 'view=compare',
  };
  const server = await listen(scope, 'serve', ['--db', db], { timeout: 0 });
  const browser = await launch();
  scope.after(() => browser.close());

  const print = (name, cells) => console.log(name.padEnd(20) + cells.map((cell) => cell.padStart(14)).join(''));
  print('view', ['first paint', 'first panel', 'all data']);
  let slowest = 0;
  for (const [name, hash] of Object.entries(views)) {
    const rounds = [];
    while (rounds.length < ROUNDS) rounds.push(await timePage(browser, `${server.url}#${hash}`));
    const medians = [0, 1, 2].map((i) => rounds.map((times) => times[i]).sort((a, b) => a - b)[ROUNDS >> 1]);
    print(
      name,
      medians.map((ms) => `${ms.toFixed(0)} ms`),
    );
    slowest = Math.max(slowest, medians[0]);
  }
  const met = slowest <= PAINT_TARGET_MS;
  console.log(
    `first paint: ${slowest.toFixed(0)} ms at worst; target ${PAINT_TARGET_MS} ms: ${met ? 'met' : 'MISSED'}`,
  );
}

const cleanups = [];
measure({ after: (cleanup) => cleanups.unshift(cleanup) }).finally(async () => {
  for (const cleanup of cleanups) await cleanup();
});
