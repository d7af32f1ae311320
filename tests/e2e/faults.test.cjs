'use strict';
// Every program in tests/faults gets the verdict that truth.json gives it, on each Node version.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { faults, near, nodes, recordAsync, root, start, until } = require('../support.cjs');
const { attach } = require('./running.cjs');

const folder = path.join(root, 'tests', 'faults');
const truths = require('../faults/truth.json');

function assertCulprit({ culprit }, truth) {
  if (truth.culprit) assert.equal(culprit?.function, truth.culprit);
  if (truth.file) assert.match(culprit.file, new RegExp(truth.file));
  if (truth.lines) assert.ok(culprit.line >= truth.lines[0] && culprit.line <= truth.lines[1], `line ${culprit.line}`);
}

function assertDuration(finding, truth, { stdout, stderr }) {
  if (truth.duration) return assert.ok(finding.max_ms > 500, `a hang of ${finding.max_ms} ms`);
  const [, measured] = /"fault_ms":([\d.]+)/.exec(stdout) ?? /^ms ([\d.]+)/m.exec(stderr);
  // Twice what an idle machine needs: two programs run at once.
  near(finding.max_ms, Number(measured), 30 + measured * 2 * (truth.tolerance ?? 0.05), 'the duration');
}

const env = { CASE_TRUTH: '1' };

function underRun(t, node, file, { duration }) {
  return recordAsync(t, [node, file], { flags: duration ? ['--duration', duration] : [], env });
}

async function attached(t, node, file, { duration }) {
  const program = start(t, node, [path.join(root, 'tests/programs/gate.cjs'), file], { env });
  await until('the program', () => program.output.stderr);
  const attachment = await attach(t, program.pid);
  program.stdin.end();
  await (duration ? sleep(parseFloat(duration) * 1000) : program.exited);
  const { report } = await attachment.finish();
  program.kill('SIGKILL');
  return { ...(await program.exited), report };
}

async function play(t, way, node, name, truth, triesLeft = 4) {
  const result = await way(t, node, path.join(folder, name), truth);
  // Now and then V8 gets through the GC case without a major pause, and the program then throws.
  const hadNoFault = truth.kind === 'gc' && result.stderr.includes("reading 'startTime'");
  return hadNoFault && triesLeft > 0 ? play(t, way, node, name, truth, triesLeft - 1) : result;
}

async function check(t, way, node, name, truth) {
  const result = await play(t, way, node, name, truth);
  const { report } = result;
  if (!truth.duration) assert.equal(result.status, 0, result.stderr);
  if (truth.stdout) assert.equal(result.stdout, truth.stdout);
  assert.ok(report.loops.some((loop) => loop.iterations > 0));
  if (truth.kind === null) return assert.deepEqual(faults(report), []);

  const [finding] = faults(report);
  assert.ok(finding, `nothing was found: ${JSON.stringify(report.findings)}`);
  assert.ok([truth.kind].flat().includes(finding.kind), `the kind is ${finding.kind}`);
  for (const field of ['phase', 'queue', 'on_cpu'].filter((key) => key in truth)) {
    assert.equal(finding[field], truth[field], field);
  }
  assert.equal(finding.ended, truth.ended ?? true);
  assert.equal(report.loops.find(({ id }) => id === finding.loop).thread, truth.thread ?? 'main');
  assertCulprit(finding, truth);
  assertDuration(finding, truth, result);
}

for (const [title, way, versions] of [['', underRun, nodes()], [', attached', attached, nodes('')]]) {
  for (const [version, node] of versions) {
    describe(`known faults on ${version}${title}`, { concurrency: 2 }, () => {
      for (const [name, truth] of Object.entries(truths)) {
        // `attach` records one process.
        if (way === underRun || !fs.readFileSync(path.join(folder, name), 'utf8').includes('fork(')) it(name, (t) => check(t, way, node, name, truth));
      }
    });
  }
}
