import { existsSync } from 'node:fs';
import { floor, plantJob, plantMirror } from '../../support/plant.mjs';
import { UID } from '../../support/sshd.mjs';
import { describe, expect, isRoot, SHELLS, test, until, which } from '../../support/test.mjs';

async function verdicts(client, action) {
  const { status, stdout } = await client.mirror(['host', action, '--json']);
  return { status, ...Object.fromEntries(JSON.parse(stdout).hosts[0].items.map(({ item, status }) => [item, status])) };
}

const all = (verdict) => ({ script: verdict, policy: verdict, timer: verdict, 'last-run': verdict });

describe.each(SHELLS)('the backstop under %s', (shell) => {
  test('reclaims with no client, and takes an owned mirror only for the floor', async ({ world }) => {
    const { host, client } = await world.simple({ shell, disks: [{ mib: 20 }], defaults: floor(8) });
    await client.mirror(['host', 'bootstrap']);
    const owned = plantMirror(host, 'owned', { hours: 9000 });
    plantMirror(host, 'unowned', { owner: null, hours: 25 });
    plantJob(host, 'old', {}, { hours: 25, rc: 0 });
    host.sh(
      'mkdir -p "$ROOT/.rb-trash/x/y" "$STATE/repos/r" "$STATE/.rb-stage/s" "$ROOT/.rb-meta/gone.d"; touch -d 2001-01-01 "$STATE/repos/r"; touch "$ROOT/.rb-holds/slot@r@session@9999.1.x"',
    );
    const run = () => host.sh('env -i HOME="$HOME" PATH="$HOST_PATH" sh "$STATE/bin/buildbox-gc"');
    expect(run()).toContain('gc-removed unowned');
    expect(host.mirrors()).toEqual([owned]);
    expect(
      host.sh(
        'cd "$DISK"; find mirrors/.rb-trash mirrors/.rb-holds mirrors/.rb-meta state/jobs state/repos state/.rb-stage -mindepth 1',
      ),
    ).toBe('');
    host.sh('head -c 14000000 /dev/zero >"$DISK/not-ours"');
    expect(run()).toMatch(/gc-removed floor .*\ngc-floor-exhausted \d+/);
  });

  test('is installed once, audited and removed, beside other cron entries', async ({ world }) => {
    const { host, client } = await world.simple({ shell });
    const theirs = '# mine\nMAILTO=""\n\n5 4 * * * backup --date "$(date +\\%F)"\n';
    host.sh('printf %s "$1" >crontab; cp "$(command -v sleep)" cron; setsid -f ./cron 600 >&- 2>&-', theirs);
    expect(await verdicts(client, 'audit')).toEqual({ status: 1, ...all('bad'), logout: 'bad' });
    expect(await verdicts(client, 'bootstrap')).toEqual({ status: 0, ...all('fixed'), logout: 'ok' });
    const snapshot = () => host.sh('find "$HOME" "$STATE" -type f -printf "%p %i %C@\\n"');
    const before = snapshot();
    expect(await verdicts(client, 'bootstrap')).toEqual({ status: 0, ...all('ok'), logout: 'ok' });
    expect(snapshot()).toBe(before);
    expect(host.read(`${host.home}/crontab`).replace(/^17 .*buildbox-gc.*\n/m, '')).toBe(theirs);

    host.sh('echo >>"$STATE/bin/buildbox-gc"; echo 1 >"$STATE/last-gc"');
    expect(await verdicts(client, 'audit')).toMatchObject({ status: 1, script: 'bad', timer: 'ok', 'last-run': 'bad' });
    expect(await verdicts(client, 'uninstall')).toEqual({ status: 0, ...all('fixed') });
    expect([host.read(`${host.home}/crontab`), host.list(`${host.state}/bin`)]).toEqual([theirs, []]);
  });
});

test('leaves a crontab that it cannot read, and says that nothing will run', async ({ world }) => {
  const { host, client } = await world.simple();
  host.shim('crontab', '[ "$1" = -l ] && exit 1; touch ~/overwritten');
  expect(await verdicts(client, 'bootstrap')).toMatchObject({ status: 1, timer: 'bad', logout: 'bad' });
  expect(host.has(`${host.home}/overwritten`)).toBe(false);
});

test("lets the host's policy win over an inventory, and doctor shows the difference", async ({ world }) => {
  const { host, client } = await world.simple({ defaults: { gc_unowned_grace_hours: 100 } });
  await client.mirror(['host', 'bootstrap']);
  const name = plantMirror(host, 'unowned', { owner: null, hours: 50 });
  const colleague = world.client([host], { defaults: { gc_unowned_grace_hours: 1 } });
  await colleague.json('sweep');
  expect(host.mirrors()).toEqual([name]);
  expect((await colleague.mirror(['doctor'])).stdout).toMatch(/warn +policy .*unowned_grace_s is 360000, not 3600/);
});

