import { constants, type Stats } from 'node:fs';
import type { Kind } from '../../host/api/listing.js';
import type { Bytes } from '../../system/bytes.js';

export type FileFacts = Pick<Stats, 'mode' | 'size' | 'ino' | 'mtimeMs' | 'ctimeMs'>;

/** Paths with what lstat said of them, in flat arrays so that a hundred thousand compare at once. */
export interface Entries {
  /** A folder comes before what is in it. */
  paths: Bytes[];
  /** Mode, size, inode, mtime and ctime for each path. A folder has only its mode. */
  stats: Float64Array;
}

/** What a push sends. */
export interface Tree extends Entries {
  root: string;
  /** The tops of its git repositories; the root's own is the empty string. None outside git. */
  repos: Bytes[];
  /** Folders below the root whose own project file says `git: false`. */
  gitless: Bytes[];
  /** The globs that it was read by, all from the root: the root's own, and those of each project below it. */
  exclude: string[];
  /** Which of the paths are links. */
  links: Bytes[];
  /** The files and links that no repository tracks. */
  untracked: Bytes[];
  /** The folders outside git that an ignore file leaves out. */
  ignoredFolders: Bytes[];
  /** Ignored or not. The mirror's may have outputs, which must not go with them, so a job makes them, and no push does. */
  emptyFolders: Bytes[];
  /** Milliseconds, from before the first file was looked at. */
  readAt: number;
  /** Lines for the user, about what was left out. */
  notes: string[];
}

export const STRIDE = 5;
/** FAT counts its times in steps of two seconds. */
export const COARSEST_TICK_MS = 2100;
const SIZE = 1;
const MTIME = 3;
const CTIME = 4;
const KINDS = new Map<number, Kind>([
  [constants.S_IFREG, 'file'],
  [constants.S_IFDIR, 'folder'],
  [constants.S_IFLNK, 'link'],
]);

export function kindOf(mode: number): Kind {
  return KINDS.get(mode & constants.S_IFMT) ?? 'other';
}

/** Into an array of zeros. */
export function writeSignature(stats: FileFacts, into: Float64Array, at: number): void {
  into[at] = stats.mode;
  if (kindOf(stats.mode) === 'folder') return;
  into[at + SIZE] = stats.size;
  into[at + 2] = stats.ino;
  into[at + MTIME] = stats.mtimeMs;
  into[at + CTIME] = stats.ctimeMs;
}

export function signatureOf(stats: FileFacts): Float64Array {
  const signature = new Float64Array(STRIDE);
  writeSignature(stats, signature, 0);
  return signature;
}

export function factsAt({ stats }: Entries, index: number): FileFacts {
  const at = index * STRIDE;
  return {
    mode: stats[at] ?? 0,
    size: stats[at + SIZE] ?? 0,
    ino: stats[at + 2] ?? 0,
    mtimeMs: stats[at + MTIME] ?? 0,
    ctimeMs: stats[at + CTIME] ?? 0,
  };
}

export function modeAt({ stats }: Entries, index: number): number {
  return stats[index * STRIDE] ?? 0;
}

export function inodeAt({ stats }: Entries, index: number): number {
  return stats[index * STRIDE + 2] ?? 0;
}

export function kindAt(entries: Entries, index: number): Kind {
  return kindOf(modeAt(entries, index));
}

const folderIndexes = new WeakMap<Entries, number[]>();

/** The indexes of the folders. They are remembered, so `entries` must not change afterwards. */
export function foldersIn(entries: Entries): number[] {
  let found = folderIndexes.get(entries);
  if (found) return found;
  const { stats } = entries;
  const { S_IFMT, S_IFDIR } = constants;
  found = [];
  for (let at = 0; at < stats.length; at += STRIDE)
    if (((stats[at] ?? 0) & S_IFMT) === S_IFDIR) found.push(at / STRIDE);
  folderIndexes.set(entries, found);
  return found;
}

/** The top comes first. */
export function folderPaths(entries: Entries): Bytes[] {
  return ['', ...foldersIn(entries).map((index) => entries.paths[index] ?? '')];
}

export function sizeAt({ stats }: Entries, index: number): number {
  return stats[index * STRIDE + SIZE] ?? 0;
}

export function mtimeAt({ stats }: Entries, index: number): number {
  return stats[index * STRIDE + MTIME] ?? 0;
}

export function isSameAt(a: Entries, indexInA: number, b: Entries, indexInB: number): boolean {
  for (let field = 0; field < STRIDE; field++) {
    if (a.stats[indexInA * STRIDE + field] !== b.stats[indexInB * STRIDE + field]) return false;
  }
  return true;
}

export function bytesOf(stats: Float64Array): Buffer {
  return Buffer.from(stats.buffer, stats.byteOffset, stats.byteLength);
}

