import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gated, openGate } from '../../support/plant.mjs';
import { writeScript } from '../../support/sshd.mjs';
import { expect, isRoot, SHELLS, test, until, writeFiles } from '../../support/test.mjs';
import { readTrash } from '../../support/trash.mjs';

const project = (keys) => JSON.stringify({ tasks: { sh: { run: ['sh', '-ec'] } }, route: ['make'], ...keys });
const lines = (...changes) => [...'12345678'].map((line, at) => `${changes[at] ?? line}\n`).join('');

async function scene(world, files, options) {
  const cast = await world.simple({ files: { '.mirror.yaml': project(), ...files }, ...options });
  const { client, root } = cast;
  const start = (line, ...flags) => client.start(['task', 'sh', ...flags, '--', line], { cwd: root });
  const read = (...paths) =>
    paths.map((path) => (existsSync(join(root, path)) ? readFileSync(join(root, path), 'utf8') : null));
  async function task(line, ...flags) {
    const { status, stderr } = await start(line, ...flags).done;
    expect(status, stderr).toBe(0);
    return stderr;
  }
  function program(path, text) {
    writeFiles(root, { [path]: text });
    chmodSync(join(root, path), 0o755);
  }
  return { ...cast, start, task, read, program };
}

test('a routed formatter, rename and build have their effect here', async ({ world }) => {
  const Makefile = [
    'build/x: x.c\n\t@mkdir -p build && cc -o $@ x.c',
    'fmt:\n\t@echo neat >a',
    'rename:\n\t@mv old new',
    'clean:\n\t@rm -r build',
  ].join('\n');
  const source = (status) => ({ 'x.c': `int main(void) { return ${status}; }\n` });
  const files = { Makefile, ...source(3), a: 'rough', 'old/f': 'f', '.gitignore': 'build' };
  const { client, root, read } = await scene(world, files);
  await client.mirror(['route', 'on'], { cwd: root });
  const PATH = `${(await client.mirror(['route', 'path'])).stdout.trim()}:${client.env.PATH}`;
  const sh = async (line) => (await client.spawn('sh', ['-c', line], { cwd: root, env: { PATH } }).done).status;
  expect(await sh('MIRROR_LOCAL=1 make && ./build/x')).toBe(3);
  writeFiles(root, source(4));
  expect.soft(await sh('make && ./build/x')).toBe(4);
  expect(await sh('make fmt rename clean')).toBe(0);
  expect.soft(read('a', 'new/f', 'old/f', 'build/x')).toEqual(['neat\n', 'f', null, null]);
  expect(['old', 'build'].filter((folder) => existsSync(join(root, folder)))).toEqual([]);
});

test('makes the empty folders that a command made, and deletes them with it', async ({ world }) => {
  const { root, task } = await scene(world, { '.gitignore': 'logs\ndist\nnode_modules\ncm' });
  const folders = () =>
    readdirSync(root, { recursive: true })
      .filter((path) => !path.startsWith('.') && statSync(join(root, path)).isDirectory())
      .sort()
      .join(' ');
  await task('mkdir -p lib/in gen/empty logs dist/a/b node_modules cm/x; touch gen/f dist/f cm/CMakeCache.txt');
  expect(folders()).toBe('dist dist/a dist/a/b gen gen/empty lib lib/in logs');
  expect(await task('mkdir dist/c; rm -r dist/a gen logs')).not.toContain('warning');
  expect(folders()).toBe('dist dist/c lib lib/in');
  writeFiles(root, { 'dist/c/own': '' });
  await task('rm -r dist; mkdir unwanted', '--no-pull-changed');
  expect(folders()).toBe('dist dist/c lib lib/in');
});

test('passes an archive on whole, though it has the path of the mirror', async ({ world }) => {
  const { client, root, host, start } = await scene(world, {});
  const { bytes } = await start('pwd >where; tar cf - where; rm where').done;
  const { status, stdout } = await client.spawn('tar', ['xOf', '-'], { cwd: root, input: bytes }).done;
  expect([status, stdout]).toEqual([0, `${host.root}/${host.mirrors()[0]}\n`]);
});

