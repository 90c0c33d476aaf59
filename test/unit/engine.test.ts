import { statSync } from 'node:fs';
import { LostJob } from '../../src/remote/remote.js';
import { runBatch, statusOfParts } from '../../src/run/batch.js';
import { mustGiveWay } from '../../src/run/holder.js';
import { leaveJob } from '../../src/run/rejoin.js';
import { Root } from '../../src/run/root.js';
import { run } from '../../src/run/run.js';
import { loadRun } from '../../src/state/runs.js';
import { writeFiles } from '../support/client.mjs';
import { fakeFleet } from '../support/fake-remote.mjs';
import { describe, expect, test, until } from '../support/test.mjs';

const IO = { sink: { write() {} } };
const never = () => new Promise(() => {});

function scene(sandbox) {
  const fleet = fakeFleet(sandbox.folder, 'a', 'b');
  const [a, b] = fleet.hosts;
  return { ...fleet, a, b, go: (choices, io) => run(fleet.root, fleet.spec(choices), { ...IO, ...io }) };
}

/** The root's latest run was on a. */
async function warmScene(sandbox) {
  const warm = scene(sandbox);
  await warm.go({ hosts: ['a'] });
  warm.a.steps = [];
  warm.a.jobs.clear();
  return warm;
}

/** Until then, a second write to a file could hide behind the time of the first, and no job is rejoined. */
async function settledScene(sandbox) {
  const settled = scene(sandbox);
  await until(() => Date.now() - statSync(`${settled.root.path}/a`).ctimeMs > 30);
  return settled;
}

describe('a first run', () => {
  test.for([
    ['the first of two equals', () => {}, 'a'],
    ['the less busy', ({ a }) => Object.assign(a, { busy: 1 }), 'b'],
    ['one with a mirror, though busier', ({ b }) => Object.assign(b, { busy: 1, mirror: {} }), 'b'],
    ['one with a slot, though the other has a mirror', ({ a }) => Object.assign(a, { busy: 2, mirror: {} }), 'b'],
    ['one that answers', ({ a }) => a.fails('probe', 'link'), 'b'],
    ['one that has the programs', ({ a }) => a.fails('hold', 'lacking'), 'b'],
    ['one that keeps its floor', ({ a }) => Object.assign(a, { isExhausted: true }), 'b'],
    [
      'any, if none keeps its floor',
      ({ hosts }) => hosts.map((host) => Object.assign(host, { isExhausted: true })),
      'a',
    ],
  ])('takes %s', async ([, arrange, host], { sandbox }) => {
    const first = scene(sandbox);
    arrange(first);
    expect([(await first.go()).host, first.jobs().length]).toEqual([host, 1]);
  });

  test('takes the first slot that comes free, and gives up at its time limit', async ({ sandbox }) => {
    const { a, b, go, jobs } = scene(sandbox);
    a.busy = b.busy = 2;
    await expect(go({ queueTimeoutSeconds: 0.02 })).rejects.toThrow(/timed out .* slot on a .*, or a slot on b/);
    b.steps = [];
    const running = go();
    await until(() => b.steps.includes('wait'));
    b.busy = 0;
    expect([(await running).host, jobs().length]).toEqual(['b', 1]);
  });
});

