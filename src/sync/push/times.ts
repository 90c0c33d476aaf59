import { inOrder, type Step } from '../../host/api/step.js';
import { fetchTimes, type HostTimes, stampInOrder } from '../../host/api/times.js';
import type { Session } from '../../host/session.js';
import { type Bytes, parentOf } from '../../system/bytes.js';
import { folderPaths, kindAt, mtimeAt, sizeAt, type Tree } from '../tree/tree.js';
import type { Manifest } from './manifest.js';
import { stampsFor, type Timed, WRITTEN, WRONG } from './order.js';
import type { Plan } from './plan.js';

/** What a push has to do to put the mirror's times in order. */
export interface Timing {
  /** With `plan` they were in order, and it is known which files will be written. With `listing` the host has to be asked. */
  need: 'nothing' | 'plan' | 'listing';
  /** A file that was saved after all others. It gets a new time even if its content is the same, as `touch` asks of make. */
  resaved?: number;
}

export interface Ordering {
  session: Session;
  tree: Tree;
  plan: Plan;
  timing: Timing;
  /** Files that are not this push's to touch. */
  untouchable?: ReadonlySet<Bytes>;
}

function isNewest(tree: Tree, index: number): boolean {
  const time = mtimeAt(tree, index);
  return tree.paths.every((_, other) => mtimeAt(tree, other) <= time || kindAt(tree, other) !== 'file');
}

/** The usual warm run, with one edit, costs the host nothing. */
export function chooseTiming(tree: Tree, plan: Plan, valid: Manifest | undefined, isEmpty: boolean): Timing {
  if (isEmpty) return { need: 'plan' };
  if (!valid?.isOrdered) return { need: 'listing' };
  const files = plan.send.filter((index) => kindAt(tree, index) === 'file');
  const alike = files.filter((index) => plan.replaces.get(index)?.size === sizeAt(tree, index));
  const [index] = alike.length > 0 ? alike : files;
  if (index === undefined) return { need: 'nothing' };
  const isLatest = isNewest(tree, index);
  const need = files.length === 1 && isLatest ? 'nothing' : 'plan';
  if (alike.length === 0) return { need };
  if (alike.length > 1 || !isLatest) return { need: 'listing' };
  if (mtimeAt(valid, valid.paths.indexOf(tree.paths[index] ?? '')) !== mtimeAt(tree, index))
    return { need, resaved: index };
  return { need: need === 'nothing' && plan.replaces.get(index)?.pushedAt !== undefined ? need : 'listing' };
}

function listedTime({ began, now, times }: HostTimes, path: Bytes): number {
  const time = times.get(path);
  if (time === undefined || time > now) return WRONG;
  return time >= began ? WRITTEN : time;
}

function oldestTime(tree: Tree, indexes: readonly number[]): number {
  const files = indexes.filter((index) => kindAt(tree, index) === 'file');
  return files.reduce((least, index) => Math.min(least, mtimeAt(tree, index)), Number.POSITIVE_INFINITY);
}

function timedFiles(ordering: Ordering, listed: HostTimes | undefined): (Timed & { index: number })[] {
  const { tree, plan, timing, untouchable } = ordering;
  const sent = new Set(plan.send);
  const tops = new Set(tree.repos);
  // Where the times were in order, no file that is older than all the written ones can need a new time.
  const since = listed || tops.size > 1 ? Number.NEGATIVE_INFINITY : oldestTime(tree, plan.send);
  const files: (Timed & { index: number })[] = [];
  tree.paths.forEach((path, index) => {
    if (mtimeAt(tree, index) < since || kindAt(tree, index) !== 'file' || untouchable?.has(path)) return;
    let repo = tops.size > 1 ? parentOf(path) : '';
    while (repo !== '' && !tops.has(repo)) repo = parentOf(repo);
    const here = mtimeAt(tree, index);
    const planned = !sent.has(index) ? here : index === timing.resaved ? WRONG : WRITTEN;
    files.push({ index, path, repo, here, there: listed ? listedTime(listed, path) : planned });
  });
  return files;
}

/**
 * Follows a push's writes with the stamps that put the mirror's times in order. Writes that are still `pending` are
 * sent now if the host has to be asked, and are otherwise part of the step.
 */
export async function orderTimes(ordering: Ordering, pending: Step): Promise<{ step: Step; stamped: number[] }> {
  const { session, tree, timing } = ordering;
  if (timing.need === 'nothing' && timing.resaved === undefined) return { step: pending, stamped: [] };
  const listed = timing.need === 'listing' ? await fetchTimes(session, pending, folderPaths(tree)) : undefined;
  const steps = stampsFor(timedFiles(ordering, listed));
  return {
    step: inOrder(!listed && pending, stampInOrder(steps.map((files) => files.map(({ path }) => path)))),
    stamped: steps.flat().map(({ index }) => index),
  };
}