test('merges edits made meanwhile, keeps those that overlap, and deletes no work', async ({ world }) => {
  const committed = { clean: lines(), dirty: lines(), clash: lines(), edited: 'e', unsaved: 'u', 'in/f': 'f' };
  const { client, root, host, start, read } = await scene(world, committed);
  // So many newer files leave `clean` to git.
  writeFiles(root, Object.fromEntries(Array.from({ length: 70 }, (_, at) => [`more/${at}`, ''])));
  await until(() => client.git(root, 'status', '-s'));
  writeFiles(root, { dirty: lines('d'), unsaved: 'work' });
  const run = start(
    'echo ready; until [ -e ~/go ]; do sleep 0.05; done; sed -i s/8/host/ clean dirty clash; rm -r edited unsaved in; exit 7',
  );
  await until(() => run.stdout());
  const overlapping = lines().replace('8', 'mine');
  writeFiles(root, { clean: lines('c'), dirty: lines(), clash: overlapping, edited: 'mine', 'in/own': 'own' });
  host.sh('touch go');
  const { status, stderr } = await run.done;
  expect(status, stderr).toBe(7);
  const both = (text) => text.replace('8', 'host');
  expect(read('clean', 'dirty', 'clash')).toEqual([both(lines('c')), both(lines()), overlapping]);
  expect(read(`clash.from-${host.name}`, 'edited', 'unsaved', 'in/f', 'in/own')).toEqual([
    both(lines()),
    'mine',
    null,
    null,
    'own',
  ]);
  expect(stderr).toContain('changed here, and so kept: edited');
  expect(readTrash(client)).toEqual([`clean=${lines('c')}`, 'unsaved=work']);
});

test('keeps in the trash the work that a glob matched, or that a command renamed', async ({ world }) => {
  const { client, root, task, read } = await scene(world, { a: 'a', b: 'b' });
  writeFiles(root, { a: 'work', b: 'more work' });
  await task('mv b c', '--pull', 'a');
  await task('true', '--pull', 'a');
  await task('git checkout -q a; rm c');
  expect(read('a', 'b', 'c')).toEqual(['a', null, null]);
  expect(readTrash(client)).toEqual(['a=work', 'b=more work', 'c=more work']);
});

test('brings an output that the next task rewrites at once, where the disk counts whole seconds', async ({
  world,
  need,
}) => {
  need(isRoot, 'root, to mount ext4');
  const disks = [{ type: 'ext4', mib: 32, inodeBytes: 128 }];
  const { task, read } = await scene(world, { '.gitignore': 'out' }, { disks });
  await task(
    'mkdir out; now=$(date +%s); while [ $(date +%s) = $now ]; do sleep 0.02; done; sleep 0.02; printf 1 >out/a',
  );
  await task('printf 2 >out/a');
  expect(read('out/a')).toEqual(['2']);
});

test.for(SHELLS)(
  "brings outputs, and leaves the user's and the toolchains' own, under %s",
  async (shell, { world }) => {
    const ignored = '.env\n*.sqlite\ndist\nnotes\ntarget\nnode_modules\nsub/cm';
    const files = { '.gitignore': ignored, 'package-lock.json': '1', 'sub/a': '' };
    const { client, root, task, read, program } = await scene(world, files, { shell });
    const own = { '.env': 'mine', 'dev.sqlite': 'mine', 'notes/n': 'mine', 'node_modules/.package-lock.json': 'mine' };
    writeFiles(root, { ...own, 'dist/app.js': 'old', 'dist/own': 'own', 'target/debug/x.d': 'mine' });
    program('target/debug/x', 'old program');
    program('target/debug/other', 'other');
    const stderr = await task(`
    mkdir -p "dist/a *" notes target/debug/deps node_modules sub/cm/in
    printf host | tee .env dev.sqlite notes/n notes/new dist/app.js "dist/a */b" package-lock.json \\
      node_modules/.package-lock.json target/.rustc_info.json target/debug/x target/debug/deps/y sub/cm/in/CMakeCache.txt
    chmod +x target/debug/x target/debug/deps/y
    pwd >sub/cm/in/compile_commands.json; printf '%s\\0' "$PWD" >dist/binary`);
    expect(read(...Object.keys(own), 'target/debug/x.d')).toEqual(Array(5).fill('mine'));
    expect(read('notes/new', 'dist/app.js', 'dist/a */b')).toEqual(Array(3).fill('host'));
    expect(readdirSync(join(root, 'target'), { recursive: true }).sort()).toEqual([
      'debug',
      'debug/other',
      'debug/x.d',
    ]);
    expect(read('sub/cm/in/compile_commands.json', 'sub/cm/in/CMakeCache.txt')).toEqual([`${root}\n`, null]);
    expect(read('dist/binary')[0]).not.toContain(root);
    expect(readTrash(client)).toEqual(['dist/app.js=old', 'target/debug/x=old program']);
    for (const name of ['.env', 'dev.sqlite', 'notes/n', 'target/debug/x']) expect(stderr).toContain(name);
    expect(stderr).toContain('node_modules here is out of date');

    writeFiles(root, { 'dist/app.js': 'edited' });
    await task('printf again >notes/new; rm -r dist');
    expect(read('notes/new', 'dist/a *', 'dist/app.js', 'dist/own')).toEqual(['again', null, 'edited', 'own']);
  },
);

