import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gated, openGate } from '../../support/plant.mjs';
import { expect, test, until, writeFiles } from '../../support/test.mjs';

const files = {
  '.gitignore': 'out\n*.o\nCMakeCache.txt',
  '.mirror.yaml': 'tasks: {sh: {run: [sh, -ec]}}',
  'src/a': '',
};
const LIST = "find . -name .git -prune -o ! -name '.rb-*' -print | LC_ALL=C sort";
const sh = (cwd, line) => spawnSync('sh', ['-ec', line], { cwd, encoding: 'utf8' });

// A step that begins with a dollar runs here. The others are tasks, and all run in a twin of the project too.
const story = (top) => [
  [`$ mkdir -p ${top}/a/b ${top}/c`, `rmdir ${top}/a/b`, `$ rmdir ${top}/c`, `mv ${top} moved`, 'git clean -qfdx'],
  [`mkdir -p ${top}/a`, `$ rm -r ${top}`, `mkdir ${top}`, `rmdir ${top}; echo 1 >${top}`],
  [`$ mkdir ${top}`, `mkdir ${top}/a; echo 1 >${top}/a/f`, `rm ${top}/a/f`, `$ rm -r ${top}`, `mkdir ${top}`],
];

test.for([
  ...story('out').map((steps, at) => [steps, ['dash', 'busybox', 'mac'][at]]),
  ...story('src/new').map((steps, at) => [steps, ['mac', 'bash', 'busybox'][at]]),
  [['rm src/a; mkdir -p src/a/d; touch src/a/f src/a/x.o', 'rm -r src; touch src', 'rm src; mkdir src'], 'dash'],
  [['rm -r src; ln -s . src', 'rm src; mkdir src; touch src/new', 'true'], 'mac'],
  [['mkdir obj; touch obj/a.o', 'rm obj/a.o', 'true'], 'dash'],
  [['touch src/a.o', 'mv src lib; ln -s lib src', 'rm src; cp -R lib src', 'true'], 'busybox'],
  [['rm src/a; mkdir src/a', 'rmdir src/a; touch src/a', 'true'], 'bash'],
  [['mkdir -p out/v out/c; touch out/v/f out/c/f', 'rm -r out/c; ln -s v out/c', 'rm -r out; touch out'], 'dash'],
  [['ln -s src out', 'rm out; mkdir out; touch out/a'], 'busybox'],
  [['ln -s src out', '$ rm out; mkdir out', 'touch out/new'], 'mac'],
  [['mkdir -p out/e; touch out/f', '$ rmdir out/e; mkdir out/e', 'touch out/e/f'], 'dash'],
  [['$ mkdir -- -n "a\nb" "c d"', 'rmdir "a\nb"; rmdir ./-n; ln -s src ./-n', '$ rmdir "c d"', 'true'], 'dash'],
])('follows empty folders both ways, as a local run would: %j', async ([steps, shell], { world }) => {
  const { client, root } = await world.simple({ files, shell });
  const twin = client.project('twin', files);
  for (const step of steps) {
    const line = step.replace(/^\$ /, '');
    const { stdout } = sh(twin, `${LIST}; ${line}`);
    if (line !== step) sh(root, line);
    else {
      const ran = await client.mirror(['task', 'sh', '--', `${LIST}; ${line}`], { cwd: root });
      expect([step, ran.status, ran.stdout, ran.stderr], ran.stderr).toEqual([
        step,
        0,
        stdout,
        expect.not.stringMatching(/warn/),
      ]);
    }
    expect([step, sh(root, LIST).stdout]).toEqual([step, sh(twin, LIST).stdout]);
  }
});

test.for([
  ['out', 'rm out/CMakeCache.txt'],
  ['out', 'touch out/CMakeLists.txt'],
  ['out', 'mkdir out/.git'],
  ['data', 'true'],
])('keeps the outputs in a folder that was empty when it was deleted here: %s, %s', async ([top, proof], { world }) => {
  const { client, root } = await world.simple({ files });
  mkdirSync(join(root, top, 'spare'), { recursive: true });
  await client.ok(
    root,
    `echo precious >${top}/x.o; mkdir -p out/own; touch out/y; touch ${top}/CMakeCache.txt; [ ${top} = data ] || ${proof}`,
  );
  rmSync(join(root, top), { recursive: true });
  const { status, stdout } = await client.run(root, `cat ${top}/x.o && test -d out/own`);
  expect([status, stdout]).toEqual([0, 'precious\n']);
});

test('leaves a running job its folders, though a sync finds them changed here', async ({ world }) => {
  const { client, root, host } = await world.simple({ files });
  mkdirSync(join(root, 'results'));
  const line = `echo 1 >results/a; echo started; ${gated(host)}; cat results/a`;
  const job = client.start(['run', '--shell', line], { cwd: root });
  await until(() => job.stdout().includes('started'));
  writeFiles(root, { 'results/local.o': '' });
  await client.mirror(['sync'], { cwd: root });
  openGate(host);
  expect((await job.done).status).toBe(0);
});

