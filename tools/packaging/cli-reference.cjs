'use strict';
// Writes the commands' part of docs/cli.md from --help: cli-reference.cjs PROGRAM FILE.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');

const MARK = '<!-- `make cli-reference` writes the rest from --help. -->';

/** Joins wrapped lines, and escapes what Markdown would take for markup outside `code`. */
function inline(text) {
  return text.trim().replace(/\s*\n\s*/g, ' ').replace(/`[^`]*`|[<*|\\]/g, (it) => (it.length > 1 ? it : `\\${it}`));
}

const wrap = (text) => text.replace(/(.{1,120})(?: |$)/g, '$1\n').trimEnd();

/** The entries of a two-column list, as [term, text]. */
function entries(block) {
  return block.split(/\n(?= {2}\S)/).slice(1).map((entry) => entry.trim().match(/^(.*?)\s{2,}(.*)$/s).slice(1));
}

/** What --help says: `commands` for the program itself, the other fields for a command. */
function help(program, ...command) {
  const [usage, ...blocks] = execFileSync(program, [...command, '--help'], { encoding: 'utf8' }).trim().split('\n\n');
  const titled = (title) => blocks.find((block) => block.startsWith(`${title}:\n`)) ?? '';
  return {
    usage: usage.replace('Usage: ', ''),
    paragraphs: blocks.slice(0, blocks.indexOf(titled('Options'))),
    commands: entries(titled('Commands')),
    options: entries(titled('Options')),
    examples: titled('Examples').split('\n').slice(1).map((line) => line.trim()),
  };
}

function table(heading, rows) {
  return [heading, '|---|---|', ...rows.map(([term, text]) => `| ${term} | ${inline(text)} |`)].join('\n');
}

function section(program, name) {
  const { usage, paragraphs, options, examples } = help(program, name);
  return [
    `## loopscope ${name}`,
    `\`\`\`\n${usage}\n\`\`\``,
    ...paragraphs.map((paragraph) => wrap(inline(paragraph))),
    table('| Option | Meaning |', options.map(([term, text]) => [`\`${term}\``, text])),
    ['```sh', ...examples, '```'].join('\n'),
  ];
}

/** `page` with everything after the mark written afresh. */
function refresh(program, page) {
  const { commands } = help(program);
  const blocks = [
    page.slice(0, page.indexOf(MARK)) + MARK,
    '## Commands',
    table('| Command | Job |', commands.map(([name, summary]) => [`[\`${name}\`](#loopscope-${name})`, summary])),
    ...commands.flatMap(([name]) => section(program, name)),
  ];
  return `${blocks.join('\n\n')}\n`;
}

if (require.main === module) {
  const [program, file] = process.argv.slice(2);
  fs.writeFileSync(file, refresh(program, fs.readFileSync(file, 'utf8')));
}

module.exports = { help, refresh };
