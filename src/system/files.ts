import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { errorCode, isMissing } from './errors.js';
import { randomId } from './ids.js';
import { parseObject } from './text.js';
import { xdgFolder } from './xdg.js';

export function defaultStateDir(): string {
  return resolve(process.env.MIRROR_STATE_DIR || xdgFolder('STATE'));
}

/** Node's own recursive mkdir never returns where a parent exists and still gives ENOENT, as under /proc. */
export function makeFolder(path: string): void {
  if (existsSync(path)) return;
  makeFolder(dirname(path));
  try {
    mkdirSync(path, 0o700);
  } catch (error) {
    if (errorCode(error) !== 'EEXIST') throw error;
  }
}

/** Node names the path when it cannot open a file, but not when it cannot write to one, as on a full disk. */
function naming(path: string, error: unknown): unknown {
  if (!(error instanceof Error) || 'path' in error) return error;
  return Object.assign(error, { path, message: `${error.message} '${path}'` });
}

/** Where a file is written before it takes its name. A pid would not do, since each sandbox counts from 1. */
export function draftOf(path: string): string {
  return `${path}.${randomId(8)}.tmp`;
}

/** Removes the drafts that killed processes left in a folder. None that is still being written may be older than `before`. */
export function removeDrafts(folder: string, before = Number.POSITIVE_INFINITY): void {
  removeOlder(folder, before, /\.[0-9a-f]{8}\.tmp$/);
}

/** A reader sees the old content or the new, never a part. */
export function writeAtomically(path: string, content: string | Uint8Array, mode = 0o600): void {
  const draft = draftOf(path);
  makeFolder(dirname(path));
  try {
    writeFileSync(draft, content, { mode });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw naming(path, error);
  }
}

export function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

/** A record of ours. One that is missing or damaged reads as nothing. */
export function readRecord<T>(path: string): Partial<T> | undefined {
  return parseObject(readIfThere(path) ?? '') as Partial<T> | undefined;
}

export function listFolder(path: string): string[] {
  try {
    return readdirSync(path).sort();
  } catch (error) {
    if (isMissing(error)) return [];
    throw error;
  }
}

/** Read-only folders included. It follows no link. */
export function removeTree(path: string | Buffer): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch (error) {
    if (errorCode(error) !== 'EACCES') throw error;
    const top = Buffer.from(path);
    if (lstatSync(top).isDirectory()) chmodSync(top, 0o700);
    for (const name of readdirSync(top, 'buffer')) removeTree(Buffer.concat([top, Buffer.from('/'), name]));
    rmSync(path, { recursive: true });
  }
}

/** Removes the entries of a folder that were last changed before a time. */
export function removeOlder(folder: string, before: number, only = /^/): void {
  for (const name of listFolder(folder).filter((each) => only.test(each))) {
    const changed = statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs;
    if (changed !== undefined && changed < before) removeTree(join(folder, name));
  }
}
