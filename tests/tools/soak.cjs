'use strict';
// Repeats the comparisons of tools.test.cjs, to find harm that is too rare for that to meet.
const { parseArgs } = require('node:util');
const { nodeVersion, run } = require('../support.cjs');
const catalog = require('./catalog.cjs');
const { trials, compareRuns } = require('./trial.cjs');

const USAGE = `usage: node tests/tools/soak.cjs [--tool NAME]... [--bare] RUNS NODE...
  RUNS         Runs in all, spread over the tools, the Nodes and MALLOC_PERTURB_ on and off
  NODE         A path, or a major version in ~/.cache/loopscope
  --tool NAME  Only this one of: ${catalog.map(({ name }) => name).join(' ')}
  --bare       Leave loopscope out, to see whether the tools agree with themselves`;
const AT_ONCE = 2;
const FEWEST_RUNS = 2;
const SLOW_SHARE = 1 / 4;

function parseCommandLine() {
  const options = { tool: { type: 'string', multiple: true }, bare: { type: 'boolean' } };
  const { values, positionals: [runs, ...nodes] } = parseArgs({ options, allowPositionals: true });
  if (!/^[1-9]\d*$/.test(runs) || nodes.length === 0) throw new Error('give a number of runs and at least one Node');
  const tools = values.tool?.map(findTool) ?? catalog;
  return { runs: Number(runs), nodes: nodes.map(findNode), tools, bare: values.bare };
}

function findTool(name) {
  const tool = catalog.find((row) => row.name === name);
  if (!tool) throw new Error(`there is no tool '${name}'`);
  return tool;
}

function findNode(name) {
  const node = /^\d+$/.test(name) ? nodeVersion(name) : name;
  if (!node) throw new Error(`Node ${name} is not installed`);
  return JSON.parse(run(node, ['-p', 'JSON.stringify([process.version, process.execPath])']).stdout);
}

/** Gives each trial its fewest runs, then deals the rest of `total` to whichever is furthest behind. */
function plan(all, total) {
  const jobs = all.map((trial) => ({ trial, runs: FEWEST_RUNS, matched: 0 }));
  const load = ({ trial, runs }) => runs / (trial.tool.slow ? SLOW_SHARE : 1);
  for (let dealt = jobs.length * FEWEST_RUNS; dealt < total; dealt++) {
    jobs.reduce((least, job) => (load(job) < load(least) ? job : least)).runs++;
  }
  return jobs;
}

async function perform(job, probed) {
  try {
    for await (const problems of compareRuns(job.trial, { runs: job.runs, probed })) {
      if (problems.length === 0) job.matched++;
      else console.log([`MISMATCH ${job.trial.name}`, ...problems].join('\n    '));
    }
  } catch (error) {
    console.log(`FAILED ${job.trial.name}, whose remaining runs count as mismatches\n    ${error.message}`);
  }
}

function tally(jobs) {
  const sum = (key) => jobs.reduce((total, job) => total + job[key], 0);
  return `${sum('matched')}/${sum('runs')}`;
}

function printTable(jobs, tools, nodes) {
  const printRow = (name, cells) => console.log(name.padEnd(12) + cells.map((cell) => cell.padStart(12)).join(''));
  const tallies = (some) => [
    ...nodes.map(([, node]) => tally(some.filter(({ trial }) => trial.node === node))), tally(some),
  ];
  printRow('matched', [...nodes.map(([name]) => name), 'all']);
  for (const tool of tools) printRow(tool.name, tallies(jobs.filter(({ trial }) => trial.tool === tool)));
  printRow('all', tallies(jobs));
}

async function main() {
  let settings;
  try {
    settings = parseCommandLine();
  } catch (error) {
    console.error(`soak: ${error.message}\n${USAGE}`);
    return 2;
  }
  const { runs, nodes, tools, bare } = settings;
  const jobs = plan(trials(tools, nodes), runs);
  const waiting = [...jobs];
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    while (waiting.length > 0) await perform(waiting.shift(), !bare);
  }));
  printTable(jobs, tools, nodes);
  console.log(`${bare ? 'Bare' : 'Probed'} runs against bare ones, in ${Math.round(process.uptime())} s`);
  return jobs.every((job) => job.matched === job.runs) ? 0 : 1;
}

main().then((status) => (process.exitCode = status));
