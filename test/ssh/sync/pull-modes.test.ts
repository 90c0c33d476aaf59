import { chmodSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, MIRROR, test } from '../../support/test.mjs';

const SOURCES = { plain: 0o644, shared: 0o664, private: 0o600, gains: 0o640, loses: 0o755, script: 0o775 };

function runUnder(umask, client, cwd, build) {
  const args = [process.execPath, MIRROR, 'run', '--pull', '*', '--shell', build];
  return client.spawn('sh', ['-c', `umask ${umask}; exec "$@"`, 'sh', ...args], { cwd }).done;
}

test.for([
  // Under 077 only its name tells a private file from the others.
  ['inline', '077', '022', { data: '644', program: '755', 'tls.pem': '600' }],
  ['by rsync', '077', '022', { data: '644', program: '755', 'tls.pem': '600' }],
  ['inline', '000', '027', { data: '640', program: '750', key: '600', own: '700' }],
  ['by rsync', '027', '022', { data: '644', program: '755', key: '600', own: '700' }],
])("pulls %s with no trace of setup's umask %s, under %s here", async ([way, there, here, outputs], { world }) => {
  const names = Object.keys(SOURCES);
  const { client, root } = await world.simple({
    files: {
      '.gitignore': 'data\nprogram\nlink\nkey\nown\n*.pem',
      ...Object.fromEntries(names.map((name) => [name, 'old'])),
    },
    defaults: { setup: `umask ${there}` },
  });
  for (const [name, mode] of Object.entries(SOURCES)) chmodSync(join(root, name), mode);
  const build = `for f in ${names.join(' ')} data program; do echo new >x; mv x $f; done
    (umask 077; mkdir own; touch key tls.pem own/f)
    chmod +x gains script program; chmod u+s program; ${way === 'inline' ? '' : 'ln -s data link'}`;
  const { status } = await runUnder(here, client, root, build);
  const modes = [...names, ...Object.keys(outputs)].map((name) => [
    name,
    (statSync(join(root, name)).mode & 0o7777).toString(8),
  ]);
  expect([status, Object.fromEntries(modes)]).toEqual([
    0,
    { plain: '644', shared: '664', private: '600', gains: '750', loses: '644', script: '775', ...outputs },
  ]);
});

test.for([
  ['077', '022', 'dash', '0022', '644'],
  ['077', '000', 'busybox', '0022', '666'],
  ['027', '002', 'bash', '0022', '664'],
  ['000', '027', 'mac', '0027', '640'],
])(
  'gives a job your umask, and no right to write that the host denies: %s there, %s here',
  async ([there, here, shell, umask, open], { world }) => {
    const { client, root } = await world.simple({ shell, before: `umask ${there}` });
    const { stdout } = await runUnder(here, client, root, 'umask; touch open closed; chmod 600 closed');
    const modes = ['open', 'closed'].map((name) => (statSync(join(root, name)).mode & 0o777).toString(8));
    expect([stdout, modes]).toEqual([`${umask}\n`, [open, '600']]);
  },
);

test('leaves closed what a job closed, though a later job or the pull has another umask', async ({ world }) => {
  const { client, root } = await world.simple({ files: { '.gitignore': 'secret' } });
  await client.ok(root, 'touch secret; chmod 600 secret');
  await client.spawn('sh', ['-c', 'umask 077; exec "$@"', 'sh', process.execPath, MIRROR, 'run', 'true'], { cwd: root })
    .done;
  await client.mirror(['pull', 'secret'], { cwd: root });
  expect(statSync(join(root, 'secret')).mode & 0o777).toBe(0o600);
});
