import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Moment, moment, setBack } from '../system/clock.js';
import { readRecord, writeAtomically } from '../system/files.js';
import { isAlive, type ProcessIdentity } from '../system/process.js';
import type { Stayed } from './stayed.js';

/** One job of a batch: a shard, or one host's share of `--all`. */
export interface Part {
  /** As its output is labelled: 2/8, or the host's name. */
  name: string;
  /** From 1. */
  shard?: number;
  /** These two are set just before the request that starts it, and taken back if that is refused. */
  job?: string;
  host?: string;
  hasStarted?: boolean;
  rc?: number;
  /** Why it has 124 or 125 in place of the command's status. */
  error?: string;
  /** The batch stopped it, so its status says nothing of its own. */
  wasStopped?: boolean;
  seconds?: number;
}

/** What `attach` and `pull` need in order to finish a run that another process began. */
export interface RunRecord {
  id: string;
  root: string;
  host?: string;
  /** Milliseconds, by the clock that files get their times from. */
  began: number;
  clock?: Moment;
  /** Its place among the runs of its root, from when it was about to start. */
  turn?: number;
  /** Of its push. */
  epoch?: string;
  /** The id of the batch that it is a part of. */
  batch?: string;
  /** Only in a batch's own record. */
  parts?: Part[];
  /** What is still to be pulled. */
  pull: string[];
  pullChanged: boolean;
  pullsWritten?: boolean;
  /** Absent once the run has no controller. */
  controller?: ProcessIdentity;
  /** For a service's job, the one that took its place when it started again. */
  next?: string;
  // The rest is for `show`, and is filled in as the run goes.
  command?: string;
  /** Why it went to its host. */
  why?: string;
  tree?: { digest: string; isRacy: boolean };
  /** The mirror's path, if that is to read as the root's in its output. */
  mappedFrom?: string;
  rc?: number;
  pulled?: { count: number; paths: string[] };
  stayed?: Stayed[];
  seconds?: Partial<Record<'queue' | 'push' | 'command' | 'pull', number>>;
}

export const JOB_ID = /^[A-Za-z0-9_][A-Za-z0-9._-]*$/;

export function runPath(stateDir: string, id: string): string {
  return join(stateDir, 'runs', `${id}.json`);
}

export function owesPull(run: Pick<RunRecord, 'pull' | 'pullChanged' | 'pullsWritten'>): boolean {
  return run.pull.length > 0 || run.pullChanged || Boolean(run.pullsWritten);
}

/** The earliest time that a file can have if it was changed after the run began. */
export function earliestChange({ began, clock }: Pick<RunRecord, 'began' | 'clock'>): number {
  return Math.max(0, began - (clock ? setBack(clock, moment()) : 0));
}

/** Tells the controller of a batch or a service to stop and start no more, and a retry not to join a job that is being stopped. */
export function markCancelled(stateDir: string, id: string): void {
  writeAtomically(`${runPath(stateDir, id)}.cancelled`, '');
}

export function isCancelled(stateDir: string, id: string): boolean {
  return existsSync(`${runPath(stateDir, id)}.cancelled`);
}

export function loadRun(stateDir: string, id: string): RunRecord | undefined {
  const run = JOB_ID.test(id) ? readRecord<RunRecord>(runPath(stateDir, id)) : undefined;
  return run?.id === id ? (run as RunRecord) : undefined;
}

/** The job itself, unless it is a service that has started again since. */
export function latestStart(stateDir: string, id: string): string {
  const next = loadRun(stateDir, id)?.next;
  return next ? latestStart(stateDir, next) : id;
}

/** The run is this client's, and the process that drove it has gone. */
export function hasLostController(stateDir: string, id: string): boolean {
  const run = loadRun(stateDir, id);
  return run !== undefined && !(run.controller && isAlive(stateDir, run.controller));
}
