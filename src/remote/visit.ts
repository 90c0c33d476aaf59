import type { HostConfig } from '../config/host.js';
import type { ProjectConfig } from '../config/project.js';
import { findOrphans, markSwept } from '../gc/sweep.js';
import { tellCollection } from '../gc/verdicts.js';
import { type Access, endSession, openSession } from '../host/access.js';
import { isGuest, stepIn } from '../host/api/beside.js';
import { floorWarning } from '../host/api/disk.js';
import { checkEnvironment } from '../host/api/environment.js';
import { expectHold } from '../host/api/expect.js';
import {
  awaitPlace,
  type Collection,
  endSessions,
  type HoldAnswer,
  type Probe,
  probe,
  type RunIdentity,
  runValues,
  takeHold,
  takeHoldAndSweep,
  type Wait,
} from '../host/api/hold.js';
import { hasJob, oust } from '../host/api/job.js';
import { describeJob, type JobFacts, reclaimJob } from '../host/api/job-facts.js';
import { type Drift, describeMirror, fetchDrift, type Mirror } from '../host/api/mirror.js';
import { resume } from '../host/api/start.js';
import type { Step } from '../host/api/step.js';
import type { Session } from '../host/session.js';
import { mirrorName } from '../state/names.js';
import { type Expected, RootRecords } from '../state/records.js';
import { poolOf } from '../state/spares.js';
import { isPaused, isSweepDue } from '../state/stamps.js';
import { planRepos } from '../sync/git/repos.js';
import { findChanges } from '../sync/pull/changes.js';
import { loadManifest, type Manifest } from '../sync/push/manifest.js';
import { gitScope, type Snapshot } from '../sync/tree/snapshot.js';
import { HostError } from '../system/errors.js';
import { SessionHold } from './hold.js';
import { SessionJob } from './job.js';
import { Link } from './link.js';
import {
  type Attempt,
  type Following,
  type Held,
  type Hold,
  type Job,
  NotAsExpected,
  type Remote,
  type Stay,
  type Terms,
  type Visit,
} from './remote.js';

const MOST_SIBLINGS = 32;
/** A session keeps the groups and limits of its login. */
const LONGEST_SESSION_MS = 3_600_000;

/** The real `Remote`. The session of a visit that held the mirror serves the next, with its scripts loaded already. */
export function sessionRemote(host: HostConfig): Remote {
  let kept: Session | undefined;
  let openedAt = 0;
  const keep = (session: Session | undefined): void => {
    if (kept) endSession(kept);
    kept = session;
  };
  return {
    visit(access, run) {
      if (performance.now() - openedAt > LONGEST_SESSION_MS) keep(undefined);
      if (!kept) openedAt = performance.now();
      const session = kept ?? openSession(access, host);
      kept = undefined;
      return new SessionVisit(access, session, run, keep);
    },
    close: () => keep(undefined),
  };
}

async function hasSameRepos({ tree, project }: Snapshot, { repos: records }: Manifest): Promise<boolean> {
  const repos = await planRepos({ ...gitScope(tree, project), records, changes: [] });
  return (
    repos.length === Object.keys(records).length &&
    repos.every(({ top, record }) => record.digest === records[top]?.digest)
  );
}

class SessionVisit implements Visit {
  readonly host: HostConfig;
  private readonly link: Link;
  private readonly records: RootRecords;
  /** Set while the run is in one of the host's queues. */
  private wait: Wait | undefined;
  private isEnvironmentChecked = false;
  private hasSwept = false;
  private hasHeld = false;

  constructor(
    private readonly access: Access,
    session: Session,
    private readonly run: RunIdentity,
    private readonly keep: (session: Session | undefined) => void,
  ) {
    this.host = session.host;
    this.link = new Link(session, access.log);
    this.records = new RootRecords(access.stateDir, run.root);
    session.actFor(runValues(this.host, access.client, run, isPaused(access.stateDir)));
  }

  probe(project: ProjectConfig): Promise<Probe> {
    const pool = project.spares ? poolOf(this.access.client, this.records.root) : undefined;
    return probe(this.link.session, this.siblings(), pool);
  }

  hold(terms: Terms): Promise<Attempt> {
    return this.wait ? this.keepingPlace(() => this.ask(terms)) : this.ask(terms);
  }

  expect(terms: Terms, expected: Expected): Hold | undefined {
    // A sweep is a conversation of its own.
    if (this.isSweepDue()) return undefined;
    const { session } = this.link;
    const options = { ...terms, first: this.checkOnce(terms) };
    const { mirror, drift } = expectHold(session, options, expected, (answer, collection, isAsExpected) => {
      if (!isAsExpected) throw new NotAsExpected(this.hear(answer, collection, terms));
      tellCollection(this.access, this.host, collection);
    });
    return this.holdOf({ mirror, drift });
  }

  awaitPlace(): Promise<Wait | undefined> {
    return this.keepingPlace(async (isRetry) => {
      const wait = isRetry ? undefined : await awaitPlace(this.link.session);
      this.wait = wait ?? this.wait;
      return wait;
    });
  }

