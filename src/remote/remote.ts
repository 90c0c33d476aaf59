import type { Readable } from 'node:stream';
import type { HostConfig } from '../config/host.js';
import type { ProjectConfig } from '../config/project.js';
import type { Access } from '../host/access.js';
import type { Probe, RunIdentity, Wait } from '../host/api/hold.js';
import type { FollowMode, StreamName } from '../host/api/job.js';
import type { JobFacts } from '../host/api/job-facts.js';
import type { ClearReason, MirrorFacts } from '../host/api/mirror.js';
import type { Launch, TerminalSize } from '../host/api/start.js';
import type { Expected } from '../state/records.js';
import type { RunRecord } from '../state/runs.js';
import type { Stayed } from '../state/stayed.js';
import type { LandingWishes } from '../sync/pull/pull.js';
import type { Snapshot } from '../sync/tree/snapshot.js';
import { HostError, MirrorError } from '../system/errors.js';
import type { Timings } from '../system/timings.js';
import type { Input } from './input.js';

// All that the engine in run/ knows of a host. The other files here do it over sessions, and the tests have a fake.

/** One host. It serves one run after another, on the same session where it can. */
export interface Remote {
  visit(access: Access, run: RunIdentity): Visit;
  close(): void;
}

/** One run's dealings with one host. */
export interface Visit {
  readonly host: HostConfig;
  /** How well placed the host is for this project. It takes nothing. */
  probe(project: ProjectConfig): Promise<Probe>;
  /** Asks for the mirror and a slot. A run that has to wait keeps its place, through a lost link too. */
  hold(terms: Terms): Promise<Attempt>;
  /**
   * As `hold`, but does not wait for the answer. The hold's first request goes on only if the mirror was taken and is as
   * expected. Otherwise it writes nothing, and throws `NotAsExpected`. Nothing if the host has to be heard first.
   */
  expect(terms: Terms, expected: Expected): Hold | undefined;
  /** Waits on the host for a few seconds at most. Gives nothing once the hold is worth asking for again. */
  awaitPlace(): Promise<Wait | undefined>;
  /** Holds the mirror as it stands, beside any job and with no slot; if `alone`, only beside services and execs. Nothing if there is none. */
  stepIn(company?: 'alone'): Promise<Stay | Held | undefined>;
  /** The run's own job, which another process started. Throws with the code `no-job` if the host has none. */
  findJob(following: Following): Promise<Job>;
  /**
   * Whether that job, whose push had this epoch and these files, would still give the result of this tree. If so, it
   * waits 15 minutes more for its client. It is `older` if git's state has moved on, and `spoilt` if that is the host's doing.
   */
  reclaimJob(snapshot: Snapshot, epoch: string, hasClient: boolean): Promise<'whole' | 'older' | 'spoilt'>;
  /** Nothing if the host has no such job. */
  describeJob(): Promise<JobFacts | undefined>;
  /** Stops any run's job, whose status is then never 0. Tells whether it was running. */
  stopJob(id: string): Promise<boolean>;
  /** Takes away what a run's controller holds. Its job goes on. */
  endSessions(id: string): Promise<void>;
  /** Lets go of all that the run holds, and ends what is under way. A job goes on. */
  leave(): void;
}

export interface Terms {
  /** With `once`, a run that finds no slot does not queue for one. */
  wait: 'queue' | 'once';
  /** A picky run gives up a host whose floor is exhausted. */
  floor: 'picky' | 'anyway';
  /** Programs that a build must find there. */
  programs: readonly string[];
}

export type Held = Extract<Wait, { outcome: 'held' }>;
export type Attempt = Wait | { outcome: 'taken'; hold: Hold } | { outcome: 'exhausted' };

export interface Stay {
  outcome: 'taken';
  hold: Hold;
  /** Those that run in the mirror. An `exec` is not told. */
  jobs: string[];
  /** A job has ended there, and its outputs wait for a pull. */
  awaitsPull: boolean;
}

