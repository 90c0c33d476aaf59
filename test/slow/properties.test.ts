import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { loadRemoteConfig, MirrorError, syncPush, tryRemoteBuild } from '../../src/index.js';
import { projectFolder } from '../../src/state/projects.js';
import { quote } from '../../src/system/shell.js';
import { createConnector } from '../../src/transport/connector.js';
import { tampered } from '../support/faults.mjs';
import { expect, test, writeFiles } from '../support/test.mjs';
import { readTree } from '../support/trees.mjs';

const seed = Number(process.env.SEED ?? 20261);
const numRuns = Number(process.env.RUNS ?? 8);
const path = fc
  .array(fc.constantFrom('a', 'b b', "-c'\n"), { minLength: 1, maxLength: 3 })
  .map((parts) => `./${parts.join('/')}`);
const edit = fc.record({
  kind: fc.constantFrom('write', 'write', 'big', 'same-size', 'chmod', 'remove', 'rename', 'link', 'link-out'),
  path,
  other: path,
});
const edits = fc.array(edit, { maxLength: 6 });

// `room P` makes way for P, turning files and links above it into folders, so no edit goes through a link.
const ROOM = `room() { p=\${1%/*}; [ "$p" = . ] || { (room "$p" folder); }; if [ "$2" != folder ]; then rm -rf "$1"; elif [ -L "$1" ] || [ ! -d "$1" ]; then rm -f "$1"; mkdir "$1"; fi; }
real() { p=$1; while [ "$p" != . ]; do [ ! -L "$p" ] || return 1; p=\${p%/*}; done; [ -e "$1" ]; }`;

let counter = 0;

function script(list, outside) {
  const lines = list.map(({ kind, path, other }) => {
    const [p, o, text] = [quote(path), quote(other), `text-${String(++counter).padStart(6, '0')}`];
    return {
      write: `room ${p}; echo ${text} >${p}`,
      big: `room ${p}; { echo ${text}; seq 60000; } >${p}`,
      'same-size': `real ${p} && [ -f ${p} ] && t=$(stat -c %y ${p}) && printf ${text} 1<>${p} && touch -d "$t" ${p}`,
      chmod: `real ${p} && chmod ${counter % 2 ? 700 : 775} ${p}`,
      remove: `real ${p} && rm -rf ${p}`,
      rename: `real ${p} && mv ${p} ./moving && room ${o} && mv ./moving ${o}`,
      link: `room ${p}; ln -s ${o} ${p}`,
      'link-out': `room ${p}; ln -s ${outside} ${p}`,
    }[kind];
  });
  return `${ROOM}\n${lines.join('\n')}\ntrue`;
}

async function cast(world) {
  const host = await world.host();
  const client = world.client([host]);
  const outside = join(host.home, 'outside');
  host.sh('mkdir -p "outside/b b"; echo canary | tee outside/a >"outside/b b/a"');
  const common = { cfg: loadRemoteConfig(client.inventory), stateDir: client.stateDir };
  const editHere = (root, list) => execFileSync('sh', ['-c', script(list, outside)], { cwd: root });
  return { host, client, outside, common, editHere, canaries: readTree(outside) };
}

const STORED = ['manifest', '.rb-epoch', 'snapshot', 'watch', 'sealed', 'current', 'pushed'];
const DAMAGE = {
  empty: () => '',
  halve: (text) => text.slice(0, text.length >> 1),
  garble: (text) => text.replace(/[ab]/g, (letter, at) => (at > text.length >> 1 ? 'c' : letter)),
};

