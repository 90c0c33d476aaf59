# needs: mirror/drift mirror/prepared lib/join
# owns: RB_TICK
# Builds a push's imprint. It holds only what the push was planned by, and what was checked after it was
# written. So whatever else changes in the mirror meanwhile shows as drift, and the next push undoes it.

no_room() {
  die disk "cannot write to $RB_META: the disk is full"
}

unseal() {
  rm -rf "$RB_MIRROR/.rb-epoch" "$RB_META/sealed" || decline stuck "cannot write to $RB_MIRROR"
}

# begin_imprint drift|listings: what the push was planned by.
begin_imprint() {
  check_prepare_inputs
  unseal || return 1
  if [ "$1" = drift ]; then mv -f "$RB_META/current" "$RB_META/snapshot"; else blank "$RB_META/snapshot"; fi &&
    { [ -z "$RB_LISTED" ] || [ ! -s "$RB_META/listed" ] || cat "$RB_META/listed" >>"$RB_META/snapshot"; } || no_room
  RB_LISTED='' RB_PLANNED_BY=$1
}

set_watch() {
  printf '%s\n' "$1" >"$RB_META/watch" || no_room
}

forget_pushed() {
  printf '.\0' >"$RB_META/pushed" || no_room
}

# note_pushed +PATH|-PATH... A dot ends each part, so that a torn list can be told.
note_pushed() {
  printf '%s\0' "$@" . >>"$RB_META/pushed" || no_room
}

note_gone() {
  printf 'gone\t%s//\n' "$@" >>"$RB_META/snapshot" || no_room
}

# Timestamps tie within a tick, and an edit in that tick would then pass for the pushed file.
start_tick() {
  RB_TICK=1
  echo >"$RB_META/tick" || no_room
}

# Some shells compare only whole seconds, so the times are read too. A tick is a few milliseconds on most disks.
has_ticked() {
  local times
  echo >"$RB_META/incoming" || return 1
  [ ! "$RB_META/incoming" -nt "$RB_META/tick" ] || return 0
  times=$(stat_find ctime "$RB_META/tick" "$RB_META/incoming") || return 1
  set -- "${times%%	*}" "${times#*//"$NL"}"
  set -- "${1#* * * }" "${2%%	*}"
  [ "$1" != "${2#* * * }" ]
}

await_tick() {
  local tries=6
  [ -n "$RB_TICK" ] || return 0
  RB_TICK=
  while [ $((tries -= 1)) -gt 0 ]; do ! has_ticked || return 0; done
  case $(stat_find ctime "$RB_META/tick") in
    *.000000000[0\ ]*"	"* | *.000000000"	"*) sleep 1 ;;
    *) nap 0.011 ;;
  esac
}

read_links() {
  local path
  for path; do readlink "$path"; done
}

# has_digest DIGEST READER PATH... Without SHA-256 the host cannot tell.
has_digest() {
  local expected="$1" found
  shift
  found=$("$@" 2>/dev/null | digest)
  found=${found%% *}
  [ "${#found}" -ne 64 ] || [ "$found" = "$expected" ]
}

# vouch f|d|l MODE DIGEST PATH... Records what the push wrote, if it still holds what was sent.
# What is missing, or has another kind or mode, keeps a record that nothing can match.
vouch() (
  type=$1 mode=$2 expected=$3 reader=join_files
  shift 3
  cd "$RB_MIRROR" && printf '?--------- 0 0 0\t%s//\n' "$@" >>"$RB_META/snapshot" || exit 2
  if [ "$type" = l ]; then
    reader=read_links
    stat_find ctime "$@" -prune -type l
  else
    # A folder may inherit the set-group-id bit.
    stat_find ctime "$@" -prune -type "$type" \( -perm "$mode" -o -perm "$(printf %o $((0$mode | 1024)))" \)
  fi >>"$RB_META/snapshot" 2>/dev/null
  [ -z "$expected" ] || has_digest "$expected" "$reader" "$@"
)

# The arguments of `vouch`.
confirm_written() {
  await_tick
  vouch "$@"
  case $? in
    0) ;;
    1) decline disturbed "something on the host writes to ${4#./}, or to a file near it, while it is pushed. Stop that process" ;;
    *) no_room ;;
  esac
}

# begin_checks FUNCTION, which has calls of confirm_written. Git can work on the mirror meanwhile, but nothing may add to
# the imprint before end_checks.
begin_checks() {
  await_tick
  blank "$RB_META/objection" || no_room
  "$1" 3<&- 4>"$RB_META/objection" &
  RB_CHECK=$!
}

end_checks() {
  end_check && return 0
  [ -s "$RB_META/objection" ] || no_room
  cat "$RB_META/objection" >&4
  return 1
}

# relist FOLDER INNER_FOLDER...: takes a folder that git rewrote as it is now.
relist() {
  local top="$1"
  note_gone "$top"
  shift
  (cd "$RB_MIRROR" && { stat_find ctime "$top" -prune 2>/dev/null; list_folders "$@"; }) >>"$RB_META/snapshot" || no_room
}

# seal EPOCH
seal() {
  await_tick
  write_seal "$1" && printf '%s\n' "$1" >"$RB_MIRROR/.rb-epoch" || no_room
  [ ! -e "$RB_META/borrowed" ] || rm -f "$RB_META/borrowed"
}
