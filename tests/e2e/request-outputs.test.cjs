'use strict';
// Routes and trace ids in every output, from one recording of a real server.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { createRequire } = require('node:module');
const path = require('node:path');
const { after, before, test } = require('node:test');

const { json, loopscope, near, root, scratch, until } = require('../support.cjs');
const { choose, follow, htmlReport, launch, open, region, settled, stateOf } = require('./dashboard-support.cjs');
const { decodePprof, exported } = require('./export-support.cjs');
const { checkDocuments, conforming } = require('./openapi-support.cjs');
const { prometheus } = require('./prometheus-support.cjs');
const { sql } = require('./recording.cjs');
const { serve } = require('./serving.cjs');
const { LINES, TRACES, recordShop } = require('./shop.cjs');

const ORDERS = 'GET /orders/:id';
const OPENMETRICS = { accept: 'application/openmetrics-text' };

const cleanups = [];
const suite = { after: (cleanup) => cleanups.push(cleanup) };
let browser, server, db, stalls;

before(async () => {
  server = await recordShop(suite);
  db = server.db;
  stalls = json(db, 'stall', '--limit', '1000', '--order', 'oldest').stalls;
  browser = await launch();
});

after(async () => {
  await browser?.close();
  for (const cleanup of cleanups.reverse()) cleanup();
});

const stallOf = ({ trace_id }) =>
  stalls.find(({ causes }) => causes.some(({ request }) => request?.trace_id === trace_id));
const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

function spansOf(from, ...selectors) {
  const { resourceSpans } = JSON.parse(exported(from, '-f', 'otlp', ...selectors));
  return resourceSpans.flatMap(({ resource, scopeSpans: [{ spans }] }) =>
    spans.map((span) => ({ ...span, resource: attributesOf(resource), attributes: attributesOf(span) })),
  );
}

/** A copy of the whole database, after some SQL. */
function altered(t, statements) {
  const copy = path.join(scratch(t), 'copy.db');
  sql(db, `VACUUM INTO '${copy}'`);
  sql(copy, statements);
  return copy;
}

test("the daemon's log has each stall's route and trace, and no query", () => {
  const lines = server.output.stdout.trim().split('\n').map(JSON.parse);
  const requestOf = (id) => lines.find((line) => line.id === id).request;
  assert.deepEqual(requestOf(stallOf(TRACES.order).id), { method: 'GET', route: '/orders/:id', ...TRACES.order });
  assert.equal(lines.find(({ culprit }) => culprit?.function === 'sweep').request, null);
  assert.doesNotMatch(server.output.stdout, /secret/);
});

test('replies with requests, awaiters and hot functions fit openapi.json', async () => {
  await checkDocuments(server, 'service=shop');
  await conforming(server, '/api/v1/stalls/{id}', stallOf(TRACES.quote).id);
  for (const name of ['report', 'stalls', 'flame']) await conforming(server, `/api/v1/${name}`, 'route=/quote');
});

test("otlp puts each cause in its request's trace, or in one of its own", () => {
  const spans = spansOf(db);
  assert.equal(spans.length, stalls.flatMap(({ causes }) => causes).length);
  assert.equal(new Set(spans.map(({ spanId }) => spanId)).size, spans.length);
  const spanOf = ({ trace_id }) => spans.find(({ traceId }) => traceId === trace_id);
  for (const trace of Object.values(TRACES)) assert.equal(spanOf(trace).parentSpanId, trace.span_id);

  const { name, resource, attributes, startTimeUnixNano, endTimeUnixNano } = spanOf(TRACES.order);
  const cause = stallOf(TRACES.order).causes.find(({ request }) => request?.trace_id === TRACES.order.trace_id);
  assert.equal(name, 'blocked-callback: listOrders');
  assert.deepEqual([resource['service.name'], resource['process.pid']], ['shop', String(server.shop.pid)]);
  const keys = ['http.request.method', 'http.route', 'code.function.name', 'code.file.path', 'code.line.number'];
  assert.deepEqual(
    keys.map((key) => attributes[key]),
    ['GET', '/orders/:id', 'listOrders', server.shop.program, String(LINES.listOrders)],
  );
  assert.match(attributes['code.stacktrace'], /^listOrders .*shop\.cjs:\d+$/m);
  near(Number(startTimeUnixNano) / 1e6, cause.start_ms, 1, 'the start');
  near(Number(BigInt(endTimeUnixNano) - BigInt(startTimeUnixNano)) / 1e6, cause.duration_ms, 0.01, 'the length');
  assert.match(spanOf(TRACES.quote).attributes['loopscope.culprit.relation'], /awaiting$/);

  const [first, second] = [TRACES.pairedOrder, TRACES.pairedCart].map((trace) => spanOf(trace).attributes);
  assert.equal(first['loopscope.stall.id'], second['loopscope.stall.id']);
  assert.deepEqual([first['http.route'], second['http.route']], ['/orders/:id', '/cart']);

  const roots = spans.filter(({ parentSpanId }) => !parentSpanId);
  assert.ok(['listOrders', 'sweep'].every((name) => roots.some((span) => span.name.endsWith(name))));
  assert.equal(new Set(roots.map(({ traceId }) => traceId)).size, roots.length);
  for (const { traceId, spanId } of spans) assert.match(`${traceId}-${spanId}`, /^[\da-f]{32}-[\da-f]{16}$/);
});

