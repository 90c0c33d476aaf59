import { lstatSync, readdirSync, type Stats } from 'node:fs';
import { loadProject } from '../../config/load.js';
import type { ProjectConfig } from '../../config/project.js';
import {
  asBytes,
  type Bytes,
  bytes,
  childOf,
  localPath,
  parentOf,
  toBytes,
  toText,
  withoutSlash,
} from '../../system/bytes.js';
import { errorCode, isMissing, MirrorError } from '../../system/errors.js';
import { gitAt, isText } from '../../system/git.js';
import { headStart } from '../../system/head-start.js';
import { gitFolders, isGone, jjRepository, PROJECT_FILE, shareRepository } from '../../system/paths.js';
import { findEmptyFolders } from './empty-folders.js';
import { ANY_DEPTH, anchored, anywhere, fromFolder, type Matcher, scopeOf } from './globs.js';
import { IgnoreFiles, userIgnoreFile } from './ignore-files.js';
import { StatCache } from './stat-cache.js';
import { type FileFacts, kindOf, STRIDE, type Tree, writeSignature } from './tree.js';

/** Never pushed and never pulled. Case is ignored, as it is on a Mac's disk. */
export const RESERVED = /^\.rb-(owner|epoch)(\/|$)|(^|\/)\.(git|jj)(\/|$)/i;

/** With -t, each name follows a letter and a space. The letter is ? for what is not tracked. */
const LIST_FILES = ['ls-files', '-z', '-t', '--cached', '--others', '--exclude-standard'];

class Scanner {
  readonly paths: Bytes[] = [];
  readonly repos: Bytes[] = [];
  readonly notes: string[] = [];
  readonly links: Bytes[] = [];
  readonly untracked: Bytes[] = [];
  readonly gitless: Bytes[] = [];
  readonly ignoredFolders: Bytes[] = [];
  /** The `exclude` of each project below the root that has been met, by its folder. */
  private readonly innerExcludes: { prefix: Bytes; matches: Matcher }[] = [];
  /** The tops of the jj workspaces that have been met. Another of the same repository can only lie in one of them. */
  private readonly jjTops: Bytes[] = [];
  private readonly worktrees = new Set<Bytes>();
  private stats = new Float64Array(1024 * STRIDE);
  /** Whether each folder that was looked at is a real one. */
  private readonly folders = new Map<Bytes, boolean>([['', true]]);
  private readonly linkCounts = new Map<Bytes, number>();
  /** What git listed, once `include` has to be kept from adding it again. */
  private seen: Set<Bytes> | undefined;
  private cache: StatCache | undefined;

  constructor(
    private readonly root: string,
    readonly exclude: string[],
    private readonly isIncluded: Matcher,
    private readonly opening: Promise<StatCache> | undefined,
    private readonly isExcludedByRoot = anywhere(exclude),
  ) {}

  signatures(): Float64Array {
    return this.stats.subarray(0, this.paths.length * STRIDE);
  }

  async addRepository(top: Bytes): Promise<void> {
    this.repos.push(top);
    if (isText(top) && jjRepository(this.folderOf(top))) this.jjTops.push(top);
    if (!isText(top)) this.notes.push(`the mirror has no ${toText(top)}/.git, since that path is not UTF-8. Rename it`);
    const nested = new Set<Bytes>();
    const [output, cache] = await Promise.all([
      gitAt(this.root, top, LIST_FILES, { isRoutine: top === '' }),
      this.opening,
    ]);
    this.cache = cache;
    const listing = output.toString('latin1');
    let previous = '';
    for (let at = 0, end = listing.indexOf('\0'); end >= 0; end = listing.indexOf('\0', at)) {
      const record = listing.slice(at, end);
      at = end + 1;
      // A file in conflict is listed once for each stage.
      if (record === previous) continue;
      previous = record;
      const count = this.paths.length;
      const path = childOf(top, asBytes(record.slice(2)));
      this.addListed(top, path, nested);
      if (record.startsWith('?')) this.noteUntracked(count);
      else if (this.paths.at(-1) === path) {
        const skipped = this.addUnchanged(top, path, listing, at);
        at += skipped;
        if (skipped > 0) previous = listing.slice(listing.lastIndexOf('\0', at - 2) + 1, at - 1);
      }
    }
    for (const path of nested) await this.addRepository(path);
  }

  /**
   * Adds in one go the tracked files that git lists next, where they lie beside one that was just added and are as the cache
   * has them. `add` would find nothing more to ask of them. Returns how much of the listing they took.
   */
  private addUnchanged(top: Bytes, first: Bytes, listing: string, at: number): number {
    let records = '';
    const run = this.cache?.recallAfter(first, (paths) => {
      records = `H ${(top === '' ? paths : paths.map((path) => path.slice(top.length + 1))).join('\0H ')}\0`;
      return (
        listing.slice(at, at + records.length) === records &&
        (this.exclude.length === 0 || !paths.some((path) => this.isExcluded(path)))
      );
    });
    if (!run) return 0;
    this.roomFor(run.paths.length).set(run.stats, this.paths.length * STRIDE);
    this.paths.push(...run.paths);
    return records.length;
  }

