import { chmodSync, lstatSync, type Stats } from 'node:fs';
import type { Session } from '../../host/session.js';
import type { Trash } from '../../state/trash.js';
import { type Bytes, localPath } from '../../system/bytes.js';
import { hasFolder, lookAt } from '../tree/look.js';
import { type Entries, indexPaths, isAsRemembered, kindOf, modeAt, signatureOf } from '../tree/tree.js';
import { askGit, type IsInGit } from './committed.js';
import { rewrite } from './content.js';
import { type Evidence, judgeBy, type Verdict } from './judge.js';
import { dateLeftovers, type IsNewerHere } from './leftovers.js';
import { merge } from './merge.js';
import { intendedMode, KEY_NAME, outputMode, sourceMode } from './modes.js';
import type { Output } from './outputs.js';
import { isMerelyPulled, type Pulled, pulledEntry, pulledInTurn } from './pulled.js';
import { isProgramHere } from './written.js';

/** What one pull owes to the files that are here already: their place, their mode, or a copy in the trash. */
export class LocalFiles {
  private readonly umask = process.umask();
  private readonly sources: Map<Bytes, number> | undefined;
  private readonly byEvidence: ReturnType<typeof judgeBy>;
  private readonly newer = new Set<Bytes>();
  private readonly withWork = new Set<Bytes>();
  /** Each with the local file that went into the merge. */
  private readonly merged = new Map<Bytes, Entries>();
  private isInGit: IsInGit = () => false;
  private isNewerHere: IsNewerHere = () => false;

  constructor(
    private readonly stateDir: string,
    private readonly root: string,
    private readonly evidence: Evidence,
    private readonly pulled: Pulled,
    private readonly trash: Trash,
  ) {
    this.sources = evidence.pushed && indexPaths(evidence.pushed);
    this.byEvidence = judgeBy(evidence, pulled, this.sources);
  }

  /** Gives a staged file the mode that it is to have in place of what is `there`. Returns it as it then is. */
  setMode(staged: string | Buffer, stats: Stats, path: Bytes, there: Stats | undefined): Stats {
    if (!stats.isFile()) return stats;
    const [{ pushed, umask }, index] = [this.evidence, this.sources?.get(path)];
    const asPushed = pushed && index !== undefined ? modeAt(pushed, index) : 0;
    const intended = intendedMode(stats.mode, KEY_NAME.test(path) ? 0 : umask);
    const mode =
      kindOf(asPushed) === 'file'
        ? sourceMode(stats.mode, asPushed, this.umask)
        : outputMode(intended, there?.isFile() ? there.mode : undefined, this.umask);
    if (mode === (stats.mode & 0o7777)) return stats;
    chmodSync(staged, mode);
    return lstatSync(staged);
  }

  /** For a folder that is new here. Its owner can always fill it. */
  folderMode(onHost: number | undefined): number {
    return (onHost === undefined ? 0o777 : intendedMode(onHost | 0o700, this.evidence.umask)) & ~this.umask;
  }

  /** Asks git and the host about the files that differ from the mirror's. Most pulls have nothing to ask. */
  async study(session: Session, contested: readonly Output[], deleted: readonly Bytes[]): Promise<void> {
    const paths = [...contested.map(({ path }) => path), ...deleted];
    const mayBeTracked = paths.filter((path) => this.sources?.has(path) ?? true);
    this.isInGit = await askGit(this.root, mayBeTracked);
    const built = contested.filter(({ path }) => !this.sources?.has(path));
    this.isNewerHere = await dateLeftovers(session, built, this.evidence.startedAt);
  }

  /** If a source was edited here too, and the two edits do not overlap, the staged file comes to have both. */
  async merge(staged: string | Buffer, path: Bytes): Promise<void> {
    const { stateDir, root } = this;
    const [{ pushed }, index, here] = [this.evidence, this.sources?.get(path), lookAt(root, path)];
    if (!pushed || index === undefined || !here || this.judge(path, here) !== 'keep') return;
    const content = await merge({ stateDir, root, pushed, index, staged });
    if (!content) return;
    rewrite(staged, content);
    if (here.mode !== modeAt(pushed, index)) chmodSync(staged, here.mode);
    this.merged.set(path, { paths: [path], stats: signatureOf(here) });
  }

  isMerged(path: Bytes): boolean {
    return this.merged.has(path);
  }

  isSource(path: Bytes): boolean {
    return this.sources?.has(path) === true;
  }

  /** Only a source as it was pushed, or an output as it was pulled. */
  mayDelete(path: Bytes, stats: Stats): boolean {
    const isOurs = this.sources?.has(path) || pulledInTurn(this.pulled, path, stats) !== undefined;
    return isOurs && this.judge(path, stats) === 'replace';
  }

  /** Whether it is a program from before the host's. */
  isOlderProgram(path: Bytes, stats: Stats): boolean {
    const verdict = isProgramHere(stats) ? this.judge(path, stats) : 'keep';
    return verdict === 'unknown' ? stats.ctimeMs < (this.evidence.began ?? 0) : verdict === 'replace';
  }

  judge(path: Bytes, stats: Stats): Verdict {
    const merged = this.merged.get(path);
    if (merged) return isAsRemembered(merged, 0, stats) ? 'replace' : 'keep';
    if (!this.isNewerHere(path, stats)) return this.byEvidence(path, stats);
    this.newer.add(path);
    return 'keep';
  }

  whyKept(path: Bytes): string | undefined {
    if (hasFolder(this.root, path)) return 'is a folder here';
    return this.newer.has(path) ? "is newer than the mirror's, which an earlier run left there" : undefined;
  }

  /** Before a file is replaced or deleted: it goes to the trash, unless an earlier pull or git can give it back. */
  preserve(path: Bytes, stats: Stats): void {
    if (isMerelyPulled(this.pulled, path, stats) || this.isInGit(path, stats)) return;
    this.trash.keep(path);
    if (this.sources?.has(path)) this.withWork.add(path);
  }

  /** After the removals. If one took work, a rename may have put that in any of the new sources. */
  passOnWork(added: Iterable<Bytes>): void {
    if (this.withWork.size > 0) for (const path of added) this.withWork.add(path);
  }

  /** What to remember of a file that has just landed. */
  entryOf(path: Bytes, stats: Stats = lstatSync(localPath(this.root, path))): string {
    return pulledEntry(stats, this.evidence.turn, this.withWork.has(path));
  }
}
