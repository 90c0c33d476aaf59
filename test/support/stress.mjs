import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeFiles } from './client.mjs';
import { floor, markRoot } from './plant.mjs';
import { addWorktree } from './toolchains.mjs';
import { until } from './world.mjs';

function seeded(seed) {
  let state = seed;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

/** The host has a pid namespace of its own, so all of these were started by this test. */
function hostProcesses(host) {
  return host.list('/proc').filter((pid) => {
    try {
      return pid > 1 && !/\((sshd|sshd-session)\)|\) Z /.test(host.read(`/proc/${pid}/stat`));
    } catch {
      return false;
    }
  });
}

// The checks are built into the shell, so a killed child cannot pass for a missing file.
// Each root has one file of its own, so another's in the same folder shows too.
// So does another's `out`, which a spare must have lost, wherever a kill fell.
// A job whose mkdir was killed is offered no cache or TMPDIR.
const eachFolder = (step) => `for folder in $CACHE $TMPDIR; do ${step}; done`;
const LEAVE = eachFolder('true >"$folder/$MIRROR_JOB"');
const FIND = eachFolder('[ -f "$folder/$MIRROR_JOB" ] || echo "$folder" >>~/violations');
// The floor retires no cache that is under a tenth of it.
const BALLAST = '[ -z "$CACHE" ] || [ -e "$CACHE/ballast" ] || head -c 4300000 /dev/zero >"$CACHE/ballast"';
// A short build is seldom there when the floor looks, so builds hold on to their cache until one has been retired.
const LINGER = `[ -z "$CACHE" ] || sleep 2; ${FIND}`;
const buildOf = (own) =>
  `here=$PWD; by=; read -r by 2>&- <out; [ "\${by:-${own}}" = ${own} ] || echo "out of $by" >>~/violations; ${LEAVE}; ${BALLAST}; for i in 1 2 3 4 5; do ${FIND}; set -- "$here"/own-*; [ -f "$here/a.txt" ] && [ "$*" = "$here/${own}" ] || echo "$*" >>~/violations; sleep 0.03; done; echo ${own} >out`;

// The first two roots reserve more than half of the host's memory each, so a mark that one leaves must stay until its end.
const alone = (line) =>
  `echo $MIRROR_JOB >~/large; ${line}; read -r large <~/large; [ "$large" = $MIRROR_JOB ] || echo "$large beside $MIRROR_JOB" >>~/violations`;

// The mark is there from the return of a `drain --wait` until just before the drain's end.
const UNDRAINED = '[ ! -e ~/drained ] || echo "$MIRROR_JOB on a drained host" >>~/violations';

/**
 * Races runs against releases, sweeps and the backstop on a host that is always below its floor, while SIGKILL
 * falls on lock holders, other host processes and controllers. With `spares` the floor holds, and the roots are
 * worktrees that are released after most runs, and take each other's folders. With `reserves`, the host has a cap
 * on memory, and is drained again and again.
 */
