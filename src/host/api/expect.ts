import type { Expected } from '../../state/records.js';
import { asBytes } from '../../system/bytes.js';
import type { Session } from '../session.js';
import { type Collection, type HoldAnswer, type HoldOptions, holdStep, readAnswer, readCollection } from './hold.js';
import { parseListing } from './listing.js';
import { type Drift, type Mirror, metaFolderOf } from './mirror.js';
import { inOrder, invoke, orElse, raw } from './step.js';

/** It travels with the next run's request. */
const MOST_DRIFT_BYTES = 32 * 1024;

/** Loaded with the hold. They are the same for every run, or one would find the opening of another outdated. */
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
 * Asks for the hold without waiting for the answer, and has the session's next request run only if the mirror is as expected.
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
  const hold = holdStep({ ...options, surveyed: [survey, drift] });
  const { modules, script } = orElse(
    inOrder(hold, invoke('mirror/opening', 'keep_opening')),
    invoke('mirror/opening', 'forget_early_check'),
  );
  const answering = session.prepare({ modules: [...RUN_MODULES, ...modules], script }, metaFolderOf(path));
  session.setCondition({
    ...invoke('mirror/drift', 'expect', path, run, freeKib, epoch),
    async check() {
      const reply = await answering;
      const { ok } = await session.read('as-expected');
      const collection = readCollection(reply);
      mirror.disk = collection.disk ?? disk;
      onAnswer(readAnswer(session, reply), collection, ok);
    },
  });
  return { mirror, drift: { epoch, changes: parseListing(Buffer.from(expected.drift, 'latin1')) } };
}
