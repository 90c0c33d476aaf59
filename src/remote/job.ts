import { setTimeout as sleep } from 'node:timers/promises';
import type { Access } from '../host/access.js';
import { asLeft } from '../host/api/expect.js';
import { holdAgain, letGo, type Regained } from '../host/api/hold.js';
import { cancel, noteInputLost, oust, readRest, sendFollow } from '../host/api/job.js';
import type { Mirror } from '../host/api/mirror.js';
import { readSurvey, type SurveyRequest, surveyStep } from '../host/api/pull.js';
import { resume, sendStart } from '../host/api/start.js';
import { inOrder, type Step } from '../host/api/step.js';
import { finishIfUntouched, readWritten, writtenStep } from '../host/api/written.js';
import type { Session } from '../host/session.js';
import { notePeak } from '../state/peaks.js';
import { placesOf } from '../sync/pull/written.js';
import type { Manifest } from '../sync/push/manifest.js';
import { stoppable } from '../system/abort.js';
import type { Bytes } from '../system/bytes.js';
import { HostError, isHostError, MirrorError, messageOf } from '../system/errors.js';
import { orWarn } from '../system/log.js';
import type { Link } from './link.js';
import { type Brought, type Ending, type Following, type Job, LostJob, PullInterrupted } from './remote.js';
import { bringNothing, bringResults, surveyRequest, wantsPull } from './results.js';
import { Transcript } from './transcript.js';

/** What a pull gets after an interrupt has ended the command. */
const LAST_PULL_MS = 1500;
const RETRY_MS = 300;

/** A job, through any number of lost links. A run, `exec`, `attach` and `logs` all follow it this way. */
export class SessionJob implements Job {
  private readonly transcript: Transcript;
  private readonly survey: SurveyRequest | undefined;
  /** The ignored places to list along with the survey. */
  private readonly places: Bytes[] | undefined;
  /** The session that has been sent the `followStep`. */
  private follower: Session | undefined;
  private isHeld: boolean;
  private isUntouched = false;
  private isOwn = false;

  /** `manifest` is that of the job's push, where this process made it. */
  constructor(
    private readonly access: Access,
    private readonly link: Link,
    private readonly id: string,
    private readonly following: Following,
    private readonly mirror?: Mirror,
    private readonly manifest?: Manifest,
  ) {
    const { sink, wants, after } = following;
    this.transcript = after instanceof SessionJob ? after.transcript : new Transcript(id, sink, access.log);
    this.survey = wants && wantsPull(wants) ? surveyRequest(access, wants) : undefined;
    this.places = wants?.run.pullsWritten && manifest ? placesOf(manifest) : undefined;
    this.isHeld = wants !== undefined;
  }

  /** The push's last steps, the start, the output and the survey of the mirror travel as one request. */
  async start(starting: Step, hasInput: boolean): Promise<void> {
    const { link, id } = this;
    const { interrupt, input, mode } = this.following;
    this.isOwn = true;
    input?.prepare(link);
    // The job holds the mirror from its start, so with nothing to pull a session behind a dead link need keep nothing.
    const step = inOrder(starting, !this.isHeld && letGo(), this.followStep());
    link.hasBeenLost = false;
    const hasStarted = await link
      .persist((isRetry) => (isRetry ? resume(link.session) : this.sendStart(step)), interrupt)
      .catch((error: unknown) => {
        // On a link that held, the host refused before the start. After a lost one, only `resume` can tell.
        throw link.hasBeenLost && isHostError(error) ? new LostJob(id, error) : error;
      });
    if (!hasStarted)
      throw new HostError(link.session.host.name, 'unstarted', 'the connection was lost before the command started');
    if (mode)
      input?.connect(
        { link, id, stop: () => link.aside((session) => oust(session, id)) },
        this.mirror?.disk?.freeBytes ?? 0,
        hasInput,
      );
    // Only the end of the reply tells that the host has let go of what a detached job does not need.
    else if (this.follower) await readRest(this.follower).catch(() => {});
  }

  async follow(): Promise<Ending | undefined> {
    let isOver = false;
    const forward = (): void => void this.forwardInterrupt(() => isOver);
    try {
      return await stoppable(this.following.interrupt, forward, () =>
        this.whileFollowing(async (session) => this.transcript.ending ?? this.transcript.read(session)),
      );
    } finally {
      isOver = true;
      this.keepPeak();
    }
  }

