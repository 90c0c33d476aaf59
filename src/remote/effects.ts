import { readFileSync } from 'node:fs';
import { INSTALLS, LITTER, OWN_MARKERS } from '../config/toolchains.js';
import { fetchPlatform, fetchWritten, type Written } from '../host/api/written.js';
import type { Session } from '../host/session.js';
import { earliestChange } from '../state/runs.js';
import type { Stayed } from '../state/stayed.js';
import { missingThere, within } from '../sync/pull/absent.js';
import type { Changes } from '../sync/pull/changes.js';
import { isForeignPlatform, isNative, mapReport } from '../sync/pull/content.js';
import { madeEmpty, vanished } from '../sync/pull/folders.js';
import type { Output } from '../sync/pull/outputs.js';
import { addTwins, twinsOf } from '../sync/pull/overtaken.js';
import { loadPulled } from '../sync/pull/pulled.js';
import { SharedFolders } from '../sync/pull/shared-folders.js';
import { looseUnsent, usualUnsent } from '../sync/pull/unsent.js';
import { isProgram, OBJECT, planWritten, type WrittenPlan } from '../sync/pull/written.js';
import type { Manifest } from '../sync/push/manifest.js';
import { anchored, type Matcher } from '../sync/tree/globs.js';
import { hasFolder, lookAt } from '../sync/tree/look.js';
import { nameOf } from '../sync/tree/portable.js';
import {
  asBytes,
  type Bytes,
  childOf,
  foldersAbove,
  hasAncestorIn,
  localPath,
  parentOf,
  toText,
} from '../system/bytes.js';
import { MirrorError } from '../system/errors.js';
import { type Log, orWarn } from '../system/log.js';
import { listSome } from '../system/text.js';
import type { Wants } from './remote.js';

// What gives a task or routed command its local effect (invariant 14), on top of an explicit pull.

export interface EffectsInput {
  stateDir: string;
  session: Session;
  run: Wants['run'];
  changes: Changes;
  /** Of the run's push. */
  manifest: Manifest;
  /** The listing that came with the survey, of the places that the push knew. */
  written: Written | undefined;
  served: ReadonlySet<Bytes>;
  startedAt: number;
  hasFailed?: boolean;
  isFreshOnly: boolean;
  isExcluded(path: Bytes): boolean;
}

const MOST_STAYED = 200;

function hasSamePlaces(a: readonly Bytes[], b: readonly Bytes[]): boolean {
  const known = new Set(a);
  return a.length === b.length && b.every((place) => known.has(place));
}

function areEqual(root: string, a: Bytes, b: Bytes): boolean {
  try {
    return readFileSync(localPath(root, a)).equals(readFileSync(localPath(root, b)));
  } catch {
    return false;
  }
}

/** Toolchains' folders that no ignore file covers, and that so look like new sources. */
function unignoredFolders(added: readonly Output[]): Set<Bytes> {
  const named = new RegExp(`^(|.*?/)(${LITTER.join('|')})(?=/)`, 's');
  const folders = added.flatMap(({ path }) => {
    const marker = OWN_MARKERS.find((each) => path.endsWith(`/${each}`));
    return named.exec(path)?.[0] ?? (marker ? path.slice(0, -marker.length - 1) : []);
  });
  return new Set(folders.map(asBytes));
}

export class Effects {
  private readonly edited: Set<Bytes>;
  /** What a glob asks for is pulled, whatever it is. */
  private readonly isNamed: Matcher;

  private constructor(
    private readonly input: EffectsInput,
    readonly plan: WrittenPlan,
    /** The host has a newer listing than the one that it compares with. */
    readonly hasNews: boolean,
    readonly goneFolders: Bytes[],
    private readonly isForeign: boolean,
    private readonly orphans: Bytes[],
    /** Found before the landing, which may bring the host's own. */
    readonly unsent: Record<'files' | 'folders', Bytes[]>,
  ) {
    this.isNamed = anchored(input.run.pull);
    this.edited = new Set(input.changes.edited.map(({ path }) => path));
  }

