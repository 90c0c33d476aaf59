# needs: mirror/make
# Lists and sends a held mirror's files. The controller matches the globs and does all writing.

# list_outputs DEPTH PATH...
list_outputs() {
  local depth="$1"
  cd "$RB_MIRROR" || die sync "cannot enter $RB_MIRROR"
  shift
  stat_find ctime "$@" -maxdepth "$depth" -name .git -prune -o ! -path ./.rb-owner ! -path ./.rb-epoch >&4 2>/dev/null
  end_frame listing
}

# What the job wrote is no older than last-run, what any job of this root wrote is no older than inherited, and what is
# written from now on is no older than clock.
describe_last_job() {
  local umask='' own=''
  { blank "$RB_META/clock"; stat_find ctime "$RB_META/last-run" "$RB_META/inherited" "$RB_META/clock" >&4; } 2>/dev/null
  end_frame marks
  { read -r umask && read -r own; } 2>/dev/null <"$RB_META/umask"
  emit umask "${umask:-$(umask)}" "${own:-0}"
}

# The time by the clock of the files, which `date` gives only to the second.
send_clock() {
  { blank "$RB_META/clock" && stat_find ctime "$RB_META/clock" >&4; } 2>/dev/null
  end_frame clock
}

# send_files MOST_BYTES PATH... A file may grow as fast as it is read, and the controller keeps all that arrives.
send_files() {
  local most="$1" path
  shift
  cd "$RB_MIRROR" || die sync "cannot enter $RB_MIRROR"
  for path; do
    if [ -f "$path" ] && [ ! -L "$path" ] && head -c "$most" "$path" >&4 2>/dev/null; then end_frame file; else end_frame no-file; fi
  done
}
