import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, writeFiles } from '../support/test.mjs';

test('writes a project file at the root that a run accepts, and names an output that git does not ignore', async ({
  sandbox,
}) => {
  const client = sandbox.client();
  const root = client.project('app', { 'CMakeLists.txt': '', 'Cargo.toml': '', '.gitignore': '/target', 'sub/a': '' });
  const { status, stdout, stderr } = await client.mirror(['init', '--project', '--json'], { cwd: join(root, 'sub') });
  expect([status, JSON.parse(stdout)]).toEqual([
    0,
    { path: join(root, '.mirror.yaml'), toolchains: ['cargo', 'CMake'] },
  ]);
  expect(stderr.match(/does not ignore \w+/g)).toEqual(['does not ignore build']);
  expect((await client.mirror(['run', '--dry-run'], { cwd: root })).status).toBe(0);
});

test('writes over no project file and through no link, and takes no hosts', async ({ sandbox }) => {
  const client = sandbox.client();
  const [kept, linked, bare] = ['kept', 'linked', 'bare'].map((name) => client.project(name));
  writeFiles(kept, { '.mirror.yaml': 'git: false\n' });
  symlinkSync('target', join(linked, '.mirror.yaml'));
  for (const cwd of [kept, linked])
    expect(await client.mirror(['init', '--project'], { cwd })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('exists already'),
    });
  expect((await client.mirror(['init', '--project', 'box'], { cwd: bare })).status).toBe(2);
  expect(readFileSync(join(kept, '.mirror.yaml'), 'utf8')).toBe('git: false\n');
  expect([join(linked, 'target'), join(bare, '.mirror.yaml')].filter(existsSync)).toEqual([]);
});

test.for([
  ['pnp', false],
  ['node-modules', true],
])('with the %s linker of yarn, names node_modules: %s', async ([linker, isNamed], { sandbox }) => {
  const client = sandbox.client();
  const root = client.project('app', { 'yarn.lock': '', '.yarnrc.yml': `nodeLinker: ${linker}\n` });
  const { stderr } = await client.mirror(['init', '--project'], { cwd: root });
  expect(stderr.includes('does not ignore node_modules')).toBe(isNamed);
});
