// The host's umask shaped the group's and others' bits of whatever a build wrote, and is no wish of the build's.
// Nor does a host get to hand out set-user-id programs.

/** A source keeps its mode here, unless the build set or cleared its executable bit. */
export function sourceMode(onHost: number, pushed: number, umask: number): number {
  const mode = pushed & 0o777;
  if ((onHost & 0o100) === (mode & 0o100)) return mode;
  return onHost & 0o100 ? mode | 0o100 | (((mode & 0o044) >> 2) & ~umask) : mode & 0o666;
}

/** The mode that the build asked for, as far as can be told. */
export function intendedMode(onHost: number, jobUmask = 0o077): number {
  const forAll = ((onHost >> 6) & 7) * 0o111;
  const isClosed = (forAll & 0o044 & ~jobUmask & ~onHost) !== 0;
  return (isClosed ? onHost : onHost | jobUmask) & forAll;
}

/** Under a umask of 077 only its name tells that a file was meant to be closed. */
export const KEY_NAME =
  /(^|\/)(\.env[^/]*|\.netrc|id_(rsa|dsa|ecdsa|ed25519)|secrets?(\.(json|ya?ml|toml|txt))?|credentials(\.json)?)$|\.(key|pem|p8|p12|pfx|jks|keystore)$/;

/** An output obeys the local umask, and is open to nobody who could not read the file that it replaces. */
export function outputMode(intended: number, replaced: number | undefined, umask: number): number {
  const readers = replaced === undefined ? 0o777 : 0o700 | (((replaced & 0o044) >> 2) * 7);
  return intended & readers & ~umask;
}
