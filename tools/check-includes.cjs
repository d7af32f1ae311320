#!/usr/bin/env node
'use strict';
// Fails if a file in src includes from a folder that is not before its own in the flow of data, or if
// more than two modules include each other in a circle. A module is a .c and .h pair.
const fs = require('node:fs');
const path = require('node:path');

// What each folder may include, besides itself and core. A folder's entry holds for its subfolders.
const ALLOWED = {
  core: '',
  target: '',
  v8: 'target',
  'probe/host': 'target',
  'probe/spool': 'probe/host',
  'probe/ledger': 'target probe/host probe/spool',
  'probe/sampler': 'target probe/host probe/spool probe/ledger',
  'probe/uv': 'probe/host probe/spool probe/ledger',
  'probe/recorder': 'probe/host probe/spool probe/ledger probe/sampler probe/uv',
  'probe/node': 'target v8 probe/host probe/spool probe/sampler probe/uv probe/recorder',
  'probe/preload': 'probe/host probe/spool probe/sampler probe/uv probe/recorder probe/node',
  loop: 'probe/recorder',
  stress: 'loop',
  launch: '',
  symbols: 'target',
  store: '',
  attach: 'target v8 probe/host probe/spool probe/ledger probe/sampler probe/recorder probe/node launch symbols',
  collector: 'store symbols',
  query: 'store',
  analysis: 'store query',
  render: 'query analysis stress',
  export: 'store query analysis render',
  http: 'store query analysis render export',
  daemon: 'launch collector store analysis render http',
  session: 'launch attach symbols collector store analysis render http',
  cli: 'launch store query analysis render export http stress daemon session',
};

const src = path.join(__dirname, '..', 'src');
const isIn = (file, folder) => file.startsWith(`${folder}/`);
const moduleOf = (file) => file.slice(0, -2);
const problems = [];
const includes = new Map();

const filesIn = (folder) =>
  fs.readdirSync(path.join(src, folder), { withFileTypes: true }).flatMap((entry) => {
    const name = path.join(folder, entry.name);
    return entry.isDirectory() ? filesIn(name) : [name];
  });

for (const file of filesIn('.').filter((name) => /\.[ch]$/.test(name))) {
  const own = Object.keys(ALLOWED).find((folder) => isIn(file, folder));
  if (!own) problems.push(`src/${file} has no place in tools/check-includes.cjs`);
  const allowed = `core ${own} ${ALLOWED[own]}`.trim().split(' ');
  const used = includes.get(moduleOf(file)) ?? new Set();
  includes.set(moduleOf(file), used);
  for (const [, header] of fs.readFileSync(path.join(src, file), 'utf8').matchAll(/^#include "(.+\/.+\.h)"/gm)) {
    used.add(moduleOf(header));
    if (own && !allowed.some((folder) => isIn(header, folder))) problems.push(`src/${file} may not include ${header}`);
  }
}

function reachedFrom(start) {
  const reached = new Set([start]);
  for (const module of reached) includes.get(module)?.forEach((next) => reached.add(next));
  return reached;
}

const reach = new Map([...includes.keys()].map((module) => [module, reachedFrom(module)]));
for (const [module, reached] of reach) {
  const circle = [...reached].filter((other) => reach.get(other)?.has(module)).sort();
  if (circle.length > 2 && circle[0] === module) problems.push(`these include each other: ${circle.join(' ')}`);
}

problems.forEach((problem) => console.error(problem));
process.exitCode = problems.length ? 1 : 0;
