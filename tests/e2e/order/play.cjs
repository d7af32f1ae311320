'use strict';
// Plays schedules one after another on a real runtime, and gives the order in which each one's
// jobs ran. It runs in Node 10, and `play` alone also in a page.

function play(schedules, host, done) {
  const traces = [];

  function start(jobs) {
    const trace = [];
    const waiting = new Map();

    function forget(index) {
      waiting.delete(index);
      if (waiting.size > 0) return;
      traces.push(trace.join(' '));
      host.immediate(() => (traces.length < schedules.length ? start(schedules[traces.length]) : done(traces)));
    }

    function cancel(index) {
      const undo = waiting.get(index);
      if (!undo || index === 0) return;
      undo();
      waiting.delete(index);
    }

    function run(index) {
      const again = trace.includes(index);
      const repeats = jobs[index].kind === 'interval';
      trace.push(index);
      waiting.set(-1, null);
      if (again) cancel(index);
      else if (!repeats) waiting.delete(index);
      if (!again) jobs.forEach((job, child) => job.parent === index && queue(child));
      if (jobs[index].pause) host.block(jobs[index].pause);
      forget(-1);
    }

    function queue(index) {
      const { kind, value } = jobs[index];
      if (kind === 'cancel') cancel(value);
      else if (kind === 'entry') run(index);
      else waiting.set(index, host[kind](() => run(index), value));
    }

    queue(0);
  }

  // A way to queue a job returns the way to cancel it, if it has one.
  host.microtask = (job) => void (typeof queueMicrotask === 'function' ? queueMicrotask(job) : host.promise(job));
  host.promise = (job) => void Promise.resolve().then(job);
  host.timeout = (job, ms) => clearTimeout.bind(null, setTimeout(job, ms));
  host.interval = (job, ms) => clearInterval.bind(null, setInterval(job, ms));
  start(schedules[0]);
}

if (require.main === module) {
  const fs = require('fs');
  const cell = new Int32Array(new SharedArrayBuffer(4));
  const host = {
    tick: (job) => void process.nextTick(job),
    immediate: (job) => clearImmediate.bind(null, setImmediate(job)),
    io: (job) => void fs.access('/', job),
    block: (ms) => Atomics.wait(cell, 0, 0, ms),
  };
  play(JSON.parse(fs.readFileSync(process.argv[2], 'utf8')), host, (traces) => console.log(traces.join('\n')));
}

module.exports = { play };