  /** It asks the host nothing more unless the command wrote something. */
  static async find(input: EffectsInput): Promise<Effects> {
    const { stateDir, session, run, changes, isExcluded } = input;
    const isNamed = anchored(run.pull);
    const places = changes.places();
    const isWhole = input.written && hasSamePlaces(input.written.places, places);
    const written = isWhole ? input.written : await fetchWritten(session, places);
    if (!written) throw new MirrorError('cannot tell what the command wrote. Fetch it by name with: mirror pull GLOB');
    const all = [...written.changes, ...changes.edited, ...changes.added];
    const isForeign =
      all.some((output) => isProgram(output) || OBJECT.test(output.path)) &&
      isForeignPlatform(await fetchPlatform(session));
    const wasIgnored = within(input.manifest.kept);
    const goneFolders = vanished(input.manifest.kept, written).filter((path) => run.pullChanged || wasIgnored(path));
    const facts = {
      ...input,
      written,
      isForeign,
      wasIgnored,
      goneFolders: new Set([...goneFolders, ...changes.deletedFolders]),
      goneSources: changes.deleted,
      pulled: loadPulled(stateDir, run.root),
      isWanted: (path: Bytes) => !isExcluded(path) && !isNamed(path),
      look: (path: Bytes) => lookAt(run.root, path),
    };
    const plan = planWritten(facts);
    const sources = [...changes.edited, ...changes.added].filter(({ path }) => !isExcluded(path));
    const toolchains = unignoredFolders(changes.added);
    for (const folder of toolchains) if (!hasAncestorIn(toolchains, folder)) plan.stayed.set(folder, 'toolchain');
    for (const source of sources.filter(({ path }) => !hasAncestorIn(toolchains, path))) {
      if (run.pullChanged) plan.outputs.push(source);
      else if (!isNamed(source.path)) plan.stayed.set(source.path, 'unwanted');
    }
    const isIgnored = within(places);
    for (const folder of madeEmpty(changes, written, input.startedAt)) {
      const { path } = folder;
      const isWanted = isIgnored(path) || (run.pullChanged && !hasAncestorIn(toolchains, path));
      if (isWanted && !hasFolder(run.root, path)) plan.outputs.push(folder);
    }
    const { deleted, orphans } = missingThere(run.root, facts.pulled, input.manifest, written);
    plan.deleted = [...new Set([...plan.deleted, ...deleted])];
    const added = new Set(changes.added.map(({ path }) => path));
    const left = orphans.filter((path) => !added.has(path));
    const named = [...left, ...added];
    const sides = { root: run.root, manifest: input.manifest, places, pulled: facts.pulled };
    const usual = usualUnsent(sides);
    // To look everywhere would slow each run, and to name the same files each time would bury the other warnings.
    const looksEverywhere = input.hasFailed || written.state === 'unknown';
    const loose = looksEverywhere ? looseUnsent(sides, earliestChange({ began: 0, ...run })) : [];
    const unsent = {
      files: [...new Set([...usual.files, ...loose])],
      folders: usual.folders.filter((folder) => !named.some((path) => path.startsWith(`${folder}/`))),
    };
    return new Effects(input, plan, written.state !== 'same', goneFolders, isForeign, left, unsent);
  }

  /** Makes a staged file fit for this machine, or says that it is to stay on the host. */
  admit(path: Bytes, staged: string | Buffer): boolean {
    const { run } = this.input;
    if (this.isForeign && !this.isNamed(path) && isNative(staged)) {
      this.plan.stayed.set(path, 'foreign');
      this.plan.unpulled.push(path);
      return false;
    }
    if (run.mappedFrom !== undefined && !this.edited.has(path)) mapReport(staged, path, run.mappedFrom, run.root);
    return true;
  }

  /** After the landing. */
  stayed(): Stayed[] {
    const stayed = new Map(this.plan.stayed);
    for (const [folder, isCommands] of this.plan.installs) if (isCommands) stayed.set(folder, 'toolchain');
    return [...stayed].slice(0, MOST_STAYED).map(([path, why]) => ({ path: toText(path), why }));
  }

  /** After the landing, so that the next command can tell what was built again here since, or deleted. */
  record(log: Log): void {
    const { stateDir, run, session } = this.input;
    const made = this.plan.outputs.filter(({ kind }) => kind === 'folder').map(({ path }) => path);
    orWarn(log, 'the outputs were not recorded', () => {
      addTwins(stateDir, run.root, session.host, twinsOf(run.root, this.plan.unpulled));
      new SharedFolders(stateDir, run.root, session.host).update([
        ...made,
        ...foldersAbove([...made, ...this.plan.deleted]),
      ]);
    });
  }

  /** A `make clean` in a new mirror finds nothing to delete, and must not seem to have cleaned up here. */
  tellOrphans(log: Log): void {
    const { orphans, unsent, input } = this;
    if (unsent.folders.length > 0)
      log.warn(
        `${listSome(unsent.folders.map(toText))}: only here, since ignored files are not sent, so this command could not use or delete that. Build it on ${input.session.host.name} too, or delete it yourself`,
      );
    if (orphans.length > 0)
      log.warn(
        `${listSome(orphans.map(toText))}: pulled earlier, and no longer on ${input.session.host.name}, so this command could not use or delete what is here. Delete that yourself, or build it again`,
      );
  }

  /** After the landing: names each local folder of packages that is behind the host's, or behind its new lock file. */
  tellOutdatedInstalls(log: Log, landed: readonly Bytes[]): void {
    const { root } = this.input.run;
    const behind = new Set([...this.plan.installs].filter(([, isCommands]) => isCommands).map(([folder]) => folder));
    const timeOf = (folder: Bytes, name: string): number => lookAt(root, childOf(folder, asBytes(name)))?.mtimeMs ?? 0;
    const arrived = new Set(landed);
    const tops = [
      ...this.plan.installs.keys(),
      ...landed.filter((path) => INSTALLS.some(({ lockFile }) => lockFile === nameOf(path))),
    ];
    for (const top of new Set(tops.map(parentOf))) {
      for (const { lockFile, folder, markers, lockCopy } of INSTALLS) {
        const path = childOf(top, asBytes(folder));
        const installedAt = Math.max(timeOf(top, folder), ...markers.map((marker) => timeOf(path, marker)));
        const isNews = this.plan.installs.has(path) || arrived.has(childOf(top, asBytes(lockFile)));
        const isCopied = (): boolean =>
          lockCopy !== undefined && areEqual(root, childOf(top, asBytes(lockFile)), childOf(path, asBytes(lockCopy)));
        if (isNews && timeOf(top, lockFile) > installedAt && !isCopied()) behind.add(path);
      }
    }
    for (const folder of behind)
      if (lookAt(root, folder))
        log.warn(
          `${toText(folder)} here is out of date, since packages are installed on the host. To use it here, install with MIRROR_LOCAL=1 before the command`,
        );
  }
}
