import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { TOP, writeFiles } from './client.mjs';
import { writeScript } from './sshd.mjs';

// A project for each toolchain that stores its own path. None needs a network, and `size` scales its cold build.
// `line` builds and tests it, and prints the word that `saying` put in its code. With `broken` it has to fail.
// `warmth` is a file that a build from a spare has no need to write again.

export function addWorktree(client, root, name = 'second', commit = 'HEAD') {
  const path = join(client.home, name);
  client.git(root, 'worktree', 'add', '-q', '--detach', path, commit);
  return path;
}

const count = (length) => Array.from({ length }, (_, index) => index);
const each = (length, entry) => Object.fromEntries(count(length).map(entry));
const lines = (length, line) => `${count(length).map(line).join('\n')}\n`;

/** Packs the files into `archive`, by a command that is run in their folder. */
function pack(root, archive, files, program, ...args) {
  const stage = join(root, 'stage');
  writeFiles(stage, files);
  mkdirSync(join(root, 'vendor'), { recursive: true });
  execFileSync(program, [...args, join(root, 'vendor', archive), ...new Set(Object.keys(files).map(topOf))], {
    cwd: stage,
  });
  rmSync(stage, { recursive: true });
}

const topOf = (path) => path.split('/')[0];

/** A package that lies in `vendor`, and that no project declares. */
export const PAD = { tarball: 'pad.tgz', wheel: 'pad-1.0-py3-none-any.whl' };

