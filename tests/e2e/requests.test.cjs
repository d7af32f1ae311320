'use strict';
// Each stall names the request in whose context it ran, or none; never another.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { isDeepStrictEqual } = require('node:util');

const { bin, faults, json, loopscope, nodes, record, run, scratch, write } = require('../support.cjs');
const { PROMISED } = require('./serving-requests.cjs');

const EACH = process.env.LOOPSCOPE_TEST_REQUESTS ?? '4';
const can = (node, expression) => run(node, ['-p', expression]).stdout.trim() === 'true';
const following = nodes('22 26').filter(([, node]) => can(node, '!!process.getBuiltinModule'));

/** Counts, for each handler, the stalls whose request was right, unknown and wrong. */
function score(t, node, ...args) {
  const program = path.join(__dirname, 'serving-requests.cjs');
  const { db, stdout, stderr, status } = record(t, [node, program, args[0], EACH, ...args.slice(1)], { flags: ['--threshold', '20ms'] });
  assert.equal(status, 0, stderr);
  const causes = json(db, 'stall', '--limit', '10000').stalls.flatMap((stall) => stall.causes);
  const truths = JSON.parse(stdout);
  const counts = {};
  for (const { culprit, request } of causes.filter((cause) => cause.culprit?.file.startsWith('/stalls/'))) {
    const truth = truths[path.basename(culprit.file)];
    const expected = truth.request && { ...truth.request, span_id: '00f067aa0ba90007' };
    (counts[truth.name] ??= [0, 0, 0])[isDeepStrictEqual(request, expected) ? 0 : request ? 2 : 1]++;
  }
  t.diagnostic(JSON.stringify(counts));
  assert.deepEqual(Object.entries(counts).filter(([, [, , wrong]]) => wrong), []);
  const [right, unknown] = [0, 1].map((i) => PROMISED.reduce((sum, name) => sum + (counts[name]?.[i] ?? 0), 0));
  assert.ok(right > PROMISED.length * EACH / 2 && unknown <= 1 + right / 20, `${right} right and ${unknown} unknown`);
  assert.ok(counts.timers[0] && counts.awaits[0] && counts.interval[0], 'background work was not seen');
  assert.doesNotMatch(fs.readFileSync(db, 'latin1'), /SECRET|90417\d/);
}

const SERVER = `
  const { setTimeout: sleep } = require('node:timers/promises');
  const cpuMs = () => process.cpuUsage().user / 1000;
  const spin = (ms) => { for (const end = cpuMs() + ms; cpuMs() < end;) for (let i = 0; i < 1e5; i++); };
  const serve = (handler, client) => {
    const server = require('node:http').createServer(handler).listen(0, '127.0.0.1', () => {
      const code = \`const get = (url, init) => fetch('http://127.0.0.1:\${server.address().port}' + url, init).then((r) => r.text());
        const sleep = require('node:timers/promises').setTimeout; (\${client})().then(() => process.exit());\`;
      globalThis.client = require('node:child_process').spawn(process.execPath, ['-e', code], { stdio: 'inherit', env: {} }).on('exit', () => process.exit());
    });
  };`;

function serve(t, node, code, flags) {
  const result = record(t, [node, write(scratch(t), 'server.cjs', SERVER + code)], { flags });
  assert.equal(result.stderr, '');
  return result;
}

