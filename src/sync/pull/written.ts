import type { Stats } from 'node:fs';
import { NAMED_FOLDERS, OTHER_FOLDER, OWN_FOLDERS } from '../../config/toolchains.js';
import type { Listed } from '../../host/api/listing.js';
import type { Written } from '../../host/api/written.js';
import type { Stayed } from '../../state/stayed.js';
import { type Bytes, bytes, hasAncestorIn, parentOf, withoutSlash } from '../../system/bytes.js';
import type { Manifest } from '../push/manifest.js';
import { nameOf } from '../tree/portable.js';
import { isSafePath, type Output } from './outputs.js';
import { type Pulled, pulledInTurn } from './pulled.js';

// Decides on each file that a task or routed command wrote in an ignored place.

export interface WrittenInput {
  written: Written;
  /** When the job started, by the clock of the listing. */
  startedAt: number;
  /** What an earlier job wrote would pass for this one's result, as after a failure. */
  isFreshOnly: boolean;
  pulled: Pulled;
  /** Whether a path lies in a place that the mirror had before the job. */
  wasIgnored(path: Bytes): boolean;
  /** What the job deleted goes here before anything lands, and so is in nothing's way. */
  goneFolders: ReadonlySet<Bytes>;
  goneSources: readonly Bytes[];
  /** The files that a running service is known to write. */
  served?: ReadonlySet<Bytes>;
  /** False for what is never to be pulled, or is pulled by name. */
  isWanted(path: Bytes): boolean;
  /** The host's programs and objects are of no use here. */
  isForeign: boolean;
  look(path: Bytes): Stats | undefined;
}

export interface WrittenPlan {
  outputs: Output[];
  /** Programs that stay on the host, and whose local copy must not pass for them. */
  outdated: Output[];
  /** What an earlier pull wrote, and the listing no longer has. */
  deleted: Bytes[];
  stayed: Map<Bytes, Stayed['why']>;
  /** Each ignored file that stayed, but for a service's. */
  unpulled: Bytes[];
  /** Folders of installed packages that changed there, and whether the command itself did that. */
  installs: Map<Bytes, boolean>;
}

export const MOST_WRITTEN_BYTES = 64 * 1024 * 1024;
export const MOST_WRITTEN_FILES = 5000;
export const OBJECT = /\.(o|a|so(\.\d+)*|dylib|rlib|node|gch|pch)$/;

const OUTPUT_FOLDER =
  /(^|\/)(_?build|dist|out|bin|obj|lib|gen|generated|coverage|htmlcov|reports?|test-results|playwright-report|\.(next|nuxt|output|svelte-kit|nyc_output))\//;
/** A user's own, wherever it lies. */
export const SETTINGS_OR_DATA = /(^|\/)\.env[^/]*$|\.(sqlite3?|db)(-wal|-shm|-journal)?$/;

export function isProgram({ kind, mode }: Output): boolean {
  return kind === 'file' && (mode & 0o100) !== 0;
}

export function isProgramHere(stats: Stats | undefined): boolean {
  return stats?.isFile() === true && (stats.mode & 0o100) !== 0;
}

/** The path itself, or the nearest folder above it, that is one of these. */
function nearest(among: { has(path: Bytes): boolean }, path: Bytes): Bytes | undefined {
  for (let each = path; each !== ''; each = parentOf(each)) if (among.has(each)) return each;
  return undefined;
}

const SIGNS = new Set(
  [...OWN_FOLDERS, OTHER_FOLDER].flatMap(({ markers }) => markers.map((marker) => marker.split('/')[0])),
);

/**
 * The ignored places of a mirror; a folder ends with a slash. A toolchain's folder is one place, even if only what is in it
 * is ignored, as by its own .gitignore or by `build/*` beside a .gitkeep.
 */
export function placesOf({ kept, paths }: Pick<Manifest, 'kept' | 'paths'>): Bytes[] {
  const isSign = (path: Bytes): boolean => SIGNS.has(nameOf(path)) || NAMED_FOLDERS.includes(nameOf(parentOf(path)));
  const hasSources = (folder: Bytes): boolean =>
    paths.some((path) => path.startsWith(`${folder}/`) && !nameOf(path).startsWith('.'));
  const signed = new Set(kept.map(withoutSlash).filter(isSign).map(parentOf));
  const whole = new Set([...signed].filter((folder) => folder !== '' && !hasSources(folder)));
  return [...kept, ...[...whole].map((folder) => bytes`${folder}/`)].filter(
    (name) => !hasAncestorIn(whole, withoutSlash(name)),
  );
}

