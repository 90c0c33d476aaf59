import { mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { loadProject } from '../../src/config/load.js';
import { listUnwatched } from '../../src/sync/tree/events.js';
import { anywhere } from '../../src/sync/tree/globs.js';
import { LiveTree } from '../../src/sync/tree/live.js';
import { scanTree } from '../../src/sync/tree/scan.js';
import { gitScope } from '../../src/sync/tree/snapshot.js';
import { kindAt } from '../../src/sync/tree/tree.js';
import { expect, test, writeFiles } from '../support/test.mjs';

const empty = (names) => Object.fromEntries(names.map((name) => [name, '']));

async function sources(root) {
  const tree = await scanTree(root, loadProject(root));
  const isSource = (path, index) => kindAt(tree, index) !== 'folder' && !/\.(gitignore|mirror\.yaml)$/.test(path);
  return tree.paths.filter(isSource).sort();
}

test('leaves out the same files outside git as in it', async ({ sandbox }) => {
  const client = sandbox.client();
  const root = client.project('app', empty(['a', 'b.o', 'd/a', 'd/e/a', 'd/e/b.o', 'd/e/f/a', 'd/[x]/a', 'e/a']), {
    git: false,
  });
  const gitDir = join(client.project('store', {}), '.git');
  const globs = ['a', '/a', '*.o', 'e/', 'e', 'd/e', '*', '*/', 'd/*', '**/e/a', 'e/**', 'f', '\\[x]', 'a/'];
  const line = fc.tuple(fc.constantFrom('', '', '!'), fc.constantFrom(...globs)).map((parts) => parts.join(''));
  const file = fc.array(line, { maxLength: 3 }).map((lines) => lines.join('\n'));
  const property = fc.asyncProperty(file, file, file, async (top, middle, deep) => {
    writeFiles(root, { '.gitignore': top, 'd/.gitignore': middle, 'd/e/.gitignore': deep });
    const listed = client.git(root, `--git-dir=${gitDir}`, 'ls-files', '--others', '--exclude-standard').split('\n');
    expect(await sources(root)).toEqual(listed.filter((path) => path && !path.endsWith('.gitignore')).sort());
  });
  await fc.assert(property, { seed: 3, numRuns: 150, examples: [['e/\n*.o', '!e/', '']] });
});

test.for([
  ['include', { '.gitignore': 'd', '.mirror.yaml': 'include: d/a' }, ['d/a', 'key']],
  ['a Windows editor', { '.gitignore': Buffer.from('\ufeffkey\r\nd/a\r\n', 'utf16le') }, []],
  ['the exclude of a marked folder', { 'd/.mirror.yaml': 'exclude: key' }, ['d/a', 'key']],
  [
    "the info/exclude of jj's store",
    { '.jj/repo/store/git_target': 'git', '.jj/repo/store/git/info/exclude': 'key' },
    ['d/a'],
  ],
])('heeds %s outside git', async ([, files, expected], { sandbox }) => {
  const root = sandbox.client().project('app', { ...empty(['key', 'd/a', 'd/key']), ...files }, { git: false });
  expect(await sources(root)).toEqual(expected);
});

test.for(['untracked', 'submodule', 'included'])(
  'heeds the exclude of a repository that is %s',
  async (kind, { sandbox }) => {
    const client = sandbox.client();
    const root = client.project('app', empty(['key', 'top']));
    const files = empty(['.env', 'd/key', 'd/top', 'top']);
    client.project('app/[l]ib', { ...files, '.mirror.yaml': 'exclude: [key, /top, .env]' });
    if (kind === 'submodule') client.commit(root);
    if (kind === 'included')
      writeFiles(root, { '.gitignore': '*ib', '.mirror.yaml': "include: ['\\[l\\]ib/d/key', '*ib']" });
    expect(await sources(root)).toEqual(['[l]ib/d/top', 'key', 'top']);
    const { project } = gitScope(await scanTree(root, loadProject(root)), loadProject(root));
    expect(['key', '[l]ib/key', '[l]ib/top', '[l]ib/d/top'].filter(anywhere(project.exclude))).toEqual([
      '[l]ib/key',
      '[l]ib/top',
    ]);
  },
);

test.for([
  [{ 'd/.mirror.yaml': 'exlude: key' }, 'd/.mirror.yaml:1: unknown key exlude'],
  [{ '.gitignore': `a\n${'**/a/'.repeat(12)}b` }, '.gitignore:2: this has too many **'],
])('reads no tree by rules that it cannot follow (%#)', async ([files, message], { sandbox }) => {
  await expect(sources(sandbox.client().project('app', files, { git: false }))).rejects.toThrow(message);
});

test("watches by the rules outside git, and by a repository's own", async ({ sandbox }) => {
  const client = sandbox.client();
  const root = client.project('all', { '.gitignore': 'deps', 'deps/a': '' }, { git: false });
  client.project('all/app', { '.mirror.yaml': 'exclude: key', key: '' });
  const live = await LiveTree.scan(root, loadProject(root));
  expect(await listUnwatched(live)).toContain('deps');
  expect([await live.patch(['app/key']), await live.patch(['app/.mirror.yaml'])]).toEqual([[], undefined]);
});

test.for([
  ['at any depth', 'e d/e d/f/e/x', 'd/e d/f/e d/f/e/x e'],
  ['though they are ignored', 'out/x e/out d/out', 'd/out e e/out out out/x'],
  ['but none that is excluded, or lies among ignored files', 'secret/x d/secret obj/e', ''],
  ['in a nested repository', 'lib/e lib/own', 'lib/e lib/own'],
])('finds empty folders %s', async ([, made, found], { sandbox }) => {
  const client = sandbox.client();
  const files = { ...empty(['d/f/a', 'obj/a.o']), '.gitignore': 'out\n*.o', '.mirror.yaml': 'exclude: secret' };
  const root = client.project('app', files);
  client.project('app/lib', { '.gitignore': 'own' });
  const before = await scanTree(root, loadProject(root));
  for (const folder of made.split(' ')) mkdirSync(join(root, folder), { recursive: true });
  const { paths, emptyFolders } = await scanTree(root, loadProject(root));
  expect([paths, emptyFolders.toSorted().join(' ')]).toEqual([before.paths, found]);
});

test('scans a watched tree again when an empty folder comes or goes, though it is ignored', async ({ sandbox }) => {
  const root = sandbox.client().project('app', { '.gitignore': 'out\nlogs\ndist', 'dist/a': '' });
  mkdirSync(join(root, 'logs'));
  const live = await LiveTree.scan(root, loadProject(root));
  expect(await live.patch(['logs', 'dist'])).toEqual([]);
  renameSync(join(root, 'logs'), join(root, 'out'));
  expect([await live.patch(['logs']), await live.patch(['out'])]).toEqual([undefined, undefined]);
});