for (const [name, node] of following) {
  test(`concurrent requests are told apart on ${name}`, (t) => score(t, node, 'http'));

  test(`a stall counts the requests in flight and those that waited, on ${name}`, (t) => {
    const { report } = serve(t, node, `
      serve((request, response) => {
        if (request.url === '/slow') spin(900);
        if (request.url !== '/held' && request.url !== '/left') response.end();
      }, async () => {
        await Promise.all([get('/warm'), get('/left', { signal: AbortSignal.timeout(200) }).catch(() => {})]);
        for (let i = 0; i < 3; i++) get('/held');
        await sleep(300);
        const slow = get('/slow');
        await sleep(100);
        await Promise.all([slow, ...Array.from({ length: 30 }, () => get('/quick'))]);
      });`);
    const [finding] = faults(report);
    assert.equal(finding.request.route, '/slow');
    assert.equal(finding.requests_in_flight, 4);
    assert.ok(finding.requests_waited >= 25 && finding.requests_waited <= 30, `${finding.requests_waited} waited`);
  });

  test(`a request that never comes back from a native call is named, on ${name}`, (t) => {
    const { report } = record(t, [node, write(scratch(t), 'server.cjs', `${SERVER}
      serve(async () => {
        await sleep(5);
        require('node:child_process').execSync('sleep 0.5; kill -9 $PPID');
      }, () => get('/reports/7f3a9c21e4?token=x').catch(() => {}));`)]);
    const [finding] = faults(report);
    assert.deepEqual([finding.ended, finding.request.method, finding.request.route], [false, 'GET', '/reports/:id']);
    assert.equal(finding.requests_in_flight, null);
  });

  test(`a program's own stores are undisturbed, on ${name}`, (t) => {
    const { stdout, report } = serve(t, node, `
      const { AsyncLocalStorage, AsyncResource } = require('node:async_hooks');
      const outer = new AsyncLocalStorage(), inner = new AsyncLocalStorage();
      outer.enterWith('boot');
      const seen = [];
      const look = () => seen.push(outer.getStore() ?? '-', inner.getStore() ?? '-');
      serve((request, response) => {
        look();
        request.resume().on('end', () => inner.run('own', async () => {
          const bound = AsyncResource.bind(look);
          await sleep(1);
          spin(80);
          inner.exit(look);
          bound();
          outer.disable();
          look();
          response.end(seen.splice(0).join());
        }));
      }, async () => { for (let i = 0; i < 2; i++) console.log(await get('/a', { method: 'POST', body: 'x' })); });`);
    assert.equal(faults(report)[0].requests[0].count, 2);
    assert.equal(stdout, run(node, [report.loops[0].script]).stdout);
  });
}

test('requests over TLS are told apart', (t) => {
  const [key, cert] = ['key.pem', 'cert.pem'].map((file) => path.join(scratch(t), file));
  run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, '-subj', '/CN=localhost']);
  score(t, process.execPath, 'https', key, cert);
});

test('streams of HTTP/2 are told apart', (t) => score(t, following.at(-1)[1], 'http2'));

test('a route selects findings, stalls and busy time', (t) => {
  const { db, report } = serve(t, process.execPath, `
    function render(ms) { spin(ms); }
    serve((request, response) => response.end(render({ '/cart': 8, '/export': 100 }[request.url] ?? 200)), async () => {
      for (const url of ['/orders/1', '/export', '/orders/2']) await get(url);
      for (let i = 0; i < 150; i++) await get('/cart');
    });`);
  const routesOf = ({ findings }) => findings.filter(({ note }) => !note).flatMap(({ requests }) => requests)
    .filter(({ route }) => route !== '/cart').map(({ method, route, count }) => `${method} ${route} ${count}`);
  assert.deepEqual(routesOf(report), ['GET /orders/:id 2', 'GET /export 1']);
  assert.equal(report.hot_total.requests[0].route, '/cart');
  for (const route of ['/export', 'GET /export', ' get  /export\r']) {
    assert.deepEqual(routesOf(json(db, 'report', '--route', route)), ['GET /export 1']);
    assert.deepEqual(json(db, 'stall', '--route', route).stalls.map(({ request }) => request.route), ['/export']);
  }
  assert.equal(json(db, 'report', '--route', 'POST /export').verdict.status, 'unknown');
  assert.match(loopscope(['report', '--db', db, '--route', 'export']).stderr, /a route is like/);
});

test('without requests, they are unknown and nothing is subscribed', (t) => {
  const { report, stdout } = serve(t, process.execPath, `
    console.log(require('node:diagnostics_channel').hasSubscribers('http.server.request.start'));
    serve((request, response) => response.end(spin(100)), () => get('/a'));`, ['--without', 'requests']);
  const [finding] = faults(report);
  assert.deepEqual([stdout, finding.request, finding.requests_in_flight], ['false\n', null, null]);
});

