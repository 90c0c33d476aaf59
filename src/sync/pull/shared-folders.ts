import { join } from 'node:path';
import type { HostConfig } from '../../config/host.js';
import { hostKey } from '../../state/names.js';
import { projectFolder } from '../../state/projects.js';
import type { Bytes } from '../../system/bytes.js';
import { readRecord, writeAtomically } from '../../system/files.js';
import { hasFolder } from '../tree/look.js';
import { isSafePath } from './outputs.js';

const MOST_REMEMBERED = 20_000;

/** The empty folders that a host's jobs got or made. No push removes an ignored one, so these are followed by name. */
export class SharedFolders {
  private readonly path: string;

  constructor(
    stateDir: string,
    private readonly root: string,
    host: HostConfig,
  ) {
    this.path = join(projectFolder(stateDir, root), `folders-${hostKey(host)}`);
  }

  private load(): Set<Bytes> {
    return new Set(readRecord<{ folders: Bytes[] }>(this.path)?.folders);
  }

  deletedHere(): Set<Bytes> {
    return new Set([...this.load()].filter((folder) => isSafePath(folder) && !hasFolder(this.root, folder)));
  }

  update(added: readonly Bytes[], forgotten: ReadonlySet<Bytes> = new Set()): void {
    if (added.length + forgotten.size === 0) return;
    const known = this.load();
    if (forgotten.size === 0 && added.every((folder) => known.has(folder))) return;
    const folders = new Set([...[...known].filter((folder) => !forgotten.has(folder)), ...added]);
    writeAtomically(this.path, JSON.stringify({ folders: [...folders].slice(-MOST_REMEMBERED) }));
  }
}
