import { rmdirSync, type Stats, unlinkSync } from 'node:fs';
import { findWhatIsAt } from '../../host/api/written.js';
import type { Session } from '../../host/session.js';
import { isUnchanged } from '../../state/trash.js';
import { type Bytes, foldersAbove, localPath, parentOf, toText } from '../../system/bytes.js';
import { errorCode, messageOf } from '../../system/errors.js';
import type { Log } from '../../system/log.js';
import { listSome } from '../../system/text.js';
import { hollowFolders, lookAt } from '../tree/look.js';
import type { Lander } from './land.js';
import type { LocalFiles } from './local-files.js';
import { isSafePath, type Output } from './outputs.js';

/** What a pull is to take out of the working tree. */
export interface Removals {
  /** Sources, and outputs of earlier pulls, that the mirror no longer has. */
  deleted: Bytes[];
  /** Folders that it has not either, the deepest first. */
  folders: Bytes[];
  /** The host's programs that stay there, and have a local copy. */
  outdated: Output[];
}

/** A listing may lack a file for other reasons, so the host is asked about each one. */
export async function confirmDeleted(
  session: Session,
  root: string,
  paths: readonly Bytes[],
  folders: readonly Bytes[] = [],
): Promise<Pick<Removals, 'deleted' | 'folders'>> {
  const files = paths.filter((path) => isSafePath(path) && lookAt(root, path));
  const hollow = folders.filter((folder) => isSafePath(folder) && hollowFolders(root, folder));
  const above = new Set([...hollow, ...foldersAbove([...files, ...hollow])]);
  if (files.length + above.size === 0) return { deleted: [], folders: [] };
  const found = await findWhatIsAt(session, [...files, ...above]);
  const isGoneOr = (other: string, path: Bytes): boolean => found.get(path) === 'gone' || found.get(path) === other;
  const goneFolders = [...above].filter((folder) => isGoneOr('file', folder));
  return { deleted: files.filter((path) => isGoneOr('folder', path)), folders: goneFolders.sort().reverse() };
}

interface Remover {
  root: string;
  host: string;
  lander: Lander;
  local: LocalFiles;
  log: Log;
  whyKeep?(path: Bytes): string | undefined;
  onRemoved(path: Bytes): void;
}

/** It follows no link, and takes only what the trash, git or another pull can give back. Returns its failures. */
export function removeAll({ deleted, folders, outdated }: Removals, remover: Remover): string[] {
  const { root, host, lander, local, log, whyKeep, onRemoved } = remover;
  const failed: string[] = [];
  // The lander also notes each folder's times here, before a removal changes them.
  const isReachable = (path: Bytes): boolean => lander.makeFolder(parentOf(path)) === undefined;
  const sweep = (
    paths: readonly Bytes[],
    mayGo: (path: Bytes, stats: Stats) => boolean,
  ): Record<'gone' | 'kept', string[]> => {
    const [gone, kept]: [string[], string[]] = [[], []];
    for (const path of paths) {
      try {
        const now = lookAt(root, path);
        if (!now) continue;
        const stats = lander.asFirstSeen(now);
        const isDue = !stats.isDirectory() && isReachable(path) && !whyKeep?.(path) && mayGo(path, stats);
        if (isDue) local.preserve(path, stats);
        // A copy to another disk takes time.
        const goes = isDue && isUnchanged(stats, lookAt(root, path));
        if (goes) unlinkSync(localPath(root, path));
        if (goes) onRemoved(path);
        (goes ? gone : kept).push(toText(path));
      } catch (error) {
        failed.push(`${toText(path)} (${errorCode(error) ?? messageOf(error)})`);
      }
    }
    return { gone, kept };
  };

  const { kept } = sweep(deleted, (path, stats) => local.mayDelete(path, stats));
  if (kept.length > 0) log.warn(`deleted on ${host}, but changed here, and so kept: ${listSome(kept)}`);
  for (const folder of folders) {
    try {
      // The mirror may have lacked the empty folders in an ignored one.
      for (const each of hollowFolders(root, folder) ?? []) if (isReachable(each)) rmdirSync(localPath(root, each));
    } catch {
      // A file has come into it since.
    }
  }

  const paths = outdated.map(({ path }) => path);
  const programs = sweep(paths, (path, stats) => local.isOlderProgram(path, stats));
  if (programs.gone.length > 0)
    log.note(`rebuilt on ${host}, so the old copy here was taken away: ${listSome(programs.gone)}`);
  const beyondLink = paths.filter((path) => lookAt(root, path) && !isReachable(path)).map(toText);
  if (beyondLink.length > 0)
    failed.push(`${listSome(beyondLink)} (rebuilt on ${host}, and the old copy here lies beyond a link: delete it)`);
  return failed;
}
