'use strict';
// What a service is called when no variable names it. pm2 is stood in for by the environment that it
// gives.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { bin, record, run, scratch, start, until, write } = require('../support.cjs');
const { NOBODY, asRoot, sql } = require('./recording.cjs');
const { daemon, parseMetrics } = require('./serving.cjs');

const PROGRAM = 'setTimeout(() => {}, 1);';
const CONTAINER = 'node_modules/pm2/lib/ProcessContainer.js';
const FORK_CONTAINER = 'node_modules/pm2/lib/ProcessContainerFork.js';
const named = (name) => JSON.stringify({ name });

function project(t, files) {
  const folder = scratch(t);
  for (const [name, text] of Object.entries(files)) write(folder, name, text);
  return folder;
}

/** Runs each case's script in one recording, and checks its service. Returns the database. */
function check(t, folder, cases) {
  const starts = cases.map(([script, , { cwd = '.', env } = {}]) =>
    [write(folder, script, PROGRAM), path.resolve(folder, cwd), env]);
  const driver = `for (const [script, cwd, env] of JSON.parse(fs.readFileSync(0)))
    child_process.execFileSync(process.execPath, [script, 'an-argument'], { cwd, env: { ...process.env, ...env } });`;
  const { status, stderr, db } = record(t, [process.execPath, '-e', driver], { input: JSON.stringify(starts) });
  assert.equal(status, 0, stderr);
  const loops = sql(db, "SELECT service FROM loops WHERE script != '' ORDER BY start_ns");
  assert.deepEqual(loops.map(({ service }, i) => [cases[i]?.[0], service]), cases.map((each) => each.slice(0, 2)));
  return db;
}

test('an index takes the name of its package, and other scripts keep their own', (t) => {
  const folder = project(t, {
    'package.json': named('@acme/shop'),
    'dist/package.json': '{"type":"commonjs"}',
    'jobs/package.json': named('jobs'),
  });
  check(t, folder, [
    ['index.js', '@acme/shop', { cwd: 'jobs' }],
    ['dist/deep/index.cjs', '@acme/shop'],
    ['jobs/index.mjs', 'jobs'],
    ['jobs/index.ts', 'jobs'],
    ['server.js', 'server.js'],
    ['index.test.js', 'index.test.js'],
    ['index.js', 'otel', { env: { OTEL_SERVICE_NAME: 'otel' } }],
    ['index.js', 'ours', { env: { OTEL_SERVICE_NAME: 'otel', LOOPSCOPE_SERVICE: 'ours' } }],
  ]);
});

test('a package.json that gives no usable name is passed over', (t) => {
  const packages = [
    ['\ufeff{\r\n  "name": "windows"\r\n}\r\n', 'windows'],
    ['{"size":123456789012345678901234567890,"name":"numbers"}', 'numbers'],
    [named('é'.repeat(100)), 'é'.repeat(63)],
    [named("<b>'%s"), "<b>'%s"],
    ...['', '{"name":"cut', '[]', named(''), named(7), named(null), named('a\0b'), '['.repeat(100000),
      Buffer.from('{"name":"\xff"}', 'latin1'), JSON.stringify({ name: 'huge', padding: ' '.repeat(1 << 20) }),
    ].map((text) => [text, 'index.cjs']),
  ];
  // Node itself reads only the nearest, and would refuse some of these.
  const folder = project(t, Object.fromEntries(packages.flatMap(([text], i) =>
    [[`${i}/package.json`, text], [`${i}/dist/package.json`, '{}']])));
  write(folder, 'fifo/dist/package.json', '{}');
  assert.equal(run('mkfifo', [path.join(folder, 'fifo/package.json')]).status, 0);
  check(t, folder, [...packages.map(([, name], i) => [`${i}/dist/index.cjs`, name]), ['fifo/dist/index.cjs', 'index.cjs']]);
});

test("a framework's launcher takes the application's name, and a tool keeps its own", (t) => {
  const folder = project(t, {
    'shop/package.json': named('shop'),
    'shop/apps/admin/package.json': named('admin'),
    'shop/node_modules/next/package.json': named('next'),
    'blog/package.json': named('blog'),
  });
  const cwd = 'shop';
  check(t, folder, [
    ['shop/node_modules/.bin/next', 'shop', { cwd }],
    ['shop/node_modules/next/dist/bin/next', 'shop', { cwd: '/' }],
    ['shop/node_modules/next/dist/bin/next', 'blog', { cwd: 'blog' }],
    ['shop/node_modules/.pnpm/next@15/node_modules/next/dist/server/lib/start-server.js', 'shop', { cwd }],
    ['shop/node_modules/.bin/remix-serve', 'admin', { cwd: 'shop/apps/admin' }],
    ['global/node_modules/@nestjs/cli/bin/nest.js', 'blog', { cwd: 'blog' }],
    ['global/node_modules/@nestjs/cli/bin/nest.js', 'nest.js'],
    ['shop/node_modules/.bin/jest', 'jest', { cwd }],
    ['shop/node_modules/vite/bin/vite.js', 'vite.js', { cwd }],
    ['shop/node_modules/next-sitemap/cli.js', 'cli.js', { cwd }],
    ['shop/next/server.js', 'server.js', { cwd }],
  ]);
});

