'use strict';
// Runs the examples of the README and the manual, and follows their links. A page's examples run in
// order, in a folder that has the programs and recordings which they name.
// library.test.cjs builds and runs the C program.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');

const { bin, loopscope, root, run, scratch, start, write } = require('../support.cjs');
const { BLOCK, sql } = require('./recording.cjs');
const { TOKEN } = require('./serving.cjs');

/** The commands that are run. */
const HERE = /^(loopscope|sqlite3|curl|cat|\(umask) /;
/** The commands that are not. An example that is in neither list fails the test. */
const ELSEWHERE = [
  /^(sudo |cd \/usr\/|docker )/, // They change the host.
  /^(tools\/|autoreconf |node --test )/, // They build, or run these tests.
  /^(npm install|npx loopscope|node --require loopscope\/)/, // tests/packages runs them.
  /^cc |\.\/first$/, // library.test.cjs runs them.
  /^loopscope .* -- (pm2|npx next)/, // They need the packages of tests/tools.
  /^go tool /, // Go is not a dependency.
];
/** These need a terminal or many seconds, and have tests of their own. Only their options are checked. */
const OPTIONS_ONLY = /^loopscope (top|stress(?=.* --(sweep|into|policy all)))/;

const PRELUDE = `set -euo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
curl() { command curl --fail --show-error --noproxy '*' "$@"; }
stop_server() { if [[ -v server ]]; then kill "$server"; wait "$server"; unset server; fi; }
trap stop_server EXIT
start_server() {
  stop_server
  : > server.log
  "$@" > /dev/null 2> server.log &
  server=$!
  until grep -q 'listening on' server.log; do kill -0 "$server" || { cat server.log >&2; exit 1; }; sleep 0.02; done
}`;
const PROGRAM = `${BLOCK}\nfor (const at of [0, 70, 140]) setTimeout(() => block(55), at);\n`;

const read = (page) => fs.readFileSync(path.join(root, page), 'utf8');
const manual = fs.readdirSync(path.join(root, 'docs')).filter((name) => name.endsWith('.md'));
const pages = ['README.md', 'CHANGELOG.md', ...manual.map((name) => `docs/${name}`)];
const FENCE = /^```(\w*)\n(.*?)^```$/gms;
const blocks = (page, language) =>
  [...read(page).matchAll(FENCE)].filter((match) => match[1] === language).map((match) => match[2]);
const prose = (page) => read(page).replace(FENCE, '');

/** Each line or here-document of a page's `sh` blocks, and each line after a prompt in its transcripts. */
function commandsOf(page) {
  return [...read(page).matchAll(FENCE)]
    .flatMap(([, language, text]) => {
      if (language === 'sh') return text.match(/^.*<<'END'\n[^]*?^END$|^[^#\n].*/gm);
      return language === '' ? (text.match(/(?<=^\$ ).*/gm) ?? []) : [];
    })
    .filter((command) => !ELSEWHERE.some((pattern) => pattern.test(command)));
}

/** Keeps a command inside its folder, on a loopback port of its own, and to a process that the test has started. */
function adapt(command, port, pid) {
  assert.match(command, HERE, 'say in this file whether the example can run here');
  let line = command.replace(/ +# .*/, '').replace(/\/(var\/lib\/loopscope|etc\/loopscope|tmp)\//g, './');
  if (/^loopscope (serve|daemon)/.test(line)) {
    line = `start_server ${line.replace(/ &$/, '')}${line.includes('--listen') ? '' : ' --listen 7878'}`;
  }
  if (/^loopscope (dump|attach)/.test(line)) {
    assert.match(line, / 4242$/);
    line = line.replace(/ --duration \S+/, '').replace(/^loopscope attach/, '$& --duration 50ms').replace('9464', port).replace(/4242$/, pid);
  }
  line = line.replace('0.0.0.0', '127.0.0.1').replaceAll('7878', port).replace(OPTIONS_ONLY, '$& --help');
  // The programs here stall, so a budget may be exceeded, which is status 1.
  return line.startsWith('loopscope check') ? `${line} || [ $? = 1 ]` : line;
}

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A project with four runs of the service `api`, and twelve stalls. */
function makeProject(t) {
  const folder = scratch(t);
  for (const name of ['server.js', 'app.js', 'test/load.js']) write(folder, name, PROGRAM);
  write(folder, 'package.json', JSON.stringify({ scripts: { test: 'node test/load.js' } }));
  write(folder, 'budgets.txt', 'stalls < 1\n');
  write(folder, 'token', TOKEN);
  const record = ['run', '--db', 'loopscope.db', '--quiet', '--service', 'api', '--threshold', '10ms', '--'];
  for (let i = 0; i < 4; i++) {
    assert.equal(loopscope([...record, process.execPath, 'server.js'], { cwd: folder }).status, 0);
  }
  for (const name of ['main.db', 'branch.db', 'ci.db']) {
    fs.copyFileSync(path.join(folder, 'loopscope.db'), path.join(folder, name));
  }
  return folder;
}

async function runCommands(t, project, commands) {
  const cwd = scratch(t);
  fs.cpSync(project, cwd, { recursive: true });
  const port = await freePort();
  const env = {
    PATH: [path.dirname(bin), path.dirname(process.execPath), process.env.PATH].join(':'),
    LOOPSCOPE_DB: '',
    LOOPSCOPE_SPOOL: path.join(cwd, 'spool'),
    npm_config_update_notifier: 'false',
  };
  const needsProcess = commands.some((command) => command.includes(' 4242'));
  const pid = needsProcess && start(t, process.execPath, ['-e', 'process.stdin.resume()']).pid;
  const script = [PRELUDE, ...commands.map((command) => adapt(command, port, pid))].join('\n');
  // SIGTERM lets the script stop its server.
  const { status, stderr } = await start(t, 'bash', ['-c', script], { cwd, env, killSignal: 'SIGTERM' }).exited;
  assert.equal(status, 0, stderr);
}

test('the examples run', { concurrency: 3 }, async (t) => {
  const project = makeProject(t);
  const withCommands = pages.filter((page) => commandsOf(page).length > 0);
  assert.ok(withCommands.length >= 10);
  await Promise.all(withCommands.map((page) => t.test(page, (t) => runCommands(t, project, commandsOf(page)))));

  await t.test('each query gives rows', () => {
    const queries = pages.flatMap((page) => blocks(page, 'sql'));
    assert.ok(queries.length >= 3);
    for (const query of queries) assert.ok(sql(path.join(project, 'loopscope.db'), query).length > 0, query);
  });
});

test('the example of yielding lets a timer fire', () => {
  const check = `const store = async () => {};
    let fired = false;
    setTimeout(() => (fired = true), 10);
    importRows((function* () { while (!fired) yield; })()).then(() => console.log('done'));`;
  const [example] = blocks('docs/findings.md', 'js');
  assert.equal(run(process.execPath, ['-'], { input: `{${example}${check}}`, timeout: 10000 }).stdout, 'done\n');
});

test('each option that the text gives a command is one that it has', () => {
  for (const page of pages) {
    for (const [, command, rest] of prose(page).matchAll(/`loopscope ([a-z]+)([^`]*)`/g)) {
      const { status, stdout } = loopscope([command, '--help']);
      assert.equal(status, 0, `${page}: loopscope ${command}`);
      for (const option of rest.split(/\s--\s/)[0].match(/--[a-z-]+/g) ?? []) {
        assert.match(stdout, new RegExp(`^  (-., )?${option}\\s`, 'm'), `${page}: loopscope ${command} ${option}`);
      }
    }
  }
});

test('relative links lead to a file and a heading, and the README leads to every page', () => {
  const anchorOf = (heading) => heading.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-');
  const anchors = (page) => prose(page).match(/(?<=^#+ ).*/gm).map(anchorOf);
  const broken = [];
  for (const page of pages) {
    for (const [, file, anchor] of prose(page).matchAll(/\]\((?!\w+:)([^)#]*)#?([^)]*)\)/g)) {
      const target = file ? path.join(path.dirname(page), file) : page;
      const found = fs.existsSync(path.join(root, target)) && (!anchor || anchors(target).includes(anchor));
      if (!found) broken.push(`${page}: ${target}#${anchor}`);
    }
  }
  assert.deepEqual(broken, []);
  assert.deepEqual(manual.filter((name) => !read('README.md').includes(`(docs/${name})`)), []);
});
