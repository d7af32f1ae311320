#!/usr/bin/env node
'use strict';
// What recording costs a Node program, beside bare Node and other monitors.
//   node.cjs [--node PATH] [--batches N] [--alone] [--instructions] [WORKLOAD…|start]
//
// All contenders of a workload are alive at once and take short turns, so that they share the
// machine's moods. A batch of fresh processes gives one ratio each: the median over its turns of CPU
// time, all threads, against bare Node's in the same round. The table has the median batch and its
// standard error, and a second bare Node as the noise floor. --instructions counts with callgrind.
const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');
const { parseArgs } = require('node:util');

const { bin, build } = require('../../tests/support.cjs');

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    node: { type: 'string', default: process.execPath },
    batches: { type: 'string', default: '9' },
    alone: { type: 'boolean' },
    instructions: { type: 'boolean' },
  },
});
const ROUNDS = 15;
const CONNECTIONS = 32;
const peers = path.join(__dirname, 'peers');
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));

// `turn` is the operations in one turn, of some tens of milliseconds.
const workloads = {
  http: { turn: 4000, target: 1.01 },
  fastify: { turn: 4000, target: 1.01 },
  express: { turn: 1200, target: 1.01 },
  immediate: { turn: 50000, target: 1.09 },
  await: { turn: 1e6, target: 1.01 },
  nextTick: { turn: 1e6, target: 1.03 },
  stall: { turn: 150, target: 1.01, rounds: 5, mainThreadOnly: true },
};

const recorded = () => [bin, 'run', '--quiet', '--db', path.join(scratch, `${process.hrtime.bigint()}.db`), '--'];
const monitor = (name) => ({ flags: ['--require', path.join(peers, 'monitor.cjs')], env: { BENCH_MONITOR: name } });
const contenders = {
  bare: {},
  'bare again': {},
  loopscope: { launcher: recorded },
  'loopscope without requests': { launcher: () => recorded().toSpliced(2, 0, '--without', 'requests', '--sample-hz', '0') },
  ...(options.alone ? {} : {
    '--cpu-prof': { flags: ['--cpu-prof', `--cpu-prof-dir=${scratch}`] },
    ...Object.fromEntries(['datadog-pprof', 'datadog-metrics', 'sentry', 'monitorEventLoopDelay'].map((name) => [name, monitor(name)])),
  }),
};

const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];
const shuffled = (values) => values.map((value) => [Math.random(), value]).sort(([a], [b]) => a - b).map(([, value]) => value);

/** Of a median, from the median absolute deviation. */
function standardError(values) {
  const middle = median(values);
  return (1.86 * median(values.map((value) => Math.abs(value - middle)))) / Math.sqrt(values.length);
}

function cpuNs(pid, mainThreadOnly) {
  const threads = mainThreadOnly ? [pid] : fs.readdirSync(`/proc/${pid}/task`);
  return threads.reduce((sum, tid) => sum + parseInt(fs.readFileSync(`/proc/${pid}/task/${tid}/schedstat`, 'utf8'), 10), 0);
}

/** Returns a function that makes `count` requests, one at a time on each of some open connections. */
async function client(port) {
  const request = Buffer.from('GET /orders/7 HTTP/1.1\r\nHost: localhost\r\n\r\n');
  let unsent, unanswered, finish;
  const send = (socket) => unsent-- > 0 && socket.write(request);
  const sockets = Array.from({ length: CONNECTIONS }, () => {
    const callback = () => void (--unanswered === 0 ? finish() : send(socket));
    const socket = net.connect({ host: '127.0.0.1', port, noDelay: true, onread: { buffer: Buffer.alloc(4096), callback } });
    return socket.on('error', () => {});
  });
  await Promise.all(sockets.map((socket) => once(socket, 'connect')));
  return (count) => new Promise((resolve) => {
    [unsent, unanswered, finish] = [count, count, resolve];
    sockets.forEach(send);
  });
}

async function launch({ launcher = () => [], flags = [], env }, workload, tool = []) {
  const [program, ...args] = [...launcher(), ...tool, options.node, ...flags, path.join(peers, 'workload.cjs'), workload];
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = readline.createInterface(child.stdout)[Symbol.asyncIterator]();
  const [pid, port] = (await lines.next()).value.split(' ').map(Number);
  const play = port ? await client(port) : (count) => (child.stdin.write(`${count}\n`), lines.next());
  return { pid, launcherPid: child.pid, play, stop: () => (child.stdin.end(), once(child, 'close')) };
}

async function batch(name) {
  const { turn, rounds = ROUNDS, mainThreadOnly } = workloads[name];
  const players = {};
  for (const [label, contender] of shuffled(Object.entries(contenders))) {
    players[label] = { ...(await launch(contender, name)), costs: [] };
    for (let i = 0; i < rounds / 2; i++) await players[label].play(turn);
  }
  const collector = () => cpuNs(players.loopscope.launcherPid);
  const [collectorBefore, began] = [collector(), process.hrtime.bigint()];
  for (let round = 0; round < rounds; round++) {
    for (const player of shuffled(Object.values(players))) {
      const before = cpuNs(player.pid, mainThreadOnly);
      await player.play(turn);
      await new Promise((resolve) => setTimeout(resolve, 1));
      player.costs.push((cpuNs(player.pid, mainThreadOnly) - before) / turn);
    }
  }
  const collectorShare = (collector() - collectorBefore) / Number(process.hrtime.bigint() - began);
  await Promise.all(Object.values(players).map((player) => player.stop()));
  const ratio = ({ costs }) => median(costs.map((cost, round) => cost / players.bare.costs[round]));
  const ratios = Object.fromEntries(Object.entries(players).map(([label, player]) => [label, ratio(player)]));
  return { bareNs: median(players.bare.costs), collectorShare, ratios };
}

