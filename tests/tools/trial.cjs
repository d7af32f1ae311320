'use strict';
// A trial is one tool on one Node, with or without MALLOC_PERTURB_: a bare run, then runs that must
// equal it. Bundlers hash the project's path into their output, so all the runs of a trial take
// turns at one path, each in a fresh copy of the project.
const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { bin, json } = require('../support.cjs');

const TIMEOUT_MS = 120000;
const NO_TELEMETRY = { NEXT_TELEMETRY_DISABLED: '1', DO_NOT_TRACK: '1', NO_UPDATE_NOTIFIER: '1' };

/** Runs a command with exactly `env`. Its `ending` reads "status 0", "SIGSEGV" or "a timeout". */
async function execute([program, ...args], cwd, env) {
  // In a group of its own, so that the workers of a tool that hangs can be ended with it.
  const child = spawn(program, args, { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const result = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => (result[stream] += text));
  }
  const timer = setTimeout(() => {
    result.ending = 'a timeout';
    process.kill(-child.pid, 'SIGKILL');
  }, TIMEOUT_MS);
  const [status, signal] = await once(child, 'close').finally(() => clearTimeout(timer));
  return { ending: signal ?? `status ${status}`, ...result };
}

/** Maps the name of each file under `folder` to a hash of its contents. */
function hashFiles(folder, volatile) {
  const hash = (name) => createHash('sha256').update(fs.readFileSync(path.join(folder, name))).digest('hex');
  const names = fs.readdirSync(folder, { recursive: true })
    .filter((name) => fs.statSync(path.join(folder, name)).isFile());
  return new Map(names.map((name) => [name, volatile?.test(name) ? 'volatile' : hash(name)]));
}

function comparableLines(text, { timings, unordered }) {
  // Node starts its warnings with the process id.
  const stable = text.replace(/^\(node:\d+\)/gm, '(node)');
  const lines = (timings ? stable.replace(timings, '') : stable).split('\n');
  return unordered ? lines.sort() : lines;
}

/** Runs the tool once in `folder`, which is emptied first; under loopscope if `probed`. */
async function runOnce({ tool, node, perturb }, folder, probed) {
  const [project, home, db] = ['project', 'home', 'run.db'].map((name) => path.join(folder, name));
  fs.rmSync(folder, { recursive: true, force: true });
  fs.mkdirSync(home, { recursive: true });
  fs.cpSync(path.join(__dirname, 'projects', tool.project), project, { recursive: true });
  fs.symlinkSync(path.join(__dirname, 'node_modules'), path.join(folder, 'node_modules'));

  const env = {
    PATH: `${path.dirname(node)}:${process.env.PATH}`, HOME: home, TMPDIR: home, CI: '1', NO_COLOR: '1',
    ...NO_TELEMETRY, ...(perturb && { MALLOC_PERTURB_: '165' }), ...tool.env,
  };
  const prefix = probed ? [bin, 'run', '--quiet', '--threshold', '2ms', '--db', db, '--'] : [];
  const result = await execute([...prefix, node, ...tool.args], project, env);
  return { ...result, files: hashFiles(project, tool.volatile), db };
}

function assertWorked(tool, { ending, stdout, stderr, files }) {
  const worked = ending === 'status 0' && (tool.makes ? files.has(tool.makes) : tool.prints.test(stdout));
  assert.ok(worked, `${tool.name} does not work even without loopscope (${ending}):\n${stdout}${stderr}`);
}

/** How `run` differs from `bare`, a line for each way. */
function differences(tool, bare, run) {
  const found = [];
  if (run.ending !== bare.ending) found.push(`ended with ${run.ending}, not ${bare.ending}`);

  const changed = [...new Set([...bare.files.keys(), ...run.files.keys()])]
    .filter((name) => bare.files.get(name) !== run.files.get(name));
  if (changed.length > 0) found.push(`files differ (${changed.length}): ${changed.slice(0, 5).join(', ')}`);

  for (const stream of ['stdout', 'stderr']) {
    const [expected, actual] = [bare, run].map((result) => comparableLines(result[stream], tool));
    const longer = actual.length > expected.length ? actual : expected;
    const line = longer.findIndex((_, at) => actual[at] !== expected[at]);
    const quote = (lines) => JSON.stringify(lines.slice(line, line + 6).join('\n'));
    if (line >= 0) found.push(`${stream} has ${quote(actual)}, not ${quote(expected)}`);
  }
  return found;
}

/** A probe that never loaded does no harm either, so a run counts only if it was recorded. */
function recordingGaps(tool, db) {
  const measured = json(db, 'report').loops
    .filter(({ runtime, microtasks }) => runtime?.startsWith('node') && microtasks != null);
  if (measured.length === 0) return ['no Node loop had its microtasks measured'];
  return tool.spawns && measured.length === 1 ? ['no worker or child had its microtasks measured'] : [];
}

/**
 * Runs `trial.tool` bare, then `runs` times more, and yields what was wrong with each of those: a
 * list of lines, empty for a match. Throws if the first run fails. With `probed: false` the later
 * runs are bare too, which shows whether a tool agrees with itself.
 */
async function* compareRuns(trial, { runs, probed = true }) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-tools-'));
  const folder = path.join(scratch, 'run');
  try {
    const bare = await runOnce(trial, folder, false);
    assertWorked(trial.tool, bare);
    for (let count = 0; count < runs; count++) {
      const run = await runOnce(trial, folder, probed);
      yield [...differences(trial.tool, bare, run), ...(probed ? recordingGaps(trial.tool, run.db) : [])];
    }
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

/** Every trial of `tools` on `nodes`, which are [name, path]. */
function trials(tools, nodes) {
  return tools.flatMap((tool) =>
    nodes.flatMap(([nodeName, node]) => [false, true].map((perturb) => ({
      name: `${tool.name} on ${nodeName}${perturb ? ' with MALLOC_PERTURB_' : ''}`, tool, node, nodeName, perturb,
    }))));
}

module.exports = { trials, compareRuns };
