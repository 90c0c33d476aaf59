import { execFileSync, spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { joinModules, withNeeds } from '../../src/host/scripts.js';
import { expect, test, writeFiles } from '../support/test.mjs';

const PATHS = ['a', 'ab', 'd', 'd/a', 'd/e', 'd/e/a', 'dd', 'dd/a', '*', 'gone\tx', '-v', '\u00e9:1'];
const HEADS = ['-rw-r--r-- 1 2 3.5', '-rw-r--r-- 1 2 4.5', 'drwxr-xr-x 7 1 1', 'drwxr-xr-x 7 2 2', '?--------- 0 0 0'];

const listing = (paths) =>
  fc.uniqueArray(fc.tuple(fc.constantFrom(...paths), fc.constantFrom(...HEADS)), {
    selector: ([path]) => path,
    size: 'medium',
  });
const journal = (paths) =>
  fc.array(fc.tuple(fc.constantFrom(...paths), fc.constantFrom('gone', ...HEADS)), { maxLength: 4 });
const text = (records) => records.map(([path, head]) => `${head}\t./${path}//\n`).join('');

/** An imprint is a listing and what a push added. The mirror has most of that listing still. */
function scenes(paths) {
  return fc.tuple(listing(paths), journal(paths), journal(paths)).map(([before, added, changes]) => {
    const now = [...new Map([...before, ...changes])].filter(([, head]) => head !== 'gone');
    return [text([...before, ...added]), text(now)];
  });
}

test.for([
  ['plain names', PATHS, true],
  ['a name with a newline', [...PATHS, 'd/x\ny', `n\n${HEADS[0]}\t./a`], false],
])(
  'finds the same drift by diff and grep as by awk alone, with %s',
  ([, paths, isAlwaysNarrowed], { sandbox, need }) => {
    need(
      spawnSync('timeout', ['1', 'diff', '-a', '/dev/null', '/dev/null']).status === 0,
      'timeout, and a diff with -a',
    );
    const pairs = fc.sample(scenes(paths), { seed: 1, numRuns: 100 }).filter(([old, now]) => old !== now);
    writeFiles(
      sandbox.folder,
      Object.fromEntries(
        pairs.flatMap(([old, now], at) => [
          [`${at}.old`, old],
          [`${at}.new`, now],
        ]),
      ),
    );
    const drifts = (tools) => {
      // A busy machine must not turn this into a comparison of awk with itself.
      const script = `${joinModules(withNeeds(['mirror/compare']))}
      RB_TOOLS=${tools} RB_META=$PWD
      timeout() { shift; "$@"; }
      for at in ${[...pairs.keys()].join(' ')}; do
        ${tools === 'gnu' && isAlwaysNarrowed ? '(set -f; narrow_listings $at.old $at.new >/dev/null) || echo "not narrowed"' : ''}
        print_drift $at.old $at.new || echo failed
        echo ===
      done`;
      const output = execFileSync('sh', [], {
        input: script,
        cwd: sandbox.folder,
        env: { ...process.env, LC_ALL: 'C' },
      });
      return output
        .toString()
        .split('===\n')
        .map((drift) => drift.split('//\n').sort());
    };
    const plain = drifts('bsd');
    expect(plain.filter((drift) => drift.length > 1).length).toBeGreaterThan(50);
    expect(drifts('gnu')).toEqual(plain);
  },
);
