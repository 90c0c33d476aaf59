import { readFileSync } from 'node:fs';
import type { Listed } from '../../host/api/listing.js';
import type { Drift, Mirror } from '../../host/api/mirror.js';
import { fetchFiles } from '../../host/api/pull.js';
import { type Bytes, localPath } from '../../system/bytes.js';
import type { Manifest } from '../push/manifest.js';
import type { Plan } from '../push/plan.js';
import { replan } from '../push/replan.js';
import { IN_GIT_FOLDER, readerOf } from '../push/view.js';
import type { Snapshot } from '../tree/snapshot.js';
import { indexPaths, kindAt, modeAt, sizeAt, type Tree, without } from '../tree/tree.js';
import { within } from './absent.js';
import { isSmall, type Output } from './outputs.js';
import { placesOf } from './written.js';

/** The source files that a build changed. */
export interface Changes {
  edited: Output[];
  added: Output[];
  deleted: Bytes[];
  /** Pushed folders that are no longer there. */
  deletedFolders: Bytes[];
  /** The folders that it made. Of ignored ones, only the outermost. */
  folders: Output[];
  /** The ignored places that the mirror has now. */
  places(): Bytes[];
  /** The build closed a folder to us, so there may be more. */
  isPartial?: boolean;
}

function hasContent(root: string, path: Bytes, content: Buffer | undefined): boolean {
  try {
    return content?.equals(readFileSync(localPath(root, path))) ?? false;
  } catch {
    return false;
  }
}

/** Tools often write a file again as it was, and a hard link changes its ctime too. */
async function withoutUntouched(mirror: Mirror, tree: Tree, edited: Output[]): Promise<Output[]> {
  if (edited.length === 0) return edited;
  const indexes = indexPaths(tree);
  const alike = edited.filter(({ path, kind, size, mode }) => {
    const index = indexes.get(path) ?? 0;
    return kind === 'file' && size === sizeAt(tree, index) && mode === (modeAt(tree, index) & 0o777);
  });
  if (alike.length === 0 || !isSmall(alike)) return edited;
  const contents = await fetchFiles(
    mirror.session,
    alike.map(({ path }) => path),
    Math.max(...alike.map(({ size }) => size)) + 1,
  );
  return edited.filter(({ path }) => !hasContent(tree.root, path, contents.get(path)));
}

/** Splits off the folders that became files or links and the reverse, with all in them. What is there now is new. */
function withoutReshaped(
  manifest: Manifest,
  changes: readonly Listed[],
): [rest: Manifest, files: Bytes[], folders: Bytes[]] {
  const before = new Map(changes.filter(({ sign }) => sign === '-').map(({ path, kind }) => [path, kind]));
  const reshaped = changes.filter(({ path, sign, kind }) => {
    const was = before.get(path) ?? 'other';
    return sign === '+' && was !== 'other' && (was === 'folder') !== (kind === 'folder');
  });
  if (reshaped.length === 0) return [manifest, [], []];
  const isReshaped = within(reshaped.map(({ path }) => path));
  const marks = Uint8Array.from(manifest.paths, (path) => Number(isReshaped(path)));
  const marked = (isFolder: boolean): Bytes[] =>
    manifest.paths.filter((_, index) => marks[index] && (kindAt(manifest, index) === 'folder') === isFolder);
  return [without(manifest, marks)[0], marked(false), marked(true)];
}

/** Compares the mirror with what was pushed. It is the plan of a push that would undo the build. Nothing if it cannot tell. */
export async function findChanges(
  mirror: Mirror,
  drift: Drift,
  { tree: pushed, rules }: Snapshot,
  manifest: Manifest,
): Promise<Changes | undefined> {
  const isNews = drift.changes.some(({ path }) => !IN_GIT_FOLDER.test(`${path}/`));
  if (drift.epoch !== manifest.epoch) return undefined;
  if (!isNews)
    return { edited: [], added: [], deleted: [], deletedFolders: [], folders: [], places: () => placesOf(manifest) };
  const [rest, deleted, deletedFolders] = withoutReshaped(manifest, drift.changes);
  const tree = { ...pushed, paths: rest.paths, stats: rest.stats };
  const plan = await replan(
    { reader: readerOf(mirror.session, 'survey'), tree, rules, repos: tree.repos },
    rest,
    drift.changes,
  );
  const edited: Output[] = [];
  const removed = new Set(plan.remove);
  const present = new Map(drift.changes.filter(({ sign }) => sign === '+').map((change) => [change.path, change]));
  // A file that never arrived has a record of no kind, and was not deleted.
  const wasThere = new Set(drift.changes.filter(({ kind }) => kind !== 'other').map(({ path }) => path));
  for (const index of plan.send) {
    const path = tree.paths[index] ?? '';
    const remote = plan.replaces.get(index);
    if (kindAt(tree, index) === 'folder') {
      if (!remote && wasThere.has(path)) deletedFolders.push(path);
      continue;
    }
    // A file that became a link, or the reverse.
    const swapped = present.get(path);
    if (remote) edited.push({ size: 0, ...remote, path });
    else if ((swapped?.kind === 'file' || swapped?.kind === 'link') && removed.has(path)) edited.push(swapped);
    else if (wasThere.has(path)) deleted.push(path);
  }
  const outputsOf = (found: Plan['strays']): Output[] =>
    [...found].map(([path, remote]) => ({ size: 0, ...remote, path }));
  const [added, folders] = [outputsOf(plan.strays), outputsOf(plan.newFolders)];
  const places = (): Bytes[] => placesOf({ ...manifest, kept: plan.kept });
  return {
    edited: await withoutUntouched(mirror, tree, edited),
    added,
    deleted,
    deletedFolders,
    folders,
    places,
    isPartial: plan.isBlind,
  };
}
