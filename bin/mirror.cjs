#!/usr/bin/env node
const fs = require('node:fs');
const { join } = require('node:path');

const DIGEST_BYTES = 32;
const HEAD_BYTES = DIGEST_BYTES + 8;
const FIRST_TOP_UP_MS = 30_000;
const DAY_MS = 86_400_000;
const UNUSED_AFTER_MS = 7 * DAY_MS;

function digest(...parts) {
  return parts.reduce((hash, part) => hash.update(part), require('node:crypto').createHash('sha256')).digest();
}

/** Not in the install or the home folder, which may be read-only. Its files are run, so it must be this user's alone. */
function cacheFolder() {
  const folder = join(require('node:os').tmpdir(), `mirror-code-${process.getuid()}`);
  if (!fs.existsSync(folder)) fs.mkdirSync(folder, 0o700);
  const stats = fs.lstatSync(folder);
  return stats.isDirectory() && stats.uid === process.getuid() && (stats.mode & 0o077) === 0 ? folder : undefined;
}

/**
 * V8 checks neither the source's text nor its own data, so a file starts with a digest of both. Then comes the age, in
 * milliseconds, at which it is next topped up.
 */
function readCache(file, build) {
  const content = fs.readFileSync(file);
  if (!digest(build, content.subarray(DIGEST_BYTES)).equals(content.subarray(0, DIGEST_BYTES))) return undefined;
  return { servesMs: content.readDoubleBE(DIGEST_BYTES), data: content.subarray(HEAD_BYTES) };
}

/** It needs no lock and no rename: a file that is cut short, or that two write at once, fails its digest. */
function writeCache(file, build, servesMs, data) {
  const time = Buffer.alloc(HEAD_BYTES - DIGEST_BYTES);
  time.writeDoubleBE(servesMs);
  fs.writeFileSync(file, Buffer.concat([digest(build, time, data), time, data]), { mode: 0o600 });
  for (const name of fs.readdirSync(join(file, '..'))) {
    const other = join(file, '..', name);
    if (ageOf(other) > UNUSED_AFTER_MS) fs.unlinkSync(other);
  }
}

function ageOf(file) {
  return Date.now() - fs.lstatSync(file).mtimeMs;
}

/** The cache only saves time, so no trouble with it is worth a failure. */
function attempt(step) {
  try {
    return step();
  } catch {
    return undefined;
  }
}

/**
 * `require`, with V8's compiled code kept from one start to the next. Node has such a cache of its own only from 22.1 on.
 * It holds the functions that have run, so each command has its own, and adds what else it has come to run.
 * That takes 15 ms, so it is done ever more seldom.
 */
function requireCached(filename, folder, command) {
  const source = fs.readFileSync(filename);
  const build = digest(source).toString('hex');
  const name = digest([filename, process.version, process.arch, command].join('\0')).toString('hex', 0, 8);
  const file = folder && join(folder, name);
  const { data: cachedData, servesMs } = (file && attempt(() => readCache(file, build))) || {};
  const { Script } = require('node:vm');
  const script = new Script(`(function (require, module, __filename) {${source}\n})`, { filename, cachedData });
  const topUp = () => {
    if (!cachedData || script.cachedDataRejected) writeCache(file, build, FIRST_TOP_UP_MS, script.createCachedData());
    else if (ageOf(file) >= servesMs)
      writeCache(file, build, Math.min(4 * servesMs, DAY_MS), script.createCachedData());
  };
  if (file) process.on('exit', () => attempt(topUp));
  const bundle = {};
  script.runInThisContext()(require, bundle, filename);
  return { ...bundle.exports, cache: folder && { folder, build } };
}

const args = process.argv.slice(2);

if (args[0] === 'hook' && !args.includes('--help') && !args.includes('-h')) {
  // An agent waits for this on every prompt, so it has a small bundle of its own.
  require('../dist/hook.cjs').hook(args.slice(1)).then(process.exit);
} else {
  const folder = attempt(cacheFolder);
  // A shim calls `routed PROGRAM check` for commands that may then stay on this machine.
  const isRun = args[0] === 'routed' ? args[2] === 'run' : ['run', 'task'].includes(args[0]);
  const headStart =
    folder && isRun ? attempt(() => new (require('../dist/head-start.cjs').HeadStart)(folder)) : undefined;
  const { main, cache } = requireCached(join(__dirname, '../dist/cli.cjs'), folder, args[0]);
  main(args, cache, headStart);
}
