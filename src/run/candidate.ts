import type { HostConfig } from '../config/host.js';
import { findOrphans, markSwept } from '../gc/sweep.js';
import { rememberRemovals } from '../gc/verdicts.js';
import { type Access, openSession } from '../host/access.js';
import { floorWarning } from '../host/api/disk.js';
import { checkEnvironment } from '../host/api/environment.js';
import {
  type Attempt,
  awaitTurn,
  type Collection,
  endSessions,
  type HoldOptions,
  type Probe,
  probe,
  type RunIdentity,
  runValues,
  takeHold,
  takeHoldAndSweep,
  type Wait,
} from '../host/api/hold.js';
import { hasJob, oust } from '../host/api/job.js';
import { Presumption } from '../host/api/presume.js';
import type { Session } from '../host/session.js';
import { hasLostController, type MirrorAsLeft } from '../state/runs.js';
import { isPaused, isSweepDue } from '../state/stamps.js';
import { Link } from './link.js';

export function openRunSession(access: Access, host: HostConfig, run: RunIdentity): Session {
  return openSession(access, host, runValues(host, access.client, run, isPaused(access.stateDir)));
}

/** Says what a host removed for a run, and what it could not. */
export function tellCollection(access: Access, host: HostConfig, collection: Collection, isPicky = false): void {
  const { log } = access;
  const { verdicts, troubles, exhausted } = collection;
  for (const { path, detail } of rememberRemovals(access, host, verdicts))
    log.note(`${host.name}: removed ${path}: ${detail}`);
  for (const { path, reason, detail } of verdicts.skipped)
    if (reason === 'stuck') log.warn(`${host.name}: ${path}: ${detail}`);
  for (const trouble of troubles) log.warn(`${host.name}: the sweep failed: ${trouble}`);
  if (exhausted) log[isPicky ? 'detail' : 'warn'](`${host.name}: ${exhausted}`);
}

/** Resolves, once the run is ready to push, to the last run in the mirror and how it left that. */
export type Foresee = () => Promise<[run: string, left: MirrorAsLeft] | undefined>;

/** One run's dealings with one host, up to the moment that it holds the mirror and a slot. */
export class Candidate {
  readonly link: Link;
  isExhausted = false;
  /** It stops the job that holds the mirror. */
  replaces = false;
  /** Set while it is in one of the host's queues. */
  wait: Wait | undefined;
  /** Lets the first attempt be presumed to succeed, if the run is ready before the host has answered. */
  foresee: Foresee | undefined;
  /** The true answer to that attempt, for a run that presumed wrongly. */
  private unread: Promise<Attempt> | undefined;
  private isSwept: boolean;
  private isChecked = false;
  private readonly ended = new Set<string>();

  constructor(
    private readonly access: Access,
    readonly host: HostConfig,
    private readonly run: RunIdentity,
    private readonly required: readonly string[],
  ) {
    this.link = new Link(openRunSession(access, host, run), access.log);
    this.isSwept =
      Boolean(run.withoutCollection) || isPaused(access.stateDir) || !isSweepDue(access.stateDir, host, access.now());
  }

  probe(siblings: readonly string[], pool?: string): Promise<Probe> {
    return probe(this.link.session, siblings, pool);
  }

  async attempt(options: Pick<HoldOptions, 'wait' | 'floor'>): Promise<Attempt> {
    const attempt = await (this.wait ? this.persist(() => this.ask(options)) : this.askOrPresume(options));
    if (attempt.outcome === 'held' && (await this.makeWay(attempt.by))) return this.attempt(options);
    this.isExhausted = attempt.outcome === 'exhausted';
    this.wait = attempt.outcome === 'held' || attempt.outcome === 'full' ? attempt : undefined;
    return attempt;
  }

  /** Resolves when another attempt is worth making. `onNews` hears each time that it is not. */
  turn(onNews: () => void): Promise<void> {
    return this.persist(async (isRetry) => {
      while (!isRetry) {
        const wait = await awaitTurn(this.link.session);
        if (!wait || (wait.outcome === 'held' && (await this.makeWay(wait.by)))) return;
        this.wait = wait;
        onNews();
      }
    });
  }

  /** A run that is waiting outlasts a lost link, and keeps its place. */
  private persist<T>(step: (isRetry: boolean) => Promise<T>): Promise<T> {
    return this.link.persist(async (isRetry) => {
      if (isRetry) {
        this.isChecked = false;
        await endSessions(this.link.session, this.run.id);
      }
      return step(isRetry);
    });
  }

  private async askOrPresume(options: Pick<HoldOptions, 'wait' | 'floor'>): Promise<Attempt> {
    const { foresee, unread, isSwept } = this;
    const { session } = this.link;
    [this.foresee, this.unread] = [undefined, undefined];
    const answer = unread ?? this.ask(options);
    // A sweep is a conversation of its own. The run begins its scan once this call has returned.
    if (!foresee || !isSwept) return answer;
    const foreseen = await Promise.race([answer.then(() => undefined), Promise.resolve().then(foresee)]);
    if (!foreseen) return answer;
    this.unread = answer;
    return { outcome: 'taken', hold: Presumption.hold(session, answer, ...foreseen) };
  }

  private async ask(choices: Pick<HoldOptions, 'wait' | 'floor'>): Promise<Attempt> {
    const { access, host, link } = this;
    const options = {
      ...choices,
      ticket: this.wait?.outcome === 'full' ? this.wait.ticket : undefined,
      first: this.isChecked ? undefined : checkEnvironment(host, this.required),
    };
    const [attempt, collection, swept] = this.isSwept
      ? await takeHold(link.session, options)
      : await takeHoldAndSweep(link.session, options, (owners) => findOrphans(access, owners));
    this.isChecked = true;
    if (attempt.outcome === 'held' || attempt.outcome === 'full') return attempt;
    if (swept) markSwept(access, host, swept.intervalSeconds);
    tellCollection(access, host, collection, choices.floor === 'picky');
    // As often as the sweep, since every run would be too often.
    const warning = this.isSwept ? undefined : floorWarning(collection.disk);
    if (warning) access.log.warn(`${host.name}: ${warning}`);
    this.isSwept = true;
    return attempt;
  }

  /** Tells whether it did something about the holder. A run that is still pushing is stopped once it has a job. */
  private async makeWay(holder: string): Promise<boolean> {
    const stop = async (session: Session): Promise<boolean> => (await hasJob(session, holder)) && oust(session, holder);
    if (!this.replaces || holder === '' || !(await this.link.aside(stop))) return this.endIfOrphaned(holder);
    this.access.log.note(`stopped job ${holder} on ${this.host.name}, which held this root (--replace)`);
    return true;
  }

  /** A run of ours whose controller died behind a dead link would hold the mirror until TCP gives up. */
  private async endIfOrphaned(holder: string): Promise<boolean> {
    if (this.ended.has(holder) || !hasLostController(this.access.stateDir, holder)) return false;
    this.ended.add(holder);
    await endSessions(this.link.session, holder);
    return true;
  }
}
