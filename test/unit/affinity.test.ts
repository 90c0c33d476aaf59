import { welcome } from '../../src/run/affinity.js';
import { expect, test } from '../support/test.mjs';

const here = { id: 'latest', host: 'a', isHere: true, turn: 5 };
const elsewhere = { ...here, host: 'b', isHere: false };
const older = { id: 'older', turn: 2 };

test.for([
  ['a new root', {}, [false, true, undefined]],
  ['its own outputs', { latest: here, found: { id: 'latest' } }, [false, false, undefined]],
  ['a renamed host', { latest: elsewhere, found: { id: 'latest' } }, [false, false, undefined]],
  ['the outputs of a later --all', { latest: elsewhere, found: { id: 'all', turn: 6 } }, [false, false, undefined]],
  ['a released root', { latest: here, removal: 'released' }, [false, true, undefined]],
  ['an eviction', { latest: here, removal: 'floor' }, [false, false, /was evicted/]],
  ['a mirror that vanished', { latest: here }, [false, false, /is gone/]],
  [
    'a move to an older mirror',
    { latest: elsewhere, found: older, cause: 'down' },
    [true, false, /from b to a.*: down/],
  ],
  ['a move to a new one', { latest: elsewhere }, [false, false, /no longer among/]],
  ['a move to another folder', { latest: { ...elsewhere, host: 'a' } }, [false, false, /^the inventory now gives a /]],
  ['a chosen host', { latest: elsewhere, found: older, acceptsOlder: true }, [false, false, /run older, and older/]],
  ['a chosen host with no mirror', { latest: elsewhere, acceptsOlder: true }, [false, false, /no outputs/]],
])('welcomes a run after %s', ([, arrival, [clears, mayInherit, note]]) => {
  expect(welcome({ host: 'a', acceptsOlder: false, ...arrival })).toEqual({
    clears,
    mayInherit,
    note: note && expect.stringMatching(note),
  });
});
