import { type Collection, makeRoom } from '../../host/api/hold.js';
import type { Drift, Mirror } from '../../host/api/mirror.js';
import * as host from '../../host/api/push.js';
import { inOrder, type Step, send } from '../../host/api/step.js';
import { markBeginning } from '../../host/api/times.js';
import { type Bytes, bytes, childOf } from '../../system/bytes.js';
import { HostError } from '../../system/errors.js';
import { randomId, shortHash } from '../../system/ids.js';
import type { Log } from '../../system/log.js';
import { formatBytes, plural } from '../../system/text.js';
import { inlineRepos } from '../git/inline.js';
import { buildRepos, planRepos, type RepoWork, uploadRepos, watchedGitFolders } from '../git/repos.js';
import { describeFolding, foldingPairs, nameOf, warnOfLinks } from '../tree/portable.js';
import { gitScope, type Snapshot } from '../tree/snapshot.js';
import {
  folderPaths,
  foldersIn,
  isSame,
  kindAt,
  modeAt,
  type Tree,
  totalSize,
  trustedStats,
  without,
} from '../tree/tree.js';
import { keepUndone } from './copies.js';
import { withoutEqual } from './equal.js';
import { type InlineChange, inlineChange } from './inline.js';
import { distrust, type Manifest } from './manifest.js';
import { OutputRules } from './output-rules.js';
import { makePlan, needlessFolders, type Plan } from './plan.js';
import { replan } from './replan.js';
import { spaceNeeded } from './room.js';
import { chooseTiming, orderTimes, type Timing } from './times.js';
import { transfer } from './transfer.js';
import { MirrorView, readerOf } from './view.js';
import { type Expected, expectWritten, reviseWritten } from './written.js';

export interface PushInput extends Snapshot {
  mirror: Mirror;
  drift: Drift;
  manifest: Manifest | undefined;
  saveManifest(manifest: Manifest): void;
  /** What the host says was pushed, where the epoch is not the manifest's. */
  noted?: ReadonlySet<Bytes>;
  /** What a running job has changed, and `drift` leaves out so that it stays. */
  untouchable?: ReadonlySet<Bytes>;
  /** Hears of what was evicted to make room. */
  onCollected(collection: Collection): void;
  log: Log;
  signal?: AbortSignal;
}

export interface Pushed {
  /** The last steps, for the caller to send with its next request. Until they have run, the push is not done. */
  finish: Step;
  manifest: Manifest;
  files: number;
  bytes: number;
}

/** A push that has been planned. */
interface Work {
  plan: Plan;
  /** The manifest that it was planned by, if that is valid. */
  valid: Manifest | undefined;
  repos: RepoWork[];
  manifest: Manifest;
  timing: Timing;
  /** What comes after the last write. */
  tidy?: Step;
  /** What comes before the first write. */
  opening: Step;
}

const SPARE_BYTES = 1024 * 1024;

/** The tree under a folder where these entries can be read. */
async function readable(snapshot: Snapshot, indexes: readonly number[]): Promise<Tree> {
  return (await snapshot.readable?.(indexes)) ?? snapshot.tree;
}

/** A service may watch a file and not its name, as Node 20's --watch does, and would miss every edit after one that replaced it. */
function isWatched({ services }: Mirror): boolean {
  return services !== undefined;
}

function recordsOf(repos: readonly RepoWork[]): Manifest['repos'] {
  return Object.fromEntries(repos.filter((repo) => repo.failure === undefined).map((repo) => [repo.top, repo.record]));
}

function changedRepos(repos: readonly RepoWork[]): RepoWork[] {
  return repos.filter((repo) => repo.need !== 'nothing');
}

function isSettled({ tree, rules, drift }: PushInput, valid: Manifest, repos: readonly RepoWork[]): boolean {
  if (!valid.isOrdered || drift.changes.length > 0 || changedRepos(repos).length > 0 || !isSame(tree, valid))
    return false;
  const outputRules = new OutputRules(valid.outputRules);
  return (
    valid.kept.every((name) => rules.mayStay(name) || outputRules.ignores(name)) &&
    needlessFolders(tree, valid).size === 0 &&
    JSON.stringify(recordsOf(repos)) === JSON.stringify(valid.repos)
  );
}

async function planFiles(input: PushInput, valid: Manifest | undefined, repos: readonly Bytes[]): Promise<Plan> {
  const { mirror, tree, rules, manifest, drift, noted } = input;
  const reader = readerOf(mirror.session, 'push');
  if (valid) return replan({ reader, tree, rules, repos }, valid, drift.changes);
  const view = mirror.isEmpty ? MirrorView.empty() : new MirrorView();
  if (!mirror.isEmpty) await view.list(reader, folderPaths(tree));
  return makePlan({ reader, tree, view, rules, manifest, noted, isValid: false, repos });
}

