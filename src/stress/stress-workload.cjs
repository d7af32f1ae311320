'use strict';
// The workload of `loopscope stress --runtime node`. workload.h describes its channels.
const fs = require('node:fs');
const net = require('node:net');

const { startStorm } = require('./stress-storm.cjs');

/** @type {{ kind: string, chain: boolean, echo: number, orders: number, events: number }} */
const settings = JSON.parse(process.argv[2]);
const [TIMER, POOL, DONE] = [0n, 1n, 2n];
const word = new BigUint64Array(1);

/**
 * @param {bigint} event
 * @param {bigint} value
 */
function tell(event, value = process.hrtime.bigint()) {
  word[0] = (value << 2n) | event;
  fs.writeSync(settings.events, word);
}

let probingPool = false;
setInterval(function timerVictim() {
  tell(TIMER);
  if (settings.kind !== 'threadpool' || probingPool) return;
  probingPool = true;
  fs.access('/', function poolVictim() {
    probingPool = false;
    tell(POOL);
  });
}, 1);

const echo = new net.Socket({ fd: settings.echo, readable: true, writable: true });
echo.on('data', (bytes) => echo.write(bytes));

const orders = new net.Socket({ fd: settings.orders, readable: true, writable: false });
orders.on('end', () => process.exit());
orders.on('data', (bytes) => {
  const [jobs, workNs] = Array.from(new BigUint64Array(Uint8Array.from(bytes).buffer), Number);
  startStorm({ kind: settings.kind, chain: settings.chain, jobs, workNs }, () => tell(DONE, 0n));
});
