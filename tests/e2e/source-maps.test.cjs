'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const esbuild = require('esbuild');
const ts = require('typescript');
const { faults, record, scratch, write } = require('../support.cjs');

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
