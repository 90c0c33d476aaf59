import { rmSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import type { ProjectConfig } from '../config/project.js';
import { tellCollection } from '../gc/verdicts.js';
import type { Access } from '../host/access.js';
import { askIfDue, fetchDriftBeside, isDue, noteSync } from '../host/api/beside.js';
import { letGo } from '../host/api/hold.js';
import { type ClearReason, type Drift, fetchDrift, listFolders, type Mirror, startAfresh } from '../host/api/mirror.js';
import { fetchSurvey, finishPull } from '../host/api/pull.js';
import { fetchPushed } from '../host/api/push.js';
import { type Launch, startStep } from '../host/api/start.js';
import { inOrder, send } from '../host/api/step.js';
import { fetchWritten } from '../host/api/written.js';
import type { RootRecords } from '../state/records.js';
import { loadRun } from '../state/runs.js';
import { pullChanged } from '../sync/pull/changed.js';
import { Receipts } from '../sync/pull/receipts.js';
import { noteServed } from '../sync/pull/services.js';
import { pushBeside } from '../sync/push/beside.js';
import { loadManifest, type Manifest, saveManifest } from '../sync/push/manifest.js';
import { type Pushed as PushInHand, type PushInput, push } from '../sync/push/push.js';
import { seed } from '../sync/push/seed.js';
import { anchored, anywhere } from '../sync/tree/globs.js';
import type { Snapshot } from '../sync/tree/snapshot.js';
import { type Bytes, toText } from '../system/bytes.js';
import { HostError, isHostError } from '../system/errors.js';
import { orWarn } from '../system/log.js';
import { SessionJob } from './job.js';
import type { Link } from './link.js';
import { followEmptyFolders, followLocalOutputs } from './local-outputs.js';
import {
  type Following,
  type Hold,
  type Job,
  NotAsExpected,
  type Pushed,
  type PushOptions,
  type Wants,
} from './remote.js';
import { bringResults, surveyRequest } from './results.js';
import { inherit, termsStep } from './spares.js';

const NO_EPOCH: Drift = { epoch: '', changes: [] };

/** A mirror that a link's session holds. */
export class SessionHold implements Hold {
  /** The push whose last steps are still to be sent. */
  private pushed: PushInHand | undefined;
  /** The manifest of that push, if it needed a new one. */
  private saved: string | undefined;
  private hasTried = false;

  /** `drift` came with the hold, and serves the first push. */
  constructor(
    private readonly access: Access,
    private readonly link: Link,
    private readonly records: RootRecords,
    private readonly id: string,
    private readonly siblings: () => string[],
    public mirror: Mirror,
    private drift?: Drift,
  ) {}

  async clear(reason: ClearReason): Promise<void> {
    this.mirror = await startAfresh(this.link.session, reason);
    this.drift = NO_EPOCH;
  }

  async takeSpare(project: ProjectConfig): Promise<void> {
    this.mirror = await inherit(this.mirror, this.access.client, this.records.root, project);
  }

  push(snapshot: Snapshot, options: PushOptions): Promise<Pushed> {
    return this.forgettingIfRefused(async () => {
      this.saved = undefined;
      this.pushed = await (options.beside
        ? this.pushBeside(snapshot, options.beside, options)
        : this.pushWhole(snapshot, options));
      // A host that cannot be reached has to be found out before a request goes that may start the command.
      await this.link.session.ready();
      const { manifest, files, bytes } = this.pushed;
      return { epoch: manifest.epoch, files, bytes };
    });
  }

  async finishPush(prepare?: Launch['prepare']): Promise<boolean> {
    const { session } = this.link;
    const steps = inOrder(this.pushed?.finish, prepare && askIfDue(session.host, prepare), letGo());
    const reply = await this.forgettingIfRefused(() => send(session, steps));
    if (!reply.ok)
      throw new HostError(session.host.name, 'sync', 'the push could not be finished. Check the free space');
    this.dropOlderManifests();
    return isDue(reply);
  }

  async start(launch: Launch, following: Following): Promise<Job> {
    const { access, link, mirror, pushed } = this;
    const job = new SessionJob(access, link, this.id, following, mirror, pushed?.manifest);
    following.sink.mirrorIs?.(mirror.path);
    const { stateDir, log } = access;
    const run = following.wants?.run ?? loadRun(stateDir, this.id);
    const [{ root }, kept] = [this.records, pushed?.manifest.kept ?? []];
    const followed = [
      ...(run?.pullsWritten ? [followLocalOutputs(access, root, mirror, kept)] : []),
      ...(pushed ? [followEmptyFolders(access, root, mirror, kept, launch.emptyFolders)] : []),
    ];
    const removals = followed.map(({ step }) => step);
    await this.forgettingIfRefused(() =>
      job.start(inOrder(pushed?.finish, removals, startStep(mirror, launch)), launch.hasInput),
    );
    for (const { record } of followed) orWarn(log, 'the deleted outputs were not recorded', record);
    this.dropOlderManifests();
    return job;
  }

  async pull(wants: Wants): Promise<string[]> {
    const { access, mirror } = this;
    const receipts = new Receipts(access.stateDir, wants.run.root);
    const [survey] = await Promise.all([
      fetchSurvey(mirror.session, surveyRequest(access, wants, receipts)),
      // By then the request is on its way.
      setImmediate().then(() => receipts.lookAhead(wants.run.pull)),
    ]);
    return (await bringResults(access, { ...wants, mirror, receipts }, survey)).pulled;
  }

  async pullChanged(snapshot: Snapshot, globs: readonly string[]): Promise<string[]> {
    const { access, mirror, records } = this;
    const { stateDir, log } = access;
    const { drift, umask } = await fetchSurvey(mirror.session, { scopes: [], likely: [] });
    const [matches, isExcluded] = [anchored(globs), anywhere(snapshot.project.pull_excludes)];
    const pulled = await pullChanged({
      mirror,
      drift,
      umask,
      snapshot,
      manifest: loadManifest(records.findManifest(mirror.session.host, drift.epoch)),
      turn: loadRun(stateDir, mirror.lastRun ?? '')?.turn ?? 0,
      isWanted: (path) => (globs.length === 0 || matches(path)) && !isExcluded(path),
      stateDir,
      log,
    });
    // A job's outputs go on waiting for their own pull.
    await finishPull(mirror.session, true).catch(() => []);
    return pulled.map(toText);
  }

  private async pushWhole(snapshot: Snapshot, options: PushOptions): Promise<PushInHand> {
    const { client, log } = this.access;
    const isRetry = this.hasTried;
    this.hasTried = true;
    const known = options.comparesContent ? NO_EPOCH : this.drift;
    const input = this.inputFor(snapshot, known ?? (await fetchDrift(this.link.session)), options);
    const noted = await this.recallPushed(input);
    const { mirror } = this;
    this.drift = undefined;
    try {
      const siblings = mirror.isEmpty && !isRetry ? this.siblings() : [];
      if (siblings.length > 0) {
        await seed(mirror, siblings, snapshot.tree, log);
        options.timings?.lap('seed');
      }
      const pushed = await push({ ...input, mirror, noted });
      if (mirror.services) {
        const ignored = (await fetchWritten(mirror.session, pushed.manifest.kept))?.changes ?? [];
        noteServed(this.access.stateDir, this.records.root, mirror, [...input.drift.changes, ...ignored]);
      }
      return { ...pushed, finish: inOrder(pushed.finish, await termsStep(client, snapshot, pushed.manifest)) };
    } finally {
      mirror.isEmpty = false;
    }
  }

  private async pushBeside(snapshot: Snapshot, jobs: readonly string[], options: PushOptions): Promise<PushInHand> {
    const input = this.inputFor(snapshot, await fetchDriftBeside(this.link.session), options);
    const pushed = await pushBeside(this.access.stateDir, input);
    if (this.saved === undefined) return pushed;
    const terms = await termsStep(this.access.client, snapshot, pushed.manifest);
    return { ...pushed, finish: inOrder(pushed.finish, terms, noteSync(jobs)) };
  }

  private inputFor(snapshot: Snapshot, drift: Drift, { interrupt }: PushOptions): PushInput {
    const { access, records, mirror } = this;
    const { host } = this.link.session;
    return {
      ...snapshot,
      mirror,
      drift,
      manifest: loadManifest(records.findManifest(host, drift.epoch), snapshot.tree),
      saveManifest: (manifest: Manifest) => {
        this.saved = records.manifestPath(host, manifest.epoch);
        saveManifest(this.saved, manifest);
      },
      onCollected: (collection) => tellCollection(access, host, collection),
      log: access.log,
      signal: interrupt,
    };
  }

  /** Outside git, only the records tell a deleted source from an output. With neither ours nor the host's, all goes. */
  private async recallPushed({ drift, manifest, tree }: PushInput): Promise<Set<Bytes> | undefined> {
    const { session } = this.link;
    if (this.mirror.isEmpty || drift.epoch === manifest?.epoch) return undefined;
    const noted = await fetchPushed(session);
    if (noted || manifest || tree.repos.includes('')) return noted;
    if ((await listFolders(session, [''], 'survey')).length === 0) return undefined;
    this.access.log.note(
      `the record of what was pushed to ${session.host.name} is lost, so the run starts with no outputs`,
    );
    await this.clear('set-aside');
    return undefined;
  }

  /** The manifest of a push that wrote nothing must not pass for that of the last push. */
  private async forgettingIfRefused<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (this.saved && (error instanceof NotAsExpected || isHostError(error, 'drifted')))
        rmSync(this.saved, { force: true });
      throw error;
    }
  }

  private dropOlderManifests(): void {
    const { saved, pushed, records, link } = this;
    if (saved && pushed)
      orWarn(this.access.log, 'the records of earlier pushes were not removed', () =>
        records.dropManifestsBefore(link.session.host, pushed.manifest.epoch),
      );
  }
}
