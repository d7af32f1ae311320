'use strict';
// Loads the probe into a Node process, before its entry script: node --require loopscope/register.
// In NODE_OPTIONS this file reaches every child, whatever its version, so it keeps to syntax that
// Node 10 can parse, never throws and never prints.

const OLDEST_NODE = 18;

/**
 * Tells the collector why this process is not recorded.
 * @param {string} reason
 */
function leaveNote(reason) {
  const spool = process.env.LOOPSCOPE_SPOOL;
  if (!spool) return;
  try {
    const fs = require('fs');
    const name = `${spool}/${process.pid}-${process.hrtime()[1]}`;
    const program = require('path').basename(process.execPath);
    fs.writeFileSync(`${name}.tmp`, `${process.pid}\n${program}\n${reason.split('\n')[0]}\n`, { flag: 'wx', mode: 0o440 });
    fs.renameSync(`${name}.tmp`, `${name}.note`);
  } catch {
    // There is nowhere else to say it.
  }
}

/** @returns {string | undefined} Why the probe cannot work in this runtime, if it cannot. */
function obstacle() {
  const { versions } = process;
  const other = ['electron', 'bun', 'deno', 'nw'].find((name) => versions[name]);
  if (other) return `it is ${other}, not Node`;
  if (parseInt(versions.node, 10) < OLDEST_NODE) return `Node ${versions.node} is older than ${OLDEST_NODE}`;
  return undefined;
}

try {
  delete require.cache[__filename];
  const reason = obstacle();
  if (reason) leaveNote(reason);
  else process.dlopen({ exports: {} }, `${__dirname}/probe.node`);
} catch (error) {
  leaveNote(`the probe could not be loaded: ${/** @type {Error} */ (error).message}`);
}
