# needs: mirror/drift
# owns: RB_OPENING
# A mirror's opening: a copy of a run's code, which the next session runs before it can be sent anything.

# look_ahead OPENING_FILE. An opening's last line. It begins recall_drift's check, unless some run holds the mirror. The
# session has been told nothing yet, so the file's path says where the mirror is, and nothing may be written.
look_ahead() {
  local meta="${1%/*}"
  RB_METAS=${meta%/*}
  RB_ROOT=${RB_METAS%/*}
  RB_HOLDS=$RB_ROOT/.rb-holds
  meta=${meta##*/}
  use_folder "${meta%.d}"
  if name_state && ! any_exists "$RB_HOLDS/m.$RB_NAME@"*; then
    RB_EARLY_STATE=$RB_WORD
    is_as_listed &
    RB_EARLY_CHECK=$!
  fi
  name_place
}

# For a run that did not get the mirror at once, since its wait may be of any length.
forget_early_check() {
  RB_EARLY_STATE=
  return 1
}

# Saves the opening that this session had to be sent, if any. It only saves time, so it takes none of a disk's last 64 MiB.
keep_opening() {
  local sum draft="$RB_META/opening.$$"
  [ -n "$RB_OPENING" ] && [ "${RB_FREE_KIB:-0}" -gt 65536 ] && sum=$(printf '%s\n' "$RB_OPENING" | cksum) || return 0
  (umask 077 && printf '#%s\n%s\n' "$sum" "$RB_OPENING" >"$draft") && mv -f "$draft" "$RB_META/opening" || rm -f "$draft"
  true
} 2>/dev/null
