import { existsSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasFired, once, withLocalShim } from '../../support/faults.mjs';
import { gated, openGate } from '../../support/plant.mjs';
import { expect, test, until } from '../../support/test.mjs';
import { readTree } from '../../support/trees.mjs';

/** More files than the session's own channel takes, all with one size and one mtime. */
const build = (word) => `mkdir -p out; for n in $(seq 40); do echo ${word} >out/$n; done; touch -t 202001010000 out/*`;

async function cast(world, hostCount) {
  const hosts = [];
  while (hosts.length < hostCount) hosts.push(await world.host());
  const client = world.client(hosts);
  const root = client.project('app', { '.gitignore': 'out' });
  return { hosts, client, root, read: (name) => readFileSync(join(root, 'out', name), 'utf8').trim() };
}

test('a second pull fetches only what has changed on either side', async ({ world }) => {
  const { client, root, read } = await cast(world, 1);
  await client.ok(root, build('one'));
  const first = await client.mirror(['pull', 'out'], { cwd: root });
  const noRsync = client.project('tools', { rsync: '#!/bin/sh\nexit 1\n' }, { git: false });
  await client.spawn('chmod', ['+x', join(noRsync, 'rsync')]).done;
  const pull = () => client.mirror(['pull', 'out'], { cwd: root, env: { PATH: `${noRsync}:${client.env.PATH}` } });
  expect(await pull()).toMatchObject({ status: 0, stdout: first.stdout });

  const { atime, mtime } = statSync(join(root, 'out/2'));
  writeFileSync(join(root, 'out/2'), 'own\n');
  utimesSync(join(root, 'out/2'), atime, mtime);
  rmSync(join(root, 'out/3'));
  await client.ok(root, 'echo two >out/1; touch -r out/4 out/1');
  expect((await pull()).status).toBe(0);
  // The mirror's 2 is older than the one here, and so lands beside it.
  expect(['1', '2', '2.from-host1', '3', '4'].map(read)).toEqual(['two', 'own', 'one', 'one', 'one']);
});

test('a pull takes the files of a new mirror, a spare and another host for new ones', async ({ world }) => {
  const { hosts, client, root, read } = await cast(world, 2);
  const runOn = async (host, word, cwd = root) => {
    await client.ok(cwd, build(word), '--host', host.name, '--pull', 'out');
    return read('7');
  };
  const seen = [await runOn(hosts[0], 'one'), await runOn(hosts[1], 'two')];
  await client.mirror(['release'], { cwd: root });
  seen.push(await runOn(hosts[1], 'new'));
  const sibling = join(client.home, 'sibling');
  client.git(root, 'worktree', 'add', sibling);
  await client.mirror(['release'], { cwd: root });
  await runOn(hosts[1], 'sib', sibling);
  await client.mirror(['release'], { cwd: sibling });
  seen.push(await runOn(hosts[1], 'own'));
  expect(seen).toEqual(['one', 'two', 'new', 'own']);
});

test.for(['dash', 'busybox', 'mac'])(
  'brings many small files whole, though two change as they are read, under %s',
  async (shell, { world }) => {
    const { client, root, host } = await world.simple({ files: { '.gitignore': 'out' }, shell });
    const mirror = await client.ok(
      root,
      `mkdir -p out/a out/b; for n in $(seq 250); do echo $n >out/a/$n; echo $n >out/b/$n; done; seq 30000 >out/large
    : >out/empty; printf '\\0' >'out/-n *'; chmod +x out/a/7; ln -s a out/link; pwd`,
    );
    // Their sizes add up as before.
    const change = `(set -- $(printf '%s\\n' "$@" | grep '/1..$'); echo 12345 >$1; echo 1 >$2)`;
    host.shim('cat', once('*./out/*', change));
    const env = withLocalShim(client, 'rsync', 'tee ~/asked | $REAL "$@"');
    expect((await client.mirror(['pull', 'out'], { cwd: root, env })).status).toBe(0);
    expect(readTree(join(root, 'out'))).toEqual(readTree(host.seen(`${mirror}/out`)));
    // Only the group with those two, the large file and the link.
    expect(readFileSync(join(client.home, 'asked'), 'utf8').match(/\0/g)).toHaveLength(402);
  },
);

test('brings many small files whole after a lost link, an interrupt, and one that grows without end', async ({
  world,
}) => {
  const { client, root, host } = await world.simple({ files: { '.gitignore': 'out' }, relay: {} });
  const out = join(root, 'out');
  const line = 'mkdir out; for n in $(seq 450); do echo $n >out/$n; done';
  /** The first group arrives, and this happens within the second. */
  async function reach(action, ...args) {
    rmSync(out, { recursive: true, force: true });
    host.sh('rm -f fired gate');
    host.shim('cat', `[ $# = 50 ] || exec $REAL "$@"; ${once('./out/*', `$REAL "$1"; ${action}`)}`);
    const run = client.start(args, { cwd: root });
    await until(() => hasFired(host));
    return run;
  }
  async function expectWhole(run) {
    expect(await run.done).toMatchObject({ status: 0 });
    expect(readTree(out)).toEqual(readTree(host.seen(`${host.root}/${host.mirrors()[0]}/out`)));
  }
  const wait = `{ ${gated(host)}; } >&2`;

  const cut = await reach(wait, 'run', '--pull', 'out', '--shell', line);
  host.relay.cut();
  openGate(host);
  await expectWhole(cut);

  const interrupted = await reach(wait, 'run', '--pull', 'out', '--', 'true');
  interrupted.child.kill('SIGINT');
  expect([(await interrupted.done).status, existsSync(out)]).toEqual([130, false]);
  openGate(host);

  await expectWhole(await reach('while printf %0999d 0; do sleep 0.05; done', 'pull', 'out'));
});

test('takes no more of a small file over the session than was listed, and brings it whole if it has grown', async ({
  world,
}) => {
  const { client, root, host } = await world.simple({ files: { '.gitignore': 'log' } });
  await client.ok(root, 'echo short >log');
  for (const reader of ['cat', 'head'])
    host.shim(reader, `case "$*" in *./log) seq 99999 >log; $REAL "$@" | tee ~/sent ;; *) exec $REAL "$@" ;; esac`);
  expect((await client.mirror(['pull', 'log'], { cwd: root })).status).toBe(0);
  expect(Number(host.sh('wc -c <sent'))).toBeLessThan(100);
  expect(readFileSync(join(root, 'log'), 'utf8')).toMatch(/\n99999\n$/);
});
