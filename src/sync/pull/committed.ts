import { createHash } from 'node:crypto';
import { readFileSync, readlinkSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { asBytes, type Bytes, localPath, parentOf, toText } from '../../system/bytes.js';
import { git } from '../../system/git.js';
import { gitFolders } from '../../system/paths.js';
import { hasFolder } from '../tree/look.js';

/** Tells whether git could give a local file back, byte for byte. */
export type IsInGit = (path: Bytes, stats: Stats) => boolean;

interface Blob {
  id: string;
  size: number;
}

/** A larger file is not worth reading: the trash takes it at no cost. */
const LARGEST = 64 * 1024 * 1024;
const PLACES = [':0:', 'HEAD:'];

/** The paths by the folder that git is asked in: the top of a nested repository, or the root. */
export function groupByRepository(root: string, paths: readonly Bytes[]): Map<Bytes, Bytes[]> {
  const tops = new Map<Bytes, Bytes>([['', '']]);
  const isTop = (folder: Bytes): boolean =>
    hasFolder(root, folder) && gitFolders(join(root, toText(folder))) !== undefined;
  const topOf = (folder: Bytes): Bytes => {
    const top = tops.get(folder) ?? (isTop(folder) ? folder : topOf(parentOf(folder)));
    tops.set(folder, top);
    return top;
  };
  const groups = new Map<Bytes, Bytes[]>();
  for (const path of paths) {
    const top = topOf(parentOf(path));
    if (!groups.get(top)?.push(path)) groups.set(top, [path]);
  }
  return groups;
}

export function pathIn(top: Bytes, path: Bytes): Bytes {
  return asBytes(path.slice(top ? top.length + 1 : 0));
}

/** What the index and HEAD have at each path. Where git cannot answer, they have nothing. */
async function readBlobs(root: string, top: Bytes, paths: readonly Bytes[]): Promise<[Bytes, Blob[]][]> {
  const names = paths.flatMap((path) => PLACES.map((place) => `${place}./${pathIn(top, path)}\n`));
  const options = { input: Buffer.from(names.join(''), 'latin1'), env: { GIT_NO_LAZY_FETCH: '1' } };
  const output = await git(join(root, toText(top)), ['cat-file', '--batch-check'], options).catch(() => '');
  const lines = output.toString().split('\n');
  return paths.map((path, index) => [
    path,
    lines.slice(index * PLACES.length, (index + 1) * PLACES.length).flatMap((line) => {
      const [, id, size] = /^([0-9a-f]+) blob (\d+)$/.exec(line) ?? [];
      return id ? { id, size: Number(size) } : [];
    }),
  ]);
}

/** The bytes themselves are hashed: `git status` believes flags and times, and a filter may drop what a file holds. */
function isBlob(file: string | Buffer, stats: Stats, { id, size }: Blob): boolean {
  if (size !== stats.size || size > LARGEST) return false;
  const content = stats.isSymbolicLink() ? readlinkSync(file, 'buffer') : readFileSync(file);
  const hash = createHash(id.length === 40 ? 'sha1' : 'sha256').update(`blob ${content.length}\0`);
  return hash.update(content).digest('hex') === id;
}

/** Asks git once for each repository. The answer is no for any other path. */
export async function askGit(root: string, paths: readonly Bytes[]): Promise<IsInGit> {
  const blobs = new Map<Bytes, Blob[]>();
  // git reads one name from each line.
  const askable = paths.filter((path) => !/[\n\r]/.test(path));
  for (const [top, inner] of groupByRepository(root, askable))
    for (const [path, found] of await readBlobs(root, top, inner)) blobs.set(path, found);
  return (path, stats) => blobs.get(path)?.some((blob) => isBlob(localPath(root, path), stats, blob)) ?? false;
}
