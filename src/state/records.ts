import { existsSync, rmSync, statSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { HostConfig } from '../config/host.js';
import type { Bytes } from '../system/bytes.js';
import { moment } from '../system/clock.js';
import { isMissing } from '../system/errors.js';
import { listFolder, readIfThere, readRecord, writeAtomically } from '../system/files.js';
import { randomId } from '../system/ids.js';
import { withLock } from '../system/lock.js';
import { identifySelf, isAlive, type ProcessIdentity } from '../system/process.js';
import { hostKey } from './names.js';
import { listSiblings, projectFolder } from './projects.js';
import { loadRun, type RunRecord, runPath } from './runs.js';

/** A mirror as a run left it. The next run expects to find it so, and the host checks that. */
export interface Expected {
  run: string;
  path: string;
  system: string;
  epoch: string;
  /** As the host wrote it, a character for each byte. */
  drift: string;
  /** Names the listing that had this drift. While that is the last, the host need not work the drift out again. */
  survey?: string;
  freeBytes: number;
  totalBytes: number;
}

/** A root's job that was started with `--rejoin`, until its result has been delivered. */
export interface OpenJob {
  id: string;
  hostKey: string;
  /** A digest of what was asked for. A job with input has none, so nothing matches it. */
  request?: string;
  mergesOutput: boolean;
  /** The host has said so. Until then it may yet turn the job down. */
  hasStarted?: boolean;
  /** Since when retries have failed to reach its host, in milliseconds. */
  missedAt?: number;
  /** The files in the tree that the output of its retries went to. */
  logs?: Bytes[];
}

/** A root's latest run. Batches do not count, since they say nothing of where the next run should go. */
export interface LatestRun {
  id: string;
  hostKey: string;
  /** The user has released the mirror that it ran in. */
  isReleased: boolean;
  /** Unset once it has been pruned. */
  record?: RunRecord;
}

export interface Whereabouts {
  host: HostConfig;
  /** It had the root's latest run. Otherwise it only had the latest push. */
  isHome: boolean;
}

/** All that this machine remembers of one root and its runs. docs/formats.md lists the files. */
export class RootRecords {
  readonly folder: string;
  /** The job that this process started or rejoined, if retries can share it. A later job may be the open one by now. */
  sharedJob: string | undefined;
  /** The name of this process's note, while it has joined a job. */
  private joined: string | undefined;

  constructor(
    readonly stateDir: string,
    readonly root: string,
  ) {
    this.folder = projectFolder(stateDir, root);
  }

  /** Saves a new run's record, with this process as its controller. */
  begin(run: Omit<RunRecord, 'root' | 'began'>): RunRecord {
    const clock = moment();
    const record = { ...run, root: this.root, began: clock.wall, clock, controller: identifySelf(this.stateDir) };
    this.update(record, {});
    // Files may get their times from a clock that is behind this process's.
    record.began = Math.min(clock.wall, Math.ceil(statSync(runPath(this.stateDir, run.id)).ctimeMs));
    return record;
  }

  update(record: RunRecord, changes: Partial<RunRecord>): void {
    writeAtomically(runPath(this.stateDir, record.id), JSON.stringify(Object.assign(record, changes)));
  }

  /** Counts the root's runs, so that no clock has to say which is newer. */
  nextTurn(): number {
    const turn = (Number.parseInt(this.read('turn') ?? '', 10) || 0) + 1;
    this.write('turn', `${turn}\n`);
    return turn;
  }

  /**
   * Makes a run the last on its host, before the request that starts it, since this process may be killed at any moment
   * after that. Returns a function that takes it back, for a command that has certainly not started.
   */
  noteStart(record: RunRecord, host: HostConfig, open?: Omit<OpenJob, 'id' | 'hostKey'>): () => void {
    const key = hostKey(host);
    const changes = new Map([[`last-run-${key}`, record.id]]);
    if (record.batch) changes.set('last-run-batch', record.id);
    else changes.set('host', `${key}\n`);
    if (open) changes.set('open-job', JSON.stringify({ id: record.id, hostKey: key, ...open }));
    const before = [...changes.keys()].map((name) => [name, this.read(name)] as const);
    this.sharedJob = open?.request && record.id;
    this.claimExpected();
    this.update(record, { host: host.name, turn: this.nextTurn() });
    for (const [name, old] of before) if (old !== changes.get(name)) this.write(name, changes.get(name));
    return () => {
      // What another run has written since stays.
      const undone = this.lastRunOn(host) === record.id ? before : [];
      for (const [name, old] of undone) if (this.read(name) === changes.get(name)) this.write(name, old);
      this.closeOpenJob(record.id);
      this.sharedJob = undefined;
    };
  }

  lastRunOn(host: HostConfig): string | undefined {
    return this.read(`last-run-${hostKey(host)}`);
  }

  latestRun(): LatestRun | undefined {
    const key = this.read('host')?.trim();
    const id = key && this.read(`last-run-${key}`);
    if (!key || !id) return undefined;
    return { id, hostKey: key, isReleased: this.read(`let-go-${key}`) === id, record: loadRun(this.stateDir, id) };
  }

  /** Saves the record of a batch, which is the root's latest run for `show` until another run starts. */
  beginBatch(batch: Parameters<RootRecords['begin']>[0]): RunRecord {
    const record = this.begin({ ...batch, turn: this.nextTurn() });
    this.write('last-batch', record.id);
    return record;
  }

  latestBatch(): RunRecord | undefined {
    return loadRun(this.stateDir, this.read('last-batch') ?? '');
  }

  /** The run that a batch started last. */
  latestPart(): RunRecord | undefined {
    return loadRun(this.stateDir, this.read('last-run-batch') ?? '');
  }

  /** Which of the hosts has the root's mirror. One that the user has released does not count. */
  whereabouts(hosts: readonly HostConfig[]): Whereabouts | undefined {
    const kept = hosts.filter((host) => !this.isReleased(host));
    const latest = this.latestRun();
    const home = kept.find((host) => hostKey(host) === latest?.hostKey);
    if (home) return { host: home, isHome: true };
    const [pushed] = latestFirst(kept, (host) => this.pushedAt(host));
    return pushed && { host: pushed, isHome: false };
  }

  /** The other roots of the same repository that were pushed to a host, the latest first. */
  siblingsOn(host: HostConfig): string[] {
    const roots = listSiblings(this.stateDir, this.root).map(({ root }) => root);
    return latestFirst(roots, (root) => new RootRecords(this.stateDir, root).pushedAt(host));
  }

  /** The note names the last run there, so the next run voids it. */
  noteReleased(host: HostConfig, lastRun: string): void {
    this.write(`let-go-${hostKey(host)}`, lastRun);
  }

  private isReleased(host: HostConfig): boolean {
    const run = this.read(`let-go-${hostKey(host)}`);
    return run !== undefined && run === this.lastRunOn(host);
  }

  /** Each push has a file of its own, so one that the host may yet refuse replaces nothing. */
  manifestPath(host: HostConfig, epoch: string): string {
    return join(this.folder, `manifest-${hostKey(host)}-${epoch}`);
  }

  /** The file for an epoch, or else that of the last push, which still tells what was once sent. */
  findManifest(host: HostConfig, epoch = ''): string | undefined {
    const own = /^\w+$/.test(epoch) && this.manifestPath(host, epoch);
    return own && existsSync(own) ? own : this.manifests(host)[0];
  }

  /** Once a push has reached the mirror, no earlier manifest can be valid again. */
  dropManifestsBefore(host: HostConfig, epoch: string): void {
    const paths = this.manifests(host);
    const at = paths.indexOf(this.manifestPath(host, epoch));
    for (const path of at < 0 ? [] : paths.slice(at + 1)) rmSync(path, { force: true });
  }

  /** Milliseconds, or 0 if the root was never pushed there. */
  pushedAt(host: HostConfig): number {
    const [latest] = this.manifests(host);
    return latest === undefined ? 0 : writtenAt(latest);
  }

  private manifests(host: HostConfig): string[] {
    const name = new RegExp(`^manifest-${hostKey(host)}(-\\w+)?$`);
    const paths = listFolder(this.folder).map((entry) => join(this.folder, entry));
    return latestFirst(
      paths.filter((path) => name.test(basename(path))),
      writtenAt,
    );
  }

  /** How the root's latest run left its mirror, if that run has ended and none has started since. */
  expected(): Expected | undefined {
    const expected = readRecord<Expected>(join(this.folder, 'expected'));
    return expected?.run && expected.run === this.latestRun()?.id ? (expected as Expected) : undefined;
  }

  saveExpected(expected: Expected): void {
    this.write('expected', JSON.stringify(expected));
  }

  /**
   * A run that expects writes its records before it has heard of its hold, so only one may: the one whose removal of the
   * file succeeds. Tells whether this is that one.
   */
  claimExpected(): boolean {
    try {
      unlinkSync(join(this.folder, 'expected'));
      return true;
    } catch (error) {
      if (isMissing(error)) return false;
      throw error;
    }
  }

  openJob(): OpenJob | undefined {
    const job = readRecord<OpenJob>(join(this.folder, 'open-job'));
    return typeof job?.id === 'string' ? (job as OpenJob) : undefined;
  }

  /** Does nothing if that job is no longer the open one. */
  updateOpenJob(id: string, changes: Partial<OpenJob>): void {
    const job = this.openJob();
    if (job?.id === id) this.write('open-job', JSON.stringify({ ...job, ...changes }));
  }

  /** One process at a time decides what becomes of the open job. The work may `unlock` and go on. */
  async claiming<T>(work: (unlock: () => void) => Promise<T>): Promise<T> {
    let working: Promise<T> | undefined;
    await withLock(this.stateDir, join(this.folder, 'open-job.lock'), async () => {
      await new Promise<unknown>((unlock) => {
        working = work(() => unlock(undefined));
        working.then(unlock, unlock);
      });
    });
    return working as Promise<T>;
  }

  /** This process follows a job beside its controller. */
  noteJoined(id: string): void {
    this.joined = `joined-${id}.${randomId()}`;
    this.write(this.joined, JSON.stringify(identifySelf(this.stateDir)));
  }

  /** Tells whether it had joined one. */
  dropJoined(): boolean {
    const { joined } = this;
    this.joined = undefined;
    if (joined) this.write(joined, undefined);
    return joined !== undefined;
  }

  /** Whether a live process has joined the job. The notes of those that were killed go. */
  hasJoined(id: string): boolean {
    const live = listFolder(this.folder)
      .filter((name) => /^joined-[^.]+\.\w+$/.test(name))
      .filter((name) => {
        const { pid = 0, start = '', ...rest } = readRecord<ProcessIdentity>(join(this.folder, name)) ?? {};
        return (pid > 0 && isAlive(this.stateDir, { pid, start, ...rest })) || this.write(name, undefined);
      });
    return live.some((name) => name.startsWith(`joined-${id}.`));
  }

  /** A removal needs no room, so a full disk cannot have a result served twice. */
  closeOpenJob(id: string): void {
    if (this.openJob()?.id === id) this.write('open-job', undefined);
  }

  private read(name: string): string | undefined {
    return readIfThere(join(this.folder, name)) || undefined;
  }

  private write(name: string, text: string | undefined): void {
    if (text === undefined) rmSync(join(this.folder, name), { force: true });
    else writeAtomically(join(this.folder, name), text);
  }
}

function writtenAt(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** Without those whose time is 0. */
function latestFirst<T>(items: readonly T[], timeOf: (item: T) => number): T[] {
  return items
    .map((item) => ({ item, time: timeOf(item) }))
    .filter(({ time }) => time > 0)
    .sort((a, b) => b.time - a.time)
    .map(({ item }) => item);
}
