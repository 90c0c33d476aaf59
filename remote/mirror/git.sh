# needs: mirror/push mirror/cache
# Gives a mirror a .git of its own. It links to the repo cache's packs, so it keeps them when the cache expires.
# All but enter_repo and discard_repo work on the repository that was entered last.

enter_repo() {
  cd "$RB_MIRROR" && is_inside_mirror "$1/.git" && cd -P "$1" || return 1
}

# while_writable COMMAND... The top of a vendored repository may be read-only, and has that mode in the mirror too.
while_writable() {
  local status
  [ ! -w . ] || { "$@"; return; }
  chmod u+w . || return 1
  "$@"
  status=$?
  chmod u-w . && return "$status"
}

discard_repo() {
  ! enter_repo "$1" || while_writable purge "$PWD/.git" || stuck "cannot remove ${1#./}/.git from the mirror"
}

refuse_git() {
  emit refusal git "the mirror's .git could not be updated in place"
  return 1
}

# A repack by another run may take a pack away between the glob and the link.
link_packs() {
  local tries index
  for tries in 1 2 3; do
    set -- "$1"
    for index in "$RB_REPOS/$1"/objects/pack/pack-*.idx; do
      [ ! -e "$index" ] || set -- "$@" "${index%.idx}.pack" "$index"
    done
    [ $# -gt 1 ] || return 0
    (shift && { ln -f "$@" .git/objects/pack/ || cp -f "$@" .git/objects/pack/; } 2>/dev/null) && return 0
  done
  return 1
}

# make_repo REPO. The old index stays, for its record of which files are unchanged, and with it what the clean filter
# learnt of those.
make_repo() {
  local index
  rm -f "$RB_META/index"
  if is_folder .git && is_folder .git/filtered; then
    purge "$RB_META/filtered" && mv .git/filtered "$RB_META/filtered" || return 1
  fi
  for index in .git/pushed-index .git/index; do
    is_folder .git && [ -f "$index" ] && [ ! -L "$index" ] && mv "$index" "$RB_META/index" && break
  done
  while_writable purge "$PWD/.git" && while_writable mkdir -p .git/objects/pack .git/refs/heads .git/refs/tags .git/info \
    .git/refs/remotes/origin .git/refs/remotes/upstream && link_packs "$1" || return 1
  [ ! -d "$RB_META/filtered" ] || mv "$RB_META/filtered" .git/filtered || return 1
  [ ! -f "$RB_META/index" ] || mv "$RB_META/index" .git/pushed-index
}

# put_git_file NAME CONTENT
put_git_file() {
  [ ! -L ".git/$1" ] && printf %s "$2" >".git/$1"
}

# put_refs LINES HEAD_COMMIT. A build's git may rewrite packed-refs, and the copy then tells what that build made.
put_refs() {
  put_git_file packed-refs "$1" && put_git_file pushed-refs "$1${2:+$2 HEAD$NL}"
}

# put_branches LINES HEAD_COMMIT: replaces the packed refs that are not tags. There may be thousands of those.
put_branches() {
  local tags
  tags=$(sed -n '/ refs\/tags\//p' .git/packed-refs) && put_refs "$1$tags${tags:+$NL}" "$2"
}

# add_pack REPO PACK, escaped for %b. It may be thin, so the mirror completes it, and then the cache gets it.
# A pack that a crash tears is found and sent again, which is cheaper than waiting for the disk each time.
add_pack() {
  local pack packs="$RB_REPOS/$1/objects/pack"
  pack=$(printf %b "$2" | git -c core.fsync=none index-pack --threads=1 --stdin --fix-thin) || return 1
  pack=pack-${pack##*[!0-9a-f]}
  [ -e "$packs/$pack.idx" ] || ln -f ".git/objects/pack/$pack.pack" ".git/objects/pack/$pack.idx" "$packs/" 2>/dev/null ||
    cache_git "$1" index-pack --stdin <".git/objects/pack/$pack.pack" >/dev/null || return 1
  touch "$RB_REPOS/$1" && tidy_cache "$1"
}