/** How many entries from these two on have the same paths and signatures. Memory is compared in blocks, for speed. */
export function countSame(a: Entries, indexInA: number, b: Entries, indexInB: number): number {
  const [bytesOfA, bytesOfB, width] = [bytesOf(a.stats), bytesOf(b.stats), STRIDE * a.stats.BYTES_PER_ELEMENT];
  const most = Math.min(a.paths.length - indexInA, b.paths.length - indexInB);
  let count = 0;
  for (let step = 1; step > 0 && count < most; ) {
    const [from, to] = [count, Math.min(most, count + step)];
    const places = [indexInB + from, indexInB + to, indexInA + from, indexInA + to].map((index) => index * width);
    const isEqual = bytesOfA.compare(bytesOfB, ...places) === 0;
    if (isEqual) count = to;
    step = isEqual ? step * 2 : step >> 2;
  }
  if (a.paths === b.paths && indexInA === indexInB) return count;
  for (let at = 0; at < count; at++) if (a.paths[indexInA + at] !== b.paths[indexInB + at]) return at;
  return count;
}

const joined = new WeakMap<readonly Bytes[], string>();

/** With a NUL between them. A run needs this several times, so it is remembered, and `paths` must not change afterwards. */
export function joinPaths(paths: readonly Bytes[]): string {
  const text = joined.get(paths) ?? paths.join('\0');
  joined.set(paths, text);
  return text;
}

export function isSame(a: Entries, b: Entries): boolean {
  return bytesOf(a.stats).equals(bytesOf(b.stats)) && joinPaths(a.paths) === joinPaths(b.paths);
}

/** A second edit within the same tick of the clock would leave the same ctime. */
export function isRacy(ctimeMs: number, readAt: number): boolean {
  return (
    Math.abs(readAt - ctimeMs) < (ctimeMs % 1000 === 0 ? COARSEST_TICK_MS : 20) ||
    (ctimeMs > readAt && ctimeMs < Date.now() + 20)
  );
}

/** The signatures to remember. A racy one gets a negative ctime, so that the next push looks at that file again. */
export function trustedStats(tree: Pick<Tree, 'stats' | 'readAt'>): Float64Array {
  const stats = tree.stats.slice();
  const since = tree.readAt - COARSEST_TICK_MS;
  for (let at = CTIME; at < stats.length; at += STRIDE) {
    const ctime = stats[at] ?? 0;
    if (ctime > since && isRacy(ctime, tree.readAt)) stats[at] = -ctime;
  }
  return stats;
}

export function indexPaths({ paths }: Entries): Map<Bytes, number> {
  const indexes = new Map<Bytes, number>();
  paths.forEach((path, index) => void indexes.set(path, index));
  return indexes;
}

export function totalSize(entries: Entries, indexes: readonly number[]): number {
  return indexes.reduce((sum, index) => sum + sizeAt(entries, index), 0);
}

/** Whether a file is as it was remembered. Where times count in whole seconds, a racy signature proves nothing. */
export function isAsRemembered({ stats }: Entries, index: number, now: FileFacts): boolean {
  const at = index * STRIDE;
  const ctime = stats[at + CTIME] ?? 0;
  if ((ctime < 0 && ctime % 1000 === 0) || now.mode !== stats[at]) return false;
  if (kindOf(now.mode) === 'folder') return true;
  return (
    now.size === stats[at + SIZE] &&
    now.ino === stats[at + 2] &&
    now.mtimeMs === stats[at + MTIME] &&
    now.ctimeMs === Math.abs(ctime)
  );
}

/** Whether another file has taken its place, or it has been moved or had its mode set, as opposed to being written to. */
export function wasReplaced({ stats }: Entries, index: number, now: FileFacts): boolean {
  const [mode, , inode, mtime, ctime] = stats.subarray(index * STRIDE);
  if (kindOf(now.mode) === 'folder') return now.mode !== mode;
  return now.ino !== inode || (now.mtimeMs === mtime && now.ctimeMs !== ctime);
}

export function pick(entries: Entries, indexes: readonly number[]): Entries {
  const stats = new Float64Array(indexes.length * STRIDE);
  indexes.forEach(
    (from, to) => void stats.set(entries.stats.subarray(from * STRIDE, (from + 1) * STRIDE), to * STRIDE),
  );
  return { paths: indexes.map((index) => entries.paths[index] ?? ''), stats };
}

/** The entries that are not marked, and where each was. */
export function without<T extends Entries>(entries: T, marks: Uint8Array): [T, number[]] {
  const origins: number[] = [];
  for (let index = marks.indexOf(0); index >= 0; index = marks.indexOf(0, index + 1)) origins.push(index);
  return [{ ...entries, ...pick(entries, origins) }, origins];
}
