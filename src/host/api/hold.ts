import type { HostConfig } from '../../config/host.js';
import { mirrorName } from '../../state/names.js';
import { originOf } from '../../state/origin.js';
import { type Client, ownerParts } from '../../state/owner.js';
import type { Reply } from '../frames.js';
import { sh } from '../script.js';
import type { Session } from '../session.js';
import { cacheValues } from './caches.js';
import { type Disk, exhaustion, readDisk } from './disk.js';
import { refuseDrained } from './drain.js';
import { type Drift, type Mirror, readDrift, readMirror } from './mirror.js';
import { inOrder, invoke, regardless, type Step, send, useRoot, type Word } from './step.js';
import { type OwnedMirror, type Owners, orphanList, readOwners } from './sweep.js';
import { fromKib, readCapacity } from './usage.js';
import { readVerdicts, type Verdicts } from './verdicts.js';

/** Who a session speaks for. */
export interface RunIdentity {
  id: string;
  root: string;
  /** For `jobs`, while it waits or pushes. */
  command?: string;
  /** The name under which hosts learn its size, what its user asked for, and what this client has heard from hosts. */
  memory?: { key: string; askedBytes?: number; knownBytes: number };
  /** A push with no build takes no slot. */
  withoutSlot?: boolean;
  /** Sweeps and evicts nothing, as if paused. */
  withoutCollection?: boolean;
}

/** A slot is free, and memory is not: for the run's `own` reservation, or beside that of a waiter `ahead`. */
export interface Lack {
  whose: 'own' | 'ahead';
  bytes: number;
  roomBytes: number;
}

export type Wait =
  /** Another run of the root has the mirror, or is before this one. A silent one's controller seems suspended. */
  { outcome: 'held'; by: string; isSilent: boolean } | { outcome: 'full'; place: number; ticket: string; lacks?: Lack };

/** The drift is from the last listing. The push has the host confirm it before anything is written. */
export type HoldAnswer = Wait | { outcome: 'taken'; mirror: Mirror; drift: Drift } | { outcome: 'exhausted' };

/** What the host collected on the way, and what went wrong with that. */
export interface Collection {
  verdicts: Verdicts;
  troubles: string[];
  /** The `gc-floor-exhausted` line. */
  exhausted?: string;
  disk?: Disk;
}

export interface HoldOptions {
  wait: 'queue' | 'once';
  /** A picky run gives up a host whose floor is exhausted. */
  floor: 'picky' | 'anyway';
  /** Its place in the queue before a lost link. */
  ticket?: string;
  /** Runs before anything is taken. */
  first?: Step;
  /** For a check of the host, which is what a drain is for. */
  ignoresDrain?: boolean;
  /** The name and the drift of the survey that the root's last run heard. */
  surveyed?: Word[];
}

/** What a host said when asked for its state. */
export interface Probe {
  slots: number;
  /** Runs that have a slot or wait for one. */
  demand: number;
  hasMirror: boolean;
  hasSpare: boolean;
  hasRepository: boolean;
  /** The load average for each processor. */
  load: number;
  /** Unset where the host has neither a cap nor figures. */
  memory?: {
    /** The run's reservation would be admitted now. */
    fits: boolean;
    reservedBytes: number;
    roomBytes: number;
    /** The most that the host could give it. */
    limitBytes: number;
  };
}

/** In connect time-outs: how long a controller may be silent before it gives way, and how long it tries to reconnect. */
const SILENCE = 3;
export const PATIENCE = 30;

/** What a session is told of the run that it acts for. */
export function runValues(host: HostConfig, client: Client, run: RunIdentity, isPaused: boolean): Record<string, Word> {
  const { id, root, command } = run;
  const { head, tail } = ownerParts(root, client);
  return {
    RB_RUN: id,
    RB_KEY: mirrorName(client.id, root),
    // For when the folder of that name is a spare, or another root's.
    RB_OTHER_NAME: mirrorName(`${client.id}/${id}`, root),
    RB_OWNER_HEAD: head,
    RB_OWNER_TAIL: tail,
    RB_ABOUT: JSON.stringify({ root, client: client.id, user: client.label, command, ...originOf(root) }),
    RB_SILENCE_SECONDS: Math.ceil(SILENCE * host.connect_timeout_seconds),
    RB_PATIENCE_SECONDS: Math.ceil(PATIENCE * host.connect_timeout_seconds),
    RB_PAUSED: run.withoutCollection || isPaused ? 1 : '',
    ...cacheValues(host),
    RB_PEAK_KEY: run.memory?.key ?? '',
    RB_ASKED_KIB: Math.ceil((run.memory?.askedBytes ?? 0) / 1024),
    RB_KNOWN_KIB: Math.ceil((run.memory?.knownBytes ?? 0) / 1024),
    RB_NO_SLOT: run.withoutSlot ? 1 : '',
  };
}

export async function probe(session: Session, siblings: readonly string[], pool = ''): Promise<Probe> {
  const reply = await send(session, inOrder(invoke('inspect/probe', 'probe', pool, ...siblings), refuseDrained()));
  const [slots, demand, mirror, spare, sibling] = reply.last('probe') ?? [];
  const { load = 0, cores, totalBytes } = readCapacity(reply);
  const [fits, ...figures] = reply.last('room') ?? [];
  const [reservedBytes = 0, roomBytes = 0, cap] = figures.map(fromKib);
  const limitBytes = Math.min(cap || Number.POSITIVE_INFINITY, totalBytes ?? Number.POSITIVE_INFINITY);
  return {
    slots: Number(slots),
    demand: Number(demand),
    hasMirror: mirror === '1',
    hasSpare: spare === '1',
    hasRepository: sibling === '1',
    load: load / (cores || 1),
    memory:
      fits === undefined
        ? undefined
        : { fits: fits === '1', reservedBytes, roomBytes: Math.max(0, roomBytes), limitBytes },
  };
}

