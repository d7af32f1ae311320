'use strict';
// What the tests of exports share.
const assert = require('node:assert/strict');
const zlib = require('node:zlib');
const { loopscope, run } = require('../support.cjs');

function exported(db, ...args) {
  const result = loopscope(['export', '--db', db, ...args], { encoding: 'buffer' });
  assert.equal(result.status, 0, String(result.stderr));
  return result.stdout;
}

/** protoc's text format as objects, in which every field is a list. */
function decodePprof(gzipped) {
  const args = ['--decode=Profile', '-I', __dirname, 'pprof.proto'];
  const { status, stdout, stderr } = run('protoc', args, { input: zlib.gunzipSync(gzipped) });
  assert.equal(status, 0, stderr);
  const open = [{}];
  for (const line of stdout.trim().split('\n')) {
    const [, field, value] = /^\s*(\w+|\})(?:: (.*)| \{)?$/.exec(line);
    assert.doesNotMatch(field, /^\d/, 'a field is not in the schema');
    if (field === '}') {
      open.pop();
      continue;
    }
    const item = value === undefined ? {} : value.startsWith('"') ? value.slice(1, -1) : Number(value);
    (open.at(-1)[field] ??= []).push(item);
    if (value === undefined) open.push(item);
  }
  return open[0];
}

module.exports = { exported, decodePprof };
