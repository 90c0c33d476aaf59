import type { Access } from '../host/access.js';
import type { Mirror } from '../host/api/mirror.js';
import { inOrder, type Step } from '../host/api/step.js';
import { removeHollow, removeOutputs, removeToolchainFolders, removeUnlike } from '../host/api/written.js';
import { deletedHere, within } from '../sync/pull/absent.js';
import { addTwins, loadTwins, lookAtOutputs } from '../sync/pull/overtaken.js';
import { addPulled, loadPulled } from '../sync/pull/pulled.js';
import { loadServed } from '../sync/pull/services.js';
import { SharedFolders } from '../sync/pull/shared-folders.js';
import { type Bytes, foldersAbove, hasAncestorIn, toText, withoutSlash } from '../system/bytes.js';
import { listSome } from '../system/text.js';

interface Followed {
  step: Step;
  /** For when the host has done the step. */
  record(): void;
}

/**
 * Before any command: the mirror loses the empty folders that were deleted here. `given` are those that the job gets.
 * Nothing tells whether a service uses a toolchain's folder, so that goes once the services have ended.
 */
export function followEmptyFolders(
  { stateDir, log }: Access,
  root: string,
  mirror: Mirror,
  kept: readonly Bytes[],
  given: readonly Bytes[],
): Followed {
  const { host } = mirror.session;
  const shared = new SharedFolders(stateDir, root, host);
  const { missing, renewed } = shared.findDeleted();
  // The pull would take the loss of any other for the command's doing, and delete the one here.
  const mayGo = new Set([...missing, ...given, ...kept.map(withoutSlash)]);
  const deleted = [...missing, ...renewed].filter((folder) => mayGo.has(folder)).filter(within(kept));
  const waiting = new Set(mirror.services ? deleted : []);
  if (waiting.size > 0)
    log.warn(
      `${listSome(deleted.map(toText))}: deleted here, but a service runs on ${host.name}, so any outputs in that stay`,
    );
  const isDone = (folder: Bytes): boolean => !waiting.has(folder);
  const all = new Set(missing);
  return {
    step: inOrder(
      removeToolchainFolders(deleted.filter(isDone)),
      removeHollow(missing.filter((folder) => !hasAncestorIn(all, folder))),
    ),
    record: () => shared.update([...given, ...missing, ...renewed].filter(isDone)),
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
      addPulled(stateDir, root, new Map(missing.map((path) => [path, undefined])));
      addTwins(stateDir, root, host, new Map([...found.seen].filter(([path]) => !inUse.has(path))));
    },
  };
}
