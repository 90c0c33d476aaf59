import type { HostConfig } from '../config/host.js';
import { HostError } from '../system/errors.js';
import { NOT_INSTALLED, startProgram } from '../system/programs.js';
import { blockedOtherwise } from '../system/sandbox.js';

/** What ssh would use for a host: lower-case keywords, each with all its values. */
export type SshSettings = Map<string, string[]>;

/** The inventory's part of an ssh command line, ending with the destination. */
export function destinationArgs(host: HostConfig): string[] {
  return [
    ...(host.ssh_config ? ['-F', host.ssh_config] : []),
    ...(host.port ? ['-p', String(host.port)] : []),
    ...(host.identity_file ? ['-i', host.identity_file] : []),
    '--',
    host.ssh.replace(/^(?!ssh:)(.*@)?\[(.*)\]$/, '$1$2'),
  ];
}

/** Only ssh itself knows what Include, Match and its defaults come to. */
export async function resolveSsh(host: HostConfig): Promise<SshSettings> {
  const { status, stdout, stderr } = await (await startProgram('ssh', ['-G', ...destinationArgs(host)])).done;
  if (status !== 0) {
    const said = stderr.trim().split(/\r?\n/)[0] || `status ${status}`;
    const detail =
      status === NOT_INSTALLED
        ? 'ssh is not installed on this machine. Install the OpenSSH client'
        : [`ssh refuses its configuration: ${said}`, blockedOtherwise(said)].filter(Boolean).join('. ');
    throw new HostError(host.name, 'config', detail);
  }
  const settings: SshSettings = new Map();
  for (const [, key = '', value = ''] of stdout.toString().matchAll(/^(\S+) (.*)$/gm)) {
    settings.set(key, [...(settings.get(key) ?? []), value]);
  }
  return settings;
}

/** The value of a keyword, unless it is unset or `none`. */
export function setting(settings: SshSettings, key: string): string | undefined {
  const value = settings.get(key)?.[0];
  return value === 'none' ? undefined : value;
}
