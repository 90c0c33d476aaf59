# needs: mirror/make lib/digest mirror/compare
# owns: RB_DRIFT RB_EARLY_CHECK RB_EARLY_STATE RB_EPOCH RB_HALF RB_LISTED RB_RECALLED RB_UNTOUCHED
# Finds what happened to a mirror since its last push. The imprint, in the file `snapshot`, is how that push left it. It
# lists the folders in `watch` without descending, so a large ignored folder costs one line.

list_folders() {
  stat_find ctime "$@" -mindepth 1 -maxdepth 1 ! -path ./.rb-owner ! -path ./.rb-epoch 2>/dev/null
  [ $? -le 1 ]
}

# watch_folders HALF FOLDER...
watch_folders() {
  [ "$1" = "$RB_HALF" ] || return 0
  shift
  list_folders "$@"
}

# `watch` holds calls of watch_folders, quoted by the controller. A damaged one ends only the subshell.
list_half() (
  RB_HALF=$1
  # shellcheck disable=SC1091
  cd "$RB_MIRROR" && . "$RB_META/watch"
)

# A run waits for this twice, and a stat of every file is most of what it waits for.
list_watched() {
  local status
  list_half 1 >"$RB_META/half" &
  list_half 0
  status=$?
  wait $! && cat "$RB_META/half" && return "$status"
}

# They are guarded against damage alone, and for that a CRC is several times as quick as SHA-256.
digest_records() {
  set -- "$RB_META/snapshot" "$RB_META/watch" "$RB_META/pushed"
  if has cksum; then cksum "$@"; else digest "$@"; fi 2>/dev/null
}

# write_seal EPOCH. The digests tell later whether the records are still whole.
write_seal() {
  { printf '%s\n' "$1" && digest_records; } >"$RB_META/sealed"
}

# Sets RB_EPOCH, if the last push was finished and all its records are whole.
read_epoch() {
  local line sealed=''
  RB_EPOCH=
  [ -f "$RB_META/sealed" ] && read_word "$RB_MIRROR/.rb-epoch" || return 1
  while IFS= read -r line; do sealed=$sealed$line$NL; done <"$RB_META/sealed"
  [ "$sealed" = "$RB_WORD$NL$(digest_records)$NL" ] && RB_EPOCH=$RB_WORD
}

# Sets RB_DRIFT to how the listing in `current` differs from the imprint. Status 1: they are the same bytes.
compare_listings() {
  RB_DRIFT=
  ! cmp -s "$RB_META/snapshot" "$RB_META/current" || return 1
  RB_DRIFT=$(print_drift snapshot current) || RB_EPOCH=
}

# send_drift [SURVEY]. A survey has a name, which the next run gives to recall_drift.
send_drift() {
  [ -z "$RB_DRIFT" ] || printf '%s\n' "$RB_DRIFT" >&4
  end_frame drift
  emit epoch "$RB_EPOCH" "$1"
  RB_DRIFT=
}

# `surveyed` names the survey that made `current`, so it is emptied before that changes.
list_again() {
  [ -n "$RB_EPOCH" ] && { [ ! -s "$RB_META/surveyed" ] || blank "$RB_META/surveyed"; } &&
    list_watched 2>/dev/null >"$RB_META/current" || RB_EPOCH=
}

list_and_compare() {
  list_again
  [ -z "$RB_EPOCH" ] || compare_listings
  send_drift
}

drift() {
  read_epoch
  list_and_compare
}

# A push or pull beside the job shares these records. One that is cut short leaves no epoch, which is safe.
await_side_work() {
  local tries=600
  case $RB_RUN in side-*) return 0 ;; esac
  while any_exists "$RB_HOLDS/m.$RB_NAME@side-"* && [ $((tries -= 1)) -gt 0 ]; do
    nap 0.1
    prune_holds "m.$RB_NAME"
  done
}

# An imprint that says the same as the listing becomes a copy of it, which cmp can settle from now on.
tidy_imprint() {
  read_epoch && cat "$RB_META/current" >"$RB_META/snapshot" && write_seal "$RB_EPOCH"
}

