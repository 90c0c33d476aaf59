# needs: mirror/make job/log job/stop job/prepare job/variables job/caches job/deserted job/port job/service job/overrun
# owns: RB_DETACHED RB_DISK_KIB RB_DRAIN_SECONDS RB_HOST_ENV RB_JOB_HEAD RB_MERGE RB_PULLS RB_RUN_ENV RB_SHELL
# owns: RB_AWAITS_CLIENT RB_PREPARE_ENV RB_START_SECONDS RB_STDIN RB_TIMEOUT
# Starts a job and sees it to its end. The supervisor and the command each lead a session, so
# neither a lost link nor a signal to the command takes the record of its status away.

RB_DRAIN_SECONDS=2
RB_START_SECONDS=20

# start LAUNCH_SCRIPT HOST_ENV RUN_ENV PREPARE_ENV. The job is built in the stage and claimed by a rename that
# fails if its id is taken, so it appears complete and starts at most once.
# A guest has stepped in and not arrived, so it leaves the mirror's last run as it is.
start() {
  local stage="$RB_STAGE/$RB_RUN"
  [ -n "$RB_NO_SLOT" ] || has_slot || decline no-slot 'the run was silent for too long, and lost its slot' || return 1
  claim_ports || return 1
  can_detach || die host 'the host needs setsid or perl to start a job. Install either'
  ! dd_drops_bytes || die host "the host's dd drops bytes, so a job's output would have gaps. Upgrade uutils there, or install GNU's coreutils"
  [ -z "$RB_TTY" ] || has script || emit warning 'the host has no script(1), so the command gets no terminal'
  [ ! -e "$stage" ] || rm -rf "$stage"
  # rc.new has its block now, because the build may leave none.
  # shellcheck disable=SC2086
  mkdir -m 700 "$stage" && cd "$stage" && printf '%s\n' "$1" >launch && printf '   \n' >rc.new &&
    blank stdout-whole stderr-whole stdout.0 stderr.0 undisturbed in-time above-floor stdin.0 ${RB_AWAITS_CLIENT:+attended} &&
    mkfifo stdout-pipe stderr-pipe ${RB_STDIN:+stdin-pipe} &&
    { [ -n "$RB_DETACHED" ] || printf '%s 0 0\n' "$RB_SELF" >reader; } &&
    { [ -z "$RB_ARRIVED" ] || printf '%s\n' "$RB_RUN" >"$RB_META/last-run"; } ||
    die disk "cannot write a job to $RB_STATE. Check its free space"
  is_exec "$RB_RUN" || ! any_exists "$RB_HOLDS/m.$RB_NAME@exec-"* || blank had-exec
  (
    export RB_HOST_ENV="$RB_LOGIN$NL$2" RB_RUN_ENV="$3" RB_PREPARE_ENV="$4" RB_LOCALE RB_SHELL="$SHELL"
    spawn supervise 5>&1
  ) | read -r _
  [ -d "$RB_JOBS/$RB_RUN" ] || die job "the job did not start. Check the free space of $RB_STATE"
  emit started
  # The job has the slot now. A suspended controller must not keep it after the job's end.
  give_up_slot
}

# join_run OWN_ROLE ROLE_TO_JOIN
join_run() {
  RB_ROLE=$1
  join_hold "m.$RB_NAME" "$2" && hold_ports && { [ -n "$RB_NO_SLOT" ] || hold slot; } && { hold_memory || true; }
}

# In the command's own process, which alone knows its identity.
claim_and_launch() {
  local start="${RB_SELF#*.}"
  join_run job job@alone && cd "$RB_STAGE/$RB_RUN" && printf '%s\n' "$RB_SELF" >group && export_job_variables && use_caches &&
    printf '%s,"pid":%s,"start":"%s","boot":"%s","started":%s}\n' "$RB_JOB_HEAD" $$ "${start%%.*}" "$RB_BOOT" "$(date +%s)" >meta.json &&
    mv "$RB_STAGE/$RB_RUN" "$RB_JOBS/" 2>/dev/null || exit 125
  trap '' PIPE
  echo started >&5 2>/dev/null
  trap - PIPE
  # shellcheck disable=SC2086
  [ ! -t 0 ] || { stty $RB_TTY && tty >terminal; } 2>/dev/null
  cd "$RB_MIRROR" || exit 125
  export GIT_CEILING_DIRECTORIES="$RB_ROOT"
  exec sh "$RB_JOBS/$RB_RUN/launch" 4>&- 5>&-
}

# The command gets a plain pipe, as from ssh. Opening /dev/stdin would wait for a writer on a named one,
# and Apple's script refuses it.
run_with_input() {
  if [ -n "$RB_STDIN" ]; then { cat <stdin-pipe 5>&- & } | run_command; else run_command; fi
}

run_command() (
  local call='eval "$RB_CODE"; use_root look; claim_and_launch'
  exec >stdout-pipe 2>stderr-pipe
  [ -z "$RB_MERGE" ] || exec 2>&1
  if [ -z "$RB_TTY" ] || ! has script; then
    exec_in_session sh -c "$call" mirror
  elif ! script --help 2>&1 | grep -Eq -e '--command|BusyBox'; then
    exec_in_session script -q /dev/null sh -c "$call" mirror
  else
    export SHELL=/bin/sh
    exec_in_session script -qefc "$call" /dev/null
  fi
)

