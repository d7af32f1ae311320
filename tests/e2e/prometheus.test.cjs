'use strict';
// /metrics, the alert rules and the Grafana dashboard, against the real Prometheus and promtool.
const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { root, scratch, write, run, json, record, until, near } = require('../support.cjs');
const { ALERTS, prometheus } = require('./prometheus-support.cjs');
const { sql } = require('./recording.cjs');
const { TOKEN, AUTHORIZATION, HANG, serve, daemon, parseMetrics } = require('./serving.cjs');

const grafana = require('../../dashboards/grafana/fleet.json');

const AWKWARD = 'a "b" \\ c\nd {é}';
// Suspended time is in a phase but not in lag, and must be on both sides.
const PAUSE = `setTimeout(() => {
  require('child_process').spawn('sh', ['-c', 'kill -STOP $PPID; sleep 1; kill -CONT $PPID']);
  block(300);
});`;

/** Works in turns of up to `mostMs`, with a little of everything that is measured. */
const worker = (mostMs) => `
  let turn = 0;
  const timer = setInterval(() => {
    block(${mostMs} * ((++turn * 37) % 100 / 100) ** 3);
    process.nextTick(() => Promise.resolve().then(() => Array.from({ length: 50000 }, () => ({}))));
    require('fs').stat('.', () => {});
    if (turn === 100) clearInterval(timer);
  }, 20);`;

const scrape = async (server, headers) => parseMetrics((await server.get('/metrics', headers)).text);

/** The bounds, in ms, of the bucket that holds a quantile of several of our histogram documents together. */
function bucketOf(histograms, q) {
  const buckets = histograms.flatMap((histogram) => histogram.buckets).sort((a, b) => a.le_ms - b.le_ms);
  let left = q * histograms.reduce((sum, { count }) => sum + count, 0);
  const { le_ms } = buckets.find(({ count }) => (left -= count) <= 0);
  return { least: le_ms / 2 ** (1 / 32), most: le_ms };
}

test('promtool accepts the rules and their tests', () => {
  for (const args of [['check', 'rules', ALERTS], ['test', 'rules', ALERTS.replace('.yml', '.test.yml')]]) {
    const result = run('promtool', args);
    assert.equal(result.status, 0, result.stdout + result.stderr);
  }
});

test('the text passes promtool, and says what the report says', async (t) => {
  const fault = path.join(root, 'tests', 'faults', '06-promise-recursion.cjs');
  const { db, report } = record(t, [process.execPath, fault], { flags: ['--service', 'api'] });
  const server = await serve(t, db);
  const { text, headers } = await server.get('/metrics');
  const checked = run('promtool', ['check', 'metrics'], { input: text });
  assert.equal(checked.status, 0, checked.stderr);
  assert.match(headers['content-type'], /^text\/plain; version=0\.0\.4/);

  const metrics = parseMetrics(text);
  for (const [phase, split] of Object.entries(report.total.phases)) {
    for (const queue of ['callback', 'tick', 'microtask', 'gc']) {
      const series = `loopscope_phase_seconds_total{service="api",phase="${phase}",queue="${queue}"}`;
      near(metrics.get(series) * 1000, split[`${queue}_ms`], 0.01, series);
    }
  }
  assert.equal(metrics.get('loopscope_iterations_total{service="api"}'), report.total.iterations);
  assert.equal(metrics.get('loopscope_stalls_total{service="api",kind="microtask-starvation"}'), 1);
  assert.equal(metrics.get('loopscope_stalls_total{service="api",kind="tick-starvation"}'), 0);
  assert.equal(metrics.get('loopscope_busy_seconds_bucket{service="api",le="+Inf"}'), json(db, 'hist', 'busy').count);
  assert.equal((await server.get('/metrics')).text, text);

  const typeFor = async (accept) => (await server.get('/metrics', { accept })).headers['content-type'];
  assert.match(await typeFor('application/vnd.google.protobuf;q=0.6,text/plain;q=0.3'), /protobuf/);
  assert.match(await typeFor('application/vnd.google.protobuf;q=0.2,text/plain;q=0.3'), /^text/);
});

