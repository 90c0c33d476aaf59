import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import type { HostConfig } from '../../config/host.js';
import { hostKey } from '../../state/names.js';
import { projectFolder } from '../../state/projects.js';
import { type Bytes, localPath } from '../../system/bytes.js';
import { loadEntries, saveEntries } from '../tree/entries-file.js';
import { anchored, scopeOf } from '../tree/globs.js';
import { pathsIn } from '../tree/look.js';
import { RESERVED } from '../tree/scan.js';
import { type Entries, signatureOf, trustedStats } from '../tree/tree.js';

/** The local files that a run's globs matched when it began. A pull may replace those that are still the same. */
export interface Baseline extends Entries {
  run: string;
}

export function readBaseline(run: string, root: string, globs: readonly string[]): Baseline {
  const readAt = Date.now();
  const matches = anchored(globs);
  const found = new Map<Bytes, Float64Array>();
  const visit = (path: Bytes, depth: number): void => {
    try {
      const stats = lstatSync(localPath(root, path));
      if (RESERVED.test(path)) return;
      if (!stats.isDirectory()) return void (matches(path) && found.set(path, signatureOf(stats)));
      if (depth <= 0 && !matches(path)) return;
      for (const inner of pathsIn(root, path)) visit(inner, depth - 1);
    } catch {
      // What cannot be read is not vouched for, and so is never replaced.
    }
  };
  for (const { base, depth } of globs.map(scopeOf)) visit(base, depth);
  const stats = Float64Array.from([...found.values()].flatMap((signature) => [...signature]));
  return { run, paths: [...found.keys()], stats: trustedStats({ stats, readAt }) };
}

/** Only a mirror's last run can be pulled from, so each host needs one. */
function pathOf(stateDir: string, root: string, host: HostConfig): string {
  return join(projectFolder(stateDir, root), `baseline-${hostKey(host)}`);
}

export function saveBaseline(stateDir: string, root: string, host: HostConfig, baseline: Baseline): void {
  saveEntries(pathOf(stateDir, root, host), baseline);
}

export function loadBaseline(stateDir: string, root: string, host: HostConfig, run: string): Baseline | undefined {
  const baseline = loadEntries<Baseline>(pathOf(stateDir, root, host));
  return baseline?.run === run ? baseline : undefined;
}
