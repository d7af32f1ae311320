'use strict';
// Routes, traces and awaiters in real frameworks and packages.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { faults, json, nodes, record, run, scratch, write } = require('../support.cjs');

const env = { NODE_PATH: path.join(__dirname, 'node_modules'), NODE_ENV: 'production', NEXT_TELEMETRY_DISABLED: '1' };
const TRACE = '4bf92f3577b34da6a3ce929d0e0e0042';

const PRELUDE = `
  const { setTimeout: sleep } = require('node:timers/promises');
  const cpuMs = () => process.cpuUsage().user / 1000;
  function spin() { for (const end = cpuMs() + 120; cpuMs() < end;) for (let i = 0; i < 1e5; i++); return 'ok'; }
  const later = async () => (await sleep(2), spin());
  /** Requests each of \`urls\` in turn, from another process; one that starts with + gets a late body. */
  function visit(server, ...urls) {
    const client = async (port, urls) => {
      for (const url of urls) {
        await new Promise((done) => {
          const post = url[0] === '+', headers = { traceparent: '00-${TRACE}-00f067aa0ba90007-01', 'content-type': 'application/json' };
          const request = require('node:http').request({ host: '127.0.0.1', port, path: url.slice(+post), method: post ? 'POST' : 'GET', headers });
          request.on('response', (response) => response.resume().on('end', () => setTimeout(done, 20)));
          if (post) request.write('{"a":');
          setTimeout(() => request.end(post ? '1}' : undefined), 20);
        });
      }
    };
    const start = () => require('node:child_process')
      .spawn(process.execPath, ['-e', \`(\${client})(\${server.address().port}, \${JSON.stringify(urls)})\`], { stdio: 'inherit', env: {} })
      .on('exit', () => setTimeout(process.exit, 50));
    if (server.listening) start();
    else server.once('listening', start);
  }
`;

function profile(t, node, code, folder = scratch(t)) {
  const result = record(t, [node, write(folder, 'server.cjs', `${code}\n${PRELUDE}\nmain();`)], { env });
  assert.deepEqual([result.status, result.stderr], [0, '']);
  return result;
}

/** The requests of the stalls in `spin`, in order. */
const requestsOf = ({ db }) => json(db, 'stall', '--order', 'oldest').stalls.flatMap(({ causes }) => causes)
  .filter(({ culprit }) => culprit?.function === 'spin').map(({ request }) => request);
const routesOf = (result) => requestsOf(result).map((request) => `${request?.method} ${request?.route}`);

const FRAMEWORKS = {
  Express: [`
    const express = require('express'), handler = async (request, response) => response.send(await later());
    const main = () => visit(express().use(express.json()).get('/users/:name', handler)
      .post('/notes/:slug', (request, response) => response.send(spin()))
      .use('/teams/:team', express.Router().get('/', handler).get('/members/:who', handler)
        .get('/fails/:how', () => { throw new Error(spin()); }))
      .get('/files/*rest', handler).use((error, request, response, next) => response.end()).use(handler).listen(0, '127.0.0.1'),
      '/users/alice?x=1', '+/notes/hello', '/teams/7/members/bob', '/teams/7', '/teams/7/fails/badly', '/files/a/b', '/other/9/x/y');`,
  ['GET /users/:name', 'POST /notes/:slug', 'GET /teams/:id/members/:who', 'GET /teams/:id', 'GET /teams/:id/fails/:how', 'GET /files/*rest', 'GET /other/:id/x']],
  'Express behind express.static': [`
    const express = require('express'), service = { find: async () => (await sleep(2), later()) };
    const main = () => visit(express().use(express.static(__dirname)).get('/now/:a', (request, response) => response.send(spin()))
      .get('/soon/:b', async (request, response) => response.send(await service.find())).listen(0, '127.0.0.1'), '/now/x', '/soon/y');`,
  ['GET /now/:a', 'GET /soon/:b']],
  Fastify: [`
    async function main() {
      const app = require('fastify')().addHook('onRequest', () => sleep(1)).get('/users/:name', later).post('/notes/:slug', async () => spin())
        .get('/near/:lat-:lng/r/:radius', later).get('/shops/:id/items/:id', later).get('/files/*', later).get('/a/b/c/status', later)
        .register(async (inner) => inner.get('/members/:who', later), { prefix: '/teams/:team' });
      await app.listen({ port: 0, host: '127.0.0.1' });
      visit(app.server, '/users/users?x=1', '+/notes/hello', '/teams/red/members/b%C3%B6b', '/near/north-west/r/far', '/shops/K7x9Q2/items/5', '/files/my/secret', '/a/b/c/status');
    }`,
  ['GET /users/:name', 'POST /notes/:slug', 'GET /teams/:team/members/:who', 'GET /near/:id/r', 'GET /shops/:id/items', 'GET /files/*', 'GET /a/b/c/status']],
  Koa: [`
    const router = new (require('@koa/router'))().get('/v1/orders/:id', async (context) => { context.body = await later(); });
    const main = () => visit(new (require('koa'))().use(router.routes()).listen(0, '127.0.0.1'), '/v1/orders/90417');`,
  ['GET /v1/orders/:id']],
  NestJS: [`
    async function main() {
      const { Controller, Get, Module } = require('@nestjs/common');
      class Cats { find() { return later(); } }
      Get(':name')(Cats.prototype, 'find', Object.getOwnPropertyDescriptor(Cats.prototype, 'find'));
      Controller('cats')(Cats);
      class App {}
      Module({ controllers: [Cats] })(App);
      const app = await require('@nestjs/core').NestFactory.create(App, { logger: false });
      visit(await app.listen(0, '127.0.0.1'), '/cats/felix');
    }`,
  ['GET /cats/:name']],
};

