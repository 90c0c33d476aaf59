import { appendFileSync, chmodSync, mkdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { type Copy, fetchParts, listCopies, noteCopies, PART_BYTES } from '../../host/api/copies.js';
import type { Drift, Mirror } from '../../host/api/mirror.js';
import type { Session } from '../../host/session.js';
import { type Bytes, localPath, parentOf, toText } from '../../system/bytes.js';
import { MirrorError } from '../../system/errors.js';
import type { Log } from '../../system/log.js';
import { listSome } from '../../system/text.js';
import type { Manifest } from '../push/manifest.js';
import { lookAt } from '../tree/look.js';
import type { Snapshot } from '../tree/snapshot.js';
import { type Entries, STRIDE } from '../tree/tree.js';
import { findChanges } from './changes.js';
import { pull } from './pull.js';
import { cannotStage } from './stage.js';

// `pull --changed`: the sources that were edited or added in a mirror, whether they are still there or a push undid them.

export interface ChangedInput {
  mirror: Mirror;
  drift: Drift;
  snapshot: Snapshot;
  /** The last push to this mirror, whether or not it landed. */
  manifest: Manifest | undefined;
  /** Of the mirror's last run. */
  turn: number;
  /** What the host added to that of its last job. */
  umask: number | undefined;
  isWanted(path: Bytes): boolean;
  stateDir: string;
  log: Log;
}

/** The note on a copy that was fetched, or that a later version was fetched in place of. */
const DONE = 'done';
/** Before every run's, so that a copy never replaces what a run's pull brought. */
const TURN_OF_COPIES = -1;
const BYTES_PER_REQUEST = 16 * PART_BYTES;
const COST_OF_A_PART = 16 * 1024;

/** The local files as they were pushed, before the copies were edited. */
function basisOf(copies: readonly Copy[]): Entries {
  const edited = copies.filter(({ note }) => note.split(',').length === STRIDE);
  return {
    paths: edited.map(({ path }) => path),
    stats: Float64Array.from(edited.flatMap(({ note }) => note.split(',').map(Number))),
  };
}

function* requestsFor(copies: readonly Copy[]): Generator<[Copy, number][]> {
  let [parts, bytes]: [[Copy, number][], number] = [[], 0];
  for (const copy of copies) {
    for (let part = 0; part === 0 || part * PART_BYTES < copy.size; part++) {
      parts.push([copy, part]);
      bytes += Math.min(copy.size, PART_BYTES) + COST_OF_A_PART;
      if (bytes < BYTES_PER_REQUEST) continue;
      yield parts;
      [parts, bytes] = [[], 0];
    }
  }
  if (parts.length > 0) yield parts;
}

function writePart(staging: string, { path, kind, size, mode }: Copy, part: number, body: Buffer): void {
  const staged = localPath(staging, path);
  mkdirSync(localPath(staging, parentOf(path)), { recursive: true });
  if (kind === 'link') return void (body.length > 1 && symlinkSync(body.subarray(0, -1), staged));
  appendFileSync(staged, body);
  if ((part + 1) * PART_BYTES < size) return;
  if (statSync(staged).size === size) chmodSync(staged, mode);
  else rmSync(staged);
}

/** They lie outside the mirror, where rsync does not reach. One that does not arrive whole is left out. */
async function stageCopies(session: Session, copies: readonly Copy[], staging: string): Promise<void> {
  for (const parts of requestsFor(copies)) {
    const bodies = await fetchParts(session, parts);
    try {
      for (const [at, [copy, part]] of parts.entries()) writePart(staging, copy, part, bodies[at] ?? Buffer.alloc(0));
    } catch (error) {
      throw cannotStage(staging, error);
    }
  }
}

/** The latest copy of each path, unless the mirror has a later change still. */
async function pullCopies(input: ChangedInput, later: ReadonlySet<Bytes>): Promise<Bytes[]> {
  const { mirror, snapshot, isWanted, stateDir, log } = input;
  const { session } = mirror;
  const waiting = (await listCopies(session)).filter(({ path, note }) => note !== DONE && isWanted(path));
  const latest = new Map(waiting.filter(({ path }) => !later.has(path)).map((copy) => [copy.path, copy]));
  const outputs = [...latest.values()];
  const landed = await pull({
    mirror,
    outputs,
    root: snapshot.tree.root,
    stateDir,
    evidence: { turn: TURN_OF_COPIES, pushed: basisOf(outputs), hasLanded: true, umask: input.umask },
    stage: (_, chosen, staging) =>
      stageCopies(
        session,
        chosen.flatMap(({ path }) => latest.get(path) ?? []),
        staging,
      ),
    log,
  });
  // One whose way was blocked waits for the next pull.
  const done = waiting.filter(({ path }) => lookAt(snapshot.tree.root, path));
  if (done.length > 0) await noteCopies(session, done, DONE);
  const earlier = done.filter((copy) => latest.get(copy.path) !== copy).reverse();
  if (earlier.length > 0) {
    const places = earlier.map(({ folder, path }) => `${folder}/${toText(path)}`);
    log.note(`earlier versions stay on ${session.host.name} for a day: ${listSome(places)}`);
  }
  return landed;
}

/** Returns the files and links that now hold the host's version. One that was edited here since gets that beside it. */
export async function pullChanged(input: ChangedInput): Promise<Bytes[]> {
  const { mirror, drift, snapshot, manifest, turn, isWanted, stateDir, log } = input;
  const changes = manifest && (await findChanges(mirror, drift, snapshot, manifest));
  const outputs = [...(changes?.edited ?? []), ...(changes?.added ?? [])].filter(({ path }) => isWanted(path));
  const evidence = { turn, pushed: manifest, hasLanded: true, umask: input.umask };
  const present = await pull({ mirror, outputs, root: snapshot.tree.root, stateDir, evidence, log });
  const undone = await pullCopies(input, new Set(outputs.map(({ path }) => path)));
  if (!changes)
    throw new MirrorError(
      `cannot tell what has changed on ${mirror.session.host.name} since the last push, which was cut short or whose record is lost. Fetch those files by name with: mirror pull GLOB`,
    );
  const deleted = changes.deleted.filter(isWanted).map(toText);
  if (deleted.length > 0)
    log.warn(`pull --changed deletes nothing, so these deletions were not applied here: ${listSome(deleted)}`);
  if (changes.isPartial) log.warn('a folder in the mirror is closed to its owner, so changes in that are not pulled');
  return [...present, ...undone];
}
