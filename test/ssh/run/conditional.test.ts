import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gated, openGate } from '../../support/plant.mjs';
import { expect, SHELLS, test, until, writeFiles } from '../../support/test.mjs';

const FILES = { a: 'old', b: 'b', '.gitignore': 'out' };
const LINE = 'echo ran >>~/runs; cat a b';

/** Edits a file, and starts a run. The host gets the hold's request, but goes on with it only after `answer`. */
async function startAhead({ client, root, host }, args = ['run', '--verbose', '--shell', LINE]) {
  host.shim('stat', 'until [ -e ~/answer ]; do sleep 0.02; done; exec $REAL "$@"');
  writeFiles(root, { a: 'new' });
  const run = client.start(args, { cwd: root });
  await until(() => run.stderr().includes('push: '));
  return { run, answer: () => host.sh('touch ~/answer') };
}

function manifestOf({ stateDir }) {
  const names = readdirSync(stateDir, { recursive: true }).filter((name) => /manifest-[\w-]+$/.test(name));
  return names.map((name) => readFileSync(join(stateDir, name), 'latin1'));
}

const runsOf = (host) => host.read(`${host.home}/runs`);

test.for(SHELLS)('pushes and starts in one go with the hold, outputs or not, under %s', async (shell, { world }) => {
  const scene = await world.simple({ shell, files: FILES });
  const { client, root, host } = scene;
  await client.ok(root, 'mkdir out; echo built >out/x; echo undone >b');
  const { run, answer } = await startAhead(scene);
  answer();
  const { status, stdout, stderr } = await run.done;
  expect([status, stdout, runsOf(host), stderr.match(/push: /g).length]).toEqual([0, 'newb', 'ran\n', 1]);
  const next = await client.run(root, 'cat out/x', '--verbose');
  expect([next.stdout, next.stderr.match(/push: ([2-9]|\d\d)/)]).toEqual(['built\n', null]);
});

test('does so for a task too', async ({ world }) => {
  const { client, root, host } = await world.simple({
    files: { ...FILES, '.mirror.yaml': 'tasks: {t: {run: cat a}}' },
  });
  await client.mirror(['task', 't'], { cwd: root });
  const { run, answer } = await startAhead({ client, root, host }, ['task', '--verbose', 't']);
  answer();
  expect(await run.done).toMatchObject({ status: 0, stdout: 'new' });
});

test('ends a task that wrote nothing with no further request', async ({ world }) => {
  const { client, root, host } = await world.simple({ files: FILES });
  writeFiles(root, { '.mirror.yaml': `tasks: {t: {run: '${gated(host)}; rm ~/gate; eval "$WRITE"', env: [WRITE]}}` });
  const holds = () => host.list(`${host.root}/.rb-holds`).filter((name) => name.startsWith('m.'));
  const task = (WRITE) => client.start(['task', 't'], { cwd: root, env: { WRITE } });
  for (const [write, path, content] of [
    ['mkdir out; echo 1 >out/x', 'out/x', '1\n'],
    ['echo 2 >out/x', 'out/x', '2\n'],
    ['echo 3 >b', 'b', '3\n'],
  ]) {
    openGate(host);
    expect((await task(write).done).status).toBe(0);
    expect(readFileSync(join(root, path), 'utf8')).toBe(content);
  }
  const idle = task('');
  await until(() => idle.stdout().includes('waiting'));
  idle.child.kill('SIGSTOP');
  openGate(host);
  await until(() => holds().length === 0);
  expect(host.sh('ls "$ROOT"/.rb-meta/*')).not.toContain('unpulled');
  idle.child.kill('SIGCONT');
  expect((await idle.done).status).toBe(0);
});

test.for([
  ['a source was edited there', 'cd "$ROOT"/app-*; echo theirs >b'],
  ['the mirror is gone', 'rm -rf "$ROOT"/app-*'],
  ['its records are damaged', 'cd "$ROOT"/.rb-meta/*; echo x >>snapshot'],
  ['another run has been there', 'cd "$ROOT"/.rb-meta/*; echo other >last-run'],
])('plans again, and runs once on the right tree, if %s', async ([, change], { world }) => {
  const scene = await world.simple({ files: FILES });
  await scene.client.ok(scene.root);
  scene.host.sh(change);
  const { run, answer } = await startAhead(scene);
  answer();
  const { status, stdout, stderr } = await run.done;
  expect([status, stdout, runsOf(scene.host), stderr.match(/push: /g).length]).toEqual([0, 'newb', 'ran\n', 2]);
});

