#!/usr/bin/env node
'use strict';
// libloopscope, recording, against Node and bare libuv. `loop.cjs [jobs|echo|guard]` runs one part.
// Each round measures both sides back to back. The noise floor is one side against itself.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const path = require('node:path');

const { build, nodeVersion, record, run, scratch } = require('../../tests/support.cjs');

const cleanups = [];
const session = { after: (cleanup) => cleanups.push(cleanup) };
const env = { LOOPSCOPE_SPOOL: scratch(session) };
const helper = (name) => path.join(build, 'tools', name);
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];
const percent = (ratio) => `${ratio >= 1 ? '+' : ''}${((ratio - 1) * 100).toFixed(1)}%`;

function output(program, args) {
  const result = run(program, args.map(String), { env });
  if (result.status !== 0) throw new Error(`${program} failed: ${result.stderr}`);
  return result.stdout;
}

function verdict(name, figures, target, met) {
  console.log(`${name.padEnd(28)}${figures.padEnd(72)}target ${target}: ${met ? 'met' : 'MISSED'}`);
  if (!met) process.exitCode = 1;
}

/** Runs in Node, as loop-jobs.c does on the library. */
async function nodeJobs(way, width, count) {
  const settled = Promise.resolve();
  const queue = {
    queueMicrotask,
    then: (job) => settled.then(job),
    nextTick: process.nextTick,
    setImmediate,
    setTimeout: (job) => setTimeout(job, 1),
  }[way];

  function play(total, done) {
    let left = total;
    function job() {
      if (--left >= width) queue(job);
      else if (left === 0) done();
    }
    async function awaiter() {
      do await settled;
      while (--left >= width);
      if (left === 0) done();
    }
    for (let i = 0; i < width; i++) queue ? queue(job) : awaiter();
  }

  async function measure(total) {
    const [wall, cpu] = [process.hrtime.bigint(), process.cpuUsage()];
    await new Promise((done) => setImmediate(play, total, done));
    const { user, system } = process.cpuUsage(cpu);
    return Math.min(Number(process.hrtime.bigint() - wall), (user + system) * 1000) / total;
  }
  await measure(count / 2);
  console.log(await measure(count));
}

// A single timer would only measure its delay.
const JOBS = [
  { kind: 'microtask', ways: ['queueMicrotask', 'then', 'await'], widths: [1, 1000], count: 1e6, target: 10 },
  { kind: 'tick', ways: ['nextTick'], widths: [1, 1000], count: 1e6, target: 10 },
  { kind: 'immediate', ways: ['setImmediate'], widths: [1], count: 1e5, target: 2 },
  { kind: 'immediate', ways: ['setImmediate'], widths: [1000], count: 1e6, target: 2 },
  { kind: 'timer', ways: ['setTimeout'], widths: [10000, 100000], count: 6e5, target: 2 },
];

function jobs() {
  const node = nodeVersion(26) ?? process.execPath;
  console.log(`Empty jobs against Node ${output(node, ['-v']).trim()}, median of 5 rounds`);
  for (const { kind, ways, widths, count, target } of JOBS) {
    for (const width of widths) {
      const ours = () => Number(output(helper('benchmarks/loop-jobs'), [kind, width, count * target]));
      const theirs = (way) => Number(output(node, ['-e', `(${nodeJobs})('${way}', ${width}, ${count})`]));
      const rounds = Array.from({ length: 5 }, () => ({ ours: ours(), node: ways.map(theirs), again: ours() }));
      const of = (figure) => median(rounds.map(figure));
      const noise = (100 * of((round) => Math.abs(round.again / round.ours - 1))).toFixed(1);
      for (const [i, way] of ways.entries()) {
        const ratio = of((round) => round.node[i] / round.ours);
        const [oursNs, nodeNs] = [of((round) => round.ours).toFixed(2), of((round) => round.node[i]).toFixed(1)];
        const figures = `${ratio.toFixed(1)}x (${oursNs} ns, ${way} ${nodeNs} ns; noise ${noise}%)`;
        verdict(`${kind}, ${width} waiting`, figures, `${target}x`, ratio >= target);
      }
    }
  }
}

/** All servers share one core, so that none gains by where the kernel happens to put it. */
async function startServer(...command) {
  const child = spawn('taskset', ['-c', '0', ...command], { env: { ...process.env, ...env } });
  session.after(() => child.kill('SIGKILL'));
  const [line] = await once(child.stdout, 'data');
  return [child.pid, /:(\d+)/.exec(line)[1]];
}

async function echo() {
  console.log('The example echo server against bare libuv, median of 300 rounds');
  const bare = helper('benchmarks/loop-echo');
  const servers = [await startServer(bare), await startServer(bare)];
  servers.push(await startServer(helper('examples/echo-server'), '0'));
  for (const connections of [1, 32]) {
    const lines = output('taskset', ['-c', '1', bare, connections, 300, ...servers.flat()]).trim().split('\n');
    const rounds = lines.map((line) => line.split(' ').map(Number));
    const against = (column) => median(rounds.map((round) => round[column] / round[column % 2]));
    const micros = median(rounds.map((round) => round[0] / 1000)).toFixed(1);
    const figures =
      `${percent(against(4))} on ${micros} us (noise ${percent(against(2))}); ` +
      `server CPU ${percent(against(5))} (noise ${percent(against(3))})`;
    verdict(`echo, ${connections} connected`, figures, '+3%', against(4) <= 1.03);
  }
}

function guard() {
  console.log('An endless microtask chain with the guard at 5 ms');
  const { lag } = record(session, [helper('benchmarks/loop-jobs'), 'guard']).report.loops[0];
  verdict('lag', `p99 ${lag.p99_ms.toFixed(1)} ms (max ${lag.max_ms.toFixed(1)} ms)`, '10 ms', lag.p99_ms < 10);
}

(async () => {
  try {
    for (const part of [jobs, echo, guard]) if ([undefined, part.name].includes(process.argv[2])) await part();
  } finally {
    for (const cleanup of cleanups.reverse()) cleanup();
  }
})();
