'use strict';
// Lag is derived, not measured. This holds it against what another process really waits.
const dgram = require('node:dgram');
const { once } = require('node:events');
const path = require('node:path');
const { test } = require('node:test');

const { bin, json, near, scratch, start, until, write } = require('../support.cjs');

// It blocks for a mix of lengths, and notes when each datagram was sent and seen.
const server = `
const socket = require('node:dgram').createSocket({ type: 'udp4', recvBufferSize: 1 << 20 });
const lengths = [30, 260, 90, 400, 15, 180, 330, 60, 220, 120, 370, 45];
const waits = [];
function block() {
  if (lengths.length === 0) return setTimeout(finish, 50);
  for (const end = performance.now() + lengths.pop(); performance.now() < end;);
  setTimeout(block, 150);
}
function finish() {
  console.log(JSON.stringify(waits));
  socket.close();
}
socket.on('message', (sent) => waits.push([sent.readBigUInt64LE(), process.hrtime.bigint()].map((ns) => Number(ns) / 1e6)));
socket.once('message', () => setTimeout(block, 50));
socket.bind(0, '127.0.0.1', () => console.log(socket.address().port));
`;

test('lag agrees with the waits of events sent at random instants', async (t) => {
  const folder = scratch(t);
  const db = path.join(folder, 'run.db');
  const child = start(t, bin, ['run', '--quiet', '--db', db, '--', process.execPath, write(folder, 'server.cjs', server)]);
  const port = Number(await until('the port', () => /^\d+\n/.exec(child.output.stdout)));

  // The sender never waits for a reply, or it would miss the very waits that it is to find.
  const socket = dgram.createSocket('udp4').on('error', () => {});
  socket.connect(port, '127.0.0.1');
  await once(socket, 'connect');
  let timer;
  (function send(seed) {
    socket.send(Buffer.from(new BigUint64Array([process.hrtime.bigint()]).buffer));
    timer = setTimeout(send, 1 + (seed % 5), (seed * 48271) % 2147483647);
  })(1);
  const { stdout } = await child.exited;
  clearTimeout(timer);
  socket.close();

  // A busy machine sends less often while the server spins, so each wait stands for the gap before it.
  const times = JSON.parse(stdout.split('\n')[1]);
  const waits = times.slice(1).flatMap(([sent, seen], i) => Array(Math.round((sent - times[i][0]) * 10)).fill(seen - sent));
  waits.sort((a, b) => a - b);
  const lag = json(db, 'hist', 'lag');
  // Time that a busy machine took from the server is in the waits, and by design not in lag.
  const lost = Math.max(0, ...json(db, 'stall').stalls.map((stall) => stall.suspended_ms));
  for (const [key, q] of [['p90_ms', 0.9], ['p99_ms', 0.99]]) {
    const truth = waits[Math.floor(waits.length * q)];
    t.diagnostic(`${key}: ${lag[key]}, against ${truth}`);
    near(lag[key], truth, 0.1 * truth + lost, key);
  }
});
