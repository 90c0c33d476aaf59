import {
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, isRoot, TOP, test, writeFiles } from '../support/test.mjs';

/** An install whose bundle prints a word, with a temporary folder of its own. */
function install(sandbox) {
  const client = sandbox.client();
  const top = join(client.home, 'install');
  const folder = join(client.home, `mirror-code-${process.getuid()}`);
  cpSync(join(TOP, 'bin/mirror.cjs'), join(top, 'bin/mirror.cjs'));
  const build = (word) =>
    writeFiles(top, { 'dist/cli.cjs': `module.exports = { main() { console.log('${word}'); } };` });
  build('old');
  const start = async (env = { TMPDIR: client.home }) => {
    const { status, stdout, stderr } = await client.spawn(process.execPath, [join(top, 'bin/mirror.cjs'), 'run'], {
      env,
    }).done;
    expect([status, stderr]).toEqual([0, '']);
    return stdout.trim();
  };
  const files = () => readdirSync(folder).map((name) => join(folder, name));
  return { client, folder, build, start, files };
}

test('is written once, and then taken as it is', async ({ sandbox }) => {
  const { start, files } = install(sandbox);
  await start();
  const [file] = files();
  const written = statSync(file).mtimeMs;
  expect(await start()).toBe('old');
  expect([files(), statSync(file).mtimeMs]).toEqual([[file], written]);
});

test('is written anew ever more seldom', async ({ sandbox }) => {
  const { start, files } = install(sandbox);
  await start();
  const [file] = files();
  const isRenewedAfter = async (seconds) => {
    const then = Date.now() / 1000 - seconds;
    utimesSync(file, then, then);
    await start();
    return statSync(file).mtimeMs > (then + 1) * 1000;
  };
  expect([await isRenewedAfter(60), await isRenewedAfter(60), await isRenewedAfter(200)]).toEqual([true, false, true]);
});

test('gives way to a new build of the same length', async ({ sandbox }) => {
  const { start, build } = install(sandbox);
  await start();
  build('new');
  expect(await start()).toBe('new');
});

test.for([
  ['cut short', (content) => content.subarray(0, 100)],
  ['changed', (content) => Buffer.from(content.toString('latin1').replace('old', 'bad'), 'latin1')],
])('is replaced when it is %s', async ([, damage], { sandbox }) => {
  const { start, files } = install(sandbox);
  await start();
  const [file] = files();
  const damaged = damage(readFileSync(file));
  writeFileSync(file, damaged);
  expect(await start()).toBe('old');
  expect(readFileSync(file).equals(damaged)).toBe(false);
});

test.for([
  ['open to others', (folder) => chmodSync(folder, 0o777)],
  ["another user's", (folder) => chownSync(folder, 54321, 54321)],
])('stays out of a folder that is %s', async ([kind, spoil], { sandbox, need }) => {
  need(isRoot || kind === 'open to others', 'root, to give a folder away');
  const { start, folder, files } = install(sandbox);
  mkdirSync(folder, 0o700);
  spoil(folder);
  expect([await start(), files()]).toEqual(['old', []]);
});

test('removes its files after a week without use, but follows no link to a folder', async ({ sandbox }) => {
  const { client, start, folder } = install(sandbox);
  const plant = (path) => {
    mkdirSync(path, 0o700);
    writeFileSync(join(path, 'unused'), '');
    utimesSync(join(path, 'unused'), 1, 1);
    return join(path, 'unused');
  };
  const [ours, theirs] = [plant(folder), plant(join(client.home, 'theirs'))];
  mkdirSync(join(client.home, 'linked'));
  symlinkSync(join(client.home, 'theirs'), join(client.home, `linked/mirror-code-${process.getuid()}`));
  await start();
  await start({ TMPDIR: join(client.home, 'linked') });
  expect([ours, theirs].map(existsSync)).toEqual([false, true]);
});

test('is done without where nothing can be written', async ({ sandbox }) => {
  expect(await install(sandbox).start({ TMPDIR: '/dev/null/tmp' })).toBe('old');
});
