import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gated, openGate } from '../../support/plant.mjs';
import { expect, MIRROR, test, until } from '../../support/test.mjs';

const survivors = (host) => host.sh('ps -eo stat=,args= | grep -c "^[^Z][^ ]* *sleep 61[0-9]" || true');

test.for([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('%s stops a build with all its children, and frees the slot', async ([signal, status], { world }) => {
  const { client, root, host } = await world.simple({ defaults: { slots: 1 } });
  const run = client.start(['run', '--shell', 'sleep 611 & (sleep 612; true) & echo up; sleep 613'], { cwd: root });
  await until(() => survivors(host) === '3');
  run.child.kill(signal);
  expect((await run.done).status).toBe(status);
  expect(survivors(host)).toBe('0');
  expect((await client.run(client.project('other'), 'true', '--queue-timeout', '0')).status).toBe(0);
});

test('kills what ignores the signal, after a grace', async ({ world }) => {
  const { client, root, host } = await world.simple();
  const id = await client.ok(root, 'trap "" TERM; sleep 611', '--detach');
  await until(() => survivors(host) === '1');
  expect((await client.mirror(['cancel', id])).stdout).toContain('cancelled');
  expect([survivors(host), (await client.json('jobs')).jobs[0].rc]).toEqual(['0', 137]);
  expect((await client.mirror(['cancel', id])).stdout).toContain('was not running');
});

test('times out with 124, by --timeout and by the host with no client', async ({ world }) => {
  const { client, root, host } = await world.simple({ defaults: { job_timeout_hours: 0.0004 } });
  expect(await client.run(root, 'sleep 611 & sleep 612', '--timeout', '0.3')).toMatchObject({
    status: 124,
    stderr: expect.stringContaining('timed out'),
  });
  const id = await client.ok(root, 'sleep 613', '--detach');
  await until(() => host.has(`${host.state}/jobs/${id}/rc`));
  expect([(await client.mirror(['attach', id])).status, survivors(host)]).toEqual([124, '0']);
});

test('detaches, lists, shows logs, and on attach returns the status and pulls', async ({ world }) => {
  const hosts = await Promise.all([world.host(), world.host()]);
  const [client, colleague] = [world.client(hosts), world.client(hosts)];
  const root = client.project();
  const id = await client.ok(
    root,
    `echo err >&2; ${gated(hosts[1])}; echo made | tee out; exit 3`,
    '--detach',
    '--pull',
    'out',
    '--host',
    hosts[1].name,
  );
  expect((await client.json('jobs')).jobs).toMatchObject([
    { id, host: hosts[1].name, root, state: 'running', rc: null },
  ]);
  await until(async () => (await client.mirror(['logs', id])).stdout === 'waiting\n');
  const following = colleague.start(['logs', '-f', id]);
  await until(() => following.stdout());
  openGate(hosts[1]);
  expect(await following.done).toMatchObject({ status: 0, stdout: 'waiting\nmade\n', stderr: 'err\n' });
  expect(await client.mirror(['attach', id])).toMatchObject({ status: 3, stdout: 'waiting\nmade\n', stderr: 'err\n' });
  expect(readFileSync(join(root, 'out'), 'utf8')).toBe('made\n');
  expect((await client.mirror(['jobs'])).stdout).toMatch(new RegExp(`${id} +${hosts[1].name} +done +3 `));
  expect(await client.mirror(['logs', 'nope'])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('no host has a job nope'),
  });
  expect((await client.mirror(['logs', '../x'])).status).toBe(2);
});

test("does not pull a newer run's files for an older job", async ({ world }) => {
  const { client, root } = await world.simple({ files: { '.gitignore': 'out' } });
  const id = await client.ok(root, 'echo old >out', '--detach', '--pull', 'out');
  await client.ok(root, 'echo new >out');
  expect(await client.mirror(['attach', id])).toMatchObject({
    status: 125,
    stderr: expect.stringContaining('nothing was pulled'),
  });
});

test('says so when a job ends without a status', async ({ world }) => {
  const { client, root, host } = await world.simple();
  const run = client.start(['run', '--shell', gated(host)], { cwd: root });
  await until(() => run.stdout());
  host.sh('cd "$STATE"/jobs/*; kill -KILL $(cut -d. -f1 supervisor) -$(cut -d. -f1 group)');
  expect(await run.done).toMatchObject({ status: 125, stderr: expect.stringContaining('ended without a status') });
  expect(await client.ok(root, 'echo next')).toBe('next');
  expect((await client.json('jobs')).jobs.map(({ state }) => state).sort()).toEqual(['abandoned', 'done']);
});

test('passes binary input exactly, and is not blocked by an idle pipe or by input that nobody reads', async ({
  world,
}) => {
  const { client, root } = await world.simple();
  const input = randomBytes(5_000_000);
  expect((await client.mirror(['run', '--', 'cat'], { cwd: root, input })).bytes.equals(input)).toBe(true);
  expect((await client.mirror(['run', '--', 'cat'], { cwd: root, input: '' })).status).toBe(0);
  expect(await client.mirror(['run', '--', 'echo', 'idle'], { cwd: root, stdin: 'pipe' })).toMatchObject({
    status: 0,
    stdout: 'idle\n',
  });
  expect(await client.mirror(['run', '--', 'head', '-c', '1'], { cwd: root, input })).toMatchObject({
    status: 0,
    stderr: '',
  });
  expect(
    (await client.spawn('sh', ['-c', '"$0" "$1" run cat <a.txt', process.execPath, MIRROR], { cwd: root }).done).stdout,
  ).toBe('a\n');
});

test('keeps the order of both streams when they go to one place', async ({ world }) => {
  const { client, root } = await world.simple();
  const { stdout } = await client.spawn(
    'sh',
    ['-c', '"$0" "$1" run --shell "echo 1; echo 2 >&2; echo 3" 2>&1', process.execPath, MIRROR],
    { cwd: root },
  ).done;
  expect(stdout).toBe('1\n2\n3\n');
});

test('ends quietly, and stops the job, when stdout is closed', async ({ world }) => {
  const { client, root } = await world.simple();
  expect(
    await client.spawn('sh', ['-c', '"$0" "$1" run yes | head -n 1', process.execPath, MIRROR], { cwd: root }).done,
  ).toMatchObject({ stdout: 'y\n', stderr: '' });
  expect((await client.json('jobs')).jobs).toMatchObject([{ state: 'done', rc: 141 }]);
});

test('passes 1 GiB in flat memory through a small disk, and says what a replay lacks', async ({ world }) => {
  const { client, root, host } = await world.simple({ disks: [{ mib: 1024 }] });
  const run = client.start(['run', '--shell', `head -c ${2 ** 30} /dev/zero`], { cwd: root, keep: false });
  let [bytes, peakKib] = [0, 0];
  run.child.stdout.on('data', (chunk) => {
    if ((bytes + chunk.length) >> 26 > bytes >> 26 && bytes < 2 ** 30 - 2 ** 25)
      peakKib = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${run.child.pid}/status`, 'utf8'))[1]);
    bytes += chunk.length;
  });
  expect(await run.done).toMatchObject({ status: 0, stderr: '' });
  expect([bytes, peakKib > 0 && peakKib < 250_000]).toEqual([2 ** 30, true]);
  expect(Number(host.sh('du -sm "$STATE" | cut -f1'))).toBeLessThan(70);
  expect((await client.mirror(['logs', host.jobs()[0]])).stderr).toMatch(/MiB of stdout was lost/);
});

test('loses nothing to a reader that is slower than the log is long', async ({ world }) => {
  const { client, root } = await world.simple({ disks: [{ mib: 20 }] });
  const { stdout, stderr } = await client.spawn(
    'sh',
    ['-c', '"$0" "$1" run seq 1500000 | { sleep 2; md5sum; }; seq 1500000 | md5sum', process.execPath, MIRROR],
    { cwd: root },
  ).done;
  expect([stdout.split('\n')[0], stderr]).toEqual([stdout.split('\n')[1], '']);
});

test('gives the status, and says that output was lost, when the build fills the disk', async ({ world }) => {
  const { client, root } = await world.simple({ disks: [{ mib: 5 }], files: { '.gitignore': 'big' } });
  expect(await client.run(root, 'cat /dev/zero >big 2>&-; seq 100000; exit 9')).toMatchObject({
    status: 9,
    stderr: expect.stringContaining("output was lost: the host's disk was full"),
  });
});

test('does not pass a command whose stdout was lost to a full disk', async ({ world }) => {
  const { client, root } = await world.simple({ disks: [{ mib: 5 }], files: { '.gitignore': 'big' } });
  expect((await client.run(root, 'cat /dev/zero >big 2>&-; seq 100000')).status).toBe(125);
  expect(JSON.parse((await client.mirror(['show', '--json'], { cwd: root })).stdout).rc).toBe(125);
});

test('does not wait for a daemon that the build leaves', async ({ world }) => {
  const { client, root } = await world.simple();
  expect(await client.run(root, 'sleep 611 & echo done')).toMatchObject({ status: 0, stdout: 'done\n' });
  expect((await client.json('release', root)).hosts[0].status).toBe('released');
});

test.for([
  ['openssh', 'cut'],
  ['openssh', 'stall'],
  ['ssh2', 'cut'],
])('over %s, survives a %s during a build with input: once, and all of it', async ([transport, fault], { world }) => {
  const { client, root, host } = await world.simple({ relay: {}, defaults: { transport, connect_timeout_seconds: 1 } });
  const input = randomBytes(6_000_000);
  const faults = [1_500_000, 4_000_000].slice(0, fault === 'cut' ? 2 : 1);
  host.relay.onPacket = () => host.relay.sent > faults[0] && faults.shift() && host.relay[fault]();
  const result = await client.mirror(
    ['run', '--pull', 'sum', '--shell', 'echo run >>~/runs; tee copy; md5sum <copy >sum; rm copy; exit 5'],
    { cwd: root, input },
  );
  expect(result).toMatchObject({ status: 5, stderr: expect.stringContaining('Reconnecting') });
  expect([result.bytes.equals(input), host.sh('cat runs')]).toEqual([true, 'run']);
  expect(readFileSync(join(root, 'sum'), 'utf8')).toContain(createHash('md5').update(input).digest('hex'));
});

test('tries no other host once the start may have arrived, whatever stops the reconnection', async ({ world }) => {
  const [first, second] = [await world.host({ relay: {} }), await world.host()];
  const client = world.client([first, second]);
  const root = client.project();
  await client.ok(root, 'true', '--host', first.name);
  first.shim('mkfifo', `touch ~/starting; ${gated(first)}; exec $REAL "$@"`);
  const run = client.start(['run', '--shell', 'touch ~/ran'], { cwd: root });
  await until(() => first.has(`${first.home}/starting`));
  first.relay.stall();
  openGate(first);
  await until(() => first.has(`${first.home}/ran`));
  first.sh('true >../authorized_keys');
  first.relay.cut();
  expect(await run.done).toMatchObject({ status: 125, stderr: expect.stringContaining('mirror attach') });
  expect(second.has(`${second.home}/ran`)).toBe(false);
});

test('frees the slot when the job ends, although its controller is suspended', async ({ world }) => {
  const { host, client, root } = await world.simple({ defaults: { slots: 1 } });
  const run = client.start(['run', '--pull', 'out', '--shell', `${gated(host)}; touch out`], { cwd: root });
  await until(() => run.stdout());
  run.child.kill('SIGSTOP');
  openGate(host);
  await client.ok(client.project('other'), 'true', '--queue-timeout', '20');
  run.child.kill('SIGCONT');
  expect((await run.done).status).toBe(0);
});

test('frees the mirror at the end of a job whose supervisor was killed with its watchers', async ({ world }) => {
  const { host, client, root } = await world.simple();
  const id = await client.ok(root, gated(host), '--detach');
  const supervisor = host.read(`${host.state}/jobs/${id}/supervisor`).split('.')[0];
  host.sh('pkill -KILL -x -g "$1" sh', supervisor);
  expect((await client.json('release', root)).hosts[0].status).toBe('busy');
  openGate(host);
  expect(await client.ok(root, 'echo ran', '--queue-timeout', '10')).toBe('ran');
});

test('gives up on a job that cannot start because its log has no reader', async ({ world }) => {
  const { host, client, root } = await world.simple();
  host.shim('mkfifo', '"$REAL" "$@" && chmod 200 stderr-pipe');
  expect(await client.run(root, 'touch ~/ran')).toMatchObject({
    status: 125,
    stderr: expect.stringContaining('did not start'),
  });
  expect(host.has(`${host.home}/ran`)).toBe(false);
  host.shim('mkfifo', 'exec "$REAL" "$@"');
  expect(await client.ok(root, 'echo ran', '--queue-timeout', '10')).toBe('ran');
});
