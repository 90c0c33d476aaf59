import { createHash } from 'node:crypto';
import { readFileSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import type { HostConfig } from '../../config/host.js';
import { hostKey } from '../../state/names.js';
import { projectFolder } from '../../state/projects.js';
import { type Bytes, localPath } from '../../system/bytes.js';
import { lookAt } from '../tree/look.js';
import { signatureOf } from '../tree/tree.js';
import { isSafePath } from './outputs.js';
import { addToPathRecord, loadPathRecord, type PathRecord } from './path-record.js';
import { type Pulled, pulledInTurn } from './pulled.js';
import { isProgramHere, SETTINGS_OR_DATA } from './written.js';

// An output that both sides have may be built again here, and ignored files are not sent. The host's build tool would
// then find its own up to date, so the host's tests would use the old file, and a build would leave the local one in
// place. Deleting the host's first has it built again, or missed.

/** A host's outputs that are not here as pulled, each with the signature of the local file that was last dealt with. */
export type Twins = PathRecord;

export interface Overtaken {
  path: Bytes;
  /** Of the local file. The host's may stay if it has the same. */
  digest: string | undefined;
}

const MOST_REMEMBERED = 20_000;
const LARGEST_COMPARED = 16 * 1024 * 1024;

function pathOf(stateDir: string, root: string, host: HostConfig): string {
  return join(projectFolder(stateDir, root), `twins-${hostKey(host)}`);
}

export function loadTwins(stateDir: string, root: string, host: HostConfig): Twins {
  return loadPathRecord(pathOf(stateDir, root, host));
}

export function addTwins(stateDir: string, root: string, host: HostConfig, added: Twins): void {
  addToPathRecord(pathOf(stateDir, root, host), added, MOST_REMEMBERED);
}

/** For outputs that stayed on the host. A local program that is still there was built meanwhile, and so is the newer. */
export function twinsOf(root: string, stayed: readonly Bytes[]): Twins {
  return new Map(
    stayed.map((path) => {
      const here = lookAt(root, path);
      return [path, here && !isProgramHere(here) ? signatureOf(here).join() : ''];
    }),
  );
}

function digestOf(root: string, path: Bytes, { size }: Stats): string | undefined {
  try {
    const content = size > LARGEST_COMPARED ? undefined : readFileSync(localPath(root, path));
    return content && createHash('sha256').update(content).digest('hex');
  } catch {
    return undefined;
  }
}

/** What has become of a host's outputs here. `seen` is to be added to the twins once the host has dealt with them. */
export function lookAtOutputs(
  root: string,
  pulled: Pulled,
  twins: Twins,
  isIgnored: (path: Bytes) => boolean,
): { missing: Bytes[]; overtaken: Overtaken[]; seen: Twins } {
  const missing: Bytes[] = [];
  const overtaken: Overtaken[] = [];
  const seen: Twins = new Map();
  for (const path of new Set([...pulled.keys(), ...twins.keys()])) {
    const here = lookAt(root, path);
    if ((!here || here.isDirectory()) && pulled.has(path)) missing.push(path);
    if (!here?.isFile() || pulledInTurn(pulled, path, here) !== undefined || !isIgnored(path)) continue;
    const signature = signatureOf(here).join();
    if (twins.get(path) === signature || SETTINGS_OR_DATA.test(path) || !isSafePath(path)) continue;
    overtaken.push({ path, digest: digestOf(root, path, here) });
    seen.set(path, signature);
  }
  return { missing, overtaken, seen };
}
