import { basename, dirname } from 'node:path';
import { parseOwner } from '../../state/owner.js';
import type { Bytes } from '../../system/bytes.js';
import type { Reply } from '../frames.js';
import type { Session } from '../session.js';
import { type Disk, readDisk } from './disk.js';
import { type Listed, parseListing } from './listing.js';
import { invoke, invokeEach, relative, send } from './step.js';

/** What a host says of a mirror. */
export interface MirrorFacts {
  name: string;
  /** On the host. */
  path: string;
  /** The host's `uname -s`. */
  system: string;
  /** It was made just now, and holds nothing. */
  isEmpty: boolean;
  /** The id of the last run that started in it. */
  lastRun?: string;
  /** With no last run: the reason, in the host's history, why the mirror before it went. */
  removal?: string;
  /** With no last run: the root whose outputs it has, if it was a spare. */
  inheritedFrom?: string;
  disk?: Pick<Disk, 'freeBytes' | 'totalBytes'>;
  /** Those that run in it, and since when no command has run beside them, by the clock of a listing. */
  services?: { ids: string[]; aloneSince: number };
}

/** A mirror that a session holds. */
export interface Mirror extends MirrorFacts {
  session: Session;
}

/** A mirror's epoch, and what has happened to it since. An empty epoch is invalid. */
export interface Drift {
  epoch: string;
  changes: Listed[];
  /** The changes as the host wrote them. */
  text?: Bytes;
  /** The host's name for the listing, if that was made after a command. */
  survey?: string;
}

/** Where the host keeps the records of the mirror at that path. */
export function metaFolderOf(path: string): string {
  return `${dirname(path)}/.rb-meta/${basename(path)}.d`;
}

export function readMirror(session: Session, reply: Reply): Mirror {
  const [path = '', fresh, system = '', lastRun, removal, spare = ''] = reply.last('mirror') ?? [];
  const ids = reply.last('services');
  const times = parseListing(reply.body('alone-since')).map(({ changed }) => changed);
  return {
    session,
    name: path.slice(path.lastIndexOf('/') + 1),
    path,
    system,
    isEmpty: fresh === '1',
    lastRun: lastRun || undefined,
    removal: removal || undefined,
    inheritedFrom: spare ? (parseOwner(spare).root ?? 'another worktree') : undefined,
    disk: readDisk(reply),
    services: ids && { ids, aloneSince: Math.max(0, ...times) },
  };
}

export function readDrift(reply: Reply): Drift {
  const body = reply.body('drift');
  const [epoch = '', survey] = reply.last('epoch') ?? [];
  return { epoch, survey, changes: parseListing(body), text: body.toString('latin1') };
}

/** Where the run's mirror is, whether or not it exists. */
export async function describeMirror(session: Session): Promise<Mirror> {
  return readMirror(session, await send(session, invoke('mirror/make', 'describe_mirror', 0)));
}

/** Lists the mirror now, where a hold answers from the last listing. */
export async function fetchDrift(session: Session): Promise<Drift> {
  return readDrift(await send(session, invoke('mirror/drift', 'drift')));
}

/** What is in the folders. A listing for a push also goes into that push's imprint. */
export async function listFolders(
  session: Session,
  folders: readonly Bytes[],
  purpose: 'push' | 'survey',
): Promise<Listed[]> {
  const step = invokeEach('mirror/drift', purpose === 'push' ? 'list_for_push' : 'list', [], folders.map(relative));
  return parseListing((await send(session, step)).body('listing'));
}

/** Why a run replaces its mirror: it cannot be repaired, its outputs are outdated, or the user wants none. */
export type ClearReason = 'set-aside' | 'moved' | 'clean';

/** Replaces the mirror with an empty one. The reason goes into the host's history. */
export async function startAfresh(session: Session, reason: ClearReason): Promise<Mirror> {
  return readMirror(session, await send(session, invoke('job/service', 'replace_mirror', reason)));
}
