import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { HostConfig } from '../config/host.js';
import type { Access } from '../host/access.js';
import { recordHistory } from '../state/history.js';
import { Trash } from '../state/trash.js';
import { MirrorError, messageOf } from '../system/errors.js';
import { removeDrafts } from '../system/files.js';
import { withLock } from '../system/lock.js';
import { canonicalPath, gitFolders, isGone, isWithin } from '../system/paths.js';
import { isAlive } from '../system/process.js';
import { quote } from '../system/shell.js';
import { git, gitText, removeRefLock } from './git.js';
import { keepIgnored } from './ignored.js';
import { whyInUse } from './in-use.js';
import { openFolders } from './nested.js';
import { rescue } from './rescue.js';
import {
  derive,
  forgetWorktree,
  goingOf,
  loadWorktree,
  saveWorktree,
  stageOf,
  type Worktree,
  worktreesFolder,
} from './store.js';

export interface Local extends Access {
  /** Called only if a host has to be asked about a job, so that a broken inventory keeps no other worktree. */
  readHosts(): readonly HostConfig[];
}

export interface Removal {
  id: string;
  path: string;
  /** Where its work was saved. */
  rescue: string | null;
  repository: string;
}

/** Held around every change, which also keeps our git commands on one repository from racing. */
export function withWorktreeLock<T>({ stateDir }: Local, work: () => Promise<T>): Promise<T> {
  const folder = worktreesFolder(stateDir);
  return withLock(stateDir, join(folder, '.lock'), () => {
    removeDrafts(folder);
    return work();
  });
}

export function remember({ stateDir, now }: Local, action: string, reason: string, path: string): void {
  recordHistory(stateDir, now(), { host: null, action, reason, path });
}

/** Its checkout never finished, so nobody was told its path. */
function isHalfMade({ maker, repository, id }: Worktree): boolean {
  return maker !== undefined && !existsSync(join(repository, 'worktrees', id, 'index'));
}

function isCheckedOut({ path }: Worktree): boolean {
  const own = gitFolders(path)?.own;
  return own !== undefined && !isGone(own);
}

function removeFolder(path: string): void {
  if (isGone(path)) return;
  try {
    openFolders(path);
    rmSync(path, { recursive: true });
  } catch (error) {
    throw new MirrorError(`cannot remove what is left of ${path}: ${messageOf(error)}. Remove it as root`);
  }
}

/** What an earlier removal had begun to delete is past use, and would only confuse git. */
function finishRemoval(worktree: Worktree): void {
  const { id, path, repository, isGoing } = worktree;
  if (!isGoing) return;
  if (isGone(path) && !isGone(goingOf(worktree))) removeFolder(join(repository, 'worktrees', id));
  else if (!isCheckedOut(worktree)) removeFolder(path);
}

async function saveWork(worktree: Worktree, trash: Trash): Promise<string | undefined> {
  const { path, repository, id } = worktree;
  // git reads every worktree's files here, and fails on one that was left half written.
  if (isHalfMade(worktree))
    for (const folder of [path, join(repository, 'worktrees', id)]) rmSync(folder, { recursive: true, force: true });
  try {
    if (isGone(path)) return await rescue(worktree, false);
    openFolders(path);
    // Copies to another disk take long, and only `rescue` notices an edit. So they come first, and are caught up after.
    await keepIgnored(path, trash, 'rescued');
    const ref = await rescue(worktree, true);
    await keepIgnored(path, trash, 'rescued');
    return ref;
  } catch (error) {
    throw new MirrorError(`${path} stays, because its work could not be saved: ${messageOf(error)}`);
  }
}

