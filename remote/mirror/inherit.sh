# needs: mirror/drift mirror/prepared
# Hands a spare on to a root whose mirror was made a moment ago. The folder keeps its path, which toolchains store.

# set_terms MOST POOL COMMIT RECORD_HEAD RULES UNTRACKED. Without them, a release removes the mirror.
# `born` is older than any job's change to a source.
set_terms() {
  {
    printf '%s\n' "$5" >"$RB_META/keeps" && printf '%s\n' "$6" >"$RB_META/untracked" &&
      { [ -e "$RB_META/born" ] || blank "$RB_META/born"; } && printf '%s %s %s\n%s\n' "$1" "$2" "$3" "$4" >"$RB_META/terms"
  } 2>/dev/null || rm -f "$RB_META/terms"
}

# list_spares POOL
list_spares() {
  local mark name
  for mark in "$RB_METAS"/*.d/for.spare; do
    name=${mark%.d/*}
    name=${name##*/}
    is_spare_of "$1" "$name" && is_folder "$RB_ROOT/$name" && read_word "$RB_METAS/$name.d/inherited" || continue
    emit spare "$name" "$RB_COMMIT" "$RB_WORD"
  done
}

# The push removes the earlier root's files by the list of what was pushed, so that has to be whole.
has_whole_records() (
  use_folder "$1"
  read_word "$RB_META/sealed" && [ "$(cat "$RB_META/sealed")" = "$RB_WORD$NL$(digest_records)" ]
)

# hold_spare POOL NAME...: holds the first that is idle, and sets RB_FOUND to it.
hold_spare() {
  local pool="$1" name
  shift
  lock
  scan
  RB_FOUND=
  for name; do
    is_spare_of "$pool" "$name" && is_folder "$RB_ROOT/$name" && ! must_keep "$name" '' &&
      ! has_mount "$RB_ROOT/$name" && has_whole_records "$name" && hold "m.$name" || continue
    RB_FOUND=$name
    break
  done
  unlock
  [ -n "$RB_FOUND" ]
}

# Under the lock. Wherever a kill falls, the root has the spare or no folder, and the spare has one tenant.
move_in() {
  local meta="$RB_METAS/$1.d"
  # The sources are the earlier root's until a push is sealed, and with no epoch none is skipped.
  blank "$meta/borrowed" && rm -rf "$meta/release" "$RB_ROOT/$1/.rb-epoch" || return 1
  # A pull brings nothing that is older than this.
  touch "$meta/inherited" || return 1
  # A release that has reached this run goes with it.
  [ ! -e "$RB_META/release" ] || cp "$RB_META/release" "$meta/release"
  rm -f "$RB_MIRROR/.rb-owner" && rmdir "$RB_MIRROR" && purge "$RB_META" || return 1
  use_folder "$1"
  RB_PROTECTED=/$RB_NAME/
  write_owner && assign_folder && record assigned "$RB_KEY" "$RB_ROOT" "$RB_NAME"
}

# take_spare POOL RULES NAME..., the best first. Fails if none can be had.
# What a spare keeps is for its taker to say, so one that was stripped by other rules is stripped again.
take_spare() {
  local empty="$RB_NAME" pool="$1" rules="$2" spare is_stripped=1
  shift 2
  hold_spare "$pool" "$@" || { await_strips "$@" && hold_spare "$pool" "$@"; } || return 1
  spare=$RB_FOUND
  stop_leftovers "$spare"
  strip_spare "$spare" "$rules" && vet_prepared "$spare" || is_stripped=''
  lock
  if [ -z "$is_stripped" ]; then
    drop_holds "m.$spare"
    give_up_spare "$spare"
    unlock
    empty_trash_later
    return 1
  fi
  # An exec may have stepped into the empty mirror meanwhile.
  prune_holds "m.$empty"
  if any_exists "$RB_HOLDS/m.$empty@exec-"* || has_content "$RB_MIRROR"; then
    drop_holds "m.$spare"
    unlock
    return 1
  fi
  move_in "$spare" || die disk "cannot take over $RB_ROOT/$spare. Check its owner and the free space"
  drop_holds "m.$empty"
  unlock
  wake_queue "next.$empty"
  emit_disk
  describe_mirror 0
}