test('no path reaches the spool unmasked', (t) => {
  const spool = scratch(t);
  const program = write(scratch(t), 'server.cjs', `${SERVER}
    serve((request, response) => response.end(spin(100)), () => get('/reset/' + 'Zq8'.repeat(4) + '?key=' + 'Yk7'.repeat(4)));`);
  assert.equal(run(bin, ['exec', '--spool', spool, '--without', 'signals', '--', process.execPath, program]).status, 0);
  const bytes = fs.readdirSync(spool).map((file) => fs.readFileSync(path.join(spool, file), 'latin1')).join();
  assert.match(bytes, /GET \/reset\/:id/);
  assert.doesNotMatch(bytes, /Zq8Zq8|Yk7Yk7/);
});

test('a request whose client has gone is not kept alive', (t) => {
  const { stdout } = record(t, [process.execPath, '--expose-gc', write(scratch(t), 'server.cjs', `${SERVER}
    let kept;
    serve((request) => (kept = new WeakRef(request)), () => get('/a', { signal: AbortSignal.timeout(300) }).catch(() => sleep(10000)));
    setInterval(() => {
      if (kept && !kept.deref()) { console.log('freed'); client.kill(); }
      setImmediate(gc);
    }, 150);`)], { flags: ['--sample-hz', '0', '--threshold', '1s'] });
  assert.match(stdout, /^freed/);
});

for (const [name, node] of following) {
  test(`a request that throws lends its id to no other callback, on ${name}`, (t) => {
    const { report } = serve(t, node, `
      process.on('uncaughtException', () => {});
      const echo = require('node:net').createServer((socket) => socket.on('data', () => spin(100))).listen(0, '127.0.0.1', () => {
        const peer = require('node:net').connect(echo.address().port, '127.0.0.1');
        serve(() => { peer.write('x'); throw new Error('no'); }, () => get('/a', { signal: AbortSignal.timeout(800) }).catch(() => {}));
      });`);
    assert.deepEqual(faults(report).map(({ request }) => request), [null]);
  });

  test(`a body has no listener of ours, and a shim of AsyncLocalStorage does no harm, on ${name}`, (t) => {
    const { stdout, report } = serve(t, node, `
      const { AsyncLocalStorage } = require('node:async_hooks'), storage = new AsyncLocalStorage();
      AsyncLocalStorage.prototype._enable ??= () => {};
      serve((request, response) => {
        console.log(request.eventNames(), storage.getStore());
        request.resume().on('end', () => process.nextTick(() => response.end(spin(100))));
      }, () => get('/a', { method: 'POST', body: 'x' }));`);
    assert.equal(stdout, run(node, [report.loops[0].script]).stdout);
    assert.equal(faults(report)[0].request.route, '/a');
  });

  test(`a worker that serves requests can be terminated at any moment, on ${name}`, (t) => {
    const { stdout } = record(t, [node, write(scratch(t), 'server.cjs', `
      const { Worker, isMainThread, parentPort } = require('node:worker_threads'), { once } = require('node:events');
      const spin = (ms) => { for (const end = Date.now() + ms; Date.now() < end;); };
      if (isMainThread) {
        (async () => {
          for (let i = 0; i < 3; i++) {
            const worker = new Worker(__filename), [port] = await once(worker, 'message');
            require('node:http').get({ port, host: '127.0.0.1' }).on('error', () => {});
            await Promise.race([once(worker, 'message'), require('node:timers/promises').setTimeout(400)]);
            await worker.terminate();
          }
          console.log('ended');
        })();
      } else {
        // The probe reads \`route\`, which holds it in its own code until the worker is told to end.
        const server = require('node:http').createServer((request) => {
          Object.defineProperty(request, 'route', { get() { for (parentPort.postMessage(0); ;); } });
          spin(60);
          Promise.resolve().then(() => setImmediate(() => { for (;;); }));
        }).listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));
      }`)]);
    assert.equal(stdout, 'ended\n');
  });
}
