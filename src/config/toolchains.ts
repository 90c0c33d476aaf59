import { lstatSync, readFileSync } from 'node:fs';
import { asBytes, type Bytes, localPath } from '../system/bytes.js';
import type { KnownCache } from './caches.js';
import { cmakeTasks, type FindTasks, fixedTasks, mesonTasks, pythonTasks, scriptTasks } from './found-tasks.js';
import { type Follow, followNode, followNpm, followPip } from './install-inputs.js';

/** How a folder that a toolchain made, and can make again, proves itself. */
export interface OwnFolder {
  /** Unset, it may have any name. */
  name?: string;
  /** Files that the tool writes there. One is enough. */
  markers: string[];
  /** Ends of the paths where tools keep caches of their own in it, which they check for themselves. */
  caches?: string[];
  /** How far down its final programs, reports and stamps lie. Nothing else in it is ever looked at. */
  depth: number;
  /** Names of folders in it that have none of those. Here and below, a name may have a `*`, but no space. */
  skips?: string[];
  /** Names of the files that come back from a host. */
  reports?: string[];
  /** Only where packages are installed: the names that change with an install. Its programs are not the project's. */
  stamps?: string[];
}

/** What a spare keeps of a folder that has one of these files. */
export interface SpareRule {
  markers: string[];
  /**
   * POSIX regular expressions for paths in the folder: what the tool checks for itself before it uses it. That leaves out
   * the last worktree's choices, its programs and its reports. One marker has to stay. Unset, the folder is an install,
   * which stays whole if `prepare` made it or `warm` names it.
   */
  keeps?: string[];
}

/** How a toolchain installs a project's dependencies. */
interface Install {
  /** The line that `init` writes. */
  run: string;
  /** A project's own line is taken for this install if it names one of the programs, or watches the lock file. */
  programs: string[];
  lock: string;
  /** Its copy of that among the packages. Times cannot tell if the tool writes the lock file last. */
  lockCopy?: string;
  /** Globs of all that it reads, from the folder that it runs in. */
  inputs: string[];
  follow?: Follow;
  cache?: KnownCache;
  /**
   * Set if it runs the project's own scripts, which may build from any source. No spare hands on what it leaves outside
   * its folder, but for these ends of paths, which come from its inputs alone.
   */
  byproducts?: string[];
  /** Variables that keep it from asking, and from skipping its work. */
  answers?: Record<string, string>;
  /** A command that may ask, and the flag that alone keeps it from that. */
  question?: { command: RegExp; flag: string };
}

/** All that mirror knows of a toolchain. */
export interface Toolchain {
  name: string;
  /** Of a family, only the first that fits is taken. */
  family: string;
  /** Files that must all be in a project's top folder. */
  signs: string[];
  /** The folder that it builds in, or installs to. */
  output?: string;
  folder?: OwnFolder;
  /** Names and prefixes of the variables that change its results. One row of a family is enough. */
  variables?: string;
  spare?: SpareRule[];
  prepare?: Install;
  /** The test, build and lint commands that `init` writes. */
  tasks?: FindTasks;
}

export type Installer = Toolchain & { prepare: Install };

