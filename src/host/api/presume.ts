import type { MirrorAsLeft } from '../../state/runs.js';
import { asBytes } from '../../system/bytes.js';
import { HostError, isHostError } from '../../system/errors.js';
import { call } from '../script.js';
import type { Session } from '../session.js';
import type { Attempt, Hold } from './hold.js';
import { parseListing } from './listing.js';
import type { Drift, Mirror } from './mirror.js';
import { raw } from './step.js';

/** It is kept in the run's record, and travels with the next run's request. */
const MOST_DRIFT_BYTES = 32 * 1024;

/** What the next run may presume of the mirror, if anything. */
export function asLeft({ path, system, disk }: Mirror, { epoch, text }: Drift): MirrorAsLeft | undefined {
  if (!disk || epoch === '' || text === undefined || text.length > MOST_DRIFT_BYTES) return undefined;
  return { path, system, epoch, drift: text, freeBytes: disk.freeBytes, totalBytes: disk.totalBytes };
}

/**
 * A hold that has been asked for, and is taken to find the mirror as the last run left it. The session's next request
 * goes out on that footing, and the host refuses it whole, with `presumed`, if anything differs.
 */
export class Presumption {
  /** `unheard`: the link was lost, so the request may have run. */
  outcome: 'open' | 'right' | 'wrong' | 'unheard' = 'open';
  private readonly deferred: (() => void)[] = [];

  private constructor(
    private readonly mirror: Mirror,
    private readonly answer: Promise<Attempt>,
  ) {}

  static hold(session: Session, answer: Promise<Attempt>, lastRun: string, left: MirrorAsLeft): Hold {
    const { path, system, epoch, totalBytes } = left;
    // The push plans by a figure that the host vouches for.
    const freeKib = Math.floor(left.freeBytes / 2048);
    const name = path.slice(path.lastIndexOf('/') + 1);
    const disk = { freeBytes: freeKib * 1024, totalBytes };
    const mirror = { session, name, path, system, isEmpty: false, lastRun, disk };
    const presumption = new Presumption(mirror, answer);
    const guard = call('presume', path, lastRun, freeKib, epoch, raw(asBytes(left.drift.replace(/\n$/, ''))));
    session.overtake({ guard, settle: () => presumption.settle() });
    return { mirror, drift: { epoch, changes: parseListing(Buffer.from(left.drift, 'latin1')) }, presumption };
  }

  /** For what only the mirror's holder may write on this machine. It is not done if the host refuses. */
  defer(work: () => void): void {
    this.deferred.push(work);
  }

  private async settle(): Promise<void> {
    const { session } = this.mirror;
    try {
      const attempt = await this.answer;
      if (!(await session.read('as-presumed')).ok) throw new HostError(session.host.name, 'presumed', 'no answer');
      if (attempt.outcome === 'taken') this.mirror.disk = attempt.hold.mirror.disk;
      this.outcome = 'right';
    } catch (error) {
      this.outcome = isHostError(error, 'link') ? 'unheard' : 'wrong';
      throw error;
    } finally {
      if (this.outcome !== 'wrong') for (const work of this.deferred) work();
    }
  }
}