test('neither makes nor deletes a folder beyond a link that a build left, nor takes it for deleted', async ({
  world,
}) => {
  const { client, root, host } = await world.simple({ files, defaults: { setup: 'set -e; IFS=:' } });
  await client.ok(root, 'mkdir -p ~/elsewhere/own; ln -s ~/elsewhere out');
  for (const folder of ['out/a/b', 'out/own']) mkdirSync(join(root, folder), { recursive: true });
  expect((await client.mirror(['task', 'sh', '--', 'true'], { cwd: root })).status).toBe(0);
  expect(existsSync(join(root, 'out/a/b'))).toBe(true);
  rmSync(join(root, 'out/own'), { recursive: true });
  await client.ok(root);
  expect(host.sh('ls elsewhere')).toBe('own');
});

test('keeps the empty folders here when the command never got them', async ({ world }) => {
  const prepare = `${files['.mirror.yaml']}\nprepare: {run: 'false'}`;
  const { client, root } = await world.simple({ files: { ...files, '.mirror.yaml': prepare } });
  mkdirSync(join(root, 'out'));
  const { stderr } = await client.mirror(['task', 'sh', '--', 'true'], { cwd: root });
  expect([stderr, existsSync(join(root, 'out'))]).toEqual([expect.stringContaining('prepare failed'), true]);
});

test('keeps a folder for as long as it is here, though only ignored files are left in it', async ({ world }) => {
  const { client, root } = await world.simple({ files });
  await client.ok(root);
  sh(root, 'mv src/a src/a.o');
  await client.ok(root, 'test -d src');
  await client.ok(root, 'test -d src');
  sh(root, 'rm -r src');
  await client.ok(root, 'test ! -e src');
});

test.for([
  ['deleted', 'rm -r out', 'dash', 'none'],
  ['made anew', 'rm -r out; mkdir out', 'busybox', ''],
  ['made anew, with a log', 'rm -r out; mkdir out; touch out/log', 'bash', 'none'],
  ['left alone', 'touch out/x; rm out/x', 'mac', 'CMakeCache.txt'],
])(
  "starts a toolchain's folder afresh only if the empty one here went: %s",
  async ([, line, shell, left], { world }) => {
    const { client, root } = await world.simple({ files, shell });
    mkdirSync(join(root, 'out'));
    await client.ok(root, 'touch out/CMakeCache.txt');
    sh(root, line);
    expect((await client.run(root, 'ls out || echo none; mkdir -p out; touch out/CMakeCache.txt')).stdout.trim()).toBe(
      left,
    );
    sh(root, 'rm -f out/log');
    expect((await client.run(root, 'test -f out/CMakeCache.txt')).status).toBe(0);
  },
);

test("leaves a toolchain's folder until the services have ended", async ({ world }) => {
  const { client, root, host } = await world.simple({ files });
  sh(root, 'mkdir out');
  const line = `touch out/CMakeCache.txt; echo up; ${gated(host)}`;
  const service = client.start(['run', '--service', '--shell', line], { cwd: root });
  await until(() => service.stdout().includes('up'));
  sh(root, 'rm -r out; mkdir out');
  const { status, stderr } = await client.run(root, 'test -f out/CMakeCache.txt');
  expect([status, stderr]).toEqual([0, expect.stringContaining('out: deleted here, but a service runs')]);
  openGate(host);
  await service.done;
  await client.ok(root, 'test ! -e out/CMakeCache.txt');
});

test('follows a folder that a command deletes or replaces, outside git', async ({ world }) => {
  const { client, root } = await world.simple({ files });
  sh(root, 'rm -rf .git; mkdir gone');
  await client.mirror(['task', 'sh', '--', 'rmdir gone; rm -r src; touch src'], { cwd: root });
  expect(sh(root, 'ls -F').stdout).toBe('src\n');
});

test('brings the ignored files of a folder that a failing command renamed', async ({ world }) => {
  const { client, root } = await world.simple({ files });
  const task = (line) => client.mirror(['task', 'sh', '--', line], { cwd: root });
  await task('mkdir src/out; touch src/out/f');
  await task('mv src lib; false');
  expect(sh(root, 'find * -type f | sort').stdout).toBe('lib/a\nlib/out/f\n');
});

test('keeps an empty folder among the sources, if those are not to be changed', async ({ world }) => {
  const { client, root } = await world.simple({ files });
  sh(root, 'mkdir src/e');
  await client.mirror(['task', 'sh', '--no-pull-changed', '--', 'mv src lib'], { cwd: root });
  expect(sh(root, 'ls src').stdout).toBe('a\ne\n');
});

test('keeps the sources that a command took out of the mirror, and left a link to', async ({ world }) => {
  const { client, root } = await world.simple({ files });
  const { stderr } = await client.mirror(['task', 'sh', '--', 'mv src ~/away; ln -s ~/away src'], { cwd: root });
  expect([existsSync(join(root, 'src/a')), stderr]).toEqual([true, expect.stringContaining('src is a folder here')]);
});

test('keeps a folder that was made anew among ignored files, where no job would make it again', async ({ world }) => {
  const { client, root } = await world.simple({ files });
  const task = (line) => client.mirror(['task', 'sh', '--', line], { cwd: root });
  await task('mkdir -p out/debug; touch out/notes');
  await task('touch out/debug/CMakeCache.txt');
  sh(root, 'rmdir out/debug; mkdir out/debug');
  expect([(await task('cd out/debug')).status, existsSync(join(root, 'out/debug'))]).toEqual([0, true]);
});
