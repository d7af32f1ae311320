#!/usr/bin/env node
'use strict';
// Small requests a second, by wrk on loopback; then every route on a small and a large database, worst first.
//   http.cjs [LARGE.db]    without one, generates a day of 100 loops (2 GB, about a minute)
const fs = require('node:fs');
const path = require('node:path');

const { build, scratch, run } = require('../../tests/support.cjs');
const { serve } = require('../../tests/e2e/serving.cjs');

const TARGET_PER_SECOND = 40000;
const ROUNDS = 5;
const SMALL_REQUESTS = ['/healthz', '/api/v1/runs', '/api/v1/stalls?limit=1'];
const DOCUMENTS = ['report', 'loops', 'series', 'heatmap', 'stalls', 'flame', 'histogram', 'diff?a.until=12h'];
const EXPORTS = ['trace', 'pprof', 'folded', 'hgrm', 'csv'].map((format) => `export?format=${format}`);
const ROUTES = [
  ...['/', '/app.js', '/healthz', '/metrics', '/api/v1/runs', '/api/v1/stalls/1'],
  ...[...DOCUMENTS, ...EXPORTS].flatMap((route) => [
    `/api/v1/${route}`,
    `/api/v1/${route}${route.includes('?') ? '&' : '?'}since=24h`,
  ]),
];

// Stands in for a test's context, which the helpers clean up through.
const cleanups = [];
const context = { after: (cleanup) => cleanups.unshift(cleanup) };

function generate(...args) {
  const db = path.join(scratch(context), 'bench.db');
  const { status, stderr } = run(path.join(build, 'tools', 'benchmarks', 'generate'), [db, ...args], { timeout: 0 });
  if (status !== 0) throw new Error(stderr);
  return db;
}

function cpuMicroseconds({ pid }) {
  const [user, system] = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15).map(Number);
  return (user + system) * 10000;
}

function throughput(server, target) {
  const before = cpuMicroseconds(server);
  const { stdout } = run('wrk', ['--threads=1', '--connections=16', '--duration=3s', '--latency', server.url + target]);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(stdout);
  return {
    'a second': Math.round(Number(/Requests\/sec:\s*(\S+)/.exec(stdout)[1])),
    target: TARGET_PER_SECOND,
    'CPU µs each': Math.round((cpuMicroseconds(server) - before) / Number(/(\d+) requests in/.exec(stdout)[1])),
    p99: /99%\s+(\S+)/.exec(stdout)[1],
  };
}

/** The median of a few rounds, or one round of what is slow. */
async function time(server, target) {
  const times = [];
  let reply;
  while (times.length < ROUNDS && !(times.at(-1) > 1000)) {
    const started = performance.now();
    reply = await server.get(target).catch((error) => ({ status: error.code }));
    times.push(performance.now() - started);
  }
  const ms = Number(times.sort((a, b) => a - b)[times.length >> 1].toFixed(1));
  return { ms, kB: reply.status === 200 ? Math.ceil(reply.bytes.length / 1000) : `failed: ${reply.status}` };
}

async function main() {
  const start = (db) => serve(context, db, [], { timeout: 0 });
  const small = await start(generate('daemon', '1', '24h', '20'));
  console.table(Object.fromEntries(SMALL_REQUESTS.map((target) => [target, throughput(small, target)])));

  const large = await start(process.argv[2] ?? generate('daemon', '100', '24h', '1000'));
  const rows = [];
  for (const target of ROUTES) {
    const [one, many] = [await time(small, target), await time(large, target)];
    rows.push([target, { 'small ms': one.ms, 'small kB': one.kB, 'large ms': many.ms, 'large kB': many.kB }]);
  }
  console.table(Object.fromEntries(rows.sort(([, a], [, b]) => b['large ms'] - a['large ms'])));
  console.log(`peak memory, large: ${/VmHWM:\s*(.*)/.exec(fs.readFileSync(`/proc/${large.pid}/status`, 'utf8'))[1]}`);
}

main().finally(() => cleanups.forEach((cleanup) => cleanup()));
