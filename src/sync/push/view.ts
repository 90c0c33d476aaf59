import type { Kind, Listed } from '../../host/api/listing.js';
import { listFolders } from '../../host/api/mirror.js';
import { fetchFiles } from '../../host/api/pull.js';
import type { Session } from '../../host/session.js';
import { asBytes, type Bytes, bytes, childOf, parentOf, withoutSlash } from '../../system/bytes.js';
import { kindAt, modeAt, sizeAt } from '../tree/tree.js';
import type { Manifest } from './manifest.js';
import { MOST_RULE_BYTES } from './output-rules.js';

/** How a plan looks into a mirror. */
export interface MirrorReader {
  list(folders: readonly Bytes[]): Promise<Listed[]>;
  read(paths: readonly Bytes[]): Promise<Map<Bytes, Buffer>>;
}

export function readerOf(session: Session, purpose: 'push' | 'survey'): MirrorReader {
  return {
    list: (folders) => listFolders(session, folders, purpose),
    read: (paths) => fetchFiles(session, paths, MOST_RULE_BYTES),
  };
}

export interface Remote {
  kind: Kind;
  mode: number;
  /** Unset for what was kept, and has not changed since. */
  size?: number;
  /** Its place in the manifest, while it still is what was pushed. */
  pushedAt?: number;
}

export const IN_GIT_FOLDER = /(^|\/)\.git\//;

/** What a mirror is known to hold, folder by folder. */
export class MirrorView {
  private readonly folders = new Map<Bytes, Map<Bytes, Remote>>();

  static empty(): MirrorView {
    const view = new MirrorView();
    view.folders.set('', new Map());
    return view;
  }

  static after(manifest: Manifest, changes: readonly Listed[]): MirrorView {
    const view = MirrorView.empty();
    manifest.paths.forEach((path, index) => {
      const kind = kindAt(manifest, index);
      view.put(path, { kind, mode: modeAt(manifest, index) & 0o777, size: sizeAt(manifest, index), pushedAt: index });
      if (kind === 'folder') view.folders.set(path, new Map());
    });
    for (const path of manifest.watched) {
      view.put(path, { kind: 'folder', mode: 0o700 });
      view.folders.set(path, new Map());
    }
    for (const name of manifest.kept)
      view.put(withoutSlash(name), { kind: name.endsWith('/') ? 'folder' : 'file', mode: 0o700 });
    for (const top of Object.keys(manifest.repos))
      view.put(childOf(asBytes(top), bytes`.git`), { kind: 'folder', mode: 0o700 });
    for (const { path, sign } of changes) if (sign === '-') view.folders.get(parentOf(path))?.delete(path);
    for (const { path, sign, kind, mode, size } of changes) if (sign === '+') view.put(path, { kind, mode, size });
    return view;
  }

  contentOf(folder: Bytes): Iterable<[Bytes, Remote]> {
    return this.folders.get(folder) ?? [];
  }

  allContent(): [Bytes, Remote][] {
    return [...this.folders.values()].flatMap((content) => [...content]);
  }

  /** Asks the host about those folders that are not known yet. */
  async list(reader: MirrorReader, folders: readonly Bytes[]): Promise<void> {
    const unknown = folders.filter((folder) => !this.folders.has(folder));
    if (unknown.length === 0) return;
    const listing = await reader.list(unknown);
    for (const folder of unknown) this.folders.set(folder, new Map());
    for (const { path, kind, mode, size } of listing) this.put(path, { kind, mode, size });
  }

  private put(path: Bytes, remote: Remote): void {
    this.folders.get(parentOf(path))?.set(path, remote);
  }
}
