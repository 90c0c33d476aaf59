import { setTimeout as sleep } from 'node:timers/promises';
import type { HostConfig } from '../config/host.js';
import { fanOut } from '../fleet/fan-out.js';
import { compareProbes, explainProbe, hasRoom, isTooSmall } from '../fleet/rank.js';
import { isGuest } from '../host/api/beside.js';
import type { Probe, RunIdentity, Wait } from '../host/api/hold.js';
import type { Attempt, Hold, Terms, Visit } from '../remote/remote.js';
import { hasLostController } from '../state/runs.js';
import { hasFailedLately, stampFailure } from '../state/stamps.js';
import { type HostError, isHostError, MirrorError, QueueTimeout } from '../system/errors.js';
import { formatBytes } from '../system/text.js';
import { Holders } from './holder.js';
import type { Root } from './root.js';
import type { PushSpec } from './spec.js';

/** Once a host with a free slot has answered, the slow ones get this much longer. */
const STRAGGLER_MS = 500;
/** Each costs an open connection while the run waits. */
const MOST_QUEUES = 16;
const REMINDER_MS = 30_000;
const BESIDE = ' (if it is a server, start it with mirror run --service; to run beside it now, use mirror exec)';

/** No host could take the run, and nothing was started. */
export class NoHost extends MirrorError {
  constructor(readonly failures: readonly HostError[]) {
    super(failures.map((failure) => failure.message).join('\n'));
  }
}

export interface Placed {
  host: HostConfig;
  hold: Hold;
  /** Why this host, for `show`. */
  why: string;
}

/** A host that is in the running. */
interface Candidate {
  host: HostConfig;
  visit: Visit;
  holders: Holders;
  /** Set while the run is in one of its queues. */
  wait?: Wait;
  /** What it answered when it turned a conditional request down. The next attempt uses that, and does not ask again. */
  answer?: Attempt;
}

type Taken = [Candidate, Hold];

function describeLack({ place, lacks }: Extract<Wait, { outcome: 'full' }>, host: string): string {
  if (!lacks) return `a slot on ${host} (place ${place})`;
  const wanted = `${formatBytes(lacks.bytes)} of memory`;
  return lacks.whose === 'own'
    ? `${wanted} on ${host} (place ${place}, room for ${formatBytes(lacks.roomBytes)})`
    : `an earlier run to get its ${wanted} on ${host} (place ${place})`;
}

/** Chooses a host for a run, and waits until it holds the mirror and a slot there. */
export class Placement {
  hasWaited = false;
  private readonly failures: HostError[] = [];
  private readonly exhausted = new Set<HostConfig>();
  private readonly probes = new Map<HostConfig, Probe>();
  private readonly candidates = new Map<HostConfig, Candidate>();
  private readonly began = performance.now();
  private said = { what: '', at: Number.NEGATIVE_INFINITY };
  /** With `affinity: strict`, the host of the root's latest run. The run waits for it, though another may be free. */
  private home: HostConfig | undefined;

  /** With `mayExpect`, the first attempt may be a conditional request. */
  constructor(
    private readonly root: Root,
    private readonly run: Omit<RunIdentity, 'root'>,
    private readonly spec: PushSpec,
    private readonly options: { interrupt?: AbortSignal; mayExpect?: boolean } = {},
  ) {}

  /** The hold lasts until `close`, which also ends a wait. */
  async take(): Promise<Placed> {
    for (;;) {
      const taken = await this.takeAny();
      for (const other of this.candidates.values()) if (other !== taken?.[0]) this.drop(other);
      if (!taken) throw new NoHost(this.failures);
      const [{ host }, hold] = taken;
      // While this run waited, another may have taken the root elsewhere.
      const home = this.hasWaited ? this.findHome() : undefined;
      if (!home || home === this.home || home === host) return { host, hold, why: this.reasonFor(host) };
      this.close();
    }
  }

  /**
   * `take` assumed a hold (see `expect`), and the host answered otherwise. The next `take` starts from that answer, unless
   * it was to wait: that is as old as the scan, and no reason now to time out or to stop the holder.
   */
  correct(answer: Attempt): void {
    // The holder may have changed the tree since it was read.
    if (answer.outcome === 'held') this.hasWaited = true;
    if (answer.outcome === 'held' || answer.outcome === 'full') return;
    for (const candidate of this.candidates.values()) candidate.answer = answer;
  }

