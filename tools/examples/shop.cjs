'use strict';
// A small shop server with one bug, and a few seconds of customers. `tools/try` profiles it.
const http = require('node:http');
const { createHash } = require('node:crypto');
const { setTimeout: sleep } = require('node:timers/promises');

const prices = new Map(Array.from({ length: 500 }, (_, sku) => [sku, 5 + (sku % 90)]));

// It looks asynchronous, but the cache always hits, so the promise is already settled.
async function priceOf(sku) {
  if (!prices.has(sku)) prices.set(sku, await sleep(5, 10));
  return prices.get(sku);
}

async function importOrders(count) {
  const receipts = new Set();
  for (let order = 0; order < count; order++) {
    const price = await priceOf(order % prices.size);
    receipts.add(createHash('sha256').update(`${order}:${price}`).digest('hex'));
  }
  return receipts.size;
}

const server = http.createServer(async (request, response) => {
  const [, route, argument] = request.url.split('/');
  const result = await (route === 'import' ? importOrders : priceOf)(Number(argument));
  response.end(JSON.stringify(result));
});

function get(path) {
  return new Promise((resolve, reject) => {
    const { port } = server.address();
    http.get({ host: '127.0.0.1', port, path }, (response) => response.resume().on('end', resolve)).on('error', reject);
  });
}

async function repeat(times, pauseMs, path) {
  for (let i = 0; i < times; i++) await sleep(pauseMs).then(() => get(path));
}

server.listen(0, '127.0.0.1', async () => {
  console.log('shop: serving customers while three batches of orders are imported');
  await Promise.all([repeat(300, 5, '/price/17'), repeat(200, 8, '/price/42'), repeat(3, 450, '/import/250000')]);
  server.close();
});
