import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { defaultHost } from '../../src/config/host.js';
import { LostJob, NotAsExpected } from '../../src/remote/remote.js';
import { Root } from '../../src/run/root.js';
import { runSpec } from '../../src/run/spec.js';
import { loadClient } from '../../src/state/client.js';
import { HostError } from '../../src/system/errors.js';
import { logTo } from '../../src/system/log.js';
import { writeFiles } from './client.mjs';

/** A host in memory, behind the `Remote` of src/remote/remote.ts. It throws where the engine breaks that contract. */
export class FakeHost {
  slots = 2;
  /** Slots that other clients have. */
  busy = 0;
  isExhausted = false;
  /** The root's: { lastRun, epoch }. */
  mirror;
  /** The visit or job that has the mirror, by its run's id. */
  holder;
  jobs = new Map();
  /** What it was asked, in order. */
  steps = [];
  /** Gives the code of the error that a step is to fail with. At `start`, 'lost' fails after the command has started. */
  fault = () => undefined;
  /** Gives a job's status, now or later. */
  statusOf = () => 0;
  /** Lets other work go first. */
  pause = () => setImmediate();

  constructor(name) {
    this.config = { ...defaultHost(name), remote_root: '/mirrors' };
  }

  /** Fails the next steps of one name, each with its code. */
  fails(step, ...codes) {
    const earlier = this.fault;
    this.fault = (name) => (name === step ? codes.shift() : earlier(name));
  }

  visit(_access, run) {
    return new FakeVisit(this, run);
  }

  close() {}

  startJob(id, launch) {
    if (this.jobs.has(id)) throw new Error(`job ${id} was started twice`);
    const job = { id, env: launch.env, isRunning: true };
    const stopped = new Promise((resolve) => {
      job.stop = () => resolve(143);
    });
    job.ended = Promise.race([stopped, this.pause().then(() => this.statusOf(job))]).then((status) => {
      Object.assign(job, { status, isRunning: false });
      return status;
    });
    this.jobs.set(id, job);
    this.mirror.lastRun = id;
    return job;
  }
}

class FakeVisit {
  constructor(fake, run) {
    Object.assign(this, { fake, run, host: fake.config });
  }

  async step(name) {
    this.fake.steps.push(name);
    await this.fake.pause();
    const code = this.hasLeft ? 'link' : this.fake.fault(name);
    if (code && code !== 'lost') throw new HostError(this.host.name, code, `${name} failed`);
    return code;
  }

  wait() {
    const { holder, jobs, busy, slots } = this.fake;
    const by = holder ?? [...jobs.values()].find(({ isRunning }) => isRunning)?.id;
    if (by && by !== this.run.id) return { outcome: 'held', by, isSilent: false };
    return busy >= slots && !this.run.withoutSlot ? { outcome: 'full', place: 1, ticket: 't' } : undefined;
  }

  take({ floor }) {
    const { fake } = this;
    const wait = this.wait();
    if (wait) return wait;
    if (fake.isExhausted && floor === 'picky') return { outcome: 'exhausted' };
    const facts = { name: 'm', path: '/mirrors/m', isEmpty: !fake.mirror, lastRun: fake.mirror?.lastRun };
    fake.holder = this.run.id;
    fake.mirror ??= {};
    return { outcome: 'taken', hold: new FakeHold(this, facts) };
  }

  async probe() {
    await this.step('probe');
    const { slots, busy, mirror } = this.fake;
    return { slots, demand: busy, hasMirror: Boolean(mirror), hasSpare: false, hasRepository: false, load: 0 };
  }

  async hold(terms) {
    await this.step('hold');
    return this.take(terms);
  }

  expect(terms, { run, epoch }) {
    this.fake.steps.push('expect');
    const answer = this.take(terms);
    return new FakeHold(this, { name: 'm', path: '/mirrors/m', isEmpty: false, lastRun: run }, () => {
      const { mirror } = this.fake;
      if (answer.outcome !== 'taken' || mirror.lastRun !== run || mirror.epoch !== epoch)
        throw new NotAsExpected(answer);
    });
  }

  async awaitPlace() {
    await this.step('wait');
    return this.wait();
  }

  async findJob(following) {
    await this.step('find');
    const job = this.fake.jobs.get(this.run.id);
    if (!job) throw new HostError(this.host.name, 'no-job', 'there is no such job');
    following.onClaimed?.();
    return followed(this, job, following);
  }

  async reclaimJob() {
    await this.step('reclaim');
    return this.fake.jobs.get(this.run.id)?.isDisturbed ? 'spoilt' : 'whole';
  }

  async stopJob(id) {
    await this.step('stop');
    const job = this.fake.jobs.get(id);
    const wasRunning = Boolean(job?.isRunning);
    job?.stop();
    await job?.ended;
    return wasRunning;
  }

  async endSessions(id) {
    await this.step('end');
    if (this.fake.holder === id) this.fake.holder = undefined;
  }

  leave() {
    this.hasLeft = true;
    if (this.fake.holder === this.run.id) this.fake.holder = undefined;
  }
}

class FakeHold {
  constructor(visit, mirror, check) {
    Object.assign(this, { visit, fake: visit.fake, mirror, check });
  }

  async clear() {
    await this.visit.step('clear');
    this.fake.mirror = {};
    this.mirror = { ...this.mirror, isEmpty: true, lastRun: undefined };
  }

  async push() {
    this.epoch = undefined;
    await this.visit.step('push');
    this.epoch = `e${this.fake.steps.length}`;
    return { epoch: this.epoch, files: 0, bytes: 0 };
  }

  async start(launch, following) {
    const { visit, fake, check } = this;
    const { id } = visit.run;
    const isLost = await visit.step('start');
    this.check = undefined;
    check?.();
    if (!this.epoch || fake.holder !== id) throw new Error('a start with no push, or no hold');
    fake.mirror.epoch = this.epoch;
    const job = fake.startJob(id, launch);
    if (isLost) throw new LostJob(id, new HostError(visit.host.name, 'link', 'lost'));
    return followed(visit, job, following);
  }
}

function followed(visit, job, { interrupt, sink }) {
  return {
    async follow() {
      if (interrupt?.aborted) job.stop();
      interrupt?.addEventListener('abort', job.stop);
      if (visit.fake.fault('follow')) throw new LostJob(job.id, new HostError(visit.host.name, 'link', 'lost'));
      await sink.write('stdout', Buffer.from(job.id));
      return { status: await job.ended, hasGap: Boolean(job.hasGap), wasSynced: Boolean(job.wasSynced) };
    },
    pull: async () => ({ pulled: [], left: { run: job.id, epoch: visit.fake.mirror.epoch } }),
  };
}

let count = 0;

/** A small project in a folder of its own, with fake hosts of these names. `said` has its notes and warnings. */
export function fakeFleet(folder, ...names) {
  const [path, stateDir] = ['app', 'state'].map((name) => join(folder, `${name}${++count}`));
  writeFiles(path, { a: 'a' });
  mkdirSync(join(path, '.jj'));
  const hosts = names.map((name) => new FakeHost(name));
  const config = { hosts: hosts.map((host) => host.config) };
  const said = [];
  const access = { stateDir, client: loadClient(stateDir), now: Date.now, log: logTo((line) => said.push(line)) };
  const root = new Root(access, path, config.hosts, (host) => hosts.find((each) => each.config === host));
  const spec = (choices) => runSpec(root, config, { from: path, command: ['make'], ...choices });
  return { root, hosts, said, spec, jobs: () => hosts.flatMap((host) => [...host.jobs.values()]) };
}
