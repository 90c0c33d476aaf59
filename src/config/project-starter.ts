import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { errorCode, UsageError } from '../system/errors.js';
import { readIfThere } from '../system/files.js';
import { PROJECT_FILE } from '../system/paths.js';

/** A toolchain, as a project's top folder shows it. */
export interface Toolchain {
  name: string;
  /** Of a family, only the first that fits is taken. */
  family: string;
  /** Files that must all be there. */
  signs: string[];
  /** The folder that it builds in, or installs to. */
  output?: string;
  prepare?: { run: string; inputs: string[] };
}

function node(name: string, signs: string[], run: string, ...more: string[]): Toolchain {
  const inputs = [...signs, ...more, '**/package.json'];
  return { name, family: 'node', signs, output: 'node_modules', prepare: { run, inputs } };
}

const TOOLCHAINS: readonly Toolchain[] = [
  node('pnpm', ['pnpm-lock.yaml'], 'pnpm install --frozen-lockfile', 'pnpm-workspace.yaml'),
  { ...node('yarn', ['yarn.lock', '.yarnrc.yml'], 'yarn install --immutable'), output: undefined },
  node('yarn', ['yarn.lock'], 'yarn install --frozen-lockfile'),
  node('npm', ['package-lock.json'], 'npm ci'),
  node('npm', ['npm-shrinkwrap.json'], 'npm ci'),
  { name: 'npm', family: 'node', signs: ['package.json'], output: 'node_modules' },
  {
    name: 'cargo',
    family: 'rust',
    signs: ['Cargo.toml', 'Cargo.lock'],
    output: 'target',
    prepare: { run: 'cargo fetch --locked', inputs: ['Cargo.lock'] },
  },
  { name: 'cargo', family: 'rust', signs: ['Cargo.toml'], output: 'target' },
  { name: 'CMake', family: 'c', signs: ['CMakeLists.txt'], output: 'build' },
  {
    name: 'Go',
    family: 'go',
    signs: ['go.mod', 'go.sum'],
    prepare: { run: 'go mod download', inputs: ['go.mod', 'go.sum'] },
  },
  { name: 'Go', family: 'go', signs: ['go.mod'] },
  {
    name: 'uv',
    family: 'python',
    signs: ['uv.lock'],
    prepare: { run: 'uv sync --locked', inputs: ['uv.lock', 'pyproject.toml'] },
  },
  {
    name: 'pip',
    family: 'python',
    signs: ['requirements.txt'],
    output: '.venv',
    prepare: {
      run: 'python3 -m venv --clear .venv && .venv/bin/pip install -r requirements.txt',
      inputs: ['requirements*.txt'],
    },
  },
  { name: 'pip', family: 'python', signs: ['pyproject.toml'], output: '.venv' },
];

/** From version 2 on, yarn makes node_modules only with one of these linkers. */
const YARN_LINKS = /^nodeLinker:\s*["']?(node-modules|pnpm)/m;

export function detectToolchains(has: (name: string) => boolean): Toolchain[] {
  const fitting = TOOLCHAINS.filter(({ signs }) => signs.every(has));
  return fitting.filter((toolchain) => fitting.find(({ family }) => family === toolchain.family) === toolchain);
}

export function projectText(toolchains: readonly Toolchain[]): string {
  const steps = toolchains.flatMap(({ prepare }) => prepare ?? []);
  const inputs = steps.flatMap((step) => step.inputs).map((glob) => (glob.includes('*') ? `"${glob}"` : glob));
  const names = toolchains.map(({ name }) => name).join(', ');
  return [
    `# How mirror builds this project${names && ` (${names})`}. Commit it, so that every worktree has it.`,
    '',
    '# Each host keeps this many released mirrors. A new worktree takes one over, with the outputs that git ignores.',
    'spares: 2',
    ...(steps.length === 0
      ? []
      : [
          '',
          '# Runs on the host before the command, when the mirror is new or these files changed.',
          'prepare:',
          `  run: ${steps.map(({ run }) => run).join(' && ')}`,
          `  when_changed: [${inputs.join(', ')}]`,
        ]),
    '',
  ].join('\n');
}

/** Never over an existing file, nor through a link. Returns what it found in the root. */
export function writeProjectFile(root: string): Toolchain[] {
  const path = join(root, PROJECT_FILE);
  const toolchains = detectToolchains((name) => existsSync(join(root, name))).map((toolchain) =>
    toolchain.signs.includes('.yarnrc.yml') && YARN_LINKS.test(readIfThere(join(root, '.yarnrc.yml')) ?? '')
      ? { ...toolchain, output: 'node_modules' }
      : toolchain,
  );
  try {
    writeFileSync(path, projectText(toolchains), { flag: 'wx' });
  } catch (error) {
    const code = errorCode(error);
    if (code === 'EEXIST') throw new UsageError(`${path} exists already. Edit it, or move it away first`);
    throw new UsageError(`cannot write ${path} (${code}). Check that the folder is yours, and the free space`);
  }
  return toolchains;
}
