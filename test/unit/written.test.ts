import { pulledEntry } from '../../src/sync/pull/pulled.js';
import { MOST_WRITTEN_FILES, planWritten } from '../../src/sync/pull/written.js';
import { Rewriter } from '../../src/ui/job-output.js';
import { expect, test } from '../support/test.mjs';

const STARTED = 100;
const local = (mode) => ({
  mode,
  size: 1,
  ino: 1,
  mtimeMs: 1,
  ctimeMs: 1,
  isFile: () => true,
  isDirectory: () => false,
});
const [FILE, PROGRAM] = [local(0o100644), local(0o100755)];

function plan(paths, { place, here, wasPulled, state = 'known', entry, ...rest }) {
  const changes = paths.map((path) => ({
    path,
    kind: 'file',
    mode: 0o644,
    size: 1,
    changed: 101,
    sign: '+',
    ...entry,
  }));
  return planWritten({
    written: { places: [place ?? paths[0]], state, changes, toolchainFolders: new Map(), cut: [] },
    startedAt: STARTED,
    pulled: new Map(wasPulled ? [[paths[0], pulledEntry(wasPulled, 1)]] : []),
    isWanted: () => true,
    wasIgnored: () => true,
    goneFolders: new Set(),
    goneSources: [],
    look: () => here,
    ...rest,
  });
}

test.for([
  ['a new file', 'notes.txt', {}, 'comes'],
  ['one that the user has too', 'notes.txt', { here: FILE }, 'local'],
  ['one that a pull wrote', 'dev.sqlite', { here: FILE, wasPulled: FILE }, 'comes'],
  ['one that was edited after its pull', 'notes.txt', { here: FILE, wasPulled: { ...FILE, size: 2 } }, 'local'],
  ['one in an ignored output folder', 'web/dist/a.js', { here: FILE, place: 'web/dist/' }, 'comes'],
  ['an ignored file in a folder of sources called build', 'build/keys.txt', { here: FILE }, 'local'],
  ['settings in an output folder', 'dist/.env', { here: FILE, place: 'dist/' }, 'local'],
  ['a program', 'x', { here: PROGRAM, entry: { mode: 0o755 } }, 'comes'],
  ['a program where the user has a text', 'x', { here: FILE, entry: { mode: 0o755 } }, 'local'],
  ['an object of another system', 'x.o', { isForeign: true }, 'foreign'],
  ["a plain run's output", 'x', { entry: { changed: 99 } }, 'comes'],
  ['the same after a failure', 'x', { entry: { changed: 99 }, isFreshOnly: true }, 'earlier'],
  ['what may be from another worktree', 'x', { entry: { changed: 99 }, state: 'unknown' }, 'earlier'],
  ['a path out of the tree', '../x', {}, undefined],
])('decides on %s', ([, path, facts, fate]) => {
  const { outputs, stayed } = plan([path], facts);
  expect([...outputs.map(() => 'comes'), ...stayed.values()]).toEqual(fate ? [fate] : []);
});

test('takes no settings for an old program, though they may be run', () => {
  const outdated = (path) =>
    plan([path], { here: PROGRAM, entry: { mode: 0o755, changed: 99 }, isFreshOnly: true }).outdated;
  expect([outdated('x').length, outdated('.env').length]).toEqual([1, 0]);
});

test('deletes only what a pull wrote, and brings a folder whole or not at all', () => {
  const deleted = (wasPulled) => plan(['x'], { here: FILE, wasPulled, entry: { sign: '-' } }).deleted;
  expect([deleted(FILE), deleted(undefined)]).toEqual([['x'], []]);
  const many = Array.from({ length: MOST_WRITTEN_FILES + 1 }, (_, at) => `dist/${at}`);
  expect(plan(many, { place: 'dist/' })).toMatchObject({ outputs: [], stayed: new Map([['dist', 'large']]) });
});

test.for([
  ['a text with a letter that is cut in two', ['/there \xc3', '\xa9 /th', 'ere'], '/here \xc3\xa9 /here'],
  ['a stream with a NUL', ['/th', 'ere\0', '/there'], '/there\0/there'],
  ['bytes that are no UTF-8', ['\x1f\x8b/there'], '\x1f\x8b/there'],
])('maps paths only in text: %s', ([, pieces, whole]) => {
  const rewriter = new Rewriter('/there', '/here');
  const written = pieces.map((piece) => rewriter.push(Buffer.from(piece, 'latin1')));
  expect(Buffer.concat([...written, rewriter.flush()]).toString('latin1')).toBe(whole);
});
