# needs: mirror/seal
# owns: RB_BATCH RB_FOLDERS_LEFT RB_KINDS RB_LITTER RB_MARKERS RB_PREPARE_MADE
# Finds what was written in a mirror's ignored places, by comparing a listing with the one that the last pull dealt with.
# Of a toolchain's folder it lists only what the controller's rule for that kind asks for.

# begin_written MARKERS NAMES KINDS OUTPUTS. Each line of KINDS has a marker, and then words for find.
# A folder with a name from OUTPUTS is no toolchain's, though `prepare` made it.
begin_written() {
  local path
  RB_MARKERS=$1 RB_LITTER=" $2 " RB_KINDS=$NL$3$NL RB_PREPARE_MADE=$NL RB_BATCH=''
  [ ! -f "$RB_META/prepare-made" ] ||
    while IFS= read -r path; do
      case " $4 " in *" ${path##*/} "*) ;; *) RB_PREPARE_MADE=$RB_PREPARE_MADE$path$NL ;; esac
    done <"$RB_META/prepare-made"
  blank "$RB_META/written.new" || die disk "cannot write to $RB_META: the disk is full"
}

# list_toolchain_folder FOLDER MARKER
list_toolchain_folder() {
  local words="${RB_KINDS#*"$NL$2 "}"
  printf '%s/%s' "$2" "$1" >&4
  end_frame toolchain
  set -f
  # shellcheck disable=SC2086
  stat_find ctime "$1" ${words%%"$NL"*}
  set +f
}

# One find lists many folders.
list_batch() {
  local IFS="$NL"
  set -f
  # shellcheck disable=SC2086
  [ -z "$RB_BATCH" ] || stat_find ctime $RB_BATCH -mindepth 1 -maxdepth 1
  set +f
  RB_BATCH=
}

# The shell's own tests and globs start no process.
walk_ignored() {
  local marker inner
  [ $((RB_FOLDERS_LEFT -= 1)) -gt 0 ] || return 0
  for marker in $RB_MARKERS; do
    [ ! -f "$1/$marker" ] || { list_toolchain_folder "$1" "$marker"; return; }
  done
  case $RB_LITTER in *" ${1##*/} "*) return 0 ;; esac
  case $RB_PREPARE_MADE in *"$NL$1$NL"*) list_toolchain_folder "$1" prepared; return ;; esac
  case $1 in
    *"$NL"*) stat_find ctime "$1" -mindepth 1 -maxdepth 1 ;;
    *) RB_BATCH=$RB_BATCH$1$NL ;;
  esac
  [ "${#RB_BATCH}" -lt 32000 ] || list_batch
  for inner in "$1"/*/ "$1"/.[!.]*/ "$1"/..?*/; do
    ! is_folder "${inner%/}" || walk_ignored "${inner%/}"
  done
}

# list_ignored_folders MOST_FOLDERS FOLDER...
list_ignored_folders() {
  local most="$1" top
  shift
  cd "$RB_MIRROR" || die sync "cannot enter $RB_MIRROR"
  {
    for top; do
      RB_FOLDERS_LEFT=$most
      ! is_folder "$top" || walk_ignored "$top"
      [ "$RB_FOLDERS_LEFT" -gt 0 ] || { printf '%s' "$top" >&4 && end_frame cut; }
    done
    list_batch
  } >>"$RB_META/written.new" 2>/dev/null
  true
}

list_ignored_files() {
  cd "$RB_MIRROR" || die sync "cannot enter $RB_MIRROR"
  stat_find ctime "$@" -prune ! -type d >>"$RB_META/written.new" 2>/dev/null
  true
}

# Of the empty folders that the job got. No listing tells of one that its command deleted at once.
send_unmade() {
  local job="$RB_JOBS/$RB_RUN"
  [ -s "$job/folders" ] || return 0
  # shellcheck disable=SC2016
  (cd "$RB_MIRROR" && xargs -0 sh -c 'for f; do [ -d "$f" ] && [ ! -L "$f" ] || printf "%s\0" "${f#./}"; done' sh) \
    <"$job/folders" >"$job/unmade"
  [ -s "$job/unmade" ] || return 0
  RB_UNTOUCHED=
  cat "$job/unmade" >&4
  end_frame unmade
}

# A spare's listing is another root's. Without one, all is sent.
send_written() {
  local state=known
  cd "$RB_META" || die sync "cannot enter $RB_META"
  if [ ! -f written ] || { [ -e inherited ] && [ ! written -nt inherited ]; }; then
    state=unknown
    cat written.new >&4
  elif { [ ! -s written ] && [ ! -s written.new ]; } || cmp -s written written.new; then
    state=same
  else
    print_drift written written.new >&4
  fi || die sync "cannot list the outputs in $RB_MIRROR"
  end_frame written
  [ ! -e "$RB_JOBS/$RB_RUN/prepare-ended" ] || stat_find ctime "$RB_JOBS/$RB_RUN/prepare-ended" >&4
  end_frame prepared-at
  [ ! -e served ] || emit served
  send_unmade
  [ "$state" = same ] || RB_UNTOUCHED=
  emit written-state "$state"
}

# finish_if_untouched EPOCH, after a survey and send_written. With nothing to pull, the run is spared a round trip.
# The mirror may then go before the controller has heard, so the job keeps the answer.
finish_if_untouched() {
  [ "$RB_UNTOUCHED" = "$1" ] && blank "$RB_JOBS/$RB_RUN/untouched" 2>/dev/null && rm -f "$RB_META/unpulled" || return 0
  let_go
  emit finished
}

# The next command may rewrite a file at once, and must not do so in the tick that this listing has for it.
note_written() {
  mv -f "$RB_META/written.new" "$RB_META/written" 2>/dev/null
  [ ! -e "$RB_META/served" ] || [ -n "$(list_services)" ] || rm -f "$RB_META/served"
  start_tick
  await_tick
  true
}

# As after `mv lib lib2; ln -s lib2 lib`. What a link took out of the mirror would not come back, so that is not gone.
is_beyond_inner_link() {
  ! is_inside_mirror "$1" && case $(cd -P "${1%/*}" && pwd)/ in "$(pwd -P)"/*) ;; *) false ;; esac
}

# What lies in a folder that is closed to us only seems to be gone.
send_kinds() {
  local path above
  cd "$RB_MIRROR" || die sync "cannot enter $RB_MIRROR"
  for path; do
    above=$path
    until [ "$above" = . ] || exists "$above"; do above=${above%/*}; done
    if [ "$above" = "$path" ]; then
      if is_beyond_inner_link "$path"; then end_frame gone; elif is_folder "$path"; then end_frame folder; else end_frame file; fi
    elif [ ! -d "$above" ] || [ -x "$above" ]; then
      end_frame gone
    else
      end_frame unseen
    fi
  done
}

send_platform() {
  emit platform "$(uname -s)" "$(uname -m)"
}
