import { join } from 'node:path';
import type { HostConfig } from '../../config/host.js';
import { hostKey } from '../../state/names.js';
import { projectFolder } from '../../state/projects.js';
import type { Bytes } from '../../system/bytes.js';
import { lookAt } from '../tree/look.js';
import { isSafePath } from './outputs.js';
import { addToPathRecord, loadPathRecord } from './path-record.js';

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

  /** It tells a folder from a new one of the same name, which often has the same inode. */
  private birthOf(folder: Bytes): number | undefined {
    const stats = lookAt(this.root, folder);
    return stats?.isDirectory() ? stats.birthtimeMs : undefined;
  }

  /** Those that are gone here, and those that were made anew, as after `rm -r build; mkdir build`. */
  findDeleted(): { missing: Bytes[]; renewed: Bytes[] } {
    const found: ReturnType<SharedFolders['findDeleted']> = { missing: [], renewed: [] };
    for (const [folder, known] of loadPathRecord(this.path)) {
      if (!isSafePath(folder)) continue;
      const birth = this.birthOf(folder);
      if (birth === undefined) found.missing.push(folder);
      else if (birth !== known) found.renewed.push(folder);
    }
    // Where the system has no birth times, Node gives the ctime.
    const top = found.renewed.length > 0 ? lookAt(this.root, '') : undefined;
    return top?.birthtimeMs === top?.ctimeMs ? { ...found, renewed: [] } : found;
  }

  /** Records these as they are now, and forgets those of them that are gone. */
  update(folders: readonly Bytes[]): void {
    if (folders.length === 0) return;
    const known = loadPathRecord(this.path);
    const births = folders.map((folder) => [folder, this.birthOf(folder)] as const);
    const changed = births.filter(([folder, birth]) => known.get(folder) !== birth);
    addToPathRecord(this.path, new Map(changed), MOST_REMEMBERED);
  }
}