// Of npm, pnpm, yarn 1 and later yarns.
const NODE_STAMPS = ['.package-lock.json', '.modules.yaml', '.yarn-integrity', '.yarn-state.yml'];
const NODE_MODULES: OwnFolder = {
  name: 'node_modules',
  markers: NODE_STAMPS,
  depth: 1,
  stamps: NODE_STAMPS,
  caches: ['.cache', '.vite', '.vite-temp', '.vitest', '.astro', '.tmp', '.pnpm-workspace-state*'].map(
    (name) => `node_modules/${name}`,
  ),
};
// cargo tags its folder as a cache only if it made the folder itself.
const CARGO_TARGET: OwnFolder = {
  markers: ['.rustc_info.json'],
  // As in TARGET/debug/examples/x.
  depth: 4,
  skips: ['deps', 'build', 'incremental', '.fingerprint', 'doc', 'package', 'tmp'],
  reports: ['junit.xml', 'lcov.info', 'cargo-timing.html'],
};
const VIRTUALENV: OwnFolder = { markers: ['pyvenv.cfg'], depth: 4, stamps: ['*.dist-info'], caches: ['__pycache__'] };
const CMAKE_BUILD: OwnFolder = {
  markers: ['CMakeCache.txt'],
  depth: 8,
  skips: ['CMakeFiles', '*-src', '*-subbuild', 'vcpkg_installed'],
  reports: ['compile_commands.json', 'LastTest.log', 'junit.xml', 'coverage.info', 'coverage.xml'],
};
const MESON_BUILD: OwnFolder = {
  markers: ['meson-private/coredata.dat'],
  depth: 8,
  skips: ['*.p', 'meson-private'],
  reports: ['compile_commands.json', 'testlog.txt', 'testlog.junit.xml', 'coverage.info', 'coverage.xml'],
};

// make builds an object again when its flags.make changes, and CMake writes that only if the flags differ.
const MAKE_OBJECTS: SpareRule = {
  markers: ['CMakeFiles/CMakeDirectoryInformation.cmake'],
  keeps: ['(^|/)CMakeFiles/([^/]+[.]dir/|CMakeDirectoryInformation[.]cmake$)'],
};
// Ninja's log has each object's command. A flags.make would speak for objects that Ninja has replaced since, so it goes.
const NINJA_OBJECTS: SpareRule = {
  markers: ['.ninja_log', 'CMakeCache.txt', 'meson-private/coredata.dat'],
  keeps: ['^[.]ninja_(log|deps)$', '(^|/)(CMakeFiles/[^/]+[.]dir|[^/]+[.]p)/.*[.](o|gch|pch|gcno|dwo)$'],
};
// A profile's folder may lie in that of a target. Programs and tests in deps/ have no extension.
const CARGO_UNITS: SpareRule = {
  markers: ['.rustc_info.json', 'debug/.cargo-lock', 'release/.cargo-lock'],
  keeps: [
    '^([.]rustc_info[.]json|CACHEDIR[.]TAG|[^/]+/[.]cargo-lock)$',
    '^([^/]+/)?[^/]+/([.]fingerprint|build|incremental)/[^/]+-[0-9a-z]+/',
    '^([^/]+/)?[^/]+/deps/[^/]+[.](d|rlib|rmeta|so|dylib|o|dwo)$',
  ],
};

/** Any tool may put this file in a folder of its own. It counts only with the signature at its start. */
const CACHE_TAG = { name: 'CACHEDIR.TAG', signature: 'Signature: 8a477f597d28d172789f06886806bc55' };

/** One with that tag, or that `prepare` made, of a tool that has no row. */
export const OTHER_FOLDER: OwnFolder = { markers: [CACHE_TAG.name], depth: 3 };

const NODE_INPUTS = ['**/package.json', '**/.npmrc', 'patches', '.nvmrc', '.node-version', '**/*.prisma'];
const YARN_INPUTS = ['.yarnrc', '.yarnrc.yml', '.yarn/patches', '.yarn/plugins', '.yarn/releases'];
const NODE_BYPRODUCTS = ['.husky/*', '.yarn', '.yarn/*', '.pnp.*'];
const PYTHON_BYPRODUCTS = ['*.egg-info', '__pycache__'];
const NO_PURGE_QUESTION = '--config.confirmModulesPurge=false';