async function time(name) {
  const batches = [];
  while (batches.length < Number(options.batches)) batches.push(await batch(name));
  const of = (pick) => median(batches.map(pick));
  console.log(`${name}: bare ${of((b) => b.bareNs).toFixed(0)} ns each, target ${workloads[name].target}; ` +
    `the collector used ${(of((b) => b.collectorShare) * 100).toFixed(2)}% of a core`);
  for (const label of Object.keys(contenders).slice(1)) {
    const ratios = batches.map((b) => b.ratios[label]);
    console.log(`  ${label.padEnd(28)}${median(ratios).toFixed(3)} ±${standardError(ratios).toFixed(3)}`);
  }
}

/** User-space instructions for one operation, after a warm-up. Profilers' timers do not scale under callgrind. */
async function countInstructions(name) {
  const turn = workloads[name].turn / 2;
  const counts = {};
  for (const label of ['bare', 'bare again', 'loopscope', 'loopscope without requests', 'datadog-metrics'].filter((known) => contenders[known])) {
    const output = path.join(scratch, `callgrind.${name}.${label}`);
    // Callgrind is some fifty times slower, so a threshold to match keeps the watchdog's share real. No
    // rate of sampling is low enough to match, so that is left to the timed runs.
    const slowed = () => contenders[label].launcher().toSpliced(2, 0, '--threshold', '2.5s', '--sample-hz', '0');
    const launcher = contenders[label].launcher && slowed;
    const flags = ['--single-threaded', ...(contenders[label].flags ?? [])];
    const player = await launch({ ...contenders[label], launcher, flags }, name,
      ['valgrind', '-q', '--tool=callgrind', '--instr-atstart=no', `--callgrind-out-file=${output}`]);
    const control = (flag) => spawnSync('callgrind_control', [flag, String(player.pid)], { timeout: 60000 });
    // Uncounted, it runs ten times as fast, and V8 has time to optimize all that it ever will.
    await player.play(turn * 20);
    control('--instr=on');
    await player.play(turn / 10);
    control('--zero');
    await player.play(turn);
    control('--dump');
    await player.stop();
    counts[label] = Number(/^(?:totals|summary): (\d+)/m.exec(fs.readFileSync(`${output}.1`, 'utf8'))[1]) / turn;
  }
  console.log(`${name}: bare ${counts.bare.toFixed(0)} instructions each`);
  for (const [label, count] of Object.entries(counts).slice(1)) {
    console.log(`  ${label.padEnd(28)}${(count / counts.bare).toFixed(4)}  ${(count - counts.bare).toFixed(0).padStart(6)} more`);
  }
}

/** The cost of starting, and of a program at rest. */
function start() {
  const probes = path.join(build, 'lib', 'loopscope');
  const probed = [`LOOPSCOPE_SPOOL=${scratch}`, `LD_PRELOAD=${probes}/preload.so`];
  const exec = [bin, 'exec', '--spool', scratch, '--'];
  const accumulated = recorded();
  const execute = (launcher, script) => {
    const args = [...launcher, options.node, '-e', script];
    const began = process.hrtime.bigint();
    const { stdout } = spawnSync('env', args, { encoding: 'utf8' });
    return { ms: Number(process.hrtime.bigint() - began) / 1e6, value: Number(stdout) };
  };
  const extra = (rounds, launcher, script, field) =>
    median(Array.from({ length: rounds }, () => execute(launcher(), script)[field] - execute([], script)[field]));
  const resident = (...fields) => `setTimeout(() => fs.writeSync(1, String(${JSON.stringify(fields)}.reduce((sum, field) =>
    sum + Number(RegExp(field + ':\\\\s+(\\\\d+)').exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]), 0))), 20)`;
  const switches = `const count = () => fs.readdirSync('/proc/self/task').reduce((sum, tid) => sum +
      Number(/^voluntary\\D+(\\d+)/m.exec(fs.readFileSync('/proc/self/task/' + tid + '/status', 'utf8'))[1]), 0);
    const [before, after] = [500, 3500].map((ms) => new Promise((resolve) => setTimeout(() => resolve(count()), ms)));
    after.then(async (total) => console.log(String(total - await before)));`;
  console.log('start:');
  console.log(`  node -e 0, probed       ${extra(61, () => probed, '0', 'ms').toFixed(1)} ms more, target 5`);
  console.log(`  node -e 0, exec         ${extra(61, () => exec, '0', 'ms').toFixed(1)} ms more`);
  console.log(`  node -e 0, run          ${extra(61, recorded, '0', 'ms').toFixed(1)} ms more, target 30`);
  console.log(`  the same, one database  ${extra(61, () => accumulated, '0', 'ms').toFixed(1)} ms more, target 30`);
  console.log(`  resident                ${extra(15, () => probed, resident('VmRSS'), 'value')} KB more, target 1024`);
  console.log(`  of which not from files ${extra(15, () => probed, resident('RssAnon', 'RssShmem'), 'value')} KB`);
  console.log(`  wake-ups in 3 s at rest ${extra(1, () => probed, switches, 'value')} more on all threads, just after the first count`);
}

async function main() {
  if (!fs.existsSync(path.join(peers, 'node_modules'))) {
    spawnSync('npm', ['ci', '--silent', '--ignore-scripts'], { cwd: peers, stdio: 'inherit' });
  }
  for (const name of positionals.length ? positionals : [...Object.keys(workloads), 'start']) {
    if (name === 'start') start();
    else if (!workloads[name]) throw new Error(`unknown workload ${name}: try ${Object.keys(workloads).join(', ')} or start`);
    else await (options.instructions ? countInstructions(name) : time(name));
  }
}

main();
