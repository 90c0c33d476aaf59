import type { HostConfig } from '../config/host.js';
import type { Job } from '../remote/remote.js';
import { pruneStateDaily } from '../state/prune.js';
import type { RunRecord } from '../state/runs.js';
import { HostError } from '../system/errors.js';
import { type Log, orWarn } from '../system/log.js';
import { isSelf } from '../system/process.js';
import type { Timings } from '../system/timings.js';
import type { Root } from './root.js';
import type { RunResult } from './spec.js';

// What becomes of a job once it has started, whether `run`, `exec` or `attach` follows it.

const MOST_PULLED = 1000;

/**
 * The command's own status, and the one to exit with. That is 0 only if all of its stdout arrived, and for a part of a
 * batch, if it saw the same tree as the others (invariant 13 in docs/design.md).
 */
export async function awaitStatus(
  job: Job,
  { id, batch }: Pick<RunRecord, 'id' | 'batch'>,
  host: HostConfig,
  log: Log,
): Promise<{ status: number; exitCode: number }> {
  const { status, hasGap, wasSynced } = (await job.follow()) ?? {};
  if (typeof status !== 'number')
    throw new HostError(
      host.name,
      'job',
      `job ${id} ended without a status: the host restarted, or the process that watched it there was killed. Run the command again`,
    );
  const flaw = hasGap ? 'part of its stdout is missing' : batch && wasSynced && 'a sync changed its tree';
  if (status !== 0 || !flaw) return { status, exitCode: status };
  log.warn(`the command exited with status 0, but ${flaw}, so this is status 125`);
  return { status, exitCode: 125 };
}

/** Follows a job of this root to its end, pulls, and fills its record in. */
export async function finishJob(
  { access, records }: Root,
  host: HostConfig,
  record: RunRecord,
  job: Job,
  timings: Timings,
): Promise<RunResult> {
  const { status, exitCode } = await awaitStatus(job, record, host, access.log);
  // The first status stands: a later `attach` may find the log cut short, and so get 125 for a run that passed.
  record.rc ??= exitCode;
  timings.lap('command');

  const { pulled, stayed, left } = await job.pull(status);
  record.stayed ??= stayed;
  record.pulled ??= { count: pulled.length, paths: pulled.slice(0, MOST_PULLED) };
  // Nothing is owed any more, so a later `attach` pulls nothing.
  Object.assign(record, { pull: [], pullChanged: false, pullsWritten: undefined });
  timings.lap('pull');
  if (left && !record.batch) orWarn(access.log, "the run's record was not saved", () => records.saveExpected(left));
  return { id: record.id, host: host.name, exitCode, pulled, stayed };
}

/** Records that this process is no longer the run's controller. A job that `staysOpen` can still be rejoined. */
export function noteEnd({ access, records }: Root, record: RunRecord, timings?: Timings, staysOpen = false): void {
  const controller = isSelf(record.controller) ? undefined : record.controller;
  orWarn(access.log, "the run's record was not saved", () => {
    if (!staysOpen) records.closeOpenJob(record.id);
    records.update(record, { seconds: { ...record.seconds, ...timings?.phases() }, controller });
    pruneStateDaily(access.stateDir, access.now());
  });
}
