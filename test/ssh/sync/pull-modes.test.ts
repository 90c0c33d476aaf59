import { chmodSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, MIRROR, test } from '../../support/test.mjs';

const SOURCES = { plain: 0o644, shared: 0o664, private: 0o600, gains: 0o640, loses: 0o755, script: 0o775 };

test.for([
  // Under 077 only its name tells a private file from the others.
  ['inline', '077', '022', { data: '644', program: '755', 'tls.pem': '600' }],
  ['by rsync', '077', '022', { data: '644', program: '755', 'tls.pem': '600' }],
  ['inline', '000', '027', { data: '640', program: '750', key: '600', own: '700' }],
  ['by rsync', '027', '022', { data: '644', program: '755', key: '600', own: '700' }],
])("pulls %s with no trace of the host's umask %s, under %s here", async ([way, there, here, outputs], { world }) => {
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
  const args = [process.execPath, MIRROR, 'run', '--pull', '*', '--shell', build];
  const { status } = await client.spawn('sh', ['-c', `umask ${here}; exec "$@"`, 'sh', ...args], { cwd: root }).done;
  const modes = [...names, ...Object.keys(outputs)].map((name) => [
    name,
    (statSync(join(root, name)).mode & 0o7777).toString(8),
  ]);
  expect([status, Object.fromEntries(modes)]).toEqual([
    0,
    { plain: '644', shared: '664', private: '600', gains: '750', loses: '644', script: '775', ...outputs },
  ]);
});
