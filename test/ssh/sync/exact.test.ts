import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasFired, once, withLocalShim } from '../../support/faults.mjs';
import { floor, plantMirror } from '../../support/plant.mjs';
import { expect, isRoot, SHELLS, test, which, writeFiles } from '../../support/test.mjs';
import { manyFiles, readMirror, readTree } from '../../support/trees.mjs';

const LARGE = 'x'.repeat(300_000);

test.for([
  ['another source', 'inline', 'b', 'chmod', 'edited'],
  ['the file being pushed', 'inline', 'a', 'chmod', 'edited'],
  ['another source', 'rsync', 'b', 'rsync', LARGE],
  ['the file being pushed', 'rsync', 'a', 'find', LARGE],
])('undoes what a daemon writes to %s during a push by %s', async ([, , path, program, content], { world }) => {
  const { client, root, host } = await world.simple({ files: { a: 'a', b: 'b' } });
  const mirror = await client.ok(root, 'pwd');
  writeFiles(root, { a: content });
  host.shim(program, once(program === 'find' ? '*-perm*' : '*', `printf y 1<>${mirror}/${path}`));
  await client.ok(root);
  await client.ok(root);
  expect(hasFired(host)).toBe(true);
  expect(readMirror(host)).toEqual(readTree(root));
});

test.for(SHELLS)(
  'starts no command on a file that was spoilt while git read it, under %s',
  async (shell, { world }) => {
    const { client, root, host } = await world.simple({ shell, files: manyFiles() });
    host.shim('find', once('*many/7*-perm*', `for file in ${host.root}/app-*/many/7; do printf y 1<>$file; done`));
    expect([await client.ok(root, 'cat many/7; git status --porcelain'), hasFired(host)]).toEqual(['7', true]);
  },
);

test('undoes a write into a new .git, where the disk counts whole seconds', async ({ world, need }) => {
  need(isRoot, 'root, to mount ext4');
  const disks = [{ type: 'ext4', mib: 32, inodeBytes: 128 }];
  const { client, root, host } = await world.simple({ disks, files: manyFiles() });
  const nextSecond = 'now=$(date +%s); while [ $(date +%s) = $now ]; do sleep 0.02; done; sleep 0.02';
  host.shim('cp', once('*pushed-index*', nextSecond));
  await client.ok(root, 'printf X 1<>.git/index');
  expect([await client.ok(root, 'head -c 4 .git/index'), hasFired(host)]).toEqual(['DIRC', true]);
});

test('undoes a mode that a folder had here only while it was copied', async ({ world }) => {
  const { client, root, host } = await world.simple({ files: manyFiles() });
  const env = withLocalShim(
    client,
    'rsync',
    `chmod 700 ${root}/many; $REAL "$@"; status=$?; chmod 755 ${root}/many; exit $status`,
  );
  await client.mirror(['run', 'true'], { cwd: root, env });
  expect(readMirror(host).many).toBe('folder 700');
  await client.ok(root);
  expect(readMirror(host)).toEqual(readTree(root));
});

test.for([': >watch', ': >snapshot', "sed -i '/\\.\\/b\\/\\//d' snapshot current", 'echo x >sealed', 'rm pushed'])(
  "is exact after the host's records suffer %s",
  async (damage, { world }) => {
    const { client, root, host } = await world.simple({ git: false, files: { a: 'a', b: 'b' } });
    await client.ok(root, 'touch built');
    for (const tamper of [`${damage}; rm "$ROOT"/app-*/b`, 'echo x | tee "$ROOT"/app-*/a']) {
      host.sh(`cd "$ROOT"/.rb-meta/*; ${tamper}`);
      expect(await client.ok(root, 'cat a b; ls built')).toBe('abbuilt');
    }
  },
);

test('is exact after its own manifest is damaged', async ({ world }) => {
  const { client, root } = await world.simple({ git: false, files: { 'old.c': '', keep: '' } });
  await client.ok(root, 'touch built');
  const [project] = readdirSync(join(client.stateDir, 'projects')).map((name) =>
    join(client.stateDir, 'projects', name),
  );
  const manifest = join(
    project,
    readdirSync(project).find((name) => name.startsWith('manifest-')),
  );
  writeFileSync(manifest, readFileSync(manifest, 'latin1').replace('old.c', 'old.d'), 'latin1');
  rmSync(join(root, 'old.c'));
  expect(await client.ok(root, 'ls | xargs')).toBe('built keep');
});

test.for([
  ['keeps the outputs', 'true', 'built keep'],
  ["starts afresh if the host's list is lost too", 'rm "$ROOT"/.rb-meta/*/pushed', 'keep'],
])('outside git, removes a deleted source after the host is renamed, and %s', async ([, damage, left], { world }) => {
  const { client, root, host } = await world.simple({ git: false, files: { 'old.c': '', keep: '' } });
  await client.ok(root, 'touch built');
  rmSync(join(root, 'old.c'));
  host.sh(damage);
  client.configure([[{ ...host, name: 'renamed' }, { ssh: host.name }]]);
  expect(await client.ok(root, 'ls | xargs')).toBe(left);
});