  /** Ranks the hosts without taking anything. */
  async preview(): Promise<HostConfig> {
    const { hosts } = this.spec;
    const known = hosts.length === 1 ? hosts[0] : this.root.records.whereabouts(hosts)?.host;
    const best = known ?? (await this.rank(hosts))[0]?.host;
    this.close();
    if (!best) throw new NoHost(this.failures);
    return best;
  }

  /** This run does not try the host again. Later runs avoid it for a while too, unless it is in working order. */
  passOver(host: HostConfig, error: HostError): void {
    const { stateDir, now, log } = this.root.access;
    this.options.interrupt?.throwIfAborted();
    this.failures.push(error);
    if (!isHostError(error, 'lacking', 'folded', 'drained')) stampFailure(stateDir, host, now());
    if (this.failures.length === this.spec.hosts.length) return;
    log[error.code === 'lacking' ? 'detail' : 'warn'](`${error.message}. Passing it over`);
  }

  /** Why a host was not taken, if it was tried. */
  objectionTo(name: string): string | undefined {
    const isExhausted = [...this.exhausted].some((host) => host.name === name);
    const failure = this.failures.find(({ host }) => host === name);
    return failure?.message ?? (isExhausted ? `${name} cannot keep its floor of free space` : undefined);
  }

  close(): void {
    for (const candidate of this.candidates.values()) this.drop(candidate);
  }

  private reasonFor(host: HostConfig): string {
    const { hosts, isPinned, why } = this.spec;
    if (hosts.length === 1) return why ?? (isPinned ? 'it was asked for' : 'it is the only host that fits');
    if (host === this.home) return "it had this root's latest run";
    if (host === this.root.records.whereabouts(hosts)?.host) return "it had this root's mirror";
    const probe = this.probes.get(host);
    const reason = probe ? `it was the best placed: ${explainProbe(probe)}` : 'no other could take the run first';
    return [reason, ...hosts.flatMap(({ name }) => this.objectionTo(name) ?? [])].join('; ');
  }

  private left(): HostConfig[] {
    return this.spec.hosts.filter(({ name }) => !this.failures.some(({ host }) => host === name));
  }

  private findHome(): HostConfig | undefined {
    const known = this.spec.affinity === 'strict' ? this.root.records.whereabouts(this.left()) : undefined;
    return known?.isHome ? known.host : undefined;
  }

  /** The root's own host, then the others. Those that failed a moment ago are tried only when no other is left. */
  private async takeAny(): Promise<Taken | undefined> {
    const { stateDir, now, log } = this.root.access;
    const left = this.left();
    this.home = this.findHome();
    const first = this.home && this.askFirst(this.home);
    const atHome = first && (await this.queue([first], left.length > 1));
    if (atHome) return atHome;
    const others = left.filter((host) => host !== this.home);
    const shunned = left.length > 1 ? others.filter((host) => hasFailedLately(stateDir, host, now())) : [];
    for (const { name } of shunned) log.detail(`${name}: passed over, since it failed a moment ago`);
    const hosts = others.filter((host) => !shunned.includes(host));
    return (await this.takeAmong(hosts, first)) ?? this.takeAmong(shunned);
  }

  private askFirst(host: HostConfig): Candidate {
    // A conditional request may have taken a hold on another host, which must not stay blocked while this run waits here.
    for (const other of this.candidates.values()) if (other.host !== host) this.drop(other);
    if (this.spec.hosts.length > 1 && !this.candidates.has(host))
      this.root.access.log.detail(`${host.name}: asked first, since it has this root's mirror`);
    return this.open(host);
  }

  /** Tries the host that has the root's mirror, then queues on all. `asked` was tried already, and stays a candidate. */
  private async takeAmong(hosts: readonly HostConfig[], asked?: Candidate): Promise<Taken | undefined> {
    const warm = asked || hosts.length <= 1 ? undefined : this.root.records.whereabouts(hosts)?.host;
    const first = warm ? this.askFirst(warm) : asked;
    while (warm && first) {
      const attempt = await this.attempt(first, { wait: 'once', floor: 'picky' });
      if (attempt?.outcome === 'taken') return [first, attempt.hold];
      if (attempt?.outcome === 'full') this.root.access.log.detail(`${warm.name}: no free slot`);
      if (attempt?.outcome !== 'held') break;
      await this.awaitAny(new Map([[first, this.awaitPlace(first, [first])]]));
    }
    const others = hosts.filter((host) => host !== warm);
    const ranked = others.length > 1 ? await this.rank(others) : others.map((host) => this.open(host));
    // An idle host that is too small would take the run at once, so it comes in only when the others have failed.
    const isSmall = ({ host }: Candidate): boolean =>
      this.probes.has(host) && isTooSmall(this.probes.get(host) as Probe);
    const all = first ? [first, ...ranked] : ranked;
    const taken = await this.queue(
      all.filter((candidate) => !isSmall(candidate)),
      false,
    );
    return taken ?? this.queue(all.filter(isSmall), false);
  }

