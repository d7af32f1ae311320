'use strict';
// The hard cases of blame, on each Node version. In a program, "// here" marks the line to be named.
const assert = require('node:assert/strict');
const path = require('node:path');
const { describe, it } = require('node:test');

const { build, faults, json, loopscope, near, nodes, recordAsync, scratch, write } = require('../support.cjs');

// Work is measured in CPU time, so that a busy machine makes it longer and not smaller.
const BURN = 'for (const until = process.cpuUsage().user + MS * 1000; process.cpuUsage().user < until;) ' +
  'for (let i = 0, x = 0; i < 1e5; i++) x = Math.imul(x, 31) + i | 0;';
const burn = (ms) => BURN.replace('MS', ms);
const BIG_JSON = `const text = JSON.stringify(Array(500000).fill({ id: 1, tags: ['a', 'b'], name: 'widget' }));`;

async function profile(t, node, files, { args = [], ...options } = {}) {
  const folder = scratch(t);
  const paths = Object.entries(files).map(([name, text]) => write(folder, name, text));
  const result = await recordAsync(t, [node, ...args, paths[0]], { cwd: folder, ...options });
  const marked = Object.values(files).findIndex((text) => text.includes('// here'));
  const line = Object.values(files)[marked]?.split('\n').findIndex((text) => text.includes('// here')) + 1;
  return { ...result, finding: faults(result.report)[0], place: { file: paths[marked], line } };
}

function assertBlames({ finding, place, report, stderr }, name, fields) {
  assert.ok(finding, `nothing was found: ${JSON.stringify(report.findings)} ${stderr}`);
  const { function: actual, file, line } = finding.culprit ?? {};
  assert.deepEqual({ function: actual, file, line }, { function: name ?? actual, ...place });
  for (const [field, value] of Object.entries({ kind: 'blocked-callback', ...fields })) {
    assert.equal(finding[field], value, field);
  }
}

