import { gated, openGate } from '../../support/plant.mjs';
import { expect, test, until } from '../../support/test.mjs';

test('logs in to no host on a guess, when the shared connection has no session left', async ({ world }) => {
  const [host, other] = [await world.host({ sshd: ['MaxSessions 2'] }), await world.host()];
  const client = world.client([host, other]);
  const roots = ['app', 'second', 'third'].map((name) => client.project(name));
  const logins = () => host.log.text.match(/Accepted|\[preauth\]/g).length;
  for (const root of [...roots, ...roots, ...roots]) await client.ok(root, 'true', '--host', host.name);
  const line = `echo started; ${gated(host)}`;
  const holders = roots.slice(1).map((cwd) => client.start(['run', '--host', host.name, '--shell', line], { cwd }));
  await until(() => holders.every((run) => run.stdout().includes('started')));
  const before = logins();

  await client.ok(roots[0], 'sleep 0.5', '--host', other.name);
  expect(logins()).toBe(before);

  openGate(host);
  await Promise.all(holders.map((run) => run.done));
});

test('logs in no more than once when the session that it began with is refused', async ({ world }) => {
  const { host, client, root } = await world.simple({ sshd: ['MaxSessions 1'] });
  for (let count = 0; count < 3; count++) await client.ok(root);
  const line = `echo started; ${gated(host)}`;
  const holder = client.start(['run', '--shell', line], { cwd: client.project('holder') });
  await until(() => holder.stdout().includes('started'));
  const logins = () => host.log.text.match(/Accepted/g).length;
  const before = logins();

  expect(await client.run(root, 'cat a.txt')).toMatchObject({ status: 0, stdout: 'a\n', stderr: '' });
  expect(logins()).toBeLessThanOrEqual(before + 1);

  openGate(host);
  await holder.done;
});
