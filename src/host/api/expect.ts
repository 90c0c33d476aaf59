import type { Expected } from '../../state/records.js';
import { asBytes } from '../../system/bytes.js';
import type { Session } from '../session.js';
import { type Collection, type HoldAnswer, type HoldOptions, holdStep, readAnswer, readCollection } from './hold.js';
import { parseListing } from './listing.js';
import { type Drift, type Mirror, metaFolderOf } from './mirror.js';
import { inOrder, invoke, orElse, raw, type Step, useRoot } from './step.js';

/** It travels with the next run's request. */
const MOST_DRIFT_BYTES = 32 * 1024;

const RUN_MODULES = ['mirror/push', 'job/login', 'job/start', 'job/follow'];

/** What the next run may expect of the mirror, if anything. */
export function asLeft(
  run: string,
  { path, system, disk, services }: Mirror,
  { epoch, text, survey }: Drift,
): Expected | undefined {
  if (!disk || services || epoch === '' || text === undefined || text.length > MOST_DRIFT_BYTES) return undefined;
  return { run, path, system, epoch, drift: text, survey, freeBytes: disk.freeBytes, totalBytes: disk.totalBytes };
}

/**
 * Makes the session's next request a conditional one: it takes the hold, and goes on only if the mirror is as expected.
 * Returns that mirror, for a push to be planned by. `onAnswer` hears what the host found, and has to throw if it differs.
 */
export function expectHold(
  session: Session,
  options: HoldOptions,
  expected: Expected,
  onAnswer: (answer: HoldAnswer, collection: Collection, isAsExpected: boolean) => void,
): { mirror: Mirror; drift: Drift } {
  const { run, path, system, epoch, survey = '', totalBytes } = expected;
  // The push plans by a figure that the host vouches for.
  const freeKib = Math.floor(expected.freeBytes / 2048);
  const name = path.slice(path.lastIndexOf('/') + 1);
  const disk = { freeBytes: freeKib * 1024, totalBytes };
  const mirror: Mirror = { session, name, path, system, isEmpty: false, lastRun: run, disk };
  const drift = raw(asBytes(expected.drift.replace(/\n$/, '')));
  const hold = orElse(
    holdStep({ ...options, surveyed: [survey, drift] }),
    invoke('mirror/drift', 'forget_early_check'),
  );
  session.setCondition({
    ...inOrder(hold, invoke('mirror/drift', 'expect', path, run, freeKib, epoch)),
    async check() {
      const reply = await session.read('as-expected');
      const collection = readCollection(reply);
      mirror.disk = collection.disk ?? disk;
      onAnswer(readAnswer(session, reply), collection, reply.ok);
    },
  });
  return { mirror, drift: { epoch, changes: parseListing(Buffer.from(expected.drift, 'latin1')) } };
}

/** Takes nothing. While the conditional request is being planned, the host loads what it needs and lists the mirror. */
export function prepareHold(session: Session, options: HoldOptions, first: Step | undefined, { path }: Expected): void {
  const { modules, script } = inOrder(
    useRoot('mark'),
    first,
    invoke('mirror/drift', 'check_early'),
    invoke('mirror/opening', 'keep_opening'),
  );
  // The same list for every run, or one would find the opening of another outdated.
  session.prepare({ modules: [...RUN_MODULES, ...holdStep(options).modules, ...modules], script }, metaFolderOf(path));
}