test('leaves the trees equal after each push, whatever either side did, before it or during the one before', async ({
  world,
}) => {
  const { host, client, outside, common, editHere, canaries } = await cast(world);
  const connect = createConnector({ stateDir: client.stateDir, purpose: 'run' });
  const fired = { cut: 0, during: 0, damaged: new Set() };
  const round = fc.record({
    here: edits,
    there: edits,
    fault: fc.constantFrom('cut', 'during', 'during', undefined),
    atWrite: fc.integer({ min: 2, max: 5 }),
    damage: fc.constantFrom(...Object.keys(DAMAGE), undefined),
  });
  const storedPath = (root, mirror, name) => {
    const folder = projectFolder(client.stateDir, root);
    if (name === 'manifest')
      return join(
        folder,
        readdirSync(folder).find((file) => file.startsWith('manifest-')),
      );
    return host.seen(
      name === '.rb-epoch' ? `${mirror}/${name}` : `${mirror.replace(/[^/]+$/, '.rb-meta/$&')}.d/${name}`,
    );
  };
  let damages = 0;
  const property = fc.asyncProperty(fc.array(round, { minLength: 3, maxLength: 5 }), async (rounds) => {
    const root = client.project(`p${counter++}`);
    const { path: mirror } = await syncPush({ ...common, root });
    const editThere = (list) => host.sh(`cd "$1" || exit 0; set +e; ${script(list, outside)}`, mirror);
    for (const { here, there, fault, atWrite, damage } of rounds) {
      editHere(root, here);
      const onWrite = (count) => {
        if (count !== atWrite) return false;
        fired[fault]++;
        editHere(root, there);
        if (fault === 'during') editThere(here);
        return fault === 'cut';
      };
      if (fault)
        await syncPush({ ...common, root, ssh: tampered(connect, onWrite) }).catch((error) =>
          expect(error).toBeInstanceOf(MirrorError),
        );
      // git lists no empty folder.
      execFileSync('find', ['.', '-depth', '-type', 'd', '-empty', '!', '-path', './.git/*', '-delete'], { cwd: root });
      await syncPush({ ...common, root });
      expect(readTree(host.seen(mirror))).toEqual(readTree(root));
      expect(readTree(outside)).toEqual(canaries);
      if (damage) {
        const name = STORED[damages++ % STORED.length];
        // Only a run leaves a listing behind.
        if (name === 'current') await tryRemoteBuild({ ...common, root, command: ['true'] });
        const path = storedPath(root, mirror, name);
        writeFileSync(path, DAMAGE[damage](readFileSync(path, 'latin1')), 'latin1');
        fired.damaged.add(name);
      }
      editThere(there);
    }
  });
  await fc.assert(property, { seed, numRuns, endOnFailure: true });
  expect([fired.cut > 0, fired.during > 0, fired.damaged.size]).toEqual([true, true, STORED.length]);
});

test('loses no local byte in a pull and writes nothing outside the root, whatever links the build made', async ({
  world,
}) => {
  const { client, outside, common, editHere, canaries } = await cast(world);
  const property = fc.asyncProperty(
    edits,
    edits,
    edits,
    fc.constantFrom('**', 'a/*', 'a/a/**'),
    async (before, build, during, glob) => {
      const root = client.project(`p${counter++}`);
      editHere(root, before);
      writeFiles(root, { '.git/canary': '' });
      const pushed = readTree(root);
      let local = null;
      const onOutput = () => {
        if (!local) editHere(root, during);
        local ??= readTree(root);
      };
      const result = await tryRemoteBuild({
        ...common,
        root,
        command: ['sh', '-c', `${script(build, outside)}; echo built`],
        pull: [glob],
        onOutput,
      });
      expect(result.ok || result.error.message).toSatisfy(
        (value) => value === true || value.startsWith('could not pull'),
      );
      const after = readTree(root);
      expect(Object.keys(after)).toEqual(expect.arrayContaining(Object.keys(local)));
      for (const [name, entry] of Object.entries(local)) if (entry !== pushed[name]) expect(after[name]).toBe(entry);
      expect(readTree(outside)).toEqual(canaries);
    },
  );
  await fc.assert(property, { seed, numRuns: numRuns * 4, endOnFailure: true });
});