/** Writing into a read-only folder opens it up, so rsync has to give such folders their modes again. */
function withReadOnlyFolders(tree: Tree, { send, remove }: Plan): number[] {
  if (send.length + remove.length === 0) return send;
  const closed = foldersIn(tree).filter((index) => (modeAt(tree, index) & 0o200) === 0);
  return closed.length === 0 ? send : [...new Set([...send, ...closed])];
}

async function planWork(input: PushInput, trusted: Manifest | undefined, repos: RepoWork[]): Promise<Work> {
  const { mirror, tree } = input;
  const tops = repos.map(({ top }) => top);
  let valid = trusted;
  let plan = await planFiles(input, valid, tops);
  if (plan.isBlind) {
    await host.reopenFolders(mirror.session);
    valid = undefined;
    plan = await planFiles(input, valid, tops);
  }
  if (!valid && mirror.inheritedFrom)
    plan.send = await withoutEqual(mirror.session, await readable(input, plan.send), plan);
  plan.send = withReadOnlyFolders(tree, plan);

  const watch = [...folderPaths(tree), ...plan.watched, ...tops.flatMap(watchedGitFolders)];
  const added = plan.send.filter((index) => !plan.replaces.has(index)).map((index) => tree.paths[index] ?? '');
  // A file that the build had made before it became a source replaces something, and is new all the same.
  const fresh = plan.send.filter((index) => plan.replaces.get(index)?.pushedAt === undefined);
  const noted = (valid?.noted ?? Number.POSITIVE_INFINITY) + fresh.length + plan.leaving.length;
  const isRenoted = noted > 2 * tree.paths.length + 1000;
  const manifest: Manifest = {
    epoch: randomId(16),
    paths: tree.paths,
    stats: trustedStats(tree),
    kept: plan.kept,
    watched: plan.watched,
    outputRules: Object.fromEntries(plan.outputRules.texts),
    leaving: plan.leaving,
    repos: recordsOf(repos),
    watchDigest: shortHash(watch.join('\0')),
    noted: isRenoted ? tree.paths.length : noted,
    isOrdered: true,
  };
  const timing = chooseTiming(tree, plan, valid, mirror.isEmpty);
  const opening = inOrder(
    host.confirmDrift(),
    (added.length > 0 ? foldingPairs(tree.paths) : []).map((pair) =>
      host.refuseFolded([nameOf(pair[0]), nameOf(pair[1])], describeFolding(pair, 'there')),
    ),
    host.beginImprint(valid ? 'drift' : 'listings'),
    host.removePaths(plan.remove),
    isRenoted ? host.forgetPushed() : host.notePushed('-', plan.leaving),
    host.notePushed('+', isRenoted ? tree.paths : fresh.map((index) => tree.paths[index] ?? '')),
    valid?.watchDigest !== manifest.watchDigest && host.setWatch(watch),
    timing.need === 'listing' && markBeginning(),
  );
  return { plan, valid, repos, manifest, timing, opening };
}

function relistRepos(repos: readonly RepoWork[]): Step[] {
  return changedRepos(repos).map(({ top }) => host.relist(childOf(top, bytes`.git`), watchedGitFolders(top)));
}

/** The steps use the host, so none may be left running when another fails. */
async function together<T extends readonly unknown[] | []>(
  steps: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  for (const result of await Promise.allSettled(steps)) if (result.status === 'rejected') throw result.reason;
  return Promise.all(steps);
}

/** The manifest may vouch only for bytes that the host is to check. */
function checksOf(input: PushInput, { manifest }: Work, expected: readonly Expected[]): Step[] {
  const unknown = expected.flatMap((each) => each.unknown);
  distrust(manifest, unknown);
  if (unknown.length > 0) input.saveManifest(manifest);
  return expected.flatMap(({ written }) => written.map(host.confirmWritten));
}

async function writeRepos({ mirror, saveManifest, log, signal }: PushInput, { repos, manifest }: Work): Promise<void> {
  await buildRepos(mirror.session, repos, log, signal);
  if (repos.some((repo) => repo.failure !== undefined))
    saveManifest(Object.assign(manifest, { repos: recordsOf(repos) }));
}

/** Ends the writes, some of which may be `pending`. A stamp changes a file's ctime, so that file is checked too. */
async function endWrites(
  input: PushInput,
  work: Work,
  pending: Step,
  untouchable = input.untouchable,
): Promise<[writes: Step, checks: Step[]]> {
  const { mirror, tree, signal } = input;
  const { plan, timing } = work;
  const { step, stamped } = await orderTimes({ session: mirror.session, tree, plan, timing, untouchable }, pending);
  const sent = new Set(plan.send);
  const unsent = stamped.filter((index) => !sent.has(index));
  const others = await expectWritten(await readable(input, unsent), unsent, signal);
  return [inOrder(step, work.tidy, sent.size + stamped.length > 0 && host.startTick()), checksOf(input, work, others)];
}

