import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build, transform } from 'esbuild';
import { rollup } from 'rollup';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const common = { bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' };
/** A package that is not among the dependencies is bundled: one may ask for a newer Node than its code needs. */
const library = { ...common, format: 'esm', external: Object.keys(dependencies) };
const program = {
  ...common,
  // These load only when used, and ssh2 and the watcher have native parts.
  external: ['ssh2', 'zx', 'listr2', 'log-update', '@parcel/watcher'],
  // Only this form of yaml lets its unused parts be left out.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
};

/** Node reads through every file that it loads, so a run gets its code in three, each when it is needed. */
const STAGES = {
  main: 'src/cli/start.ts',
  request: 'src/cli/commands/run.ts',
  dispatch: 'src/cli/commands/run-dispatch.ts',
};

/** CommonJS is what Node loads soonest. esbuild splits only into modules, and into too many, so Rollup joins those. */
async function buildProgram() {
  const { outputFiles, metafile } = await build({
    ...program,
    entryPoints: [STAGES.main],
    format: 'esm',
    splitting: true,
    outdir: 'dist',
    write: false,
    metafile: true,
  });
  const pieceOf = (source) =>
    resolve(Object.keys(metafile.outputs).find((path) => metafile.outputs[path].entryPoint === source));
  const pieces = {
    name: 'pieces',
    resolveId: (id, importer) => (importer ? id.startsWith('./') && resolve('dist', id) : id),
    load: (id) => outputFiles.find(({ path }) => path === id).text,
    renderChunk: (code) =>
      transform(code, { minify: true, format: 'cjs', platform: 'node', target: 'node20' }).then(
        (result) => result.code,
      ),
  };
  const bundle = await rollup({ input: { cli: pieceOf(STAGES.main) }, plugins: [pieces], treeshake: false });
  await bundle.write({
    dir: 'dist',
    format: 'cjs',
    entryFileNames: '[name].cjs',
    chunkFileNames: 'cli/[name].cjs',
    dynamicImportInCjs: false,
    hoistTransitiveImports: false,
    manualChunks: Object.fromEntries(Object.entries(STAGES).map(([name, source]) => [name, [pieceOf(source)]])),
  });
}

async function writeSchemas() {
  await build({ ...library, entryPoints: ['src/config/json-schema.ts'], outfile: 'dist/schemas.mjs' });
  const { jsonSchemas } = await import(pathToFileURL('dist/schemas.mjs'));
  for (const [name, text] of Object.entries(jsonSchemas())) writeFileSync(`config/${name}`, text);
  rmSync('dist/schemas.mjs');
}

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  build({ ...library, entryPoints: ['src/index.ts'], splitting: true, outdir: 'dist' }),
  build({
    ...program,
    entryPoints: ['src/cli/start-quick.ts'],
    outfile: 'dist/quick.cjs',
    format: 'cjs',
    minify: true,
    define: { 'import.meta.url': 'bundleUrl' },
    banner: { js: '"use strict";const bundleUrl = require("node:url").pathToFileURL(__filename);' },
  }),
  buildProgram(),
]);
if (process.argv.includes('--schemas')) await writeSchemas();
execFileSync('node_modules/.bin/tsc', { stdio: 'inherit' });