function node(
  name: 'npm' | 'pnpm' | 'yarn' | 'bun',
  signs: string[],
  run: string,
  more: Partial<Install> = {},
): Toolchain {
  const [lock = ''] = signs;
  const prepare = {
    run,
    programs: [name],
    lock,
    follow: name === 'npm' ? followNpm : followNode,
    cache: name,
    byproducts: NODE_BYPRODUCTS,
    ...more,
    answers: { COREPACK_ENABLE_DOWNLOAD_PROMPT: '0', ...more.answers },
    inputs: [lock, ...(more.inputs ?? []), ...NODE_INPUTS],
  };
  return {
    name,
    family: 'node',
    signs,
    output: 'node_modules',
    folder: NODE_MODULES,
    prepare,
    tasks: scriptTasks(name),
  };
}

function pip(lists: string[]): Toolchain {
  return {
    name: 'pip',
    family: 'python',
    signs: lists,
    output: '.venv',
    folder: VIRTUALENV,
    prepare: {
      run: `python3 -m venv --clear .venv && .venv/bin/pip install -r ${lists.join(' -r ')}`,
      programs: ['pip', 'pip3'],
      lock: 'requirements.txt',
      inputs: ['requirements*.txt', 'constraints*.txt', '.python-version'],
      follow: followPip,
      cache: 'pip',
      byproducts: PYTHON_BYPRODUCTS,
      answers: { PIP_NO_INPUT: '1' },
    },
    tasks: pythonTasks(lists, (tool) => ['.venv/bin/python', '-m', tool]),
  };
}

const CARGO_TASKS = fixedTasks({
  test: 'cargo test',
  build: 'cargo build',
  check: 'cargo check',
  lint: 'cargo clippy',
});
const GO_TASKS = fixedTasks({ test: 'go test ./...', build: 'go build ./...', lint: 'go vet ./...' });

