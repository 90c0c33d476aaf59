import type { Access } from '../host/access.js';
import type { Mirror } from '../host/api/mirror.js';
import { inOrder, type Step } from '../host/api/step.js';
import { removeHollow, removeOutputs, removeUnlike } from '../host/api/written.js';
import { deletedHere, within } from '../sync/pull/absent.js';
import { addTwins, loadTwins, lookAtOutputs } from '../sync/pull/overtaken.js';
import { addPulled, loadPulled } from '../sync/pull/pulled.js';
import { loadServed } from '../sync/pull/services.js';
import { SharedFolders } from '../sync/pull/shared-folders.js';
import { type Bytes, foldersAbove, hasAncestorIn, toText } from '../system/bytes.js';
import { listSome } from '../system/text.js';

interface Followed {
  step: Step;
  /** For when the host has done the step. */
  record(): void;
}

/** Before any command: the mirror loses the empty folders that were deleted here. `given` are those that the job gets. */
export function followEmptyFolders(
  { stateDir }: Access,
  root: string,
  mirror: Mirror,
  given: readonly Bytes[],
): Followed {
  const shared = new SharedFolders(stateDir, root, mirror.session.host);
  const deleted = shared.deletedHere();
  return {
    step: removeHollow([...deleted].filter((folder) => !hasAncestorIn(deleted, folder))),
    record: () => shared.update(given, deleted),
  };
}

/**
 * Before a task or routed command: the mirror loses the outputs that were deleted or built again here (invariant 14).
 * What a running service writes is not recorded as dealt with, so it goes once that has ended.
 */
export function followLocalOutputs(
  { stateDir, log }: Access,
  root: string,
  mirror: Mirror,
  kept: readonly Bytes[],
): Followed {
  const { host } = mirror.session;
  const isIgnored = within(kept);
  const found = lookAtOutputs(root, loadPulled(stateDir, root), loadTwins(stateDir, root, host), isIgnored);
  const served = [...loadServed(stateDir, root, mirror)].filter(isIgnored);
  const inUse = new Set([...served, ...foldersAbove(served)]);
  const spared = [...found.missing, ...found.seen.keys()].filter((path) => inUse.has(path));
  if (spared.length > 0)
    log.warn(
      `${listSome(spared.map(toText))}: gone or changed here, but left on ${host.name}, where a service writes that`,
    );
  const missing = found.missing.filter((path) => !inUse.has(path));
  const overtaken = found.overtaken.filter(({ path }) => !inUse.has(path));
  return {
    step: inOrder(removeOutputs(deletedHere(root, missing, kept, inUse)), removeUnlike(overtaken)),
    record() {
      if (missing.length > 0) addPulled(stateDir, root, new Map(missing.map((path) => [path, undefined])));
      addTwins(stateDir, root, host, new Map([...found.seen].filter(([path]) => !inUse.has(path))));
    },
  };
}
