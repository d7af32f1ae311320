import { build } from 'esbuild';

await build({ entryPoints: ['main.mjs'], bundle: true, minify: true, splitting: true, format: 'esm', outdir: 'dist' });