  private roomFor(count: number): Float64Array {
    const needed = (this.paths.length + count) * STRIDE;
    if (needed > this.stats.length) {
      const larger = new Float64Array(needed * 4);
      larger.set(this.stats);
      this.stats = larger;
    }
    return this.stats;
  }

  /** For the paths from that index on. */
  noteUntracked(from: number): void {
    for (const path of this.paths.slice(from)) if (!this.folders.get(path)) this.untracked.push(path);
  }

  /** git names a folder only for a nested repository (with a slash), a submodule, or a tracked file that became one. */
  private addListed(top: Bytes, name: Bytes, nested: Set<Bytes>): void {
    const isUntracked = name.endsWith('/');
    const path = withoutSlash(name);
    if (isUntracked && this.leavesOut(top, path)) return;
    if (this.add(path) && this.isRepository(path) && (isUntracked || !this.leavesOut(top, path))) nested.add(path);
  }

  private isRepository(path: Bytes): boolean {
    if (isText(path)) return gitFolders(this.folderOf(path)) !== undefined;
    return (
      this.lstat(bytes`${path}/.git/HEAD`) !== undefined ||
      kindOf(this.lstat(bytes`${path}/.git`)?.mode ?? 0) === 'file'
    );
  }

  /** Another worktree of the repository around it is another project, which has a mirror of its own. */
  private leavesOut(top: Bytes, path: Bytes): boolean {
    if (this.isExcluded(path) || !isText(path) || this.isIncluded(path)) return false;
    if (this.worktrees.has(path)) return true;
    if (![this.root, this.folderOf(top)].some((around) => shareRepository(this.folderOf(path), around))) return false;
    this.worktrees.add(path);
    this.notes.push(
      `left out ${toText(path)}, another worktree of this repository. Ignore it, or add it to include in .mirror.yaml`,
    );
    return true;
  }

  /** Adds what no ignore file leaves out, under a root outside git. A repository there chooses its own files. */
  async addPlainRoot(): Promise<void> {
    const repos: Bytes[] = [];
    const enter = (folder: Bytes, above: IgnoreFiles): void => {
      const content = this.contentOf(folder);
      if (content.includes(childOf(folder, bytes`.jj`))) this.jjTops.push(folder);
      if (folder !== '' && content.includes(bytes`${folder}/.git`) && this.isRepository(folder)) {
        repos.push(folder);
        return;
      }
      const rules = above.enter(folder, content);
      for (const path of content) {
        if (this.isExcluded(path)) continue;
        const stats = this.lstat(path);
        const isFolder = kindOf(stats?.mode ?? 0) === 'folder';
        if (rules.ignores(path, isFolder)) {
          if (isFolder) this.ignoredFolders.push(path);
        } else if (this.add(path, stats)) enter(path, rules);
      }
    };
    enter('', IgnoreFiles.above(this.root, await userIgnoreFile(this.root)));
    for (const path of repos) await this.addRepository(path);
  }

  /** A workspace often ignores those that it gathers. */
  async addIgnoredRepositories(): Promise<void> {
    for (const path of this.contentOf('')) {
      if (this.repos.includes(path) || this.worktrees.has(path) || !this.isFolder(path)) continue;
      if (this.isRepository(path) && !this.leavesOut('', path) && this.add(path)) await this.addRepository(path);
    }
  }

  /** Last of all. */
  emptyFolders(): Bytes[] {
    const found = findEmptyFolders(this.root, this.paths, this.linkCounts);
    return found.filter((path) => !this.isExcluded(path) && !RESERVED.test(path));
  }

  /** Adds what matches under a folder. */
  walk(folder: Bytes, depth: number, matches: Matcher): void {
    for (const path of this.contentOf(folder)) this.visit(path, depth - 1, matches);
  }

  private contentOf(folder: Bytes): Bytes[] {
    const names = this.attempt(folder, (path) => readdirSync(path, { encoding: 'latin1' }).sort()) ?? [];
    return names.map((name) => childOf(folder, asBytes(name)));
  }

  visit(path: Bytes, depth: number, matches: Matcher): void {
    if (this.isExcluded(path) || RESERVED.test(path) || this.worktrees.has(path)) return;
    if (!matches(path)) {
      if (depth > 0 && this.isFolder(path)) this.walk(path, depth, matches);
      return;
    }
    this.seen ??= new Set(this.paths);
    const isFolder = this.seen.has(path) ? this.folders.get(path) : this.add(path);
    this.seen.add(path);
    if (isFolder) this.walk(path, ANY_DEPTH, matches);
  }

