'use strict';
// The tools, one row each. The slowest is first, so that it does not run alone at the end.
//
//   project   The folder in projects/ that it runs in a copy of.
//   args      Node's arguments.
//   makes     A file that a good run leaves, or `prints`, a pattern in its stdout. Without that, two
//             runs that did nothing would match.
//   slow      A run takes several seconds, so it gets fewer.
//   env       Added to its environment.
//   spawns    It runs JavaScript in workers or children, so one of those must be recorded too.
//   timings   What differs between any two runs in its stdout and stderr.
//   unordered Its workers print as they finish, so the order of lines does not count.
//   volatile  Files whose contents differ between any two runs. Only their names are compared.
const path = require('node:path');

const installed = (file) => path.join(__dirname, 'node_modules', file);
const DURATION = /\d+(\.\d+)? ?m?s\b/g;

module.exports = [
  {
    name: 'next', project: 'next', args: [installed('next/dist/bin/next'), 'build'],
    // Next.js asks the registry for what it finds missing from a lockfile, unless told not to.
    env: { NODE_OPTIONS: '--require ./agent.cjs', NEXT_IGNORE_INCORRECT_LOCKFILE: '1' },
    makes: 'out/index.html', slow: true, spawns: true,
    // A slow page has its time in the table of routes, in place of some of the padding.
    timings: / in [\d.]+m?s| \(\d+ ms\) *| {2,}/g,
    // Its own records hold times, random keys and pages in no fixed order. The site is in out/.
    volatile: /^\.next\/(trace|.*\.json)$/,
  },
  {
    name: 'vite', project: 'page', args: [installed('vite/bin/vite.js'), 'build'],
    makes: 'dist/index.html', timings: DURATION,
  },
  { name: 'webpack', project: 'library', args: ['bundle.cjs', 'webpack'], makes: 'dist/main.js' },
  { name: 'rspack', project: 'library', args: ['bundle.cjs', '@rspack/core'], makes: 'dist/main.js' },
  {
    name: 'rollup', project: 'page',
    args: [installed('rollup/dist/bin/rollup'), installed('lodash-es/array.js'), '--file=dist/array.js'],
    makes: 'dist/array.js', timings: DURATION,
  },
  { name: 'esbuild', project: 'library', args: ['esbuild.mjs'], makes: 'dist/main.js' },
  {
    name: 'jest', project: 'suite', args: [installed('jest/bin/jest.js'), '--maxWorkers=2'],
    makes: 'key.txt', spawns: true, timings: / \([\d.]+ m?s\)|Time: .*/g, unordered: true,
  },
  {
    name: 'vitest', project: 'suite',
    args: [installed('vitest/vitest.mjs'), 'run', '--globals', '--pool=threads', '--no-cache', '--reporter=tap-flat'],
    makes: 'key.txt', spawns: true, timings: /(?<=ok )\d+|time=.*/g, unordered: true,
  },
  {
    name: 'mocha', project: 'suite',
    args: [installed('mocha/bin/mocha.js'), '--parallel', '--jobs=2', '--timeout=0', '*.spec.cjs'],
    makes: 'key.txt', spawns: true, timings: / \(\d+m?s\)/g, unordered: true,
  },
  {
    name: 'node-test', project: 'suite',
    args: ['--test', '--experimental-test-coverage', '--test-reporter=tap', 'key.spec.cjs', 'pack.spec.cjs'],
    prints: /checks\.cjs +\| 100\.00/, spawns: true, timings: /duration_ms.*/g,
  },
  { name: 'tsc', project: 'typescript', args: [installed('typescript/bin/tsc')], makes: 'dist/orders.d.ts' },
  { name: 'swc', project: 'typescript', args: ['swc.mjs'], makes: 'dist/es5.js' },
  { name: 'sharp', project: 'addons', args: ['sharp.mjs'], makes: '200.webp' },
  { name: 'bcrypt', project: 'addons', args: ['bcrypt.mjs'], prints: /true/ },
  { name: 'argon2', project: 'addons', args: ['argon2.mjs'], prints: /true/ },
  { name: 'libsql', project: 'addons', args: ['libsql.mjs'], makes: 'orders.db' },
  { name: 'leveldb', project: 'addons', args: ['leveldb.mjs'], makes: 'orders.json' },
];
