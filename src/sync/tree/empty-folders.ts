import { readdirSync } from 'node:fs';
import { asBytes, type Bytes, childOf, localPath, parentOf } from '../../system/bytes.js';
import { hollowFolders } from './look.js';

// git lists no folder that has no file in it, but a command may count on one: `mkdir out && make`.

/** A folder has two links, and one more for each folder in it. On a Mac, files count too. */
const OWN_LINKS = 2;

/** The folders that may have one in them that is not among the paths. The rest need not be read. */
function withUnknownFolders(paths: readonly Bytes[], links: ReadonlyMap<Bytes, number>): Bytes[] {
  const left = new Map(links);
  for (const path of process.platform === 'darwin' ? paths : links.keys()) {
    const count = left.get(parentOf(path));
    if (count !== undefined) left.set(parentOf(path), count - 1);
  }
  // Some disks, such as btrfs and a Windows share, give every folder the same number.
  const isCounted = [...left.values()].every((count) => count >= OWN_LINKS);
  return ['', ...[...left.keys()].filter((folder) => !isCounted || left.get(folder) !== OWN_LINKS)];
}

function foldersOf(root: string, folder: Bytes): Bytes[] {
  try {
    const entries = readdirSync(localPath(root, folder), { withFileTypes: true, encoding: 'latin1' });
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => childOf(folder, asBytes(name)));
  } catch {
    return [];
  }
}

/**
 * Those that lie in a scanned folder and have no file at any depth, each followed by those in it. `links` has the link
 * count of each folder among the paths. One with only ignored files is not empty: made bare, it would pass for what was
 * built in it.
 */
export function findEmptyFolders(root: string, paths: readonly Bytes[], links: ReadonlyMap<Bytes, number>): Bytes[] {
  return withUnknownFolders(paths, links)
    .flatMap((folder) => foldersOf(root, folder))
    .flatMap((folder) => (links.has(folder) ? [] : (hollowFolders(root, folder)?.reverse() ?? [])));
}
