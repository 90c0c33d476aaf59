import { join } from 'node:path';
import { projectFolder } from '../../state/projects.js';
import type { Bytes } from '../../system/bytes.js';
import { type FileFacts, STRIDE, signatureOf } from '../tree/tree.js';
import { addToPathRecord, loadPathRecord, type PathRecord } from './path-record.js';

/** The files that pulls wrote, the latest last. Each has its signature at that time, and the turn of its run. */
export type Pulled = PathRecord;

const MOST_REMEMBERED = 50_000;
const WORK = 'work';

function pathOf(stateDir: string, root: string): string {
  return join(projectFolder(stateDir, root), 'pulled.json');
}

export function loadPulled(stateDir: string, root: string): Pulled {
  return loadPathRecord(pathOf(stateDir, root));
}

/** A path with no entry is forgotten. */
export function addPulled(stateDir: string, root: string, added: Pulled): void {
  addToPathRecord(pathOf(stateDir, root), added, MOST_REMEMBERED);
}

/** `holdsWork` marks a source that a build made from uncommitted work, as a formatter does. */
export function pulledEntry(stats: FileFacts, turn: number, holdsWork = false): string {
  return `${signatureOf(stats).join()},${turn}${holdsWork ? `,${WORK}` : ''}`;
}

/** The file is as a pull left it, and has none of the user's own work in it. */
export function isMerelyPulled(pulled: Pulled, path: Bytes, stats: FileFacts): boolean {
  // Where times count in whole seconds, an edit that came right after the pull may not show.
  if (stats.ctimeMs % 1000 === 0) return false;
  return pulledInTurn(pulled, path, stats) !== undefined && !String(pulled.get(path)).endsWith(WORK);
}

/** The turn of the run that pulled a file, if it is still as that left it. */
export function pulledInTurn(pulled: Pulled, path: Bytes, stats: FileFacts): number | undefined {
  const fields = String(pulled.get(path)).split(',');
  return fields.slice(0, STRIDE).join() === signatureOf(stats).join() ? Number(fields[STRIDE] ?? 0) : undefined;
}
