import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { writeFiles } from './client.mjs';
import { floor } from './plant.mjs';
import { installPnpm } from './toolchains.mjs';

const DISK_MIB = 24;
/** npm keeps a package twice, and pnpm once. Either way an install fits in the floor. */
const TOOLS = [
  { mib: 5, line: 'npm install --offline --no-audit --no-fund --no-update-notifier' },
  { mib: 10, line: 'pnpm install --offline' },
];

/** A package that no other has, and that does not compress. It lies beside the small disk, as a registry would. */
function pack(folder, mib) {
  writeFiles(folder, {
    'package/package.json': '{"name":"dep","version":"1.0.0"}',
    'package/data': randomBytes(mib * 2 ** 20),
  });
  execFileSync('sh', ['-c', 'tar -cf - package | gzip -1 >dep.tgz'], { cwd: folder });
  return join(folder, 'dep.tgz');
}

/** Installs with npm and pnpm in turn, each in a new root that is then released, until `times` the disk is installed. */
export async function installs(world, { times, caches }) {
  const host = await world.host({ disks: [{ mib: DISK_MIB }] });
  installPnpm(host);
  host.sh('mkdir "$DISK/home"');
  const env = { HOME: `${host.disk}/home`, NODE_COMPILE_CACHE: `${host.home}/compiled` };
  const client = world.client([host], { defaults: { ...floor(DISK_MIB / 2), caches, env } });
  const result = { installs: 0, installedMib: 0, diskMib: DISK_MIB, failures: [] };
  for (; result.installedMib < times * DISK_MIB; result.installs++) {
    const { mib, line } = TOOLS[result.installs % TOOLS.length];
    const folder = join(host.folder, `package${result.installs}`);
    const manifest = JSON.stringify({ dependencies: { dep: `file:${pack(folder, mib)}` } });
    const root = client.project(`p${result.installs}`, { 'package.json': manifest }, { git: false });
    const { status, stdout, stderr } = await client.run(
      root,
      `${line} && cmp node_modules/dep/data ${folder}/package/data`,
    );
    if (status !== 0) result.failures.push(stdout + stderr);
    await client.mirror(['release', root]);
    rmSync(folder, { recursive: true });
    result.installedMib += mib;
  }
  const reclaimed = host.read(`${host.state}/history.log`).match(/(?<=\tremoved\t.*\/caches\/).*/g) ?? [];
  return { ...result, reclaimed: [...new Set(reclaimed)].sort() };
}
