'use strict';
// schedules.cjs SEEDS runs seeded random nests of timers, immediates, ticks, promises and I/O, and
// prints the order of each. Only orders that Node fixes are drawn: at most one timer or I/O request
// is out at a time, and only once no immediate is waiting.
const fs = require('node:fs');
const net = require('node:net');

function play(seed, socket) {
  const order = [];
  let [state, budget, waiting] = [seed * 2654435761 + 1, 60, 0];
  const pick = (choices) => ((state = (Math.imul(state, 1103515245) + 12345) >>> 0) >>> 16) % choices;
  const quick = [
    setImmediate,
    (job) => process.nextTick(job),
    (job) => process.nextTick((a, b) => job(a + b), 1, 2),
    queueMicrotask,
    (job) => Promise.resolve().then(job),
    async (job) => job(await Promise.reject(new Error('expected')).catch(() => 0)),
  ];
  const slow = [
    (job) => setTimeout(job, 0),
    (job) => fs.stat(__filename, job),
    (job) => fs.promises.stat(__filename).then(job),
    (job) => socket.once('data', job).write('x'),
    (job) => net.createServer().listen(0, '127.0.0.1', function close() { this.close(job); }),
  ];

  return new Promise((resolve) => {
    function queue(ways, label) {
      const way = pick(ways.length);
      waiting++;
      ways[way](() => {
        order.push(`${label}${way}.${budget}`);
        for (let n = pick(3); n > 0 && budget-- > 0; n--) queue(quick, 'q');
        if (--waiting > 0) return;
        if (budget-- > 0) queue(slow, 's');
        else resolve(order.join(' '));
      });
    }
    queue(quick, 'q');
  });
}

const server = net.createServer((peer) => peer.pipe(peer)).listen(0, '127.0.0.1', async () => {
  const socket = net.connect(server.address().port, '127.0.0.1');
  const orders = [];
  for (let seed = 0; seed < Number(process.argv[2]); seed++) orders.push(await play(seed, socket));
  console.log(orders.join('\n'));
  socket.end();
  server.close();
});
