'use strict';
// Slow, oversized and too many requests are turned away while others are served.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');

const { build, scratch, run, until } = require('../support.cjs');
const { request, serve } = require('./serving.cjs');

const MOST_CONNECTIONS = 256;
const EXPORT = '/api/v1/export?format=trace';
const LAST_CHUNK = '\r\n0\r\n\r\n';

/** A connection that keeps what it receives in `text`, until it is paused. */
async function connect(t, server, greeting = '') {
  const socket = net.connect(server.address.socketPath).setEncoding('latin1');
  socket.text = '';
  socket.on('data', (text) => (socket.text += text)).on('error', () => {});
  t.after(() => socket.destroy());
  await once(socket, 'connect');
  socket.write(greeting);
  return socket;
}

/** Starts a large download, and stops reading it. */
async function stuckDownload(t, server) {
  const socket = await connect(t, server, `GET ${EXPORT} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
  await once(socket, 'data');
  assert.match(socket.pause().text, /^HTTP\/1.1 200/);
  return socket;
}

async function assertServing(server) {
  for (const target of ['/healthz', '/metrics', '/api/v1/runs']) assert.equal((await server.get(target)).status, 200);
}

test('limits', async (t) => {
  const folder = scratch(t);
  const db = path.join(folder, 'large.db');
  assert.equal(run(path.join(build, 'tools', 'benchmarks', 'generate'), [db, 'run', '1', '1h', '10000']).status, 0);
  // A Unix socket buffers little, so a client that stops reading is felt at once.
  const server = await serve(t, db, ['--listen', path.join(folder, 'api.sock')]);
  const count = (what) => fs.readdirSync(`/proc/${server.pid}/${what}`).length;
  const atRest = { task: count('task'), fd: count('fd') };

  await t.test('an oversized request is refused without being read', async (t) => {
    const long = await server.get(`/api/v1/report?service=${'a'.repeat(5000)}`);
    assert.deepEqual([long.status, long.json().error], [414, 'the path and query are over 4096 bytes']);
    for (const [status, headers] of [
      [413, 'Content-Length: 1000000000'],
      [413, 'Transfer-Encoding: chunked'],
      [431, `Cookie: ${'a'.repeat(40000)}`],
    ]) {
      const socket = await connect(t, server, `GET /healthz HTTP/1.1\r\nHost: localhost\r\n${headers}\r\n\r\n`);
      await until('the refusal', () => socket.closed);
      assert.match(socket.text, new RegExp(`^HTTP/1.1 ${status} `));
    }
    assert.equal((await request(server, '/healthz', { headers: { 'content-length': 0 } })).status, 200);
  });

  await t.test('pipelined requests are each answered', async (t) => {
    const socket = await connect(t, server, 'GET /api/v1/runs HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(3));
    await until('three replies', () => socket.text.match(/200 OK/g)?.length === 3);
  });

  await t.test('silent and dripping clients are cut off, and one that pauses between requests is not', async (t) => {
    const whole = 'GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n';
    const patient = await connect(t, server, whole);
    const silent = await connect(t, server);
    const dripping = [await connect(t, server, 'GET /'), await connect(t, server, `${whole}GET / HTTP/1.1\r\nName: `)];
    const drip = setInterval(() => dripping.forEach((socket) => socket.write('a')), 100);
    t.after(() => clearInterval(drip));
    await assertServing(server);
    await until('the deadline', () => [silent, ...dripping].every((socket) => socket.closed));
    patient.write(whole);
    await until('the second reply', () => patient.text.match(/200 OK/g).length === 2);
  });

  await t.test('too many connections push out the oldest, but not a download', async (t) => {
    const download = await stuckDownload(t, server);
    const crowd = [];
    while (crowd.length < MOST_CONNECTIONS + 20) crowd.push(await connect(t, server));
    await assertServing(server);
    await until('the oldest to go', () => crowd.slice(0, 20).every((socket) => socket.closed));
    assert.equal(crowd.at(-1).closed, false);
    download.resume();
    await until('the last chunk', () => download.text.endsWith(LAST_CHUNK));
  });

  await t.test('a third export is told to retry, and has its turn when a client leaves', async (t) => {
    const downloads = [await stuckDownload(t, server), await stuckDownload(t, server)];
    const refusal = await server.get(EXPORT);
    assert.deepEqual([refusal.status, refusal.headers['retry-after']], [429, '1']);
    assert.match(refusal.json().error, /too many exports/);
    await assertServing(server);
    downloads[0].destroy();
    assert.ok((await server.get(EXPORT)).json().traceEvents.length > 10000);
  });

  await t.test('a burst of queries is answered or told to retry', async () => {
    const replies = await Promise.all(Array.from({ length: 100 }, () => server.get('/api/v1/stalls')));
    const served = replies.filter(({ status }) => status !== 429);
    assert.deepEqual([...new Set(served.map(({ status }) => status))], [200]);
    assert.equal(new Set(served.map(({ text }) => text)).size, 1);
  });

  await t.test('no thread or descriptor is left', async () => {
    await until('rest', () => count('task') === atRest.task && count('fd') === atRest.fd);
  });

  await t.test('it stops with clients still connected, and their download does not look whole', async (t) => {
    const [download] = await Promise.all([stuckDownload(t, server), connect(t, server, 'GET /')]);
    server.kill('SIGTERM');
    await until('the exit', () => server.exitCode === 0);
    await until('the end', () => download.resume().closed);
    assert.ok(!download.text.endsWith(LAST_CHUNK));
  });
});