# After a command, which may have removed .rb-epoch as `git clean` does. With no drift, it sets RB_UNTOUCHED to the epoch.
survey() {
  local is_untidy=''
  await_side_work
  RB_EPOCH='' RB_UNTOUCHED=''
  [ -f "$RB_META/snapshot" ] && { read_word "$RB_MIRROR/.rb-epoch" || read_word "$RB_META/sealed"; } && RB_EPOCH=$RB_WORD
  list_again
  [ -n "$RB_EPOCH" ] && compare_listings && is_untidy=1
  [ -n "$RB_DRIFT" ] || RB_UNTOUCHED=$RB_EPOCH
  [ -z "$RB_EPOCH" ] || { echo "$RB_EPOCH $RB_RUN.$RB_SELF" >"$RB_META/surveyed"; } 2>/dev/null
  send_drift "$RB_RUN.$RB_SELF"
  # Not after a push of edits: the next run most likely has more, and its push replaces the imprint anyway.
  [ -z "$is_untidy" ] || [ -z "$RB_UNTOUCHED" ] || [ "$RB_PLANNED_BY" = drift ] || tidy_imprint 2>/dev/null
  true
}

# Whether a new listing would be the same as the last. It writes nothing, so it needs no hold.
is_as_listed() (
  exec 2>/dev/null 3<&- 4>&-
  { list_half 1 || echo failed; } | cmp -s - "$RB_META/half" &
  { list_half 0 && cat "$RB_META/half" || echo failed; } | cmp -s - "$RB_META/current"
  status=$?
  wait $! && exit "$status"
)

# Sets RB_WORD to what every push, run and removal changes.
name_state() {
  local epoch
  read_word "$RB_MIRROR/.rb-epoch" && epoch=$RB_WORD && read_word "$RB_META/last-run" && RB_WORD="$RB_MIRROR $epoch $RB_WORD"
}

# recall_drift [SURVEY ITS_DRIFT]. Answers at once from the last listing, and checks that while the answer travels.
# Nothing may be written or started before confirm_drift. If that survey made the last listing, the controller's copy of
# its drift saves comparing again. RB_RECALLED is set to the epoch only if the drift is the one that the controller has.
recall_drift() {
  [ -f "$RB_META/current" ] || { drift; return; }
  if read_epoch; then
    if name_state && [ "$RB_WORD" = "$RB_EARLY_STATE" ]; then
      RB_CHECK=$RB_EARLY_CHECK RB_EARLY_STATE=''
    else
      is_as_listed &
      RB_CHECK=$!
    fi
    if read_word "$RB_META/surveyed" && [ "$RB_WORD" = "$RB_EPOCH $1" ]; then RB_DRIFT=$2; else compare_listings; fi
    [ "$RB_DRIFT" != "$2" ] || RB_RECALLED=$RB_EPOCH
  fi
  send_drift
}

# expect MIRROR LAST_RUN FREE_KIB EPOCH. The condition of a request that was planned before the hold's answer came. If it
# fails, the hold's own frames have told the controller what is there.
expect() {
  [ "$RB_RECALLED" = "$4" ] && [ "$RB_MIRROR" = "$1" ] && [ "${RB_FREE_KIB:-0}" -ge "$3" ] &&
    [ ! -e "$RB_META/withdrawn.$RB_RUN" ] && read_word "$RB_META/last-run" && [ "$RB_WORD" = "$2" ] &&
    { [ ! -e "$RB_META/served" ] || [ -z "$(list_services)" ]; } && emit as-expected
}

confirm_drift() {
  end_check || decline drifted 'the mirror changed after its last run'
}

# list FOLDER...
list() {
  cd "$RB_MIRROR" && list_folders "$@" >&4 || die sync "cannot list $RB_MIRROR"
  end_frame listing
}

# As `list`, for a push: what it is planned by becomes part of its imprint.
list_for_push() {
  local listing
  listing=$(cd "$RB_MIRROR" && list_folders "$@") || die sync "cannot list $RB_MIRROR"
  [ -n "$RB_LISTED" ] || blank "$RB_META/listed"
  RB_LISTED=1
  [ -n "$listing" ] || return 0
  printf '%s\n' "$listing" >>"$RB_META/listed" || die disk "cannot write to $RB_META: the disk is full"
  printf '%s\n' "$listing" >&4
  end_frame listing
}

# Every path that was pushed and not removed since, for a controller that has lost its own record.
send_pushed() {
  cat "$RB_META/pushed" >&4 2>/dev/null
  end_frame pushed
}
