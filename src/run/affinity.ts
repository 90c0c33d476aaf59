import type { HostConfig } from '../config/host.js';
import type { MirrorFacts } from '../host/api/mirror.js';
import { hostKey } from '../state/names.js';
import type { RootRecords } from '../state/records.js';
import { loadRun } from '../state/runs.js';

// Invariant 11: a run finds the outputs of its root's latest run, or says whose it found, or finds none.

/** What a run knows once it holds a mirror. */
export interface Arrival {
  host: string;
  /** Unset for a root that has not run before. */
  latest?: { id: string; host: string; isHere: boolean; turn?: number; isLetGo?: boolean };
  /** The last run in this mirror, if it has had one. */
  found?: { id: string; turn?: number; batch?: string };
  /** The batch that this run is one of. */
  batch?: string;
  /** The last run of the root that was one of a batch. A batch leaves the root's host as it was, so it may have run only elsewhere. */
  latestPart?: { host: string; turn?: number; batch?: string };
  /** If it has had none: why the mirror before it went, as the host's history has it. */
  removal?: string;
  /** If it has had none: it was a spare, and an earlier try of this root took it. */
  isInherited?: boolean;
  /** The user lets the run go to a host with older outputs. */
  acceptsOlder: boolean;
  /** The user wants no outputs at all. */
  wantsClean?: boolean;
  /** Why the host of the latest run was not taken, if it was tried. */
  cause?: string;
}

export interface Welcome {
  /** The mirror is to be replaced with an empty one. */
  clears: boolean;
  /** An empty mirror may be swapped for a spare. */
  mayInherit: boolean;
  note?: string;
}

const REMOVALS: Record<string, string> = {
  floor: 'was evicted, since the disk was below its floor',
  unowned: 'was swept, since it had lost its owner record',
  'set-aside': 'was set aside, since it could not be repaired',
  moved: 'was cleared',
  clean: 'was cleared by --clean',
};

/** After these the root starts anew: the user let the mirror go, or the root's path is used again. */
const LET_GO = ['released', 'orphan'];

function judge(arrival: Arrival): Welcome {
  const { host, latest, found, removal, acceptsOlder, cause } = arrival;
  if (!latest || (latest.isLetGo && !found)) return { clears: false, mayInherit: true };
  const stay = { clears: false, mayInherit: false };
  if (found && (latest.isHere || found.id === latest.id || (found.turn ?? 0) > (latest.turn ?? 0))) return stay;
  if (latest.isHere) {
    if (LET_GO.includes(removal ?? '')) return { clears: false, mayInherit: true };
    const fate = REMOVALS[removal ?? ''] ?? 'is gone';
    return { ...stay, note: `this root's mirror on ${host} ${fate}, so the run starts with no outputs` };
  }
  if (!acceptsOlder) {
    const why = latest.isLetGo
      ? 'its mirror there was released'
      : (cause ?? 'it is no longer among the hosts to choose from');
    const note =
      latest.host === host
        ? `the inventory now gives ${host} another address or remote_root, so the run starts with no outputs`
        : `moved from ${latest.host} to ${host}, so the run starts with no outputs: ${why}`;
    return { clears: found !== undefined, mayInherit: false, note };
  }
  const note = found
    ? olderOutputs(arrival, latest.host)
    : `this root's latest run was on ${latest.host}, so on ${host} the run starts with no outputs`;
  return { ...stay, note };
}

function olderOutputs({ host, found }: Arrival, elsewhere: string): string {
  return `the outputs on ${host} are those of run ${found?.id}, and older than this root's latest run, on ${elsewhere}`;
}

function missedBatch(arrival: Arrival): string | undefined {
  const { found, batch, latestPart: part } = arrival;
  if (!found || !part || part.batch === batch || part.batch === found.batch) return undefined;
  return (found.turn ?? 0) > (part.turn ?? 0) ? undefined : olderOutputs(arrival, part.host);
}

export function welcome(arrival: Arrival): Welcome {
  const { clears, mayInherit, note } = judge(arrival);
  // What an earlier part of this very batch left is no surprise.
  const isOwn = arrival.batch !== undefined && arrival.found?.batch === arrival.batch;
  if (arrival.wantsClean) return { clears: !isOwn, mayInherit: false };
  return {
    clears: clears || Boolean(arrival.isInherited && !mayInherit),
    mayInherit,
    note: isOwn ? undefined : (note ?? missedBatch(arrival)),
  };
}

/** What the root's records and the host say. */
export function arrivalAt(
  records: RootRecords,
  host: HostConfig,
  { lastRun, removal, inheritedFrom }: MirrorFacts,
): Omit<Arrival, 'acceptsOlder'> {
  const [latest, part] = [records.latestRun(), records.latestPart()];
  return {
    host: host.name,
    latest: latest && {
      id: latest.id,
      host: latest.record?.host ?? 'another host',
      isHere: latest.hostKey === hostKey(host),
      turn: latest.record?.turn,
      isLetGo: latest.isReleased,
    },
    found: lastRun ? { ...loadRun(records.stateDir, lastRun), id: lastRun } : undefined,
    latestPart: part && { ...part, host: part.host ?? 'another host' },
    removal,
    isInherited: inheritedFrom !== undefined,
  };
}