  /** Only a pull that was asked for can fail. */
  async pull(status: number): Promise<Brought> {
    const { access, link, id, manifest } = this;
    const { wants, interrupt } = this.following;
    if (!wants || !this.mirror || (!this.isHeld && !wantsPull(wants))) return { pulled: [] };
    const signal = interrupt?.aborted ? AbortSignal.timeout(LAST_PULL_MS) : interrupt;
    const bring = async (session: Session): Promise<Brought> => {
      if (this.isUntouched) return bringNothing(access, wants, manifest);
      if (!this.isHeld)
        throw new MirrorError(
          `job ${id} ended with status ${status}, but nothing was pulled: its mirror has since been removed, or used by a newer run`,
        );
      const mirror = { ...(this.mirror as Mirror), session };
      const reply = await readRest(session);
      const survey = readSurvey(reply, this.survey);
      const written = this.places && readWritten(reply, this.places);
      const results = { ...wants, mirror, manifest, hasFailed: status !== 0, hadExec: this.transcript.hadExec, signal };
      return {
        ...(await bringResults(access, { ...results, written }, survey)),
        left: asLeft(id, mirror, survey.drift),
      };
    };
    try {
      return await stoppable(
        signal,
        () => link.close(),
        () => (wantsPull(wants) ? this.whileFollowing(bring) : bring(link.session)),
      );
    } catch (error) {
      if (wantsPull(wants)) throw signal?.aborted ? new PullInterrupted(id) : error;
      if (!signal?.aborted) access.log.warn(`cannot tell whether the build changed source files: ${messageOf(error)}`);
      return { pulled: [] };
    }
  }

  private keepPeak(): void {
    const { stateDir, now, log } = this.access;
    const { learnt } = this.transcript;
    if (learnt)
      orWarn(log, "the job's size was not saved", () => notePeak(stateDir, this.link.session.host.name, learnt, now()));
  }

  /** Follows the job from where the output has come to, and then surveys its mirror. */
  private followStep(): Step {
    const { manifest, places } = this;
    const { mode, wants } = this.following;
    return inOrder(
      mode && !this.transcript.ending && this.transcript.step(mode),
      this.isHeld && surveyStep(this.survey),
      this.isHeld && places && writtenStep(places),
      this.isHeld && places && manifest && wants?.run.pull.length === 0 && finishIfUntouched(manifest.epoch),
    );
  }

  private async sendStart(step: Step): Promise<boolean> {
    const { link } = this;
    const { interrupt } = this.following;
    const { session } = link;
    try {
      const warnings = await stoppable(
        interrupt,
        () => session.close(),
        () => sendStart(session, step),
      );
      for (const warning of warnings) this.access.log.warn(warning);
      this.follower = session;
      return true;
    } catch (error) {
      if (!interrupt?.aborted || !isHostError(error, 'link')) throw error;
      return resume(link.renew());
    }
  }

  /** Runs a step on a session that follows the job, and again after each lost link. */
  private async whileFollowing<T>(step: (session: Session) => Promise<T>): Promise<T> {
    const { link } = this;
    try {
      return await link.persist(async () => {
        if (this.follower !== link.session) await this.takeUp(link.session);
        return step(link.session);
      }, this.following.interrupt);
    } catch (error) {
      throw link.isDown && isHostError(error) ? new LostJob(this.id, error) : error;
    }
  }

  /** Has a session follow the job that did not start it. */
  private async takeUp(session: Session): Promise<void> {
    const { wants } = this.following;
    if (wants) {
      if (!(await resume(session)))
        throw new HostError(session.host.name, 'job', `job ${this.id} has vanished from the host`);
      const regained = await this.holdAgain(session, wantsPull(wants));
      this.isHeld = regained === 'held';
      this.isUntouched = regained === 'untouched';
    }
    const isInputLost = wants && !this.isOwn;
    await sendFollow(session, inOrder(isInputLost && noteInputLost(this.id), this.followStep()));
    this.follower = session;
  }

  /** Whoever holds the mirror now may only be reading it, or give up before it starts. */
  private async holdAgain(session: Session, isWorthAWait: boolean): Promise<Regained> {
    const { interrupt, onClaimed } = this.following;
    for (let hasSaid = false; ; hasSaid = true) {
      const answer = await holdAgain(session);
      onClaimed?.();
      if (typeof answer === 'string') return answer;
      if (!isWorthAWait || interrupt?.aborted) return 'lost';
      if (!hasSaid) this.access.log.note(`waiting for run ${answer.by} of this root to end on ${session.host.name}`);
      await sleep(RETRY_MS);
    }
  }

  private async forwardInterrupt(isOver: () => boolean): Promise<void> {
    const signal = String(this.following.interrupt?.reason).match(/^(INT|PIPE)$/)?.[0] ?? 'TERM';
    while (!isOver()) {
      try {
        return void (await this.link.aside((session) => cancel(session, this.id, signal)));
      } catch (error) {
        if (!isHostError(error, 'link')) return;
        await sleep(RETRY_MS);
      }
    }
  }
}
