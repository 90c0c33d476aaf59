import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Reply } from '../../../src/host/frames.ts';
import { copyWithRsync } from '../../../src/sync/copy.ts';
import { childChannel } from '../../../src/transport/child.ts';
import { writeScript } from '../../support/sshd.mjs';
import { describe, expect, isRoot, MIRROR, TOP, test, until, which, writeFiles } from '../../support/test.mjs';
import { manyFiles } from '../../support/trees.mjs';

test.for(['openssh', 'ssh2'])(
  'pushes and pulls with an rsync like a Mac has, over %s',
  async (transport, { world }) => {
    const big = randomBytes(3_000_000);
    const { client, root } = await world.simple({
      files: { ...manyFiles(), big, '.gitignore': 'out' },
      defaults: { transport },
    });
    const script = `REAL_RSYNC=${which('rsync')} exec ${TOP}/test/support/openrsync.pl "$@"`;
    writeScript(join(client.home, 'bin/rsync'), script);
    client.env.PATH = `${client.home}/bin:${client.env.PATH}`;
    await client.ok(root, 'mkdir out; cp big many/* out', '--pull', 'out');
    expect(readFileSync(join(root, 'out/big')).equals(big)).toBe(true);
    expect(readFileSync(join(root, 'out/7'), 'utf8')).toBe('7\n');
  },
);

test('carries links to nowhere, which openrsync cannot send', async ({ world }) => {
  const { host, client, root } = await world.simple({ files: { ...manyFiles(), '.gitignore': 'out' } });
  const target = "-no such 'thing'\n";
  mkdirSync(join(root, 'deep/er'), { recursive: true, mode: 0o750 });
  symlinkSync(target, join(root, 'deep/er/link'));
  const unseen = (link, rsync) =>
    `[ -L ${link} ] || exec ${rsync} "$@"; mv ${link} ~/aside; ${rsync} "$@"; status=$?; mv ~/aside ${link}; exit $status`;
  writeScript(join(client.home, 'bin/rsync'), unseen('deep/er/link', which('rsync')));
  client.env.PATH = `${client.home}/bin:${client.env.PATH}`;
  host.shim('rsync', unseen('out/in/link', '$REAL'));
  const line = 'mkdir -p out/in; cp -P many/* out; cp -P deep/er/link out/in; stat -c %a deep/er';
  expect(await client.run(root, line, '--pull', 'out')).toMatchObject({ status: 0, stdout: '750\n' });
  expect(readlinkSync(join(root, 'out/in/link'))).toBe(target);
});

test('fails a push whose far end fails after the last byte', async ({ world }) => {
  const { host, client, root } = await world.simple({ files: manyFiles() });
  host.shim('rsync', '$REAL "$@"; echo "rsync: cannot close" >&2; exit 11');
  expect(await client.run(root, 'echo built')).toMatchObject({
    status: 125,
    stdout: '',
    stderr: expect.stringContaining('cannot close'),
  });
});

test('names the local disk when a pull fills it, and downloads once', async ({ world, need }) => {
  need(isRoot, 'root, to mount a small disk');
  const { host, client, root } = await world.simple({ files: { '.gitignore': 'out' } });
  host.shim('rsync', 'echo >>~/served; exec $REAL "$@"');
  mkdirSync(client.stateDir);
  const script = 'mount -t tmpfs -o size=4m tmpfs "$MIRROR_STATE_DIR" && exec "$@"';
  const run = [process.execPath, MIRROR, 'run', '--pull', 'out', '--shell', 'head -c 30000000 /dev/zero >out'];
  expect(await client.spawn('unshare', ['-m', 'sh', '-c', script, 'sh', ...run], { cwd: root }).done).toMatchObject({
    status: 125,
    stderr: expect.stringContaining(`the local disk that holds ${client.stateDir}/`),
  });
  expect(host.read(`${host.home}/served`)).toBe('\n');
});

