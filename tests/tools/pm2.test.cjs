'use strict';
// Services are named from variables that pm2 does not document, so this runs the real one.
const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { bin, scratch, start, until, write } = require('../support.cjs');
const { sql } = require('../e2e/recording.cjs');

const OFFLINE = {
  PM2_DISABLE_VERSION_CHECK: '1', PM2_DISCRETE_MODE: '1', PM2_NO_INTERACTION: '1', npm_config_update_notifier: 'false',
};
const PROGRAM = "console.log('started'); setInterval(() => {}, 1000);";

test('each application of pm2 is a service of its own', async (t) => {
  const cwd = scratch(t);
  const apps = [
    { name: 'forked', script: 'parent.js' },
    { name: 'clustered', script: 'server.js', exec_mode: 'cluster', instances: 2 },
    { name: 'overruled', script: 'server.js', exec_mode: 'cluster', env: { OTEL_SERVICE_NAME: 'otel' } },
    { name: 'web', script: 'npm', args: 'start' },
    { script: 'index.js' },
    { script: 'node_modules/.bin/next', cwd: 'site', exec_mode: 'cluster' },
  ];
  write(cwd, 'apps.json', JSON.stringify({ apps }));
  write(cwd, 'package.json', JSON.stringify({ name: 'shop', scripts: { start: 'node server.js' } }));
  write(cwd, 'site/package.json', JSON.stringify({ name: 'site' }));
  write(cwd, 'parent.js', "require('node:child_process').fork('helper.js');");
  for (const name of ['server.js', 'index.js', 'helper.js', 'site/node_modules/.bin/next']) write(cwd, name, PROGRAM);

  // pm2-runtime leaves no daemon behind, and stops its applications on SIGTERM.
  const db = path.join(cwd, 'run.db');
  const command = [process.execPath, require.resolve('pm2/bin/pm2-runtime'), 'start', 'apps.json'];
  const env = { ...OFFLINE, PM2_HOME: path.join(cwd, 'pm2') };
  const pm2 = start(t, bin, ['run', '--db', db, '--quiet', '--', ...command], { cwd, env, killSignal: 'SIGTERM' });
  try {
    await until('the applications', () => pm2.output.stdout.match(/started$/gm)?.length === 7, 50000);
  } finally {
    pm2.kill('SIGTERM');
    await pm2.exited;
  }

  const loops = sql(db, `SELECT service, script FROM loops WHERE instr(script, '${cwd}/') = 1 ORDER BY 1`);
  assert.deepEqual(loops.map(({ service, script }) => `${service} ${path.basename(script)}`), [
    'clustered server.js', 'clustered server.js', 'forked parent.js', 'helper.js helper.js', 'otel server.js',
    'shop index.js', 'site next', 'web server.js',
  ]);
});
