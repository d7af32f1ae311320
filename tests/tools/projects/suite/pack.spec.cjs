'use strict';
const { it = require('node:test').it } = globalThis;

it('packs a file', require('./checks.cjs').packsFile);
