import { rmSync } from 'node:fs';
import { floor, plantProcess } from '../../support/plant.mjs';
import { expect, test, until, which } from '../../support/test.mjs';
import { addWorktree } from '../../support/toolchains.mjs';

const runs = (host, pid) =>
  /\) [^Z]/.test(host.sh('cat /proc/$1/stat /proc/.hidden/$1/stat 2>/dev/null || true', `${pid}`));
const pidOf = (host, name) => host.read(`${host.home}/${name}`);
const running = (host, names) => names.filter((name) => runs(host, pidOf(host, name)));
/** Leaves a Perl program running, which writes its pid to ~/NAME once `first` is done. */
const leave = (name, first, before = '') =>
  `${before} perl -MPOSIX -e '${first}; open F, ">$ENV{HOME}/${name}"; print F $$; close F; sleep 600 while 1' </dev/null >/dev/null 2>&1 &
   until [ -s ~/${name} ]; do sleep 0.02; done`;
const DEAF = '$SIG{TERM} = $SIG{INT} = "IGNORE"';
const DAEMON = 'setsid; chdir "/"';
const holdOpen = (path, mib) => `open BIG, ">", "${path}"; syswrite BIG, "x" x ${mib * 2 ** 20}`;
const programs = { perl: '/usr/bin/perl' };

test.for([
  ['a time-out', 'dash'],
  ['cancel', 'busybox'],
  ['Ctrl-C', 'mac'],
])(
  'has %s stop the descendants in the session or the mirror, and no other, under %s',
  async ([how, shell], { world }) => {
    const { host, client, root } = await world.simple({ shell, programs });
    await client.ok(root, leave('earlier', 'setsid'));
    const line = [
      leave('group', 'setpgid 0, 0; chdir "/"'),
      leave('orphan', 'fork and exit; setsid'),
      leave('bare', `setsid; ${how === 'cancel' ? DEAF : 1}`, 'env -i HOME="$HOME" PATH="$PATH"'),
      leave('daemon', DAEMON),
      'echo $MIRROR_JOB; sleep 600',
    ].join('\n');
    const run = client.start(['run', ...(how === 'a time-out' ? ['--timeout', '4'] : []), '--shell', line], {
      cwd: root,
    });
    const id = (await until(run.stdout)).trim();
    if (how === 'cancel') await client.mirror(['cancel', id]);
    if (how === 'Ctrl-C') run.child.kill('SIGINT');
    expect((await run.done).status).not.toBe(0);
    expect(running(host, ['earlier', 'group', 'orphan', 'bare', 'daemon'])).toEqual(['earlier', 'daemon']);
  },
);

test.for(['dash', 'busybox', 'mac'])(
  'stops what works in the TMPDIR, and leaves the TMPDIR to a daemon while it lives, under %s',
  async (shell, { world }) => {
    const { host, client, root } = await world.simple({ shell, programs, files: { '.mirror.yaml': 'spares: 1' } });
    const line = [leave('inside', 'setsid; chdir $ENV{TMPDIR}'), leave('daemon', DAEMON)].join('\n');
    const tmpdir = await client.ok(root, `${line}; head -c 1048576 /dev/zero >$TMPDIR/file; echo $TMPDIR`);
    await client.mirror(['release', root]);
    const pid = Number(pidOf(host, 'daemon'));
    expect((await client.json('sweep', '--force')).hosts[0].busy).toMatchObject([{ path: tmpdir, reason: 'daemon' }]);
    expect([running(host, ['inside', 'daemon']), host.list(tmpdir)]).toEqual([['daemon'], ['file']]);
    expect(await client.ok(addWorktree(client, root), 'ls $TMPDIR')).toBe('');
    const listed = await until(async () =>
      (await client.json('status')).hosts[0].daemons.find((one) => one.size_bytes),
    );
    expect(listed).toEqual({ pid, tmpdir, size_bytes: expect.toSatisfy((bytes) => bytes >= 2 ** 20) });
    expect((await client.mirror(['status'])).stdout).toMatch(new RegExp(`pid ${pid} +1\\.0 MiB`));
    host.sh('kill "$1"', `${pid}`);
    await until(() => !runs(host, pid));
    await client.mirror(['sweep', '--force']);
    expect(host.has(tmpdir)).toBe(false);
  },
);

