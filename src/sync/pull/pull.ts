import { closeSync, lstatSync, openSync, readSync, type Stats } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { Trash } from '../../state/trash.js';
import { type Bytes, localPath, parentOf, toBytes, toText } from '../../system/bytes.js';
import { errorCode, MirrorError, messageOf } from '../../system/errors.js';
import { makeFolder } from '../../system/files.js';
import { randomId } from '../../system/ids.js';
import { orWarn } from '../../system/log.js';
import { isGone } from '../../system/paths.js';
import { listSome } from '../../system/text.js';
import { lookAt } from '../tree/look.js';
import { linksLeadingOut } from '../tree/portable.js';
import type { Evidence } from './judge.js';
import { Lander, type Landing } from './land.js';
import { LocalFiles } from './local-files.js';
import { landable, type Output } from './outputs.js';
import { addPulled, loadPulled, type Pulled, pulledEntry } from './pulled.js';
import type { Receipts } from './receipts.js';
import { type Removals, removeAll } from './remove.js';
import { findFiltered, smudge } from './smudge.js';
import { cannotStage, lookInStaging, refuseFolded, type Staging, stage } from './stage.js';
import { isProgramHere } from './written.js';

/** What a caller adds to the usual rules. */
export interface LandingWishes {
  /** Takes only what this job wrote. */
  isFreshOnly?: boolean;
  /** For the name of a version that may not replace the local file. The default is from-HOST. */
  suffix?: string;
  /** Why a local file may not be replaced, whatever the evidence. */
  whyKeep?(path: Bytes): string | undefined;
  /** Hears at once of each file that now holds the host's version. */
  onLanded?(path: Bytes): void;
}

export const CHANGED_HERE = 'changed here since the run began';

export interface PullInput extends Staging {
  outputs: readonly Output[];
  root: string;
  stateDir: string;
  evidence: Evidence;
  /** With it, what was pulled before and has changed on neither side is not fetched again. */
  receipts?: Receipts;
  /** What was listed in the mirror, for the modes of its folders. */
  listing?: readonly Output[];
  landing?: LandingWishes;
  removals?: Removals;
  /** Sources that the build edited, which may be merged with an edit here. */
  edited?: ReadonlySet<Bytes>;
  /** Sources that it added, which may be deleted ones under new names. */
  added?: ReadonlySet<Bytes>;
  /** May change a staged file. With false it stays on the host, and a local program of its name is outdated. */
  admit?(path: Bytes, staged: string | Buffer): boolean;
  /** For files that do not lie in the mirror. */
  stage?: typeof stage;
}

/** Landing does not wait for anything, so it pauses this often to let a signal in. */
const LANDINGS_AT_ONCE = 500;

function isElf(path: string | Buffer): boolean {
  if (!lstatSync(path).isFile()) return false;
  const magic = Buffer.alloc(4);
  const descriptor = openSync(path, 'r');
  readSync(descriptor, magic);
  closeSync(descriptor);
  return magic.toString('latin1') === '\x7fELF';
}

function objection(path: Bytes, landing: Landing, why = CHANGED_HERE): string | undefined {
  if (landing.outcome === 'blocked')
    return `${toText(path)} was not pulled: ${toText(landing.by)} is not a folder here, and a pull follows no link`;
  if (landing.outcome !== 'beside') return undefined;
  return `${toText(path)} ${why}, so it is kept. The host's version is ${toText(landing.as)}`;
}

/** Lets a signal in between the steps of a long loop. */
async function forEachCalmly<T>(
  items: readonly T[],
  signal: AbortSignal | undefined,
  step: (item: T) => void,
): Promise<void> {
  for (const [count, item] of items.entries()) {
    if (count % LANDINGS_AT_ONCE === LANDINGS_AT_ONCE - 1) await setImmediate();
    signal?.throwIfAborted();
    step(item);
  }
}

/** What a pull has done so far. It is recorded even if the rest fails. */
interface Progress {
  /** The files and links that hold the host's version. */
  landed: Set<Bytes>;
  written: Pulled;
  receipts: Receipts | undefined;
  trash: Trash;
  /** Whether a file that is here already, with the host's bytes, is to count as pulled. */
  adopts(path: Bytes): boolean;
}

/**
 * An output that was built here to the same bytes has to go too, when a later command deletes the host's. A source is
 * the same only because it was pushed, and may be the one copy of the user's work.
 */
