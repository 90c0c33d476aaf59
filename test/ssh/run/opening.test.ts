import { expect, SHELLS, test, which, writeFiles } from '../../support/test.mjs';

const OPENING = '"$ROOT"/.rb-meta/*/opening';
const FILES = { 'one/a': 'a', 'two/b': 'b' };

/** The second run leaves an opening. */
async function opened(world, options) {
  const scene = await world.simple({ files: FILES, relay: {}, ...options });
  const { client, root, host } = scene;
  // Debian's BusyBox is built without it.
  if (options?.shell === 'busybox') host.shim('cksum', `exec ${which('cksum')} "$@"`);
  const run = async (line = 'cat one/a two/b') => {
    const before = host.relay.sent;
    const { status, stdout, stderr } = await client.run(root, line);
    return { status, stdout, stderr, hasSentCode: host.relay.sent - before > 60_000 };
  };
  await run();
  await run();
  return { ...scene, run };
}

const FOUND = { status: 0, stdout: 'ab', stderr: '', hasSentCode: false };

test.for(SHELLS)(
  'sends no code to a mirror that has it, and still sees every change, under %s',
  async (shell, { world }) => {
    const { root, host, run } = await opened(world, { shell });
    expect(await run()).toEqual(FOUND);
    for (const path of Object.keys(FILES)) {
      host.sh('printf x >"$(echo "$ROOT"/app-*)/$1"', path);
      expect(await run()).toEqual(FOUND);
    }
    writeFiles(root, { 'one/a': 'new' });
    expect(await run('cat one/a; env | grep -c "^RB_\\|^LC_ALL" || true')).toEqual({ ...FOUND, stdout: 'new0\n' });
  },
);

test.for(['fish', 'tcsh', 'zsh'])(
  "finds the code with %s as the login shell, and is not found by a build's search for its own program",
  async (login, { world, need }) => {
    need(which(login), login);
    const { run } = await opened(world, { login: which(login) });
    expect(await run('cat one/a two/b; ! pgrep -f "ap[p]-"')).toEqual(FOUND);
  },
);

test('runs no code that is damaged, and keeps none of another version', async ({ world }) => {
  const { host, run } = await opened(world);
  const resum = (edit) => `sed '1d; ${edit}' "$1" >~/text; { echo "#$(cksum <~/text)"; cat ~/text; } >"$1"`;
  for (const damage of [
    `sed -i '3i touch ~/ran' "$1"`,
    ': >"$1"',
    'rm "$1"',
    resum('s/^echo rb-open .*/echo rb-open other/'),
  ]) {
    host.sh(`set -- ${OPENING}; ${damage}`);
    expect([await run(), await run(), host.has(`${host.home}/ran`)]).toEqual([
      { ...FOUND, hasSentCode: true },
      FOUND,
      false,
    ]);
  }
});

test('does without where the path would need quotes', async ({ world }) => {
  const host = await world.host();
  const client = world.client([[host, { remote_root: `${host.disk}/it's $(touch ran)` }]]);
  const root = client.project('app', FILES);
  for (let count = 0; count < 3; count++) expect(await client.ok(root, 'cat one/a')).toBe('a');
  expect(host.sh('find "$DISK" ~ -name opening -o -name ran')).toBe('');
});