test('nothing falls through a hang, a kill, retention or a restart', async (t) => {
  let server = await daemon(t, ['--retain', '2s']);
  let last = new Map();
  const shows = (what, check) => until(what, async () => {
    const now = await scrape(server);
    for (const [series, value] of last) {
      const isCumulative = /_(total|bucket|count|sum)\{/.test(series);
      assert.ok(!isCumulative || now.get(series) >= value, `${series} fell from ${value}`);
    }
    last = now;
    return check((name, labels = '') => now.get(`loopscope_${name}{service="api"${labels}}`));
  });

  server.exec('api', worker(10));
  const hung = server.exec('api', HANG);
  await shows('the hang', (value) => value('open_stall_age_seconds') > 1.2 && value('loops') >= 1);
  hung.kill('SIGKILL');
  await shows('its end', (value) => value('open_stall_age_seconds') === 0 && value('loops') === 0);
  await shows('it in the lag', (value) => value('lag_seconds_count') > value('lag_seconds_bucket', ',le="1"'));

  const stalls = async () => (await server.get('/api/v1/stalls')).json().stalls.length;
  await shows('retention', async () => (await stalls()) === 0);
  server.kill('SIGKILL');
  await server.exited;
  server = await daemon(t, [], server.folder);
  await shows('the totals again', (value) => value('stalls_total', ',kind="blocked-callback"') >= 1);
});

test('Prometheus scrapes two daemons', async (t) => {
  const flags = ['--token-file', write(scratch(t), 'token', TOKEN)];
  const daemons = await Promise.all([daemon(t, flags), daemon(t, flags)]);
  const [native, classic] = await Promise.all([
    prometheus(t, daemons, ['--enable-feature=native-histograms']),
    prometheus(t, daemons, []),
  ]);
  const both = (what, query, expected) =>
    Promise.all([native, classic].map((server) => until(what, async () => (await server.number(query)) === expected)));
  await both('both targets', 'sum(up)', 2);

  const programs = [
    daemons[0].exec('api', worker(20)),
    daemons[0].exec('api', PAUSE),
    daemons[1].exec('api', worker(90)),
    daemons[1].exec(AWKWARD, ''),
  ];
  await Promise.all(programs.map((program) => program.exited));
  const valueOf = async (server, name) => (await scrape(server, AUTHORIZATION)).get(`loopscope_${name}{service="api"}`);
  for (const server of daemons) await until('the end', async () => (await valueOf(server, 'loops')) === 0);
  await until('the pause', async () => (await valueOf(daemons[0], 'suspended_seconds_total')) > 0.5);
  // An early stall joins lag only once it is known not to be start-up.
  for (const { db } of daemons) await until('the stalls to settle', () => sql(db, 'SELECT id FROM stalls WHERE NOT settled').length === 0);
  const arrivals = await Promise.all(daemons.map((server) => valueOf(server, 'lag_seconds_count')));
  const ours = (metric) => daemons.map(({ db }) => json(db, 'hist', metric, '--service', 'api'));
  const iterations = daemons.reduce((sum, { db }) => sum + json(db, 'report', '--service', 'api').total.iterations, 0);
  await both('the last scrape', 'sum(loopscope_iterations_total{service="api"})', iterations);
  const sumOf = (server) => server.number(server === native ? 'histogram_count(sum(loopscope_lag_seconds{service="api"}))' : 'sum(loopscope_lag_seconds_count{service="api"})');
  for (const server of [native, classic]) await until('all the lag', async () => (await sumOf(server)) === arrivals[0] + arrivals[1]);

  for (const metric of ['lag', 'busy', 'microtask', 'timers']) {
    const [name, phase] = metric === 'timers' ? ['phase_duration', ',phase="timers"'] : [metric, ''];
    const series = (suffix) => `loopscope_${name}_seconds${suffix}{service="api"${phase}}`;
    const histograms = ours(metric);

    await t.test(`native ${metric} quantiles are within a bucket of ours`, async () => {
      for (const q of [0.5, 0.9, 0.99]) {
        const theirs = 1000 * (await native.number(`histogram_quantile(${q}, sum(${series('')}))`));
        // Lag's counts are derived from busy's buckets, and so its ranks are a little less exact.
        const slack = metric === 'lag' ? 0.01 * (1 - q) : 0;
        const [{ least }, { most }] = [bucketOf(histograms, q - slack), bucketOf(histograms, q + slack)];
        near(theirs, (least + most) / 2, (most - least) / 2 + 0.022 * most + 1e-4, `p${100 * q}`);
      }
      const one = `${series('')} and on (instance) up{instance="${new URL(daemons[1].url).host}"}`;
      const { p90_ms } = histograms[1];
      near(1000 * (await native.number(`histogram_quantile(0.9, ${one})`)), p90_ms, 0.035 * p90_ms + 1e-4, 'own p90');
    });

    await t.test(`classic ${metric} quantiles are in the same classic bucket as ours`, async () => {
      const buckets = await classic.query(`sum by (le) (${series('_bucket')})`);
      const bounds = [0, ...buckets.map(({ metric: { le } }) => (le === '+Inf' ? Infinity : 1000 * le))];
      for (const q of [0.5, 0.9, 0.99]) {
        const theirs = 1000 * (await classic.number(`histogram_quantile(${q}, sum by (le) (${series('_bucket')}))`));
        const { least, most } = bucketOf(histograms, q);
        const below = Math.max(...bounds.filter((bound) => bound <= 0.97 * least));
        const above = Math.min(...bounds.filter((bound) => bound >= 1.03 * most));
        assert.ok(below <= theirs && theirs <= above, `p${100 * q} is ${theirs}, not from ${below} to ${above}`);
      }
    });
  }

  for (const [flavour, server] of Object.entries({ native, classic })) {
    await t.test(`${flavour}: names come through whole, and increase() sees no reset`, async () => {
      assert.deepEqual((await server.api('label/service/values')).sort(), [AWKWARD, 'api']);
      const count = flavour === 'native' ? 'histogram_count(%)' : '%';
      const lag = `loopscope_lag_seconds${flavour === 'native' ? '' : '_count'}{service="api"}`;
      const grown = await server.number(`sum(${count.replace('%', `increase(${lag}[5m])`)})`);
      assert.ok(grown > 0 && grown < 1.3 * (await server.number(`sum(${count.replace('%', lag)})`)));
    });

    await t.test(`${flavour}: every query of the Grafana dashboard gives data`, async () => {
      for (const { title, targets } of grafana.panels) {
        for (const { expr } of targets) {
          const query = expr.replaceAll('$__rate_interval', '2m').replaceAll(/\$(service|instance)/g, '.+');
          const rows = await server.query(query);
          assert.ok(rows.some(({ value }) => Number.isFinite(Number(value[1]))), `${title}: ${expr}`);
        }
      }
      for (const { query } of grafana.templating.list.filter(({ type }) => type === 'query')) {
        const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(query.replace('$service', '.+'));
        assert.equal((await server.api(`label/${label}/values`, { 'match[]': selector })).length, 2);
      }
    });

    await t.test(`${flavour}: every alert rule has real series to judge`, async () => {
      for (const rule of (await server.api('rules')).groups.flatMap((group) => group.rules)) {
        assert.equal(rule.health, 'ok', rule.lastError);
        const withoutThreshold = rule.query.replace(/ (>|==) [\d.]+/, '');
        assert.notDeepEqual(await server.query(withoutThreshold), [], rule.name);
      }
    });
  }
});

test('the Grafana dashboard can be provisioned', () => {
  assert.equal(grafana.id, null);
  assert.equal(grafana.uid, 'loopscope-fleet');
  assert.ok(grafana.templating.list.some(({ name, type }) => name === 'datasource' && type === 'datasource'));
  assert.deepEqual(new Set(grafana.panels.map((panel) => panel.datasource.uid)), new Set(['${datasource}']));
  assert.equal(new Set(grafana.panels.map((panel) => panel.id)).size, grafana.panels.length);
});