test('a span has the same ids in every export, and others on another host', (t) => {
  const ids = (spans) => spans.map(({ traceId, spanId }) => [traceId, spanId]);
  const all = spansOf(db);
  const { id } = stallOf(TRACES.pairedCart);
  const ofStall = all.filter(({ attributes }) => attributes['loopscope.stall.id'] === String(id));
  assert.deepEqual(ids(spansOf(db, '--stall', String(id))), ids(ofStall));
  const file = path.join(scratch(t), 'stalls.otlp.json');
  exported(db, '-o', file);
  assert.deepEqual(fs.readFileSync(file), exported(db, '-f', 'otlp'));
  const elsewhere = spansOf(altered(t, "UPDATE runs SET host = 'another'"));
  assert.ok(!elsewhere.some((span) => all.some(({ spanId }) => spanId === span.spanId)));
});

test("OpenTelemetry's generated code reads all of the otlp export", (t) => {
  const fromTools = createRequire(path.join(root, 'tests', 'tools', 'package.json'));
  let generated;
  try {
    generated = fromTools('@opentelemetry/otlp-proto-exporter-base/build/src/generated/root.js');
  } catch (error) {
    if (error.code !== 'MODULE_NOT_FOUND') throw error;
    return t.skip("needs OpenTelemetry's package in tests/tools");
  }
  const Request = generated.opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest;
  // OTLP differs from protobuf's own JSON in having ids in hexadecimal.
  const ours = JSON.parse(exported(db, '-f', 'otlp'), (key, value) =>
    /^(trace|span|parentSpan)Id$/.test(key) ? Buffer.from(value, 'hex').toString('base64') : value,
  );
  const message = Request.fromObject(ours);
  assert.equal(Request.verify(message), null);
  // A key that the schema lacks, or a value of another type, would not survive this.
  const decoded = Request.decode(Request.encode(message).finish());
  assert.deepEqual(Request.toObject(decoded, { longs: String, bytes: String }), ours);
});

test('pprof and trace label the route', () => {
  const { strings, sample } = decodePprof(exported(db, '-f', 'pprof'));
  const labels = sample.flatMap(({ label }) => label).filter(({ key }) => strings[key] === 'route');
  const routes = new Set(labels.map(({ text }) => strings[text]));
  assert.ok([ORDERS, 'GET /quote', 'GET /search'].every((route) => routes.has(route)), [...routes].join());
  const { traceEvents } = JSON.parse(exported(db, '-f', 'trace'));
  assert.equal(traceEvents.find(({ args }) => args.id === stallOf(TRACES.order).id).args.route, ORDERS);
});

test('an export keeps one route, or refuses to', async (t) => {
  assert.deepEqual(spansOf(db, '--route', '/cart').map(({ traceId }) => traceId), [TRACES.pairedCart.trace_id]);
  const folded = String(exported(db, '-f', 'folded', '--route', ORDERS));
  assert.match(folded, /listOrders/);
  assert.doesNotMatch(folded, /makeQuote|sweep/);
  assert.equal((await server.get(`/api/v1/export?format=folded&route=${encodeURIComponent(ORDERS)}`)).text, folded);
  assert.ok(!decodePprof(exported(db, '-f', 'pprof', '--route', '/cart')).strings.includes(ORDERS));
  const events = JSON.parse(exported(db, '-f', 'trace', '--route', '/cart')).traceEvents.filter(({ ph }) => ph !== 'M');
  assert.deepEqual(events.map(({ name, args }) => [name, args.route]), [['blocked-callback: totalCart', 'GET /cart']]);

  const empty = loopscope(['export', '--db', db, '-f', 'otlp', '--route', 'POST /cart']);
  assert.deepEqual([empty.status, JSON.parse(empty.stdout)], [0, { resourceSpans: [] }]);
  assert.match(empty.stderr, /empty: .* POST \/cart/);
  const file = path.join(scratch(t), 'out');
  for (const format of ['hgrm', 'csv', 'sqlite']) {
    const refused = loopscope(['export', '--db', db, '-f', format, '--route', '/cart', '-o', file]);
    assert.equal(refused.status, 2);
    assert.match(refused.stderr, new RegExp(`the ${format} format takes no route`));
  }
  assert.equal((await server.get('/api/v1/export?format=csv&route=/cart')).status, 400);
});

