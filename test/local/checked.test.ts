import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { keepCheckedIn } from '../../src/config/checked.js';
import { parseInventory } from '../../src/config/inventory.js';
import { parseProject } from '../../src/config/project-file.js';
import { expect, TOP, test } from '../support/test.mjs';

const EXAMPLE = readFileSync(join(TOP, 'config/mirror.example.yaml'), 'utf8');

function cacheIn(sandbox) {
  const folder = join(sandbox.folder, 'code');
  mkdirSync(folder);
  keepCheckedIn({ folder, build: 'one' });
  onTestFinished(() => keepCheckedIn(undefined));
  return { folder, files: () => readdirSync(folder).map((name) => join(folder, name)) };
}

test.for([
  ['an inventory', parseInventory, 'defaults: {memory: 4G, caches: auto}\nhosts: {b: {identity_file: ~/key}, 1: }'],
  ['the example of a project file, less the values that it sets', parseProject, EXAMPLE.replace(/=\w+/g, '')],
  ['a project file with tasks', parseProject, 'timeout: 2m\nprepare: {run: x}\ntasks: {constructor: {run: [a]}}'],
])('gives %s as it was checked, also once the copy is damaged', ([, parse, text], { sandbox }) => {
  const { files } = cacheIn(sandbox);
  const fresh = parse('/a/file.yaml', text);
  expect([parse('/a/file.yaml', text), files().length]).toEqual([fresh, 1]);
  writeFileSync(files()[0], '{"hosts":');
  expect(parse('/a/file.yaml', text)).toEqual(fresh);
});

test('uses a copy only for the same text, place, home and build', ({ sandbox }) => {
  const { folder, files } = cacheIn(sandbox);
  const text = 'hosts: [a]';
  parseInventory('/a/hosts.yaml', text);
  writeFileSync(files()[0], '{"source":"the copy"}');
  const isCopy = (path = '/a/hosts.yaml', source = text) => parseInventory(path, source).source === 'the copy';
  expect([isCopy(), isCopy('/b/hosts.yaml'), isCopy(undefined, 'hosts: [b]')]).toEqual([true, false, false]);
  keepCheckedIn({ folder, build: 'two' });
  expect(isCopy()).toBe(false);
  keepCheckedIn({ folder, build: 'one' });
  vi.stubEnv('HOME', '/elsewhere');
  expect(isCopy()).toBe(false);
});

test.for(['env: {TOKEN: secret}', 'setup: export TOKEN=secret', 'launcher: env TOKEN=secret'])(
  'makes no copy of %s',
  (keys, { sandbox }) => {
    const { files } = cacheIn(sandbox);
    expect([parseInventory('/a/hosts.yaml', `hosts: {a: , b: {${keys}}}`).hosts.length, files()]).toEqual([2, []]);
  },
);

test.for([
  ['TOKEN=secret', 0],
  ['TOKEN', 1],
])('makes no copy of the value in a task with env %s', ([entry, copies], { sandbox }) => {
  const { files } = cacheIn(sandbox);
  const { tasks } = parseProject('/a/.mirror.yaml', `tasks: {a: {run: x}, b: {run: x, env: [${entry}]}}`);
  expect([tasks.b.env, files().length]).toEqual([[entry], copies]);
});