/** A small change. Unless git takes the slow way, all of it travels with the caller's next request. */
async function pushInline(input: PushInput, work: Work, { step, written }: InlineChange): Promise<Step> {
  const { mirror, tree, signal } = input;
  const [writes, checks] = await endWrites(input, work, inOrder(work.opening, step));
  const closing = inOrder(written.map(host.confirmWritten), checks, relistRepos(work.repos));
  if (changedRepos(work.repos).length === 0) return inOrder(writes, closing);
  const git = work.valid && (await inlineRepos(tree.root, work.repos));
  if (git) return inOrder(writes, git, closing);
  await send(mirror.session, writes);
  await uploadRepos(mirror.session, tree.root, work.repos, signal);
  await writeRepos(input, work);
  return closing;
}

async function pushWithRsync(input: PushInput, work: Work, files: Tree): Promise<Step> {
  const { mirror, tree, signal } = input;
  const { session } = mirror;
  const { plan, manifest } = work;
  const isInPlace = isWatched(mirror);
  const rewritten = isInPlace ? [...plan.replaces.keys()].filter((index) => kindAt(tree, index) === 'file') : [];
  await send(
    session,
    inOrder(work.opening, host.removeUnlessRewritable(rewritten.map((index) => tree.paths[index] ?? ''))),
  );
  const [vanished, early] = await together([
    transfer({ ...input, tree: files, isInPlace }, plan.send, plan.replaces.size > 0),
    expectWritten(files, plan.send, signal),
    uploadRepos(session, tree.root, work.repos, signal),
  ]);
  const checks = checksOf(input, work, await reviseWritten(files, early, vanished, signal));
  const paths = [...vanished].map((index) => tree.paths[index] ?? '');
  const untouchable = new Set([...(input.untouchable ?? []), ...paths]);
  const [writes, moreChecks] = await endWrites(input, work, host.removePaths(paths), untouchable);
  if (vanished.size > 0) {
    const [rest] = without(
      manifest,
      Uint8Array.from(tree.paths, (_, index) => Number(vanished.has(index))),
    );
    input.saveManifest(Object.assign(manifest, rest, { leaving: [...plan.leaving, ...paths] }));
  }
  if (changedRepos(work.repos).length === 0) return inOrder(writes, checks, moreChecks);
  // The checks and git each read every file that was written, so they do it side by side.
  if (!(await send(session, inOrder(writes, host.beginChecks([...checks, ...moreChecks])))).ok)
    throw new HostError(session.host.name, 'sync', 'the push could not be finished. Check the free space');
  await writeRepos(input, work);
  // Git has written since the tick that the checks waited for.
  return inOrder(host.endChecks(), host.startTick(), relistRepos(work.repos));
}

/** Makes the mirror equal to the tree, sending nothing when nothing changed on either side. */
export async function push(input: PushInput): Promise<Pushed> {
  const { mirror, drift, tree, rules, project, log } = input;
  warnOfLinks(tree, log);
  const valid = drift.epoch !== '' && drift.epoch === input.manifest?.epoch ? input.manifest : undefined;
  const [repos] = await Promise.all([
    planRepos({
      ...gitScope(tree, project),
      frozen: input.repos,
      records: input.manifest?.repos ?? {},
      changes: valid && drift.changes,
      untouchable: input.untouchable,
    }),
    rules.learn(valid?.kept ?? []),
  ]);
  if (valid && isSettled(input, valid, repos))
    return { finish: host.confirmDrift(), manifest: valid, files: 0, bytes: 0 };

  const work = await planWork(input, valid, repos);
  const { plan, manifest, timing } = work;
  const kept = await keepUndone(input, plan, work.valid, manifest.epoch);
  Object.assign(work, { opening: inOrder(kept.keep, work.opening), tidy: kept.tidy });
  // Saved first: if the push is cut short, the host's epoch differs, and the next one compares by content.
  input.saveManifest(manifest);
  const needed = spaceNeeded(tree, plan, work.valid !== undefined) + kept.bytes;
  if (mirror.disk && needed > mirror.disk.freeBytes)
    input.onCollected(await makeRoom(mirror.session, needed + SPARE_BYTES));
  const files = await readable(input, plan.send);
  const inline = inlineChange(files, plan, work.valid !== undefined, timing.resaved, isWatched(mirror));
  // Unlike rsync, this way writes that file whatever it holds.
  if (inline) timing.resaved = undefined;
  const rest = await (inline ? pushInline(input, work, inline) : pushWithRsync(input, work, files));
  const bytes = totalSize(tree, plan.send);
  log.detail(
    `push: ${plural(plan.send.length, 'path')} (${formatBytes(bytes)}) to send or compare, ${plan.remove.length} to remove`,
  );
  return {
    finish: inOrder(rest, host.seal(manifest.epoch)),
    manifest,
    files: plan.send.filter((index) => kindAt(tree, index) !== 'folder').length,
    bytes,
  };
}
