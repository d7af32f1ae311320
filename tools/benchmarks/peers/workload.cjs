'use strict';
// workload.cjs NAME prints its pid and port. A server then serves; anything else does as many
// operations as each line of input asks for, and answers with a line. The end of input ends it.
const JOBS_PER_TURN = 100;

function turns(count, turn, done) {
  const next = () => (count-- > 0 ? turn(() => setImmediate(next)) : done());
  setImmediate(next);
}

const loops = {
  immediate(count, done) {
    const next = () => (--count > 0 ? setImmediate(next) : done());
    setImmediate(next);
  },
  await(count, done) {
    turns(count / JOBS_PER_TURN, async (end) => {
      for (let i = 0; i < JOBS_PER_TURN; i++) await null;
      end();
    }, done);
  },
  nextTick(count, done) {
    turns(count / JOBS_PER_TURN, (end) => {
      let left = JOBS_PER_TURN;
      const tick = () => (--left > 0 ? process.nextTick(tick) : end());
      process.nextTick(tick);
    }, done);
  },
  // One stall: a fixed amount of work, some calls deep.
  stall(count, done) {
    const work = (depth) => {
      if (depth > 0) return work(depth - 1) + 1;
      let hash = 0;
      for (let i = 0; i < count * 1e6; i++) hash = (Math.imul(hash, 31) + i) | 0;
      return hash;
    };
    setImmediate(() => setImmediate(done, work(20)));
  },
};

const order = { id: 1042, customer: 'A. Customer', lines: [{ sku: 'K-17', count: 2 }, { sku: 'M-3', count: 1 }] };

const servers = {
  http: () => require('node:http').createServer((request, response) => response.end('hello')),
  async fastify() {
    const app = require('fastify')();
    app.addHook('onRequest', async (request, reply) => void reply.header('x-request-id', request.id));
    app.get('/orders/:id', async (request) => ({ ...order, id: Number(request.params.id) }));
    await app.ready();
    return app.server;
  },
  express() {
    const app = require('express')();
    app.use((request, response, next) => next(void response.set('x-request-id', '1')));
    app.get('/orders/:id', async (request, response) => response.json({ ...order, id: Number(request.params.id) }));
    return require('node:http').createServer(app);
  },
};

async function main(name) {
  process.stdin.on('data', (line) => loops[name](Number(line), () => console.log('done')));
  process.stdin.on('end', () => process.exit());
  if (loops[name]) return console.log(process.pid, 0);
  const server = await servers[name]();
  server.keepAliveTimeout = 0;
  server.listen(0, '127.0.0.1', () => console.log(process.pid, server.address().port));
}

main(process.argv[2]);
