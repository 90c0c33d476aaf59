import { expect, test, which } from '../../support/test.mjs';

const POSIX = 'umask 027; ulimit -H -n 700; ulimit -S -n 333; ulimit -S -s 4000';
const SHOW = 'umask; ulimit -S -n; ulimit -H -n; ulimit -S -s';
const LOWER = `ulimit -S -n 600; ${POSIX}`;

test.for([
  ['dash', 'dash', '.profile', LOWER],
  ['bash', 'bash', '.profile', LOWER],
  ['bash', 'busybox', '.profile', LOWER],
  ['bash', 'mac', '.profile', LOWER],
  ['zsh', 'dash', '.zshrc', LOWER],
  ['fish', 'dash', '.config/fish/config.fish', `if status is-login; ${LOWER}; end`],
  ['tcsh', 'dash', '.login', 'umask 027; limit descriptors 333; limit -h descriptors 700; limit stacksize 4000'],
])(
  "gives a build the limits of %s's login and not its umask, under %s",
  async ([login, shell, file, text], { world, need }) => {
    need(which(login), login);
    const { client, root, host } = await world.simple({ shell, login: which(login), defaults: { login_shell: true } });
    host.sh('mkdir -p .config/fish; echo "$2" >"$1"', file, text);
    expect(await client.run(root, `${SHOW}; ls -l a.txt | cut -c1-10`)).toMatchObject({
      status: 0,
      stdout: '0022\n333\n700\n4000\n-rw-r--r--\n',
      stderr: '',
    });
  },
);

test("gives a build the login's priorities and processors, and no variable that it unsets", async ({ world, need }) => {
  need(['renice', 'ionice', 'taskset'].every(which), 'renice, ionice and taskset');
  const { client, root, host } = await world.simple({ defaults: { login_shell: true } });
  const processor = host.sh('taskset -cp $$').match(/\d+$/)[0];
  host.sh(
    'echo "$1" >.profile',
    `renice 19 -p $$; ionice -c 3 -p $$; taskset -cp ${processor} $$; echo 987 >/proc/$$/oom_score_adj; unset SSH_CLIENT`,
  );
  expect(
    await client.ok(
      root,
      'nice; ionice; taskset -cp $$ | sed "s/.* //"; cat /proc/$$/oom_score_adj; echo ${SSH_CLIENT-none}',
    ),
  ).toBe(`19\nidle\n${processor}\n987\nnone`);
});