test('takes nothing for deleted that a new mirror lacks, or that lies in a closed folder or beyond a link', async ({
  world,
}) => {
  const { client, root, task, start, read } = await scene(world, { '.gitignore': 'dist\nout', 'src/a': 'a' });
  await task('mkdir dist; printf 1 >dist/a');
  await client.mirror(['release', '--purge', root]);
  expect(await task('rm -rf dist')).toContain('dist/a: pulled earlier, and no longer on');
  await task('mkdir -p out/in; printf 2 >out/in/b');
  await task('chmod 0 out/in src');
  expect(read('dist/a', 'out/in/b', 'src/a')).toEqual(['1', '2', 'a']);
  await task('chmod 755 out/in');
  client.git(root, 'init', '-q', '../elsewhere');
  await client.spawn('sh', ['-c', 'mv out ../elsewhere/; ln -s ../elsewhere/out out'], { cwd: root }).done;
  await start('rm -r out').done;
  expect(read('../elsewhere/out/in/b')).toEqual(['2']);
});

test('takes no source for deleted that never arrived', async ({ world }) => {
  const { task, read } = await scene(world, { lost: 'a', deleted: 'b' });
  // This is the record that a push leaves for a file that rsync did not bring.
  await task(`printf '?--------- 0 0 0\\t./lost//\\n' >>"../.rb-meta/\${PWD##*/}.d/snapshot"; rm lost deleted`);
  expect(read('lost', 'deleted')).toEqual(['a', null]);
});

