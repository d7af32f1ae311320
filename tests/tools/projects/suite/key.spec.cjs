'use strict';
const { it = require('node:test').it } = globalThis;

it('derives a key', require('./checks.cjs').derivesKey);