const TOOLCHAINS: readonly Toolchain[] = [
  node('pnpm', ['pnpm-lock.yaml'], `pnpm install --frozen-lockfile ${NO_PURGE_QUESTION}`, {
    lockCopy: '.pnpm/lock.yaml',
    inputs: ['pnpm-workspace.yaml', '.pnpmfile.*'],
    answers: { pnpm_config_optimistic_repeat_install: 'false' },
    question: { command: /\bpnpm +(install|i)(?=[\s;&|)]|$)/g, flag: NO_PURGE_QUESTION },
  }),
  node('bun', ['bun.lock'], 'bun install --frozen-lockfile', { inputs: ['bunfig.toml'] }),
  node('bun', ['bun.lockb'], 'bun install --frozen-lockfile', { inputs: ['bunfig.toml'] }),
  {
    ...node('yarn', ['yarn.lock', '.yarnrc.yml'], 'yarn install --immutable', { inputs: YARN_INPUTS }),
    output: undefined,
  },
  node('yarn', ['yarn.lock'], 'yarn install --frozen-lockfile', { inputs: YARN_INPUTS }),
  node('npm', ['package-lock.json'], 'npm ci'),
  node('npm', ['npm-shrinkwrap.json'], 'npm ci'),
  {
    name: 'npm',
    family: 'node',
    signs: ['package.json'],
    tasks: scriptTasks('npm'),
    variables: 'NODE_ENV NODE_OPTIONS NODE_DEBUG NODE_NO_WARNINGS BABEL_ENV',
    output: 'node_modules',
    folder: NODE_MODULES,
  },
  {
    name: 'cargo',
    family: 'rust',
    signs: ['Cargo.toml', 'Cargo.lock'],
    output: 'target',
    folder: CARGO_TARGET,
    spare: [CARGO_UNITS],
    prepare: {
      run: 'cargo fetch --locked',
      programs: ['cargo'],
      lock: 'Cargo.lock',
      inputs: ['Cargo.lock', '**/Cargo.toml', '.cargo/config*', 'rust-toolchain*'],
    },
    tasks: CARGO_TASKS,
  },
  {
    name: 'cargo',
    family: 'rust',
    signs: ['Cargo.toml'],
    tasks: CARGO_TASKS,
    variables: `RUSTFLAGS RUSTDOCFLAGS RUSTUP_TOOLCHAIN RUSTC_BOOTSTRAP RUST_BACKTRACE RUST_LOG RUST_MIN_STACK RUST_TEST_*
      CARGO_BUILD_TARGET CARGO_BUILD_RUSTFLAGS CARGO_TARGET_DIR CARGO_INCREMENTAL CARGO_PROFILE_* CARGO_TERM_COLOR`,
    output: 'target',
    folder: CARGO_TARGET,
  },
  {
    name: 'CMake',
    family: 'c',
    signs: ['CMakeLists.txt'],
    tasks: cmakeTasks,
    variables: `CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LDLIBS MAKEFLAGS ASAN_OPTIONS LSAN_OPTIONS TSAN_OPTIONS
      UBSAN_OPTIONS CMAKE_BUILD_TYPE CMAKE_GENERATOR CMAKE_EXPORT_COMPILE_COMMANDS CTEST_* GTEST_*`,
    output: 'build',
    folder: CMAKE_BUILD,
    spare: [MAKE_OBJECTS, NINJA_OBJECTS],
  },
  {
    name: 'Meson',
    family: 'c',
    signs: ['meson.build'],
    tasks: mesonTasks,
    folder: MESON_BUILD,
    spare: [NINJA_OBJECTS],
  },
  {
    name: 'Go',
    family: 'go',
    signs: ['go.mod', 'go.sum'],
    prepare: {
      run: 'go mod download',
      programs: ['go'],
      lock: 'go.sum',
      inputs: ['go.mod', 'go.sum', 'go.work', 'go.work.sum'],
      cache: 'go-mod',
    },
    tasks: GO_TASKS,
  },
  {
    name: 'Go',
    family: 'go',
    signs: ['go.mod'],
    tasks: GO_TASKS,
    variables: 'GOFLAGS GOOS GOARCH GODEBUG GOEXPERIMENT GORACE GOTOOLCHAIN CGO_*',
  },
  {
    name: 'uv',
    family: 'python',
    signs: ['uv.lock'],
    folder: VIRTUALENV,
    prepare: {
      run: 'uv sync --locked',
      programs: ['uv'],
      lock: 'uv.lock',
      inputs: ['uv.lock', '**/pyproject.toml', 'setup.py', 'setup.cfg', 'uv.toml', '.python-version'],
      cache: 'uv',
      byproducts: PYTHON_BYPRODUCTS,
    },
    tasks: pythonTasks(['uv.lock'], (tool) => ['uv', 'run', tool]),
  },
  pip(['requirements.txt', 'requirements-dev.txt']),
  pip(['requirements.txt']),
  {
    name: 'pip',
    family: 'python',
    signs: ['pyproject.toml'],
    tasks: pythonTasks(['pyproject.toml', 'pytest.ini', 'tox.ini', 'conftest.py'], (tool) => [tool]),
    variables: 'PYTHONPATH PYTHONWARNINGS PYTHONHASHSEED PYTHONOPTIMIZE PYTHONDEVMODE PYTEST_ADDOPTS',
    output: '.venv',
    folder: VIRTUALENV,
  },
];

/** They count in any project, since one toolchain often calls another. */
export const TOOLCHAIN_VARIABLES: readonly string[] = [
  'CI TZ DEBUG NO_COLOR FORCE_COLOR CLICOLOR_FORCE SOURCE_DATE_EPOCH',
  ...TOOLCHAINS.flatMap(({ variables }) => variables ?? []),
].flatMap((line) => line.split(/\s+/));

export function detectToolchains(has: (name: string) => boolean): Toolchain[] {
  const fitting = TOOLCHAINS.filter(({ signs }) => signs.every(has));
  return fitting.filter((toolchain) => fitting.find(({ family }) => family === toolchain.family) === toolchain);
}

export const OWN_FOLDERS = [...new Set(TOOLCHAINS.flatMap(({ folder }) => folder ?? []))];

