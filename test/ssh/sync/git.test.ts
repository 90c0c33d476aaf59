import { randomBytes } from 'node:crypto';
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expectSameAnswers, QUESTIONS } from '../../support/git.mjs';
import { expect, test, writeFiles } from '../../support/test.mjs';
import { readMirror, readTree } from '../../support/trees.mjs';

test('answers as it does here in a linked worktree, with unpushed commits, an upstream and staged work', async ({
  world,
}) => {
  const { client, root: origin, host } = await world.simple({ files: { a: 'a\n', b: 'b\n', c: 'c\n' } });
  client.git(origin, 'tag', '-a', 'v1.0', '-m', 'one');
  const [clone, linked] = ['clone', 'linked'].map((name) => join(client.home, name));
  client.git(client.home, 'clone', '-q', origin, clone);
  client.git(clone, 'remote', 'set-url', 'origin', 'https://user:s3cret@example.org/app');
  writeFiles(clone, { '.git/hooks/pre-commit': 's3cret' });
  client.git(clone, 'worktree', 'add', '-q', '--track', '-b', 'feat/x', linked, 'origin/main');
  client.commit(linked, { a: 'unpushed\n' });
  writeFiles(linked, { b: 'staged\n', intended: 'i\n', untracked: '' });
  for (const args of [
    ['add', 'b'],
    ['rm', '-q', 'c'],
    ['add', '-N', 'intended'],
  ])
    client.git(linked, ...args);
  writeFiles(linked, { b: 'staged, then edited\n' });
  await expectSameAnswers(
    client,
    linked,
    `${QUESTIONS}; git merge-base @{u} HEAD; git rev-parse origin/HEAD; git fsck --no-dangling`,
  );
  expect(host.sh('grep -rl "s3cret\\|example.org/app" "$DISK" || true')).toBe('');

  client.commit(linked);
  client.git(linked, 'tag', 'v1.1');
  await expectSameAnswers(client, linked);
  client.git(linked, 'checkout', '-q', '--detach', 'HEAD~');
  await expectSameAnswers(client, linked);
});

test('undoes what a build did to its git', async ({ world }) => {
  const { client, root } = await world.simple();
  for (const damage of [
    'git -c user.name=x -c user.email=x@x commit -q --allow-empty -m x',
    'git tag v9',
    'git rm -q --cached a.txt',
    'rm .git/objects/pack/*',
  ]) {
    await client.ok(root, damage);
    const here = await client.spawn('sh', ['-c', QUESTIONS], { cwd: root }).done;
    expect(await client.run(root, QUESTIONS)).toMatchObject({ status: 0, stdout: here.stdout });
  }
});

test('sends objects once for each repository, and a mirror outlives the cache', async ({ world }) => {
  const { client, root, host } = await world.simple({ relay: {}, files: { old: randomBytes(2_000_000) } });
  rmSync(join(root, 'old'));
  client.commit(root, { a: 'a' });
  await client.ok(root);
  const colleague = world.client([host]);
  colleague.git(colleague.home, 'clone', '-q', root, 'app');
  colleague.commit(join(colleague.home, 'app'), { b: 'b' });
  const before = host.relay.sent;
  await expectSameAnswers(colleague, join(colleague.home, 'app'));
  expect(host.relay.sent - before).toBeLessThan(500_000);

  host.sh('touch -d "31 days ago" "$STATE"/repos/*');
  expect((await client.json('sweep', '--force')).hosts[0].removed).toMatchObject([{ reason: 'repo-expired' }]);
  expect(await client.ok(root, 'git show HEAD~:old | wc -c')).toBe('2000000');
  client.commit(root, { a: 'again' });
  await expectSameAnswers(client, root, 'git fsck; git log --oneline');
});

test('carries submodules and nested repositories', async ({ world }) => {
  const { client, root, host } = await world.simple();
  client.git(
    root,
    'submodule',
    'add',
    '-q',
    client.project('lib', { 'lib.c': 'lib', '.gitignore': '*.o' }),
    'deps/lib',
  );
  client.commit(root);
  client.project('app/nested', { n: 'n' });
  writeFiles(root, { 'deps/lib/new.c': '' });
  await expectSameAnswers(
    client,
    root,
    `${QUESTIONS}; git submodule status; git -C deps/lib status --short; git -C nested log --oneline`,
  );
  expect(readMirror(host)).toEqual(readTree(root));
  await client.ok(root, 'touch deps/lib/lib.o');
  await client.ok(root, 'test -e deps/lib/lib.o');

  const vendored = client.project('app/vendored', { v: 'v' });
  chmodSync(vendored, 0o555);
  for (const tag of ['made', 'made-again']) {
    client.git(vendored, 'tag', tag);
    await expectSameAnswers(
      client,
      root,
      'git -C vendored tag; git -C vendored ls-files; ls -ld vendored | cut -c1-10',
    );
  }
});

test('carries a sparse checkout, a shallow clone, a conflict and a repository with no commit', async ({ world }) => {
  const { client, root } = await world.simple({ files: { 'in/a': 'a', 'out/b': 'b' } });
  client.commit(root, { 'in/a': 'second' });
  client.git(client.home, 'clone', '-q', '--depth=1', `file://${root}`, 'shallow');
  client.git(client.home, 'clone', '-q', root, 'sparse');
  client.git(join(client.home, 'sparse'), 'sparse-checkout', 'set', '--sparse-index', 'in');
  client.git(root, 'checkout', '-q', '-b', 'side', 'HEAD~');
  client.commit(root, { 'in/a': 'side' });
  expect(() => client.git(root, 'merge', 'main')).toThrow();
  client.git(client.project('unborn', { a: '' }, { git: false }), 'init', '-q');
  for (const name of ['shallow', 'sparse', 'app', 'unborn'])
    await expectSameAnswers(client, join(client.home, name), 'ls; git status --short; git log --oneline');
});

test('has no .git with git: false, and finds none above the mirror', async ({ world }) => {
  const { client, root, host } = await world.simple();
  host.sh('git init -q "$DISK"');
  await client.ok(root, 'test -d .git');
  writeFiles(root, { '.mirror.yaml': 'git: no' });
  expect(await client.run(root, 'git rev-parse --git-dir')).toMatchObject({
    status: 128,
    stderr: expect.stringContaining('not a git repository'),
  });
});

test('warns and still builds on a host without git', async ({ world }) => {
  const { client, root } = await world.simple({ without: ['git'] });
  for (const _ of [1, 2])
    expect(await client.run(root, 'cat a.txt')).toMatchObject({
      status: 0,
      stdout: 'a\n',
      stderr: expect.stringContaining('git is not installed there'),
    });
});

test('removes what a cut upload left in the cache, and gets over a damaged list of folders', async ({ world }) => {
  const { host, client, root } = await world.simple();
  await client.ok(root);
  host.sh('truncate -s 16 "$ROOT"/.rb-meta/*/watch; cd "$STATE"/repos/*; touch objects/pack/tmp_pack_x');
  await client.ok(root);
  expect(host.sh('find "$STATE/repos" -name "tmp_*"')).toBe('');
});