  private open(host: HostConfig): Candidate {
    this.options.interrupt?.throwIfAborted();
    let candidate = this.candidates.get(host);
    if (!candidate) {
      const visit = this.root.visit(host, this.run);
      candidate = { host, visit, holders: new Holders(this.root, visit, this.spec.replaces) };
      this.candidates.set(host, candidate);
    }
    return candidate;
  }

  private readonly isOpen = (candidate: Candidate): boolean => this.candidates.get(candidate.host) === candidate;

  private drop(candidate: Candidate): void {
    if (!this.isOpen(candidate)) return;
    this.candidates.delete(candidate.host);
    candidate.visit.leave();
  }

  /** Nothing if the host failed. */
  private async guarded<T>(candidate: Candidate, step: () => Promise<T>): Promise<T | undefined> {
    try {
      return await step();
    } catch (error) {
      if (!isHostError(error)) throw error;
      if (this.isOpen(candidate)) this.passOver(candidate.host, error);
      this.drop(candidate);
      this.options.interrupt?.throwIfAborted();
      return undefined;
    }
  }

  /** Nothing if the host failed. */
  private attempt(candidate: Candidate, choices: Omit<Terms, 'programs'>): Promise<Attempt | undefined> {
    const terms = { ...choices, programs: this.spec.project.require };
    return this.guarded(candidate, async () => {
      let attempt = candidate.answer ?? this.expect(candidate, terms) ?? (await candidate.visit.hold(terms));
      candidate.answer = undefined;
      while (attempt.outcome === 'held' && (await candidate.holders.makeWay(attempt)))
        attempt = await candidate.visit.hold(terms);
      candidate.wait = attempt.outcome === 'held' || attempt.outcome === 'full' ? attempt : undefined;
      if (attempt.outcome === 'exhausted') this.exhausted.add(candidate.host);
      return attempt;
    });
  }

  /** A hold that the host has not granted yet, if this is the first attempt and the latest run ended there. */
  private expect({ host, visit }: Candidate, terms: Terms): Attempt | undefined {
    const { records } = this.root;
    const expected = this.options.mayExpect ? records.expected() : undefined;
    this.options.mayExpect = false;
    if (!expected || records.lastRunOn(host) !== expected.run || !records.claimExpected()) return undefined;
    const hold = visit.expect(terms, expected);
    return hold && { outcome: 'taken', hold };
  }

  /** Probes the hosts, and gives the best first. */
  private async rank(hosts: readonly HostConfig[]): Promise<Candidate[]> {
    const { access } = this.root;
    const { project } = this.spec;
    const answered: Candidate[] = [];
    const asked: Candidate[] = [];
    const order = (a: Candidate, b: Candidate): number =>
      compareProbes(this.probes.get(a.host) as Probe, this.probes.get(b.host) as Probe) ||
      hosts.indexOf(a.host) - hosts.indexOf(b.host);
    // Any host may be the only one with the programs that the project requires.
    const most = project.require.length > 0 ? hosts.length : MOST_QUEUES;
    let timer: NodeJS.Timeout | undefined;
    let isOver = false;
    await new Promise<unknown>((resolve, reject) => {
      const ask = async (host: HostConfig): Promise<void> => {
        if (isOver) return;
        const candidate = this.open(host);
        asked.push(candidate);
        const probe = await this.guarded(candidate, () => candidate.visit.probe(project));
        if (!probe || isOver) return;
        access.log.detail(`${host.name}: ${explainProbe(probe)}`);
        this.probes.set(host, probe);
        answered.push(candidate);
        for (const worst of answered.sort(order).splice(most)) this.drop(worst);
        if (hasRoom(probe)) timer ??= setTimeout(resolve, STRAGGLER_MS);
      };
      fanOut(hosts, ask).then((outcomes) => {
        const broken = outcomes.find((outcome) => 'error' in outcome);
        return broken ? reject(broken.error) : resolve(undefined);
      }, reject);
    });
    clearTimeout(timer);
    isOver = true;
    // A slow host is no failure. It stays in reserve, with a fresh visit, behind those that answered.
    const slow = asked.filter((candidate) => this.isOpen(candidate) && !answered.includes(candidate));
    for (const candidate of slow) this.drop(candidate);
    const reserve = slow.slice(0, Math.max(0, MOST_QUEUES - answered.length));
    return [...answered, ...reserve.map(({ host }) => this.open(host))];
  }

