'use strict';
// When only a package is on the stack, the culprit is the application's line that awaits it.
const assert = require('node:assert/strict');
const { test } = require('node:test');

const { faults, json, loopscope, nodes, record, scratch, write } = require('../support.cjs');

const LIBRARY = `
  const cpuMs = () => process.cpuUsage().user / 1000;
  const burn = () => { for (const end = cpuMs() + 90; cpuMs() < end;) for (let i = 0; i < 1e5; i++); };
  const slow = async () => { await null; burn(); };
  const text = JSON.stringify(Array.from({ length: 7e5 }, (_, id) => ({ id, name: 'n' + id })));
  module.exports = {
    slow,
    thens: () => Promise.resolve().then(burn).then(() => 1).catch(() => 2).finally(() => 3),
    returned: async () => slow(),
    parse: async () => (await null, JSON.parse(text).length),
    async *rows() { await null; burn(); yield 1; },
    deferred: () => new Promise((resolve) => setTimeout(() => { burn(); resolve(); }, 1)),
    detached: () => void setTimeout(burn, 1),
    other: () => void setTimeout(function other() { for (const end = cpuMs() + 90; cpuMs() < end;) for (let i = 0; i < 1e5; i++); }, 1),
  };`;

// One on each line, from the second.
const SHAPES = {
  plain: 'await library.slow()',
  thens: 'await library.thens()',
  returned: 'await library.returned()',
  parse: 'await library.parse()',
  all: 'await Promise.all([1, library.slow()])',
  settled: 'await Promise.allSettled([1, library.slow()])',
  race: 'await Promise.race([library.slow()])',
  any: 'await Promise.any([library.slow()])',
  generator: 'for await (const row of library.rows()) row',
  deferred: 'await library.deferred()',
};

function play(t, node, lines) {
  const folder = scratch(t);
  write(folder, 'node_modules/@acme/tools/dist/cjs/lib/inner/index.js', LIBRARY);
  const head = "const library = require('@acme/tools/dist/cjs/lib/inner'), { setTimeout: sleep } = require('timers/promises');";
  const result = record(t, [node, write(folder, 'app.cjs', [head, ...lines].join('\n'))]);
  assert.equal(result.stderr, '');
  return result;
}

for (const [name, node] of nodes()) {
  test(`each shape of promise leads to its await, on ${name}`, (t) => {
    const names = Object.keys(SHAPES);
    const { report } = play(t, node, [
      ...names.map((each) => `async function ${each}() { await sleep(20);\n${SHAPES[each]};\nawait sleep(1); }`),
      `(async () => { for (const each of [${names}]) await each(); })();`,
    ]);
    const found = faults(report).filter(({ kind }) => kind !== 'gc').map(({ culprit }) => culprit)
      .sort((a, b) => a.line - b.line).map((frame) => [frame.function, frame.line, frame.kind, frame.probably ?? false]);
    assert.deepEqual(found, names.map((each, i) => [each, 3 + 3 * i, 'awaiter', each === 'deferred']));
  });

  test(`a handler that has yet to run awaits too, on ${name}`, (t) => {
    const { report } = play(t, node, ['setTimeout(() => library.slow()', '.then(function afterwards() {}), 20);']);
    const { culprit } = faults(report)[0];
    assert.deepEqual([culprit.function, culprit.line, culprit.approximate], ['afterwards', 3, true]);
  });
}

test("work that nobody awaits is one finding of its package's, whichever function did it", (t) => {
  const { report, db } = play(t, process.execPath, [
    '(async function bystander() { for (const start of [library.slow, library.detached, library.other]) { await sleep(50); start(); await sleep(300); } })();',
  ]);
  const [finding, ...rest] = faults(report);
  assert.deepEqual([finding.count, finding.culprit.package, finding.culprit.kind, rest], [3, '@acme/tools', 'js', []]);
  const text = loopscope(['report', '--db', db]).stdout;
  assert.match(text, /@acme\/tools \(index\.js:\d+\)/);
  assert.doesNotMatch(text, /bystander|node_modules/);
});

test("a stack of Node's frames alone still says what ran", (t) => {
  const { report, db } = play(t, process.execPath, ["setTimeout(require('crypto').scryptSync, 20, 'a', 'b', 64, { N: 2 ** 17, maxmem: 2 ** 28 });"]);
  const [{ culprit, related, stack, stall }] = faults(report);
  assert.equal(culprit, null);
  assert.equal(stack[related.find(({ relation }) => relation === 'in').frame].function, 'scryptSync');
  assert.match(loopscope(['report', '--db', db]).stdout, /only the runtime's own code ran.*\s+in scryptSync/);
  assert.equal(json(db, 'stall', String(stall)).request, null);
});

test('a long chain of awaits is followed in little stack', (t) => {
  const folder = scratch(t);
  write(folder, 'node_modules/deep/index.js', `
    const burn = () => { for (const end = Date.now() + 150; Date.now() < end;); };
    const dive = () => { try { dive(); } catch { burn(); } };
    module.exports = async function chain(depth) { await null; return depth ? await chain(depth - 1) : dive(); };`);
  const program = write(folder, 'app.cjs', "setTimeout(async () => console.log(await require('deep')(150)), 10);");
  const { status, stdout } = record(t, ['sh', '-c', 'ulimit -s 1024; exec "$0" "$1"', process.execPath, program]);
  assert.deepEqual([status, stdout], [0, 'undefined\n']);
});