for (const [name, node] of nodes('26').filter(([, each]) => run(each, ['-p', '!!process.getBuiltinModule']).stdout === 'true\n')) {
  for (const [framework, [code, routes]] of Object.entries(FRAMEWORKS)) {
    test(`${framework}'s routes are named on ${name}`, (t) => assert.deepEqual(routesOf(profile(t, node, code)), routes));
  }

  test(`a stall is in the span that OpenTelemetry gave its request, on ${name}`, (t) => {
    const result = profile(t, node, `
      const { trace } = require('@opentelemetry/api');
      new (require('@opentelemetry/sdk-trace-node').NodeTracerProvider)().register();
      new (require('@opentelemetry/instrumentation-http').HttpInstrumentation)();
      const main = () => visit(require('http').createServer(async (request, response) => {
        const before = trace.getActiveSpan();
        await later();
        console.log(trace.getActiveSpan() === before, before.spanContext().traceId, before.spanContext().spanId);
        response.end();
      }).listen(0, '127.0.0.1'), '/a', '/b');`);
    assert.equal(result.stdout, requestsOf(result).map((request) => `true ${TRACE} ${request.span_id}\n`).join(''));
  });

  test(`the line that awaits prom-client is the culprit on ${name}`, (t) => {
    const { report } = profile(t, node, `async function serveMetrics(registry, response) {
        const text = await registry.metrics();
        response.end(text.slice(0, 10));
      }
      function main() {
        const { Histogram, register } = require('prom-client');
        const histogram = new Histogram({ name: 'h', help: 'h', labelNames: ['user'] });
        for (let user = 0; user < 30000; user++) histogram.observe({ user }, 1);
        visit(require('http').createServer((request, response) => serveMetrics(register, response)).listen(0, '127.0.0.1'), '/metrics', '/metrics');
      }`);
    const { culprit, requests, inside } = faults(report)[0];
    assert.deepEqual([culprit.function, culprit.kind, culprit.line, requests[0].route], ['serveMetrics', 'awaiter', 2, '/metrics']);
    assert.ok(inside.some((frame) => frame.package === 'prom-client'));
  });

  test(`the line that awaits a large GraphQL query is the culprit on ${name}`, (t) => {
    const { report } = profile(t, node, `async function answer(response) {
        const result = await graphql({ schema, rootValue, source: '{ rows { id name parts { id name } } }' });
        response.end(String(result.data.rows.length));
      }
      const { buildSchema, graphql } = require('graphql');
      const schema = buildSchema('type Row { id: Int, name: String, parts: [Row] } type Query { rows: [Row] }');
      const row = (id, parts) => Promise.resolve({ id, name: Promise.resolve('n'), parts });
      const rootValue = { rows: Array.from({ length: 20000 }, (_, id) => row(id, [row(1), row(2)])) };
      const main = () => visit(require('http').createServer((request, response) => answer(response)).listen(0, '127.0.0.1'), '/graphql');`);
    const { culprit, request } = faults(report).find(({ kind }) => kind !== 'gc');
    assert.deepEqual([culprit.function, culprit.line, request.route], ['answer', 2, '/graphql']);
  });
}

test('a slow page of Next.js is one finding, with its template', (t) => {
  const folder = scratch(t);
  fs.symlinkSync(env.NODE_PATH, path.join(folder, 'node_modules'));
  write(folder, 'pages/posts/[slug].js', `
    export const getServerSideProps = () => ({ props: { rows: Array(150000).fill({ id: 1, title: 'a <b>' }) } });
    export default function Post() { return <p>post</p>; }`);
  write(folder, 'next.config.js', 'module.exports = { experimental: { largePageDataBytes: 1e9 } };');
  const built = run(process.execPath, [require.resolve('next/dist/bin/next'), 'build', '--no-lint'], { cwd: folder, env, timeout: 240000 });
  assert.equal(built.status, 0, built.stderr);
  const { report } = profile(t, process.execPath, `
    async function main() {
      const app = require('next')({ dir: __dirname });
      await app.prepare();
      visit(require('http').createServer(app.getRequestHandler()).listen(0, '127.0.0.1'), ...['one', 'two', 'six', 'ten'].map((slug) => '/posts/' + slug));
    }`, folder);
  const [first] = report.findings;
  assert.deepEqual([first.culprit.role, first.requests.map(({ route }) => route)], ['dependency', ['/posts/[slug]']]);
  assert.ok(first.count >= 3);
  const others = faults(report).filter((each) => each !== first && each.request && each.kind !== 'gc');
  assert.ok(others.every(({ culprit }) => culprit?.package === 'react-dom'), JSON.stringify(others.map(({ culprit }) => culprit)));
});