  /**
   * Queues on every host, and takes the first that has room. One that cannot keep its floor of free space comes last, and
   * with `hasOthers` (the caller has more hosts to try) it ends the wait with nothing.
   */
  private async queue(candidates: Candidate[], hasOthers: boolean): Promise<Taken | undefined> {
    const waits = new Map<Candidate, Promise<Candidate>>();
    const isExhausted = ({ host }: Candidate): boolean => this.exhausted.has(host);
    const order = (a: Candidate, b: Candidate): number =>
      Number(isExhausted(a)) - Number(isExhausted(b)) || candidates.indexOf(a) - candidates.indexOf(b);
    for (const due = [...candidates]; ; due.push(await this.awaitAny(waits))) {
      for (let candidate = due.sort(order).shift(); candidate; candidate = due.sort(order).shift()) {
        waits.delete(candidate);
        if (!this.isOpen(candidate)) continue;
        const isLast = isExhausted(candidate) || candidates.filter(this.isOpen).length === 1;
        const attempt = await this.attempt(candidate, {
          wait: 'queue',
          floor: isLast && !hasOthers ? 'anyway' : 'picky',
        });
        if (attempt?.outcome === 'taken') return [candidate, attempt.hold];
        if (attempt?.outcome === 'exhausted' && hasOthers) return undefined;
        if (attempt?.outcome === 'exhausted') due.push(candidate);
        else if (attempt) waits.set(candidate, this.awaitPlace(candidate, candidates));
      }
      if (waits.size === 0) return undefined;
    }
  }

  /** Resolves when the host is worth asking again, or has failed. */
  private awaitPlace(candidate: Candidate, all: readonly Candidate[]): Promise<Candidate> {
    const waiting = this.guarded(candidate, async () => {
      for (let wait = await candidate.visit.awaitPlace(); wait; wait = await candidate.visit.awaitPlace()) {
        if (wait.outcome === 'held' && (await candidate.holders.makeWay(wait))) return;
        candidate.wait = wait;
        this.sayWaiting(all);
      }
    }).then(() => candidate);
    waiting.catch(() => {});
    return waiting;
  }

  private async awaitAny(waits: Map<Candidate, Promise<Candidate>>): Promise<Candidate> {
    const { queueTimeoutSeconds: limit = Number.POSITIVE_INFINITY } = this.spec;
    const left = limit * 1000 - (performance.now() - this.began);
    this.hasWaited = true;
    if (left > 0) {
      this.sayWaiting(waits.keys());
      const timer = new AbortController();
      const late = sleep(Math.min(left, 2 ** 31 - 1), undefined, { signal: timer.signal }).catch(() => {});
      const first = await Promise.race([...waits.values(), late]).finally(() => timer.abort());
      if (first) return first;
    }
    throw new QueueTimeout(
      `timed out after ${limit}s waiting for ${this.describeWait(waits.keys())}. Raise --queue-timeout, or see who is ahead with: mirror jobs`,
    );
  }

  private sayWaiting(candidates: Iterable<Candidate>): void {
    const { log } = this.root.access;
    const what = this.describeWait(candidates);
    if (what === '' || what === this.said.what) return;
    if (!log.waiting && performance.now() - this.said.at < REMINDER_MS) return;
    (log.waiting ?? log.note)(`waiting for ${what}`);
    this.said = { what, at: performance.now() };
  }

  private describeWait(candidates: Iterable<Candidate>): string {
    const reasons = [...candidates].filter(this.isOpen).flatMap(({ host, wait }) => {
      if (!wait) return [];
      if (wait.outcome === 'held' && isGuest(wait.by, 'service'))
        return `${wait.by} of this root to prepare and start on ${host.name}`;
      if (wait.outcome === 'held')
        return `${wait.by ? `run ${wait.by}` : 'an earlier run'} of this root to end on ${host.name}${this.waysOut(wait.by)}`;
      const isBound = host === this.home && this.spec.hosts.length > 1;
      return `${describeLack(wait, host.name)}${isBound ? ", the host of this root's latest run" : ''}`;
    });
    return reasons.join(', or ');
  }

  private waysOut(holder: string): string {
    const isJob = holder !== '' && !isGuest(holder, 'side');
    if (hasLostController(this.root.access.stateDir, holder))
      return ` (its client is gone: follow it with mirror attach ${holder}, or stop it with mirror cancel ${holder})${isJob ? BESIDE : ''}`;
    return isJob ? BESIDE : '';
  }
}
