'use strict';
// Busy time outside stalls is sampled by default, and named when it is worth a look.
const assert = require('node:assert/strict');
const { test } = require('node:test');

const { faults, loopscope, near, nodes, record, scratch, write } = require('../support.cjs');

const SPIN = 'for (const end = process.cpuUsage().user + ms * 1000; process.cpuUsage().user < end;) for (let i = 0; i < 1e4; i++);';
const program = (t, turns, pauseMs, last = '') => write(scratch(t), 'shop.cjs', `
  function renderCart(ms) { ${SPIN} }
  function priceItem(ms) { ${SPIN} }
  function rebuild(ms) { ${SPIN} }
  const cpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000, before = cpuMs();
  let turn = 0;
  setTimeout(function serve() {
    priceItem(3);
    renderCart(9);
    if (++turn < ${turns}) setTimeout(serve, ${pauseMs});
    else setTimeout(() => { ${last} }, 20);
  }, 50);`);
const textOf = (db) => loopscope(['report', '--db', db]).stdout;

for (const [name, node] of nodes('26')) {
  test(`many short callbacks are ranked, apart from a stall, on ${name}`, (t) => {
    const { report, db, stdout } = record(t, [node, program(t, 300, 2, 'console.log(cpuMs() - before); rebuild(900)')], { flags: ['--threshold', '300ms'] });
    assert.deepEqual(report.hot.slice(0, 2).map((spot) => spot.function), ['renderCart', 'priceItem']);
    assert.ok(!report.hot.some((spot) => spot.function === 'rebuild'));
    const spunMs = Number(stdout);
    near(report.hot_total.total_ms, spunMs, spunMs / 5, 'the busy time');
    assert.equal(faults(report)[0].culprit.function, 'rebuild');
    assert.match(textOf(db), /Other busy time, about [^]*renderCart[^]*priceItem/);
  });
}

test('a quiet program is not told where its time went', (t) => {
  const { report, db } = record(t, [process.execPath, program(t, 3, 300)], { flags: ['--threshold', '500ms'] });
  assert.equal(report.hot_total.notable, false);
  assert.doesNotMatch(textOf(db), /usy time/);
});

test('with sampling off, it is unknown', (t) => {
  const { report } = record(t, [process.execPath, program(t, 20, 1)], { flags: ['--sample-hz', '0'] });
  assert.deepEqual([report.hot, report.hot_total], [null, null]);
});

test("the same fault in a cluster's workers is one finding", (t) => {
  const { report, db } = record(t, [process.execPath, write(scratch(t), 'farm.cjs', `
    const cluster = require('node:cluster');
    function rebuild(ms) { ${SPIN} }
    if (cluster.isPrimary) for (let i = 0; i < 3; i++) cluster.fork();
    else setTimeout(() => cluster.worker.disconnect(rebuild(120)), 100);`)]);
  const found = faults(report).filter(({ culprit }) => culprit?.function === 'rebuild');
  assert.deepEqual(found.map(({ count, all_loops: all }) => [count, all.loops]), [[3, 3]]);
  assert.match(textOf(db), /Seen in 3 loops/);
});
