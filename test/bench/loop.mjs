import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MIRROR, writeFiles } from '../support/client.mjs';
import { judge, makeTree, race, show } from './measure.mjs';

/** The script that people write by hand: rsync, then ssh, over a shared connection. It pulls only where mirror does. */
function rival({ world, client, host, root }, { command, pulls }) {
  const shared = `-o ControlMaster=auto -o ControlPath=${world.folder}/rival-%n -o ControlPersist=600`;
  const ssh = `ssh -F ${world.sshConfig} ${shared}`;
  const rsync = `rsync -a --no-inc-recursive -e '${ssh}'`;
  const there = `${host.disk}/rival`;
  const steps = [
    `${rsync} --delete --exclude /out --exclude /.git ./ ${host.name}:${there}/`,
    command && `${ssh} ${host.name} 'cd ${there} && ${command}'`,
    pulls && `${rsync} ${host.name}:${there}/out/ out/`,
  ];
  return () => client.spawn('sh', ['-ec', steps.filter(Boolean).join('\n')], { cwd: root }).done;
}

async function cast(world, relay, files = 10_000) {
  const host = await world.host({ relay });
  const client = world.client([host]);
  return { world, host, client, root: makeTree(client, 'tree', files) };
}

function runTrue({ client, root }) {
  return () => client.mirror(['run', '--', 'true'], { cwd: root });
}

/** A plain run, a task and the rival. A task also brings back the sources that it changed, which the rival is spared. */
function contendersOf(scene) {
  const { client, root } = scene;
  writeFiles(root, { '.mirror.yaml': 'tasks:\n  nothing:\n    run: ["true"]\n' });
  return {
    run: runTrue(scene),
    task: () => client.mirror(['task', 'nothing'], { cwd: root }),
    rival: rival(scene, { command: 'true' }),
  };
}

function showRatios(title, ms, least) {
  show(title, ms);
  for (const name of Object.keys(ms))
    if (name !== 'rival') judge(`the rival's time over the ${name}'s`, ms.rival / ms[name], { least });
}

/** The same change is made again before each contender. */
async function loop(world, relay, link, targets) {
  const scene = await cast(world, relay);
  const { client, root } = scene;
  const edit = (count) => {
    for (let index = 0; index < count; index++) appendFileSync(join(root, `d${index}/f${index * 100}.txt`), 'x');
  };
  const changes = {
    'nothing changed': () => {},
    'one file edited': () => edit(1),
    '40 files edited': () => edit(40),
    'one file edited and committed': () => edit(1) ?? client.git(root, 'commit', '-qam', 'edit'),
  };
  const contenders = contendersOf(scene);
  for (const [index, [title, before]] of Object.entries(changes).entries())
    showRatios(`${title}, ${link}`, await race(contenders, { rounds: 7, before }), targets[index]);
  const command = 'mkdir -p out && cp d0/f0.txt out/result';
  const pulling = {
    run: () => client.run(root, command, '--pull', 'out/result'),
    rival: rival(scene, { command, pulls: true }),
  };
  showRatios(
    `one file edited and one output pulled, ${link}`,
    await race(pulling, { rounds: 3, before: () => edit(1) }),
  );
}

export function loopback(world) {
  return loop(world, undefined, 'loopback', [0.7, 0.65, 0.6, 0.5]);
}

export function delayed(world) {
  return loop(world, { roundTripMs: 50 }, '50 ms round trip', [2, 2, 1.8, 1.7]);
}

/** The files are empty, which spares the set-up most of its time and makes no difference to a run that reads none. */
export async function unchanged(world) {
  const host = await world.host();
  const client = world.client([host]);
  const scene = { world, host, client, root: makeTree(client, 'tree', 100_000, 0) };
  showRatios('100,000 files, nothing changed, loopback', await race(contendersOf(scene), { rounds: 5 }), 1.3);
}

export async function output(world) {
  const bytes = 300 * 2 ** 20;
  const command = `head -c ${bytes} /dev/zero`;
  const files = { '.mirror.yaml': `tasks:\n  print:\n    run: ${command}\n` };
  const { client, root, host } = await world.simple({ files });
  const counted = (line) => () =>
    client.spawn('sh', ['-c', `[ "$(${line} | wc -c)" -eq ${bytes} ]`, process.execPath, MIRROR], { cwd: root }).done;
  const shared = `-o ControlMaster=auto -o ControlPath=${world.folder}/rival -o ControlPersist=600`;
  const contenders = {
    run: counted(`"$0" "$1" run -- ${command}`),
    task: counted('"$0" "$1" task print'),
    rival: counted(`ssh -F ${world.sshConfig} ${shared} ${host.name} ${command} 2>/dev/null`),
  };
  // The median leaves out the round that opens the connections.
  showRatios('300 MiB of output, loopback', await race(contenders, { rounds: 3, warmUp: 0 }), 0.7);
}

