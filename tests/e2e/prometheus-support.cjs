'use strict';
// A real Prometheus that scrapes some daemons.
const assert = require('node:assert/strict');
const path = require('node:path');

const { root, scratch, write, start, until } = require('../support.cjs');
const { TOKEN, request } = require('./serving.cjs');

const ALERTS = path.join(root, 'dashboards', 'prometheus', 'alerts.yml');

async function prometheus(t, daemons, flags) {
  const folder = scratch(t);
  const config = {
    global: { scrape_interval: '500ms', evaluation_interval: '500ms' },
    rule_files: [ALERTS],
    scrape_configs: [{
      job_name: 'loopscope',
      authorization: { credentials: TOKEN },
      static_configs: [{ targets: daemons.map(({ url }) => new URL(url).host) }],
    }],
  };
  const server = start(t, 'prometheus', [
    `--config.file=${write(folder, 'prometheus.yml', JSON.stringify(config))}`,
    `--storage.tsdb.path=${path.join(folder, 'data')}`,
    '--web.listen-address=127.0.0.1:0',
    '--scrape.discovery-reload-interval=100ms',
    ...flags,
  ], { timeout: 120000 });
  const logged = (pattern) => until(`Prometheus to say ${pattern}`, () => pattern.exec(server.output.stderr));
  await logged(/Server is ready/);
  server.address = { host: '127.0.0.1', port: Number((await logged(/"Listening on".* address=\S+:(\d+)/))[1]) };
  server.api = async (route, parameters) => {
    const reply = (await request(server, `/api/v1/${route}?${new URLSearchParams(parameters)}`)).json();
    assert.equal(reply.status, 'success', `${reply.error}: ${JSON.stringify(parameters)}`);
    return reply.data;
  };
  server.query = async (query) => (await server.api('query', { query })).result;
  server.number = async (query) => Number((await server.query(query))[0]?.value[1]);
  return server;
}

module.exports = { ALERTS, prometheus };
