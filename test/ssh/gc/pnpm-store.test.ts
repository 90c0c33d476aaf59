import { floor, gated, openGate } from '../../support/plant.mjs';
import { expect, test, until } from '../../support/test.mjs';
import { installPnpm } from '../../support/toolchains.mjs';

const PACK = `for name in one two; do mkdir -p $name/package
  echo "{\\"name\\":\\"$name\\",\\"version\\":\\"1.0.0\\"}" >$name/package/package.json
  echo "console.log('$name')" >$name/package/index.js; tar czf $name.tgz -C $name package; done`;
/** With a store other than the one that node_modules has noted, `pnpm add` fails. */
const add = (name) => `cd web && pnpm add --offline ~/${name}.tgz >&2 && node -r ${name} -e 0`;

async function cast(world, caches) {
  const files = {
    'web/package.json': '{}',
    'web/pnpm-lock.yaml': "lockfileVersion: '9.0'\nimporters:\n  .: {}\n",
    '.gitignore': 'node_modules',
  };
  const scene = await world.simple({ files, disks: [{ mib: 64 }], defaults: { ...floor(16), caches } });
  installPnpm(scene.host);
  scene.host.sh(PACK);
  return scene;
}

test('leaves a mirror the store that it had before caches were on', async ({ world }) => {
  const { host, client, root } = await cast(world, []);
  expect(await client.ok(root, add('one'))).toBe('one');
  client.configure([host]);
  expect(await client.ok(root, add('two'))).toBe('two');
  expect(host.sh('ls "$STATE/caches/pnpm" | grep -v metadata || true')).toBe('');
});

test('takes a mirror along from the store that format 1 left to the next generation', async ({ world }) => {
  const { host, client, root } = await cast(world, 'auto');
  expect(await client.ok(root, add('one'), '--env', `npm_config_store_dir=${host.state}/caches/pnpm`)).toBe('one');
  host.sh('rm -f "$STATE"/caches/*/.rb-id "$ROOT"/.rb-meta/*/pnpm-store');
  const id = await client.ok(client.project('holder'), gated(host), '--detach');
  host.sh('touch "$STATE/caches/.rb-wanted.pnpm"');
  expect(await client.ok(root, `${add('two')} && pnpm store path`)).toBe(`two\n${host.state}/caches/pnpm.1/store/v10`);
  expect((await client.json('status')).hosts[0].caches).toContainEqual(
    expect.objectContaining({ name: 'pnpm', held_by: id }),
  );
  openGate(host);
  await until(() => !host.has(`${host.state}/caches/pnpm`));
  expect(
    await client.run(root, 'cd web && node -r two -e 0 && pnpm ls --global && npm prefix >/dev/null'),
  ).toMatchObject({
    status: 0,
    stdout: 'two\n',
    stderr: '',
  });
});
