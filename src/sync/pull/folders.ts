import type { Written } from '../../host/api/written.js';
import { type Bytes, foldersAbove, withoutSlash } from '../../system/bytes.js';
import { passedOver, within } from './absent.js';
import type { Changes } from './changes.js';
import type { Output } from './outputs.js';

// A folder comes and goes with the files in it. These are for one that has none.

/** Those that a task or routed command made, and put nothing in. */
export function madeEmpty({ folders, added, edited }: Changes, written: Written, startedAt: number): Output[] {
  const { state, changes } = written;
  const present = changes.filter(({ sign }) => sign !== '-');
  // A mirror's first listing may have another worktree's folders.
  const inner = present.filter(
    ({ kind, changed }) => kind === 'folder' && (state !== 'unknown' || changed >= startedAt),
  );
  const filled = foldersAbove([...folders, ...added, ...edited, ...present].map(({ path }) => path));
  for (const folder of foldersAbove(written.places.map(withoutSlash))) filled.add(folder);
  const isPassedOver = passedOver(written);
  return [...folders, ...inner].filter(({ path }) => !filled.has(path) && !isPassedOver(path));
}

/** Those that seem to be gone. `kept` is what the mirror had before the command. */
export function vanished(kept: readonly Bytes[], { places, changes, unmade }: Written): Bytes[] {
  const isThere = within(places.filter((name) => name.endsWith('/')));
  return [
    ...unmade,
    ...kept
      .filter((name) => name.endsWith('/'))
      .map(withoutSlash)
      .filter((folder) => !isThere(folder)),
    ...changes.filter(({ sign, kind }) => sign === '-' && kind === 'folder').map(({ path }) => path),
  ];
}
