'use strict';
// Holds src/http/openapi.json against real replies. A key that it does not describe fails too.
const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const Ajv = require('ajv/dist/2020');

const { root, build, scratch, run, loopscope, until } = require('../support.cjs');
const { HANG, serve, daemon } = require('./serving.cjs');

const api = require('../../src/http/openapi.json');

const FAULTS = ['06-promise-recursion', '13-execsync', '16-threadpool-saturation', '18-worker-stall'];

const resolve = (object) => object.$ref?.split('/').slice(1).reduce((at, key) => at[key], api) ?? object;
const parametersOf = (route) => (api.paths[route].get.parameters ?? []).map(resolve);

/** A copy of a schema in which no value may have keys beyond those described. */
function closed(schema, isValue) {
  const copy = { ...schema, ...(isValue && { unevaluatedProperties: false }) };
  if (schema.properties) copy.properties = closedAll(schema.properties, true);
  if (schema.anyOf) copy.anyOf = schema.anyOf.map((choice) => closed(choice, false));
  for (const key of ['items', 'additionalProperties']) {
    if (schema[key]) copy[key] = closed(schema[key], true);
  }
  return copy;
}

function closedAll(schemas, areValues) {
  return Object.fromEntries(Object.entries(schemas).map(([name, schema]) => [name, closed(schema, areValues)]));
}

const ajv = new Ajv({ strict: false });
ajv.addSchema({ components: { schemas: closedAll(api.components.schemas, false) } }, 'api');
const validators = {};

function validate(schema, value, target) {
  const check = (validators[schema.$ref] ??= ajv.compile(closed({ $ref: `api${schema.$ref}` }, true)));
  if (check(value)) return;
  const faults = check.errors.map((error) => `${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`);
  assert.fail(`${target} differs from src/http/openapi.json:\n${faults.join('\n')}`);
}

async function conforming(server, route, query = '', status = 200) {
  const target = route.includes('{id}') ? route.replace('{id}', query) : `${route}?${query}`;
  const reply = await server.get(target);
  assert.equal(reply.status, status, `${target}: ${reply.text.slice(0, 300)}`);
  const { responses } = api.paths[route].get;
  const type = reply.headers['content-type'].split(';')[0];
  const content = resolve(responses[status] ?? responses.default).content[type];
  assert.ok(content, `${target} is ${type}`);
  if (content.schema) validate(content.schema, reply.json(), target);
  return reply;
}

async function checkDocuments(server, query) {
  for (const name of ['runs', 'loops', 'report', 'series', 'flame']) await conforming(server, `/api/v1/${name}`, query);
  for (const metric of ['lag', 'busy', 'idle', 'gc']) {
    await conforming(server, '/api/v1/histogram', `${query}&metric=${metric}`);
    await conforming(server, '/api/v1/heatmap', `${query}&metric=${metric}`);
  }
  await conforming(server, '/api/v1/diff', `${query}&a.run=1`);
  const { stalls } = (await conforming(server, '/api/v1/stalls', `${query}&limit=5`)).json();
  for (const { id } of stalls) await conforming(server, '/api/v1/stalls/{id}', id);
  return stalls;
}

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