// Both schedulers run in the host's namespaces, over private copies of the folders that they use.
const PRIVATE =
  'for d in /run /var/spool/cron /var/lib/systemd /etc/cron.d; do mount -t tmpfs -o mode=755 tmpfs $d; done; mount --bind /dev/null /etc/crontab; install -d -m 1730 -g crontab /var/spool/cron/crontabs';

test('is run by a real cron', async ({ world, need }) => {
  need(isRoot && which('cron'), 'root and cron');
  const before = `${PRIVATE}; mount -t tmpfs tmpfs /etc/pam.d
    printf '%s required pam_permit.so\\n' auth account session >/etc/pam.d/other`;
  const host = await world.host({ realSchedulers: true, before });
  const client = world.client([[host, { remote_state: `${host.disk}/it's 100% state` }]]);
  expect(await verdicts(client, 'bootstrap')).toMatchObject({ status: 1, timer: 'fixed', logout: 'bad' });
  plantMirror(host, 'unowned', { owner: null, hours: 25 });
  // Only the schedule is changed, so that the test need not wait for the hour.
  host.sh('crontab -l | sed "s/^17 /* /" | crontab -');
  host.asRoot('cron');
  await until(() => host.mirrors().length === 0, 100);
  host.sh('crontab -l | sed "s/^[*] /17 /" | crontab -');
  expect(await verdicts(client, 'audit')).toMatchObject({ status: 0, timer: 'ok', logout: 'ok' });
}, 150_000);

test('is run by a real systemd user timer', async ({ world, need }) => {
  const systemd = ['/usr/lib/systemd/systemd', '/lib/systemd/systemd'].find(existsSync);
  need(isRoot && systemd, 'root and systemd');
  const before = `${PRIVATE}; mkdir -p /run/systemd/system /run/user/${UID} /var/lib/systemd/linger; chown ${UID} /run/user/${UID}`;
  const host = await world.host({ realSchedulers: true, before });
  const client = world.client([[host, { remote_state: `${host.disk}/"100%" $state` }]]);
  const group = `/sys/fs/cgroup/mirror-test-${host.port}`;
  const user = `XDG_RUNTIME_DIR=/run/user/${UID}`;
  host.asRoot(
    `mount -t cgroup2 none /sys/fs/cgroup; mkdir ${group}; chown -R ${UID} ${group}
     setsid -f sh -c 'echo $$ >${group}/cgroup.procs; ${user} exec setpriv --reuid ${UID} --regid ${UID} --clear-groups ${systemd} --user' >/dev/null 2>&1`,
  );
  world.onClose(() =>
    until(() =>
      host.asRoot(
        `cat $(find ${group} -name cgroup.procs) | grep -v '^0$' | xargs -r kill -KILL 2>/dev/null || true; find ${group} -depth -type d -exec rmdir {} + && echo gone || true`,
      ),
    ),
  );
  await until(() => host.sh(`${user} systemctl --user is-system-running || true`).match(/running|degraded/));

  expect(await verdicts(client, 'bootstrap')).toMatchObject({ timer: 'fixed' });
  expect(host.sh('crontab -l')).toContain('buildbox-gc');
  await client.mirror(['host', 'uninstall']);

  host.asRoot('touch /var/lib/systemd/linger/builder');
  expect(await verdicts(client, 'bootstrap')).toMatchObject({ status: 0, timer: 'fixed', logout: 'ok' });
  expect(host.sh('crontab -l')).toBe('');
  plantMirror(host, 'unowned', { owner: null, hours: 25 });
  host.sh(`export ${user}; cd .config/systemd/user; timer=$(echo *.timer); mkdir $timer.d
    printf '[Timer]\\nOnActiveSec=1\\nAccuracySec=1ms\\n' >$timer.d/soon.conf; systemctl --user daemon-reload; systemctl --user restart $timer`);
  await until(() => host.mirrors().length === 0);

  host.asRoot('rm /var/lib/systemd/linger/builder');
  expect(await verdicts(client, 'audit')).toMatchObject({ status: 1, timer: 'ok', logout: 'bad' });
  host.sh(`${user} systemctl --user stop 'buildbox-gc*.timer'`);
  expect(await verdicts(client, 'audit')).toMatchObject({ timer: 'bad' });
  await client.mirror(['host', 'uninstall']);
  expect(host.sh('find .config -name "*.timer" -o -name "*.service"')).toBe('');
});
