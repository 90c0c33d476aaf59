import * as z from 'zod/mini';
import { checked } from './checked.js';
import { boolean, choice, duration, list, mapping, number, optional, size, text } from './fields.js';
import { FORWARD_FORMS, parseForward } from './forward.js';
import { AFFINITIES, defaultProject, type ProjectConfig } from './project.js';
import { MOST_SHARDS } from './task.js';
import { validate } from './validate.js';
import { NAME_OR_PREFIX } from './variables.js';
import { parseYaml } from './yaml.js';

/** Built on use, since most starts need no schema. */
export function projectSchema() {
  const globs = list(text(/^(?!!)(?!(.*\/)?\.\.(\/|$)).*\S/s, 'must be a glob within the project, with no leading !'));

  const programs = list(text(/^[^-\s]\S*$/, 'must be the name of a program'));

  const forward = text().check(
    z.refine((value) => parseForward(value) !== undefined, { error: `must be ${FORWARD_FORMS}` }),
  );

  const taskSchema = mapping({
    run: z.union([z.array(text(/(?:)/)).check(z.minLength(1, { error: 'must have a word' })), text()], {
      error: 'must be a list of words, or a line of sh',
    }),
    pull: optional(globs, "Outputs to bring back, besides the project's."),
    pull_changed: optional(boolean(), 'Whether to bring back the source files that it changed.'),
    tags: optional(list(text()), "Tags that a host must have, besides the project's."),
    require: optional(programs, "Programs that a host must have, besides the project's."),
    env: optional(
      list(
        text(/^[A-Za-z_]\w*(=|\*?$)/, 'must be NAME, PREFIX* or NAME=VALUE'),
        'must be a list, of NAME or NAME=VALUE',
      ),
      'Variables to forward (NAME or PREFIX*) or set (NAME=VALUE).',
    ),
    timeout: optional(duration(), 'How long it may run.'),
    affinity: optional(choice(AFFINITIES), "Whether it waits for the host of this root's latest run."),
    memory: optional(size(), 'The memory that it reserves on its host, such as 4G. Default: what it recently took.'),
    shards: optional(number(1, MOST_SHARDS, 'whole'), 'How many jobs to split it into, over the hosts.'),
    service: optional(
      boolean(),
      'Whether it is a dev server or the like: edits reach it, and other commands run beside it.',
    ),
    forward: optional(
      list(forward),
      'Ports of the host to reach from this machine, each [LOCAL:]REMOTE. REMOTE may be MIRROR_PORT.',
    ),
  }).def.innerType;

  const taskName = z
    .string()
    .check(z.regex(/^\w[\w.:-]*$/, { error: 'must be a name of letters, digits and _ . : -' }));

  return mapping({
    include: optional(globs, 'Files to push although git ignores them.'),
    exclude: optional(globs, 'Files never to push, and to leave alone in the mirror.'),
    pull: optional(globs, 'Outputs to bring back after every run.'),
    pull_excludes: optional(globs, 'Files never to bring back.'),
    spares: optional(number(0, 100, 'whole'), 'How many released mirrors each host keeps for new worktrees.'),
    warm: optional(globs, "What a spare keeps besides tracked files and toolchains' folders."),
    env: optional(
      list(text(NAME_OR_PREFIX, 'must be the name of a variable, or PREFIX*')),
      'Local variables to forward, by name or PREFIX*.',
    ),
    tags: optional(list(text()), 'Tags that a host must have.'),
    require: optional(programs, 'Programs that a host must have.'),
    affinity: optional(choice(AFFINITIES), "Whether a run waits for the host of this root's latest run."),
    workspace: optional(boolean(), 'Whether this folder is the root of the repositories below it too.'),
    git: optional(boolean(), 'Whether the mirror gets a .git.'),
    refs: optional(list(text()), "Globs of further refs for the mirror's .git."),
    prepare: optional(
      mapping({
        run: text(),
        when_changed: optional(globs, 'The files that it depends on.'),
      }),
      'A shell line that runs on the host before the command, when the mirror is new or those files changed.',
    ),
    timeout: optional(duration(), 'How long a command may run.'),
    pull_changed: optional(boolean(), 'Whether to bring back the source files that a build changed.'),
    map_paths: optional(boolean(), "Whether local paths in arguments become the mirror's, and the reverse in output."),
    tasks: optional(
      z.nullable(z.record(taskName, taskSchema, { error: 'must be a mapping of names to tasks' })),
      'Named commands, for mirror task.',
    ),
    route: optional(
      list(
        text(
          /^(\w[\w.+-]*( +\S+)*|\w[\w.:-]*)$/,
          "must be a program's name, and perhaps its first arguments, or a task's name",
        ),
      ),
      'The leading words of commands, or the names of tasks, that run on a host, once mirror route on has allowed them.',
    ),
  });
}

const HOST_KEY = /^(hosts?|ssh|ssh_config|port|identity_file|remote_root|remote_state|setup|launcher)$/;

function checkProject(path: string, source: string): ProjectConfig {
  const advise = (key: string) =>
    HOST_KEY.test(key) ? 'A project cannot set it: move it to the inventory' : undefined;
  const { prepare, tasks, ...keys } = validate(path, parseYaml(path, source), projectSchema(), advise) ?? {};
  return {
    ...defaultProject(),
    ...keys,
    ...(tasks && { tasks }),
    ...(prepare && { prepare: { when_changed: [], ...prepare } }),
  };
}

/** A value that a task sets may be a secret, so no copy of that is made. */
export function parseProject(path: string, source: string): ProjectConfig {
  return checked(
    ['project', source],
    () => checkProject(path, source),
    ({ tasks }) => !Object.values(tasks ?? {}).some(({ env }) => env?.some((entry) => entry.includes('='))),
  );
}
