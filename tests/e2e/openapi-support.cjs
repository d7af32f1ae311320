'use strict';
// Holds replies against src/http/openapi.json. A key that it does not describe fails too.
const assert = require('node:assert/strict');

const Ajv = require('ajv/dist/2020');

const api = require('../../src/http/openapi.json');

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

module.exports = { api, parametersOf, conforming, checkDocuments };
