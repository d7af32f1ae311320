#!/usr/bin/env node
'use strict';
// How long each reading command and document takes, on small and large databases.
//   query.cjs [--keep DIR] [DATABASE…]
//
// Commands are timed as a user runs them, start-up included; documents through `serve`, on an open
// connection. Each figure is the median of its rounds, with the file in the page cache. The fleet
// takes a minute to generate and 2 GB of disk; --keep leaves the databases in DIR for next time.
const { spawn } = require('node:child_process');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const path = require('node:path');
const { parseArgs } = require('node:util');

const { bin, build, run, until } = require('../../tests/support.cjs');

const { values: options, positionals } = parseArgs({ allowPositionals: true, options: { keep: { type: 'string' } } });
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));

// Targets are in milliseconds, by the name of the command or route.
const databases = {
  small: { plan: ['run', '1', '10s', '5'] },
  hour: { plan: ['run', '1', '1h', '100'], targets: { report: 50 } },
  stalls: { plan: ['run', '1', '1h', '100000'], targets: { report: 1000 } },
  loop: { plan: ['daemon', '1', '35d', '1000'], since: '24h', targets: { '/report': 2 } },
  fleet: { plan: ['daemon', '100', '24h', '1000'], since: '24h', targets: { '/report': 150, '/report?loop=1': 2 } },
};
const commands = [
  'report', 'report --json', 'hist lag', 'hist poll', 'list', 'stall', 'stall 1', 'stall --kind gc', 'diff 1 1',
  'check -b lag.p99<1s -b poll.p99<1s', 'check -b stalls<1000000', 'report --html -',
];
const routes = [
  '/report', '/report?loop=1', '/histogram', '/histogram?metric=poll', '/runs', '/loops', '/series', '/heatmap',
  '/heatmap?metric=lag', '/stalls', '/stalls/1', '/flame',
];

async function medianMs(action) {
  await action();
  const times = [];
  for (const deadline = performance.now() + 1000; times.length < 3 || (times.length < 51 && performance.now() < deadline);) {
    const start = performance.now();
    await action();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

function mustRun(program, args, settings) {
  const result = run(program, args, settings);
  if (result.status !== 0) throw new Error(`${args.join(' ')}: ${result.stderr}`);
}

function get(agent, socketPath, route) {
  return new Promise((resolve, reject) => {
    http.get({ agent, socketPath, path: `/api/v1${route}` }, (reply) => {
      reply.resume().on('end', () => (reply.statusCode === 200 ? resolve() : reject(new Error(`${route}: ${reply.statusCode}`))));
    }).on('error', reject);
  });
}

async function measure(name, { plan, since, targets = {} }) {
  const db = path.join(options.keep ?? scratch, `${name}.db`);
  if (!fs.existsSync(db)) mustRun(path.join(build, 'tools/benchmarks/generate'), [db, ...plan], { timeout: 900000 });
  console.log(`\n${name}: a ${plan[0]} of ${plan[1]} loops over ${plan[2]}, ${plan[3]} stalls${since ? `; the last ${since}` : ''}`);
  const show = (what, ms) => {
    const target = targets[what] ? `target ${targets[what]} ms${ms > targets[what] ? ', MISSED' : ''}` : '';
    console.log(`  ${what.padEnd(38)}${ms.toFixed(1).padStart(8)} ms  ${target}`.trimEnd());
  };

  for (const command of commands) {
    const args = [...command.split(' '), '--db', db, ...(since ? ['--since', since] : [])];
    show(command, await medianMs(() => mustRun(bin, args, { stdio: ['ignore', 'ignore', 'pipe'] })));
  }

  const socket = path.join(scratch, `${name}.sock`);
  const server = spawn(bin, ['serve', '--db', db, '--listen', socket], { stdio: 'ignore' });
  const agent = new http.Agent({ keepAlive: true });
  try {
    await until('the server', () => get(agent, socket, '/runs').then(() => true, () => false));
    for (const route of routes) {
      const window = since && route !== '/stalls/1' ? `${route.includes('?') ? '&' : '?'}since=${since}` : '';
      show(route, await medianMs(() => get(agent, socket, route + window)));
    }
  } finally {
    agent.destroy();
    server.kill();
  }
}

(async () => {
  for (const name of positionals.length ? positionals : Object.keys(databases)) {
    if (!databases[name]) throw new Error(`'${name}' is not one of ${Object.keys(databases).join(', ')}`);
    await measure(name, databases[name]);
  }
})().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
