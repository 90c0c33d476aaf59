import type { Listed } from '../../host/api/listing.js';
import type { Bytes } from '../../system/bytes.js';
import { countSame, type Entries, foldersIn, indexPaths, isSameAt, without } from '../tree/tree.js';
import type { Manifest } from './manifest.js';
import { makePlan, type Plan, type PlanInput } from './plan.js';
import { MirrorView } from './view.js';

/** A folder that a build swapped for a link may lead to the same files, which then look untouched. */
function hasLostFolder(changes: readonly Listed[]): boolean {
  const folders = changes.filter(({ kind }) => kind === 'folder');
  const present = new Set(folders.filter(({ sign }) => sign === '+').map(({ path }) => path));
  return folders.some(({ path }) => !present.has(path));
}

/** Marks, in the tree and in the manifest, the files that neither side has touched since the push. */
function findSettled(tree: Entries, manifest: Entries, changes: readonly Listed[]): [Uint8Array, Uint8Array] {
  const [here, there] = [new Uint8Array(tree.paths.length), new Uint8Array(manifest.paths.length)];
  if (hasLostFolder(changes)) return [here, there];
  let indexes: Map<Bytes, number> | undefined;
  for (let index = 0, next = 0; index < tree.paths.length; ) {
    const path = tree.paths[index] ?? '';
    if (manifest.paths[next] !== path) indexes ??= indexPaths(manifest);
    const at = manifest.paths[next] === path ? next : indexes?.get(path);
    const count = at === undefined || !isSameAt(tree, index, manifest, at) ? 0 : countSame(tree, index, manifest, at);
    if (at !== undefined) {
      here.fill(1, index, index + count);
      there.fill(1, at, at + count);
      next = at + (count || 1);
    }
    index += count || 1;
  }
  const touched = new Set(changes.map(({ path }) => path));
  for (const [entries, marks] of [
    [tree, here],
    [manifest, there],
  ] as const) {
    for (const index of foldersIn(entries)) marks[index] = 0;
    if (touched.size > 0)
      for (let index = 0; index < marks.length; index++) if (touched.has(entries.paths[index] ?? '')) marks[index] = 0;
  }
  return [here, there];
}

/** The plan for a mirror whose epoch is the manifest's. It looks only at folders, and at files that changed on either side. */
export async function replan(
  input: Pick<PlanInput, 'reader' | 'tree' | 'rules' | 'repos'>,
  pushed: Manifest,
  changes: readonly Listed[],
): Promise<Plan> {
  const [here, there] = findSettled(input.tree, pushed, changes);
  const [tree, origins] = without(input.tree, here);
  const [manifest] = without(pushed, there);
  const plan = await makePlan({ ...input, tree, manifest, view: MirrorView.after(manifest, changes), isValid: true });
  const originOf = (index: number): number => origins[index] ?? 0;
  return {
    ...plan,
    send: plan.send.map(originOf),
    replaces: new Map([...plan.replaces].map(([index, remote]) => [originOf(index), remote])),
  };
}
