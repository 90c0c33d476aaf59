import { type Bytes, bytes, joinNul, parentOf, splitNul, withoutSlash } from '../../system/bytes.js';
import { gitAt } from '../../system/git.js';
import type { Matcher } from './globs.js';
import { lookAt } from './look.js';
import type { Tree } from './tree.js';

/** Tells which of the mirror's own files may stay, by the local rules. A folder is named with a slash at its end. */
export class IgnoreRules {
  private readonly answers = new Map<Bytes, boolean>();

  constructor(
    private readonly tree: Tree,
    private readonly isExcluded: Matcher,
  ) {}

  /** One git process for each repository, however many the names. A batch's pushes ask at once, so only final answers are stored. */
  async learn(names: readonly Bytes[]): Promise<void> {
    const questions = new Map<Bytes, Map<Bytes, Bytes>>();
    for (const name of names) {
      if (this.answers.has(name)) continue;
      const path = withoutSlash(name);
      const top = this.repositoryOf(path);
      // Outside git, whatever was never pushed stays. git refuses to answer for a path beyond a link.
      if (top === undefined || this.isExcluded(path) || this.passesLink(parentOf(path))) {
        this.answers.set(name, true);
        continue;
      }
      const asked = name.endsWith('/') && this.isLink(path) ? path : name;
      questions.set(
        top,
        (questions.get(top) ?? new Map()).set(name, `./${asked.slice(top === '' ? 0 : top.length + 1)}`),
      );
    }
    for (const [top, asked] of questions) {
      const options = { input: joinNul([...asked.values()]), allow: [1] };
      const output = await gitAt(this.tree.root, top, ['check-ignore', '-z', '--stdin', '--no-index'], options);
      const ignored = new Set(splitNul(output));
      for (const [name, question] of asked) this.answers.set(name, ignored.has(question));
    }
  }

  mayStay(name: Bytes): boolean {
    return this.answers.get(name) ?? true;
  }

  isInRepository(path: Bytes): boolean {
    return this.repositoryOf(path) !== undefined;
  }

  private repositoryOf(path: Bytes): Bytes | undefined {
    return this.tree.repos.findLast((repo) => repo === '' || path.startsWith(`${repo}/`));
  }

  private passesLink(folder: Bytes): boolean {
    if (folder === '') return false;
    const key = bytes`${folder}//`;
    if (!this.answers.has(key)) this.answers.set(key, this.passesLink(parentOf(folder)) || this.isLink(folder));
    return this.mayStay(key);
  }

  private isLink(path: Bytes): boolean {
    return lookAt(this.tree.root, path)?.isSymbolicLink() ?? false;
  }
}
