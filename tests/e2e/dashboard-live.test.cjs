'use strict';
// The dashboard on a running daemon: what it shows is current, or it says that it is not.
// The tests share one daemon, and follow one incident in order.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { after, before, describe, test } = require('node:test');

const { bin, scratch, start, until, write } = require('../support.cjs');
const {
  choose,
  chosen,
  follow,
  launch,
  open,
  region,
  settled,
  sharedScope,
  stateOf,
  tab,
} = require('./dashboard-support.cjs');
const { TOKEN, listening, request } = require('./serving.cjs');

const SLEEP = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ';

/** It hangs for as long as the file that it is given exists. */
const HANGS = `setInterval(function waitForLock() { while (require('node:fs').existsSync(process.argv[2])) ${SLEEP}20); }, 20);`;

/** One stall, and then rest. */
const stallsOnce = (name, ms) => `setTimeout(function ${name}() { ${SLEEP}${ms}); }, 50); setInterval(() => {}, 50);`;

const suite = sharedScope();
let browser, folder, server, lock, cart;

function startDaemon(address, env) {
  const args = ['daemon', '--db', path.join(folder, 'daemon.db'), '--spool', path.join(folder, 'spool')];
  return listening(suite, [...args, '--listen', address], { timeout: 0, env });
}

/** Each service runs from a folder of its own. */
function exec(service, program, ...args) {
  const command = [process.execPath, write(folder, `${service}/index.cjs`, program), ...args];
  return start(suite, bin, ['exec', '--spool', path.join(folder, 'spool'), '--service', service, '--', ...command], {
    timeout: 0,
  });
}

const api = async (target) => (await server.get(`/api/v1/${target}`)).json();
const freshness = (page, name) => page.locator('#tools').getByRole('button', { name });
const hangCard = (page) => page.locator('.finding', { hasText: 'waitForLock' });

before(async () => {
  folder = scratch(suite);
  lock = path.join(folder, 'lock');
  server = await startDaemon('0');
  cart = exec('cart', HANGS, lock);
  for (const replica of [1, 2, 3]) exec(`api-${replica}`, stallsOnce('parseOrders', 2500));
  exec('mail', stallsOnce('compileTemplate', 600));
  exec('search', stallsOnce('scoreAll', 300));
  browser = await launch();
  suite.after(() => browser.close());
  await until('the stalls', async () => {
    const ended = (await api('stalls')).stalls?.filter(
      (stall) => stall.ended && stall.culprit && stall.phase === 'timers',
    );
    return new Set(ended?.map(({ service }) => service).filter((name) => name !== 'cart')).size === 5;
  });
});

after(() => suite.end());

// These change nothing, and mostly wait.
describe('before the hang', { concurrency: true }, () => {
  test('replicas with one bug take one card, and no service is hidden', async (t) => {
    const page = await open(t, browser, server.url);
    const cards = await page.locator('.finding .culprit > .frame .function').allTextContents();
    assert.deepEqual(cards.sort(), ['compileTemplate', 'parseOrders', 'scoreAll']);
    const text = await region(page, 'Findings').innerText();
    for (const service of ['api-1', 'api-2', 'api-3', 'mail', 'search']) assert.ok(text.includes(service), service);
    await page.finish();
  });

  test('a pause holds one window for every panel, and for whoever gets the link', async (t) => {
    const page = await open(t, browser, `${server.url}#since=5m`);
    await follow(page, freshness(page, 'Live'));
    await freshness(page, /^Paused at/).waitFor();
    const pausedMs = Number(stateOf(page).paused);
    const windowOf = async (each) => /[\d:]{8} to [\d: -]+/.exec(await each.locator('.headline').innerText())[0];
    const window = await windowOf(page);
    await until('newer data', async () => (await api('runs')).runs[0].seen_ms > pausedMs + 2000);

    page.requests.length = 0;
    await choose(page, region(page, 'Distribution').getByLabel('Metric'), 'timers');
    await choose(page, region(page, 'Latency over time').getByLabel('Metric'), 'timers');
    const asked = page.requests.filter((url) => url.includes('metric=timers')).map((url) => new URL(url).searchParams);
    assert.equal(asked.length, 2);
    for (const query of asked)
      assert.ok(query.get('until') >= pausedMs && query.get('until') < pausedMs + 2000, String(query));
    assert.equal(await windowOf(page), window);

    const colleague = await open(t, browser, page.url());
    assert.equal(await windowOf(colleague), window);
    await follow(colleague, freshness(colleague, /^Paused at/));
    await freshness(colleague, 'Live').waitFor();
    assert.equal(await chosen(colleague.getByLabel('Window', { exact: true })), 'last 5 minutes');
    assert.notEqual(await windowOf(colleague), window);
    await Promise.all([page.finish(), colleague.finish()]);
  });

  test('a refusal is shown in the words of the server, and ends by itself', async (t) => {
    const page = await open(t, browser, `${server.url}#view=stalls`, { refusals: /403/ });
    const refusal = await request(server, '/api/v1/runs', { headers: { host: 'elsewhere.invalid' } });
    assert.equal(refusal.status, 403);
    await page.route('**/api/**', (route) => route.fulfill({ status: 403, json: refusal.json() }));
    await page.getByRole('alert').getByText(refusal.json().error, { exact: true }).waitFor();
    assert.doesNotMatch(await page.locator('body').innerText(), /The server does not answer|Live/);
    await page.unrouteAll();
    await region(page, 'Stalls').waitFor();
    await page.getByLabel('Service').waitFor();
    await page.finish();
  });
});

