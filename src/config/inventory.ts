import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseArgsStringToArgv } from 'string-argv';
import { UsageError } from '../system/errors.js';
import { checked } from './checked.js';
import { defaultHost, type HostConfig, type RemoteConfig, WORKTREE_DEFAULTS } from './host.js';
import { type HostKeys, inventorySchema } from './inventory-schema.js';
import { validate } from './validate.js';
import { parseYaml } from './yaml.js';

const REPLACED: Record<string, string> = {
  gc_interval_hours:
    'It is replaced by gc_sweep_interval_minutes, and by the hourly clean-up of: mirror host bootstrap',
  gc_retention_days:
    'It is replaced by gc_min_free_gb and gc_unowned_grace_hours for mirrors, gc_job_retention_hours and gc_repo_retention_days',
};

/** A local path in the inventory is relative to the inventory. */
function localFile(inventory: string, path: string): string {
  return path === '~' || path.startsWith('~/') ? join(homedir(), path.slice(1)) : resolve(dirname(inventory), path);
}

/** Nothing is expanded, and a backslash is text. So is a quote with no partner, which the splitter would drop. */
function splitWords(line: string): string[] {
  const quoted = (mark: string): string => (mark === '"' ? `'"'` : `"'"`);
  return parseArgsStringToArgv(
    line.replace(/"[^"]*"|'[^']*'|["']/g, (part) => (part.length > 1 ? part : quoted(part))),
  );
}

function tidy(path: string): string {
  return path.replace(/\/+/g, '/').replace(/(.)\/$/, '$1');
}

function toHost(path: string, name: string, defaults: HostKeys | undefined, own: HostKeys | undefined): HostConfig {
  const { launcher = [], ...keys } = { ...defaults, ...own };
  const host: HostConfig = {
    ...defaultHost(name),
    ...keys,
    is_root_unnamed: keys.remote_root === undefined,
    env: { ...defaults?.env, ...own?.env },
    launcher: typeof launcher === 'string' ? splitWords(launcher) : launcher,
  };
  host.remote_root = tidy(host.remote_root);
  host.remote_state = tidy(host.remote_state);
  if (host.identity_file) host.identity_file = localFile(path, host.identity_file);
  if (host.ssh_config && host.ssh_config !== 'none') host.ssh_config = localFile(path, host.ssh_config);
  return host;
}

function checkInventory(path: string, text: string): RemoteConfig {
  const file = parseYaml(path, text);
  const { hosts, defaults, worktrees, ...rest } =
    validate(path, file, inventorySchema(), (key) => (Object.hasOwn(REPLACED, key) ? REPLACED[key] : undefined)) ?? {};
  const names = Array.isArray(hosts) ? hosts : file.keysOf('hosts');
  const repeat = names.findIndex((name, index) => names.indexOf(name) < index);
  if (repeat >= 0)
    throw new UsageError(
      `${path}:${file.lineOf(['hosts', repeat])}: duplicate host ${names[repeat]}. Keep one of the two`,
    );
  if (names.length === 0)
    throw new UsageError(`${path}:${file.lineOf(['hosts'])}: no hosts. List at least one under hosts:`);
  const limits = { ...WORKTREE_DEFAULTS, ...worktrees };
  if (limits.allow) limits.allow = limits.allow.map((folder) => localFile(path, folder));
  return {
    source: path,
    hosts: names.map((name) => toHost(path, name, defaults, Array.isArray(hosts) ? undefined : hosts?.[name])),
    worktrees: limits,
    ...rest,
  };
}

/** Variables, `setup` lines and launchers may hold secrets, so no copy of those is made. */
export function parseInventory(path: string, text: string): RemoteConfig {
  return checked(
    ['inventory', path, text, homedir()],
    () => checkInventory(path, text),
    ({ hosts }) => hosts.every(({ env, setup, launcher }) => Object.keys(env).length + launcher.length === 0 && !setup),
  );
}
