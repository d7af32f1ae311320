'use strict';
// gate.cjs SCRIPT: prints "ready" on stderr, and runs the script once its input has ended.
process.stdin.on('end', () => {
  process.argv.splice(1, 1);
  require('node:module').runMain(process.argv[1]);
}).resume();
console.error('ready');
