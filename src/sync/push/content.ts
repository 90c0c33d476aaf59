import { closeSync, constants, fstatSync, lstatSync, openSync, readlinkSync, readSync } from 'node:fs';
import { localPath } from '../../system/bytes.js';
import { lookAt } from '../tree/look.js';
import { isAsRemembered, kindAt, sizeAt, type Tree } from '../tree/tree.js';

// A push reads its sources only here. The one exception is rsync, and what that read is checked against this.

const CHUNK_BYTES = 1024 * 1024;
/** The file may have been replaced since the scan, by a link or by a pipe that would never open. */
const PLAIN_FILE = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export function isAsScanned(tree: Tree, index: number): boolean {
  const now = lookAt(tree.root, tree.paths[index] ?? '');
  return now !== undefined && isAsRemembered(tree, index, now);
}

/**
 * The bytes of a file, or a link's target. It throws, at the latest after the last chunk, unless they are those of the scan.
 * With a `scratch` buffer, each chunk lasts only until the next.
 */
export function* chunksOf(tree: Tree, index: number, scratch?: Buffer): Generator<Buffer> {
  const path = localPath(tree.root, tree.paths[index] ?? '');
  const confirm = (isSame: boolean): void => {
    if (!isSame) throw new Error('changed since the scan');
  };
  if (kindAt(tree, index) === 'link') {
    confirm(isAsRemembered(tree, index, lstatSync(path)));
    const target = readlinkSync(path, 'buffer');
    confirm(isAsRemembered(tree, index, lstatSync(path)));
    yield target;
    return;
  }
  const descriptor = openSync(path, PLAIN_FILE);
  try {
    for (let left = sizeAt(tree, index); left > 0; ) {
      const chunk = scratch ?? Buffer.allocUnsafe(Math.min(left, CHUNK_BYTES));
      const count = readSync(descriptor, chunk, 0, Math.min(left, chunk.length), null);
      confirm(count > 0);
      left -= count;
      yield chunk.subarray(0, count);
    }
    // The descriptor is asked, since the path leads to another file while a folder above it is swapped.
    confirm(isAsRemembered(tree, index, fstatSync(descriptor)));
  } finally {
    closeSync(descriptor);
  }
}

/** Of a small file. Nothing if it is no longer what the scan saw. */
export function contentOf(tree: Tree, index: number): Buffer | undefined {
  try {
    return Buffer.concat([...chunksOf(tree, index)]);
  } catch {
    return undefined;
  }
}