export async function stress(world, { kills, seed = 1, shell, reserves = false, spares = false }) {
  const random = seeded(seed);
  const pick = (items) => items[Math.floor(random() * items.length)];
  const host = await world.host({ shell, disks: [{ mib: 80 }] });
  const clients = ['c0', 'c1'].map((name) =>
    world.client([host], {
      defaults: {
        ...floor(40),
        slots: 3,
        ...(reserves && { memory: '100M' }),
        caches: ['tmp', { name, env: 'CACHE' }],
      },
    }),
  );
  const files = {
    'a.txt': 'a',
    '.gitignore': 'out\nown-*',
    '.mirror.yaml': `include: own-*\nspares: ${spares ? 2 : 0}`,
  };
  const repository = spares && clients[0].project('repository', files);
  const projects = [0, spares ? 0 : 1, 0].map((owner, index) => {
    const client = clients[owner];
    const root = spares ? addWorktree(client, repository, `p${index}`) : client.project(`p${index}`, files);
    writeFiles(root, { [`own-${index}`]: '' });
    return {
      client,
      root,
      line: (index < 2 && reserves ? alone : String)(`${UNDRAINED}; ${buildOf(`own-${index}`)}; ${UNDRAINED}`),
      size: index < 2 ? '60M' : '30M',
    };
  });
  await markRoot(clients[0]);
  await clients[0].mirror(['host', 'bootstrap']);
  if (!spares) host.sh('head -c 44000000 /dev/zero >"$DISK/not-ours"');

  const result = { kills: 0, lockHoldersKilled: 0, runs: 0, drains: 0, refusals: 0, violations: [] };
  // Kills go by the clock, so on a busy machine they may be over before the floor has met a held cache.
  const log = `${host.state}/history.log`;
  const hasRetired = () => host.has(log) && host.read(log).includes('\tretired\t');
  const isOver = () => result.kills >= kills && (reserves ? result.drains >= 2 : spares || hasRetired());
  const repeat = async (step, isDone = isOver) => {
    while (!isDone()) await step();
  };
  const build = async ({ client, root, line, size }) => {
    rmSync(join(root, 'out'), { force: true });
    const whole = reserves || spares || hasRetired() ? line : `${line}; ${LINGER}`;
    const { status, stderr } = await client.run(
      root,
      whole,
      '--pull',
      'out',
      '--memory',
      size,
      '--queue-timeout',
      '60',
    );
    if (status === 0 && existsSync(join(root, 'out'))) result.runs++;
    if (/it is drained/.test(stderr)) result.refusals++;
    if (status === 124 || /the mirror is gone|which stopped the job/.test(stderr)) result.violations.push(stderr);
    if (spares && random() < 0.7) await client.mirror(['release', root]);
    return status;
  };
  const evict = async () => {
    const { client, root } = pick(projects);
    const backstop = ['-F', world.sshConfig, host.name, `${host.state}/bin/buildbox-gc`];
    const choice = pick([['sweep', '--force'], ['release', root], undefined]);
    await (choice ? client.mirror(choice) : client.spawn('ssh', backstop).done);
  };
  const admin = world.client([host]);
  const drain = async () => {
    const before = host.jobs();
    await until(() => host.jobs().some((id) => !before.includes(id)) || isOver(), 120);
    const service = async (...args) => (await admin.mirror(['host', ...args, host.name])).status === 0;
    if (await service('drain', '--wait')) {
      const { refusals } = result;
      writeFileSync(host.seen(`${host.home}/drained`), '');
      await until(() => result.refusals > refusals || isOver(), 120);
      rmSync(host.seen(`${host.home}/drained`));
      result.drains++;
    }
    await until(() => service('undrain'), 120);
  };
  const kill = async () => {
    await sleep(random() * 300);
    const choice = random();
    if (choice < 0.1) {
      if (pick(clients.flatMap(({ children }) => [...children]))?.kill('SIGKILL')) result.kills++;
      return;
    }
    const holder = choice < 0.4 && /^held\.(\d+)/.exec(host.list(`${host.root}/.rb-lock`)[0])?.[1];
    const pid = holder || pick(hostProcesses(host));
    if (!pid || !host.sh('kill -KILL "$1" 2>/dev/null && echo killed || true', pid)) return;
    result.kills++;
    if (holder) result.lockHoldersKilled++;
  };
  if (spares) {
    await clients[0].ok(repository);
    await clients[0].mirror(['release', repository]);
  }
  await Promise.all([
    ...projects.map((project) => repeat(() => build(project))),
    repeat(evict),
    repeat(kill, () => result.kills >= kills),
    reserves && repeat(drain),
  ]);

  for (const project of projects)
    if ((await build(project)) !== 0)
      result.violations.push(
        `${project.root} is stuck:\n${host.sh('ls "$ROOT"/.rb-holds; ps -eo pid,pgid,etimes,args | cut -c1-120')}`,
      );
  const { status } = await clients[0].mirror(['sweep', '--force']);
  if (status !== 0 || host.list(`${host.root}/.rb-lock`).length !== 1) result.violations.push('the lock is stuck');
  if (host.has(`${host.home}/violations`))
    result.violations.push(`deleted live, or shared: ${host.read(`${host.home}/violations`)}`);
  const history = readFileSync(host.seen(log), 'utf8');
  const count = (pattern) => history.match(pattern)?.length ?? 0;
  return {
    ...result,
    deletions: count(/\tremoved\t(floor|released)\t.*\/mirrors\//g),
    cachesTaken: count(/\tremoved\t.*\/caches\//g),
    cachesRetired: count(/\tretired\t/g),
    handOvers: count(/\tspared\t[^\t]*\t(.*)\n(?=(?:.*\n)*?.*\tassigned\t.*\t\1\n)/g),
  };
}
