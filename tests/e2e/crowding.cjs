'use strict';
// Ways to leave a program short of CPU. Each gives the words that start a command under it.
const fs = require('node:fs');
const path = require('node:path');

const { run, start, until } = require('../support.cjs');

const allowedCpus = () => run('taskset', ['-pc', String(process.pid)]).stdout.match(/: (.*)/)[1];

/** Starts busy processes on `cpus`, by default the first that is ours. */
function competitors(t, count, cpus = allowedCpus().match(/\d+/)[0]) {
  for (let i = 0; i < count; i++) start(t, 'taskset', ['-c', cpus, 'sh', '-c', 'while :; do :; done'], { timeout: 600000 });
  return ['taskset', '-c', cpus];
}

let groups = 0;

/** A CPU limit as a container has, in a control group under our own. Undefined where we may not make one. */
function cpuLimit(t, share) {
  const own = fs.readFileSync('/proc/self/cgroup', 'utf8');
  const first = own.match(/^\d+:(?:\w+,)*cpu(?:,\w+)*:(.*)/m);
  const parent = first ? path.join('/sys/fs/cgroup/cpu', first[1]) : path.join('/sys/fs/cgroup', own.match(/^0::(.*)/m)[1]);
  const group = path.join(parent, `loopscope-test-${process.pid}-${groups++}`);
  try {
    fs.mkdirSync(group);
    t.after(async () => {
      await until('the group to empty', () => fs.readFileSync(path.join(group, 'cgroup.procs')).length === 0);
      fs.rmdirSync(group);
    });
    fs.writeFileSync(path.join(group, first ? 'cpu.cfs_quota_us' : 'cpu.max'), String(share * 100000), { flag: 'r+' });
  } catch {
    return undefined;
  }
  return ['sh', '-c', 'echo $$ >"$0" && exec "$@"', path.join(group, 'cgroup.procs')];
}

module.exports = { allowedCpus, competitors, cpuLimit };
