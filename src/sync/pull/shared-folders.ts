import { join } from 'node:path';
import type { HostConfig } from '../../config/host.js';
import { hostKey } from '../../state/names.js';
import { projectFolder } from '../../state/projects.js';
import type { Bytes } from '../../system/bytes.js';
import { readRecord, writeAtomically } from '../../system/files.js';
import { hollowFolders, lookAt } from '../tree/look.js';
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

  private load(): Map<Bytes, unknown> {
    return new Map(Object.entries(readRecord<object>(this.path) ?? {}) as [Bytes, unknown][]);
  }

  /** It tells a folder from a new one of the same name, which often has the same inode. */
  private birthOf(folder: Bytes): number | undefined {
    const stats = lookAt(this.root, folder);
    return stats?.isDirectory() ? stats.birthtimeMs : undefined;
  }

  /** Also those that were made anew and are empty, as after `rm -r build; mkdir build`. */
  deletedHere(): Bytes[] {
    const deleted = [...this.load()].filter(([folder, known]) => {
      const birth = this.birthOf(folder);
      return birth === undefined || (birth !== known && hollowFolders(this.root, folder));
    });
    return deleted.map(([folder]) => folder).filter(isSafePath);
  }

  update(added: readonly Bytes[], forgotten: readonly Bytes[] = []): void {
    if (added.length + forgotten.length === 0) return;
    const known = this.load();
    const before = JSON.stringify([...known]);
    for (const folder of forgotten) known.delete(folder);
    for (const folder of added) known.set(folder, this.birthOf(folder) ?? null);
    if (JSON.stringify([...known]) === before) return;
    writeAtomically(this.path, JSON.stringify(Object.fromEntries([...known].slice(-MOST_REMEMBERED))));
  }
}
