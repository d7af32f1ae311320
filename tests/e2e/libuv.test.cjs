'use strict';
// Unmodified libuv programs, through LD_PRELOAD.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');

const { build, faults, json, libuvs, near, record, run, scratch, write } = require('../support.cjs');

const programs = path.join(build, 'tests', 'programs');
const command = (launcher, name, ...args) => [...launcher, path.join(programs, name), ...args];

function play(t, name, launcher = []) {
  const result = record(t, command(launcher, 'libuv-cases', name));
  assert.equal(result.status, 0, result.stderr);
  return { ...result, truth: JSON.parse(result.stdout), finding: faults(result.report)[0] };
}

function assertStall({ finding, truth }, name, onCpu) {
  assert.deepEqual([finding.kind, finding.phase, finding.culprit.function, finding.on_cpu], ['blocked-callback', 'timers', name, onCpu]);
  assert.match(finding.culprit.file, /libuv-cases\.c$/);
  near(finding.max_ms, truth.ms, 15, 'the duration');
}

for (const [library, launcher] of libuvs()) {
  describe(library, () => {
    for (const mode of ['default', 'once', 'nowait']) {
      it(`has each phase within 2% in the ${mode} mode`, (t) => {
        const { truth: { stolen, ...truth }, report } = play(t, mode, launcher);
        const [loop] = report.loops;
        for (const [phase, ms] of Object.entries(truth)) {
          const measured = loop.phases[phase].total_ms;
          assert.ok(measured >= ms * 0.98 && measured <= ms * 1.02 + stolen, `${phase}: ${measured} ms, against ${ms} + ${stolen}`);
        }
        assert.equal(loop.phases.timers.microtask_ms, null);
      });
    }

    it("counts a host's work between two runs, but not its wait for the loop", (t) => {
      const { db, truth, report } = play(t, 'host', launcher);
      const nameOf = (culprit) => (culprit.function === 'spin' ? culprit.caller : culprit.function);
      const found = json(db, 'stall', '--order', 'oldest').stalls.filter(({ note }) => !note);
      assert.deepEqual(found.map(({ phase, culprit, ended }) => [nameOf(culprit), phase, ended]),
        Object.keys(truth).map((name) => [name, 'outside', true]));
      for (const { culprit, duration_ms: ms } of found) near(ms, truth[nameOf(culprit)], 30, nameOf(culprit));
      near(report.total.lag.max_ms, Math.max(...Object.values(truth)), 30, 'the longest lag');
    });

    for (const nested of [[], ['nested'], ['pool'], ['jumps'], ['nested', 'pool', 'jumps']]) {
      it(`behaves the same in random programs ${nested}`, (t) => {
        const [program, ...args] = command(launcher, 'libuv-fuzz', '1000', ...nested);
        const bare = JSON.parse(run(program, args).stdout);
        const probed = JSON.parse(record(t, [program, ...args]).stdout);
        assert.equal(probed.hash, bare.hash);
        assert.equal(probed.misplaced, 0);
        assert.ok(probed.checked > bare.callbacks / 4);
      });
    }

    it('names the line on the CPU, and the timer that it made late', (t) => {
      const result = play(t, 'cpu', launcher);
      assertStall(result, 'compress_block', true);
      const source = fs.readFileSync(path.join(__dirname, '../programs/libuv-cases.c'), 'utf8').split('\n');
      assert.match(source[result.finding.culprit.line - 1], /volatile int i/);
      near(json(result.db, 'hist', 'timer-lateness').max_ms, Number(result.stderr), 15, 'the lateness');
    });

    it('measures the wait for a pool that the program sized itself', (t) => {
      const { finding, truth, db } = play(t, 'pool', launcher);
      assert.equal(finding.kind, 'threadpool');
      assert.match(JSON.stringify(finding), /resize_image/);
      near(finding.max_ms, truth.ms - 150, 30, 'the longest wait');
      assert.ok(json(db, 'hist', 'threadpool-wait').count >= 3);
    });

    it('leaves a request alone whose memory held one of another type', (t) => {
      assert.deepEqual(play(t, 'reused-request', launcher).truth, { result: 0 });
    });

    it('times the jobs that ran, and not those that were cancelled', (t) => {
      const { finding, truth, db } = play(t, 'cancelled', launcher);
      near(finding.max_ms, truth.ms - 150, 30, 'the longest wait');
      // The first job is taken before the loop is known.
      assert.equal(json(db, 'hist', 'threadpool-wait').count, 2);
    });

    it('leaves no wait behind a cancelled lookup', (t) => {
      assert.deepEqual(play(t, 'cancelled-lookup', launcher).report.findings.filter(({ kind, max_ms: ms }) => kind === 'threadpool' && ms > 250), []);
    });

    it('does not blame a callback for what follows a jump out of it', (t) => {
      const { finding, report } = play(t, 'left', launcher);
      assert.equal(finding, undefined);
      assert.match(report.loops[0].note, /left uv_run/);
    });

    it('finds the pool when its first job is a lookup', (t) => {
      const { finding } = play(t, 'lookup-first', launcher);
      assert.equal(finding.kind, 'threadpool');
      assert.match(JSON.stringify(finding), /resize_image/);
    });
  });
}