/** The mirror never saw the local file, so the host's is no later version of it, unless both are plainly outputs. */
function mayReplace({ pulled }: WrittenInput, entry: Listed, here: Stats, place: Bytes): boolean {
  if (pulledInTurn(pulled, entry.path, here) !== undefined) return true;
  if (here.isDirectory() || SETTINGS_OR_DATA.test(entry.path)) return false;
  // A folder of sources may be called `build` too, so only the ignored part of the path counts.
  return (isProgram(entry) && isProgramHere(here)) || OUTPUT_FOLDER.test(entry.path.slice(parentOf(place).length));
}

/** Whole groups, the smallest first, since half of a `dist` is worse than none. Returns those that do not fit. */
function takeWhatFits(groups: Map<Bytes, Listed[]>, into: Output[]): [Bytes, Listed[]][] {
  const sized = [...groups].map((group) => ({ group, total: group[1].reduce((sum, { size }) => sum + size, 0) }));
  let room = MOST_WRITTEN_BYTES;
  return sized
    .sort((a, b) => a.total - b.total)
    .flatMap(({ group, total }) => {
      if (total > room || into.length + group[1].length > MOST_WRITTEN_FILES) return [group];
      room -= total;
      into.push(...group[1]);
      return [];
    });
}

export function planWritten(input: WrittenInput): WrittenPlan {
  const { written, startedAt, pulled, look } = input;
  const plan: WrittenPlan = {
    outputs: [],
    outdated: [],
    deleted: [],
    stayed: new Map(),
    unpulled: [],
    installs: new Map(),
  };
  const places = new Set(written.places.map(withoutSlash));
  const commandAt = written.preparedAt ?? startedAt;
  const isKnown = written.state !== 'unknown';
  const changes = written.changes.filter(({ path, kind }) => kind !== 'other' && isSafePath(path));
  const present = new Set(
    changes.filter(({ sign, kind }) => sign !== '-' && kind !== 'folder').map(({ path }) => path),
  );
  const goneLinks = changes.filter(({ path, kind }) => kind === 'link' && !present.has(path)).map(({ path }) => path);
  const goneLeaves = new Set([...input.goneSources, ...goneLinks]);
  const groups = new Map<Bytes, Listed[]>();
  const stay = (entry: Listed, why: Stayed['why'], group: Bytes): void => {
    const isOutdated = isProgram(entry) && !SETTINGS_OR_DATA.test(entry.path) && isProgramHere(look(entry.path));
    if (isOutdated) plan.outdated.push(entry);
    if (why !== 'service') plan.unpulled.push(entry.path);
    plan.stayed.set(isOutdated ? entry.path : group, why);
  };

  for (const entry of changes) {
    const { path, sign, changed, kind } = entry;
    const top = nearest(written.toolchainFolders, parentOf(path));
    const own = top === undefined ? undefined : written.toolchainFolders.get(top);
    if (top && own?.stamps) {
      // A comparison gives no time for a folder.
      const isCommands = kind === 'folder' && isKnown ? written.preparedAt === undefined : changed >= commandAt;
      if (isKnown || changed >= startedAt) plan.installs.set(top, isCommands || plan.installs.get(top) === true);
      continue;
    }
    if (kind === 'folder') continue;
    if (sign === '-' && !present.has(path) && pulled.has(path)) plan.deleted.push(path);
    if (sign === '-' || !input.isWanted(path)) continue;
    // What `prepare` installed is the host's own, and no new version of a program here.
    if (own === OTHER_FOLDER && changed < commandAt) continue;
    const place = nearest(places, path) ?? path;
    const found = hasAncestorIn(goneLeaves, path) ? undefined : look(path);
    const here = found?.isDirectory() && input.goneFolders.has(path) ? undefined : found;
    // A file in a folder that was renamed keeps its ctime.
    const isEarlier = changed < startedAt && input.wasIgnored(path);
    const isReport = own?.reports?.includes(nameOf(path)) ?? false;
    if (top && !isReport) stay(entry, 'toolchain', path);
    else if (input.served?.has(path) || (written.hadService && isEarlier)) stay(entry, 'service', top ? path : place);
    // Before the first such pull, the mirror may have another worktree's outputs.
    else if (isEarlier && (input.isFreshOnly || !isKnown)) stay(entry, 'earlier', top ? path : place);
    else if (input.isForeign && OBJECT.test(path)) stay(entry, 'foreign', path);
    else if (here && !isReport && !mayReplace(input, entry, here, place)) stay(entry, 'local', path);
    else {
      const group = isReport ? path : place;
      if (!groups.get(group)?.push(entry)) groups.set(group, [entry]);
    }
  }

  const cut = written.cut.map((place): [Bytes, Listed[]] => [place, groups.get(place) ?? []]);
  for (const [place] of cut) groups.delete(place);
  for (const [place, entries] of [...cut, ...takeWhatFits(groups, plan.outputs)]) {
    plan.stayed.set(place, 'large');
    for (const entry of entries) stay(entry, 'large', place);
  }
  return plan;
}
