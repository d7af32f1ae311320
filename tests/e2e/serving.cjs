'use strict';
// What the tests of the HTTP server share.
const http = require('node:http');
const path = require('node:path');

const { bin, scratch, start, until } = require('../support.cjs');
const { BLOCK } = require('./recording.cjs');

const TOKEN = 'correct-horse-battery-staple';
const AUTHORIZATION = { authorization: `Bearer ${TOKEN}` };
const HANG = 'setTimeout(function stuck() { for (;;); });';

/** Sends one request on a connection of its own. Unlike fetch, it sets any header and decodes nothing. */
function request(server, target, { method, headers } = {}) {
  return new Promise((resolve, reject) => {
    const outgoing = http.request({ ...server.address, path: target, method, headers, agent: false }, (response) => {
      response.toArray().then((chunks) => {
        const bytes = Buffer.concat(chunks);
        const { statusCode: status, headers } = response;
        resolve({ status, headers, bytes, text: bytes.toString(), json: () => JSON.parse(bytes) });
      }, reject);
    });
    outgoing.on('error', reject).end();
  });
}

/** Starts a command that serves HTTP, and waits for its address. */
async function listening(t, args, options) {
  const server = start(t, bin, args, options);
  const [, where] = await until('the server to listen', () => {
    if (server.exitCode) throw new Error(server.output.stderr);
    return /listening on (\S+)\n/.exec(server.output.stderr);
  });
  server.url = where;
  server.address = where.startsWith('unix:')
    ? { socketPath: where.slice('unix:'.length) }
    : { host: '127.0.0.1', port: Number(new URL(where).port) };
  server.get = (target, headers) => request(server, target, { headers });
  return server;
}

const serve = (t, db, flags = [], options = {}) =>
  listening(t, ['serve', '--db', db, '--listen', '0', ...flags], options);

/** Starts a daemon of its own. `exec` starts a Node program for it to collect. */
async function daemon(t, flags = [], folder = scratch(t)) {
  const [db, spool] = [path.join(folder, 'daemon.db'), path.join(folder, 'spool')];
  const server = await listening(t, ['daemon', '--db', db, '--spool', spool, '--listen', '0', ...flags]);
  const exec = (service, program) =>
    start(t, bin, ['exec', '--spool', spool, '--service', service, '--', process.execPath, '-e', BLOCK + program]);
  return Object.assign(server, { db, folder, exec });
}

/** Reads Prometheus's text format into a map from `name{labels}` to value. */
function parseMetrics(text) {
  const lines = text.split('\n').filter((line) => line && !line.startsWith('#'));
  return new Map(lines.map((line) => /^(.*) (\S+)$/s.exec(line)).map(([, series, value]) => [series, Number(value)]));
}

module.exports = { TOKEN, AUTHORIZATION, HANG, request, listening, serve, daemon, parseMetrics };
