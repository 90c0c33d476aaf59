import { join } from 'node:path';
import { loadEntries, saveEntries } from '../../src/sync/tree/entries-file.js';
import { STRIDE } from '../../src/sync/tree/tree.js';
import { expect, test } from '../support/test.mjs';

const LISTS = [[], ['a'], ['a', 'b'], ['a', 'c']];

test('gives back the paths that were saved, whichever were thought likely', ({ sandbox }) => {
  const file = join(sandbox.folder, 'entries');
  for (const paths of LISTS) {
    saveEntries(file, { paths, stats: new Float64Array(paths.length * STRIDE) });
    expect(LISTS.map((likely) => loadEntries(file, likely)?.paths)).toEqual(LISTS.map(() => paths));
  }
});
