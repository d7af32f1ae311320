'use strict';
// What other users of the host, and whoever is handed a recording, can and cannot see.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { bin, scratch, write, run, start, loopscope } = require('../support.cjs');
const { BLOCK, asRoot } = require('./recording.cjs');
const { STALL, daemonArgs, node, place, ready } = require('./daemon-support.cjs');

const user = (uid, gid = uid) => [`--reuid=${uid}`, `--regid=${gid}`, '--clear-groups'];

test("without a token, findings are for root, the server's user and its group", { skip: !asRoot }, async (t) => {
  const [OWNER, STRANGER, MEMBER] = [54321, 54322, 65534], where = place(t), copy = path.join(where.folder, 'loopscope');
  fs.copyFileSync(bin, copy);
  fs.chownSync(where.folder, OWNER, OWNER);
  const daemon = await ready(start(t, 'setpriv', [...user(OWNER, MEMBER), copy, ...daemonArgs(where)]));
  const [url] = /http:\/\/\S+/.exec(daemon.output.stderr), routes = ['/api/v1/report', '/api/v1/export?format=csv', '/metrics', '/healthz', '/'];
  const ask = (uid) => run('setpriv', [...user(uid), 'curl', '-s', '-w', '<%{http_code}>', ...routes.map((route) => url + route)]).stdout;
  const statuses = (text) => [...text.matchAll(/<(\d{3})>/g)].map(([, status]) => Number(status));
  for (const uid of [0, OWNER, MEMBER]) assert.deepEqual(statuses(ask(uid)), [200, 200, 200, 200, 200]);
  const refusal = ask(STRANGER);
  assert.deepEqual(statuses(refusal), [403, 403, 200, 200, 200]);
  assert.match(refusal, /you are uid 54322; join that group, or have it started with --token-file/);
});

test('a report with source lines is private, and no URL gives away its text or its secrets', (t) => {
  const folder = scratch(t), [db, html] = ['run.db', 'report.html'].map((name) => path.join(folder, name));
  const fromWeb = `require('vm').runInThisContext(${JSON.stringify(STALL)}, 'https://me:SECRET@example.test/a.js?token=SECRET')`;
  loopscope(['run', '-q', '--db', db, node, '--import', `data:text/javascript,/*SECRET*/{${STALL}}`, '-e', fromWeb]);
  assert.equal(loopscope(['report', '--db', db, '--html', html]).status, 0);
  assert.equal(fs.statSync(html).mode & 0o077, 0);
  const stacks = loopscope(['export', '--db', db, '--format', 'folded']).stdout;
  for (const name of [/\(data:\([\da-f]{8}\)\)/, /\(https:\/\/example\.test\/a\.js\)/]) assert.match(stacks, name);
  for (const file of [db, html]) assert.doesNotMatch(fs.readFileSync(file, 'latin1'), /SECRET/);
});

test('no output has a raw control or bidirectional character', (t) => {
  const folder = scratch(t), db = path.join(folder, 'run.db'), name = 'a\x1b\x7f\x9b\u202e\u2066\u2028z';
  const script = write(folder, 'odd.cjs', `${BLOCK}; setTimeout({ [${JSON.stringify(name)}]() { block(120); } }[${JSON.stringify(name)}]);`);
  loopscope(['run', '-q', '--db', db, '--service', name, node, script]);
  for (const args of [['report', '--json'], ['stall', '--json'], ['list', '--json'], ['report'], ...['folded', 'csv', 'trace', 'otlp'].map((format) => ['export', '--format', format])]) {
    const { stdout, status } = loopscope([...args, '--db', db]);
    assert.deepEqual([status, [...name.slice(1, -1)].filter((character) => stdout.includes(character))], [0, []], args.join(' '));
  }
  assert.equal(JSON.parse(loopscope(['report', '--json', '--db', db]).stdout).loops[0].service, name);
});
