# needs: lib/root
# owns: RB_LOGIN_SECONDS RB_PRINT_SETTINGS
# What the account's login shell gives a process, and the programs that a project requires.

RB_LOGIN_SECONDS=20

# Prints the commands that give another process the limits, priorities, processors and standing with the OOM killer of
# this one. A soft limit comes on both sides of the hard one, which may have moved either way.
# It passes through any login shell in single quotes, so it is one line, and has none of those and no exclamation mark.
RB_PRINT_SETTINGS='for f in c d e f i l m n p q r s t u v w x; do ulimit -S -$f >/dev/null || continue; '\
'for k in S H S; do printf "ulimit -$k -$f "; ulimit -$k -$f; done; done; '\
'if read -r v </proc/$$/stat; then set -- ${v##*\) }; v=${17}; else v=$(ps -o nice= -p $$); fi; echo renice $v -p \$\$; '\
'v=$(ionice -p $$) && case $v in (*prio*) echo ionice -c ${v%%:*} -n ${v##* } -p \$\$ ;; (*) echo ionice -c $v -p \$\$ ;; esac; '\
'v=$(taskset -p $$) && echo taskset -p ${v##* } \$\$; '\
'read -r v </proc/$$/oom_score_adj && echo "echo $v >/proc/self/oom_score_adj"'

restore_locale() {
  if [ "$RB_LOCALE" = unset ]; then unset LC_ALL; else LC_ALL=$RB_LOCALE; fi
}

# run_login_shell COMMAND [-i]. csh takes -l only by itself.
run_login_shell() {
  case ${SHELL##*/} in
    *csh) printf '%s\n' "$1" | "$SHELL" -l ;;
    *) exec "${SHELL:-sh}" -l ${2:+"$2"} -c "$1" </dev/null ;;
  esac
}

# A profile may print, hang, or leave a daemon that holds its output, so the answer stands between two marks.
ask_login_shell() {
  local shell ask="unset PWD OLDPWD SHLVL _; echo; echo $RB_NONCE-; export -p; echo $RB_NONCE; $RB_PRINT_SETTINGS"
  ask="exec sh -c 'answer=\$($ask); printf \"%s\\n\" \"\$answer\" -$RB_NONCE'"
  (
    exec 2>/dev/null 3<&- 4>&-
    restore_locale
    cd || exit
    run_login_shell "$ask" "$1" &
    shell=$!
    { sleep "$RB_LOGIN_SECONDS" && kill -KILL "$shell"; } >/dev/null &
    wait "$shell"
    kill -KILL $!
    printf '\n-%s\n' "$RB_NONCE"
  ) | sed -n -e "/^-$RB_NONCE\$/q" -e "/^$RB_NONCE-\$/,\$p" | sed 1d
}

# Prints the shell text that makes a process like a login's. The shell is interactive first, since nvm and its like are set
# up only for those. The session's own variables go, since the profile may have unset some.
# Only a job's launch script, which has rb_job, takes the settings: elsewhere $$ would be the session.
login_environment() {
  set -- "$(ask_login_shell -i)"
  [ -n "$1" ] || set -- "$(ask_login_shell)"
  case $1 in *"$NL$RB_NONCE$NL"*) ;; *) return 1 ;; esac
  awk 'BEGIN { for (name in ENVIRON) if (name ~ /^[A-Za-z_][A-Za-z0-9_]*$/ && name !~ /^(PWD|OPTIND|IFS)$/) print "command unset " name }'
  printf '%s\n' "${1%%"$NL$RB_NONCE$NL"*}" '[ -z "$rb_job" ] || { true'
  printf '%s\n' "${1#*"$NL$RB_NONCE$NL"}" | grep -vxF "$(sh -c "$RB_PRINT_SETTINGS" 2>/dev/null)"
  echo 'true; } >/dev/null 2>&1'
}

read_login() {
  [ -n "$RB_LOGIN" ] || RB_LOGIN=$(login_environment) ||
    die host "the login shell ${SHELL:-sh} ended, or took over $RB_LOGIN_SECONDS seconds, before it gave its environment. Mend its profile, or set login_shell: false"
}

# require_programs HOST_ENV SETUP PROGRAM... A setup that fails is the job's to report.
require_programs() {
  local lacking program
  lacking=$(
    exec 3<&- 4>&-
    restore_locale
    cd "$RB_MIRROR" 2>/dev/null || cd || exit
    eval "$RB_LOGIN$NL$1$NL$2" >/dev/null 2>&1
    shift 2
    for program; do has "$program" || printf ', %s' "$program"; done
  )
  [ -z "$lacking" ] || die lacking "it lacks ${lacking#, }, which the project requires. Install that there, or set login_shell: true if only a login finds it"
}
