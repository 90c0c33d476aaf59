import { loadProject } from '../../config/load.js';
import type { Bytes } from '../../system/bytes.js';
import { messageOf } from '../../system/errors.js';
import type { Log } from '../../system/log.js';
import { listUnwatched, type Subscribe } from './events.js';
import { LiveTree } from './live.js';
import { hasFolder } from './look.js';
import type { Snapshot } from './snapshot.js';

/** When a whole scan comes, in case an event was missed: after so many milliseconds, or times the last one's cost. */
export interface Pace {
  afterChange: [ms: number, costs: number];
  whenIdle: [ms: number, costs: number];
}

const PACE: Pace = { afterChange: [1000, 10], whenIdle: [10_000, 300] };
/** A save is several calls, and the first event comes with the one that empties the file. */
const SAVE_MS = 10;
const MOST_REFUSALS = 5;

/** Keeps a tree current. Events only say where to look first; whole scans have the last word. */
export class TreeWatcher {
  private live: LiveTree | undefined;
  private readonly hints = new Set<Bytes>();
  private needsScan = true;
  /** The library does not look into a folder that is new, so it may have missed the folders in that. */
  private isBlind = true;
  private subscription: { unwatched: string; end(): Promise<void> } | undefined;
  private work: Promise<unknown> = Promise.resolve();
  private soon: NodeJS.Timeout | undefined;
  private check: NodeJS.Timeout | undefined;
  private scanMs = 0;
  private failure: string | undefined;
  private refusals = 0;
  private hasNoEvents = false;
  private isClosed = false;

  /** `onChange` gets the tree as it was before. It gets no paths when the tree cannot be read, and again once it can. */
  constructor(
    private readonly root: string,
    private readonly subscribe: Subscribe,
    private readonly onChange: (paths?: Bytes[], before?: LiveTree) => void,
    private readonly log: Log,
    private readonly pace: Pace = PACE,
  ) {}

  /** The tree, with all that has been heard of so far. */
  read(how: 'hinted' | 'whole' = 'hinted'): Promise<Snapshot> {
    this.needsScan ||= how === 'whole';
    const reading = this.work.then(() => this.refresh());
    this.work = reading.then(() => this.renew()).catch(() => {});
    return reading;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.work;
    clearTimeout(this.soon);
    clearTimeout(this.check);
    await this.subscription?.end();
  }

  private readonly hear = (paths?: Bytes[]): void => {
    for (const path of paths ?? []) this.hints.add(path);
    if (!paths) [this.needsScan, this.isBlind] = [true, true];
    this.soon ??= setTimeout(() => {
      this.soon = undefined;
      this.readUnasked('hinted');
    }, SAVE_MS);
  };

  private readUnasked(how: 'hinted' | 'whole'): void {
    if (!this.isClosed) this.read(how).catch(() => {});
  }

  private checkAfter([ms, costs]: Pace['whenIdle']): void {
    clearTimeout(this.check);
    this.check = setTimeout(() => this.readUnasked('whole'), Math.max(ms, costs * this.scanMs));
  }

  private async refresh(): Promise<Snapshot> {
    const hints = [...this.hints];
    const needsScan = this.needsScan || this.failure !== undefined;
    this.hints.clear();
    this.needsScan = false;
    const { failure, live: before } = this;
    try {
      const patched = needsScan ? undefined : await this.live?.patch(hints);
      const changed = patched ?? (await this.scan(hints));
      if (changed.length > 0 || this.hasNoEvents) this.checkAfter(this.pace.afterChange);
      else if (!patched) this.checkAfter(this.pace.whenIdle);
      this.failure = undefined;
      if (failure !== undefined || changed.length > 0)
        this.onChange(failure === undefined ? changed : undefined, before);
      return (this.live as LiveTree).source;
    } catch (error) {
      this.failure = messageOf(error);
      this.checkAfter(this.pace.afterChange);
      if (this.failure !== failure && this.live) this.onChange();
      throw error;
    }
  }

  private async scan(hints: readonly Bytes[]): Promise<Bytes[]> {
    const [began, older] = [performance.now(), this.live];
    this.live = await LiveTree.scan(this.root, loadProject(this.root));
    const changed = older ? this.live.changesSince(older) : [];
    this.scanMs = performance.now() - began;
    const heard = new Set(hints);
    this.isBlind ||= changed.some((path) => !heard.has(path)) || hints.some((path) => hasFolder(this.root, path));
    if (this.subscription && hints.length === 0 && !this.isBlind)
      this.isBlind = (await listUnwatched(this.live)).join('\0') !== this.subscription.unwatched;
    return changed;
  }

  /** After the reader has its answer. What happens between two subscriptions is left to a whole scan. */
  private async renew(): Promise<void> {
    if (!this.isBlind || !this.live || this.isClosed || this.hasNoEvents) return;
    const unwatched = await listUnwatched(this.live);
    const { subscription } = this;
    [this.subscription, this.isBlind] = [undefined, false];
    await subscription?.end().catch(() => {});
    try {
      this.subscription = {
        unwatched: unwatched.join('\0'),
        end: await this.subscribe(this.root, unwatched, this.hear),
      };
    } catch (error) {
      // A folder that went while it was being added is no lasting failure.
      this.isBlind = true;
      this.hasNoEvents = ++this.refusals === MOST_REFUSALS;
      if (this.hasNoEvents)
        this.log.warn(
          `cannot watch ${this.root} (${messageOf(error)}), so it is scanned every few seconds. On Linux, raise fs.inotify.max_user_watches or max_user_instances`,
        );
    }
    if (this.subscription) this.refusals = 0;
    this.readUnasked('whole');
  }
}
