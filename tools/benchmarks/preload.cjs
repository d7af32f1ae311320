#!/usr/bin/env node
'use strict';
// What the preloaded probe adds to an iteration with I/O in a plain libuv program, in paired rounds.
const path = require('node:path');

const { bin, build, run, scratch } = require('../../tests/support.cjs');

const ROUNDS = 21;
const program = path.join(build, 'tools', 'benchmarks', 'libuv-turns');
const spool = scratch({ after: (cleanup) => process.on('exit', cleanup) });
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

for (const [label, args] of [['one thread', []], ['two threads', ['threaded']]]) {
  const bare = () => Number(run(program, args).stdout);
  const probed = () => Number(run(bin, ['exec', '--spool', spool, '--', program, ...args]).stdout);
  const rounds = Array.from({ length: ROUNDS }, () => [bare(), probed(), bare()]);
  const of = (figure) => median(rounds.map(figure)).toFixed(0);
  console.log(`${label}: bare ${of(([first]) => first)} ns, probed ${of(([first, second]) => second - first)} ns more, ` +
    `target 60; bare against itself ${of(([first, , third]) => third - first)} ns`);
}
