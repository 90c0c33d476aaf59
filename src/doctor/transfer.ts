import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { HostConfig } from '../config/host.js';
import { type Access, withSession } from '../host/access.js';
import type { Finding } from '../host/api/backstop.js';
import { checkEnvironment } from '../host/api/environment.js';
import { letGo, runValues, takeHold } from '../host/api/hold.js';
import { fetchFiles } from '../host/api/pull.js';
import { releaseMirrors } from '../host/api/release.js';
import { send } from '../host/api/step.js';
import type { Session } from '../host/session.js';
import { isPaused } from '../state/stamps.js';
import { copyWithRsync } from '../sync/copy.js';
import { toBytes } from '../system/bytes.js';
import { detailOf, MirrorError } from '../system/errors.js';
import { makeFolder } from '../system/files.js';
import { randomId } from '../system/ids.js';

/** Sends random bytes with rsync into a mirror of their own, reads them back, and releases it. `alsoCheck` has that mirror meanwhile. */
export async function checkTransfer(
  access: Access,
  host: HostConfig,
  alsoCheck: (session: Session) => Promise<Finding[]>,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  makeFolder(join(access.stateDir, 'staging'));
  const root = mkdtempSync(join(access.stateDir, 'staging', 'doctor-'));
  const content = randomBytes(64 * 1024);
  const run = { id: randomId(), root, withoutCollection: true, withoutSlot: true };
  try {
    const values = runValues(host, access.client, run, isPaused(access.stateDir));
    await withSession(
      access,
      host,
      async (session) => {
        const [answer] = await takeHold(session, {
          wait: 'once',
          floor: 'anyway',
          ignoresDrain: true,
          first: checkEnvironment(host, []),
        });
        if (answer.outcome !== 'taken') throw new MirrorError('no mirror could be made. Check the free space');
        const { mirror } = answer;
        const paths = [toBytes('probe')];
        writeFileSync(join(root, 'probe'), content);
        await copyWithRsync(mirror, {
          direction: 'push',
          folder: root,
          paths,
          bytes: content.length,
          compare: false,
          log: access.log,
        });
        const [back] = (await fetchFiles(session, paths, content.length + 1)).values();
        findings.push(...(await alsoCheck(session)));
        await send(session, letGo());
        await releaseMirrors(session, [mirror.name]);
        if (!back?.equals(content)) throw new MirrorError('a file came back changed. Check the disk and the network');
      },
      values,
    );
    return [
      { item: 'transfer', status: 'ok', detail: 'a file went there by rsync, and came back the same' },
      ...findings,
    ];
  } catch (error) {
    return [{ item: 'transfer', status: 'bad', detail: detailOf(error).replace(`${host.name}: `, '') }];
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}
