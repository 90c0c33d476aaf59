import fc from 'fast-check';
import { makePlan } from '../../src/sync/push/plan.js';
import { replan } from '../../src/sync/push/replan.js';
import { spaceNeeded } from '../../src/sync/push/room.js';
import { MirrorView } from '../../src/sync/push/view.js';
import { expect, test } from '../support/test.mjs';

// "d/" is a folder, "f" a file, and "f=text" a file with that content.
const parse = (word) => {
  const [name, text = ''] = word.split('=');
  const kind = name.endsWith('/') ? 'folder' : 'file';
  return { path: name.replace(/\/$/, ''), kind, mode: 0o755, size: text.length, text };
};
const words = (line = '') => line.split(' ').filter(Boolean).map(parse);

function entries(line) {
  const signature = ({ kind, size }) => (kind === 'folder' ? [0o40755, 0, 0, 0, 0] : [0o100755, size, 1, 1, 1]);
  return { paths: words(line).map(({ path }) => path), stats: Float64Array.from(words(line).flatMap(signature)) };
}

function inputOf({ here, there, isInGit = true }) {
  const reader = {
    list: async (folders) => words(there).filter(({ path }) => folders.includes(path.replace(/\/?[^/]*$/, ''))),
    read: async () => new Map(words(there).map(({ path, text }) => [path, Buffer.from(text)])),
  };
  const rules = { learn: async () => {}, mayStay: (name) => !isInGit || /\.o$|^target\/$/.test(name) };
  return {
    tree: { ...entries(here), root: '/nowhere', exclude: [], repos: isInGit ? [''] : [] },
    reader,
    rules,
    repos: [],
  };
}

const manifestOf = (line, rest) => ({ ...entries(line), kept: [], watched: [], leaving: [], repos: {}, ...rest });
const summary = ({ tree }, { send, remove, kept }) =>
  [send.map((index) => tree.paths[index]), remove, kept].map((paths) => paths.join(' '));

test.for([
  ['an empty mirror', { here: 'd/ d/a' }, ['d d/a', '', '']],
  ['files that may be equal', { here: 'd/ d/a', there: 'd/ d/a' }, ['d/a', '', '']],
  ['strays and outputs', { there: 'stray a.o target/ target/x' }, ['', 'stray', 'a.o target/']],
  ['a folder with an output in it', { there: 'obj/ obj/a.o obj/junk' }, ['', 'obj/junk', 'obj/a.o']],
  ['a folder of strays', { there: 'junk/ junk/a' }, ['', 'junk', '']],
  ['a change of kind', { here: 'a', there: 'a/ a/b.o' }, ['a', 'a', '']],
  [
    'a folder that ignores itself',
    { there: 'out/ out/.gitignore=* out/d/ out/d/x' },
    ['', '', 'out/.gitignore out/d/'],
  ],
  [
    'a rule with too many ** to be matched in time',
    { there: `out/ out/.gitignore=.gitignore\n${'**/'.repeat(7)}x out/x` },
    ['', 'out/x', 'out/.gitignore'],
  ],
  ['rules that do not stay', { there: 'gen/ gen/.gitignore=x gen/x' }, ['', 'gen', '']],
  ['rules for the whole mirror', { there: '.gitignore=* x' }, ['', '.gitignore x', '']],
  ['an ignored file that was once pushed', { there: 'a.o', pushed: 'a.o' }, ['', 'a.o', '']],
  ['a tree outside git', { there: 'old built', pushed: 'old', isInGit: false }, ['', 'old', 'built']],
  [
    "only the host's list of what was pushed",
    { there: 'old built', noted: ['old'], isInGit: false },
    ['', 'old', 'built'],
  ],
])('plans for %s, with no valid epoch', async ([, scene, expected]) => {
  const input = { ...inputOf(scene), manifest: scene.pushed && manifestOf(scene.pushed), noted: scene.noted };
  expect(summary(input, await makePlan({ ...input, view: new MirrorView(), isValid: false }))).toEqual(expected);
});

test.for([
  ['no change', 'a d/ d/b', '', ['', '', '']],
  ['an edit here', 'a=x d/ d/b', '', ['a', '', '']],
  ['a folder removed here', 'a', '', ['', 'd', '']],
  ['an edit there', 'a d/ d/b', '-a +a', ['a', '', '']],
  ['a deletion there', 'a d/ d/b', '-d/b', ['d/b', '', '']],
  ['new files there', 'a d/ d/b', '+x +x.o', ['', 'x', 'x.o']],
  ['a folder that became a file there', 'a d/ d/b', '-d/ +d', ['d d/b', 'd', '']],
])('plans from the differences after %s', async ([, here, drift, expected]) => {
  const input = inputOf({ here });
  const changes = words(drift).map((change) => ({ ...change, sign: change.path[0], path: change.path.slice(1) }));
  expect(summary(input, await replan(input, manifestOf('a d/ d/b'), changes))).toEqual(expected);
});

test('sends exactly the files that differ, however they lie among the others', async () => {
  const fates = fc.array(fc.constantFrom(...Array(12).fill('same'), 'edited', 'added', 'removed'), {
    maxLength: 200,
    size: 'max',
  });
  const check = async (all) => {
    const line = (...kinds) =>
      all
        .flatMap((fate, at) =>
          kinds.includes(fate) ? `f${at}${kinds.includes('added') && fate === 'edited' ? '=x' : ''}` : [],
        )
        .join(' ');
    const input = inputOf({ here: line('same', 'edited', 'added') });
    const plan = await replan(input, manifestOf(line('same', 'edited', 'removed')), []);
    expect(summary(input, plan)).toEqual([line('edited', 'added').replaceAll('=x', ''), line('removed'), '']);
  };
  await fc.assert(fc.asyncProperty(fates, check), { seed: 1, numRuns: 50 });
});

test.for([
  ['a new file', undefined, false, 4100],
  ['a file that is only compared', 4, false, 0],
  ['a file that is rewritten', 4, true, 4],
  ['a file that grows', 1, false, 4],
])('counts the space for %s', ([, size, isValid, bytes]) => {
  const replaces = new Map(size === undefined ? [] : [[0, { size }]]);
  expect(spaceNeeded(entries('a=four'), { send: [0], replaces }, isValid)).toBe(bytes);
});