describe('a later run', () => {
  test.for([
    ['a run', {}],
    ['one that can be rejoined', { rejoins: true }],
  ])('is one conditional request, as %s', async ([, choices], { sandbox }) => {
    const { a, b, go } = await warmScene(sandbox);
    await go(choices);
    expect([a.steps, b.steps]).toEqual([['expect', 'push', 'start'], []]);
  });

  test('pushes again if the mirror is not as expected', async ({ sandbox }) => {
    const { a, go } = await warmScene(sandbox);
    a.mirror.epoch = 'other';
    await go();
    expect([a.steps, a.jobs.size]).toEqual([['expect', 'push', 'start', 'push', 'start'], 1]);
  });

  test.for([
    ['a slot', { busy: 2 }, { busy: 0 }],
    ['the mirror', { holder: 'side-1' }, { holder: undefined }],
  ])('neither waits nor stops anyone for %s that came free while it planned', async ([, taken, free], { sandbox }) => {
    const { a, go } = await warmScene(sandbox);
    Object.assign(a, taken);
    a.fault = (step) => void (step === 'push' && a.steps.length === 2 && Object.assign(a, free));
    await go({ queueTimeoutSeconds: 0, replaces: true });
    expect(a.steps).toEqual(['expect', 'push', 'start', 'hold', 'push', 'start']);
  });

  test.for([
    ['strict', 'a'],
    ['prefer', 'b'],
  ])('with affinity %s and its host full, ends on %s', async ([affinity, host], { sandbox }) => {
    const { a, b, go } = await warmScene(sandbox);
    a.busy = 2;
    const running = go({ affinity });
    await until(() => a.steps.includes('wait') || b.jobs.size > 0);
    a.busy = 0;
    expect((await running).host).toBe(host);
  });

  test.for([
    ['push', ['partial'], 'a', 0],
    ['push', ['partial', 'partial'], 'a', 1],
    ['push', ['stuck'], 'a', 1],
    ['push', ['partial', 'partial', 'partial'], 'b', 1],
    ['push', ['link'], 'b', 0],
    ['start', ['drifted'], 'a', 0],
    ['start', ['disturbed'], 'a', 0],
    ['start', ['no-slot'], 'a', 0],
    ['start', ['unstarted', 'unstarted'], 'a', 0],
    ['start', ['unstarted', 'unstarted', 'unstarted'], 'b', 0],
  ])('whose %s fails with %s runs once, on %s', async ([step, codes, host, clears], { sandbox }) => {
    const { a, go, jobs } = await warmScene(sandbox);
    a.fails(step, ...codes);
    const result = await go();
    expect([result.host, jobs().length, a.steps.filter((name) => name === 'clear').length]).toEqual([host, 1, clears]);
  });

  test('is tried nowhere else once it may have started', async ({ sandbox }) => {
    const { a, b, go } = await warmScene(sandbox);
    a.fails('start', 'lost');
    await expect(go()).rejects.toThrow(LostJob);
    expect([a.jobs.size, b.steps]).toEqual([1, []]);
  });

  test('says so when it has to move, and clears what older runs left there', async ({ sandbox }) => {
    const { a, b, go, said } = await warmScene(sandbox);
    b.mirror = { lastRun: 'older' };
    a.fails('push', 'link');
    await go();
    expect([b.steps, said.at(-1)]).toEqual([['hold', 'clear', 'push', 'start'], expect.stringMatching(/from a to b/)]);
  });

  test.for([
    [0, 125],
    [3, 3],
  ])('that lost some stdout turns status %i into %i', async ([status, exitCode], { sandbox }) => {
    const { a, go } = await warmScene(sandbox);
    a.statusOf = (job) => Object.assign(job, { hasGap: true }) && status;
    expect((await go()).exitCode).toBe(exitCode);
  });
});

describe('a command that is given again', () => {
  test.for([
    ['is the same', () => {}, true],
    ['has other words', () => ({ command: ['make', 'test'] }), false],
    ['has other variables', () => ({ env: { A: '1' } }), false],
    ['is for another host', () => ({ hosts: ['b'] }), false],
    ['has --replace', () => ({ replaces: true }), false],
    ['follows an edit', ({ root }) => writeFiles(root.path, { b: '' }), false],
    ['finds the job disturbed', ({ jobs }) => void Object.assign(jobs()[0], { isDisturbed: true }), false],
  ])('and %s', async ([, change, rejoins], { sandbox }) => {
    const again = await settledScene(sandbox);
    const { a, go, jobs } = again;
    a.statusOf = (job) =>
      job === jobs()[0] ? until(() => a.steps.includes('find') || !job.isRunning).then(() => 7) : 0;
    a.fails('follow', 'lost');
    await expect(go({ rejoins: true })).rejects.toThrow(LostJob);
    const { exitCode } = await go({ rejoins: true, ...change(again) });
    expect([exitCode, jobs().map(({ status }) => status)]).toEqual(rejoins ? [7, [7]] : [0, [143, 0]]);
  });

  test.for([
    ['broke as a retry took the job up', (a) => a.fails('find', 'link')],
    ['was back for a while', (a) => a.fails('follow', 'lost')],
  ])('starts no twin for 15 minutes after a link that %s', async ([, arrange], { sandbox }) => {
    const { root, a, b, go } = await settledScene(sandbox);
    const retry = (down) => {
      if (down) for (const step of ['reclaim', 'end', 'hold']) a.fails(step, 'link');
      return go({ rejoins: true }).finally(() => Object.assign(a, { fault() {} }));
    };
    const pass = (minutes, now = root.access.now()) =>
      Object.assign(root.access, { now: () => now + minutes * 60_000 });
    a.statusOf = never;
    a.fails('follow', 'lost');
    await expect(retry()).rejects.toThrow(LostJob);
    await expect(retry('down')).rejects.toThrow(/until 15 minutes/);
    pass(20);
    arrange(a);
    await expect(retry()).rejects.toMatchObject({ code: 'link' });
    await expect(retry('down')).rejects.toThrow(/until 15 minutes/);
    pass(16);
    expect([(await retry('down')).host, b.jobs.size]).toEqual(['b', 1]);
  });

  test('joins no job that its last client has begun to stop', async ({ sandbox }) => {
    const { root, spec, a, go, jobs } = await settledScene(sandbox);
    a.statusOf = (job) => (job === jobs()[0] ? never() : 0);
    const stop = new AbortController();
    const first = go({ hosts: ['a'], rejoins: true }, { interrupt: stop.signal });
    await until(() => a.jobs.size === 1);
    expect(leaveJob(root, false)).toBeUndefined();
    // The request to stop reaches the host only after the retry's question.
    a.fault = (step) => void ((step === 'find' || step === 'hold') && stop.abort('INT'));
    const other = new Root(root.access, root.path, root.inventory, () => a);
    const second = run(other, spec({ hosts: ['a'], rejoins: true }), IO);
    expect([(await first).exitCode, (await second).exitCode]).toEqual([143, 0]);
  });
});

