'use strict';
// `top` and colour, in a real terminal.
const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { bin, loopscope, record, run, scratch, start, until, write } = require('../support.cjs');

/** Runs a shell command in a tmux server of its own. `screen` gives what it shows. */
function terminal(t, command, env = {}) {
  const socket = path.join(scratch(t), 'tmux');
  const tmux = (...args) => run('tmux', ['-u', '-S', socket, '-f', '/dev/null', ...args], { env: { NO_COLOR: '', ...env } });
  // It ends by itself, since its socket goes with the scratch folder.
  assert.equal(tmux('new-session', '-d', '-x', '80', '-y', '40', `${command}; echo "status $?"; sleep 5`).status, 0);
  const screen = (...flags) => tmux('capture-pane', '-p', ...flags).stdout;
  const shows = (pattern) => until(`${pattern} on the screen`, () => pattern.test(screen()));
  return { tmux, screen, shows };
}

test('top shows the culprit of a stall in progress, and quits on q', async (t) => {
  const folder = scratch(t);
  const db = path.join(folder, 'live.db');
  const go = path.join(folder, 'go');
  const program = write(folder, 'hangs.cjs', `
function waitForLock() { for (;;); }
setInterval(() => require('node:fs').existsSync(${JSON.stringify(go)}) && waitForLock(), 10);
`);
  const recording = start(t, bin, ['run', '--quiet', '--db', db, '--duration', '30s', '--', process.execPath, program]);
  await until('a loop', () => loopscope(['list', '--db', db]).stdout.includes('Loops of run'));

  const { tmux, screen, shows } = terminal(t, `timeout --foreground 40 '${bin}' top --db '${db}' --interval 100ms`);
  await shows(/hangs\.cjs +\d+ +(<1|\d+)% /);
  write(folder, 'go', '');
  await shows(/now: >.* blocked-callback +timers +waitForLock hangs\.cjs:2/);
  await shows(/ttt/);

  tmux('resize-window', '-x', '30', '-y', '6');
  tmux('send-keys', 'Down', 'Up', 'Space');
  tmux('resize-window', '-x', '120', '-y', '30');
  await shows(/paused/);
  tmux('send-keys', 'Space');
  recording.kill('SIGTERM');
  await shows(/ended .* ago/);
  assert.doesNotMatch(screen(), /now: /);
  tmux('send-keys', 'q');
  await shows(/status 0/);
  tmux('kill-server');
});

test('a report has colour on a terminal, unless NO_COLOR is set', async (t) => {
  const { db } = record(t, [process.execPath, '-e', 'setTimeout(() => {}, 20)']);
  for (const NO_COLOR of ['', '1']) {
    const { tmux, screen, shows } = terminal(t, `'${bin}' report --db '${db}'`, { NO_COLOR });
    await shows(/status 0/);
    assert.equal(screen('-e').includes('\x1b['), NO_COLOR === '');
    tmux('kill-server');
  }
});
