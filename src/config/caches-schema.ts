import * as z from 'zod/mini';
import { type Caches, KNOWN_CACHES } from './caches.js';
import { text } from './fields.js';

/** A managed folder is deleted whole, and these hold configuration, credentials or programs. */
const NOT_CACHES =
  'HOME|PATH|TMPDIR|CARGO_HOME|RUSTUP_HOME|GRADLE_USER_HOME|GOPATH|PNPM_HOME|DOCKER_CONFIG|XDG_CONFIG_HOME|XDG_DATA_HOME';
const NAMES = ['auto', ...KNOWN_CACHES] as const;
const error = `must be one of ${NAMES.join(', ')}, or {name, env} for another tool`;

export function cachesField(): z.ZodMiniType<Caches> {
  const known = z.string().check(z.regex(new RegExp(`^(${NAMES.join('|')})$`), { error }));
  const own = z.strictObject(
    {
      name: text(/^[a-z0-9][a-z0-9_-]{0,39}$/, 'must be up to 40 small letters, digits, - and _'),
      env: z.string({ error: 'must be the name of a variable' }).check(
        z.regex(/^[A-Za-z_]\w*$/, { error: 'must be the name of a variable' }),
        z.regex(new RegExp(`^(?!(${NOT_CACHES})$)`), {
          error: 'must name a folder that holds only a cache, since it is deleted whole',
        }),
      ),
    },
    { error: (issue) => (issue.code === 'unrecognized_keys' ? 'name env' : error) },
  );
  return z.pipe(
    z.union([z.array(z.union([known, own], { error })), known, z.null()], {
      error: 'must be auto, or a list of caches',
    }),
    z.transform((value) => (value === 'auto' ? value : [value ?? []].flat()) as Caches),
  );
}
