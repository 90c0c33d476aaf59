import { createHash, type Hash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { MOST_WRITTEN, type Written } from '../../host/api/push.js';
import { kindAt, modeAt, type Tree } from '../tree/tree.js';
import { chunksOf, isAsScanned } from './content.js';

/** What the host should find of one group. */
export interface Expected {
  group: number[];
  written: Written[];
  /** These are no longer what the scan saw, so nobody knows what rsync read of them. */
  unknown: number[];
}

/** rsync's bytes pass through this process, so it must not be busy for long. */
const BYTES_AT_ONCE = 1024 * 1024;
const COST_OF_A_FILE = 32 * 1024;
const SCRATCH_BYTES = 256 * 1024;

/** In groups of one kind and mode, each small enough for one call. */
export function groupByMode(tree: Tree, indexes: readonly number[]): number[][] {
  const open = new Map<number, number[]>();
  const groups: number[][] = [];
  for (const index of indexes) {
    const group = open.get(modeAt(tree, index));
    if (group && group.length < MOST_WRITTEN) group.push(index);
    else open.set(modeAt(tree, index), groups[groups.push([index]) - 1] as number[]);
  }
  return groups;
}

export function writtenOf(tree: Tree, group: readonly number[], hash?: Hash): Written {
  const [first = 0] = group;
  // Nobody on the host can read back a file that is closed to its owner.
  const isReadable = (modeAt(tree, first) & 0o400) !== 0;
  return {
    kind: kindAt(tree, first),
    mode: modeAt(tree, first),
    paths: group.map((index) => tree.paths[index] ?? ''),
    digest: isReadable ? hash?.digest('hex') : undefined,
  };
}

async function expectOf(tree: Tree, group: number[], signal?: AbortSignal): Promise<Expected> {
  if (kindAt(tree, group[0] ?? 0) === 'folder') return { group, written: [writtenOf(tree, group)], unknown: [] };
  const [known, unknown]: [number[], number[]] = [[], []];
  let hash = createHash('sha256');
  let work = 0;
  const scratch = Buffer.allocUnsafe(SCRATCH_BYTES);
  for (const index of group) {
    const before = hash.copy();
    try {
      for (const chunk of chunksOf(tree, index, scratch)) {
        hash.update(chunk);
        work += chunk.length + COST_OF_A_FILE;
        if (work < BYTES_AT_ONCE) continue;
        work = 0;
        await setImmediate(undefined, { signal });
      }
      if (kindAt(tree, index) === 'link') hash.update('\n');
      known.push(index);
    } catch {
      hash = before;
      unknown.push(index);
    }
    signal?.throwIfAborted();
  }
  const written = known.length > 0 ? [writtenOf(tree, known, hash)] : [];
  return { group, written: unknown.length > 0 ? [...written, writtenOf(tree, unknown)] : written, unknown };
}

/** What the host should find at these entries. */
export async function expectWritten(tree: Tree, indexes: readonly number[], signal?: AbortSignal): Promise<Expected[]> {
  const expected: Expected[] = [];
  for (const group of groupByMode(tree, indexes)) expected.push(await expectOf(tree, group, signal));
  return expected;
}

/** After rsync, for what was worked out while it ran. Only a group in which something has changed is read again. */
export async function reviseWritten(
  tree: Tree,
  early: readonly Expected[],
  vanished: ReadonlySet<number>,
  signal?: AbortSignal,
): Promise<Expected[]> {
  const stands = (index: number): boolean =>
    !vanished.has(index) && (kindAt(tree, index) === 'folder' || isAsScanned(tree, index));
  const standing = new Set(early.filter(({ group, unknown }) => unknown.length === 0 && group.every(stands)));
  const again = early.flatMap((expected) => (standing.has(expected) ? [] : expected.group));
  const left = again.filter((index) => !vanished.has(index));
  return [...standing, ...(await expectWritten(tree, left, signal))];
}
