# needs: lib/holds lib/disk lib/join
# The far end of a copy, on a channel of its own. It joins the hold, so that it cannot outlive it.

join_copy() {
  RB_ROLE=copy
  join_hold "m.$RB_NAME" session || die lost 'the run was cut off from its mirror'
  cd "$RB_MIRROR" || die sync "cannot enter $RB_MIRROR"
}

# serve_rsync empty|watched|filled OPTION... For a watched mirror the sender must send whole files.
serve_rsync() {
  local mirror="$1"
  shift
  has rsync || die rsync 'rsync is not installed on the host. Install it there, for example: sudo apt-get install rsync'
  join_copy
  # With no file to replace, a draft and a rename for each would only cost time. A service's watcher might not follow the rename.
  [ "$mirror" != filled ] && case $(rsync --help 2>&1) in *--inplace*) shift && set -- --server --inplace "$@" ;; esac
  # openrsync gives folders their modes only in a recursive copy. A receiver gets the same list either way.
  [ "$2" = --sender ] || case $(rsync --version 2>&1) in openrsync*) shift && set -- --server -r "$@" ;; esac
  hand_over rsync "$@"
}

# examine_failed_push empty|filled. Tells how full the disk is. A mirror that was empty has nothing but what this push
# wrote, and that must not keep the disk full for everyone else.
examine_failed_push() {
  measure || return 1
  emit_disk
  [ "$1" = empty ] && [ "$RB_FREE_KIB" -lt 1024 ] || return 0
  join_copy
  find . -xdev -type f ! -path './.rb-*' -exec rm -f {} +
}

# Unlike mkdir -p, it follows no link.
make_real_folder() {
  [ "$1" = . ] || { make_real_folder "${1%/*}" && { is_folder "$1" || mkdir "$1"; }; }
}

# put_link PATH TARGET
put_link() {
  make_real_folder "${1%/*}" && ! is_folder "$1" && rm -f "$1" && ln -s -- "$2" "$1"
}

# Sends a frame for each path: a link's target, or whether anything is there.
describe_paths() {
  local path
  for path; do
    if [ -L "$path" ]; then
      readlink "$path" >&4
      end_frame link
    elif [ -e "$path" ]; then
      end_frame there
    else
      end_frame gone
    fi
  done
}

# A pipe that has taken a file's place would never open.
are_files() {
  local path
  for path; do [ -f "$path" ] || return 1; done
}

# send_joined MOST_BYTES PATH... A file may grow as fast as it is sent, and the controller keeps a whole frame in memory.
send_joined() {
  local most="$1"
  shift
  ! are_files "$@" || join_files "$@" 2>/dev/null | head -c "$most" >&4
  end_frame joined
  stat_find ctime "$@" -prune >&4 2>/dev/null
  end_frame joined-listing
}