it('names a blocked call, which is not cut short', (t) => {
  const result = play(t, 'blocked');
  assertStall(result, 'wait_for_device', false);
  assert.equal(result.truth.rc, 0);
  assert.match(JSON.stringify(result.finding), /"p?poll"/);
});

it('interrupts no sleep, however often it samples', (t) => {
  const { stdout, report } = record(t, command([], 'libuv-cases', 'sleeps'), { flags: ['--sample-hz', '1000'] });
  const { sleeps, ...harm } = JSON.parse(stdout);
  assert.deepEqual(harm, { interrupted: 0, shortened: 0 });
  assert.ok(sleeps > 100);
  assert.equal(faults(report)[0].culprit.function, 'sleep_and_compute');
});

it('has a series for each thread, and does not outlive them', (t) => {
  const result = play(t, 'threads');
  assertStall(result, 'compress_block', true);
  assert.equal(result.report.loops.find(({ id }) => id === result.finding.loop).thread, 'worker');
});

for (const name of ['fork', 'fork-in-callback']) {
  it(`gives a child its own series after ${name}`, (t) => {
    const result = play(t, name);
    assertStall(result, 'compress_block', true);
    assert.equal(new Set(result.report.loops.map(({ pid }) => pid)).size, 2);
  });
}

it('counts a nested loop as part of the outer callback', (t) => {
  const result = play(t, 'nested');
  assertStall(result, 'wait_for_device', false);
  assert.equal(result.report.loops.length, 1);
});

it('keeps many short-lived loops to a few series', (t) => {
  const { loops } = play(t, 'many-loops').report;
  assert.ok(loops.length <= 32);
  assert.ok(loops.reduce((sum, { iterations }) => sum + iterations, 0) >= 400);
});

const LUA = `local timer = uv.new_timer()
  timer:start(20, 0, function()
    local stop = os.clock() + 0.2
    while os.clock() < stop do end
    io.write('ran')
    timer:close()
    done = true
  end)`;

it('records libuv that a program loads as a plug-in: lua-luv', (t) => {
  const script = write(scratch(t), 'app.lua', `uv = require('luv') ${LUA} uv.run()`);
  const { stdout, report } = record(t, ['lua5.1', script]);
  assert.equal(stdout, 'ran');
  assert.deepEqual([faults(report)[0].kind, faults(report)[0].phase], ['blocked-callback', 'timers']);
});

it('records Neovim', (t) => {
  const home = scratch(t);
  const script = write(home, 'app.lua', `uv = vim.uv or vim.loop ${LUA} vim.wait(20000, function() return done end)`);
  const { status, stdout, report } = record(t, ['nvim', '--headless', '--clean', '-n', '-c', `luafile ${script}`, '-c', 'qa'], { env: { HOME: home } });
  assert.deepEqual([status, stdout], [0, 'ran']);
  assert.deepEqual([faults(report)[0].kind, faults(report)[0].phase], ['blocked-callback', 'timers']);
});

it('tells a statically linked program why nothing was seen', (t) => {
  const folder = scratch(t);
  const source = write(folder, 'still.c', 'int main(void) { return 0; }\n');
  assert.equal(run('cc', ['-static', '-o', path.join(folder, 'still'), source]).status, 0);
  const { report } = record(t, [path.join(folder, 'still')]);
  assert.deepEqual(report.loops, []);
  assert.match(JSON.stringify(report), /statically linked/);
});