test('only OpenMetrics text has exemplars, and only of recent stalls that are still stored', async (t) => {
  const { text, headers } = await server.get('/metrics', OPENMETRICS);
  assert.match(headers['content-type'], /^application\/openmetrics-text; version=1\.0\.0/);
  assert.match(text, /^# TYPE loopscope_stalls counter$/m);
  assert.ok(text.endsWith('\n# EOF\n'));
  assert.doesNotMatch(text, /route|orders/);
  const buckets = [...text.matchAll(/^loopscope_lag_seconds_bucket.*le="(.*?)"\} \d+(?: # \{.*\} (\S+) \S+)?$/gm)];
  assert.ok(buckets.some(([, , value]) => value));
  buckets.forEach(([line, bound, value], i) => {
    assert.ok(!value || (Number(value) > Number(buckets[i - 1][1]) && !(Number(value) > Number(bound))), line);
  });
  assert.doesNotMatch((await server.get('/metrics')).text, /trace_id|# EOF/);

  for (const change of ['UPDATE stalls SET start_ns = start_ns - 600000000000', 'DELETE FROM stalls']) {
    const later = await (await serve(t, altered(t, change))).get('/metrics', OPENMETRICS);
    assert.match(later.text, /^loopscope_stalls_total.*blocked-callback"\} [1-9]\d*$/m);
    assert.doesNotMatch(later.text, /trace_id/);
  }
});

test('Prometheus stores the exemplars, by default and with native histograms', async (t) => {
  const scrapers = await Promise.all(
    ['exemplar-storage', 'exemplar-storage,native-histograms'].map((features) =>
      prometheus(t, [server], [`--enable-feature=${features}`]),
    ),
  );
  for (const scraper of scrapers) {
    const exemplarsOf = (query) =>
      until(`exemplars of ${query}`, async () => {
        const series = await scraper.api('query_exemplars', { query });
        return series.length > 0 && series.flatMap(({ exemplars }) => exemplars);
      });
    const [counted] = await exemplarsOf('loopscope_stalls_total{service="shop",kind="blocked-callback"}');
    const latest = stallOf(TRACES.pairedOrder);
    const { trace_id, span_id } = latest.request;
    assert.deepEqual([counted.labels, counted.value], [{ trace_id, span_id }, '1']);
    near(counted.timestamp * 1000, latest.start_ms + latest.duration_ms, 2, 'its time');
    for (const { labels, value } of await exemplarsOf('{__name__=~"loopscope_lag_seconds(_bucket)?"}')) {
      near(value * 1000, stallOf(labels).duration_ms, 1, 'its lag');
    }
    assert.ok(!(await scraper.api('labels')).some((name) => /route|trace/.test(name)));
    assert.doesNotMatch(scraper.output.stderr, /level=(warn|error).*exemplar/i);
  }
});

const card = (page, name) => page.locator('.finding', { has: page.locator('.culprit', { hasText: name }) }).first();
const tab = (page, name) => follow(page, page.locator('#tabs').getByRole('link', { name }));

for (const [name, urlOf] of [
  ['served', () => `${server.url}/`],
  ['as one file', (t) => htmlReport(t, db).href],
]) {
  test(`${name}, a route selects findings, stalls and samples, but not lag`, async (t) => {
    const page = await open(t, browser, `${urlOf(t)}#findings=all`);
    const lag = await page.locator('.verdict .tiles').innerText();
    assert.match(await card(page, 'listOrders').innerText(), /In the context of GET \/orders\/:id/);
    await follow(page, card(page, 'listOrders').getByRole('link', { name: ORDERS }));
    assert.equal(stateOf(page).route, ORDERS);
    assert.equal(await page.getByLabel('Route').inputValue(), ORDERS);
    assert.match(await page.locator('#selectors').innerText(), /still cover the whole loop/);
    assert.equal(await page.locator('.verdict .tiles').innerText(), lag);
    assert.doesNotMatch(await region(page, 'Findings').innerText(), /makeQuote|sweep/);

    await tab(page, 'Stalls');
    const routes = await region(page, 'Stalls').locator('.route').allTextContents();
    assert.deepEqual(routes, [ORDERS, ORDERS, ORDERS]);
    await tab(page, 'Flame graph');
    assert.match(await page.locator('.flame').innerText(), /listOrders/);
    await choose(page, page.getByLabel('Route'), 'GET /quote');
    assert.match(await page.locator('.flame').innerText(), /makeQuote/);
    assert.doesNotMatch(await page.locator('.flame').innerText(), /listOrders/);
    await follow(page, page.getByRole('link', { name: 'Show all routes' }));
    assert.match(await page.locator('.flame').innerText(), /listOrders/);
    await page.finish();
  });
}

test('a stall shows its request and who waited, an awaiter is marked, and a package is named', async (t) => {
  const page = await open(t, browser, `${server.url}/#findings=all`);
  const blame = await card(page, 'makeQuote').locator('.culprit').innerText();
  assert.match(blame, new RegExp(`shop\\.cjs:${LINES.makeQuote}\\s*awaiting\\s+priceAll`));
  assert.match(blame, /pricing \(index\.js:\d\)/);
  await follow(page, card(page, 'makeQuote').getByRole('heading').getByRole('link'));
  const cause = await region(page, 'Cause').innerText();
  assert.match(cause, /awaiting[^]*In the context of GET \/quote/);
  assert.ok(cause.includes(`In trace ${TRACES.quote.trace_id}`), cause);
  assert.doesNotMatch(await page.locator('main').innerText(), /node_modules/);

  const held = stalls.find(({ request }) => request?.route === '/hold');
  await page.goto(`${server.url}/#view=stall&stall=${held.id}`);
  await settled(page);
  const figures = await region(page, 'Figures').innerText();
  assert.match(figures, new RegExp(`requests in flight\\s+${held.requests_in_flight}\\s+requests that waited\\s+≥ 2`));
  await follow(page, region(page, 'Cause').getByRole('link', { name: 'GET /hold' }));
  assert.equal(await region(page, 'Stalls').locator('tbody tr').count(), 1);
  await page.finish();
});

test('hot functions are shown when they are notable, with their routes', async (t) => {
  const page = await open(t, browser, `${server.url}/`);
  const hot = region(page, 'Hot functions');
  // On a crowded machine the loop has too little of a CPU to count as busy.
  assert.equal(await hot.isVisible(), json(db, 'report').hot_total.notable);
  await choose(page, page.getByLabel('Route'), 'GET /search');
  assert.match(await hot.locator('tbody tr').first().innerText(), /^rankResults/);
  assert.match(await hot.innerText(), /GET \/search 100%/);
  assert.equal(await hot.getByRole('link', { name: 'GET /search' }).count(), 1);
  await choose(page, page.getByLabel('Route'), 'GET /cart');
  assert.ok(await hot.isHidden());
  await page.finish();
});

test('Export keeps the route, and offers no format that would ignore it', async (t) => {
  const page = await open(t, browser, `${server.url}/#route=/cart`);
  await page.getByRole('button', { name: 'Export' }).click();
  assert.ok(await page.getByRole('button', { name: 'csv' }).isDisabled());
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'otlp' }).click(),
  ]);
  assert.deepEqual(fs.readFileSync(await download.path()), exported(db, '-f', 'otlp', '--route', '/cart'));
  await page.finish();
});

test('a file says when it cannot show a route, or holds only one', async (t) => {
  const page = await open(t, browser, `${htmlReport(t, db).href}#route=/nowhere`);
  assert.match(await page.locator('#selectors').innerText(), /cannot show \/nowhere alone, so these are all routes/);
  assert.equal(await page.locator('h1').innerText(), json(db, 'report').verdict.text);
  const one = htmlReport(t, db, '--route', '/quote');
  await page.goto(one.href);
  await settled(page);
  assert.match(await page.locator('#selectors').innerText(), /context of \/quote\..*written for that route/s);
  assert.match(await region(page, 'Findings').innerText(), /makeQuote/);
  assert.doesNotMatch(fs.readFileSync(one, 'utf8'), /listOrders/);
  await page.finish();
});

test('a route stays text, a guess says so, and both fit a phone', async (t) => {
  const route = `GET /</script><img src=x onerror=alert(1)>&a=b#${'long'.repeat(30)}`;
  const copy = altered(t, `UPDATE requests SET route = '${route}' WHERE route = 'GET /quote';
    UPDATE OR IGNORE frames SET kind = 7 WHERE kind = 6`);
  for (const url of [`${(await serve(t, copy)).url}/`, htmlReport(t, copy).href]) {
    const page = await open(t, browser, `${url}#findings=all`, { viewport: { width: 340, height: 700 } });
    assert.equal(await card(page, 'makeQuote').locator('.awaiting').innerText(), 'probably awaiting');
    await follow(page, card(page, 'makeQuote').getByRole('link', { name: route }));
    assert.equal(stateOf(page).route, route);
    assert.equal(await page.locator('.finding .route').first().textContent(), route);
    assert.equal(await page.locator('img, main script, .failed').count(), 0);
    assert.equal(await page.locator('html').evaluate((html) => html.scrollWidth), 340);
    await page.finish();
  }
});