function packWheel(root, name, modules) {
  const files = {
    [`${name}/__init__.py`]: '',
    ...modules,
    [`${name}-1.0.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1.0\n`,
    [`${name}-1.0.dist-info/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    [`${name}-1.0.dist-info/RECORD`]: '',
  };
  pack(root, `${name}-1.0-py3-none-any.whl`, files, '/usr/bin/python3', '-m', 'zipfile', '-c');
}

function packTarballs(root, size) {
  for (const name of ['pad', ...count(size).map((unit) => `dep${unit}`)]) {
    const files = {
      'package/package.json': `{"name":"${name}","version":"1.0.0"}`,
      'package/index.js': '',
      ...each(40, (n) => [`package/d${n % 8}/m${n}.js`, `exports.name = '${name}.${n}';\n`]),
    };
    pack(root, `${name}.tgz`, files, 'tar', 'czf');
  }
}

const tarballs = (size) => each(size, (unit) => [`dep${unit}`, `file:vendor/dep${unit}.tgz`]);

/** It leaves a cache in node_modules, as test runners do. */
const NODE_TEST = `const fs = require('node:fs');
require('dep0');
require('lib');
fs.mkdirSync('node_modules/.vite', { recursive: true });
fs.writeFileSync('node_modules/.vite/results.json', String(Date.now()));
`;

const cmake = {
  isInstalled: existsSync('/usr/bin/cmake'),
  output: 'build',
  warmth: 'build/CMakeFiles/app.dir/src/u1.c.o',
  line: '{ cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build -j2 && (cd build && ctest); } >&2 && build/app',
  files: (size) => ({
    'CMakeLists.txt':
      'cmake_minimum_required(VERSION 3.13)\nproject(app C)\nfile(GLOB units src/*.c)\nadd_executable(app ${units})\nenable_testing()\nadd_test(runs app)\n',
    ...each(size, (unit) => [
      `src/u${unit}.c`,
      lines(
        60,
        (n) => `int u${unit}_${n}(int *v, int t) { for (int i = 0; i < v[0]; i++) t += v[i] * ${n}; return t; }`,
      ),
    ]),
  }),
  saying: (word) => ({ 'src/main.c': `#include <stdio.h>\nint main(void) { puts("${word}"); }\n` }),
  broken: { 'src/u0.c': '#error broken\n' },
};

const cargo = {
  isInstalled: existsSync('/usr/bin/cargo'),
  output: 'target',
  warmth: 'target/debug/deps/libdep-*.rlib',
  line: 'cargo test --offline -q --lib -- --nocapture >target.log 2>&1 && sed -n "s/^said //p" target.log',
  files: (size) => ({
    '.gitignore': 'target\ntarget.log\nCargo.lock\n',
    'Cargo.toml':
      '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\ndep = { path = "dep" }\n[profile.dev.package.dep]\nopt-level = 2\n',
    'dep/Cargo.toml': '[package]\nname = "dep"\nversion = "0.1.0"\nedition = "2021"\n',
    'dep/src/lib.rs': lines(
      size,
      (n) => `pub fn f${n}(v: &mut Vec<u64>) -> String { v.sort_by_key(|x| x ^ ${n}); format!("{:?}", v) }`,
    ),
    'src/lib.rs': `#[test]
fn reads_its_fixture() {
    let word = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/fixture")).unwrap();
    println!("\\nsaid {word}");
    assert_ne!(word, "broken");
    assert_eq!(dep::f0(&mut vec![2, 1]), "[1, 2]");
}
`,
  }),
  saying: (word) => ({ fixture: word }),
  broken: { fixture: 'broken' },
};

const WHEEL = 'dep-1.0-py3-none-any.whl';

const virtualenv = {
  isInstalled: existsSync('/usr/share/python-wheels'),
  output: '.venv',
  warmth: '.venv/lib/*/site-packages/dep/m0.py',
  line: '.venv/bin/python -m unittest -q test_app',
  // The .pth file is what an editable install writes, which would need a build backend from the network.
  prepare: {
    run: 'python3 -m venv --clear .venv && .venv/bin/pip install -q --no-index -r requirements.txt && for site in .venv/lib/*/site-packages; do echo "$PWD/src" >"$site/app.pth"; done',
    when_changed: ['requirements.txt'],
  },
  files: () => ({
    '.gitignore': '.venv\n__pycache__\n',
    'requirements.txt': `vendor/${WHEEL}\n`,
    'test_app.py': 'import unittest\nclass App(unittest.TestCase):\n    def test_imports(self):\n        import app\n',
  }),
  vendor(root, size) {
    packWheel(root, 'pad');
    packWheel(
      root,
      'dep',
      each(size, (unit) => [`dep/m${unit}.py`, lines(200, (n) => `def f${n}(v): return [x * ${n} for x in v]`)]),
    );
  },
  saying: (word) => ({ 'src/app.py': `import dep\nprint("${word}")\n` }),
  broken: { 'src/app.py': 'raise SystemExit(1)\n' },
};

const PNPM = join(TOP, 'node_modules/pnpm');

/** A copy, since the host's user may not be able to read this checkout. */
export function installPnpm(host) {
  cpSync(PNPM, join(host.folder, 'pnpm'), { recursive: true });
  writeScript(join(host.folder, 'shims/pnpm'), `exec node ${host.folder}/pnpm/bin/pnpm.cjs "$@"`);
}

const pnpm = {
  isInstalled: existsSync(PNPM),
  output: 'node_modules',
  warmth: 'node_modules/.modules.yaml',
  line: 'node main.js',
  prepare: { run: 'pnpm install --offline --frozen-lockfile', when_changed: ['pnpm-lock.yaml'] },
  files: (size) => ({
    '.npmrc': 'update-notifier=false\n',
    'pnpm-workspace.yaml': 'packages: [lib]\n',
    'package.json': JSON.stringify({
      name: 'app',
      dependencies: { lib: 'workspace:*' },
      devDependencies: tarballs(size),
    }),
    'lib/package.json': '{"name":"lib","version":"1.0.0"}',
    'main.js': NODE_TEST,
  }),
  vendor(root, size, client) {
    packTarballs(root, size);
    const args = [join(PNPM, 'bin/pnpm.cjs'), 'install', '--offline', '--lockfile-only'];
    execFileSync(process.execPath, args, { cwd: root, env: client.env, stdio: 'pipe' });
  },
  install: installPnpm,
  saying: (word) => ({ 'lib/index.js': `console.log('${word}');\n` }),
  broken: { 'lib/index.js': 'process.exit(1);\n' },
};

export const NPM = {
  ...pnpm,
  isInstalled: true,
  prepare: { run: 'npm ci --offline', when_changed: ['package-lock.json'] },
  files: (size) => ({
    '.npmrc': 'update-notifier=false\naudit=false\nfund=false\n',
    'package.json': JSON.stringify({ name: 'app', workspaces: ['lib'], devDependencies: tarballs(size) }),
    'lib/package.json': '{"name":"lib","version":"1.0.0"}',
    'main.js': NODE_TEST,
  }),
  vendor(root, size, client) {
    packTarballs(root, size);
    execFileSync('npm', ['install', '--offline', '--package-lock-only'], { cwd: root, env: client.env, stdio: 'pipe' });
  },
  install: undefined,
};

export const TOOLCHAINS = { CMake: cmake, cargo, virtualenv, pnpm };

/** Commits the toolchain's project, with these keys in its project file. */
export function makeProject(client, host, toolchain, size, keys) {
  const root = client.project('app', {
    '.gitignore': `${toolchain.output}\n`,
    '.mirror.yaml': JSON.stringify({ prepare: toolchain.prepare, ...keys }),
    ...toolchain.files(size),
    ...toolchain.saying('first'),
  });
  toolchain.install?.(host);
  toolchain.vendor?.(root, size, client);
  client.commit(root);
  return root;
}