const cases = {
  async 'JSON.parse deep in a dependency is blamed on the application, not on what ran next'(t, node) {
    const result = await profile(t, node, {
      'app.cjs': `${BIG_JSON}
        function bystander() { ${burn(10)} }
        function loadCatalogue() {
          return require('decoder').decode(text); // here
        }
        require('decoder');
        setTimeout(() => { loadCatalogue(); bystander(); }, 20);`,
      'node_modules/decoder/index.js': `const inner = (text) => JSON.parse(text);
        exports.decode = function decode(text) { return inner(text); };`,
    });
    assertBlames(result, 'loadCatalogue', { on_cpu: true });
    assert.ok(result.finding.stack.some((frame) => frame.function === 'inner' && frame.line === 1));
  },

  async 'many short native calls are not blamed on the function called after each'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `const text = JSON.stringify(Array(1500).fill({ id: 1, tags: ['a', 'b'] }));
        function decodeRow() {
          return JSON.parse(text); // here
        }
        function count(row) { return row.length; }
        setTimeout(() => { for (let i = 0; i < 1500; i++) count(decodeRow()); }, 20);`,
    }), 'decodeRow');
  },

  async 'of two blocking calls by one name, the slow one is named'(t, node) {
    const result = await profile(t, node, {
      'app.cjs': `const { execSync } = require('node:child_process');
        setTimeout(function deploy() {
          execSync('true');
          execSync('sleep 0.3'); // here
        }, 20);`,
    });
    assertBlames(result, 'deploy', { on_cpu: false });
    assert.match(JSON.stringify(result.finding), /epoll_p?wait/);
  },

  async 'a native call that never returns has a culprit'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `const { spawnSync } = require('node:child_process');
        setTimeout(function waitForBuild() {
          spawnSync('sleep', ['20']); // here
        }, 20);`,
    }, { flags: ['--duration', '1.2s'] }), 'waitForBuild', { ended: false, on_cpu: false });
  },

  async 'a long built-in that V8 generates has a culprit'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `const ids = Array.from({ length: 2e7 }, (_, i) => i + 0.5);
        function isKnown(id) {
          return ids.lastIndexOf(id) >= 0; // here
        }
        function tally(known) { return known ? 1 : 0; }
        setTimeout(() => { for (let i = 0; i < 12; i++) tally(isKnown(-1)); }, 20);`,
    }), 'isKnown');
  },

  async 'a deep stack still reaches the application'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `const { visit } = require('walker');
        setTimeout(function checkTree() {
          visit(3000); // here
        }, 20);`,
      'node_modules/walker/index.js': `exports.visit = function visit(depth) {
          if (depth > 0) return visit(depth - 1) + 1;
          ${burn(250)}
          return 0;
        };`,
    }), 'checkTree');
  },

  async 'an inlined function is named'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `function checksum(rounds) {
          let x = 0; for (let i = 0; i < rounds; i++) x = Math.imul(x, 31) + i | 0; return x; // here
        }
        function handle(rounds) { return checksum(rounds) & 1; }
        for (let i = 0; i < 2e5; i++) handle(10);
        setTimeout(() => handle(4e8), 100);`,
    }), 'checksum');
  },

  async 'a loop that the optimizer leaves without interrupt checks is not blamed on the next call'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `const clock = () => Number(process.hrtime.bigint()) / 1e6;
        let hash = 0;
        function mix(until) {
          for (let i = 0; i < 4000; i++) hash = (hash * 31 + i) | 0; // here
          if (clock() < until) process.nextTick(mix, until);
        }
        setTimeout(() => mix(clock() + 600), 20);`,
    }), 'mix', { kind: 'tick-starvation' });
  },

  async 'an inlined caller of JSON.parse is named'(t, node) {
    const result = await profile(t, node, {
      'app.cjs': `${BIG_JSON}
        function decode(message) {
          return JSON.parse(message); // here
        }
        const handlerFor = (limit) => function handle(message) { return Math.min(decode(message).length, limit); };
        const handlers = [handlerFor(1), handlerFor(2)];
        function dispatch(message, id) { return handlers[id & 1](message) + 1; }
        for (let i = 0; i < 3e5; i++) dispatch('[1]', i);
        setTimeout(() => dispatch(text, 0), 200);`,
    });
    assertBlames(result, 'decode');
    const names = result.finding.stack.filter(({ file }) => file === result.place.file).map((frame) => frame.function);
    assert.deepEqual(names.slice(0, 3), ['decode', 'handle', 'dispatch']);
  },

  async 'an anonymous function in a folder with spaces and other scripts has its line'(t, node) {
    assertBlames(await profile(t, node, {
      'мой проект/服务 器.mjs': `setImmediate(() => {
          ${burn(150)} // here
        });`,
    }), undefined, { phase: 'check' });
  },

  async 'one slow tick among quick ones is not starvation'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `setTimeout(() => {
          for (let i = 0; i < 50; i++) process.nextTick(() => {});
          process.nextTick(function flush() {
            ${burn(200)} // here
          });
        }, 20);`,
    }), 'flush', { queue: 'tick' });
  },

  async 'ten slow ticks that were queued together are starvation'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `function flush() {
          ${burn(20)} // here
        }
        setTimeout(() => { for (let i = 0; i < 10; i++) process.nextTick(flush); }, 20);`,
    }), 'flush', { kind: 'tick-starvation' });
  },

  async 'an await loop that does almost nothing itself is named'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `setTimeout(async function spinUntilReady() { for (let i = 0; i < 8e6; i++) await null; // here
        }, 20);`,
    }), 'spinUntilReady', { kind: 'microtask-starvation' });
  },

  async 'starvation counts before the loop has first turned'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `(async function main() { for (let i = 0; i < 8e6; i++) await null; // here
        })();`,
    }), 'main', { kind: 'microtask-starvation' });
  },

  async 'an immediate that a worker queues as it starts is in the check phase'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `const { Worker, isMainThread } = require('node:worker_threads');
        if (isMainThread) new Worker(__filename);
        else setImmediate(function render() {
          ${burn(150)} // here
        });`,
    }), 'render', { phase: 'check' });
  },

  async 'a loop that beforeExit revives is followed'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `process.once('beforeExit', () => {
          setTimeout(function flushLogs() {
            ${burn(150)} // here
          }, 1);
          ${burn(3)}
        });`,
    }), 'flushLogs', { phase: 'timers' });
  },

  async 'Atomics.wait on the main thread is a stall, off the CPU'(t, node) {
    assertBlames(await profile(t, node, {
      'app.cjs': `setTimeout(function sleepSync() {
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200); // here
        }, 20);`,
    }), 'sleepSync', { on_cpu: false });
  },

  async 'slow start-up is kept apart, however the entry is loaded'(t, node) {
    const slow = `${burn(120)} setTimeout(() => {}, 20);`;
    const files = { 'setup.mjs': 'export {};', 'setup.cjs': '', 'heavy.mjs': `${burn(60)} export {};` };
    for (const [name, text, args] of [
      ['app.cjs', slow, []],
      ['app.mjs', `import './heavy.mjs'; ${slow}`, []],
      ['app.mjs', slow, ['--import', './setup.mjs']],
      ['app.cjs', slow, ['--import', './setup.mjs']],
      ['app.mjs', slow, ['--import', './setup.cjs']],
    ]) {
      const { report } = await profile(t, node, { [name]: text, ...files }, { args });
      assert.deepEqual(faults(report), [], `${args} ${name}`);
      assert.ok(report.loops[0].phases.startup.total_ms >= 110, `${args} ${name}`);
    }
  },

  async 'loaded by --import, the probe still keeps start-up apart and sees microtasks'(t, node) {
    const register = path.join(build, 'lib', 'loopscope', 'register.cjs');
    const result = await profile(t, 'env', {
      'app.mjs': `${burn(120)}
        setTimeout(async function retry() { for (let i = 0; i < 300; i++) { await null; ${burn(0.5)} } // here
        }, 20);`,
    }, { args: ['-u', 'LD_PRELOAD', node, '--import', register] });
    assertBlames(result, 'retry', { kind: 'microtask-starvation' });
    assert.equal(faults(result.report).length, 1);
  },

  async 'the kind of job that filled the thread pool is named'(t, node) {
    const { finding } = await profile(t, node, {
      'app.cjs': `process.env.UV_THREADPOOL_SIZE = '1';
        setTimeout(() => {
          require('node:crypto').pbkdf2('secret', 'salt', 600000, 64, 'sha512', () => {});
          require('node:dns').lookup('localhost', () => {});
        }, 20);`,
    });
    assert.equal(finding?.kind, 'threadpool');
    assert.match(JSON.stringify(finding), /pbkdf2/i);
  },

  async 'a debugger pause blames no code'(t, node) {
    const { report } = await profile(t, node, {
      'app.cjs': `const { Worker, isMainThread, parentPort } = require('node:worker_threads');
        if (isMainThread) {
          const worker = new Worker(__filename).once('message', () => setTimeout(function inspected() {
            debugger;
            worker.postMessage('done');
          }, 20));
        } else {
          const session = new (require('node:inspector').Session)();
          session.connectToMainThread();
          session.on('Debugger.paused', () => setTimeout(() => session.post('Debugger.resume'), 400));
          parentPort.once('message', () => session.disconnect());
          session.post('Debugger.enable', () => parentPort.postMessage('ready'));
        }`,
    });
    assert.deepEqual(faults(report).filter(({ max_ms: ms }) => ms > 300), []);
    assert.ok(report.findings.some(({ kind, max_ms: ms, culprit }) => kind === 'suspended' && ms > 300 && !culprit));
  },

  async 'SIGSTOP in the middle of short work blames no code, and is lag'(t, node) {
    const { report } = await profile(t, node, {
      'app.cjs': `setTimeout(() => {
          require('node:child_process').spawn('sh', ['-c', 'sleep 0.6; kill -CONT ' + process.pid]);
          setTimeout(() => process.kill(process.pid, 'SIGSTOP'), 50);
        }, 20);`,
    });
    assert.deepEqual(faults(report), []);
    assert.ok(report.findings.some(({ kind, max_ms: ms }) => kind === 'suspended' && ms > 300));
    assert.ok(report.loops[0].lag.max_ms > 300);
  },

  async 'ticks and microtasks are told apart, and phases plus wait are the wall time'(t, node) {
    const { report, stdout, db } = await profile(t, node, {
      'app.cjs': `const [first, spent] = [{}, {}];
        const job = (queue) => () => {
          const start = process.hrtime.bigint();
          for (let x = 0; process.hrtime.bigint() - start < 10e6;) for (let i = 0; i < 1e5; i++) x = Math.imul(x, 31) + i | 0;
          spent[queue] = Number(process.hrtime.bigint() - (first[queue] ??= start)) / 1e6;
        };
        setTimeout(() => {
          for (let i = 0; i < 10; i++) process.nextTick(job('tick'));
          for (let i = 0; i < 20; i++) queueMicrotask(job('microtask'));
          setTimeout(() => console.log(JSON.stringify(spent)), 50);
        }, 50);`,
    });
    const [spent, [loop]] = [JSON.parse(stdout), report.loops];
    const { tick_ms: tick, microtask_ms: microtask, gc_ms: gc } = loop.phases.timers;
    near(tick, spent.tick, spent.tick * 0.02 + gc, 'tick time');
    near(microtask, spent.microtask, spent.microtask * 0.02 + gc, 'microtask time');
    const total = Object.values(loop.phases).reduce((sum, phase) => sum + phase.total_ms, loop.wait_ms);
    near(total, loop.wall_ms, loop.wall_ms / 1000, 'phases plus wait');
    near(json(db, 'hist', 'microtask').max_ms, microtask, 1, 'the longest drain');
  },

  async 'callbacks, ticks and microtasks are counted'(t, node) {
    const { report } = await profile(t, node, {
      'app.cjs': `let left = 1000;
        (function next() {
          process.nextTick(() => {});
          process.nextTick(() => {});
          for (let i = 0; i < 3; i++) queueMicrotask(() => {});
          if (--left) (left % 10 ? setImmediate : setTimeout)(next);
        })();`,
    });
    const [loop] = report.loops;
    near(loop.callbacks, 1000, 10, 'callbacks');
    near(loop.ticks, 2000, 10, 'ticks');
    near(loop.microtasks, 3000, 10, 'microtasks');
  },
};

