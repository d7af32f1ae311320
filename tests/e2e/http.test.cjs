'use strict';
// `loopscope serve` and `run --listen`: what is served, to whom, and what bad requests are told.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { gunzipSync } = require('node:zlib');

const { scratch, write, loopscope, json, record, until } = require('../support.cjs');
const { BLOCK } = require('./recording.cjs');
const { TOKEN, AUTHORIZATION, HANG, request, listening, serve } = require('./serving.cjs');

const STALL = `${BLOCK}; setTimeout(function slow() { block(120); }, 1);`;

const recordInto = (db, program) => loopscope(['run', '--db', db, '--quiet', '--', process.execPath, '-e', program]);

function assertRefused(reply, status, cause) {
  assert.equal(reply.status, status, reply.text);
  assert.equal(reply.headers['content-type'], 'application/json');
  assert.match(reply.json().error, cause);
}

function assertDoesNotStart(db, flags, status, cause, env) {
  const result = loopscope(['serve', '--db', db, ...flags], { env });
  assert.equal(result.status, status, result.stderr);
  assert.match(result.stderr, /^loopscope: .*\n$/);
  assert.match(result.stderr, cause);
}

test('a recording', async (t) => {
  const { db } = record(t, [process.execPath, '-e', '']);
  recordInto(db, STALL);
  const server = await serve(t, db);
  const document = async (target) => (await server.get(`/api/v1/${target}`)).json();

  await t.test('documents are those of --json', async () => {
    const { id } = json(db, 'stall').stalls[0];
    for (const [target, ...command] of [
      ['report', 'report'],
      ['report?run=previous', 'report', '--run', 'previous'],
      ['histogram?metric=BUSY&&', 'hist', 'busy'],
      ['stalls', 'stall'],
      [`stalls/${id}`, 'stall', `${id}`],
      ['diff?a.run=1&b.run=2', 'diff', '1', '2'],
      ['diff?a.run=1&run=2', 'diff', '1', '2'],
    ]) {
      assert.deepEqual(await document(target), json(db, ...command), target);
    }
  });

  await t.test('exports are those of the command', async () => {
    for (const format of ['trace', 'otlp', 'pprof', 'folded', 'hgrm', 'csv']) {
      const reply = await server.get(`/api/v1/export?format=${format}`);
      const { stdout } = loopscope(['export', '--db', db, '--format', format], { encoding: 'buffer' });
      assert.deepEqual(reply.bytes, stdout);
      assert.match(reply.headers['content-disposition'], /^attachment; filename="loopscope\.[.\w]+"$/);
    }
  });

  await t.test('a plus sign in a time need not be escaped', async () => {
    const { run, window } = await document('stalls?since=+10ms');
    assert.equal(Math.round(window.since_ms - run.start_ms), 10);
    const inParis = new Date(run.start_ms + 3600020).toISOString().replace('Z', '+01:00');
    assert.equal((await document(`stalls?since=${inParis}`)).window.since_ms, Date.parse(inParis));
  });

  await t.test('a bad request gets its cause', async () => {
    for (const [target, status, cause] of [
      ['report?sinse=1m', 400, /unknown parameter 'sinse'.* since /],
      ['report?metric=lag', 400, /unknown parameter 'metric'/],
      ['report?run=1&run=2', 400, /'run' is given twice/],
      ['report?service', 400, /'service' needs a value/],
      ['report?service=a%00b', 400, /NUL/],
      ['report?=1', 400, /unknown parameter ''/],
      ['report?since=1m&until=2m', 400, /since must be earlier/],
      ['histogram?metric=%FF%22', 400, /unknown metric '\uFFFD"'/],
      ['series?step=5', 400, /'step'.*unit/],
      ['stalls/x', 400, /whole number/],
      ['diff', 400, /what to compare/],
      ['export', 400, /format must be/],
      ['export?format=sqlite', 400, /not served/],
      ['export?format=trace&run=9', 404, /no run 9/],
      ['report?service=none', 404, /no service 'none'/],
      ['stalls/999', 404, /no stall 999/],
      ['reports', 404, /nothing is served/],
    ]) {
      assertRefused(await server.get(`/api/v1/${target}`), status, cause);
    }
  });

  await t.test('it is read-only', async () => {
    for (const method of ['POST', 'PUT', 'DELETE', 'OPTIONS']) {
      const reply = await request(server, '/api/v1/runs', { method });
      assertRefused(reply, 405, /read-only/);
      assert.equal(reply.headers.allow, 'GET, HEAD');
    }
    for (const target of ['/', '/api/v1/report', '/api/v1/export?format=trace']) {
      const [head, get] = [await request(server, target, { method: 'HEAD' }), await server.get(target)];
      assert.deepEqual([head.status, head.text], [200, '']);
      assert.equal(head.headers['content-length'], get.headers['content-length']);
    }
  });

  await t.test('other sites get nothing', async () => {
    assertRefused(await server.get('/api/v1/runs', { host: 'site.example' }), 403, /--allow-host/);
    const { headers } = await server.get('/api/v1/runs', { host: 'localhost', origin: 'https://site.example' });
    assert.deepEqual(Object.keys(headers).filter((name) => name.startsWith('access-control')), []);
    assert.equal(headers['cross-origin-resource-policy'], 'same-origin');
    assert.equal(headers['cache-control'], 'no-store');
    const proxied = await serve(t, db, ['--allow-host', 'a.example', '--allow-host', 'b.example']);
    assert.equal((await proxied.get('/api/v1/runs', { host: 'a.example' })).status, 200);
  });

  await t.test('the page has a policy, is revalidated, and is compressed on request', async () => {
    assert.match((await server.get('/?view=stalls')).headers['content-security-policy'], /^default-src 'none'/);
    const script = await server.get('/app.js');
    assert.equal(script.headers['cache-control'], 'no-cache');
    const again = await server.get('/app.js', { 'if-none-match': script.headers.etag });
    assert.deepEqual([again.status, again.text], [304, '']);
    assert.equal((await server.get('/app.css', { 'if-none-match': script.headers.etag })).status, 200);
    assert.deepEqual(gunzipSync((await server.get('/app.js', { 'accept-encoding': 'br, gzip' })).bytes), script.bytes);
    assert.deepEqual((await server.get('/app.js', { 'accept-encoding': 'gzip;q=0, br' })).bytes, script.bytes);
  });

  await t.test('a token guards all data, from a file as editors save it or from the environment', async () => {
    const file = write(scratch(t), 'token', `\uFEFF${TOKEN}\r\n\r\n`);
    const env = { LOOPSCOPE_TOKEN: TOKEN };
    for (const guarded of [await serve(t, db, ['--token-file', file]), await serve(t, db, [], { env })]) {
      const open = ['/', '/healthz', '/api/v1/openapi.json'];
      const routes = Object.keys((await guarded.get('/api/v1/openapi.json')).json().paths);
      for (const target of ['/', ...routes]) {
        assert.equal((await guarded.get(target)).status, open.includes(target) ? 200 : 401, target);
      }
      const wrong = await guarded.get('/metrics', { authorization: `Bearer ${TOKEN}x` });
      assertRefused(wrong, 401, /token is wrong/);
      assert.match(wrong.headers['www-authenticate'], /^Bearer/);
      assert.equal((await guarded.get('/metrics', { ...AUTHORIZATION, host: 'any.example' })).status, 200);
    }
  });

  await t.test('it does not start where it would be unsafe or cannot work', () => {
    const folder = scratch(t);
    const withToken = (text) => ['--listen', '0', '--token-file', write(folder, 'token', text)];
    assertDoesNotStart(db, ['--listen', '0.0.0.0:0'], 2, /needs a token/);
    assertDoesNotStart(db, ['--listen', '0'], 2, /0 characters/, { LOOPSCOPE_TOKEN: '' });
    assertDoesNotStart(db, withToken('secret'), 2, /6 characters and needs 16/);
    assertDoesNotStart(db, withToken(`${TOKEN}\n${TOKEN}`), 2, /one word/);
    assertDoesNotStart(db, withToken(Buffer.from(TOKEN, 'utf16le')), 2, /not UTF-8/);
    assertDoesNotStart(db, ['--listen', '0', '--token-file', folder], 2, /Is a directory/);
    assertDoesNotStart(db, ['--listen', '99999'], 2, /0 to 65535/);
    assertDoesNotStart(db, ['--listen', server.url], 1, /already in use/);
    assertDoesNotStart(path.join(folder, 'none.db'), ['--listen', '0'], 1, /does not exist/);
  });

  await t.test('a Unix socket is private, outlives a kill, and never replaces a file', async () => {
    const folder = scratch(t);
    const flags = ['--listen', path.join(folder, 'api.sock')];
    const killed = await serve(t, db, flags);
    assert.equal(fs.statSync(flags[1]).mode & 0o777, 0o600);
    assertDoesNotStart(db, flags, 1, /already in use/);
    killed.kill('SIGKILL');
    await killed.exited;

    const next = await serve(t, db, flags);
    assert.equal((await next.get('/api/v1/runs')).json().total, 2);
    next.kill('SIGTERM');
    assert.equal((await next.exited).status, 0);
    assert.deepEqual(fs.readdirSync(folder), []);

    assertDoesNotStart(db, ['--listen', write(folder, 'notes.txt', 'keep')], 1, /already in use/);
    assert.equal(fs.readFileSync(path.join(folder, 'notes.txt'), 'utf8'), 'keep');
  });

  await t.test('new runs show, even in a new file, and each ends as one file', async () => {
    const total = async () => (await document('runs')).total;
    assert.equal(await total(), 2);
    recordInto(db, '');
    assert.equal(await total(), 3);
    await until('the log to go', () => fs.readdirSync(path.dirname(db)).length === 1);
    assert.equal(await total(), 3);
    fs.rmSync(db);
    assertRefused(await server.get('/api/v1/runs'), 404, /does not exist/);
    recordInto(db, '');
    assert.equal(await total(), 1);
  });
});

test('run --listen shows a hang while it lasts, and gives the program none of its sockets', async (t) => {
  const program = `
    const isSocket = (fd) => fs.statSync('/proc/self/fd/' + fd, { throwIfNoEntry: false })?.isSocket();
    fs.writeSync(1, String(fs.readdirSync('/proc/self/fd').filter((fd) => fd > 2 && isSocket(fd)).length));
    ${HANG}`;
  const db = path.join(scratch(t), 'run.db');
  const flags = ['--db', db, '--listen', '0', '--duration', '20s'];
  const server = await listening(t, ['run', ...flags, '--', process.execPath, '-e', program]);
  const culprit = async () => (await server.get('/api/v1/loops')).json().loops?.[0]?.stall?.culprit;
  await until('the hang', async () => (await culprit())?.function === 'stuck');
  server.kill('SIGTERM');
  assert.equal((await server.exited).stdout, '0');
});
