import { asBytes, type Bytes, bytes, foldersAbove, hasAncestorIn, parentOf, withoutSlash } from '../../system/bytes.js';
import { anywhere } from '../tree/globs.js';
import type { IgnoreRules } from '../tree/ignore.js';
import { hasFolder } from '../tree/look.js';
import { indexPaths, isSameAt, kindAt, modeAt, type Tree } from '../tree/tree.js';
import type { Manifest } from './manifest.js';
import { MOST_RULE_BYTES, OutputRules } from './output-rules.js';
import type { MirrorReader, MirrorView, Remote } from './view.js';

/** What it takes to make a mirror equal to a tree. */
export interface Plan {
  /** Indexes into the tree. */
  send: number[];
  /** What the mirror has in place of each, where it has something of the same kind. */
  replaces: Map<number, Remote>;
  remove: Bytes[];
  /** Files that were never pushed and may not stay. Each is in `remove`, or under something that is. */
  strays: Map<Bytes, Remote>;
  /** Folders that were never pushed, and that the mirror did not have like this at the last push. */
  newFolders: Map<Bytes, Remote>;
  kept: Bytes[];
  watched: Bytes[];
  outputRules: OutputRules;
  /** Once pushed, and no longer in the tree. */
  leaving: Bytes[];
  /** A build closed a folder to us, so the plan cannot know what is in it. */
  isBlind: boolean;
}

export interface PlanInput {
  reader: MirrorReader;
  tree: Tree;
  view: MirrorView;
  rules: IgnoreRules;
  /** The last manifest, valid or not: it tells what was once pushed. */
  manifest: Manifest | undefined;
  /** Whether the mirror's epoch is that manifest's. If not, a push may have been cut short. */
  isValid: boolean;
  /** What the host says was pushed, for a manifest that is not valid. */
  noted?: Iterable<Bytes>;
  /** The repositories whose mirrors get a .git. */
  repos: readonly Bytes[];
}

type Fate = 'keep' | 'remove' | 'enter' | 'stray' | 'leave-to-git';

function nameOf(path: Bytes, { kind }: Remote): Bytes {
  return kind === 'folder' ? bytes`${path}/` : path;
}

/** rsync writes a file as .NAME.XXXXXX, closed to others, and leaves that behind when it is killed. */
function isRsyncDraft(path: Bytes, { kind, mode }: Remote, ...pushed: { has(path: Bytes): boolean }[]): boolean {
  const [, folder, name] = /^((?:.*\/)?)\.([^/]+)\.[A-Za-z0-9]{6,10}$/s.exec(path) ?? [];
  return kind === 'file' && (mode & 0o077) === 0 && pushed.some((paths) => paths.has(asBytes(`${folder}${name}`)));
}

/** Decides on something that the mirror has and the tree has not. */
function fateOf(
  { tree, rules, manifest, repos }: PlanInput,
  plan: Plan,
  path: Bytes,
  remote: Remote,
  wasPushed: boolean,
): Fate {
  const mayStay = (name: Bytes): boolean => rules.mayStay(name) || plan.outputRules.ignores(name);
  const isInGit = tree.repos.length > 0;
  if (path === '.git' || path.endsWith('/.git')) {
    if (repos.includes(parentOf(path))) return 'leave-to-git';
    return isInGit || manifest?.repos[parentOf(path)]?.digest ? 'remove' : 'keep';
  }
  if (remote.kind !== 'folder') return wasPushed ? 'remove' : mayStay(path) ? 'keep' : 'stray';
  if (wasPushed) return isInGit && !hasFolder(tree.root, path) ? 'remove' : 'enter';
  return mayStay(bytes`${path}/`) ? 'keep' : 'enter';
}

/** Takes up the .gitignore files among things that only the mirror has. */
async function learnOutputRules(input: PlanInput, plan: Plan, foreign: [Bytes, Remote][]): Promise<void> {
  const { tree, rules, reader, manifest } = input;
  const files = foreign.filter(
    ([path, { kind, size = 0 }]) => kind === 'file' && size <= MOST_RULE_BYTES && path.endsWith('/.gitignore'),
  );
  if (files.length === 0 || tree.repos.length === 0) return;
  const known = new OutputRules(manifest?.outputRules).texts;
  const unread = files.filter(([path, { size }]) => size !== undefined || !known.has(parentOf(path)));
  const texts = unread.length > 0 ? await reader.read(unread.map(([path]) => path)) : undefined;
  for (const [path] of files) {
    const text = texts?.get(path)?.toString('latin1') ?? known.get(parentOf(path)) ?? '';
    plan.outputRules.add(parentOf(path), text, rules.mayStay(path) || plan.outputRules.ignores(path));
  }
}

