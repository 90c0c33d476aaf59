import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { asBytes, type Bytes, parentOf } from '../../system/bytes.js';
import { type Moment, moment, setBack } from '../../system/clock.js';
import { randomId } from '../../system/ids.js';
import { loadEntries, saveEntries } from './entries-file.js';
import { changedInIndex, writeIndex } from './stat-index.js';
import {
  COARSEST_TICK_MS,
  type Entries,
  type FileFacts,
  factsAt,
  isSameAt,
  kindAt,
  pick,
  STRIDE,
  type Tree,
} from './tree.js';

/** The files of an earlier scan, in the order of their bytes. */
interface Saved extends Entries {
  /** From after the last file was looked at. */
  savedAt: Moment;
  /** How many of them the index does not vouch for. */
  doubted: number;
  /** The indexes of the files that lie in another folder than the file before them. */
  turns: number[];
}

/** For fewer files than this, git's start costs more than it saves. */
const LEAST_FILES = 2000;
/** Files are recalled in runs. One that git no longer lists as it was is halved until it fits, which costs more if it is long. */
const LONGEST_RUN = 128;

const TURN = 1;
const CHANGED = 2;

/** Where a path is among those in order, or -1. */
function find(paths: readonly Bytes[], path: Bytes): number {
  let [low, high] = [0, paths.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((paths[middle] ?? '') < path) low = middle + 1;
    else high = middle;
  }
  return paths[low] === path ? low : -1;
}

/**
 * The files in order, and then an entry with a random name and no file. git says nothing of an index that is missing, and
 * another scan may be replacing it. Only a git that has read this one to its end reports that name.
 */
function filesOf(tree: Tree): Entries {
  const indexes = [...tree.paths.keys()].filter((index) => kindAt(tree, index) === 'file');
  indexes.sort((a, b) => ((tree.paths[a] ?? '') < (tree.paths[b] ?? '') ? -1 : 1));
  const files = pick(tree, [...indexes, 0]);
  files.paths[indexes.length] = asBytes(`${files.paths[indexes.length - 1] ?? ''}.${randomId()}`);
  return files;
}

function turnsIn(paths: readonly Bytes[]): number[] {
  const folders = paths.map(parentOf);
  return [...folders.keys()].filter((index) => folders[index] !== folders[index - 1]);
}

function marksOf({ paths, turns }: Saved, changed: readonly Bytes[]): Uint8Array | undefined {
  const indexes = changed.map((path) => find(paths, path));
  if (indexes.includes(-1) || indexes.at(-1) !== paths.length - 1) return undefined;
  const marks = new Uint8Array(paths.length);
  for (const index of turns) marks[index] = TURN;
  for (const index of indexes) marks[index] = CHANGED;
  return marks;
}

/**
 * Spares a scan the lstat of each file that git, in its threads, finds as an earlier scan did. git compares only whole
 * seconds. So the index vouches for a file only once two scans, seconds apart, have seen it the same: any later change
 * gives it a ctime in another second, unless the clock is set back. Then the cache starts anew.
 */
export class StatCache {
  private next = 0;
  private recalled = 0;

  private constructor(
    private readonly folder: string,
    private readonly saved: Saved | undefined,
    /** Marks the saved files that need an lstat, and the turns. Unset if git gave no answer that can be believed. */
    private readonly changed: Uint8Array | undefined,
  ) {}

  /** `folder` is the cache's own. It never fails. */
  static async open(folder: string, root: string): Promise<StatCache> {
    const asking = changedInIndex(folder, root).catch((): Bytes[] => []);
    // Lets the scan start its own git before this process is busy loading.
    await setImmediate();
    const loaded = loadEntries<Saved>(join(folder, 'files'));
    const names = await asking;
    const saved = loaded?.turns && setBack(loaded.savedAt, moment()) === 0 ? loaded : undefined;
    return new StatCache(folder, saved, saved && marksOf(saved, names));
  }

  /** What lstat would say of a file, if that is known. It is quickest for paths that come in order. */
  recall(path: Bytes): FileFacts | undefined {
    const { saved, changed } = this;
    if (!saved || !changed) return undefined;
    const at = saved.paths[this.next] === path ? this.next : find(saved.paths, path);
    if (at < 0) return undefined;
    this.next = at + 1;
    if (changed[at] === CHANGED) return undefined;
    this.recalled++;
    return factsAt(saved, at);
  }

  /** Unchanged files that follow one which was just recalled, in its folder. The test may take all of them, or none. */
  recallAfter(path: Bytes, takes: (paths: Bytes[]) => boolean): Entries | undefined {
    const { saved, changed, next: from } = this;
    if (!changed || saved?.paths[from - 1] !== path) return undefined;
    let count = 0;
    while (count < LONGEST_RUN && changed[from + count] === 0) count++;
    for (; count > 0; count >>= 1) {
      const paths = saved.paths.slice(from, from + count);
      if (!takes(paths)) continue;
      this.next += count;
      this.recalled += count;
      return { paths, stats: saved.stats.subarray(from * STRIDE, this.next * STRIDE) };
    }
    return undefined;
  }

  /** After a scan. It writes only if that would spare later scans much. */
  update(tree: Tree): void {
    const { folder, saved } = this;
    const much = Math.max(LEAST_FILES, tree.paths.length / 4);
    if (tree.paths.length - this.recalled < much || !existsSync(dirname(folder))) return;
    const age = saved ? tree.readAt - saved.savedAt.wall : -1;
    if (age >= 0 && age < COARSEST_TICK_MS) return;
    const files = filesOf(tree);
    const earlier = age > 0 ? saved : undefined;
    const isSteady = files.paths.map((path, index) => {
      const at = earlier ? find(earlier.paths, path) : -1;
      return earlier !== undefined && at >= 0 && isSameAt(files, index, earlier, at);
    });
    const doubted = isSteady.filter((is) => !is).length;
    if (this.changed && doubted + (saved?.doubted ?? 0) < much) return;
    try {
      // A root that is scanned only once is spared the index.
      if (earlier) writeIndex(folder, tree.root, files, (index) => isSteady[index] ?? false);
      saveEntries<Saved>(join(folder, 'files'), { ...files, savedAt: moment(), doubted, turns: turnsIn(files.paths) });
    } catch {
      // As on a full disk. The next scan looks at every file itself.
    }
  }
}
