import type { Bytes } from '../../system/bytes.js';
import { readRecord, writeAtomically } from '../../system/files.js';

/** An entry for each of a tree's paths, the latest last. */
export type PathRecord = Map<Bytes, unknown>;

export function loadPathRecord(file: string): PathRecord {
  return new Map(Object.entries(readRecord<object>(file) ?? {}) as [Bytes, unknown][]);
}

/** Adds to what is stored now, since another run may have written meanwhile. A path with no entry is forgotten. */
export function addToPathRecord(file: string, added: PathRecord, most: number): void {
  if (added.size === 0) return;
  const all = [...[...loadPathRecord(file)].filter(([path]) => !added.has(path)), ...added];
  writeAtomically(file, JSON.stringify(Object.fromEntries(all.slice(-most))));
}
