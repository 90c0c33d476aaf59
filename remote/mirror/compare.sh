# needs: lib/disk lib/records.awk mirror/drift.awk
# owns: RB_PLANNED_BY
# Tells how two listings differ. awk alone would take as long as it took to make them.

# narrow_listings OLD NEW. Prints all records of each path that has one which the other file lacks. Fails if a name has a
# newline, or where it would not be quick: an imprint that was not begun from a drift is in no useful order.
narrow_listings() {
  local unmatched status line wanted='' tab='	' IFS="$NL"
  [ "$RB_TOOLS" = gnu ] && [ "$RB_PLANNED_BY" != listings ] || return 1
  grep -aqv '//$' "$@" &
  # Where much has changed places, diff would take far longer than awk.
  unmatched=$(timeout 0.1 diff -a "$@")
  status=$?
  wait $!
  [ "$?.$status" = 1.1 ] && [ "${#unmatched}" -lt 60000 ] || return 1
  for line in $unmatched; do
    case $line in *"$tab"*) wanted=$wanted$NL$tab${line#*"$tab"} ;; esac
  done
  [ -n "$wanted" ] && grep -aF -e "${wanted#"$NL"}" "$@"
} 2>/dev/null

# print_drift OLD NEW, two files among the mirror's records that are not the same bytes.
print_drift() (
  set -f
  cd "$RB_META" || exit
  narrowed=$(narrow_listings "$1" "$2") || exec awk "$RB_AWK_RECORDS$NL$RB_AWK_DRIFT" "$1" "$2"
  printf '%s\n' "$narrowed" | awk -v old="$1" "$RB_AWK_RECORDS$NL$RB_AWK_DRIFT"
)
