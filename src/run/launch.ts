import type { HostConfig } from '../config/host.js';
import type { Launch } from '../host/api/start.js';
import { originOf } from '../state/origin.js';
import { owesPull } from '../state/runs.js';
import type { Tree } from '../sync/tree/tree.js';
import { showCommand } from '../system/shell.js';
import { ambientFor } from './ambient.js';
import { needsOfFolder } from './current-folder.js';
import { mapArguments } from './map-paths.js';
import { prepareOf } from './prepare.js';
import type { Root } from './root.js';
import type { Io, RunSpec } from './spec.js';

/** Where a command is about to start. */
interface Site {
  host: HostConfig;
  /** The mirror's path. */
  mirror: string;
  /** What was pushed for it. With none, nothing is prepared. */
  tree?: Tree;
  hasInput: boolean;
}

/** All that a host is told in order to start a job. */
export function launchOf({ path, access: { client } }: Root, id: string, spec: RunSpec, io: Io, site: Site): Launch {
  const { command, folder, env, timeoutSeconds = Number.POSITIVE_INFINITY } = spec;
  return {
    meta: { id, root: path, client: client.id, user: client.label, command: showCommand(command), ...originOf(path) },
    command: spec.mapsPaths ? mapArguments(command, path, site.mirror) : command,
    folder,
    emptyFolders: site.tree?.emptyFolders ?? [],
    env: { ...ambientFor(spec.ambient, path, site.mirror), ...env },
    umask: process.umask(),
    timeoutSeconds: Math.min(timeoutSeconds, site.host.job_timeout_hours * 3600),
    prepare: site.tree && prepareOf(spec, site.tree),
    needs: site.tree && needsOfFolder(site.tree, spec.givenIn),
    ports: spec.ports,
    tty: io.terminal?.size(),
    hasInput: site.hasInput,
    mergesOutput: Boolean(io.mergeOutput),
    isDetached: Boolean(spec.detach),
    awaitsClient: Boolean(spec.rejoins),
    pulls: owesPull(spec),
  };
}
