#!/usr/bin/env node
'use strict';
// How often `dump` is right about each way to hang, how long it takes, and how long it pauses a thread.
//   dump.cjs [--tries N] [--node PATH] [--only REGEX]
//
// The pause is from asking a thread to stop until letting it go. A thread that is blocked is not paused.
const { parseArgs } = require('node:util');

const { HANGS, dump, hangs, lineOf, ownFrame, ready } = require('../../tests/e2e/running.cjs');

const { values: { tries = 100, node = process.execPath, only = '' } } = parseArgs({
  options: { tries: { type: 'string' }, node: { type: 'string' }, only: { type: 'string' } },
});
const TARGETS = { functions: 0.99, lines: 0.95, ms: 200, pauseMs: 1 };

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

async function measure([name, culprit, options, args]) {
  const endings = [], child = await ready({ after: (end) => endings.push(end) }, [node, ...options, HANGS, ...args], { timeout: 0 });
  const times = [], pauses = [], counts = { function: 0, line: 0, wrong: 0 };
  try {
    for (let i = 0; i < tries; i++) {
      const began = performance.now(), thread = dump(child.pid).threads.find(({ turning }) => !turning);
      times.push(performance.now() - began);
      pauses.push(thread?.pause_ms ?? 0);
      const frame = thread && ownFrame(thread);
      counts.function += frame?.function === culprit;
      counts.line += frame?.function === culprit && frame.line === lineOf(args[0]);
      counts.wrong += frame !== undefined && frame.function !== culprit;
    }
  } finally {
    endings.forEach((end) => end());
    child.stdin.end();
  }
  const row = { hang: name, ...counts, ms: Math.round(median(times)), 'pause, ms': Number(median(pauses).toFixed(2)) };
  const isMet = row.function >= tries * TARGETS.functions && row.line >= tries * TARGETS.lines && !row.wrong &&
    row.ms < TARGETS.ms && row['pause, ms'] < TARGETS.pauseMs;
  return { ...row, targets: isMet ? 'met' : 'MISSED' };
}

(async () => {
  const rows = [];
  for (const hang of hangs(node).filter(([name]) => new RegExp(only).test(name))) rows.push(await measure(hang));
  console.log(`Of ${tries} dumps each on ${node}; times are medians`);
  console.table(rows);
})();
