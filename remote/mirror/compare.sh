# needs: lib/disk lib/records.awk mirror/drift.awk
# owns: RB_PLANNED_BY
# Tells how two listings differ. awk is slow on long ones, so diff and grep first pick the few records that matter.

# narrow_listings OLD NEW. Finds the paths on which they differ, and prints every record of those paths from both files.
# Fails if a name has a newline, or where it would not be quick: the imprint of a push that was planned by `listings` is
# in another order than a listing.
narrow_listings() {
  local unmatched status line wanted='' tab='	' IFS="$NL"
  [ "$RB_TOOLS" = gnu ] && [ "$RB_PLANNED_BY" != listings ] || return 1
  grep -aqv '//$' "$@" &
  # Where much has changed places, diff would take far longer than awk.
  unmatched=$(timeout 0.1 diff -a "$@")
  status=$?
  wait $!
  # grep found no name with a newline, and diff ended with differences, few enough for one argument.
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
