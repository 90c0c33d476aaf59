import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const common = { bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' };
/** A package that is not among the dependencies is bundled: one may ask for a newer Node than its code needs. */
const library = { ...common, format: 'esm', external: Object.keys(dependencies) };
/** CommonJS, since that is the form whose compiled code bin/mirror.cjs can keep. */
const program = {
  ...common,
  format: 'cjs',
  minify: true,
  // These load only when used, and ssh2 and the watcher have native parts.
  external: ['ssh2', 'zx', '@parcel/watcher'],
  // Only this form of yaml lets its unused parts be left out.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
  // Code that comes from V8's cache can require, but not import.
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': 'bundleUrl' },
  banner: { js: '"use strict";const bundleUrl = require("node:url").pathToFileURL(__filename);' },
};

async function writeSchemas() {
  await build({ ...library, entryPoints: ['src/config/json-schema.ts'], outfile: 'dist/schemas.mjs' });
  const { jsonSchemas } = await import(pathToFileURL('dist/schemas.mjs'));
  for (const [name, text] of Object.entries(jsonSchemas())) writeFileSync(`config/${name}`, text);
  rmSync('dist/schemas.mjs');
}

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  build({ ...library, entryPoints: ['src/index.ts'], splitting: true, outdir: 'dist' }),
  build({ ...program, entryPoints: ['src/cli/main.ts'], outfile: 'dist/cli.cjs' }),
  build({ ...program, entryPoints: ['src/cli/hook.ts'], outfile: 'dist/hook.cjs' }),
  build({ ...program, entryPoints: ['src/system/head-start.ts'], outfile: 'dist/head-start.cjs', banner: {} }),
]);
if (process.argv.includes('--schemas')) await writeSchemas();
execFileSync('node_modules/.bin/tsc', { stdio: 'inherit' });
