# needs: mirror/push lib/digest
# Deletes in a held mirror the ignored files that the user has deleted or replaced in the working tree. It comes after
# the seal, so the next listing takes it for the job's own doing.

# forget_prepare_of PATH... `prepare` is due if it made a folder that holds one of them. It sees for itself when a whole
# entry has gone.
forget_prepare_of() {
  local made path
  [ -f "$RB_META/prepare-made" ] || return 0
  while IFS= read -r made; do
    for path; do
      case $path in "$made"/*) rm -f "$RB_META/prepared"; return ;; esac
    done
  done <"$RB_META/prepare-made"
}

# remove_outputs PATH... With a mount in or near it, one stays: a failure would come back with every run.
remove_outputs() {
  local path mounts top
  enter_mirror
  mounts=$(list_mounts) || die sync 'cannot read the list of mounts'
  for path; do
    shift
    is_inside_mirror "$path" && exists "$path" || continue
    top=${path#./}
    case $mounts in
      *"	$RB_MIRROR/${top%%/*}/"*) emit warning "$top is gone or changed here, but stays on the host, which has a mount in ${top%%/*}" ;;
      *) set -- "$@" "$path" ;;
    esac
  done
  [ $# -gt 0 ] || return 0
  forget_prepare_of "$@"
  rm -rf "$@" 2>/dev/null && return 0
  for path; do
    chmod u+rwx "${path%/*}" 2>/dev/null
    purge "$RB_MIRROR/${path#./}" || stuck "cannot remove ${path#./} from the mirror" || return 1
  done
}

# has_any FOLDER NAMES
has_any() {
  local name
  for name in $2; do [ ! -e "$1/$name" ] || return 0; done
  return 1
}

# remove_marked MARKERS SIGNS FOLDER... What a toolchain made, it can make again. A marker beside the sign of a project,
# as after `cmake .`, proves nothing.
remove_marked() {
  local markers="$1" signs="$2" folder
  shift 2
  enter_mirror
  for folder; do
    shift
    is_folder "$folder" && has_any "$folder" "$markers" && ! has_any "$folder" "$signs" || continue
    emit warning "${folder#./} was deleted here, so the host's is deleted too, for a command there to build again"
    set -- "$@" "$folder"
  done
  [ $# -eq 0 ] || remove_outputs "$@"
}

# remove_hollow FOLDER... One with a file at any depth stays whole: the user saw none there when deleting it.
remove_hollow() {
  local folder
  enter_mirror
  for folder; do
    is_inside_mirror "$folder" && [ -z "$(find "$folder" ! -type d | head -n 1)" ] &&
      find "$folder" -xdev -depth -type d -exec rmdir {} +
  done 2>/dev/null
  true
}

# with_paths FUNCTION DIGEST:PATH...
with_paths() {
  local action="$1" word
  shift
  for word; do
    shift
    set -- "$@" "${word#*:}"
  done
  "$action" "$@"
}

# remove_unlike DIGEST:PATH... One program reads all the files, and gives a line for each. If it skips one, the rest seem
# to differ, which costs only a build.
remove_unlike() {
  local word path found
  enter_mirror
  for word; do
    shift
    path=${word#*:}
    ! { is_inside_mirror "$path" && [ -f "$path" ]; } || set -- "$@" "$word"
  done
  [ $# -gt 0 ] || return 0
  for found in $(with_paths digest "$@" 2>/dev/null | cut -d ' ' -f 1); do
    [ "$found" = "${1%%:*}" ] || set -- "$@" "$1"
    shift
  done
  [ $# -gt 0 ] || return 0
  path=${1#*:./}
  [ $# -eq 1 ] || path="$path and $(($# - 1)) more"
  emit warning "$path changed here. Ignored files are not sent, so the host's older version is deleted, for a command there to build again"
  with_paths remove_outputs "$@"
}