function adoptionBy({ admit, evidence }: PullInput): Progress['adopts'] {
  const sources = admit && new Set(evidence.pushed?.paths);
  return (path) => sources?.has(path) === false;
}

/** Returns the outputs that are not here already, and the paths of the others. */
function skipReceived(
  input: PullInput,
  outputs: readonly Output[],
  { written, receipts, adopts }: Progress,
): { due: Output[]; skipped: Bytes[] } {
  const skipped: Bytes[] = [];
  const due = outputs.filter((output) => {
    const here = receipts?.find(output);
    if (!here) return true;
    skipped.push(output.path);
    input.landing?.onLanded?.(output.path);
    if (adopts(output.path)) written.set(output.path, pulledEntry(here, input.evidence.turn));
    return false;
  });
  return { due, skipped };
}

async function landAll(
  input: PullInput,
  outputs: readonly Output[],
  staging: string,
  { landed, written, receipts, trash, adopts }: Progress,
): Promise<void> {
  const { mirror, root, stateDir, evidence, landing: wishes, log, signal } = input;
  const { name: host } = mirror.session.host;
  const local = new LocalFiles(stateDir, root, evidence, loadPulled(stateDir, root), trash);
  const listedFolders = [...(input.listing ?? []), ...outputs].filter(({ kind }) => kind === 'folder');
  const folderModes = new Map(listedFolders.map(({ path, mode }) => [path, mode]));
  const lander = new Lander({
    root,
    staging,
    began: evidence.began ?? 0,
    suffix: toBytes(wishes?.suffix ?? `from-${host.replace(/[^\w-]/g, '_').slice(0, 24)}`),
    folderMode: (folder) => local.folderMode(folderModes.get(folder)),
    judge: (path, stats) => (wishes?.whyKeep?.(path) ? 'keep' : local.judge(path, stats)),
    preserve: (path, stats) => local.preserve(path, stats),
  });
  const contested: Output[] = [];
  const refused = new Set<Output>();
  const unready = new Map<Bytes, unknown>();
  const ready = new Map<Bytes, Stats>();
  const foreign: string[] = [];
  const look = lookInStaging(staging);
  const files = outputs.filter(({ kind }) => kind !== 'folder');
  const sources = files.map(({ path }) => path).filter((path) => local.isSource(path) || input.added?.has(path));
  for (const [path, top] of await findFiltered(root, sources)) {
    const arrived = look(path);
    if (arrived?.isFile()) await smudge(root, staging, path, top, arrived).catch((error) => unready.set(path, error));
  }
  const parents = new Set(files.map(({ path }) => parentOf(path)));
  const newFolders = new Set([...parents].filter((folder) => !lookAt(root, folder)));
  await forEachCalmly(files, signal, (output) => {
    const { path } = output;
    if (unready.has(path)) return;
    try {
      const [staged, arrived] = [localPath(staging, path), look(path)];
      if (!arrived || arrived.isDirectory()) throw new Error('the host could not send it');
      if (input.admit?.(path, staged) === false) return void refused.add(output);
      const there = newFolders.has(parentOf(path)) ? undefined : lookAt(root, path);
      const stats = local.setMode(staged, input.admit ? lstatSync(staged) : arrived, path, there);
      if (process.platform === 'darwin' && isElf(staged)) foreign.push(toText(path));
      if (there && lander.isContested(path)) contested.push(output);
      ready.set(path, stats);
    } catch (error) {
      unready.set(path, error);
    }
  });
  const { deleted = [], folders = [], outdated: known = [] } = input.removals ?? {};
  const outdated = [...known, ...[...refused].filter(({ path }) => isProgramHere(lookAt(root, path)))];
  await local.study(mirror.session, [...contested, ...outdated], deleted);
  for (const { path } of contested)
    if (input.edited?.has(path) && !wishes?.whyKeep?.(path)) await local.merge(localPath(staging, path), path);
  signal?.throwIfAborted();
  // They come first, since a new name may differ from the old only in its case, or be a folder in its place.
  const onRemoved = (path: Bytes): void => void written.set(path, undefined);
  const remover = { root, host, lander, local, log, whyKeep: wishes?.whyKeep, onRemoved };
  const failed = removeAll({ deleted, folders, outdated }, remover);
  local.passOnWork(input.added ?? []);
  const note = (output: Output, landing: Landing): void => {
    const { path } = output;
    const why = landing.outcome === 'beside' ? (wishes?.whyKeep?.(path) ?? local.whyKept(path)) : undefined;
    const warning = objection(path, landing, why);
    if (warning) log.warn(warning);
    if (landing.outcome === 'blocked') return;
    wishes?.onLanded?.(landing.outcome === 'beside' ? landing.as : path);
    if (landing.outcome === 'beside') return void written.set(landing.as, local.entryOf(landing.as));
    landed.add(path);
    // A merged file has the user's work, and must not pass for the host's version in a later pull.
    if (!local.isMerged(path)) receipts?.add(output, landing.stats);
    if (landing.outcome === 'written' && local.isMerged(path))
      log.note(`${toText(path)} was edited both here and on ${host}, and now has both edits`);
    else if (landing.outcome === 'written' || adopts(path)) written.set(path, local.entryOf(path, landing.stats));
  };
  const moved = lander.landNewFolders(ready);
  for (const output of files)
    if (moved.has(output.path)) note(output, { outcome: 'written', stats: ready.get(output.path) as Stats });
  let isFull = false;
  const rest = outputs.filter((output) => !refused.has(output) && !moved.has(output.path));
  await forEachCalmly(rest, signal, (output) => {
    const { path, kind } = output;
    try {
      if (unready.has(path)) throw unready.get(path);
      if (kind !== 'folder') return note(output, lander.land(path));
      const by = lander.makeFolder(path);
      if (by !== undefined) note(output, { outcome: 'blocked', by });
    } catch (error) {
      isFull ||= errorCode(error) === 'ENOSPC';
      failed.push(`${toText(path)} (${errorCode(error) ?? messageOf(error)})`);
    }
  });
  const links = files.filter(({ path, kind }) => kind === 'link' && landed.has(path)).map(({ path }) => path);
  const outward = linksLeadingOut(root, links);
  if (outward.length > 0)
    log.warn(
      `${listSome(outward)}: a link is pulled as it is, and what it leads to stays on ${host}. Have the build copy that into the tree`,
    );
  if (foreign.length > 0) log.warn(`${listSome(foreign)}: built for ${mirror.system}, and will not run on this Mac`);
  if (failed.length === 0) return;
  const fix = isFull ? `The disk of ${root} is full. Free space` : 'Mend that';
  throw new MirrorError(`could not pull ${listSome(failed)}. ${fix}, then use: mirror pull`);
}

