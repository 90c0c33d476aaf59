import { existsSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { registerProject } from '../../src/state/projects.js';
import { pruneState } from '../../src/state/prune.js';
import { draftOf } from '../../src/system/files.js';
import { expect, test } from '../support/test.mjs';

function plant(path, hours) {
  writeFileSync(path, '');
  utimesSync(path, 0, Date.now() / 1000 - hours * 3600);
  return path;
}

test("removes the draft of a worktree's record that a kill left, and nothing else there", async ({ sandbox }) => {
  const client = sandbox.client();
  const cwd = client.project();
  const path = (await client.mirror(['worktree', 'new'], { cwd })).stdout.trim();
  const paths = [plant(draftOf(`${path}.json`), 0), `${path}.json`, path];
  expect((await client.mirror(['worktree', 'gc'], { cwd })).status).toBe(0);
  expect(paths.map(existsSync)).toEqual([false, true, true]);
});

test("prunes a project's drafts once nothing can be writing them", ({ sandbox }) => {
  const { stateDir, home } = sandbox.client();
  const record = join(registerProject(stateDir, home), 'pulled.json');
  const paths = [plant(draftOf(record), 25), plant(draftOf(record), 23), plant(record, 25)];
  pruneState(stateDir, Date.now());
  expect(paths.map(existsSync)).toEqual([false, true, true]);
});
