import { readFileSync } from 'node:fs';
import { expect, test, until, writeFiles } from '../../support/test.mjs';

const FILES = { a: 'old', '.gitignore': 'out' };

/** Runs a line by a conditional request. Its controller is suspended before the host answers, once the request is out. */
async function runUnheard({ client, root, host }, line, ...flags) {
  // The host has read the whole request by the time it makes the job's pipes.
  host.shim('mkfifo', 'touch ~/asked; until [ -e ~/answer ]; do sleep 0.02; done; exec $REAL "$@"');
  writeFiles(root, { a: 'new' });
  const run = client.start(['run', ...flags, '--shell', `${line}; touch ~/ran`], { cwd: root });
  await until(() => host.has(`${host.home}/asked`));
  run.child.kill('SIGSTOP');
  host.sh('touch ~/answer');
  await until(() => host.has(`${host.home}/ran`));
  return run;
}

function resume(run) {
  run.child.kill('SIGCONT');
  return run.done;
}

test('a run that hears its answer late does not pass for the latest', async ({ world }) => {
  const [host, other] = [await world.host(), await world.host()];
  const client = world.client([host, other]);
  const root = client.project('app', FILES);
  await client.ok(root, 'true', '--host', host.name);
  const run = await runUnheard({ client, root, host }, 'echo first >out');
  await client.ok(root, 'echo second >out', '--host', other.name);
  expect((await resume(run)).status).toBe(0);
  expect(await client.ok(root, 'cat out')).toBe('second');
});

test('nor does it replace the manifest of a newer run', async ({ world }) => {
  const scene = await world.simple({ files: FILES });
  const { client, root } = scene;
  await client.ok(root);
  const run = await runUnheard(scene, 'true');
  const id = await client.ok(root, 'echo formatted >a', '--detach', '--pull-changed');
  await resume(run);
  const { status } = await client.mirror(['attach', id], { cwd: root });
  expect([status, readFileSync(`${root}/a`, 'utf8')]).toEqual([0, 'formatted\n']);
});

test('attach pulls for a run that was killed before its answer', async ({ world }) => {
  const scene = await world.simple({ files: FILES });
  const { client, root, host } = scene;
  await client.ok(root, 'echo one >out', '--pull', 'out');
  const run = await runUnheard(scene, 'echo two >out', '--pull', 'out');
  run.child.kill('SIGKILL');
  await run.done;
  const { status } = await client.mirror(['attach', host.sh('cat "$ROOT"/.rb-meta/*/last-run')], { cwd: root });
  expect([status, readFileSync(`${root}/out`, 'utf8')]).toEqual([0, 'two\n']);
});

test('watch moves on if its host went away while its session was idle', async ({ world }) => {
  const [host, other] = [await world.host({ relay: {} }), await world.host()];
  const client = world.client([host, other], { defaults: { connect_timeout_seconds: 2 } });
  const root = client.project('app', FILES);
  await client.ok(root, 'true', '--host', host.name);
  const watch = client.start(['watch', 'cat', 'a'], { cwd: root });
  await until(() => watch.stderr().includes('Waiting for a change'));
  host.relay.isDown = true;
  host.relay.stall();
  writeFiles(root, { a: 'new' });
  await until(() => watch.stdout() === 'oldnew' || watch.stderr().includes('Reconnecting'));
  expect(watch.stdout()).toBe('oldnew');
});

test('a request that the host reads only after its run was given up starts nothing', async ({ world }) => {
  const scene = await world.simple({ files: FILES, relay: {}, defaults: { connect_timeout_seconds: 2 } });
  const { client, root, host } = scene;
  await client.ok(root);
  const wait = 'until [ -e ~/answer ]; do sleep 0.02; done';
  host.shim('stat', `if mkdir ~/first 2>/dev/null; then ${wait}; fi; exec $REAL "$@"`);
  const padding = 'x'.repeat(60_000);
  const sent = host.relay.sent + 2 * padding.length;
  const env = ['--env', `A=${padding}`, '--env', `B=${padding}`];
  const run = client.start(['run', ...env, '--shell', 'touch ~/ran'], { cwd: root });
  await until(() => host.relay.sent > sent + 60_000 && host.has(`${host.home}/first`));
  host.relay.stall();
  run.child.kill('SIGINT');
  await run.done;
  host.sh('touch ~/answer');
  await until(() => host.has(`${host.home}/ran`) || host.list(`${host.root}/.rb-holds`).length > 0);
  await client.ok(root);
  expect(host.has(`${host.home}/ran`)).toBe(false);
});
