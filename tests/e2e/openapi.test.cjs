'use strict';
// Holds src/http/openapi.json against real replies. A key that it does not describe fails too.
const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { root, build, scratch, run, loopscope, until } = require('../support.cjs');
const { api, parametersOf, conforming, checkDocuments } = require('./openapi-support.cjs');
const { HANG, serve, daemon } = require('./serving.cjs');

const FAULTS = ['06-promise-recursion', '13-execsync', '16-threadpool-saturation', '18-worker-stall'];

test('the document is valid OpenAPI', async () => {
  const { Validator } = await import('@seriousme/openapi-schema-validator');
  assert.deepEqual(await new Validator().validate(structuredClone(api)), { valid: true });
});

test('recordings of many kinds', async (t) => {
  const db = path.join(scratch(t), 'runs.db');
  const record = (...args) => loopscope(['run', '--db', db, '--quiet', '--service', 'api', ...args]);
  for (const name of FAULTS) record('--', process.execPath, path.join(root, 'tests', 'faults', `${name}.cjs`));
  record('--trace', '--sample-hz', '99', '--duration', '600ms', '--', process.execPath, '-e', HANG);
  record('--duration', '300ms', '--', path.join(build, 'tools', 'examples', 'echo-server'), '0');
  record('--', 'true');
  const server = await serve(t, db);

  await t.test('every reply fits its schema', async () => {
    const kinds = new Set();
    for (const { id } of (await server.get('/api/v1/runs')).json().runs) {
      for (const stall of await checkDocuments(server, `run=${id}`)) kinds.add(stall.kind);
    }
    assert.ok(kinds.has('blocked-callback') && kinds.has('microtask-starvation') && kinds.has('threadpool'));
    assert.deepEqual(await checkDocuments(server, 'run=1&until=1h'), []);
    for (const format of api.components.parameters.format.schema.enum) {
      await conforming(server, '/api/v1/export', `run=1&format=${format}`);
    }
    await conforming(server, '/metrics');
    await conforming(server, '/healthz');
    await conforming(server, '/api/v1/report', 'run=99', 404);
    assert.deepEqual((await conforming(server, '/api/v1/openapi.json')).json(), api);
  });

  await t.test('each route takes exactly the parameters listed, and their examples', async () => {
    for (const route of Object.keys(api.paths)) {
      const listed = parametersOf(route).filter((parameter) => parameter.in === 'query');
      const refusal = await server.get(`${route.replace('{id}', 1)}?nonsense=1`);
      assert.equal(refusal.json().error.split('takes: ')[1], listed.map(({ name }) => name).join(' ') || 'none');
      // The example format, folded, has no use for these two.
      const usable = listed.filter(({ name }) => !route.endsWith('export') || !['metric', 'step'].includes(name));
      const examples = usable.map(({ name, example }) => [name, name.endsWith('run') ? 1 : example]);
      await conforming(server, route, listed.length || !route.includes('{id}') ? new URLSearchParams(examples) : 1);
    }
  });

  await t.test('its lists of names are whole', async () => {
    for (const [route, name] of [['histogram', 'Metric'], ['stalls', 'Kind'], ['stalls', 'Phase']]) {
      const { error } = (await server.get(`/api/v1/${route}?${name.toLowerCase()}=x`)).json();
      assert.deepEqual(error.split('use one of ')[1].split(', '), api.components.schemas[name].enum);
    }
  });
});

test('a day of history, and a stall in progress', async (t) => {
  const folder = scratch(t);
  const generate = path.join(build, 'tools', 'benchmarks', 'generate');
  assert.equal(run(generate, [path.join(folder, 'daemon.db'), 'daemon', '1', '24h', '50']).status, 0);
  const server = await daemon(t, [], folder);
  server.exec('stuck', HANG);
  await until('the stall', async () => (await server.get('/api/v1/loops')).json().loops[0]?.stall?.culprit);
  assert.ok((await checkDocuments(server, 'service=stuck')).some((stall) => stall.open));
  assert.equal((await checkDocuments(server, 'since=24h')).length, 5);
});