test('a hang shows under selected text, comes first, moves nothing, and ends in an old window too', async (t) => {
  const page = await open(t, browser, `${server.url}#service=cart`);
  await freshness(page, 'Live').waitFor();
  await region(page, 'Phases').getByRole('heading').dblclick();
  fs.writeFileSync(lock, '');
  const [first] = await until('a hang', async () => {
    const { findings } = await api('report');
    return findings.some(({ hang }) => hang) && findings;
  });
  assert.equal(first.hang?.pid, cart.pid, 'it is ahead of longer stalls that are over');
  await page.locator('h1.unhealthy', { hasText: `cart (pid ${cart.pid}) has been stalled` }).waitFor();
  await page.locator('.banner', { hasText: 'waitForLock' }).waitFor();
  assert.equal(await page.evaluate(() => getSelection().toString().trim()), 'Phases');
  const [main, selectors] = await Promise.all(['main', '#selectors'].map((name) => page.locator(name).boundingBox()));
  assert.equal(main.y, selectors.y + selectors.height, 'nothing has come between the menus and the view');

  // The page goes by the server's clock, which it reads from this header.
  await page.route('**/api/**', async (route) => {
    const response = await route.fetch();
    await route.fulfill({
      response,
      headers: { ...response.headers(), date: new Date(Date.now() + 3600000).toUTCString() },
    });
  });
  await page.goto(`${page.url()}&since=${Math.floor(first.last_ms) - 1000}&until=${Math.ceil(first.last_ms) + 500}`);
  await page.locator('.banner', { hasText: 'No new data' }).waitFor();
  assert.equal(await freshness(page, 'Live').count(), 0);
  await hangCard(page).getByText('in progress', { exact: true }).waitFor();
  cart.kill('SIGKILL');
  cart = exec('cart', HANGS, lock);
  await hangCard(page).getByText('never ended').waitFor();
  await page.unrouteAll({ behavior: 'ignoreErrors' });
  await page.finish();
});

test('the hang of a restarted process ranks above the dead one, and the list marks both', async (t) => {
  const { hang } = await until('the next hang', async () =>
    (await api('report')).findings.find((finding) => finding.hang?.pid === cart.pid),
  );
  const page = await open(t, browser, server.url);
  const card = page.locator('.finding').first();
  assert.match(await card.innerText(), /^Blocked callback\s*in progress[^]*waitForLock/);
  assert.match(
    await card.getByRole('heading').getByRole('link').getAttribute('href'),
    new RegExp(`stall=${hang.stall}$`),
  );
  await tab(page, 'Stalls');
  const rows = await region(page, 'Stalls').locator('tbody tr').allInnerTexts();
  assert.match(rows[0], new RegExp(`in progress[^]*pid ${cart.pid}`));
  assert.equal(rows.filter((row) => /never ended/.test(row)).length, 1);
  fs.rmSync(lock);
  await page.finish();
});

test('when the daemon stops the page says what to check, and asks for the token that it comes back with', async (t) => {
  const page = await open(t, browser, `${server.url}#view=stalls`, { refusals: /401|ERR_CONNECTION|ERR_EMPTY/ });
  await freshness(page, 'Live').waitFor();
  server.kill('SIGTERM');
  await server.exited;
  await page.locator('.banner', { hasText: /Not updating.*Check that loopscope daemon/ }).waitFor();
  await freshness(page, /^As of \d/).waitFor();

  server = await startDaemon(String(server.address.port), { LOOPSCOPE_TOKEN: TOKEN });
  await page.getByLabel('Token').waitFor();
  const text = await page.locator('body').innerText();
  assert.ok(text.includes((await api('runs')).error), text);
  assert.doesNotMatch(text, /does not answer/);
  await page.getByLabel('Token').fill(TOKEN);
  await page.keyboard.press('Enter');
  await settled(page);
  await freshness(page, 'Live').waitFor();
  assert.match(await region(page, 'Stalls').innerText(), /parseOrders/);
  await page.finish();
});
