import * as z from 'zod/mini';
import { cachesField } from './caches-schema.js';
import { boolean, choice, list, mapping, number, optional, size, text } from './fields.js';
import { TRANSPORTS } from './host.js';
import { ENV_NAME } from './project.js';

/** ssh would take a leading dash for an option, and may hand the rest to a ProxyCommand's shell. */
export const DESTINATION = /^[^-\s\p{Cc}'"`$\\;&|<>(){},*?][^\s\p{Cc}'"`$\\;&|<>(){},*?]*$/u;
const DESTINATION_ERROR = 'must be a host name or user@host, with no leading dash, space or shell character';

function hostSchema() {
  const remotePath = text(
    /^(?!.*\/\.\.?(\/|$))(~|~?\/[^\p{Cc}]*)$/u,
    'must start with / or ~/, and have no . or .. part',
  );
  const variableName = z.string().check(z.regex(ENV_NAME, { error: 'a variable name has letters, digits and _ only' }));
  const variableValue = z.pipe(
    z.union([z.string(), z.number(), z.boolean(), z.null()], { error: 'must be text' }),
    z.transform((value) => String(value ?? '')),
  );
  const words = z.union([z.array(text(/^/)), text()], { error: 'must be a line of words, or a list of them' });
  return mapping({
    ssh: optional(text(DESTINATION, DESTINATION_ERROR), "The ssh destination. Default: the host's name."),
    port: optional(number(1, 65535, 'whole'), 'The ssh port.'),
    identity_file: optional(text(), 'A private key, as for ssh -i.'),
    ssh_config: optional(text(), 'An ssh configuration file, as for ssh -F.'),
    transport: optional(choice(TRANSPORTS), 'How to reach the host.'),
    remote_root: optional(remotePath, 'The folder of mirrors on the host.'),
    remote_state: optional(remotePath, 'The folder of jobs, caches and the hourly clean-up on the host.'),
    slots: optional(number(1, 1024, 'whole'), 'Builds at once, across all clients.'),
    memory: optional(size(), 'What all jobs together may take, such as 24G.'),
    tags: optional(list(text()), 'Labels for --tag.'),
    enabled: optional(boolean(), 'Whether the host is used without being named.'),
    env: optional(
      z.nullable(z.record(variableName, variableValue, { error: 'must be a mapping of NAME: value' })),
      'Variables for every build.',
    ),
    login_shell: optional(boolean(), "Whether builds get the environment of the account's login shell."),
    setup: optional(text(), 'POSIX shell that runs before each build.'),
    caches: optional(cachesField(), "The tools' caches that mirror keeps in remote_state, and reclaims."),
    launcher: optional(words, 'Words put before the command.'),
    connect_timeout_seconds: optional(number(0.1, 3600), 'How long to wait for a connection.'),
    job_timeout_hours: optional(number(0.0001, 100_000), 'When the host stops a job.'),
    gc_min_free_gb: optional(number(0, 1e9), 'The floor of free space, in GiB.'),
    gc_min_free_inodes_percent: optional(number(0, 100), 'The floor of free inodes.'),
    gc_sweep_interval_minutes: optional(number(0, 1e7), 'The least time between two sweeps.'),
    gc_unowned_grace_hours: optional(number(0, 1e6), 'How long a mirror with no owner record stays.'),
    gc_job_stale_hours: optional(number(0, 1e6), 'When a job with no status and no process counts as abandoned.'),
    gc_job_retention_hours: optional(number(0, 1e6), 'How long finished jobs stay.'),
    gc_repo_retention_days: optional(number(0, 1e5), 'How long unused caches stay, of repositories and of tools.'),
    gc_spare_retention_days: optional(number(0, 1e5), 'How long spares stay.'),
    gc_cache_max_percent: optional(
      number(0, 100, 'whole'),
      "The share of the disk above which tools' caches go before mirrors.",
    ),
  });
}

export type HostKeys = z.output<ReturnType<typeof hostSchema>>;

/** Built on use, since most starts need no schema. */
export function inventorySchema() {
  const host = hostSchema();
  const hostName = z.string().check(z.regex(DESTINATION, { error: `the name ${DESTINATION_ERROR}` }));
  const listedName = text(DESTINATION, DESTINATION_ERROR);
  return mapping({
    hosts: optional(
      z.union([z.record(hostName, host), z.array(listedName), z.null()], {
        error: 'must be a mapping of hosts, or a list of their names',
      }),
      'The build hosts, by name.',
    ),
    defaults: optional(host, 'Values for every host.'),
    fallback_local: optional(boolean(), 'Whether tasks and routed commands run on this machine when no host can.'),
    worktrees: optional(
      mapping({
        max: optional(number(0, 10_000, 'whole'), 'How many worktrees may exist at once.'),
        stale_hours: optional(number(0, 1e6), 'The age at which one whose owner is dead is removed.'),
        allow: optional(list(text()), 'Repositories, or folders above them, where they may be made.'),
      }),
      'Limits on the worktrees that mirror makes.',
    ),
  });
}