/** A mirror that nothing may delete, until its visit ends. */
export interface Hold {
  readonly mirror: MirrorFacts;
  /** Replaces the mirror with an empty one. The reason goes into the host's history. */
  clear(reason: ClearReason): Promise<void>;
  /** Replaces an empty mirror with a spare, if there is one. */
  takeSpare(project: ProjectConfig): Promise<void>;
  /** Makes the mirror equal to the tree. Its last steps travel with `start` or `finishPush`. It may be tried again. */
  push(snapshot: Snapshot, options: PushOptions): Promise<Pushed>;
  /** Tells whether that `prepare` is due now. */
  finishPush(prepare?: Launch['prepare']): Promise<boolean>;
  /**
   * The point of no return (invariant 9). It gives a job that has started, or throws `LostJob` if one may have. After any
   * other error the command has certainly not started.
   */
  start(launch: Launch, following: Following): Promise<Job>;
  /** Returns the paths that now hold the host's version. */
  pull(wants: Wants): Promise<string[]>;
  /** Likewise, for the sources that were changed there, or the copies of those that a push has undone. No glob means all. */
  pullChanged(snapshot: Snapshot, globs: readonly string[]): Promise<string[]>;
}

export interface PushOptions {
  /** Trusts no record of what the mirror has. */
  comparesContent?: boolean;
  /** Sends only what changed here, and leaves the changes of these jobs alone. */
  beside?: readonly string[];
  interrupt?: AbortSignal;
  timings?: Timings;
}

export interface Pushed {
  epoch: string;
  files: number;
  bytes: number;
}

export interface Job {
  /** Passes the output on, and an interrupt back. Gives nothing if it stops following before the job's end. */
  follow(): Promise<Ending | undefined>;
  /** After `follow`: names the sources that the build changed, pulls, and lets the mirror go. */
  pull(status: number): Promise<Brought>;
}

export interface Brought {
  /** The paths that now hold the host's version. */
  pulled: string[];
  stayed?: Stayed[];
  /** What the next run may expect of the mirror. */
  left?: Expected;
}

export interface Ending {
  /** Null if it ended with none. */
  status: number | null;
  /** Part of its stdout did not arrive. */
  hasGap: boolean;
  /** A sync changed its sources while it ran. */
  wasSynced: boolean;
}

/** How a job is followed. With no mode, it is left to run. */
export interface Following {
  mode?: FollowMode;
  sink: Sink;
  input?: Input;
  /** Its reason is the signal to pass on: INT, TERM or PIPE. */
  interrupt?: AbortSignal;
  /** With none, the job is only followed, and its mirror is not held for it. */
  wants?: Wants;
  /** The same job as this process has followed it so far. The output goes on from there. */
  after?: Job;
  /** Hears when the mirror of a job that another process started has been asked for. */
  onClaimed?(): void;
}

/** What is to come back from a mirror. */
export interface Wants {
  /** The run whose results they are. */
  run: Pick<RunRecord, 'id' | 'root' | 'pull' | 'pullChanged' | 'turn' | 'epoch'> &
    Partial<Pick<RunRecord, 'pullsWritten' | 'mappedFrom' | 'began' | 'clock'>>;
  project: ProjectConfig;
  /** Without it, the build's changes are not named. */
  snapshot?: Snapshot;
  /** For files that the run did not look at: the earliest time that a change since can have. */
  began?: number;
  landing?: LandingWishes;
  /** The job is still running, so its outputs will wait for a pull all the same. */
  isEarly?: boolean;
}

/** Where a job's output goes. While a returned promise is pending, no more is read from the host. */
export interface Sink {
  write(stream: StreamName, chunk: Buffer): void | Promise<void>;
  /** Told before the first output, so that it can show the mirror's path as the local one. */
  mirrorIs?(path: string): void;
}

/** What a job's input comes from. */
export interface InputSource {
  stdin?: Readable;
  /** Gives the command a terminal like this one. */
  terminal?: Terminal;
}

export interface Terminal {
  size(): TerminalSize;
  /** Returns a function that stops listening. */
  onResize(listener: () => void): () => void;
}

/** The host answered a conditional request with what it found, and wrote nothing. */
export class NotAsExpected extends Error {
  constructor(readonly answer: Attempt) {
    super('the mirror is not as its last run left it');
  }
}

/** The host cannot be reached, and the command may have started. It must not be tried again, there or anywhere. */
export class LostJob extends HostError {
  constructor(
    readonly id: string,
    { host, detail }: HostError,
  ) {
    const fix = `Job ${id} may still be running; pick it up with: mirror attach ${id}`;
    super(host, 'link', `cannot reconnect: ${detail}. ${fix}`);
  }
}

export class PullInterrupted extends MirrorError {
  constructor(id: string) {
    super(`the pull was interrupted. Finish it with: mirror attach ${id}`);
  }
}
