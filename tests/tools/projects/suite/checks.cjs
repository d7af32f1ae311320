'use strict';
// The checks that every test runner is given. They wait on the thread pool and on timers.
const assert = require('node:assert/strict');
const { pbkdf2 } = require('node:crypto');
const { readFile, writeFile } = require('node:fs/promises');
const { setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');
const { gzip, gunzip } = require('node:zlib');

exports.derivesKey = async () => {
  const key = await promisify(pbkdf2)('secret', 'salt', 20000, 32, 'sha256');
  await sleep(5);
  await writeFile('key.txt', key.toString('hex'));
};

exports.packsFile = async () => {
  const text = 'one order\n'.repeat(50000);
  await writeFile('orders.gz', await promisify(gzip)(text));
  assert.equal(String(await promisify(gunzip)(await readFile('orders.gz'))), text);
};
