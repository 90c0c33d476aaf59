import { extname } from 'node:path';
import { BUILD_FILES, LOCK_FILES } from '../../config/toolchains.js';
import { asBytes, type Bytes, foldersAbove, parentOf, toText, withoutSlash } from '../../system/bytes.js';
import type { Log } from '../../system/log.js';
import { PROJECT_FILE } from '../../system/paths.js';
import { listSome } from '../../system/text.js';
import type { Manifest } from '../push/manifest.js';
import { anywhere } from '../tree/globs.js';
import { hollowFolders, lookAt, pathsIn } from '../tree/look.js';
import { nameOf } from '../tree/portable.js';
import { folderPaths, joinPaths } from '../tree/tree.js';
import { within } from './absent.js';
import { type Pulled, pulledInTurn } from './pulled.js';
import { isProgramHere } from './written.js';

// Ignored things that a task or routed command would have found here. They may not be sent, so they are named.

/** Folders that later commands read or clean. Reports are neither. */
const PRODUCTS = ['build', 'dist', 'out', 'bin', 'obj', 'lib', 'gen', 'generated'];
/** What dotenv and its kin read. */
const SETTINGS = ['.env', '.env.local', '.env.test', '.env.development', '.env.production'];
const USUAL = new Set([...PRODUCTS, ...SETTINGS, ...LOCK_FILES]);
const KNOWN_NAME = new RegExp(`[/\0](${[...USUAL, ...BUILD_FILES].join('|').replaceAll('.', '\\.')})(?=\0)`, 'g');

export interface UnsentInput {
  root: string;
  manifest: Pick<Manifest, 'paths' | 'stats' | 'kept'>;
  /** The mirror's ignored places after the command. */
  places: readonly Bytes[];
  pulled: Pulled;
}

function contentOf(root: string, folder: Bytes): Bytes[] {
  try {
    return pathsIn(root, folder);
  } catch {
    return [];
  }
}

/** Every task waits for this, and one search of the joined paths is far quicker than a test of each. */
function withKnownNames(paths: readonly Bytes[]): Set<Bytes> {
  const text = `\0${joinPaths(paths)}\0`;
  return new Set(
    [...text.matchAll(KNOWN_NAME)].map(({ index, 0: found }) =>
      asBytes(text.slice(text.lastIndexOf('\0', index) + 1, index + found.length)),
    ),
  );
}

/** Settings, lock files and output folders, at the top and beside a file that builds something. */
export function usualUnsent({ root, manifest, places, pulled }: UnsentInput): Record<'files' | 'folders', Bytes[]> {
  const pushed = withKnownNames(manifest.paths);
  const tops = new Set([
    asBytes(''),
    ...[...pushed].filter((path) => BUILD_FILES.includes(nameOf(path))).map(parentOf),
  ]);
  const found = [...tops]
    .flatMap((top) => contentOf(root, top))
    .filter((path) => USUAL.has(nameOf(path)) && !pushed.has(path));
  const [wasThere, isThere] = [within(manifest.kept), within(places)];
  const abovePlaces = foldersAbove([...manifest.kept, ...places].map(withoutSlash));
  const isUnsent = (path: Bytes): boolean => {
    const here = lookAt(root, path);
    if (!here || here.isDirectory() !== PRODUCTS.includes(nameOf(path))) return false;
    if (here.isDirectory())
      return !wasThere(path) && !isThere(path) && !abovePlaces.has(path) && !hollowFolders(root, path);
    // Settings on the host were put there on purpose. A lock file there is its tool's own choice, unless this is a copy.
    return !wasThere(path) || (LOCK_FILES.includes(nameOf(path)) && pulledInTurn(pulled, path, here) === undefined);
  };
  const unsent = found.filter(isUnsent);
  const folders = unsent.filter((path) => PRODUCTS.includes(nameOf(path)));
  return { files: unsent.filter((path) => !folders.includes(path)), folders };
}

/** What editors, agents and people keep for themselves. */
const NO_INPUT = /(^|\/)\.|\.(md|txt|log)$/;

/**
 * Programs, and files of a type that the sources have too, that lie among those and that the mirror never had. One that
 * changed after `began` may only be too new for the push. This reads every folder.
 */
export function looseUnsent({ root, manifest, places, pulled }: UnsentInput, began: number): Bytes[] {
  const pushed = new Set(manifest.paths);
  const types = new Set(manifest.paths.map((path) => extname(path)).filter(Boolean));
  const isThere = within([...manifest.kept, ...places]);
  return folderPaths(manifest)
    .flatMap((folder) => contentOf(root, folder))
    .filter((path) => {
      if (pushed.has(path) || pulled.has(path) || NO_INPUT.test(path) || isThere(path)) return false;
      const here = lookAt(root, path);
      return here?.isFile() && here.ctimeMs < began && (isProgramHere(here) || types.has(extname(path)));
    });
}

/** Whoever has excluded such a file knows that it stays. */
export function tellUnsent(log: Log, files: readonly Bytes[], exclude: readonly string[]): void {
  const isExcluded = anywhere(exclude);
  const unsent = files.filter((path) => !isExcluded(path));
  if (unsent.length > 0)
    log.warn(
      `${listSome(unsent.map(toText))}: ignored, so not sent, and this command could not read that. In ${PROJECT_FILE}, include sends it, and exclude ends this warning`,
    );
}
