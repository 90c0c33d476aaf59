import { lstatSync, readdirSync, type Stats } from 'node:fs';
import { type Bytes, childOf, localPath } from '../../system/bytes.js';

/** Nothing if it is missing, or cannot be seen. */
export function lookAt(root: string, path: Bytes): Stats | undefined {
  try {
    return lstatSync(localPath(root, path), { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function hasFolder(root: string, path: Bytes): boolean {
  return lookAt(root, path)?.isDirectory() === true;
}

export function pathsIn(root: string, folder: Bytes): Bytes[] {
  return readdirSync(localPath(root, folder), 'latin1').map((name) => childOf(folder, name));
}

/** A folder and those in it, the deepest first. Nothing if there is anything else in them, or that cannot be seen. */
export function hollowFolders(root: string, folder: Bytes): Bytes[] | undefined {
  const found: Bytes[] = [];
  const isHollow = (path: Bytes): boolean =>
    hasFolder(root, path) && pathsIn(root, path).every(isHollow) && found.push(path) > 0;
  try {
    return isHollow(folder) ? found : undefined;
  } catch {
    return undefined;
  }
}
