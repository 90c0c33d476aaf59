import type { Bytes } from '../../system/bytes.js';
import type { RepoRecord } from '../git/repos.js';
import { loadEntries, saveEntries } from '../tree/entries-file.js';
import { type Entries, STRIDE } from '../tree/tree.js';

/** What the mirror on one host held when its epoch was written. It is a cache: without it a push compares by content. */
export interface Manifest extends Entries {
  epoch: string;
  /** Ignored or excluded things that only the mirror has. A folder ends with a slash. */
  kept: Bytes[];
  /** Folders that only the mirror has, and that the snapshot lists all the same. */
  watched: Bytes[];
  /** Once pushed, and being removed. They matter only if that push was cut short. */
  leaving: Bytes[];
  repos: Record<string, RepoRecord>;
  watchDigest: string;
  /** The text of each .gitignore that a build wrote and that stays, by folder. */
  outputRules?: Record<string, Bytes>;
  /** How many entries the host's list of pushed paths has. */
  noted?: number;
  /** The mirror's times were put in the order of these. */
  isOrdered?: true;
}

/** Has the next push look at these files again, as it does for a racy one, whose ctime is negative too. */
export function distrust({ stats }: Manifest, indexes: readonly number[]): void {
  for (const index of indexes) {
    const ctime = (index + 1) * STRIDE - 1;
    stats[ctime] = -Math.abs(stats[ctime] ?? 0);
  }
}

export function saveManifest(path: string, manifest: Manifest): void {
  saveEntries(path, manifest);
}

export function loadManifest(path: string | undefined, likely?: Entries): Manifest | undefined {
  return path === undefined ? undefined : loadEntries(path, likely?.paths);
}
