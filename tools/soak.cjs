#!/usr/bin/env node
'use strict';
// Records a program that stalls every 200 ms, in every way, while workers come and go. Fails on a
// crash, or if the program or the collector keeps growing.   tools/soak [MINUTES] [NODE]
const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { Worker } = require('node:worker_threads');

const { bin, run } = require('../tests/support.cjs');

const residentMb = (pid) => Number(/^VmRSS:\s+(\d+)/m.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

function misbehave(minutes) {
  const text = JSON.stringify(Array(20000).fill({ id: 1, tags: ['a', 'b'] }));
  const stalls = [
    (going) => { while (going()); },
    (going) => { while (going()) JSON.parse(text); },
    async (going) => { while (going()) await null; },
    function tick(going) { if (going()) process.nextTick(tick, going); },
    (going) => { while (going()) require('node:crypto').pbkdf2Sync('secret', 'salt', 20000, 64, 'sha512'); },
    () => require('node:child_process').execFileSync('sleep', ['0.06']),
  ];
  let turn = 0;
  setInterval(() => {
    const end = performance.now() + 60;
    stalls[turn++ % stalls.length](() => performance.now() < end);
  }, 200);

  (function churn() {
    const worker = new Worker('setImmediate(() => { for (;;) JSON.parse("[1, 2, 3]"); })', { eval: true });
    setTimeout(() => worker.terminate(), 20 + Math.random() * 130);
    worker.on('exit', churn);
  })();
  setTimeout(() => process.exit(), minutes * 60000);
  console.log(process.pid);
}

async function supervise(minutes, node) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-soak-'));
  const db = path.join(folder, 'soak.db');
  const command = ['run', '--quiet', '--db', db, '--', node, __filename, '--misbehave', String(minutes)];
  const child = spawn(bin, command, { stdio: ['ignore', 'pipe', 'inherit'] });
  const pids = { program: Number(await once(child.stdout, 'data')), collector: child.pid };
  const sizes = { program: [], collector: [] };
  const meter = setInterval(() => {
    if (!fs.existsSync(`/proc/${pids.program}/fd/0`)) return;
    for (const name of Object.keys(pids)) sizes[name].push(residentMb(pids[name]));
  }, 1700);
  const ending = await once(child, 'exit');
  clearInterval(meter);

  const stalls = Number(run('sqlite3', [db, 'SELECT count(*) FROM stalls']).stdout);
  fs.rmSync(folder, { recursive: true });
  console.log(`ended with ${ending[0] ?? ending[1]}; ${stalls} stalls`);
  assert.equal(ending[0], 0);
  assert.ok(stalls > minutes * 100, 'stalls are missing');
  for (const [name, values] of Object.entries(sizes)) {
    const quarter = (n) => values.slice((values.length * n) >> 2, (values.length * (n + 1)) >> 2).sort((a, b) => a - b);
    const medians = [0, 1, 2, 3].map((n) => quarter(n)[quarter(n).length >> 1]);
    console.log(`${name}: ${medians.map((mb) => mb.toFixed(1)).join(', ')} MB resident, by quarter`);
    assert.ok(medians[3] < medians[1] * 1.1 + 2, `the ${name} keeps growing`);
  }
}

const [first = '10', second = process.execPath] = process.argv.slice(2);
if (first === '--misbehave') misbehave(Number(second));
else supervise(Number(first), second);
