import { mkdir, writeFile } from 'node:fs/promises';
import swc from '@swc/core';

await mkdir('dist');
await Promise.all(['es5', 'es2015', 'es2017', 'es2020', 'es2022'].map(async (target) => {
  const { code } = await swc.transformFile('orders.ts', { jsc: { target, parser: { syntax: 'typescript' } } });
  await writeFile(`dist/${target}.js`, (await swc.minify(code, { module: true })).code);
}));