/** The folder leaves its place in one step, so that a kill never leaves half of it to be taken for work. */
async function removeFromGit(worktree: Worktree): Promise<void> {
  const { id, path, branch, repository, maker } = worktree;
  const own = join(repository, 'worktrees', id);
  const inRepository = (...args: string[]): Promise<string> => gitText(repository, ['--git-dir=.', ...args]);
  // git locks a worktree while it makes it. A lock that the user set is respected.
  if (!maker && existsSync(join(own, 'locked')))
    throw new MirrorError(`${path} stays, because it is locked. Run: git worktree unlock ${quote(path)}`);
  if (!isGone(path)) renameSync(path, goingOf(worktree));
  if (existsSync(own)) await inRepository('worktree', 'remove', '--force', ...(maker ? ['--force'] : []), path);
  removeRefLock(repository, `refs/heads/${branch}`);
  if (await inRepository('for-each-ref', `refs/heads/${branch}`)) await inRepository('branch', '-D', branch);
}

/** Under the lock. Saves its work, then removes the worktree and its branch. Its mirrors are the caller's to release. */
export async function tearDown(local: Local, id: string, reason: string): Promise<Removal> {
  const trash = new Trash(local.stateDir, derive(local.stateDir, id).path);
  try {
    const worktree = loadWorktree(local.stateDir, id);
    const { path, repository, maker } = worktree;
    if (maker && isAlive(local.stateDir, maker))
      throw new MirrorError(`worktree ${id} is still being made, by process ${maker.pid}. Try again when that ends`);
    if (isGone(repository) && !isGone(path))
      throw new MirrorError(
        `${path} stays: its repository ${repository} is gone, so its work cannot be saved. Move or delete it by hand`,
      );
    finishRemoval(worktree);
    const saved = isGone(repository) ? undefined : await saveWork(worktree, trash);
    if (saved) remember(local, 'rescued', `${saved} in ${repository}`, path);
    saveWorktree(local.stateDir, { ...worktree, isGoing: true });
    try {
      if (!isGone(repository)) await removeFromGit(worktree);
    } finally {
      if (isCheckedOut(worktree)) saveWorktree(local.stateDir, { ...worktree, isGoing: undefined });
    }
    for (const folder of [stageOf(worktree), goingOf(worktree)]) removeFolder(folder);
    forgetWorktree(local.stateDir, id);
    remember(local, 'removed', reason, path);
    return { id, path, rescue: saved ?? null, repository };
  } catch (error) {
    remember(local, 'refused', messageOf(error), join(worktreesFolder(local.stateDir), id));
    throw error;
  } finally {
    trash.close(local.log, `the ignored files of worktree ${id}`);
  }
}

/** git removes a worktree that is in use, and deletes ignored files. A script may name one that an agent has just begun in. */
async function protectForeign(local: Local, path: string, from: string, trash: Trash): Promise<void> {
  const folders = gitFolders(path);
  // git refuses whatever is not a linked worktree.
  if (!folders || canonicalPath(folders.own) === folders.common) return;
  if (isWithin(canonicalPath(local.stateDir), path))
    throw new MirrorError(
      `${path} stays, because the trash would go with it. Set MIRROR_STATE_DIR to a folder outside it`,
    );
  // Whoever gives the command from inside has a shell there, and knows it.
  const use = await whyInUse(local, path, { ignoresProcesses: isWithin(from, path) });
  if (use) throw new MirrorError(`${path} stays, because ${use}. Try again when that has ended`);
  try {
    await keepIgnored(path, trash, 'committed');
  } catch (error) {
    throw new MirrorError(`${path} stays, because its ignored files could not be saved: ${messageOf(error)}`);
  }
}

/** A worktree that we did not make gets git's own checks, and no force. */
export async function removeForeign(local: Local, path: string, from: string): Promise<void> {
  const trash = new Trash(local.stateDir, path);
  try {
    if (!isGone(path)) await protectForeign(local, path, from, trash);
    if (!isGone(path)) await git(path, ['worktree', 'remove', '--', path]);
    // Its folder is gone already. If this repository still lists it, that entry goes too.
    else await git(from, ['worktree', 'remove', '--', path]).catch(() => {});
    remember(local, 'removed', 'worktree rm', path);
  } catch (error) {
    remember(local, 'refused', messageOf(error), path);
    // The option is git's, and `worktree rm` has none like it.
    if (error instanceof MirrorError)
      error.message = error.message.replace('use --force', 'use git worktree remove --force');
    throw error;
  } finally {
    trash.close(local.log, `the ignored files of ${path}`);
  }
}
