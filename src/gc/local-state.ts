import { rmSync } from 'node:fs';
import { recordHistory } from '../state/history.js';
import { type KnownProject, listProjects } from '../state/projects.js';
import { pruneState } from '../state/prune.js';
import { isGone } from '../system/paths.js';

/** Removes the state of projects whose root is gone, and returns them. */
export function sweepLocalState(stateDir: string, now: number, dryRun = false): KnownProject[] {
  const dead = listProjects(stateDir).filter(({ root }) => isGone(root));
  if (dryRun) return dead;
  for (const { folder } of dead) {
    rmSync(folder, { recursive: true, force: true });
    recordHistory(stateDir, now, { host: null, action: 'removed', reason: 'root-gone', path: folder });
  }
  pruneState(stateDir, now);
  return dead;
}
