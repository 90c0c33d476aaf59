import { chmodSync, existsSync, linkSync, lstatSync, mkdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Trash } from '../../src/state/trash.js';
import { deletedHere } from '../../src/sync/pull/absent.js';
import { Lander } from '../../src/sync/pull/land.js';
import { LocalFiles } from '../../src/sync/pull/local-files.js';
import { pulledEntry } from '../../src/sync/pull/pulled.js';
import { confirmDeleted, removeAll } from '../../src/sync/pull/remove.js';
import { signatureOf } from '../../src/sync/tree/tree.js';
import { expect, test, until, writeFiles } from '../support/test.mjs';
import { readTrash } from '../support/trash.mjs';

/** A root with the program d/f, which the run knows `as` a source, an output, or not at all. */
async function scene({ folder }, { as, before, meanwhile, whyKeep, onPreserve }) {
  const [root, stateDir, staging] = ['root', 'state', 'staging'].map((name) => join(folder, name));
  const file = join(root, 'd/f');
  writeFiles(root, { 'd/f': 'old' });
  mkdirSync(join(root, 'd/empty'));
  chmodSync(file, 0o755);
  before?.(root);
  const stats = lstatSync(file);
  // File times may lag the clock by a tick, on either side of this moment.
  await until(() => Date.now() > stats.ctimeMs + 30);
  const began = Date.now();
  await until(() => Date.now() > began + 15);
  const entries = { paths: ['d/f'], stats: signatureOf(stats) };
  const evidence = { turn: 2, hasLanded: true, began, [as]: entries };
  const pulled = new Map(as === 'pulled' ? [['d/f', pulledEntry(stats, 1)]] : []);
  meanwhile?.(root);
  const local = new LocalFiles(stateDir, root, evidence, pulled, new Trash(stateDir, root));
  const preserve = local.preserve.bind(local);
  local.preserve = (...args) => void [preserve(...args), onPreserve?.(root)];
  const lander = new Lander({ root, staging, began, suffix: 'new', judge: local.judge.bind(local), preserve });
  const remover = { root, host: 'box', lander, local, log: { warn() {}, note() {} }, whyKeep, onRemoved() {} };
  const remove = (removals) => removeAll({ deleted: [], folders: [], outdated: [], ...removals }, remover);
  return { root, file, staging, lander, remove, trash: () => readTrash({ stateDir }) };
}

const edit = (root) => writeFiles(root, { 'd/f': 'new work' });
const addName = (root) => linkSync(join(root, 'd/f'), join(root, 'd/g'));
function putBeyondLink(root) {
  renameSync(join(root, 'd'), join(root, '../outside'));
  symlinkSync('../outside', join(root, 'd'));
}
const [DELETED, REBUILT] = [{ deleted: ['d/f'] }, { outdated: [{ path: 'd/f' }] }];

test.for([
  ['a deleted source', DELETED, { as: 'pushed' }, 'trashed'],
  ['a deleted output of an earlier pull', DELETED, { as: 'pulled' }, 'gone'],
  ['a deleted file that was neither pushed nor pulled', DELETED, { as: 'baseline' }, 'stays'],
  ['a deleted source that was edited', DELETED, { as: 'pushed', meanwhile: edit }, 'stays'],
  ['a deleted output that was edited', DELETED, { as: 'pulled', meanwhile: edit }, 'stays'],
  ['one that is saved while its copy goes to the trash', DELETED, { as: 'pushed', onPreserve: edit }, 'stays'],
  ['one that another shard brought', DELETED, { as: 'pulled', whyKeep: () => 'theirs' }, 'stays'],
  ['one beyond a link', DELETED, { as: 'pulled', meanwhile: putBeyondLink }, 'stays'],
  ['an old program', REBUILT, {}, 'trashed'],
  ['a program that was built here during the run', REBUILT, { meanwhile: edit }, 'stays'],
  ['a program that was replaced after it was seen', REBUILT, { as: 'baseline', meanwhile: edit }, 'stays'],
  ["a text with a program's name", REBUILT, { before: (root) => chmodSync(join(root, 'd/f'), 0o644) }, 'stays'],
])('deals with %s', async ([, removals, facts, fate], { sandbox }) => {
  const { file, remove, trash } = await scene(sandbox, facts);
  expect(remove(removals)).toEqual([]);
  expect(existsSync(file) ? 'stays' : trash().includes('d/f=old') ? 'trashed' : 'gone').toBe(fate);
});

test('takes a folder that has only folders, and none from beside a file or through a link', async ({ sandbox }) => {
  const { root, remove } = await scene(sandbox, {});
  for (const folder of ['hollow/a/b', 'linked', '../outside/empty']) mkdirSync(join(root, folder), { recursive: true });
  symlinkSync('../../outside', join(root, 'linked/link'));
  remove({ folders: ['linked', 'hollow', 'd'] });
  expect(['hollow', 'd/empty', 'linked/link/empty'].filter((path) => existsSync(join(root, path)))).toEqual([
    'd/empty',
    'linked/link/empty',
  ]);
});

test('fails for an old program beyond a link, and takes no folder there', async ({ sandbox }) => {
  const { root, file, remove } = await scene(sandbox, { meanwhile: putBeyondLink });
  expect(remove({ ...REBUILT, folders: ['d/empty'] })).toEqual([expect.stringContaining('beyond a link')]);
  expect([file, join(root, 'd/empty')].map(existsSync)).toEqual([true, true]);
});

test('takes away an old program under each of its names', async ({ sandbox }) => {
  const { root, remove } = await scene(sandbox, { before: addName });
  remove({ outdated: [{ path: 'd/f' }, { path: 'd/g' }] });
  expect(['d/f', 'd/g'].filter((path) => existsSync(join(root, path)))).toEqual([]);
});

test('replaces an old program under each of its names', async ({ sandbox }) => {
  const { root, staging, lander } = await scene(sandbox, { before: addName });
  writeFiles(staging, { 'd/f': 'new', 'd/g': 'new' });
  for (const path of ['d/f', 'd/g']) lander.land(path);
  expect(['d/f', 'd/g'].map((path) => readFileSync(join(root, path), 'utf8'))).toEqual(['new', 'new']);
});

test("asks about no deletion outside the root, or in git's folder", async ({ sandbox }) => {
  writeFiles(sandbox.folder, { outside: '', 'root/.git/config': '' });
  const found = await confirmDeleted(undefined, join(sandbox.folder, 'root'), ['../outside', '.git/config']);
  expect(found).toEqual({ deleted: [], folders: [] });
});

test('takes to the mirror only the deletion of what is ignored', ({ sandbox }) => {
  writeFiles(sandbox.folder, { 'dist/stays': '' });
  const missing = ['dist/a', 'dist/in/b', 'src/out/c', 'src/source', 'dist/../x'];
  expect(deletedHere(sandbox.folder, missing, ['dist/', 'src/out/'], new Set())).toEqual([
    'dist/a',
    'dist/in',
    'src/out',
  ]);
});
