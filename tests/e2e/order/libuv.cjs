'use strict';
const fs = require('node:fs');
const path = require('node:path');

const { nodeVersion, scratch } = require('../../support.cjs');

/** The environment in which a program uses the libuv of a current Node, or undefined if there is none. */
function currentLibuv(t) {
  if (!nodeVersion(26)) return undefined;
  const folder = scratch(t);
  fs.symlinkSync(path.join(nodeVersion(26), '../../lib/libuv.so.1'), path.join(folder, 'libuv.so.1'));
  return { LD_LIBRARY_PATH: folder };
}

module.exports = { currentLibuv };