export async function input(world) {
  const { client, root, host } = await world.simple({ relay: { roundTripMs: 50 } });
  const data = randomBytes(16 * 2 ** 20);
  const shared = [
    '-F',
    world.sshConfig,
    '-o',
    'ControlMaster=auto',
    '-o',
    `ControlPath=${world.folder}/rival`,
    '-o',
    'ControlPersist=600',
  ];
  const ms = await race(
    {
      mirror: () => client.mirror(['run', 'cksum'], { cwd: root, input: data }),
      ssh: () =>
        client.spawn('sh', ['-c', 'ssh "$@" >/dev/null 2>&1', 'sh', ...shared, host.name, 'cksum'], { input: data })
          .done,
    },
    { rounds: 5 },
  );
  show('16 MiB of input, 50 ms round trip', ms);
  judge("of ssh's time", ms.mirror / ms.ssh, { most: 2 });
}

/** BENCH_SIZE is the number of files in node_modules. */
export async function routed(world) {
  const { client, root } = await cast(world, undefined, 1000);
  const count = Number(process.env.BENCH_SIZE ?? 100_000);
  client.commit(root, { '.mirror.yaml': 'route: [make]\n', '.gitignore': 'node_modules\n', Makefile: 'all:\n\t@:\n' });
  const install = `for i in $(seq ${Math.ceil(count / 100)}); do mkdir -p node_modules/p$i && (cd node_modules/p$i && touch $(seq 100)); done; touch node_modules/.package-lock.json`;
  await client.spawn('sh', ['-c', install], { cwd: root }).done;
  await client.ok(root, install);
  await client.mirror(['route', 'on'], { cwd: root });
  const PATH = `${(await client.mirror(['route', 'path'])).stdout.trim()}:${client.env.PATH}`;
  const ms = await race(
    {
      plain: () => client.mirror(['run', '--', 'make'], { cwd: root }),
      routed: () => client.spawn('make', [], { cwd: root, env: { PATH } }).done,
    },
    { rounds: 31, warmUp: 2 },
  );
  show(`a command that writes nothing, beside a node_modules of ${count} files`, ms);
  judge('percent longer than a plain run', (ms.routed / ms.plain - 1) * 100, { most: 15 });
}

export async function large(world) {
  const small = await cast(world);
  const { client } = small;
  const root = makeTree(client, 'large', 300_000, 64);
  const peaks = [];
  const report = join(client.home, 'peak');
  writeFiles(client.home, {
    'peak.cjs': `process.on('exit', () => require('fs').writeFileSync(${JSON.stringify(report)}, '' + process.resourceUsage().maxRSS));`,
  });
  const measured = async () => {
    const args = ['-r', join(client.home, 'peak.cjs'), MIRROR, 'run', '--', 'true'];
    const result = await client.spawn(process.execPath, args, { cwd: root }).done;
    peaks.push((Number(readFileSync(report, 'utf8')) * 1024) / 1e6);
    return result;
  };
  const ms = await race({ '10,000': runTrue(small), '300,000': measured }, { rounds: 3, warmUp: 2 });
  appendFileSync(join(root, 'd0/f0.txt'), 'x');
  await measured();
  show('run -- true on 300,000 files of 64 bytes, nothing changed', ms);
  judge('of the time of 10,000', ms['300,000'] / ms['10,000'], { most: 30 });
  judge('peak MB, first push', peaks[0], { most: 400 });
  judge('peak MB, nothing changed', peaks.at(-2), { most: 400 });
  judge('peak MB, one file edited', peaks.at(-1), { most: 400 });
}

export async function start(world) {
  const client = world.client();
  writeFiles(client.stateDir, { 'last-prune': '' });
  const ms = await race(
    {
      'node -e 0': () => client.spawn(process.execPath, ['-e', '0']).done,
      '--version': () => client.mirror(['--version']),
      'hook prompt': () => client.mirror(['hook', 'prompt'], { input: '{"session_id":"s"}' }),
    },
    { rounds: 31 },
  );
  show('start-up', ms);
  for (const name of ['--version', 'hook prompt'])
    judge(`${name}, of node's time`, ms[name] / ms['node -e 0'], { most: 2 });
}
