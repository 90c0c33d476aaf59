import { join } from 'node:path';
import { readRecord, writeAtomically } from '../system/files.js';
import { shortHash } from '../system/ids.js';

// Parsing and checking the two YAML files takes a fifth of the program's start, so it keeps what came of that.

/** A folder that is this user's alone and is pruned by age, and a digest of the program that fills it. */
export interface CodeCache {
  folder: string;
  build: string;
}

let cache: CodeCache | undefined;

/** Only the program calls this. The library checks a file each time. */
export function keepCheckedIn(given: CodeCache | undefined): void {
  cache = given;
}

/** What `check` gives, or gave before. `inputs` are all that it depends on. */
export function checked<T extends object>(inputs: string[], check: () => T, mayKeep = (_: T): boolean => true): T {
  const file = cache && join(cache.folder, `checked-${shortHash(cache.build, ...inputs)}`);
  const kept = file && attempt(() => readRecord<T>(file));
  if (kept) return kept as T;
  const result = check();
  if (file && mayKeep(result)) attempt(() => writeAtomically(file, JSON.stringify(result)));
  return result;
}

/** It only saves time, so no trouble with it is worth a failure. */
function attempt<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}
