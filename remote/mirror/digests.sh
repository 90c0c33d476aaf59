# needs: mirror/hold lib/digest
# Tells what a held mirror's files hold, two batches at a time. A batch with a line missing counts for nothing.

# A listing does not show the set-id bits, so a file with one voids the answer.
digest_files() {
  local path
  cd "$RB_MIRROR" || return
  for path; do
    [ ! -u "$path" ] && [ ! -g "$path" ] || return
  done
  digest "$@"
} 2>/dev/null

# begin_digests PATH... Works in the background. send_digests has to be the next call.
begin_digests() {
  digest_files "$@" >"$RB_META/digests" 3<&- 4>&- &
} 2>/dev/null

# send_digests [PATH]... Sends a frame for the paths of begin_digests, and then one for its own.
send_digests() {
  local ahead=$! own=''
  [ $# -eq 0 ] || own=$(digest_files "$@")
  ! wait "$ahead" || cat "$RB_META/digests" >&4
  end_frame digests
  printf '%s' "$own" >&4
  end_frame digests
}