test('leaves what is too large, foreign or unwanted, and lets no old program pass for new', async ({ world }) => {
  const { client, root, host, task, read, program } = await scene(world, { '.gitignore': 'big\nbin', a: 'a' });
  program('big/x', 'old');
  program('bin/x', 'old');
  expect(await task('mkdir big; cp /bin/sh big/x; truncate -s 65M big/data')).toMatch(/big.*too large/);
  expect(readdirSync(join(root, 'big'))).toEqual([]);
  writeScript(join(host.path.split(':')[0], 'uname'), 'case $1 in -m) echo s390x ;; *) exec /bin/uname "$@" ;; esac');
  const stderr = await task(
    'mkdir bin; cp /bin/sh bin/x; echo "#!/bin/sh" >bin/s; chmod +x bin/s; echo b >a',
    '--no-pull-changed',
  );
  expect(stderr).toMatch(/bin\/x \(built for another system/);
  expect(read('bin/x', 'bin/s', 'a')).toEqual([null, '#!/bin/sh\n', 'a']);
  await client.mirror(['pull', 'bin/x'], { cwd: root });
  expect(existsSync(join(root, 'bin/x'))).toBe(true);
});

test('catches up with what a plain run built, which itself brings nothing', async ({ world }) => {
  const { client, root, task, read, program } = await scene(world, { '.gitignore': 'build' });
  program('build/x', 'old');
  await client.ok(root, 'mkdir build; printf 1 >build/x; chmod +x build/x');
  expect(read('build/x')).toEqual(['old']);
  expect(await task('true')).toContain('build/x (left by an earlier run');
  expect(read('build/x')).toEqual([null]);
  await client.ok(root, 'printf 2 >build/x');
  await task('true');
  expect(read('build/x')).toEqual(['2']);
});

test.for(SHELLS)('finds no output that was deleted here, under %s', async (shell, { world }) => {
  const { client, root, host, task, read } = await scene(world, { '.gitignore': 'build\nout\ncm' }, { shell });
  await task('mkdir -p build out/in cm; touch build/a build/b out/in/c cm/CMakeCache.txt cm/compile_commands.json');
  await client.ok(root, 'mv out/in ~/in; ln -s ~/in out/in');
  for (const path of ['build/a', 'out/in/c', 'cm']) rmSync(join(root, path), { recursive: true });
  await task('[ ! -e build/a ]; [ -e build/b ]; [ ! -e cm ]; printf new >build/a; mkdir cm; touch cm/CMakeCache.txt');
  expect([...read('build/a'), host.sh('ls in').trim()]).toEqual(['new', 'c']);
  await task('[ -e cm/CMakeCache.txt ]');
});

test.for(SHELLS)('takes no output for current that was built again here, under %s', async (shell, { world }) => {
  const files = { '.gitignore': 'dist\ntarget\n*.info\n.env' };
  const { root, task, read, program } = await scene(world, files, { shell });
  // As a build tool does, it writes only what it lacks.
  const build = `mkdir -p dist target; touch target/.rustc_info.json
    for f in dist/a dist/same dist/z own.info .env; do [ -e $f ] || printf host >$f; done
    [ -e target/x ] || { touch target/x; chmod +x target/x; }`;
  writeFiles(root, { 'own.info': 'mine' });
  await task(build);
  writeFiles(root, { 'dist/a': 'new', 'dist/same': 'host', 'dist/z': 'new', 'own.info': 'new', '.env': 'new' });
  program('target/x', 'with other features');
  const look = 'for f in dist/a dist/z own.info target/x; do [ ! -e $f ]; done; [ -e dist/same ]; [ -e .env ]';
  expect(await task(look)).toContain('and 3 more changed here');
  expect(read('dist/a', 'own.info', 'target/x')).toEqual(['new', 'new', 'with other features']);
  await task(build);
  expect(read('dist/a', 'own.info', 'target/x')).toEqual(['host', 'new', null]);
  await task('[ -e dist/a ]; [ -e own.info ]; [ -e target/x ]');
});

test('names the outputs that are only here, and an install only if it is behind', async ({ world }) => {
  const files = { '.gitignore': 'dist\nbuild\nnode_modules', 'web/package.json': '{}', 'lib/source': '' };
  const { root, task } = await scene(world, files);
  writeFiles(root, { 'build/x': '', 'web/dist/a': '', 'node_modules/.pnpm/lock.yaml': 'one' });
  const stderr = await task('rm -rf build web/dist; printf one >pnpm-lock.yaml');
  expect(stderr).toContain('warning: build, web/dist: only here');
  expect(stderr).not.toContain('out of date');
  const next = await task('mkdir build web/dist; printf two >pnpm-lock.yaml');
  expect(next).toContain('node_modules here is out of date');
  expect(next).not.toContain('only here');
});

test('names the ignored settings that the command lacked, unless they are excluded', async ({ world }) => {
  const files = {
    '.mirror.yaml': project({ exclude: ['.env.local'] }),
    '.gitignore': '.env*',
    'web/package.json': '{}',
  };
  const { root, task } = await scene(world, files);
  writeFiles(root, { '.env': 'A=1', '.env.local': 'A=2', 'web/.env.test': 'A=3', 'web/.env/pyvenv.cfg': '' });
  for (const _ of ['cold', 'warm'])
    expect(await task('[ ! -e .env ]')).toContain('warning: .env, web/.env.test: ignored');
});

test("names an ignored lock file, unless it is a copy of the host's", async ({ world }) => {
  const { root, task } = await scene(world, { '.gitignore': '*.lock', 'crate/Cargo.toml': '' });
  writeFiles(root, { 'crate/Cargo.lock': 'mine', 'server.lock': '' });
  const resolve = 'for f in crate/Cargo.lock uv.lock; do [ -e $f ] || printf host >$f; done';
  for (const _ of ['cold', 'warm']) expect(await task(resolve)).toContain('warning: crate/Cargo.lock: ignored');
});

test("names loose ignored programs and sources in a mirror's first task, and in one that fails", async ({ world }) => {
  const noise = { 'src/a.o': '', 'notes.local.md': '', '.agent/settings.local.ts': '', 'src/made.local.ts': '' };
  const files = { '.gitignore': '*.local.*\n*.o\napp', 'src/a.ts': '', 'README.md': '', '.agent/settings.ts': '' };
  const { root, host, task, start, program } = await scene(world, files);
  writeFiles(root, { ...noise, 'src/keys.local.ts': '' });
  program('app', '');
  const warning = 'warning: app, src/keys.local.ts: ignored';
  expect(await task('touch src/made.local.ts')).toContain(warning);
  expect(await task('true')).not.toContain('warning');
  const failing = start('echo ready; until [ -e ~/go ]; do sleep 0.05; done; false');
  await until(() => failing.stdout());
  writeFiles(root, { 'src/too-new.ts': '' });
  host.sh('touch go');
  expect((await failing.done).stderr).toContain(warning);
});

test('prepares again when a file of its making was changed here', async ({ world }) => {
  const prepare = { run: 'mkdir -p gen; printf host >gen/client' };
  const { root, task } = await scene(world, { '.mirror.yaml': project({ prepare }), '.gitignore': 'gen' });
  await task('true');
  writeFiles(root, { 'gen/client': 'here' });
  expect(await task('[ -e gen/client ]')).toContain('gen/client changed here');
});

test('takes no deletion to a filesystem that is mounted in the mirror', async ({ world }) => {
  const { root, host, task } = await scene(world, { '.gitignore': 'out' });
  await task('mkdir -p out/m ~/outside; touch out/a ~/outside/canary');
  host.asRoot('mount --bind outside "$1/out/m"', `${host.root}/${host.mirrors()[0]}`);
  rmSync(join(root, 'out'), { recursive: true });
  expect(await task('true')).toContain('has a mount in out');
  expect(host.has(`${host.home}/outside/canary`)).toBe(true);
});

test('deletes what a plain run pulled, as the first task of a mirror', async ({ world }) => {
  const { client, root, task, read } = await scene(world, { '.gitignore': 'build\nout' });
  const line = 'mkdir build out; touch build/a out/b';
  await client.mirror(['run', '--pull', 'build', '--pull', 'out', '--', 'sh', '-c', line], { cwd: root });
  expect(await task('rm -r build out/b')).toContain('out/b: pulled earlier');
  expect(read('build/a', 'out/b')).toEqual([null, '']);
});

test('has its effect when it is rejoined, and deletes nothing that was edited after the start', async ({ world }) => {
  const { client, root, host, start, task, read } = await scene(world, { '.gitignore': 'out', a: 'a', b: 'b' });
  await task('mkdir out; printf 1 | tee out/old >out/edited');
  const line =
    'echo >>~/starts; echo ready; until [ -e ~/go ]; do sleep 0.05; done; mv a c; echo neat >b; rm out/*; pwd >out/new';
  const first = start(line);
  await until(() => first.stdout());
  first.child.kill('SIGKILL');
  await first.done;
  const again = start(line);
  await until(() => again.stdout());
  writeFiles(root, { 'out/edited': 'mine' });
  host.sh('touch go');
  expect([(await again.done).status, Number(host.sh('wc -l <starts'))]).toEqual([0, 1]);
  expect(read('a', 'b', 'c', 'out/old', 'out/edited', 'out/new')).toEqual([
    null,
    'neat\n',
    'a',
    null,
    'mine',
    `${root}\n`,
  ]);
  expect(readTrash(client)).toEqual([]);
});

test('passes though the mirror went before the client heard that nothing was written', async ({ world }) => {
  const { client, root, host, start, task } = await scene(world, { '.gitignore': '.env' }, { relay: {} });
  writeFiles(root, { '.env': '' });
  /** The release waits for the run to let go, which it does behind a dead link. */
  async function endUnheard(gate) {
    await task('true');
    const run = start(gated(host, gate));
    await until(() => run.stdout());
    await client.mirror(['release', '--purge', root]);
    host.relay.stall();
    openGate(host, gate);
    await until(() => host.mirrors().length === 0);
    return run;
  }
  const passed = { status: 0, stderr: expect.stringContaining('.env: ignored') };
  const cut = await endUnheard('first');
  host.relay.cut();
  expect.soft(await cut.done).toMatchObject(passed);

  const killed = await endUnheard('second');
  killed.child.kill('SIGKILL');
  host.relay.cut();
  await killed.done;
  expect(await client.mirror(['attach'], { cwd: root })).toMatchObject(passed);
});

test("leaves a toolchain's folder whole, though only what is in it is ignored, or nothing", async ({ world }) => {
  const { root, task, read } = await scene(world, { '.gitignore': 'cm/*\n!.gitkeep', 'cm/.gitkeep': '' });
  const stderr = await task(`
    mkdir -p env/lib/site-packages/x.dist-info node_modules/p; echo '*' >env/.gitignore
    touch env/pyvenv.cfg env/lib/x.py node_modules/p/index.js cm/CMakeCache.txt cm/Makefile cm/compile_commands.json`);
  expect(read('env', 'node_modules')).toEqual([null, null]);
  expect(readdirSync(join(root, 'cm'))).toEqual(['.gitkeep', 'compile_commands.json']);
  expect(stderr).toMatch(/Left there node_modules, env \(a toolchain/);
});

test('brings a build whose folder the install made, and nothing else of that', async ({ world }) => {
  const prepare = { run: 'mkdir -p dist vendor; printf first | tee dist/a >vendor/a', when_changed: ['lock'] };
  const files = { '.mirror.yaml': project({ prepare }), '.gitignore': 'dist\nvendor', lock: '' };
  const { task, read } = await scene(world, files);
  await task('printf second >dist/a');
  expect(read('dist/a', 'vendor')).toEqual(['second', null]);
});

test('has the same effect through attach, and from shards', async ({ world }) => {
  const { client, root, task, read } = await scene(world, { '.gitignore': 'out', a: 'a', b: 'b' });
  await task('mv a c; mkdir out; pwd >out/where', '--detach');
  expect((await client.mirror(['attach'], { cwd: root })).status).toBe(0);
  expect(read('a', 'c', 'out/where')).toEqual([null, 'a', `${root}\n`]);
  await task('mv b d; rm -r out; mkdir out; printf $MIRROR_SHARD | tee out/$MIRROR_SHARD >out/all', '--shards', '2');
  expect(read('b', 'd', 'out/1', 'out/2', 'out/all', 'out/all.shard-2')).toEqual([null, 'b', '1', '2', '1', '2']);
});

test.for([
  {
    tool: 'cargo',
    files: { 'Cargo.toml': '[package]\nname = "x"\nversion = "0.1.0"\n' },
    source: (status) => ({ 'src/main.rs': `fn main() { std::process::exit(${status}) }\n` }),
    build: '/usr/bin/cargo build -q --offline',
    program: 'target/debug/x',
    reports: [],
  },
  {
    tool: 'cmake',
    files: { 'CMakeLists.txt': 'cmake_minimum_required(VERSION 3.13)\nproject(x C)\nadd_executable(x x.c)\n' },
    source: (status) => ({ 'x.c': `int main(void) { return ${status}; }\n` }),
    build: 'cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=1 && cmake --build build',
    program: 'build/x',
    reports: ['build/compile_commands.json'],
  },
])('takes away the old program of $tool, and nothing else', async (row, { world, need }) => {
  const { tool, files, source, build, program, reports } = row;
  need(existsSync(`/usr/bin/${tool}`), tool);
  const { client, root, task, read } = await scene(world, { ...files, ...source(3), '.gitignore': 'target\nbuild' });
  const sh = async (line) =>
    (await client.spawn('sh', ['-c', line], { cwd: root, env: { PATH: '/usr/bin:/bin' } }).done).status;
  expect(await sh(`${build} && ${program}`)).toBe(3);
  const all = () => readdirSync(join(root, dirname(program)), { recursive: true });
  const before = all();
  writeFiles(root, source(4));
  expect(await task(build)).toContain(`mirror pull ${program}`);
  expect(all()).toEqual(before.filter((name) => name !== 'x'));
  for (const text of read(...reports)) expect(JSON.parse(text)[0].file).toBe(join(root, 'x.c'));
  await client.mirror(['pull', program], { cwd: root });
  await task(build);
  expect(await sh(program)).toBe(4);
});
