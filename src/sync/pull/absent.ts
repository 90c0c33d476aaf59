import { LITTER } from '../../config/toolchains.js';
import type { Written } from '../../host/api/written.js';
import { type Bytes, hasAncestorIn, parentOf, withoutSlash } from '../../system/bytes.js';
import type { Manifest } from '../push/manifest.js';
import { lookAt } from '../tree/look.js';
import { isSafePath } from './outputs.js';
import { type Pulled, pulledInTurn } from './pulled.js';

// Outputs that a pull wrote, and that only one side has now. For a task or routed command the two are one place.

/** The name of a version that could not replace a local file. No mirror ever had it. */
const BESIDE = /\.(from-[\w-]+|shard-[\d-]+)$/;

export function within(names: Iterable<Bytes>): (path: Bytes) => boolean {
  const places = new Set([...names].map(withoutSlash));
  return (path) => places.has(path) || hasAncestorIn(places, path);
}

/** What the user's deletion would have taken in the mirror: a folder goes whole, with what never came here, unless it is `inUse`. */
export function deletedHere(
  root: string,
  missing: readonly Bytes[],
  kept: readonly Bytes[],
  inUse: ReadonlySet<Bytes>,
): Bytes[] {
  const isIgnored = within(kept);
  const goesWhole = (folder: Bytes): boolean => isIgnored(folder) && !inUse.has(folder) && !lookAt(root, folder);
  const topOf = (path: Bytes): Bytes => (goesWhole(parentOf(path)) ? topOf(parentOf(path)) : path);
  return [...new Set(missing.filter((path) => isSafePath(path) && isIgnored(path)).map(topOf))];
}

/** Tells the paths that a listing of the ignored places passes over. */
export function passedOver({ toolchainFolders, cut }: Written): (path: Bytes) => boolean {
  const isUnseen = within([...toolchainFolders.keys(), ...cut]);
  return (path) => isUnseen(path) || path.split('/').some((name) => LITTER.includes(name));
}

export interface MissingThere {
  /** Their whole place went while the command ran. A listing of it need not have had them. */
  deleted: Bytes[];
  /** No deletion was seen: the mirror that wrote them may be gone. */
  orphans: Bytes[];
}

export function missingThere(
  root: string,
  pulled: Pulled,
  manifest: Pick<Manifest, 'kept' | 'paths'>,
  written: Written,
): MissingThere {
  const { places, state, changes } = written;
  const [wasIgnored, isIgnored] = [within(manifest.kept), within(places)];
  const isPassedOver = passedOver(written);
  // Only a mirror's first listing has all its outputs.
  const all = state === 'unknown' ? new Set(changes.map(({ path }) => path)) : undefined;
  const isUnlisted = (path: Bytes): boolean => all?.has(path) === false && !isPassedOver(path);
  const absent = [...pulled.keys()].filter((path) => !BESIDE.test(path) && (!isIgnored(path) || isUnlisted(path)));
  const isDeleted = (path: Bytes): boolean => wasIgnored(path) && !isIgnored(path);
  const sources = new Set(absent.length > 0 ? manifest.paths : []);
  const isOrphan = (path: Bytes): boolean => {
    const stats = isDeleted(path) || sources.has(path) ? undefined : lookAt(root, path);
    return stats !== undefined && pulledInTurn(pulled, path, stats) !== undefined;
  };
  return { deleted: absent.filter(isDeleted), orphans: absent.filter(isOrphan) };
}