export const OWN_MARKERS: readonly string[] = OWN_FOLDERS.flatMap(({ markers }) => markers);

/** Names that show a folder to be a project, whatever a toolchain has built in it. */
export const PROJECT_SIGNS: readonly string[] = [...new Set(['.git', ...TOOLCHAINS.flatMap(({ signs }) => signs)])];

/** On a host nothing is the user's own work, so there the name is proof enough. */
export const NAMED_FOLDERS: readonly string[] = OWN_FOLDERS.flatMap(({ name }) => name ?? []);

/** Names of folders that have nothing to bring back from a host, with a marker or without. */
export const LITTER: readonly string[] = [...NAMED_FOLDERS, '__pycache__', 'CMakeFiles'];

/** Each lock file, with the usual folder beside it that its packages are installed to. */
export const INSTALLS = TOOLCHAINS.flatMap(({ signs: [lockFile = ''], folder, prepare }) =>
  prepare && folder?.stamps
    ? { lockFile, folder: folder.name ?? '.venv', markers: folder.markers, lockCopy: prepare.lockCopy }
    : [],
);

/** The first that fits a folder counts. */
export const SPARE_RULES: readonly SpareRule[] = [
  ...new Set(TOOLCHAINS.flatMap(({ spare }) => spare ?? [])),
  ...new Set(TOOLCHAINS.flatMap(({ folder }) => (folder && !folder.name && isKeptWhole(folder) ? folder : []))),
];

export const INSTALLERS = TOOLCHAINS.filter((toolchain): toolchain is Installer => toolchain.prepare !== undefined);

/** Files that fix the versions of dependencies. Some are of tools that have no row. */
export const LOCK_FILES: readonly string[] = [
  ...new Set(INSTALLERS.map(({ prepare }) => prepare.lock)),
  ...'poetry.lock Pipfile.lock pdm.lock Gemfile.lock composer.lock go.work'.split(' '),
];

/** A folder with one of these is the top of a project or package. */
export const BUILD_FILES: readonly string[] =
  'package.json Makefile makefile GNUmakefile Cargo.toml go.mod pyproject.toml Pipfile Gemfile composer.json'.split(
    ' ',
  );

export const TOOL_CACHES: readonly string[] = OWN_FOLDERS.flatMap(({ caches }) => caches ?? []);

/** These files prove a folder that its own build tool checks. */
export const BUILD_MARKERS: readonly string[] = SPARE_RULES.flatMap(({ markers, keeps }) => (keeps ? markers : []));

/** Caches whose tool checks each entry against its source. A tag proves no such thing: .tox and .pytest_cache have one. */
export const SPARE_CACHES: readonly string[] = ['**/.mypy_cache', '**/.ruff_cache'];

function isKeptWhole(own: OwnFolder): boolean {
  return !TOOLCHAINS.some(({ folder, spare }) => folder === own && spare);
}

/**
 * Whether a folder below a root is a toolchain's by its own marker. A name such as `build` proves nothing. Nor does a
 * marker beside a project's own files, as after `cmake .`. The caller rules out a folder with tracked files.
 */
export function isToolchainFolder(root: string, folder: Bytes): boolean {
  const pathOf = (name: string): string | Buffer => localPath(root, asBytes(`${folder}/${name}`));
  const has = (name: string): boolean => {
    try {
      return lstatSync(pathOf(name), { throwIfNoEntry: false })?.isFile() ?? false;
    } catch {
      return false;
    }
  };
  const isMarked =
    OWN_FOLDERS.some(({ name, markers }) => (!name || `/${folder}`.endsWith(`/${name}`)) && markers.some(has)) ||
    (has(CACHE_TAG.name) && readFileSync(pathOf(CACHE_TAG.name), 'latin1').startsWith(CACHE_TAG.signature));
  return isMarked && detectToolchains(has).length === 0;
}