describe('a batch', () => {
  const BATCH_IO = { sinkOf: () => IO.sink, logOf: (_, log) => log };

  test('gives a slow host one shard, and the fast one the rest', async ({ sandbox }) => {
    const { root, spec, a, b } = scene(sandbox);
    a.statusOf = () => until(() => b.jobs.size === 4).then(() => 0);
    const { status } = await runBatch(root, spec(), { shards: 5 }, BATCH_IO);
    expect([status, a.jobs.size, b.jobs.size]).toEqual([0, 1, 4]);
  });

  test('with --fail-fast has the status of the shard that failed', async ({ sandbox }) => {
    const { root, spec, a, b } = scene(sandbox);
    a.statusOf = never;
    b.statusOf = () => until(() => a.jobs.size === 1).then(() => 7);
    const { status, parts } = await runBatch(root, spec(), { shards: 3, failsFast: true }, BATCH_IO);
    expect([status, parts.map(({ rc }) => rc).sort()]).toEqual([7, [143, 7, undefined]]);
  });

  test('does not pass with a part whose tree a sync changed', async ({ sandbox }) => {
    const { root, spec, b } = scene(sandbox);
    b.statusOf = (job) => Object.assign(job, { wasSynced: true }) && 0;
    expect((await runBatch(root, spec(), {}, BATCH_IO)).status).toBe(125);
    expect(loadRun(root.access.stateDir, root.records.latestBatch().id).rc).toBe(125);
  });

  test.for([
    [[{ rc: 0 }, { rc: 0 }], 0],
    [[{ rc: 0 }, { rc: 2 }, { rc: 3 }], 2],
    [[{ rc: 143, wasStopped: true }, { rc: 2 }], 2],
    [[{ rc: 0, wasStopped: true }, { rc: 0 }], 125],
    [[{ rc: 0 }, {}], 125],
    [[{}, { rc: 1 }], 1],
  ])('with the parts %j has status %i', ([parts, status]) => {
    expect(statusOfParts(parts)).toBe(status);
  });
});

test.for([
  ['a live run', 'r1', {}, false],
  ['a live run, with --replace', 'r1', { replaces: true }, false],
  ['a suspended run', 'r1', { isSilent: true }, false],
  ['a suspended run, with --replace', 'r1', { isSilent: true, replaces: true }, true],
  ['a run whose client died', 'r1', { isDead: true }, true],
  ['a live sync', 'side-1', {}, false],
  ['a live sync, with --replace', 'side-1', { replaces: true }, true],
  ['a suspended sync', 'side-1', { isSilent: true }, true],
])('decides whether %s gives way', ([, by, { isSilent = false, isDead = false, replaces = false }, givesWay]) => {
  expect(mustGiveWay({ by, isSilent }, isDead, replaces)).toBe(givesWay);
});