  /** Tells whether it is a folder. Those above come first: if one is now a link, what git lists beyond it is not there. */
  private add(path: Bytes, seen?: FileFacts): boolean {
    const stats =
      this.isExcluded(path) || RESERVED.test(path) ? undefined : (seen ?? this.cache?.recall(path) ?? this.lstat(path));
    const kind = stats ? kindOf(stats.mode) : 'other';
    const known = this.innerExcludes.length;
    if (!stats || kind === 'other' || !this.hasFolder(parentOf(path))) return false;
    // A folder above it may have been met only now, and have a project file.
    if (this.innerExcludes.length > known && this.isExcluded(path)) return false;
    if (kind === 'folder') {
      if (this.folders.get(path)) return true;
      if (this.isInnerJjWorkspace(path)) return false;
      this.folders.set(path, true);
      // The cache has only files, so this is what lstat said.
      this.linkCounts.set(path, (stats as Stats).nlink);
      this.readProjectFile(path);
    } else if (kind === 'link') this.links.push(path);
    writeSignature(stats, this.roomFor(1), this.paths.length * STRIDE);
    this.paths.push(path);
    return kind === 'folder';
  }

  private isInnerJjWorkspace(folder: Bytes): boolean {
    const top = this.jjTops.findLast((each) => each === '' || folder.startsWith(`${each}/`));
    return top !== undefined && this.lstat(bytes`${folder}/.jj`) !== undefined && this.leavesOut(top, folder);
  }

  /** A folder that would be a root by itself keeps back what it would keep back then. */
  private readProjectFile(folder: Bytes): void {
    if (!this.lstat(childOf(folder, toBytes(PROJECT_FILE)))) return;
    const isInGit = this.repos.some((top) => top === '' || folder.startsWith(`${top}/`));
    if (isInGit && !this.isRepository(folder) && !this.lstat(bytes`${folder}/.jj`)) return;
    if (!isText(folder))
      throw new MirrorError(`cannot read ${toText(folder)}/${PROJECT_FILE}, since that path is not UTF-8. Rename it`);
    const project = loadProject(this.folderOf(folder));
    if (!project.git) this.gitless.push(folder);
    if (project.exclude.length === 0) return;
    const globs = project.exclude.map((glob) => fromFolder(toText(folder), glob));
    for (const glob of globs) this.exclude.push(glob);
    this.innerExcludes.push({ prefix: bytes`${folder}/`, matches: anywhere(globs) });
  }

  private isExcluded(path: Bytes): boolean {
    for (const { prefix, matches } of this.innerExcludes) if (path.startsWith(prefix) && matches(path)) return true;
    return this.isExcludedByRoot(path);
  }

  private folderOf(path: Bytes): string {
    return `${this.root}/${toText(path)}`;
  }

  private hasFolder(path: Bytes): boolean {
    let isFolder = this.folders.get(path);
    if (isFolder === undefined) {
      const stats = this.lstat(path);
      isFolder = kindOf(stats?.mode ?? 0) === 'folder' && this.add(path, stats);
      this.folders.set(path, isFolder);
    }
    return isFolder;
  }

  private isFolder(path: Bytes): boolean {
    return kindOf(this.lstat(path)?.mode ?? 0) === 'folder';
  }

  private lstat(path: Bytes): FileFacts | undefined {
    return this.attempt(path, (full) => lstatSync(full, { throwIfNoEntry: false }));
  }

  private attempt<T>(path: Bytes, read: (full: string | Buffer) => T): T | undefined {
    try {
      return read(localPath(this.root, path));
    } catch (error) {
      if (isMissing(error) || errorCode(error) === 'ELOOP') return undefined;
      throw new MirrorError(
        `cannot read ${toText(path)} (${errorCode(error)}). Make it readable, or add it to exclude in .mirror.yaml`,
      );
    }
  }
}

/** What no ignore file leaves out, and all that git tracks; plus `include`, less `exclude`. */
export async function scanTree(
  root: string,
  project: Pick<ProjectConfig, 'include' | 'exclude' | 'workspace'>,
  cacheFolder?: string,
): Promise<Tree> {
  const readAt = headStart()?.earliestStart() ?? Date.now();
  if (isGone(root)) throw new MirrorError(`${root} no longer exists`);
  const isInGit = gitFolders(root) !== undefined;
  const opening = isInGit && cacheFolder ? StatCache.open(cacheFolder, root) : undefined;
  const scanner = new Scanner(root, [...project.exclude], anchored(project.include), opening);
  await (isInGit ? scanner.addRepository('') : scanner.addPlainRoot());
  if (project.workspace) await scanner.addIgnoredRepositories();
  const listed = scanner.paths.length;
  for (const glob of project.include) {
    const { base, depth } = scopeOf(glob);
    if (base === '') scanner.walk('', depth, anchored([glob]));
    else scanner.visit(base, depth, anchored([glob]));
  }
  scanner.noteUntracked(listed);
  const { paths, untracked, repos, gitless, exclude, links, ignoredFolders, notes } = scanner;
  const tree = {
    root,
    paths,
    stats: scanner.signatures(),
    untracked,
    repos,
    gitless,
    exclude,
    links,
    ignoredFolders,
    emptyFolders: scanner.emptyFolders(),
    readAt,
    notes,
  };
  (await opening)?.update(tree);
  return tree;
}
