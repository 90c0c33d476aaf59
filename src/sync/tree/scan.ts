import { lstatSync, readdirSync } from 'node:fs';
import type { ProjectConfig } from '../../config/project.js';
import { asBytes, type Bytes, bytes, childOf, localPath, parentOf, toText, withoutSlash } from '../../system/bytes.js';
import { errorCode, isMissing, MirrorError } from '../../system/errors.js';
import { gitAt, isText, wholeRecords } from '../../system/git.js';
import { gitFolders, isGone } from '../../system/paths.js';
import { ANY_DEPTH, anchored, anywhere, type Matcher, scopeOf } from './globs.js';
import { type FileFacts, kindOf, STRIDE, type Tree, writeSignature } from './tree.js';

/** Never pushed and never pulled. Case is ignored, as it is on a Mac's disk. */
export const RESERVED = /^\.rb-(owner|epoch)(\/|$)|(^|\/)\.git(\/|$)/i;

const LIST_FILES = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];

class Scanner {
  readonly paths: Bytes[] = [];
  readonly repos: Bytes[] = [];
  readonly notes: string[] = [];
  readonly unheeded: Bytes[] = [];
  private readonly worktrees = new Set<Bytes>();
  private stats = new Float64Array(1024 * STRIDE);
  /** Whether each folder that was looked at is a real one. */
  private readonly folders = new Map<Bytes, boolean>([['', true]]);
  /** What git listed, once `include` has to be kept from adding it again. */
  private seen: Set<Bytes> | undefined;

  constructor(
    private readonly root: string,
    private readonly isExcluded: Matcher,
    private readonly isIncluded: Matcher,
  ) {}

  signatures(): Float64Array {
    return this.stats.subarray(0, this.paths.length * STRIDE);
  }

  async addRepository(top: Bytes): Promise<void> {
    this.repos.push(top);
    if (!isText(top)) this.notes.push(`the mirror has no ${toText(top)}/.git, since that path is not UTF-8. Rename it`);
    const nested = new Set<Bytes>();
    let previous = '';
    // This loop is most of a warm run's time.
    const onOutput = wholeRecords((records) => {
      for (const name of records.slice(0, -1).split('\0')) {
        // A file in conflict is listed once for each stage.
        if (name !== previous) this.addListed(top, childOf(top, asBytes(name)), nested);
        previous = name;
      }
    });
    await gitAt(this.root, top, LIST_FILES, { onOutput });
    for (const path of nested) await this.addRepository(path);
  }

  /** git names a folder only for a nested repository (with a slash), a submodule, or a tracked file that became one. */
  private addListed(top: Bytes, name: Bytes, nested: Set<Bytes>): void {
    const isUntracked = name.endsWith('/');
    const path = withoutSlash(name);
    if (isUntracked && this.leavesOut(top, path)) return;
    if (this.add(path) && this.isRepository(path) && (isUntracked || !this.leavesOut(top, path))) nested.add(path);
  }

  private isRepository(path: Bytes): boolean {
    if (isText(path)) return gitFolders(`${this.root}/${toText(path)}`) !== undefined;
    return (
      this.lstat(bytes`${path}/.git/HEAD`) !== undefined ||
      kindOf(this.lstat(bytes`${path}/.git`)?.mode ?? 0) === 'file'
    );
  }

  /** Another worktree of the repository around it is another project, which has a mirror of its own. */
  private leavesOut(top: Bytes, path: Bytes): boolean {
    if (this.isExcluded(path) || !isText(path) || this.isIncluded(path)) return false;
    const folders = gitFolders(`${this.root}/${toText(path)}`);
    const around = [this.root, `${this.root}/${toText(top)}`];
    if (!folders || around.every((folder) => folders.common !== gitFolders(folder)?.common)) return false;
    this.worktrees.add(path);
    this.notes.push(
      `left out ${toText(path)}, another worktree of this repository. Ignore it, or add it to include in .mirror.yaml`,
    );
    return true;
  }

  /** Adds all that is under a root outside git. Only in a workspace does a repository there choose its own files. */
  async addPlainRoot(isWorkspace: boolean): Promise<void> {
    const repos: Bytes[] = [];
    const enter = (folder: Bytes): void => {
      const content = this.contentOf(folder);
      const isTop = folder !== '' && content.includes(bytes`${folder}/.git`) && this.isRepository(folder);
      if (isTop) (isWorkspace ? repos : this.unheeded).push(folder);
      if (isTop && isWorkspace) return;
      for (const path of content) if (this.add(path)) enter(path);
    };
    enter('');
    for (const path of repos) await this.addRepository(path);
  }

  /** A workspace that is a repository itself usually ignores those that it gathers. */
  async addIgnoredRepositories(): Promise<void> {
    for (const path of this.contentOf('')) {
      if (this.repos.includes(path) || this.worktrees.has(path) || !this.isFolder(path)) continue;
      if (this.isRepository(path) && !this.leavesOut('', path) && this.add(path)) await this.addRepository(path);
    }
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
  private add(path: Bytes): boolean {
    const stats = this.isExcluded(path) || RESERVED.test(path) ? undefined : this.lstat(path);
    const kind = stats ? kindOf(stats.mode) : 'other';
    if (!stats || kind === 'other' || !this.hasFolder(parentOf(path))) return false;
    if (kind === 'folder') {
      if (this.folders.get(path)) return true;
      this.folders.set(path, true);
    }
    const at = this.paths.length * STRIDE;
    if (at === this.stats.length) {
      const larger = new Float64Array(at * 4);
      larger.set(this.stats);
      this.stats = larger;
    }
    writeSignature(stats, this.stats, at);
    this.paths.push(path);
    return kind === 'folder';
  }

  private hasFolder(path: Bytes): boolean {
    let isFolder = this.folders.get(path);
    if (isFolder === undefined) {
      isFolder = this.isFolder(path) && this.add(path);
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

export interface ScannedTree extends Tree {
  /** Repositories under a root that is neither one nor a workspace. Their ignore rules do not hold. */
  unheeded: Bytes[];
}

/** In git: what git lists, plus `include`, less `exclude`. Elsewhere: everything less `exclude`. */
export async function scanTree(
  root: string,
  project: Pick<ProjectConfig, 'include' | 'exclude' | 'workspace'>,
): Promise<ScannedTree> {
  const readAt = Date.now();
  if (isGone(root)) throw new MirrorError(`${root} no longer exists`);
  const scanner = new Scanner(root, anywhere(project.exclude), anchored(project.include));
  if (gitFolders(root)) {
    await scanner.addRepository('');
    if (project.workspace) await scanner.addIgnoredRepositories();
  } else await scanner.addPlainRoot(project.workspace === true);
  if (scanner.repos.length > 0) {
    for (const glob of project.include) {
      const { base, depth } = scopeOf(glob);
      if (base === '') scanner.walk('', depth, anchored([glob]));
      else scanner.visit(base, depth, anchored([glob]));
    }
  }
  return {
    root,
    paths: scanner.paths,
    stats: scanner.signatures(),
    repos: scanner.repos,
    readAt,
    notes: scanner.notes,
    unheeded: scanner.unheeded,
  };
}
