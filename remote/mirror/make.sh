# needs: mirror/hold
# owns: RB_OWNER_HEAD RB_OWNER_TAIL
# Makes a run's mirror ready, keeps its owner record, and replaces a mirror that cannot be used.

# The record is written beside the mirror and renamed in, so it is always whole.
write_owner() {
  local tail="$RB_OWNER_TAIL"
  [ "$RB_NAME" = "$RB_KEY" ] || tail=",\"key\":\"$RB_KEY\"$tail"
  [ -w "$RB_MIRROR" ] && [ -x "$RB_MIRROR" ] || chmod u+rwx "$RB_MIRROR"
  [ ! -d "$RB_MIRROR/.rb-owner" ] || purge "$RB_MIRROR/.rb-owner"
  printf '%s%s%s\n' "$RB_OWNER_HEAD" "$(date +%s)" "$tail" >"$RB_META/owner.$$" &&
    mv -f "$RB_META/owner.$$" "$RB_MIRROR/.rb-owner"
}

# A folder is the root's that it is named after, unless the history says that it changed hands.
last_removal() {
  cat "$RB_STATE/history.log.1" "$RB_STATE/history.log" 2>/dev/null | RB_ROOT=$RB_ROOT awk -F '\t' -v key="$RB_KEY" '
    $3 == "assigned" { tenant[$5] = $4 }
    $3 != "removed" && $3 != "spared" { next }
    ($5 in tenant ? tenant[$5] == key : $5 == ENVIRON["RB_ROOT"] "/" key) { reason = $4 }
    { delete tenant[$5] }
    $3 == "spared" { tenant[$5] = "" }
    END { print reason }'
}

# describe_mirror IS_NEW. It names the run whose outputs the mirror has. With none, it tells why the last mirror went,
# and gives the record of the spare that this one was.
describe_mirror() {
  local system=Linux removal='' spare=''
  [ -n "$RB_PROC" ] || system=$(uname -s)
  ! read_word "$RB_META/inherited" || spare=$RB_WORD
  if read_word "$RB_META/last-run"; then spare=; else removal=$(last_removal); fi
  emit mirror "$RB_MIRROR" "$1" "$system" "$RB_WORD" "$removal" "$spare"
  [ ! -e "$RB_META/served" ] || describe_services
}

# Since the later of the two times, only they have run here.
# shellcheck disable=SC2046
describe_services() {
  set -- $(list_services)
  [ $# -gt 0 ] || return 0
  emit services "$@"
  read_word "$RB_META/last-run"
  stat_find ctime "$RB_META/served" "$RB_JOBS/$RB_WORD/rc" >&4 2>/dev/null
  end_frame alone-since
}

# A build may have swapped any folder for a link to somewhere else.
is_inside_mirror() {
  local path="$1"
  case $path/ in */../* | ./ | .//* | ././*) return 1 ;; ./*) ;; *) return 1 ;; esac
  while path=${path%/*} && [ "$path" != . ]; do
    is_folder "$path" || return 1
  done
}

forget_mirror() {
  local name
  set -- "$RB_MIRROR"
  for name in snapshot watch sealed current pushed prepared prepare-made last-run inherited served written; do set -- "$@" "$RB_META/$name"; done
  rm -f "$@"
}

# open_mirror picky|anyway. A picky run has other hosts to try.
open_mirror() {
  local fresh=0
  if ! make_room 0; then
    [ "$1" != picky ] || { let_go; return 1; }
    make_way
  fi
  [ -z "$RB_FREE_KIB" ] || emit_disk
  is_folder "$RB_MIRROR" || { fresh=1 && forget_mirror; }
  [ "$fresh" = 0 ] || [ "$RB_NAME" = "$RB_KEY" ] || record assigned "$RB_KEY" "$RB_ROOT" "$RB_NAME"
  [ ! -e "$RB_META/unpulled" ] || rm -f "$RB_META/unpulled"
  { [ "$fresh" = 0 ] && [ -d "$RB_META" ] || mkdir -p "$RB_MIRROR" "$RB_META"; } && write_owner ||
    die disk "cannot write to $RB_MIRROR. Check its owner and the free space. If it has filled the disk, run: mirror release"
  [ "$fresh" = 0 ] || ! is_open_to_others "$RB_ROOT" || chmod go-rwx "$RB_MIRROR"
  describe_mirror "$fresh"
}

# For a project that keeps no spares.
drop_terms() {
  [ ! -e "$RB_META/terms" ] || rm -f "$RB_META/terms"
}

has_own_outputs() {
  is_folder "$RB_MIRROR" && read_word "$RB_META/last-run" && [ "$RB_WORD" = "$RB_RUN" ]
}

# Holds the mirror again, without a slot. Fails if the mirror has gone, or if
# another run has started in it since. It names a holder that is worth waiting for.
hold_again() {
  local status=1
  lock
  locate_mirror
  RB_PROTECTED=/$RB_NAME/
  is_mirror_free && has_own_outputs && hold_mirror && status=0
  [ "$status" = 0 ] || drop_holds
  unlock
  [ "$status" = 0 ] || ! has_own_outputs || is_mirror_free || tell_holder "$RB_HOLDER"
  [ ! -e "$RB_JOBS/$RB_RUN/untouched" ] || emit untouched
  return "$status"
}

# start_afresh REASON. For a mirror that cannot be repaired, or whose outputs must not be found.
start_afresh() {
  end_check
  ! has_mount "$RB_MIRROR" || die stuck "a filesystem is mounted in $RB_MIRROR. Unmount it"
  remove_own_mirror "$1"
  if exists "$RB_MIRROR"; then
    ! must_keep "$RB_NAME" '' "$RB_RUN" || die stuck "cannot replace $RB_MIRROR: $RB_DETAIL. See: mirror jobs --host $RB_HOST"
    die stuck "cannot replace $RB_MIRROR, which belongs to another user. Remove it as root"
  fi
  empty_trash_later
  open_mirror anyway
}

mark_pulled() {
  rm -f "$RB_META/unpulled"
  write_owner
  true
}