  async stepIn(company?: 'alone'): Promise<Stay | Held | undefined> {
    const first = isGuest(this.run.id, 'side') ? undefined : this.checkOnce({ programs: [] });
    const answer = await stepIn(this.link.session, first, company);
    if (answer?.outcome !== 'taken') return answer;
    return { ...answer, hold: this.holdOf(answer) };
  }

  async findJob(following: Following): Promise<Job> {
    const { access, link, run } = this;
    if (!(await hasJob(link.session, run.id)))
      throw new HostError(this.host.name, 'no-job', `there is no job ${run.id}. List them with: mirror jobs`);
    const mirror = following.wants && (await describeMirror(link.session));
    if (mirror && !following.after) following.sink.mirrorIs?.(mirror.path);
    return new SessionJob(access, link, run.id, following, mirror);
  }

  async reclaimJob(snapshot: Snapshot, epoch: string, hasClient: boolean): Promise<'whole' | 'older' | 'spoilt'> {
    const { session } = this.link;
    const manifest = loadManifest(this.records.findManifest(this.host, epoch));
    if (manifest?.epoch !== epoch || !(await hasSameRepos(snapshot, manifest))) return 'older';
    const state = await reclaimJob(session, hasClient);
    // Only a job's controller may list its mirror.
    if (state !== 'had-exec' || hasClient) return state === 'whole' ? state : 'spoilt';
    // What an exec did cannot be told from what the job did, so any change among the sources counts.
    const changes = await findChanges(await describeMirror(session), await fetchDrift(session), snapshot, manifest);
    return changes && changes.edited.length + changes.added.length + changes.deleted.length === 0 ? 'whole' : 'spoilt';
  }

  describeJob(): Promise<JobFacts | undefined> {
    return describeJob(this.link.session, this.run.id);
  }

  async stopJob(id: string): Promise<boolean> {
    const stop = async (session: Session): Promise<boolean> => (await hasJob(session, id)) && oust(session, id);
    // The host ends a session that names no job, and this one may have a place in a queue.
    return this.wait ? this.link.aside(stop) : stop(this.link.session);
  }

  async endSessions(id: string): Promise<void> {
    // The run's own may have been lost while it was starting its job, which has to be there or not before this returns.
    await (id === this.run.id ? resume(this.link.session) : endSessions(this.link.session, id));
  }

  leave(): void {
    // A session takes one of the few channels that a connection has, so one that only asked is not kept.
    const session = this.hasHeld ? this.link.detach() : void this.link.close();
    if (session) this.keep(session);
  }

  /** The keys of this client's other mirrors of the repository there. */
  private readonly siblings = (): string[] =>
    this.records
      .siblingsOn(this.host)
      .slice(0, MOST_SIBLINGS)
      .map((root) => mirrorName(this.access.client.id, root));

  private holdOf({ mirror, drift }: { mirror: Mirror; drift?: Drift }): Hold {
    this.hasHeld = true;
    this.link.session.keepAlive();
    return new SessionHold(this.access, this.link, this.records, this.run.id, this.siblings, mirror, drift);
  }

  private isSweepDue(): boolean {
    const { stateDir, now } = this.access;
    return (
      !this.hasSwept && !this.run.withoutCollection && !isPaused(stateDir) && isSweepDue(stateDir, this.host, now())
    );
  }

  private checkOnce({ programs }: Pick<Terms, 'programs'>): Step | undefined {
    if (this.isEnvironmentChecked) return undefined;
    this.isEnvironmentChecked = true;
    return checkEnvironment(this.host, programs);
  }

  /** A run that is waiting outlasts a lost link. */
  private keepingPlace<T>(step: (isRetry: boolean) => Promise<T>): Promise<T> {
    return this.link.persist(async (isRetry) => {
      if (isRetry) {
        this.isEnvironmentChecked = false;
        await endSessions(this.link.session, this.run.id);
      }
      return step(isRetry);
    });
  }

  private async ask(terms: Terms): Promise<Attempt> {
    const { access, host, link } = this;
    const ticket = this.wait?.outcome === 'full' ? this.wait.ticket : undefined;
    const options = { ...terms, ticket, first: this.checkOnce(terms) };
    if (!this.isSweepDue()) return this.hear(...(await takeHold(link.session, options)), terms);
    const [answer, collection, swept] = await takeHoldAndSweep(link.session, options, (owners) =>
      findOrphans(access, owners),
    );
    if (swept) markSwept(access, host, swept.intervalSeconds);
    const attempt = this.hear(answer, collection, terms);
    this.hasSwept = !this.wait;
    // As often as the sweep, since every run would be too often.
    const warning = floorWarning(collection.disk);
    if (warning) access.log.warn(`${host.name}: ${warning}`);
    return attempt;
  }

  private hear(answer: HoldAnswer, collection: Collection, { floor }: Terms): Attempt {
    this.wait = answer.outcome === 'held' || answer.outcome === 'full' ? answer : undefined;
    if (!this.wait) tellCollection(this.access, this.host, collection, floor === 'picky');
    return answer.outcome === 'taken' ? { outcome: 'taken', hold: this.holdOf(answer) } : answer;
  }
}
