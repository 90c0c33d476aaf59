import type { ProjectConfig } from '../../config/project.js';
import { type Bytes, bytes } from '../../system/bytes.js';
import { PROJECT_FILE } from '../../system/paths.js';
import { differingPaths } from './difference.js';
import { anchored, anywhere, type Matcher } from './globs.js';
import { hollowFolders, lookAt } from './look.js';
import { nameOf } from './portable.js';
import { RESERVED } from './scan.js';
import { readSnapshot, type Snapshot } from './snapshot.js';
import { indexPaths, kindAt, kindOf, STRIDE, signatureOf } from './tree.js';

function holdsRules(path: Bytes): boolean {
  return [PROJECT_FILE, '.gitignore'].includes(nameOf(path));
}

/** A tree in memory. An edit of a file that it has costs one lstat, and anything else a whole scan. */
export class LiveTree {
  private readonly indexes: Map<Bytes, number>;
  private readonly isExcluded: Matcher;
  private readonly isIncluded: Matcher;

  private constructor(
    public source: Snapshot,
    project: ProjectConfig,
  ) {
    this.indexes = indexPaths(source.tree);
    this.isExcluded = anywhere(source.tree.exclude);
    this.isIncluded = anchored(project.include);
  }

  static async scan(root: string, project: ProjectConfig): Promise<LiveTree> {
    return new LiveTree(await readSnapshot(root, project), project);
  }

  has(path: Bytes): boolean {
    return this.indexes.has(path);
  }

  /** Whether it has something there that is no folder. */
  hasFile(path: Bytes): boolean {
    const index = this.indexes.get(path);
    return index !== undefined && kindAt(this.source.tree, index) !== 'folder';
  }

  changesSince(older: LiveTree): Bytes[] {
    return differingPaths(older.source.tree, this.source.tree);
  }

  /** Looks at these paths again, and returns those that changed. Nothing if only a whole scan can tell. */
  async patch(hints: readonly Bytes[]): Promise<Bytes[] | undefined> {
    const { tree } = this.source;
    if (hints.some(holdsRules)) return undefined;
    const edits = new Map<number, Float64Array>();
    const strangers: Bytes[] = [];
    for (const path of hints) {
      const [index, stats] = [this.indexes.get(path), lookAt(tree.root, path)];
      if (index === undefined) {
        if (stats?.isDirectory() ? this.mayBeEmpty(path) : tree.emptyFolders.includes(path)) return undefined;
        if (!stats || this.isExcluded(path) || RESERVED.test(path)) continue;
        if (this.isIncluded(path) || !this.source.rules.isInRepository(path)) return undefined;
        strangers.push(stats.isDirectory() ? bytes`${path}/` : path);
        continue;
      }
      if (!stats || stats.isDirectory() || kindOf(stats.mode) !== kindAt(tree, index)) return undefined;
      const now = signatureOf(stats);
      if (now.some((value, field) => value !== tree.stats[index * STRIDE + field])) edits.set(index, now);
    }
    if (!(await this.areIgnored(strangers))) return undefined;
    if (edits.size === 0) return [];
    // A push may be reading the old signatures. `readAt` stays, so the next push looks at these files again.
    const stats = tree.stats.slice();
    for (const [index, signature] of edits) stats.set(signature, index * STRIDE);
    this.source = { ...this.source, tree: { ...tree, stats } };
    return [...edits.keys()].map((index) => tree.paths[index] ?? '');
  }

  private mayBeEmpty(folder: Bytes): boolean {
    return (
      !this.source.tree.emptyFolders.includes(folder) && hollowFolders(this.source.tree.root, folder) !== undefined
    );
  }

  private async areIgnored(names: readonly Bytes[]): Promise<boolean> {
    const { rules } = this.source;
    // git refuses to answer for a path in a submodule that is new to us.
    return rules.learn(names).then(
      () => names.every((name) => rules.mayStay(name)),
      () => false,
    );
  }
}
