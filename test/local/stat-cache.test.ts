import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, renameSync, rmSync, statSync, symlinkSync, truncateSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { loadProject } from '../../src/config/load.js';
import { scanTree } from '../../src/sync/tree/scan.js';
import { StatCache } from '../../src/sync/tree/stat-cache.js';
import { COARSEST_TICK_MS } from '../../src/sync/tree/tree.js';
import { expect, test, until, writeFiles } from '../support/test.mjs';
import { manyFiles } from '../support/trees.mjs';

test('gives the same tree with git as its stat cache as without', async ({ sandbox }) => {
  const client = sandbox.client();
  const groups = [...'abcdefgh'].map((folder) => manyFiles(4, () => 'old', folder));
  const files = Object.assign(
    { hot: 'one', 'a/caf\u00e9': '', 'a/1.x/inner': '' },
    ...groups,
    manyFiles(2000, () => ''),
  );
  const root = client.project('app', files);
  client.project('app/nested', manyFiles(4));
  const folder = join(client.home, 'cache');
  const at = (path) => join(root, path);
  const scan = async (...cache) => ({ ...(await scanTree(root, loadProject(root), ...cache)), readAt: 0 });
  // With a recent mtime, git would doubt the file by itself.
  const editHot = (text) => writeFiles(root, { hot: text }) ?? utimesSync(at('hot'), 1e9, 1e9);
  const recalled = async (path) => (await StatCache.open(folder, root)).recall(path);
  const expectSame = async (what) => {
    const [cached, plain] = [await scan(folder), await scan()];
    const text = (tree) => JSON.stringify({ ...tree, stats: [...tree.stats] });
    expect(text(cached) === text(plain), what).toBe(true);
  };

  await scan(folder);
  expect(await recalled('a/0')).toBeUndefined();
  const settled = Date.now() + COARSEST_TICK_MS;
  await until(() => Date.now() > settled);
  editHot('two');
  await scan(folder);
  expect(await recalled('a/0')).toMatchObject({ size: 3 });
  // An edit in the same second would look the same to git.
  expect(await recalled('hot')).toBeUndefined();

  const changes = {
    nothing: () => {},
    'an edit of the same size': () => editHot('six') ?? writeFiles(root, { 'nested/many/1': '7\n' }),
    'an edit that keeps the mtime': () => {
      const { atime, mtime } = statSync(at('a/1'));
      writeFiles(root, { 'a/1': 'new' });
      utimesSync(at('a/1'), atime, mtime);
    },
    'a mode that git does not keep': () => chmodSync(at('a/2'), 0o600),
    'a deletion and a new file': () => rmSync(at('b/1')) ?? writeFiles(root, { 'b/2a': '' }),
    'a file that became a link': () => rmSync(at('c/1')) ?? symlinkSync('0', at('c/1')),
    'a file that became a folder': () => rmSync(at('c/2')) ?? mkdirSync(at('c/2')),
    'a folder that became a link': () => renameSync(at('d'), at('moved')) ?? symlinkSync('moved', at('d')),
    'a file that is no longer tracked': () => client.git(root, 'rm', '-q', '--cached', 'e/1', 'e/3'),
    'a conflict': () => {
      const id = client.git(root, 'rev-parse', ':g/3');
      const input = `0 ${id} 0\tg/3\n${[1, 2, 3].map((stage) => `100644 ${id} ${stage}\tg/3\n`).join('')}`;
      execFileSync('git', ['update-index', '--index-info'], { cwd: root, env: client.env, input });
    },
    'a new tracked file among many': () => writeFiles(root, { 'many/1000a': '' }) ?? client.git(root, 'add', 'many'),
    'an ignore rule': () => writeFiles(root, { '.gitignore': 'e/1' }),
    'an exclude': () => writeFiles(root, { '.mirror.yaml': 'exclude: [f/2]' }),
    "a nested repository's exclude": () => writeFiles(root, { 'nested/.mirror.yaml': 'exclude: [many/2]' }),
    "the user's own settings": () => {
      for (const setting of ['trustCtime false', 'checkStat minimal', 'ignoreStat true'])
        client.git(root, 'config', ...`core.${setting}`.split(' '));
      chmodSync(at('g/1'), 0o640);
    },
  };
  for (const [what, change] of Object.entries(changes)) {
    change();
    await expectSame(what);
    expect(await recalled('h/3'), what).toBeDefined();
  }

  // A clock that is set back comes to the second of a file's last edit again.
  const setBack = vi.spyOn(Date, 'now').mockReturnValue(Date.now() - 5000);
  expect(await recalled('h/3').finally(() => setBack.mockRestore())).toBeUndefined();

  for (const damage of [(file) => truncateSync(file, 4000), rmSync]) {
    damage(join(folder, 'index'));
    expect(await recalled('h/3')).toBeUndefined();
  }
  await expectSame('a lost index');
});