/** A copy whose far end is a script in a local folder, which gets rsync's arguments. */
function stage(sandbox, script = 'exec rsync "$@"', timeout = 10) {
  const [near, far] = ['near', 'far'].map((name) => join(sandbox.folder, name));
  for (const folder of [near, far]) mkdirSync(folder);
  const notes = [];
  const sibling = () => {
    let channel = null;
    return {
      async stream(_, request) {
        const serve = `use_root() { :; }; serve_rsync() { shift; ${script}; }; ${request}`;
        channel = childChannel('sh', ['-c', serve], { cwd: far });
        return channel;
      },
      call: async () => new Reply(true, []),
      close: () => channel?.destroy(),
    };
  };
  const session = { host: { name: 'farm', connect_timeout_seconds: timeout }, sibling };
  const log = { note: (line) => notes.push(line), progress() {} };
  const copy = (direction, paths, more) =>
    copyWithRsync({ session }, { direction, folder: near, paths, bytes: 1, compare: false, log, ...more });
  return { near, far, notes, session, copy };
}

describe.each(['push', 'pull'])('a %s', (direction) => {
  test('that makes no progress says so, and ends', async ({ sandbox }) => {
    const { copy, notes } = stage(sandbox, 'exec sleep 600', 0.2);
    await expect(copy(direction, ['a'])).rejects.toMatchObject({
      code: 'stalled',
      message: expect.stringContaining(`farm: the ${direction} made no progress for 2 s`),
    });
    expect(notes).toEqual([expect.stringMatching(/ farm: nothing has moved/)]);
  });

  test('ends on an abort, though the far end never answers', async ({ sandbox }) => {
    const { copy, far } = stage(sandbox, 'head -c 1 >heard; exec sleep 600', 100);
    const stop = new AbortController();
    const copying = copy(direction, ['a'], { signal: stop.signal });
    await until(() => existsSync(`${far}/heard`));
    stop.abort('SIGTERM');
    await expect(copying).rejects.toThrow('farm was interrupted');
    await expect(copy(direction, ['a'], { signal: stop.signal })).rejects.toThrow('farm was interrupted');
  });

  test('ends on an abort while its channel is opening', async ({ sandbox }) => {
    const { copy, session } = stage(sandbox, '', 100);
    const stop = new AbortController();
    session.sibling = () => ({ stream: () => new Promise(() => stop.abort()), close() {} });
    await expect(copy(direction, ['a'], { signal: stop.signal })).rejects.toThrow('farm was interrupted');
  });
});

describe('a pull of more files than one rsync takes', () => {
  const names = Array.from({ length: 4100 }, (_, index) => `out/${index}`);
  const fill = (far) => execFileSync('sh', ['-c', 'mkdir out; seq -f out/%g 0 4099 | xargs touch'], { cwd: far });

  test('brings them all, past a missing file and into a read-only folder', async ({ sandbox }) => {
    const { copy, near, far } = stage(sandbox, 'echo >>../served; exec rsync "$@"');
    fill(far);
    execFileSync('chmod', ['555', `${far}/out`]);
    await expect(copy('pull', ['gone', ...names])).rejects.toMatchObject({ code: 'partial' });
    expect(readdirSync(`${near}/out`)).toHaveLength(4100);
    expect(readFileSync(`${sandbox.folder}/served`, 'utf8')).toBe('\n\n');
  });

  test('writes through no link that an earlier rsync made', async ({ sandbox }) => {
    const swap = '[ ! -e ../served ] || { rm link; mkdir link; touch link/x; }; touch ../served; exec rsync "$@"';
    const { copy, near, far } = stage(sandbox, swap);
    fill(far);
    writeFiles(sandbox.folder, { 'outside/kept': '' });
    symlinkSync(`${sandbox.folder}/outside`, `${far}/link`);
    await copy('pull', ['link', ...names, 'link/x']);
    expect(readdirSync(`${near}/link`)).toEqual(['kept']);
  });
});
