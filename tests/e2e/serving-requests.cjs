'use strict';
// A server whose every stall has a known request, or none. It prints for whom each was.
//   node serving-requests.cjs http|https|http2 EACH [KEY CERT]
// The load and an echoing "database" are in a child process, twelve requests at a time.
const assert = require('node:assert/strict');
const { AsyncLocalStorage } = require('node:async_hooks');
const { fork } = require('node:child_process');
const { createHash, pbkdf2Sync } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const { compileFunction } = require('node:vm');

const [protocol, each, key, cert] = process.argv.slice(2);
const HOST = '127.0.0.1';
const STALL_MS = 40;
const traceOf = (url) => createHash('md5').update(url).digest('hex');

const PROMISED = ['plain', 'timer', 'pooled', 'thenable', 'native', 'stored', 'body', 'tick', 'hops'];
const OTHERS = ['callback', 'dangling', 'queued', 'handed', 'ended', 'pipelined'];

async function client() {
  const database = net.createServer((socket) => socket.on('data', (data) => setTimeout(() => socket.write(data), 2)).on('error', () => {}));
  await once(database.listen(0, HOST), 'listening');
  process.send(database.address().port);
  const [port] = await once(process, 'message');
  const transport = require(`node:${protocol}`);
  const session = protocol === 'http2' && transport.connect(`http://${HOST}:${port}`);
  const agent = !session && new transport.Agent({ keepAlive: true, ca: cert && fs.readFileSync(cert), servername: 'localhost' });
  const traceparent = (url) => `00-${traceOf(url)}-00f067aa0ba90007-01`;
  const send = (url) => new Promise((done) => {
    const method = url.startsWith('/body') ? 'POST' : 'GET';
    const headers = { TraceParent: traceparent(url) };
    const request = session
      ? session.request({ ':path': url, ':method': method, ...headers }).resume().on('close', done)
      : transport.request({ host: HOST, port, agent, path: url, method, headers }, (response) => response.resume().on('end', done));
    request.on('error', done);
    if (url.startsWith('/aborted')) setTimeout(() => request.destroy(), 50);
    if (method === 'GET') return request.end();
    request.write('{"a":');
    setTimeout(() => request.end('1}'), 20);
  });
  const pipeline = (url) => once(net.connect(port, HOST).resume().on('connect', function () {
    this.write(`GET ${url} HTTP/1.1\r\nHost: x\r\ntraceparent: ${traceparent(url)}\r\n\r\nGET /quiet/1 HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n`);
  }), 'close');

  send('/lasting');
  await sleep(100);
  const names = [...PROMISED, ...OTHERS, 'quiet', 'aborted'].filter((name) => name !== 'pipelined' || protocol === 'http');
  const urls = names.flatMap((name) => Array.from({ length: each }, (_, i) => `/${name}/90417${i}?key=SECRET_${i}`));
  urls.sort((a, b) => traceOf(a).localeCompare(traceOf(b)));
  await Promise.all(Array.from({ length: 12 }, async () => {
    for (let url; (url = urls.pop());) await (url.startsWith('/pipelined') ? pipeline : send)(url);
  }));
  process.exit();
}

async function server() {
  const truths = [];
  const spin = `for (const end = process.cpuUsage().user + ${STALL_MS * 1000}; process.cpuUsage().user < end;) for (let i = 0; i < 1e5; i++);`;
  // The culprit's file tells which stall it was.
  function stall(name, request, code = spin) {
    const served = request && { method: request.method, route: `/${name}/:id`, trace_id: traceOf(request.url) };
    const filename = `/stalls/${truths.push({ name, request: served ?? null }) - 1}`;
    compileFunction(code, ['pbkdf2Sync'], { filename })(pbkdf2Sync);
  }
  let rounds = 1000;
  for (let took = 0; took < STALL_MS; rounds *= 1.3) {
    const from = process.cpuUsage().user;
    pbkdf2Sync('a', 'b', Math.round(rounds), 32, 'sha256');
    took = (process.cpuUsage().user - from) / 1000;
  }

  const child = fork(__filename, process.argv.slice(2), { env: { ...process.env, LD_PRELOAD: '' } });
  const [databasePort] = await once(child, 'message');
  // One connection, opened by the first request that needs it, and answering for all.
  const waiting = [];
  let database;
  function query(callback) {
    database ??= net.connect(databasePort, HOST).setNoDelay().on('error', () => {}).on('data', (data) => data.forEach(() => waiting.shift()()));
    waiting.push(callback);
    database.write('x');
  }
  // A worker that one request starts, and that runs the others' jobs.
  const jobs = [];
  async function enqueue(job) {
    if (jobs.push(job) > 1) return;
    for (; jobs.length; jobs.shift()) await sleep(40).then(jobs[0]);
  }
  // A lock whose holder calls the next in line.
  const line = [];
  const lock = (callback) => line.push(callback) === 1 && callback();
  const unlock = () => (line.shift(), line[0]?.());
  const storage = new AsyncLocalStorage();

  const handlers = {
    lasting(request) {
      query(() => {});
      setInterval(() => request && stall('interval'), 400);
    },
    quiet: (request, end) => sleep(10).then(end),
    aborted() {},
    plain: (request, end) => end(stall('plain', request)),
    timer: (request, end) => sleep(2).then(() => sleep(2)).then(() => end(stall('timer', request))),
    async pooled(request, end) {
      await new Promise(query);
      end(stall('pooled', request));
    },
    async thenable(request, end) {
      await { then: query };
      end(stall('thenable', request));
    },
    async native(request, end) {
      await sleep(5);
      end(stall('native', request, `pbkdf2Sync('a', 'b', ${Math.round(rounds)}, 32, 'sha256')`));
    },
    stored: (request, end) => storage.run(request, async () => {
      await new Promise(query);
      assert.equal(storage.getStore(), request);
      end(stall('stored', request));
    }),
    body: (request, end) => request.resume().on('end', () => end(stall('body', request))),
    tick: (request, end) => process.nextTick(() => end(stall('tick', request))),
    async hops(request, end) {
      await sleep(2);
      process.nextTick(() => process.nextTick(() => queueMicrotask(async () => end(await null, stall('hops', request)))));
    },
    callback: (request, end) => fs.stat(__filename, () => end(stall('callback', request))),
    dangling: (request, end) => query(() => end(stall('dangling', request))),
    queued: (request, end) => enqueue(() => setTimeout(end, 100, stall('queued', request))),
    handed: (request, end) => lock(async () => {
      stall('handed', request);
      await sleep(40);
      unlock();
      end();
    }),
    async ended(request, end) {
      end();
      await sleep(20);
      stall('ended', request);
    },
    pipelined: (request, end) => process.nextTick(() => end(stall('pipelined', request))),
  };
  const options = key ? { key: fs.readFileSync(key), cert: fs.readFileSync(cert) } : {};
  const listener = require(`node:${protocol}`).createServer(options, (request, response) => {
    assert.equal(storage.getStore(), undefined);
    handlers[request.url.split('/')[1]](request, () => response.end());
  });
  await once(listener.listen(0, HOST), 'listening');
  child.send(listener.address().port);
  child.on('exit', () => process.stdout.write(JSON.stringify(truths), () => process.exit()));
  setInterval(() => stall('timers'), 400);
  for (;;) await sleep(400).then(() => stall('awaits'));
}

if (require.main !== module) module.exports = { PROMISED };
else if (process.send) client();
else server();
