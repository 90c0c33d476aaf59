import type { Bytes } from '../../system/bytes.js';
import type { Reply } from '../frames.js';
import type { Session } from '../session.js';
import { letGo, readTroubles } from './hold.js';
import { type Listed, parseListing } from './listing.js';
import { type Drift, readDrift } from './mirror.js';
import { inOrder, invoke, invokeEach, relative, type Step, send } from './step.js';

/** A part of a mirror: what lies at most so far below these paths. */
export interface Scope {
  bases: readonly Bytes[];
  depth: number;
}

/** What a pull will want to know. */
export interface SurveyRequest {
  scopes: readonly Scope[];
  /** Small files to send along, in case they are wanted. */
  likely: readonly Bytes[];
}

/** A mirror after a command. */
export interface Survey {
  drift: Drift;
  listing: Listed[];
  /** When the last job started, by the clock of the listing. */
  startedAt?: number;
  /** Likewise when the root took the mirror over, if it was a spare. */
  inheritedAt?: number;
  /** Likewise a moment before any file was read for this pull. */
  listedAt?: number;
  /** What the host added to the user's own, for the mirror's last command. */
  umask?: number;
  /** The likely files. Any may be cut short. */
  offers: Map<Bytes, Buffer>;
  troubles: string[];
  /** The host saw that there is nothing to pull, and has let the mirror go. */
  isFinished?: boolean;
}

export const MOST_OFFERED_BYTES = 128 * 1024;

function listing(scopes: readonly Scope[]): Step {
  return inOrder(
    scopes.map(({ bases, depth }) => invokeEach('mirror/pull', 'list_outputs', [depth], bases.map(relative))),
  );
}

function files(paths: readonly Bytes[], mostBytes: number): Step {
  return invokeEach('mirror/pull', 'send_files', [mostBytes], paths.map(relative));
}

function readFiles({ frames }: Reply, paths: readonly Bytes[]): Map<Bytes, Buffer> {
  const answers = frames.filter(({ kind }) => kind === 'file' || kind === 'no-file');
  return new Map(
    answers.flatMap(({ kind, body }, index) => (kind === 'file' ? [[paths[index] ?? '', body] as const] : [])),
  );
}

/** With nothing to pull, the mirror is let go at once. */
export function surveyStep(request: SurveyRequest | undefined): Step {
  const survey = invoke('mirror/drift', 'survey');
  if (!request) return inOrder(survey, letGo());
  return inOrder(
    survey,
    listing(request.scopes),
    invoke('mirror/pull', 'describe_last_job'),
    files(request.likely, MOST_OFFERED_BYTES),
  );
}

export function readSurvey(reply: Reply, request: SurveyRequest | undefined): Survey {
  const marks = parseListing(reply.body('marks'));
  const timeOf = (name: string): number | undefined => marks.find(({ path }) => path.endsWith(`/${name}`))?.changed;
  const [umask = '', own = ''] = reply.last('umask') ?? [];
  return {
    drift: readDrift(reply),
    listing: parseListing(reply.body('listing')),
    startedAt: timeOf('last-run'),
    inheritedAt: timeOf('inherited'),
    listedAt: timeOf('clock'),
    umask: /^[0-7]+$/.test(umask) ? Number.parseInt(umask, 8) & ~Number.parseInt(own, 8) : undefined,
    offers: readFiles(reply, request?.likely ?? []),
    troubles: readTroubles(reply),
    isFinished: reply.last('finished') !== undefined,
  };
}

export async function fetchSurvey(session: Session, request: SurveyRequest): Promise<Survey> {
  return readSurvey(await send(session, surveyStep(request)), request);
}

export async function listOutputs(session: Session, scopes: readonly Scope[]): Promise<Listed[]> {
  return parseListing((await send(session, listing(scopes))).body('listing'));
}

/** Seconds, by the clock of a listing. Nothing if the host cannot tell, as on a full disk. */
export async function readClock(session: Session): Promise<number | undefined> {
  return parseListing((await send(session, invoke('mirror/pull', 'send_clock'))).body('clock'))[0]?.changed;
}

/** The contents of those that are plain files, each cut off at that size. */
export async function fetchFiles(
  session: Session,
  paths: readonly Bytes[],
  mostBytes: number,
): Promise<Map<Bytes, Buffer>> {
  return readFiles(await send(session, files(paths, mostBytes)), paths);
}

/** Tells the host that the outputs have landed, and lets the mirror go. Returns the troubles of a deferred release. */
export async function finishPull(session: Session, isEarly = false, first?: Step): Promise<string[]> {
  return readTroubles(await send(session, inOrder(first, !isEarly && invoke('mirror/make', 'mark_pulled'), letGo())));
}