export function readHeld(reply: Reply): Extract<Wait, { outcome: 'held' }> | undefined {
  const [by, state] = reply.last('held') ?? [];
  return by === undefined ? undefined : { outcome: 'held', by, isSilent: state === 'silent' };
}

function readLack(reply: Reply): Lack | undefined {
  const [whose, ...figures] = reply.last('lacks')?.[0]?.split(' ') ?? [];
  const [bytes = 0, room = 0] = figures.map(fromKib);
  return whose === 'own' || whose === 'ahead' ? { whose, bytes, roomBytes: Math.max(0, room) } : undefined;
}

function readWait(reply: Reply): Wait | undefined {
  const [place, ticket = ''] = reply.last('full') ?? [];
  return place === undefined
    ? readHeld(reply)
    : { outcome: 'full', place: Number(place), ticket, lacks: readLack(reply) };
}

export function readTroubles(reply: Reply): string[] {
  return [...new Set(reply.all('trouble').flat())];
}

export function readCollection(reply: Reply): Collection {
  return {
    verdicts: readVerdicts(reply),
    troubles: readTroubles(reply),
    exhausted: exhaustion(reply),
    disk: readDisk(reply),
  };
}

export function readAnswer(session: Session, reply: Reply): HoldAnswer {
  if (reply.last('mirror') === undefined) return readWait(reply) ?? { outcome: 'exhausted' };
  return { outcome: 'taken', mirror: readMirror(session, reply), drift: readDrift(reply) };
}

/** A drain looks for holds after it has begun, so either it finds this one, or the second look here finds the drain. */
function take({ first, wait, ticket = '', ignoresDrain }: HoldOptions): Step {
  const look = !ignoresDrain && refuseDrained();
  return inOrder(useRoot('mark'), look, first, invoke('mirror/hold', 'take_hold', wait, ticket), look);
}

function open({ floor, surveyed = [] }: HoldOptions): Step {
  return inOrder(invoke('mirror/make', 'open_mirror', floor), invoke('mirror/drift', 'recall_drift', ...surveyed));
}

/** Where a failure is only a `trouble`. */
function gently({ modules, script }: Step): Step {
  return regardless({ modules: ['mirror/room', ...modules], script: sh`gently ${script}` });
}

/** The hold, the slot, the floor, the owner record and the drift. */
export function holdStep(options: HoldOptions): Step {
  return inOrder(take(options), open(options));
}

export async function takeHold(session: Session, options: HoldOptions): Promise<[HoldAnswer, Collection]> {
  const reply = await send(session, holdStep(options));
  return [readAnswer(session, reply), readCollection(reply)];
}

/** As `takeHold`, with a sweep once the hold is taken. The owners come back if the sweep succeeded. */
export async function takeHoldAndSweep(
  session: Session,
  options: HoldOptions,
  findOrphans: (owners: OwnedMirror[]) => OwnedMirror[],
): Promise<[HoldAnswer, Collection, Owners?]> {
  const listed = await send(session, inOrder(take(options), gently(invoke('gc/sweep', 'list_owners'))));
  const wait = readWait(listed);
  if (wait) return [wait, readCollection(listed)];
  const owners = readOwners(listed);
  const sweep =
    readTroubles(listed).length === 0 &&
    gently(invoke('gc/sweep', 'sweep_briefly', orphanList(findOrphans(owners.owners))));
  const reply = await send(session, inOrder(sweep, open(options)));
  const collection = readCollection(reply);
  collection.troubles = [...new Set([...readTroubles(listed), ...collection.troubles])];
  return [readAnswer(session, reply), collection, collection.troubles.length === 0 ? owners : undefined];
}

/** Waits on the host for a few seconds at most. Gives nothing once the hold is worth trying again. */
export async function awaitPlace(session: Session): Promise<Wait | undefined> {
  return readWait(await send(session, inOrder(refuseDrained(), invoke('mirror/hold', 'await_place'))));
}

/** Ends a run's other sessions. Its job goes on. */
export async function endSessions(session: Session, run: string): Promise<void> {
  await send(session, inOrder(useRoot(), invoke('mirror/hold', 'end_sessions', run)));
}

/** With `untouched` the mirror is not held, but the job is known to have left nothing in it to pull. */
export type Regained = 'held' | 'untouched' | 'lost';

/** Holds the mirror again, with no slot, if no other run has started in it since. Names a holder worth waiting for. */
export async function holdAgain(session: Session): Promise<Regained | { by: string }> {
  const reply = await send(session, inOrder(useRoot(), invoke('mirror/make', 'hold_again')));
  if (reply.ok) return 'held';
  return reply.last('untouched') ? 'untouched' : (readHeld(reply) ?? 'lost');
}

export function letGo(): Step {
  return invoke('mirror/hold', 'let_go');
}

/** Evicts until that much is free, if it can. */
export async function makeRoom(session: Session, bytes: number): Promise<Collection> {
  return readCollection(await send(session, invoke('mirror/room', 'make_room', Math.ceil(bytes / 1024))));
}
