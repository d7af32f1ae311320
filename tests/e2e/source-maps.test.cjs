'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const esbuild = require('esbuild');
const ts = require('typescript');
const { faults, json, loopscope, record, scratch, write } = require('../support.cjs');

const SOURCE = fs.readFileSync(path.join(__dirname, 'source-maps', 'ledger.ts'), 'utf8');
const DEPENDENCY = `function stall() { for (const end = Date.now() + 80; Date.now() < end;); return 1; }
function viaDependency() { stall(); }
module.exports = { stall, viaDependency };`;
const LINES = {
  declared: 5, resumed: 6, arrow: 7, field: 9, Ledger: 10, 'get size': 12, '#hidden': 13, helperOne: 15, helperTwo: 16,
};

function bundle(options) {
  return (entry, outfile) =>
    esbuild.buildSync({ entryPoints: [entry], outfile, bundle: true, minify: true, platform: 'node', ...options });
}

function compile(entry, outfile) {
  const compilerOptions = { target: 'es2022', module: 'commonjs', sourceMap: true, sourceRoot: path.dirname(entry) };
  const { outputText, sourceMapText } = ts.transpileModule(SOURCE, { fileName: entry, compilerOptions });
  write(path.dirname(outfile), path.basename(outfile), outputText);
  write(path.dirname(outfile), 'ledger.js.map', sourceMapText);
}

const BUILDS = {
  'a minified bundle with its map beside it': ['app.js', bundle({ sourcemap: 'external', charset: 'utf8' })],
  'a minified ES module with its map inline': ['app.mjs', bundle({ sourcemap: 'inline', format: 'esm' })],
  'the output of tsc': ['ledger.js', compile],
};

for (const [name, [output, build]] of Object.entries(BUILDS)) {
  test(`culprits have their original names and lines in ${name}`, (t) => {
    const folder = path.join(fs.realpathSync(scratch(t)), 'my app é');
    const entry = write(folder, 'src/ledger.ts', SOURCE);
    const dependency = write(folder, 'node_modules/dep/index.js', DEPENDENCY);
    build(entry, path.join(folder, 'dist', output));

    const findings = faults(record(t, [process.execPath, path.join(folder, 'dist', output)]).report);
    const culprits = findings.map(({ culprit }) => `${culprit?.function} ${culprit?.file}:${culprit?.line}`);
    for (const [name, line] of Object.entries(LINES)) {
      assert.ok(culprits.includes(`${name} ${entry}:${line}`), `${name} is not among:\n${culprits.join('\n')}`);
    }
    const frame = findings.flatMap(({ stack }) => stack).find((one) => one.function === 'viaDependency');
    assert.deepEqual([frame.file, frame.line], [dependency, 2]);
  });
}

const SPIN = 'for (const end = Date.now() + 300; Date.now() < end;);';
const SLOW = `setTimeout(function slow() {\n  ${SPIN}\n}, 10);\n`;
const NOT_THE_FILE = 'the file is not the one that ran';

const culpritOf = (report) => faults(report)[0].culprit;
const quoteOf = ({ file, line, source, no_source }) => [file, line, source, no_source];

/** Builds `text`, as app/page.js, into `out`/app/page.js, and lets `edit` change the map. */
function buildPage(folder, out, text, edit = () => {}) {
  const outfile = path.join(folder, out, 'app/page.js');
  const source = write(folder, 'app/page.js', text);
  bundle({ sourcemap: true, minify: false })(source, outfile);
  const map = JSON.parse(fs.readFileSync(`${outfile}.map`, 'utf8'));
  edit(map);
  fs.writeFileSync(`${outfile}.map`, JSON.stringify(map));
  return { source, outfile };
}

test('a line is quoted while its file has the text that ran, whatever its times', (t) => {
  const file = write(fs.realpathSync(scratch(t)), 'a.js', SLOW);
  const { db } = record(t, [process.execPath, file]);
  fs.writeFileSync(file, SLOW.replace('300', '999'));
  fs.utimesSync(file, 1000, 1000);
  assert.deepEqual(quoteOf(culpritOf(json(db, 'report'))), [file, 2, null, NOT_THE_FILE]);
  assert.ok(loopscope(['report', '--db', db]).stdout.includes(`(line not shown: ${NOT_THE_FILE})`));

  fs.writeFileSync(file, SLOW);
  assert.deepEqual(quoteOf(culpritOf(json(db, 'report'))), [file, 2, SPIN, null]);
});

test('a build deployed under a running program does not lend it its map', (t) => {
  const folder = fs.realpathSync(scratch(t));
  buildPage(folder, 'next', `// Another\n// build.\n${SLOW}console.log(1);\n`);
  const { outfile } = buildPage(folder, 'dist', SLOW);
  const main = write(folder, 'main.js', `require('./dist/app/page.js');
    require('child_process').execSync('cp -p next/app/* dist/app/', { cwd: __dirname });`);
  const { file, source, no_source } = culpritOf(record(t, [process.execPath, main]).report);
  assert.deepEqual([file, source, no_source], [outfile, null, NOT_THE_FILE]);
});

test('a build that the program puts in place before loading it is mapped', (t) => {
  const folder = fs.realpathSync(scratch(t));
  const { source } = buildPage(folder, 'next', `\n\n${SLOW}`);
  const main = write(folder, 'main.js', `require('child_process').execSync('cp -r next dist', { cwd: __dirname });
    require('./dist/app/page.js');`);
  const { file, line } = culpritOf(record(t, [process.execPath, main]).report);
  assert.deepEqual([file, line], [source, 4]);
});

test('a bundle whose path mirrors its source is not taken for it', (t) => {
  const { source, outfile } = buildPage(fs.realpathSync(scratch(t)), 'dist', `\n\n${SLOW}`, (map) => {
    map.sources = ['webpack://shop/./app/page.js'];
  });
  assert.deepEqual(quoteOf(culpritOf(record(t, [process.execPath, outfile]).report)), [source, 4, SPIN, null]);
});

test('a source on the ignore list is a dependency', (t) => {
  const folder = fs.realpathSync(scratch(t));
  const vendored = write(folder, 'vendor/spin.js', `export function spin() { ${SPIN} }`);
  const text = "import { spin } from '../vendor/spin.js';\nsetTimeout(function page() { spin(); }, 10);";
  const { source, outfile } = buildPage(folder, 'dist', text, (map) => {
    map.ignoreList = [map.sources.findIndex((name) => name.includes('vendor'))];
  });
  const [{ culprit, stack }] = faults(record(t, [process.execPath, outfile]).report);
  assert.deepEqual([culprit.function, culprit.file], ['page', source]);
  assert.equal(stack.find(({ file }) => file === vendored).role, 'dependency');
});