/** Stages the outputs, makes the removals, then lands each. */
async function fetchAndLand(input: PullInput, outputs: readonly Output[], progress: Progress): Promise<void> {
  const { root, stateDir } = input;
  const staging = join(stateDir, 'staging', randomId());
  try {
    makeFolder(staging);
  } catch (error) {
    throw cannotStage(staging, error);
  }
  try {
    refuseFolded([...progress.landed, ...outputs.map(({ path }) => path)], [staging, root]);
    await (input.stage ?? stage)(
      input,
      outputs.filter(({ kind }) => kind !== 'folder'),
      staging,
    );
    if (isGone(root)) throw new MirrorError(`${root} is gone, so nothing was pulled`);
    await landAll(input, outputs, staging, progress);
  } finally {
    // An interrupted pull does not wait for this. What it leaves is pruned within a day.
    const removal = rm(staging, { recursive: true, force: true }).catch(() => {});
    if (!input.signal?.aborted) await removal;
  }
}

/** Returns the files and links that now hold the host's version. */
export async function pull(input: PullInput): Promise<Bytes[]> {
  const { root, stateDir, receipts, log } = input;
  const outputs = landable(input.outputs);
  const { deleted = [], folders = [], outdated = [] } = input.removals ?? {};
  const hasRemovals = deleted.length + folders.length + outdated.length > 0;
  if (outputs.length === 0 && !hasRemovals) return [];
  if (isGone(root)) throw new MirrorError(`${root} is gone, so nothing was pulled`);
  const progress: Progress = {
    landed: new Set(),
    written: new Map(),
    receipts,
    trash: new Trash(stateDir, root),
    adopts: adoptionBy(input),
  };
  const { landed, written, trash } = progress;
  try {
    const { due, skipped } = skipReceived(input, outputs, progress);
    if (due.length === 0 && !hasRemovals) return skipped;
    for (const path of skipped) landed.add(path);
    await fetchAndLand(input, due, progress);
    return outputs.map(({ path }) => path).filter((path) => landed.has(path));
  } finally {
    trash.close(log, `the local files that the pull replaced${hasRemovals ? ' or deleted' : ''}`);
    orWarn(log, 'the pulled files were not recorded', () => {
      addPulled(stateDir, root, written);
      receipts?.save();
    });
  }
}
