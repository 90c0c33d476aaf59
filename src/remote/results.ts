import type { Access } from '../host/access.js';
import type { Listed } from '../host/api/listing.js';
import type { Drift, Mirror } from '../host/api/mirror.js';
import { finishPull, type Survey, type SurveyRequest } from '../host/api/pull.js';
import { noteWritten, type Written } from '../host/api/written.js';
import { hostKey } from '../state/names.js';
import { RootRecords } from '../state/records.js';
import { earliestChange, owesPull } from '../state/runs.js';
import { tellGitWork } from '../sync/git/undone.js';
import { loadBaseline } from '../sync/pull/baseline.js';
import { type Changes, findChanges } from '../sync/pull/changes.js';
import { findOutputs, type Output, scopesOf } from '../sync/pull/outputs.js';
import { CHANGED_HERE, pull } from '../sync/pull/pull.js';
import { loadPulled } from '../sync/pull/pulled.js';
import { Receipts } from '../sync/pull/receipts.js';
import { confirmDeleted } from '../sync/pull/remove.js';
import { loadServed } from '../sync/pull/services.js';
import { tellUnsent, usualUnsent } from '../sync/pull/unsent.js';
import { loadManifest, type Manifest } from '../sync/push/manifest.js';
import { loadSynced } from '../sync/push/synced.js';
import { anchored, anywhere } from '../sync/tree/globs.js';
import { type Bytes, toText } from '../system/bytes.js';
import { isHostError, MirrorError, messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { listSome } from '../system/text.js';
import { Effects } from './effects.js';
import type { Brought, Wants } from './remote.js';

/** What is brought back from a held mirror, and by what rules. */
export interface Results extends Wants {
  mirror: Mirror;
  /** That of the run's own push, where this process has it at hand. */
  manifest?: Manifest;
  /** What came with the survey, for a run that `pullsWritten`. */
  written?: Written;
  /** For a pull that has read them already. */
  receipts?: Receipts;
  hasFailed?: boolean;
  /** An `exec` or `shell` worked beside the job. */
  hadExec?: boolean;
  signal?: AbortSignal;
}

export function wantsPull({ run }: Wants): boolean {
  return owesPull(run);
}

export function surveyRequest(
  { stateDir }: Access,
  { run }: Wants,
  receipts = new Receipts(stateDir, run.root),
): SurveyRequest {
  return { scopes: scopesOf(run.pull), likely: receipts.likely(run.pull) };
}

function list(paths: readonly Bytes[]): string {
  return listSome([...new Set(paths)].map(toText).sort());
}

/** What the user asked to pull by name is no surprise. */
function tellChanges(
  log: Log,
  changes: Changes,
  { run, hadExec, mirror }: Results,
  outputs: ReadonlyMap<Bytes, Output>,
): void {
  const isPulled = run.pullChanged;
  const news = (entries: Output[]): Bytes[] =>
    entries.map(({ path }) => path).filter((path) => isPulled || !outputs.has(path));
  const groups = { edited: news(changes.edited), added: news(changes.added), deleted: changes.deleted };
  const what = Object.entries(groups).flatMap(([verb, paths]) => (paths.length > 0 ? `${verb} ${list(paths)}` : []));
  const advice = isPulled ? '' : ' The next run undoes that; mirror pull --changed fetches the files, for a day after';
  const company = hadExec ? 'a mirror exec or shell' : mirror.services && 'a service';
  const who = company ? `the build, or ${company} beside it,` : 'the build';
  if (what.length > 0) log[hadExec ? 'warn' : 'note'](`${who} changed source files: ${what.join('; ')}.${advice}`);
  if (isPulled && changes.isPartial)
    log.warn('the build closed a folder to its owner, so changes in that are not pulled');
}

/** Leaves out the sources that a service beside the command is known to write. */
function withoutServed(log: Log, changes: Changes, { run }: Results, served: ReadonlySet<Bytes>): Changes {
  const left = [...changes.edited, ...changes.added].map(({ path }) => path).filter((path) => served.has(path));
  if (left.length > 0 && run.pullChanged)
    log.warn(`not pulled, since a service writes them: ${list(left)}. To fetch them, run: mirror pull --changed`);
  const own = (entries: Output[]): Output[] => entries.filter(({ path }) => !served.has(path));
  return { ...changes, edited: own(changes.edited), added: own(changes.added) };
}

/** Leaves out what a spare came with. A source is this root's own, though the push did not have to write it. */
function withoutInherited(
  log: Log,
  found: Listed[],
  { manifest, project }: Results,
  { inheritedAt }: Survey,
): Listed[] {
  if (inheritedAt === undefined || found.length === 0) return found;
  const sources = new Set(manifest?.paths);
  const isInherited = ({ path, changed }: Listed): boolean => changed < inheritedAt && !sources.has(path);
  const isExcluded = anywhere(project.pull_excludes);
  const left = found.filter((entry) => isInherited(entry) && !isExcluded(entry.path)).map(({ path }) => path);
  if (left.length > 0)
    log.warn(
      `not pulled, since only an earlier worktree wrote them: ${list(left)}. To build them anew: mirror run --clean -- COMMAND`,
    );
  return found.filter((entry) => !isInherited(entry));
}

async function chooseOutputs(log: Log, results: Results, survey: Survey): Promise<Output[]> {
  const { mirror, run, landing, hasFailed } = results;
  const found = await findOutputs(mirror.session, run.pull, survey.listing);
  // Anything older is left from an earlier build, and would pass for this one's result.
  if (hasFailed || landing?.isFreshOnly)
    return found.filter(({ changed }) => changed >= (survey.startedAt ?? Number.POSITIVE_INFINITY));
  for (const glob of run.pull) {
    const matches = anchored([glob]);
    if (!found.some(({ path }) => matches(path))) log.warn(`nothing in the mirror matches ${glob}`);
  }
  return withoutInherited(log, found, results, survey);
}

/** Unless they are to be pulled, they only make a note, which is not worth a failure. */
async function surveyChanges(log: Log, results: Results, survey: Survey): Promise<Changes | undefined> {
  const { mirror, run, manifest, snapshot } = results;
  try {
    return manifest && snapshot && (await findChanges(mirror, survey.drift, snapshot, manifest));
  } catch (error) {
    if (run.pullChanged || run.pullsWritten || isHostError(error)) throw error;
    log.warn(`cannot tell whether the build changed source files: ${messageOf(error)}`);
    return undefined;
  }
}

/** Adds what the root's records say of the push that the mirror holds now, and of syncs since the run's own. */
function withRecords(stateDir: string, results: Results, { epoch }: Drift): Results {
  const { run, mirror, landing } = results;
  const { host } = mirror.session;
  const synced = loadSynced(stateDir, run.root, host, run.id);
  const manifest =
    results.manifest?.epoch === epoch
      ? results.manifest
      : loadManifest(new RootRecords(stateDir, run.root).findManifest(host, epoch));
  // A later push has undone whatever the build changed, unless it was a sync beside the job.
  const hasBuildsChanges = run.epoch === undefined || epoch === run.epoch || epoch === synced?.epoch;
  const whyKeep = (path: Bytes): string | undefined =>
    synced?.paths.has(path) ? CHANGED_HERE : landing?.whyKeep?.(path);
  return {
    ...results,
    manifest,
    snapshot: hasBuildsChanges ? results.snapshot : undefined,
    landing: { ...landing, whyKeep },
  };
}

/** For a task that wrote nothing, and whose mirror is no longer there to look at. */
export function bringNothing({ stateDir, log }: Access, { run, snapshot }: Wants, pushed?: Manifest): Brought {
  if (snapshot) {
    const manifest = pushed ?? { ...snapshot.tree, kept: [] };
    const { files } = usualUnsent({ root: run.root, manifest, places: [], pulled: loadPulled(stateDir, run.root) });
    tellUnsent(log, files, snapshot.tree.exclude);
  }
  return { pulled: [] };
}

/** Names the source files that the build changed, pulls, and lets the mirror go. */
export async function bringResults({ stateDir, log }: Access, wanted: Results, survey: Survey): Promise<Brought> {
  const results = withRecords(stateDir, wanted, survey.drift);
  const { mirror, run, project, manifest, landing, signal } = results;
  const { session } = mirror;
  const warnOf = (troubles: readonly string[]): void => {
    for (const trouble of troubles) log.warn(`${mirror.session.host.name}: the deferred release failed: ${trouble}`);
  };
  warnOf(survey.troubles);
  tellGitWork(log, survey.drift.changes);
  const served = loadServed(stateDir, run.root, mirror);
  const surveyed = await surveyChanges(log, results, survey);
  const changes = surveyed && withoutServed(log, surveyed, results, served);
  const isExcluded = anywhere(project.pull_excludes);
  const startedAt = survey.startedAt ?? Number.POSITIVE_INFINITY;
  const { written, hasFailed } = results;
  const isFreshOnly = Boolean(hasFailed || landing?.isFreshOnly);
  const effects =
    changes && manifest && run.pullsWritten
      ? await Effects.find({
          stateDir,
          session,
          run,
          changes,
          manifest,
          written,
          served,
          startedAt,
          hasFailed,
          isFreshOnly,
          isExcluded,
        })
      : undefined;
  const sources = run.pullChanged ? changes : undefined;
  const chosen = [
    ...(await chooseOutputs(log, results, survey)),
    ...(effects?.plan.outputs ?? [...(sources?.edited ?? []), ...(sources?.added ?? [])]),
  ];
  const outputs = new Map(chosen.filter(({ path }) => !isExcluded(path)).map((output) => [output.path, output]));
  if (changes) tellChanges(log, changes, results, outputs);
  if (!wantsPull(results)) return { pulled: [] };
  const hasLanded = survey.drift.epoch === manifest?.epoch;
  const baseline = loadBaseline(stateDir, run.root, mirror.session.host, run.id);
  // No baseline has the ignored files that such a run may replace.
  const began = run.pullsWritten ? earliestChange({ began: 0, ...run }) : results.began;
  const evidence = {
    turn: run.turn ?? 0,
    pushed: manifest,
    hasLanded,
    baseline,
    began,
    startedAt,
    umask: survey.umask,
  };
  const { offers } = survey;
  const gone = [...(sources?.deleted ?? []), ...(effects?.plan.deleted ?? [])].filter((path) => !isExcluded(path));
  const goneFolders = [...(sources?.deletedFolders ?? []), ...(effects?.goneFolders ?? [])].filter(
    (path) => !isExcluded(path),
  );
  const removals = {
    ...(await confirmDeleted(session, run.root, gone, goneFolders)),
    outdated: effects?.plan.outdated ?? [],
  };
  const landed = await pull({
    mirror,
    outputs: [...outputs.values()],
    offers,
    receipts: (results.receipts ?? new Receipts(stateDir, run.root)).from({
      id: JSON.stringify([hostKey(session.host), mirror.path, effects && run.mappedFrom]),
      listedAt: results.isEarly ? undefined : survey.listedAt,
    }),
    listing: [...survey.listing, ...(written?.changes ?? [])],
    removals,
    edited: new Set(sources?.edited.map(({ path }) => path)),
    added: new Set(sources?.added.map(({ path }) => path)),
    admit: effects && ((path, staged) => effects.admit(path, staged)),
    root: run.root,
    stateDir,
    evidence,
    landing,
    log,
    signal,
  });
  if ((run.pullChanged || run.pullsWritten) && !changes)
    throw new MirrorError(
      "the changed files were not pulled: the mirror has had another push since, the record of the run's own is lost, or the host's disk is full. Fetch them by name with: mirror pull GLOB",
    );
  effects?.record(log);
  effects?.tellOrphans(log);
  if (effects) tellUnsent(log, effects.unsent.files, results.snapshot?.tree.exclude ?? project.exclude);
  effects?.tellOutdatedInstalls(log, landed);
  // The outputs are here, so a link that fails now costs only the mirror's early release.
  if (!survey.isFinished)
    warnOf(await finishPull(session, results.isEarly, effects?.hasNews ? noteWritten() : undefined).catch(() => []));
  return { pulled: landed.map(toText), stayed: effects?.stayed() };
}