for (const [version, node] of nodes()) {
  describe(`blame on ${version}`, { concurrency: 2 }, () => {
    for (const [name, body] of Object.entries(cases)) it(name, (t) => body(t, node));
  });
}

describe('the process tree', { concurrency: 2 }, () => {
  const slow = `setTimeout(function handle() { ${burn(120)} }, 20);`;
  const blamed = (report) => faults(report).filter(({ culprit }) => culprit?.function === 'handle');

  it('has a series for each process of a cluster', async (t) => {
    const { report } = await profile(t, process.execPath, {
      'app.cjs': `const cluster = require('node:cluster');
        if (cluster.isPrimary) { cluster.fork(); cluster.fork(); }
        else { ${slow} setTimeout(() => process.disconnect(), 50); }`,
    });
    assert.equal(new Set(report.loops.map(({ pid }) => pid)).size, 3);
    assert.ok(blamed(report).every(({ loop }) => loop > 1), 'the primary is not loop 1');
    assert.equal(blamed(report).reduce((sum, { count }) => sum + count, 0), 2);
  });

  it('is followed through npm start and a shell', async (t) => {
    const cwd = path.dirname(write(scratch(t), 'app.cjs', slow));
    write(cwd, 'package.json', JSON.stringify({ scripts: { start: 'true && node app.cjs' } }));
    const { report } = await recordAsync(t, ['npm', 'start', '--offline', '--no-update-notifier'], { cwd });
    assert.equal(blamed(report).length, 1);
  });

  it('includes a child that outlives its parent', async (t) => {
    const { report } = await profile(t, process.execPath, {
      'app.cjs': `require('node:child_process').spawn(process.execPath, ['child.cjs'], { detached: true, stdio: 'ignore' }).unref();`,
      'child.cjs': `setTimeout(() => { ${slow} }, 500);`,
    });
    assert.equal(blamed(report).length, 1);
  });

  it('blames no code in a process that is starved of the CPU', async (t) => {
    const { report } = await profile(t, 'taskset', {
      'app.cjs': `const { spawn } = require('node:child_process');
        const hogs = [1, 2, 3].map(() => spawn('timeout', ['5', 'sh', '-c', 'while :; do :; done']));
        require('node:os').setPriority(19);
        const end = Date.now() + 1500;
        (function work() { ${burn(1)} if (Date.now() < end) setImmediate(work); else hogs.forEach((hog) => hog.kill()); })();`,
    }, { args: ['-c', '0', process.execPath] });
    assert.deepEqual(faults(report), []);
    assert.ok(report.findings.some(({ kind }) => kind === 'suspended'));
  });

  it('has a profile of a program without stalls at --sample-hz', async (t) => {
    const { report, db } = await profile(t, process.execPath, {
      'app.cjs': `function major() { ${burn(3)} }
        function minor() { ${burn(1)} }
        let left = 200;
        (function turn() { major(); if (--left) setTimeout(() => { minor(); setImmediate(turn); }); })();`,
    }, { flags: ['--sample-hz', '500'] });
    assert.deepEqual(faults(report), []);
    const folded = loopscope(['export', '--db', db, '--format', 'folded']).stdout.split('\n');
    const weight = (name) => folded.filter((line) => line.includes(name)).reduce((sum, line) => sum + Number(line.split(' ').pop()), 0);
    const { check, timers } = report.loops[0].phases;
    near(weight('major') / (weight('major') + weight('minor')), check.total_ms / (check.total_ms + timers.total_ms), 0.15, 'the share');
  });
});
