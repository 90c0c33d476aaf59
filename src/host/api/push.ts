import { asBytes, type Bytes, bytes, parentOf, splitNul } from '../../system/bytes.js';
import { calls, joinScripts, type Script, sh } from '../script.js';
import type { Session } from '../session.js';
import type { Kind } from './listing.js';
import { inOrder, invoke, invokeEach, raw, relative, type Step, send } from './step.js';

/** Paths of one kind and mode that a push wrote. */
export interface Written {
  kind: Kind;
  mode: number;
  paths: Bytes[];
  /** The SHA-256 of their contents, one after another, or of their targets, each on a line. Unset, that is not checked. */
  digest?: string;
}

/** A `Written` is one call, so it has to stay under the system's limit on arguments. */
export const MOST_WRITTEN = 400;

const TYPES: Partial<Record<Kind, string>> = { folder: 'd', link: 'l' };

function octal(mode: number): string {
  return (mode & 0o7777).toString(8);
}

/** If the hold's drift was wrong, the host refuses with `drifted`, and has written nothing. */
export function confirmDrift(): Step {
  return invoke('mirror/drift', 'confirm_drift');
}

/** Refuses with `folded` if the host's disk takes the two names for one. */
export function refuseFolded(names: [Bytes, Bytes], message: string): Step {
  return invoke('mirror/push', 'refuse_folded', ...names.map(raw), message);
}

/** From here until `seal`, the mirror has no epoch. */
export function beginImprint(plannedBy: 'drift' | 'listings'): Step {
  return invoke('mirror/seal', 'begin_imprint', plannedBy);
}

/** Gives the account access to every folder again. */
export async function reopenFolders(session: Session): Promise<void> {
  await send(
    session,
    inOrder(confirmDrift(), invoke('mirror/seal', 'unseal'), invoke('mirror/push', 'reopen_folders')),
  );
}

/** By its name alone, so that a new folder moves no other, and two listings stay quick to compare. */
function halfOf(folder: Bytes): number {
  return Buffer.from(folder, 'latin1').reduce((sum, byte) => sum + byte, 0) % 2;
}

/** The folders that imprints list. The host lists two halves side by side. */
export function setWatch(folders: readonly Bytes[]): Step {
  const half = (which: number): Script[] =>
    calls('watch_folders', [which], folders.filter((folder) => halfOf(folder) === which).map(relative));
  return invoke('mirror/seal', 'set_watch', raw(joinScripts([...half(0), ...half(1)], ' &&\n')));
}

export function forgetPushed(): Step {
  return invoke('mirror/seal', 'forget_pushed');
}

/** Adds to the host's own list of what was pushed, or takes from it. */
export function notePushed(sign: '+' | '-', paths: readonly Bytes[]): Step {
  const words = paths.map((path) => raw(sign === '+' ? bytes`+${path}` : bytes`-${path}`));
  return invokeEach('mirror/seal', 'note_pushed', [], words);
}

/** That list. Nothing if it is missing or torn. */
export async function fetchPushed(session: Session): Promise<Set<Bytes> | undefined> {
  const body = (await send(session, invoke('mirror/drift', 'send_pushed'))).body('pushed');
  const entries = splitNul(body);
  if (entries.at(-1) !== '.' || body.at(-1) !== 0) return undefined;
  const paths = new Set<Bytes>();
  for (const entry of entries) {
    if (entry.startsWith('+')) paths.add(asBytes(entry.slice(1)));
    else if (entry.startsWith('-')) paths.delete(asBytes(entry.slice(1)));
    else if (entry !== '.') return undefined;
  }
  // A folder that a build had made was never sent, and a plan has to enter it for what was.
  for (const path of paths) if (parentOf(path) !== '') paths.add(parentOf(path));
  return paths;
}

export function removePaths(paths: readonly Bytes[]): Step {
  return invokeEach('mirror/push', 'remove_paths', [], paths.map(relative));
}

export function putFolder(path: Bytes, mode: number): Step {
  return invoke('mirror/push', 'put_folder', relative(path), octal(mode));
}

/** Where nothing is. */
export function putFile(path: Bytes, escaped: Bytes): Step {
  return invoke('mirror/push', 'put_file', relative(path), raw(escaped));
}

/** Over a file that may have the same content, and then keeps its time. */
export function updateFile(path: Bytes, escaped: Bytes, isInPlace: boolean): Step {
  return invoke('mirror/push', 'update_file', relative(path), raw(escaped), isInPlace ? 'in-place' : '');
}

/** Into the file that is there, where that is safe. */
export function rewriteFile(path: Bytes, escaped: Bytes): Step {
  return invoke('mirror/push', 'rewrite_file', relative(path), raw(escaped));
}

/** Leaves only those that rsync may safely write into. */
export function removeUnlessRewritable(paths: readonly Bytes[]): Step {
  return invokeEach('mirror/push', 'remove_unless_rewritable', [], paths.map(relative));
}

export function setMode({ mode, paths }: Written): Step {
  return invoke('mirror/push', 'set_mode', octal(mode), ...paths.map(relative));
}

/** After the last write. The host's clock has to tick before an edit can be told from it. */
export function startTick(): Step {
  return invoke('mirror/seal', 'start_tick');
}

/** Takes them into the imprint, or refuses with `disturbed` if they do not hold what was sent. */
export function confirmWritten({ kind, mode, digest = '', paths }: Written): Step {
  return invoke('mirror/seal', 'confirm_written', TYPES[kind] ?? 'f', octal(mode), digest, ...paths.map(relative));
}

/** Runs steps from `confirmWritten` in the background. Their refusal, if any, comes from `endChecks`. */
export function beginChecks(checks: readonly Step[]): Step {
  const { modules, script } = inOrder([...checks]);
  const begin = invoke('mirror/seal', 'begin_checks', 'check_written');
  return { modules: [...modules, ...begin.modules], script: sh`{ check_written() { ${script}; }; ${begin.script}; }` };
}

export function endChecks(): Step {
  return invoke('mirror/seal', 'end_checks');
}

/** Takes a folder and those in it into the imprint, as they are now. */
export function relist(top: Bytes, folders: readonly Bytes[]): Step {
  return invoke('mirror/seal', 'relist', relative(top), ...folders.map(relative));
}

export function seal(epoch: string): Step {
  return invoke('mirror/seal', 'seal', epoch);
}
