'use strict';
// A server whose routes stall in known ways, and a visit to it under a daemon.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');

const { bin, scratch, start, until, write } = require('../support.cjs');
const { sql } = require('./recording.cjs');
const { listening } = require('./serving.cjs');

/** Source text that works in place for `ms` of CPU time, which is as much of a fault on a crowded machine. */
const spin = (ms) =>
  `for (const end = process.cpuUsage().user + 1000 * ${ms}; process.cpuUsage().user < end;) ` +
  'for (let i = 0; i < 5e5; i++);';

const PACKAGE = `exports.price = async function priceAll() {
  await new Promise(setImmediate);
  ${spin(200)}
};`;
const PROGRAM = `const fs = require('node:fs');
const { price } = require('./node_modules/.pnpm/pricing@1.0.0/node_modules/pricing');
const routes = {
  orders: function listOrders() { ${spin(300)} },
  cart: function totalCart() { ${spin(150)} },
  quote: async function makeQuote() {
    await price();
  },
  search: function rankResults() { ${spin(8)} },
  hold: function holdOn() { fs.writeSync(1, 'holding\\n'); while (!fs.existsSync(process.argv[2])); ${spin(100)} },
};
const server = require('node:http').createServer(async (request, response) => {
  await routes[request.url.split('/')[1]]?.();
  response.end();
});
server.keepAliveTimeout = 600000;
server.listen(0, '127.0.0.1', () => setTimeout(() => console.log(server.address().port), 10));
process.stdin.resume().on('end', () => setTimeout(function sweep() { ${spin(150)} server.close(); }));
`;
const LINES = { listOrders: 4, makeQuote: 7 };

const context = (digit) => ({ trace_id: `${digit}b`.repeat(16), span_id: `${digit}c`.repeat(8) });
/** The W3C ids that the visit sends. The last two requests stall one iteration together. */
const TRACES = { order: context(1), quote: context(2), pairedOrder: context(3), pairedCart: context(4) };

async function visit(port, child, gate) {
  const agent = new http.Agent({ keepAlive: true });
  const send = (target, trace) => {
    const headers = trace && { traceparent: `00-${trace.trace_id}-${trace.span_id}-01` };
    return http.get({ host: '127.0.0.1', port, path: target, headers, agent });
  };
  const answered = async (request) => (await once(request, 'response'))[0].toArray();
  const get = (target, trace) => answered(send(target, trace));

  await Promise.all([get('/'), get('/'), get('/')]);
  await get('/orders/17?token=secret', TRACES.order);
  await get('/orders/18');
  await get('/quote', TRACES.quote);
  for (let i = 0; i < 250; i++) await get('/search');

  // Both arrive on open connections while the loop is held, so that one poll finds them together.
  const held = get('/hold');
  await until('the hold', () => child.output.stdout.includes('holding'));
  const pair = [send('/orders/19', TRACES.pairedOrder), send('/cart', TRACES.pairedCart)];
  const answers = pair.map(answered);
  await Promise.all(pair.map((request) => once(request, 'finish')));
  fs.writeFileSync(gate, '');
  await Promise.all([held, ...answers]);
  agent.destroy();
}

/** Returns the daemon, once it has settled every stall of the service `shop`. */
async function recordShop(t) {
  const folder = scratch(t);
  const [db, spool] = [path.join(folder, 'daemon.db'), path.join(folder, 'spool')];
  const server = await listening(t, ['daemon', '--db', db, '--spool', spool, '--listen', '0'], { timeout: 0 });
  write(folder, 'node_modules/.pnpm/pricing@1.0.0/node_modules/pricing/index.js', PACKAGE);
  const [program, gate] = [write(folder, 'shop.cjs', PROGRAM), path.join(folder, 'gate')];
  const exec = ['exec', '--spool', spool, '--service', 'shop'];
  const child = start(t, bin, [...exec, '--', process.execPath, program, gate]);
  const [port] = await until('the shop', () => /^\d+(?=\n)/.exec(child.output.stdout));
  await visit(Number(port), child, gate);
  child.stdin.end();
  const { status, stderr } = await child.exited;
  assert.equal(status, 0, stderr);
  const unfinished = 'SELECT id FROM loops WHERE end_ns IS NULL UNION ALL SELECT id FROM stalls WHERE NOT settled';
  await until('the last stall', () => server.output.stdout.includes('"sweep"') && sql(db, unfinished).length === 0);
  return Object.assign(server, { db, shop: { pid: child.pid, program } });
}

module.exports = { LINES, TRACES, spin, recordShop };
