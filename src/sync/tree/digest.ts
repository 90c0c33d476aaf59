import { fstatSync } from 'node:fs';
import type { Bytes } from '../../system/bytes.js';
import { shortHash } from '../../system/ids.js';
import { lookAt } from './look.js';
import { bytesOf, inodeAt, joinPaths, type Tree, trustedStats, without } from './tree.js';

/** What it takes to tell later whether a tree is still the same. */
export interface TreeMark {
  /** Of every path with its mode, size, inode and times. */
  digest: string;
  /** A file had only just been written, so a second write might not show in its times. */
  isRacy: boolean;
  /** The files that the run's own output went to, which the digest leaves out. */
  logs?: Bytes[];
}

/** The files that this process's stdout and stderr go to. */
function ownOutputs(): { dev: number; ino: number }[] {
  return [1, 2].map((descriptor) => fstatSync(descriptor)).filter((stats) => stats.isFile());
}

/** As after `mirror task test >test.log`. What is written there is no edit. */
export function isOwnLog(root: string, path: Bytes): boolean {
  const stats = lookAt(root, path);
  return ownOutputs().some(({ dev, ino }) => dev === stats?.dev && ino === stats.ino);
}

export function ownLogs(tree: Tree): Bytes[] {
  const inodes = ownOutputs().map(({ ino }) => ino);
  if (inodes.length === 0) return [];
  return tree.paths.filter((path, index) => inodes.includes(inodeAt(tree, index)) && isOwnLog(tree.root, path));
}

function withoutLogs(tree: Tree, logs: readonly Bytes[]): Tree {
  if (logs.length === 0) return tree;
  const marks = Uint8Array.from(tree.paths, (path) => Number(logs.includes(path)));
  return without(tree, marks)[0];
}

function digestOf({ paths, stats }: Tree): string {
  return shortHash(joinPaths(paths), bytesOf(stats));
}

export function markTree(whole: Tree): TreeMark {
  const logs = ownLogs(whole);
  const tree = withoutLogs(whole, logs);
  return { digest: digestOf(tree), isRacy: !bytesOf(trustedStats(tree)).equals(bytesOf(tree.stats)), logs };
}

/**
 * Null if that cannot be told. A file that was written again with the same content has changed. `logs` are those that
 * other clients of the run have made since.
 */
export function hasChanged(mark: TreeMark, tree: Tree, logs: readonly Bytes[] = []): boolean | null {
  if (mark.digest !== digestOf(withoutLogs(tree, [...(mark.logs ?? []), ...logs, ...ownLogs(tree)]))) return true;
  return mark.isRacy ? null : false;
}