/** A folder that was not pushed stays for the sake of what is kept in it, or because it is here too. Returns the others. */
export function needlessFolders(
  { root, exclude }: Tree,
  { kept, watched }: Pick<Plan, 'kept' | 'watched'>,
): Set<Bytes> {
  const needed = foldersAbove(kept.map(withoutSlash));
  const isExcluded = anywhere(exclude);
  const isHere = (folder: Bytes): boolean => !isExcluded(folder) && hasFolder(root, folder);
  const needless = new Set<Bytes>();
  for (const folder of watched)
    if (needless.has(parentOf(folder)) || !(needed.has(folder) || isHere(folder))) needless.add(folder);
  return needless;
}

function dropNeedlessFolders(tree: Tree, plan: Plan): void {
  const removed = new Set([...plan.remove, ...needlessFolders(tree, plan)]);
  plan.watched = plan.watched.filter((folder) => !removed.has(folder));
  plan.remove = [...removed].filter((path) => !hasAncestorIn(removed, path));
}

/** Walks the mirror a level at a time, and never below a link, or a folder that is ignored or going. */
export async function makePlan(input: PlanInput): Promise<Plan> {
  const { reader, tree, view, rules, manifest } = input;
  const local = indexPaths(tree);
  const oncePushed = new Set([
    ...(manifest?.paths.filter((path) => !local.has(path)) ?? []),
    ...(input.isValid ? [] : [...(manifest?.leaving ?? []), ...(input.noted ?? [])].filter((path) => !local.has(path))),
  ]);
  const plan: Plan = {
    send: [],
    replaces: new Map(),
    remove: [],
    strays: new Map(),
    newFolders: new Map(),
    kept: [],
    watched: [],
    outputRules: new OutputRules(),
    leaving: [...oncePushed],
    isBlind: false,
  };
  const isCurrent = new Uint8Array(tree.paths.length);
  const foreign = (entries: [Bytes, Remote][]): [Bytes, Remote][] =>
    entries.filter(([path]) => !local.has(path) && !oncePushed.has(path) && !/(^|\/)\.git$/.test(path));
  const learn = (entries: [Bytes, Remote][]): Promise<void> =>
    rules.learn(foreign(entries).map(([path, remote]) => nameOf(path, remote)));

  await learn(view.allContent());
  for (let level: Bytes[] = ['']; level.length > 0; ) {
    await view.list(reader, level);
    const entries = level.flatMap((folder) => [...view.contentOf(folder)]);
    await learn(entries);
    await learnOutputRules(input, plan, foreign(entries));
    level = [];
    for (const [path, remote] of entries) {
      const index = local.get(path);
      let fate: Fate;
      if (index === undefined && !input.isValid && isRsyncDraft(path, remote, local, oncePushed)) fate = 'remove';
      else if (index === undefined) fate = fateOf(input, plan, path, remote, oncePushed.has(path));
      else if (kindAt(tree, index) !== remote.kind) fate = 'remove';
      else {
        const isUnchanged =
          remote.kind === 'folder'
            ? remote.mode === (modeAt(tree, index) & 0o777)
            : manifest !== undefined &&
              remote.pushedAt !== undefined &&
              isSameAt(tree, index, manifest, remote.pushedAt);
        if (isUnchanged) isCurrent[index] = 1;
        else plan.replaces.set(index, remote);
        if (remote.kind !== 'folder') continue;
        fate = 'enter';
      }
      if (fate === 'keep') plan.kept.push(nameOf(path, remote));
      if (fate === 'remove' || fate === 'stray') plan.remove.push(path);
      if (fate === 'stray') plan.strays.set(path, remote);
      const isNew = index === undefined && remote.kind === 'folder' && remote.size !== undefined;
      if (isNew && (fate === 'keep' || fate === 'enter')) plan.newFolders.set(path, remote);
      if (fate !== 'enter') continue;
      level.push(path);
      if (index === undefined) plan.watched.push(path);
      if ((remote.mode & 0o500) !== 0o500) plan.isBlind = true;
    }
  }
  dropNeedlessFolders(tree, plan);
  for (let index = 0; index < isCurrent.length; index++) if (!isCurrent[index]) plan.send.push(index);
  return plan;
}