time_out() {
  sleep "$RB_TIMEOUT" && read_word group || return 0
  rm -f in-time undisturbed
  stop_group "$RB_WORD" TERM
}

# The floor runs as a process of its own, so that the end of the job cannot cut a deletion short.
watch_disk() {
  local rest=0 age=0
  while nap 1; do
    show_life
    # If a pump was killed before it opened its pipe, the command would wait for ever to start.
    age=$((age + 1))
    [ "$age" -ne "$RB_START_SECONDS" ] || [ -e group ] || kill 0
    # A killed supervisor leaves its helpers behind.
    is_running "$RB_SELF" || { read_word group && is_alive "$RB_WORD"; } || kill 0
    [ -z "$RB_AWAITS_CLIENT" ] || watch_client
    ! is_service "$RB_RUN" || watch_service
    [ -z "$RB_STDIN" ] || watch_input
    rest=$((rest - 1))
    [ -z "$RB_PAUSED" ] && [ "$rest" -le 0 ] && measure && is_below_floor || continue
    rm -f above-floor
    (exec_in_session sh -c 'eval "$RB_CODE"; use_root look; keep_showing_life; keep_floor quietly' mirror) || rest=5
  done
}

# A command that ends at once is spared the watchers' processes.
watch_job() {
  nap 0.1
  time_out &
  watch_disk &
  watch_memory 2>/dev/null
}

# While this process keeps the pipe open, a lost link cannot look like the end of input.
keep_stdin_open() {
  sleep 2147483647 >stdin-pipe 5>&- &
  read_process $! && printf '%s\n' "$!.$RB_START.$RB_BOOT" >stdin-keeper
}

# discard DESCRIPTOR. This reader ends when the last writer does, and must have left the group before that is killed.
discard() {
  local tries=100
  (cd / && unset RB_LASTING RB_CODE RB_HOST_ENV RB_RUN_ENV RB_PREPARE_ENV && exec_in_session cat <&"$1" 5>&- 6<&- 7<&-) &
  while [ "$tries" -gt 0 ] && read_process $! && ! kill -0 "-$!" 2>/dev/null; do
    tries=$((tries - 1))
    nap 0.02
  done
}

# A daemon that the build left keeps the pipes open, so the last drain is bounded. It would die of SIGPIPE if
# they were ever without a reader. Opening for both first keeps an open from blocking.
drain() {
  # shellcheck disable=SC2094
  exec 8<>stdout-pipe 6<stdout-pipe 8<>stderr-pipe 7<stderr-pipe 8<&-
  true >ended
  # The timer ends the wait, and the pumps go with the group. One that ended hours ago has given up its pid.
  trap true WINCH
  {
    sleep "$RB_DRAIN_SECONDS"
    true >lingered
    while kill -WINCH $$; do nap 0.1; done
  } &
  wait "$@"
  # bash runs the parent's EXIT trap in a subshell that gets TERM just after its fork.
  kill -KILL $!
  [ ! -e lingered ] || { discard 6; discard 7; }
}

record_status() {
  [ -z "$RB_PULLS" ] || echo "$RB_FORMAT" >"$RB_META/unpulled"
  write_owner
  printf '%s\n' "$1" >rc.new || printf '%s' "$1" 1<>rc.new
  mv -f rc.new rc
  # The follower sleeps between looks. SIGWINCH wakes it, and harms nothing else.
  read_word reader && signal_process WINCH "${RB_WORD%% *}"
}

supervise() {
  local status segment=4096 out err
  # A subshell of bash can miss a TERM that comes just after its fork, and would then sleep for hours.
  trap 'let_go; kill -KILL 0' EXIT
  join_run job@alone session && cd "$RB_STAGE/$RB_RUN" && printf '%s\n' "$RB_SELF" >supervisor || exit 1
  [ "${RB_DISK_KIB:-1048576}" -ge 1048576 ] || segment=$((RB_DISK_KIB / 256 < 64 ? 64 : RB_DISK_KIB / 256))
  pump stdout "$segment" <stdout-pipe 5>&- &
  out=$!
  pump stderr "$segment" <stderr-pipe 5>&- &
  err=$!
  [ -z "$RB_STDIN" ] || keep_stdin_open
  watch_job 5>&- &
  run_with_input
  status=$?
  [ . -ef "$RB_JOBS/$RB_RUN" ] || exit 1
  note_usage "$status"
  [ -e undisturbed ] || { read_word group && stop_group "$RB_WORD" TERM; }
  # Whoever waits for this status did not ask for the stop, and would take a 0 for a pass.
  [ "$status" != 0 ] || { [ ! -e ousted ] && [ ! -e starved ]; } || status=143
  [ -e in-time ] || status=124
  [ ! -e out-of-memory ] || status=137
  learn_peak "$status"
  note_leftovers
  drain "$out" "$err"
  # The command's own status follows the job's, where they differ.
  [ "$status" != 0 ] || [ -e stdout-whole ] || status='125 0'
  record_status "$status"
  rm -f ./*-pipe launch
}