test('plans again if the last listing has changed since its run', async ({ world }) => {
  const scene = await world.simple({ files: FILES });
  const { client, root, host } = scene;
  await client.ok(root);
  await client.mirror(['exec', '--shell', 'echo theirs >b; touch out'], { cwd: root });
  await client.mirror(['pull', 'out'], { cwd: root });
  const { run, answer } = await startAhead(scene);
  answer();
  expect([(await run.done).stdout, runsOf(host)]).toEqual(['newb', 'ran\n']);
});

test('plans again if a listing was cut short before anyone heard of it', async ({ world }) => {
  const { client, root, host } = await world.simple({ files: FILES });
  await client.ok(root);
  host.sh('cd "$ROOT"/app-*; echo theirs >b');
  host.shim(
    'cmp',
    'if mkdir ~/cut 2>/dev/null; then until [ -e ~/kill ]; do sleep 0.02; done; kill -KILL $PPID; touch ~/killed; fi; exec $REAL "$@"',
  );
  const pull = client.start(['pull', 'out'], { cwd: root });
  await until(() => host.has(`${host.home}/cut`));
  pull.child.kill('SIGKILL');
  await pull.done;
  host.sh('touch ~/kill');
  await until(() => host.has(`${host.home}/killed`));
  // The session's group would keep them for a second more.
  host.sh('rm -f "$ROOT"/.rb-holds/*');
  expect(await client.ok(root, 'cat b')).toBe('b');
});

test('writes nothing at either end, and waits its turn, if the host has no slot', async ({ world }) => {
  const scene = await world.simple({ files: FILES, defaults: { slots: 1 } });
  const { client, root, host } = scene;
  const mirror = await client.ok(root, 'pwd');
  const before = manifestOf(client);
  const other = world.client([host], { defaults: { slots: 1 } });
  await other.ok(other.project('other'), gated(host), '--detach');
  const { run, answer } = await startAhead(scene);
  answer();
  await until(() => run.stderr().includes('waiting for a slot'));
  expect([host.read(`${mirror}/a`), host.has(`${host.home}/runs`), manifestOf(client)]).toEqual(['old', false, before]);
  writeFiles(root, { a: 'newer' });
  openGate(host);
  expect([(await run.done).stdout, runsOf(host)]).toEqual(['newerb', 'ran\n']);
});

test('stays on its host, and runs once, if the link goes before the answer', async ({ world }) => {
  const [host, other] = [await world.host({ relay: {} }), await world.host()];
  const client = world.client([host, other]);
  const root = client.project('app', FILES);
  await client.ok(root, 'true', '--host', host.name);
  const { run, answer } = await startAhead({ client, root, host });
  host.relay.cut();
  answer();
  const { status, stdout } = await run.done;
  expect([status, stdout, runsOf(host), other.mirrors()]).toEqual([0, 'newb', 'ran\n', []]);
});

test('leaves the mirror usable if it is interrupted before the answer', async ({ world }) => {
  const scene = await world.simple({ files: FILES });
  await scene.client.ok(scene.root);
  const { run, answer } = await startAhead(scene);
  run.child.kill('SIGINT');
  answer();
  const { status } = await run.done;
  expect(await scene.client.ok(scene.root, 'cat a', '--queue-timeout', '20')).toBe('new');
  expect([0, 130]).toContain(status);
});

test('takes another host if its own cannot be reached, since nothing was sent there', async ({ world }) => {
  const [host, other] = [await world.host({ relay: {} }), await world.host()];
  const client = world.client([host, other], { defaults: { connect_timeout_seconds: 1 } });
  const root = client.project('app', FILES);
  await client.ok(root, 'true', '--host', host.name);
  host.relay.isSilent = true;
  host.relay.cut();
  const { status, stdout, stderr } = await client.run(root, LINE);
  expect([status, stdout, runsOf(other), stderr.includes('Reconnecting')]).toEqual([0, 'oldb', 'ran\n', false]);
});
