import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, TOP, test, until, writeFiles } from '../support/test.mjs';

// In place of the program: it waits for $PAUSE, starts a shell with $LINE, and tells whether the launcher had done that.
const PROGRAM = `module.exports = { async main(args, cache, headStart) {
  const { LINE, PAUSE } = process.env;
  const ahead = require('node:fs').readFileSync('/proc/self/task/' + process.pid + '/children', 'utf8').split(' ').filter(Boolean);
  if (PAUSE) await new Promise((resolve) => setTimeout(resolve, Number(PAUSE)));
  headStart?.dependOn('inventory');
  const env = { ...process.env, ADDED: 'added' };
  const child = headStart?.spawn({ program: 'sh', args: ['-c', LINE], cwd: process.cwd(), env, detached: false })
    ?? require('node:child_process').spawn('sh', ['-c', LINE], { env });
  child.stdin.end();
  const output = await require('node:stream/consumers').text(child.stdout);
  console.log(JSON.stringify({ output, ahead, isTaken: ahead.includes(String(child.pid)) }));
  process.exit();
} };`;
const WAITS = 'read -r _; echo $ADDED $TOKEN';

function install(sandbox, need) {
  need(existsSync('/proc/thread-self/children'), "Linux's list of a process's children");
  const client = sandbox.client();
  const top = join(client.home, 'install');
  for (const file of ['bin/mirror.cjs', 'dist/head-start.cjs']) cpSync(join(TOP, file), join(top, file));
  writeFiles(top, { 'dist/cli.cjs': PROGRAM, inventory: '' });
  const start = async (env, cwd = top, args = ['run']) => {
    const options = { cwd, env: { TMPDIR: client.home, LINE: WAITS, TOKEN: 'first-secret', ...env } };
    return JSON.parse(
      (await client.spawn(process.execPath, [join(top, 'bin/mirror.cjs'), ...args], options).done).stdout,
    );
  };
  const folder = join(client.home, `mirror-code-${process.getuid()}`);
  const note = () =>
    join(
      folder,
      readdirSync(folder).find((name) => name.startsWith('head-start-')),
    );
  return { top, start, note };
}

test("starts what the last run did, with this run's variables, and keeps none of those", async ({ sandbox, need }) => {
  const { start, note } = install(sandbox, need);
  expect(await start()).toMatchObject({ ahead: [], output: 'added first-secret\n' });
  expect(await start({ TOKEN: 'second' })).toMatchObject({ isTaken: true, output: 'added second\n' });
  expect(await start({}, undefined, ['routed', 'make', 'run'])).toMatchObject({ isTaken: true });
  expect(readFileSync(note(), 'utf8')).not.toMatch(/first-secret|second/);
});

test.for([
  ['another command is wanted', WAITS, { LINE: 'echo other' }, 'other\n'],
  ['it has ended, and its output is gone', 'echo quick', { LINE: 'echo quick', PAUSE: '500' }, 'quick\n'],
  ['what it has read is too old', WAITS, { PAUSE: '1100' }, 'added first-secret\n'],
])('takes no program over, and leaves none, if %s', async ([, LINE, env, output], { sandbox, need }) => {
  const { start } = install(sandbox, need);
  await start({ LINE });
  const result = await start(env);
  expect(result).toMatchObject({ isTaken: false, output, ahead: [expect.any(String)] });
  await until(
    () =>
      !/\) [RSD]/.test(
        existsSync(`/proc/${result.ahead[0]}`) ? readFileSync(`/proc/${result.ahead[0]}/stat`, 'utf8') : '',
      ),
  );
});

test.for([
  ['the inventory has changed', ({ top }) => rmSync(join(top, 'inventory'))],
  ['the note is damaged', ({ note }) => writeFileSync(note(), '{"place":')],
  ['this run is in a sandbox', () => [{ SANDBOX_RUNTIME: '1' }]],
  ['a shim only asks whether to route a command', ({ top }) => [{}, top, ['routed', 'make', 'check']]],
  ['this run is in another folder', ({ top }) => mkdirSync(join(top, 'inner')) ?? [{}, join(top, 'inner')]],
])('starts nothing ahead if %s', async ([, change], { sandbox, need }) => {
  const scene = install(sandbox, need);
  await scene.start();
  expect(await scene.start(...(change(scene) ?? []))).toMatchObject({ ahead: [], output: 'added first-secret\n' });
});