test('keeps a folder that the build marks as ignored, until the mark goes', async ({ world }) => {
  const { client, root } = await world.simple();
  const build = 'mkdir -p out/deep gen; echo "*" >out/.gitignore; touch out/deep/cache; echo "*.tmp" >gen/.gitignore';
  expect((await client.run(root, build)).stderr).toMatch(/added gen\/\.gitignore\. /);
  for (const flags of [[], [], ['--resync']])
    expect(await client.run(root, 'ls . out/deep', ...flags)).toMatchObject({
      stdout: '.:\na.txt\nout\n\nout/deep:\ncache\n',
      stderr: '',
    });
  await client.ok(root, 'rm out/.gitignore');
  expect(await client.ok(root, 'ls')).toBe('a.txt');
});

test('runs only the failed tests with pytest --lf', async ({ world, need }) => {
  need(which('pytest-3'), 'pytest');
  const files = { 'test_a.py': 'def test_good(): pass\ndef test_bad(): assert 0\n', '.gitignore': '__pycache__' };
  const { client, root } = await world.simple({ files });
  expect(await client.run(root, 'pytest-3 -q')).toMatchObject({
    stdout: expect.stringContaining('1 failed, 1 passed'),
    stderr: '',
  });
  expect((await client.run(root, 'pytest-3 -q --lf')).stdout).toMatch(/1 failed(, 1 deselected)? in/);
});

test('builds warm although scratch files vanish between the scan and the copy', async ({ world }) => {
  const { client, root } = await world.simple({ files: { a: 'a', '.gitignore': 'warm' } });
  await client.ok(root, 'touch warm');
  writeFiles(root, { a: LARGE, 'scratch/0': '' });
  const churn = `cd ${root}; mv scratch/* ../gone$$ && touch scratch/$$; exec $REAL "$@"`;
  const result = await client.mirror(['run', '--shell', 'ls warm; wc -c <a'], {
    cwd: root,
    env: withLocalShim(client, 'rsync', churn),
  });
  expect(result).toMatchObject({ status: 0, stdout: 'warm\n300000\n', stderr: '' });
  expect(existsSync(join(root, 'scratch/0'))).toBe(false);
});

test('warns at every run of a link that leads out of the tree', async ({ world }) => {
  const { client, root } = await world.simple({ files: { 'src/a': '' } });
  symlinkSync('../app/deps', join(root, 'deps'));
  symlinkSync('../src/a', join(root, 'src/inner'));
  for (let run = 0; run < 3; run++)
    expect((await client.run(root, 'true')).stderr).toMatch(/^mirror: warning: deps -> \.\.\/app\/deps: [^\n]*\n$/);
});

test('evicts nothing for files that are only compared, and tells of what it does evict', async ({ world }) => {
  const files = manyFiles(8, () => randomBytes(1_000_000));
  const { client, root, host } = await world.simple({ disks: [{ mib: 20 }], defaults: floor(1), git: false, files });
  await client.ok(root);
  const idle = plantMirror(host, 'idle', { kib: 7000 });
  await client.ok(root, 'true', '--resync');
  expect(host.mirrors()).toContain(idle);
  writeFiles(root, { big: Buffer.alloc(7_000_000) });
  expect((await client.run(root, 'true')).stderr).toContain(`removed ${host.root}/${idle}`);
});

test('tells of what was evicted during the build', async ({ world }) => {
  const { client, root, host } = await world.simple({
    disks: [{ mib: 20 }],
    defaults: floor(6),
    files: { '.gitignore': 'big' },
  });
  await client.ok(root);
  const idle = `${host.root}/${plantMirror(host, 'idle', { kib: 8000 })}`;
  const build = `head -c 8000000 /dev/zero >big; until grep -qs idle ${host.state}/history.log; do sleep 0.1; done`;
  expect((await client.run(root, build)).stderr).toContain(`removed ${idle} during the job`);
});

test('carries a few hundred edits with no rsync, and keeps the times of those that changed nothing', async ({
  world,
}) => {
  const { client, root, host } = await world.simple({ files: { ...manyFiles(300), same: 'same' } });
  const before = await client.ok(root, 'stat -c %y same');
  host.shim('rsync', 'exit 1');
  writeFiles(root, { same: 'same', ...manyFiles(300, (index) => `edit ${index}\n`), 'new/deep/file': '\0\\n%s' });
  chmodSync(join(root, 'many/7'), 0o700);
  expect(await client.run(root, 'stat -c %y same')).toMatchObject({ stdout: `${before}\n`, stderr: '' });
  expect(readMirror(host)).toEqual(readTree(root));
});
