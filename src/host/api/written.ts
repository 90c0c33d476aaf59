import {
  LITTER,
  OTHER_FOLDER,
  OWN_FOLDERS,
  OWN_MARKERS,
  type OwnFolder,
  PROJECT_SIGNS,
} from '../../config/toolchains.js';
import { asBytes, type Bytes, splitNul, withoutSlash } from '../../system/bytes.js';
import type { Reply } from '../frames.js';
import type { Session } from '../session.js';
import { type Listed, parseListing } from './listing.js';
import { inOrder, invoke, invokeEach, raw, relative, type Step, send } from './step.js';

/** What has happened in a mirror's ignored places since the last pull that looked at them. */
export interface Written {
  /** The places, as a manifest's `kept` names them. */
  places: readonly Bytes[];
  /** With `unknown` there was no such pull, and the changes are all that is there. */
  state: 'same' | 'known' | 'unknown';
  changes: Listed[];
  toolchainFolders: Map<Bytes, OwnFolder>;
  /** Places with too many folders to look through. */
  cut: Bytes[];
  /** The empty folders that the job got, and that are no longer there. */
  unmade: Bytes[];
  /** When this job's `prepare` ended, if it had one. */
  preparedAt?: number;
  /** A service has run since that pull. */
  hadService?: boolean;
}

const MODULE = 'mirror/written';
const MOST_FOLDERS = 2000;
/** An install often builds the project too, as npm does with a `prepare` script. Later builds must still come back. */
const OUTPUTS = 'dist build out lib gen generated';

const MARKED = new Map(
  [...OWN_FOLDERS, OTHER_FOLDER].flatMap((folder) => folder.markers.map((marker) => [marker, folder] as const)),
);
const KINDS = new Map([...MARKED, ['prepared', OTHER_FOLDER]]);

function anyName(names: readonly string[], ...more: string[]): string {
  return `( ${[...names.map((name) => `-name ${name}`), ...more].join(' -o ')} )`;
}

function findWords({ depth, skips = [], reports = [], stamps }: OwnFolder): string {
  const wanted = stamps ? anyName(stamps) : `-type f ${anyName(reports, '-perm -100')}`;
  return `-mindepth 1 -maxdepth ${depth} -type d ${anyName([...skips, ...LITTER])} -prune -o ${wanted}`;
}

export function writtenStep(places: readonly Bytes[]): Step {
  const kinds = [...KINDS].map(([marker, folder]) => `${marker} ${findWords(folder)}`);
  // The same order gives the same bytes, which the host compares at no cost.
  const sorted = [...places].sort();
  const folders = sorted.filter((name) => name.endsWith('/')).map(withoutSlash);
  return inOrder(
    invoke(
      MODULE,
      'begin_written',
      [...MARKED.keys()].join(' '),
      [...LITTER, '.git'].join(' '),
      kinds.join('\n'),
      OUTPUTS,
    ),
    invokeEach(MODULE, 'list_ignored_folders', [MOST_FOLDERS], folders.map(relative)),
    invokeEach(MODULE, 'list_ignored_files', [], sorted.filter((name) => !name.endsWith('/')).map(relative)),
    invoke(MODULE, 'send_written'),
  );
}

/** After a survey and a `writtenStep`, ends the pull if neither found any change since that push. */
export function finishIfUntouched(epoch: string): Step {
  return invoke(MODULE, 'finish_if_untouched', epoch);
}

/** Nothing if the reply has no whole answer. */
export function readWritten(reply: Reply, places: readonly Bytes[]): Written | undefined {
  const [state] = reply.last('written-state') ?? [];
  if (state !== 'same' && state !== 'known' && state !== 'unknown') return undefined;
  // Each body is a marker or nothing, and then a path that begins with a dot.
  const named = (kind: string): [string, Bytes][] =>
    reply.frames
      .filter((frame) => frame.kind === kind)
      .map(({ body }) => /^(.*?)\/?\.\/(.*)$/s.exec(body.toString('latin1')) ?? [])
      .map(([, marker = '', path = '']) => [marker, asBytes(path)]);
  return {
    places,
    state,
    changes: parseListing(reply.body('written')),
    toolchainFolders: new Map(named('toolchain').map(([marker, path]) => [path, KINDS.get(marker) ?? OTHER_FOLDER])),
    cut: named('cut').map(([, path]) => path),
    unmade: splitNul(reply.body('unmade')),
    hadService: reply.last('served') !== undefined,
    preparedAt: parseListing(reply.body('prepared-at'))[0]?.changed,
  };
}

export async function fetchWritten(session: Session, places: readonly Bytes[]): Promise<Written | undefined> {
  return readWritten(await send(session, writtenStep(places)), places);
}

/** The last listing has been dealt with, so the next is compared with it. */
export function noteWritten(): Step {
  return invoke(MODULE, 'note_written');
}

/** What is at each path now: `gone`, `folder`, `file` for anything else, or `unseen` in a closed folder. */
export async function findWhatIsAt(session: Session, paths: readonly Bytes[]): Promise<Map<Bytes, string>> {
  const { frames } = await send(session, invokeEach(MODULE, 'send_kinds', [], paths.map(relative)));
  return new Map(frames.map(({ kind }, at) => [paths[at] ?? '', kind]));
}

/** For ignored paths, after a push and before its command. */
export function removeOutputs(paths: readonly Bytes[]): Step {
  return invokeEach('mirror/outputs', 'remove_outputs', [], paths.map(relative));
}

/** Likewise, but a file stays if it has that SHA-256. */
export function removeUnlike(files: readonly { path: Bytes; digest: string | undefined }[]): Step {
  const words = files.map(({ path, digest = '' }) => raw(asBytes(`${digest}:./${path}`)));
  return invokeEach('mirror/outputs', 'remove_unlike', [], words);
}

/** Likewise, but only a folder with a toolchain's marker goes. */
export function removeToolchainFolders(folders: readonly Bytes[]): Step {
  return invokeEach(
    'mirror/outputs',
    'remove_marked',
    [OWN_MARKERS.join(' '), PROJECT_SIGNS.join(' ')],
    folders.map(relative),
  );
}

/** Likewise, but only a folder with no file in it goes. */
export function removeHollow(folders: readonly Bytes[]): Step {
  return invokeEach('mirror/outputs', 'remove_hollow', [], folders.map(relative));
}

/** The host's system and processor, as `uname` names them. */
export async function fetchPlatform(session: Session): Promise<string[]> {
  return (await send(session, invoke(MODULE, 'send_platform'))).last('platform') ?? [];
}