test('keeps the socket of an ssh-agent, which hides its environment, and not that of a leftover', async ({
  world,
  need,
}) => {
  need(which('ssh-agent'), 'ssh-agent');
  const { host, client, root } = await world.simple();
  const other = client.project('other');
  const line = 'eval "$(ssh-agent -a $TMPDIR/agent.$$)" >/dev/null; echo $SSH_AGENT_PID $SSH_AUTH_SOCK';
  const [pid, socket] = (await client.ok(root, line)).split(' ');
  const listen = `use IO::Socket::UNIX; $s = IO::Socket::UNIX->new(Local => "$ENV{TMPDIR}/s", Listen => 1); ${DEAF}`;
  const tmpdir = await client.ok(other, `${leave('server', listen)}; echo $TMPDIR`);
  for (const path of [root, other]) await client.mirror(['release', path]);
  expect([runs(host, pid), host.has(socket), host.has(tmpdir)]).toEqual([true, true, false]);
  expect((await client.json('status')).hosts[0].daemons).toMatchObject([{ pid: Number(pid) }]);
});

test.for([
  ['leftovers in TMPDIR', (name) => leave(name, `setsid; chdir $ENV{TMPDIR}; ${DEAF}; ${holdOpen('big', 4)}`), []],
  ['daemons', (name) => leave(name, `${holdOpen('big', 4)}; ${DAEMON}`), ['a', 'b']],
])('goes on evicting when %s have files open', async ([, lineOf, spared], { world }) => {
  const { host, client } = await world.simple({ disks: [{ mib: 64 }], defaults: { ...floor(16), caches: 'tmp' } });
  for (const name of ['a', 'b']) await client.ok(client.project(name), lineOf(name));
  await client.ok(client.project('c'), 'head -c 12000000 /dev/zero >out');
  host.sh('head -c 43000000 /dev/zero >"$DISK/not-ours"');
  await client.mirror(['sweep', '--force']);
  expect([host.mirrors(), host.has(`${host.root}/.rb-no-gain`)]).toEqual([[], false]);
  expect(running(host, ['a', 'b'])).toEqual(spared);
});

test('has no run wait for a swept process that ignores TERM, and spares the next mirror of that name', async ({
  world,
}) => {
  const { host, client, root } = await world.simple({ defaults: { gc_sweep_interval_minutes: 0 } });
  const swept = client.project('swept');
  await client.ok(swept, leave('deaf', DEAF));
  const [name] = host.mirrors();
  rmSync(swept, { recursive: true });
  // Whoever waits for the process stays in its first nap until the gate opens.
  host.shim(
    'sleep',
    '[ "$1" != 0.1 ] || until [ -e ~/gate ] || ! ls -A "$HOME"/../disk/mirrors/.rb-trash | grep -q dying; do $REAL 0.1; done; exec $REAL "$@"',
  );
  await client.ok(root);
  expect([host.mirrors().includes(name), running(host, ['deaf'])]).toEqual([false, ['deaf']]);
  const next = plantProcess(
    host,
    `mkdir "$ROOT/${name}"; cd "$ROOT/${name}"; MIRROR_NAME=${name} exec perl -e "sleep 600"`,
  );
  await until(() => host.mirrors().includes(name));
  host.sh('touch gate');
  await until(() => host.list(`${host.root}/.rb-trash`).length === 0);
  expect([running(host, ['deaf']), runs(host, next.pid)]).toEqual([[], true]);
});

test("leaves none of a job's timers, even one that misses TERM", async ({ world }) => {
  const { client, root, host } = await world.simple({ defaults: { job_timeout_hours: 2 } });
  host.shim('sleep', 'trap "" TERM; exec $REAL "$@"');
  await client.ok(root, 'until ps -eo args= | grep -q "sleep 720[0]$"; do sleep 0.02; done');
  await expect.poll(() => host.sh('ps -eo args='), { timeout: 10_000 }).not.toContain('sleep 7200');
});
