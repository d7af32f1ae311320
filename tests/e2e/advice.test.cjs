'use strict';
// The advice that real programs get, and the advice that their names and text must not bring on.
const assert = require('node:assert/strict');
const { describe, it } = require('node:test');

const { faults, nodes, recordAsync, scratch, write } = require('../support.cjs');

// Work is measured in CPU time, so that a busy machine makes it longer and not smaller. The clock is
// read only every `batch` times, since a busy machine tends to stop the thread, and so sample it, there.
const repeat = (statement, batch = 1) => `
  const spent = () => Object.values(process.cpuUsage()).reduce((user, system) => user + system);
  for (const until = spent() + 300000; spent() < until;)
    for (let i = 0; i < ${batch}; i++)
      ${statement};`;
const ARITHMETIC = repeat('globalThis.sum = Math.imul(globalThis.sum, 31) + i | 0', 1e7);

// The reader starts once the program has left a file to say that it is about to write, and is slow.
const SLOW_READER = ['sh', '-c',
  '"$@" | { for i in $(seq 400); do [ -e writing ] && break; sleep 0.05; done; sleep 0.7; cat > /dev/null; }', 'sh'];
const fillPipe = (call) => `require('node:fs').writeFileSync('writing', '');
  for (let i = 0; i < 200; i++) ${call}('x'.repeat(1000));`;

// `work` is the body of a timer's callback. `files` stand in for packages.
const cases = {
  'asynchronous zlib calls cost their set-up': {
    setup: `const zlib = require('node:zlib');`,
    work: `for (let i = 0; i < 3000; i++) zlib.deflate('message', () => {});`,
    culprit: 'work',
    says: /sets up each call/,
    never: /Sync/,
  },
  "zlib's Sync calls have another form": {
    setup: `const zlib = require('node:zlib'), data = require('node:crypto').randomBytes(1e6);`,
    work: repeat('zlib.gzipSync(data)', 3),
    says: /without Sync/,
  },
  'process.exit() waits for the thread pool': {
    setup: `const crypto = require('node:crypto');`,
    work: `crypto.pbkdf2('password', 'salt', 1e6, 64, 'sha512', () => {});
      process.exit();`,
    says: /process\.exit\(\) waits/,
  },
  'spawn() costs a fork': {
    setup: `const { spawn } = require('node:child_process'); globalThis.kept = Buffer.alloc(1e8, 1);`,
    work: `for (let i = 0, end = Date.now() + 400; i < 300 && Date.now() < end; i++)
      spawn('true', { stdio: 'ignore' });`,
    says: /forks this process/,
    never: /asynchronous|other end/,
  },
  'writeSync to a full pipe waits for its reader': {
    wrapper: SLOW_READER,
    setup: `const print = (text) => require('node:fs').writeSync(1, text);`,
    work: fillPipe('print'),
    says: /write to stdout, a pipe.*reader/,
    never: /file system|fs\/promises/,
  },
  'a logger that sleeps on a full pipe waits for its reader': {
    wrapper: SLOW_READER,
    files: {
      'node_modules/sonic-boom/index.js': `process.stdout._handle.setBlocking(false);
        exports.write = function write(text) {
          try {
            require('node:fs').writeSync(1, text);
          } catch {
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
            write(text);
          }
        };`,
    },
    setup: `const log = require('sonic-boom');`,
    work: fillPipe('log.write'),
    says: /reads the log/,
    never: /Atomics/,
  },
  'a formatter is built once': {
    setup: `const formatter = () => new Intl.DateTimeFormat('en', { timeZone: 'Europe/Oslo' });`,
    work: repeat('formatter().format(i)', 500),
    says: /DateTimeFormat.*once/,
    never: /worker/,
  },
  'a TLS context is built once': {
    setup: `const tls = require('node:tls');`,
    work: repeat('tls.createSecureContext({ ca: tls.rootCertificates })'),
    says: /TLS contexts/,
  },
  'leaked listeners need no jitter': {
    kind: 'callback-flood',
    setup: `const bus = new (require('node:events'))().setMaxListeners(0);
      for (let i = 0; i < 10000; i++) bus.on('tick', function onTick() { globalThis.seen = i; });`,
    work: `for (let i = 0; i < 3000; i++) setTimeout(() => bus.emit('tick'), 1);
      for (const end = Date.now() + 3; Date.now() < end;);`,
    says: /never removed/,
    never: /jitter/,
  },
  'a regular expression, which has no frames, is known by its line': {
    setup: 'const pattern = /^(a+)+$/;',
    work: repeat(`pattern.test('a'.repeat(22) + '!')`),
    says: /backtrack/,
  },
  "the application's names and an innocent call on the line mean nothing": {
    setup: `function escapeRegExpSync() { ${ARITHMETIC} }`,
    work: `escapeRegExpSync(JSON.parse('1'));`,
    says: /slices/,
    never: /backtrack|Sync|JSON/,
  },
  'time in a package is said to be there, whatever its names': {
    files: { 'node_modules/strings/index.js': `exports.run = function compileRegExpSync() { ${ARITHMETIC} };` },
    setup: `const strings = require('strings');`,
    work: `strings.run(JSON.parse('1'));`,
    says: /inside strings/,
    never: /backtrack|Sync|JSON|worker/,
  },
  'a call that a package makes is said to be its own': {
    files: { 'node_modules/git/index.js': `exports.head = () => require('node:child_process').execSync('sleep 0.3');` },
    setup: `const git = require('git'); require('node:child_process');`,
    work: 'git.head();',
    says: /until the child exits.*inside git/,
  },
};

for (const [version, node] of nodes('26')) {
  describe(`advice on ${version}`, () => {
    for (const [name, example] of Object.entries(cases)) {
      const { files = {}, wrapper = [], kind = 'blocked-callback', culprit, setup, work, says, never } = example;
      it(name, async (t) => {
        const cwd = scratch(t);
        for (const [file, text] of Object.entries(files)) write(cwd, file, text);
        const program = write(cwd, 'app.cjs', `${setup}\nsetTimeout(function work() {\n${work}\n}, 20);`);
        const { report, stderr } = await recordAsync(t, [...wrapper, node, program], { cwd });
        const finding = faults(report).find((found) => found.kind === kind && (!culprit || found.culprit?.function === culprit));
        assert.ok(finding, `no ${kind}: ${JSON.stringify(report.findings)} ${stderr}`);
        assert.match(finding.advice, says);
        if (never) assert.doesNotMatch(finding.advice, never);
      });
    }
  });
}
