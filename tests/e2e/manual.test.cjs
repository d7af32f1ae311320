'use strict';
// docs/cli.md, the man pages and the completions, against --help.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { help, refresh } = require('../../tools/packaging/cli-reference.cjs');
const { root, build, bin, loopscope, record, run, scratch, start, until, write } = require('../support.cjs');

const read = (file) => fs.readFileSync(path.join(root, file), 'utf8');
const completions = path.join(build, 'tools/packaging/completion');
const commands = help(bin).commands.map(([name, summary]) => ({ name, summary, ...help(bin, name) }));
const flagsOf = ({ options }) => options.flatMap(([term]) => term.match(/(?<!\S)-[a-z-]+/g));
const squeeze = (text) => text.replace(/`/g, '').replace(/\s+/g, ' ');

function manPage(name) {
  const page = path.join(build, 'docs/man', name);
  const env = { MANWIDTH: '2000', LC_ALL: 'C' };
  const { status, stdout, stderr } = run('man', ['--warnings', '--local-file', page], { env });
  assert.deepEqual([status, stderr], [0, '']);
  return squeeze(stdout);
}

/** What bash offers for the last of the words, which are split as readline splits them. */
function bashOffers(...words) {
  const script = `. "$0"; compopt() { echo "<$2>"; }
    COMP_WORDS=(loopscope "$@") COMP_CWORD=$#; _loopscope; echo "\${COMPREPLY[*]}"`;
  const { stdout, stderr } = run('bash', ['-c', script, path.join(completions, 'loopscope'), ...words]);
  assert.equal(stderr, '');
  return stdout.split(/\s+/).filter(Boolean);
}

test('docs/cli.md is what --help says', () => {
  const page = read('docs/cli.md');
  assert.ok(commands.length > 10);
  assert.ok(refresh(bin, page) === page, 'docs/cli.md is out of date: run `tools/build cli-reference`');
});

test('docs/cli.md lists the variables that the probes read', () => {
  const page = read('docs/cli.md');
  const variables = read('src/core/spool.h').match(/(?<=")LOOPSCOPE_\w+/g);
  assert.deepEqual(variables.filter((name) => !page.includes(`| \`${name}\``)), []);
});

test("each command's man page says all that --help does, with an example", () => {
  const overview = manPage('loopscope.1');
  for (const { name, summary, usage, paragraphs, options, examples } of commands) {
    assert.ok(overview.includes(`loopscope-${name}(1) ${summary}`), name);
    assert.ok(examples.length > 0, name);
    const page = manPage(`loopscope-${name}.1`);
    const texts = [usage, ...paragraphs.slice(1), ...options.map((option) => option.join(' ')), ...examples];
    assert.deepEqual(texts.map(squeeze).filter((text) => !page.includes(text)), []);
  }
});

test("the library's man page names each function of its header, and no other", () => {
  const named = (text, pattern) => [...new Set(text.match(pattern))].sort();
  assert.deepEqual(
    named(manPage('libloopscope.3').match(/FUNCTIONS.*RETURN VALUE/)[0], /loopscope_\w+/g),
    named(read('src/loop/loopscope.h'), /(?<=^LS_API .*)loopscope_\w+(?=\()/gm),
  );
});

test('bash completes every command and option', () => {
  assert.deepEqual(bashOffers(''), commands.map(({ name }) => name));
  for (const command of commands) assert.deepEqual(bashOffers(command.name, '-'), flagsOf(command));
});

test('bash completes values, files and the program to record', () => {
  assert.deepEqual(bashOffers('hist', '--since', '10', ':', '00', '--json', 'mic'), ['microtask']);
  assert.deepEqual(bashOffers('export', '-f', 'p'), ['pprof']);
  assert.deepEqual(bashOffers('export', '--format', '=', 'p'), ['pprof']);
  assert.deepEqual(bashOffers('report', '--db', ''), ['<default>']);
  assert.deepEqual(bashOffers('run', '--threshold', ''), []);
  assert.ok(bashOffers('run', '--threshold', '5ms', 'mkfif').includes('mkfifo'));
  assert.ok(bashOffers('stress', 'tick', '--into', '--', 'mkfif').includes('mkfifo'));
  assert.deepEqual(bashOffers('run', '--', 'node', '--tr'), ['<default>']);
});

test('the values that are completed are those that the program lists when it refuses one', (t) => {
  const { db } = record(t, [process.execPath, '-e', '']);
  const lines = read('tools/packaging/completion/values.txt').split('\n').filter((line) => /^\w.*[a-z]$/.test(line));
  const idle = start(t, process.execPath, ['-e', 'process.stdin.resume()']);
  const context = { stress: ['tick'], '--metric': ['-f', 'hgrm'], '--phase': ['-f', 'folded'] };
  for (const [command, option, ...words] of lines.map((line) => line.split(' '))) {
    const before = context[command === 'export' ? option : command] ?? [];
    const args = option === 'operand' ? ['?'] : [...before, option, '?'];
    const { stderr } = loopscope(option === '--without' ? [command, ...args, '--', command === 'attach' ? String(idle.pid) : 'true'] : [command, '--db', db, ...args], { cwd: scratch(t) });
    const listed = stderr.replace(/\(see .*/, '').match(/(?:[\w-]+(?:, | or ))+[\w-]+/)?.[0].split(/, | or /);
    assert.deepEqual(words.sort(), listed?.sort(), `${command} ${option}: ${stderr}`);
  }
});

test('zsh completes commands, options, values, files and the program to record', async (t) => {
  const home = scratch(t);
  write(home, 'recorded.db', '');
  write(home, '.zshrc', `PS1='> '; fpath=('${completions}' $fpath); autoload -U compinit; compinit -u -D`);
  const socket = path.join(home, 'tmux');
  const tmux = (...args) => run('tmux', ['-S', socket, '-f', '/dev/null', ...args], { env: { ZDOTDIR: home } });
  tmux('new-session', '-d', '-x', '200', '-y', '60', '-c', home, 'zsh', '-d');

  async function shows(typed, expected) {
    tmux('send-keys', 'C-u', 'C-l');
    await until('a prompt', () => tmux('capture-pane', '-p').stdout.trim() === '>');
    tmux('send-keys', `loopscope ${typed}`, 'Tab');
    await until(`${expected} after "${typed}"`, () => {
      const words = tmux('capture-pane', '-p').stdout.split(/\s+/);
      return expected.every((word) => words.includes(word));
    });
  }
  try {
    await shows('', commands.map(({ name }) => name));
    for (const command of commands) await shows(`${command.name} -`, flagsOf(command));
    await shows('hist --json mic', ['microtask']);
    await shows('export -f pp', ['pprof']);
    await shows('report --db rec', ['recorded.db']);
    await shows('run --trace mkfif', ['mkfifo']);
    await shows('run cat rec', ['recorded.db']);
    await shows('run -- cat rec', ['recorded.db']);
  } finally {
    tmux('kill-server');
  }
});