test("pm2's name goes to the application, and not to all that inherit it", (t) => {
  const folder = project(t, { 'package.json': named('shop') });
  const pm2 = (name, file, more) => ({ env: { name, pm_exec_path: path.resolve(folder, file), ...more } });
  const db = check(t, folder, [
    [FORK_CONTAINER, 'api', pm2('api', 'server.js')],
    ['server.js', 'api', pm2('api', 'server.js')],
    ['helper.js', 'helper.js', pm2('api', 'server.js')],
    [FORK_CONTAINER, 'otel', pm2('api', 'server.js', { OTEL_SERVICE_NAME: 'otel' })],
    [FORK_CONTAINER, 'shop', pm2('index', 'index.js')],
    [FORK_CONTAINER, 'shop', pm2('next', 'node_modules/.bin/next')],
    [FORK_CONTAINER, 'web', pm2('web', 'node_modules/.bin/next')],
    [FORK_CONTAINER, 'npm', pm2('web', 'bin/npm')],
    ['server.js', 'web', pm2('web', 'bin/npm')],
    ['server.js', 'server.js', pm2('npm', 'bin/npm')],
    ['server.js', 'web', pm2('web', 'bin/bash')],
    ['server.js', 'server.js', pm2('npm start -- --token=secret', 'bin/bash')],
    ['server.js', 'server.js', { env: { name: 'not-from-pm2' } }],
    [FORK_CONTAINER, 'é'.repeat(63), pm2('é'.repeat(100), 'server.js')],
  ]);
  assert.equal(sql(db, "SELECT script FROM loops WHERE service = 'api'")[0].script, path.join(folder, 'server.js'));
});

test("in cluster mode, the application's variables are found in pm2_env", (t) => {
  const folder = project(t, { 'site/package.json': named('site') });
  const decoys = { env: { name: 'inner' }, args: ['name', '{'], note: '\\"name":"quoted\\', username: 'user' };
  const pm2 = (more, env) =>
    ({ env: { pm2_env: JSON.stringify({ ...decoys, pm_exec_path: path.join(folder, 'app.js'), ...more }), ...env } });
  check(t, folder, [
    [CONTAINER, 'the "café"', pm2({ name: 'the "café"' }, { name: "the daemon's" })],
    [CONTAINER, 'otel', pm2({ name: 'api', OTEL_SERVICE_NAME: 'otel' })],
    [CONTAINER, 'own', pm2({ name: 'api', LOOPSCOPE_SERVICE: 'own' }, { LOOPSCOPE_SERVICE: 'all' })],
    [CONTAINER, 'all', pm2({ name: 'api' }, { LOOPSCOPE_SERVICE: 'all' })],
    [CONTAINER, 'x'.repeat(127), pm2({ name: 'x'.repeat(5000) })],
    [CONTAINER, 'site', pm2({ name: 'next', pm_exec_path: '/node_modules/.bin/next', pm_cwd: path.join(folder, 'site') })],
    [CONTAINER, 'app.js', pm2({ name: null })],
    ...['{"pm_exec_path":"/cut\\', '{"pm_exec_path":', '}}"'].map((pm2_env) =>
      [CONTAINER, 'ProcessContainer.js', { env: { pm2_env } }]),
  ]);
});

test('a loop keeps its name when the daemon restarts after a deployment', async (t) => {
  const folder = project(t, { 'package.json': named('before'), 'index.js': 'setInterval(() => {}, 5);' });
  const first = await daemon(t);
  const exec = ['exec', '--spool', path.join(first.folder, 'spool'), '--', process.execPath, path.join(folder, 'index.js')];
  start(t, bin, exec);
  const totals = async (server) => [...parseMetrics((await server.get('/metrics')).text)]
    .filter(([series]) => series.startsWith('loopscope_iterations_total'));
  await until('the first totals', async () => (await totals(first)).length);
  first.kill('SIGTERM');
  await first.exited;

  write(folder, 'package.json', named('after'));
  const second = await daemon(t, [], first.folder);
  const before = String(await totals(second));
  await until('more totals', async () => String(await totals(second)) !== before);
  assert.deepEqual((await totals(second)).map(([series]) => series), ['loopscope_iterations_total{service="before"}']);
});

test('a package.json is read only if the program could read it', { skip: !asRoot }, async (t) => {
  const folder = project(t, { 'package.json': named('private'), 'dist/package.json': '{}', 'dist/index.js': PROGRAM });
  fs.chmodSync(folder, 0o755);
  fs.chmodSync(path.join(folder, 'package.json'), 0o600);
  const { db } = await daemon(t, ['--shared'], folder);
  const program = ['setpriv', ...NOBODY, process.execPath, path.join(folder, 'dist/index.js')];
  await start(t, bin, ['exec', '--spool', path.join(folder, 'spool'), '--', ...program]).exited;
  const loop = await until('the loop', () => sql(db, 'SELECT service, uid FROM loops')[0]);
  assert.deepEqual(loop, { service: 'index.js', uid: 65534 });
});
