import { chmodSync, lstatSync, mkdirSync, mkdtempSync, rmSync, type Stats, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Mirror } from '../../host/api/mirror.js';
import { fetchFiles } from '../../host/api/pull.js';
import { type Bytes, localPath, parentOf } from '../../system/bytes.js';
import { errorCode, isHostError, MirrorError } from '../../system/errors.js';
import type { Log } from '../../system/log.js';
import { type Copy, copyWithRsync } from '../copy.js';
import { Progress } from '../progress.js';
import { describeFolding, foldingPairs, nameOf } from '../tree/portable.js';
import { groupsToJoin, stageJoined } from './joined.js';
import { isSmall, type Output } from './outputs.js';

export interface Staging {
  mirror: Mirror;
  /** Contents that the host sent unasked. Any may be cut short. */
  offers?: Map<Bytes, Buffer>;
  log: Log;
  signal?: AbortSignal;
}

/** Throws if a disk of one of the folders takes two of the paths, or two folders above them, for one. */
export function refuseFolded(paths: readonly Bytes[], folders: readonly string[]): void {
  const all = new Set<Bytes>();
  for (let path of paths) for (; path !== '' && !all.has(path); path = parentOf(path)) all.add(path);
  for (const pair of foldingPairs([...all])) {
    for (const folder of folders) {
      const trial = mkdtempSync(join(folder, '.mirror-'));
      try {
        writeFileSync(localPath(trial, nameOf(pair[0])), '');
        if (lstatSync(localPath(trial, nameOf(pair[1])), { throwIfNoEntry: false }))
          throw new MirrorError(`nothing was pulled: ${describeFolding(pair, 'here')}`);
      } finally {
        rmSync(trial, { recursive: true });
      }
    }
  }
}

function transferOf({ log, signal }: Staging, outputs: readonly Output[]): Omit<Copy, 'folder' | 'compare'> {
  const bytes = outputs.reduce((sum, { size }) => sum + size, 0);
  return { direction: 'pull', paths: outputs.map(({ path }) => path), bytes, log, signal };
}

/** rsync brings what could not come joined. */
async function stageMany(input: Staging, outputs: readonly Output[], folder: string): Promise<void> {
  const { mirror } = input;
  const groups = groupsToJoin(outputs);
  let rest = outputs;
  if (groups.length > 0) {
    const progress = new Progress(mirror.session.host, transferOf(input, outputs));
    const failure = (error: unknown): MirrorError => cannotStage(folder, error);
    const arrived = await stageJoined(mirror.session, groups, folder, progress, failure).finally(() => progress.end());
    rest = outputs.filter(({ path }) => !arrived.has(path));
  }
  await copyWithRsync(mirror, { ...transferOf(input, rest), folder, compare: false }).catch((error: unknown) =>
    isHostError(error, 'partial') ? undefined : Promise.reject(error),
  );
}

/** Brings files and links into a folder of our own. What did not arrive is for the caller to find. */
export async function stage(input: Staging, outputs: readonly Output[], folder: string): Promise<void> {
  if (!isSmall(outputs)) return stageMany(input, outputs, folder);
  const { mirror, offers } = input;
  const paths = outputs.map(({ path }) => path);
  const wasOffered = outputs.every(({ path, size }) => offers?.get(path)?.length === size);
  const largest = Math.max(0, ...outputs.map(({ size }) => size));
  const contents = wasOffered ? offers : await fetchFiles(mirror.session, paths, largest + 1);
  // One has grown since it was listed, and so is cut off.
  if (paths.some((path) => (contents?.get(path)?.length ?? 0) > largest)) return stageMany(input, outputs, folder);
  try {
    for (const { path, mode } of outputs) {
      const content = contents?.get(path);
      if (!content) continue;
      mkdirSync(localPath(folder, parentOf(path)), { recursive: true });
      writeFileSync(localPath(folder, path), content);
      chmodSync(localPath(folder, path), mode);
    }
  } catch (error) {
    throw cannotStage(folder, error);
  }
}

export function cannotStage(folder: string, error: unknown): MirrorError {
  return new MirrorError(
    `cannot write the pulled files to ${folder} (${errorCode(error)}). Free space on that disk, then use: mirror pull`,
  );
}

/** Looks at what has arrived, through no link: rsync copies one where the listing went through it, and a folder's mode. */
export function lookInStaging(staging: string): (path: Bytes) => Stats | undefined {
  const folders = new Map<Bytes, boolean>([['', true]]);
  const look = (path: Bytes): Stats | undefined =>
    isFolder(parentOf(path)) ? lstatSync(localPath(staging, path), { throwIfNoEntry: false }) : undefined;
  const isFolder = (path: Bytes): boolean => {
    if (!folders.has(path)) folders.set(path, opened(path)?.isDirectory() === true);
    return folders.get(path) === true;
  };
  const opened = (path: Bytes): Stats | undefined => {
    const stats = look(path);
    if (stats?.isDirectory() && (stats.mode & 0o700) !== 0o700) chmodSync(localPath(staging, path), 0o700);
    return stats;
  };
  return opened;
}
