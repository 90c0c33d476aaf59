import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { fetchDigests } from '../../host/api/digests.js';
import type { Session } from '../../host/session.js';
import { kindAt, modeAt, sizeAt, type Tree } from '../tree/tree.js';
import { contentOf } from './content.js';
import type { Plan } from './plan.js';

/** rsync's time goes by the file, so it compares the few large ones as fast. */
const LARGEST_FILE = 1024 * 1024;
const FILES_AT_ONCE = 100;

async function digestHere(tree: Tree, indexes: readonly number[]): Promise<(string | undefined)[]> {
  const digests: (string | undefined)[] = [];
  for (const index of indexes) {
    // The request to the host goes out in these pauses.
    if (digests.length % FILES_AT_ONCE === 0) await setImmediate();
    const content = contentOf(tree, index);
    digests.push(content && createHash('sha256').update(content).digest('hex'));
  }
  return digests;
}

/**
 * What is left to send of a plan for a mirror that has most of the tree already. Both sides read at once, which
 * rsync's do not. The plan's listing is older than the digests, so a change on the host since then shows as drift.
 */
export async function withoutEqual(session: Session, tree: Tree, { send, replaces }: Plan): Promise<number[]> {
  const alike = send.filter((index) => {
    const { size, mode } = replaces.get(index) ?? {};
    const isSmallFile = kindAt(tree, index) === 'file' && sizeAt(tree, index) <= LARGEST_FILE;
    const isLike = size === sizeAt(tree, index) && mode === (modeAt(tree, index) & 0o7777);
    return isSmallFile && isLike && !tree.paths[index]?.includes('\n');
  });
  if (alike.length === 0) return send;
  const paths = alike.map((index) => tree.paths[index] ?? '');
  const [there, here] = await Promise.all([fetchDigests(session, paths), digestHere(tree, alike)]);
  const equal = new Set(alike.filter((_, at) => here[at] !== undefined && here[at] === there[at]));
  return send.filter((index) => !equal.has(index));
}
