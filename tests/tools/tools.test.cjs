'use strict';
const assert = require('node:assert/strict');
const { describe, it } = require('node:test');
const { nodes, run } = require('../support.cjs');
const catalog = require('./catalog.cjs');
const { trials, compareRuns } = require('./trial.cjs');

// Harm often depends on timing, so a quick tool is probed several times. Every run must match.
const RUNS = 3;
const OLDEST_NODE = 20;

const majorVersion = (node) => parseInt(run(node, ['-p', 'process.versions.node']).stdout);

describe('a real tool behaves under loopscope as it does bare', { concurrency: 2 }, () => {
  const usable = nodes('22 26').filter(([, node]) => majorVersion(node) >= OLDEST_NODE);
  assert.ok(usable.length > 0, `the tools need Node ${OLDEST_NODE} or later`);

  for (const trial of trials(catalog, usable)) {
    it(trial.name, async () => {
      for await (const problems of compareRuns(trial, { runs: trial.tool.slow ? 1 : RUNS })) {
        assert.ok(problems.length === 0, problems.join('\n'));
      }
    });
  }
});
