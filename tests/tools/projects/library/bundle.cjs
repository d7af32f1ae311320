'use strict';
// Rspack has webpack's interface, so this drives either: node bundle.cjs PACKAGE
const bundler = require(process.argv[2]);

bundler({ mode: 'production', entry: './main.mjs', devtool: 'source-map' }, (error, stats) => {
  if (error) throw error;
  console.log(stats.toString('errors-warnings'));
  process.exitCode = stats.hasErrors() ? 1 : 0;
});
