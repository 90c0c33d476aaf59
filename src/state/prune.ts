import { statSync } from 'node:fs';
import { join } from 'node:path';
import { removeOlder, writeAtomically } from '../system/files.js';
import { prunePeaks } from './peaks.js';
import { pruneTrash } from './trash.js';

const DAY_MS = 86_400_000;

export function pruneState(stateDir: string, now: number): void {
  removeOlder(join(stateDir, 'runs'), now - 14 * DAY_MS);
  removeOlder(join(stateDir, 'staging'), now - DAY_MS);
  pruneTrash(stateDir, now);
}

export function pruneStateDaily(stateDir: string, now: number): void {
  const marker = join(stateDir, 'last-run-prune');
  const pruned = statSync(marker, { throwIfNoEntry: false })?.mtimeMs;
  if (pruned !== undefined && Math.abs(now - pruned) < DAY_MS) return;
  writeAtomically(marker, '');
  pruneState(stateDir, now);
  prunePeaks(stateDir, now);
}
