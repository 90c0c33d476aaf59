import { statSync } from 'node:fs';
import { join } from 'node:path';
import { removeDrafts, removeOlder, writeAtomically } from '../system/files.js';
import { prunePeaks } from './peaks.js';
import { listProjects } from './projects.js';
import { pruneTrash } from './trash.js';

const DAY_MS = 86_400_000;

export function pruneState(stateDir: string, now: number): void {
  removeOlder(join(stateDir, 'runs'), now - 14 * DAY_MS);
  removeOlder(join(stateDir, 'staging'), now - DAY_MS);
  pruneTrash(stateDir, now);
  const projects = listProjects(stateDir).flatMap(({ folder }) => [folder, join(folder, 'stat-cache')]);
  for (const folder of [join(stateDir, 'sweeps'), join(stateDir, 'failures'), ...projects])
    removeDrafts(folder, now - DAY_MS);
}

export function pruneStateDaily(stateDir: string, now: number): void {
  const marker = join(stateDir, 'last-run-prune');
  const pruned = statSync(marker, { throwIfNoEntry: false })?.mtimeMs;
  if (pruned !== undefined && Math.abs(now - pruned) < DAY_MS) return;
  writeAtomically(marker, '');
  pruneState(stateDir, now);
  prunePeaks(stateDir, now);
}
