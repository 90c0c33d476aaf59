# owns: RB_CALL RB_CODE RB_FOLDER RB_HOST RB_HOST_ENV RB_LASTING RB_LOCALE RB_META RB_PREPARE RB_PREPARE_ENV
# owns: RB_OWN_UMASK RB_RUN_ENV RB_SETUP RB_SHELL RB_TOOLS RB_UMASK
# The last step before the user's command, in a shell that has none of our functions.
# The lines before it set the arguments, rb_launch, rb_caches, rb_empty_folders and the RB_ values. Values of
# variables arrive in the environment, so they are in no file and on no command line.

rb_give_up() {
  trap - EXIT
  printf 'mirror: %s\n' "$1" >&2
  exit 125
}

# Calls a function of job/prepare, clear of all that the user has set.
rb_call() {
  RB_LASTING=$rb_lasting RB_CODE=$rb_code RB_TOOLS=$rb_tools HOME=$rb_home PATH=$rb_path LC_ALL=C \
    sh -c 'eval "$RB_CODE"; use_root look; "$@"' mirror "$@" </dev/null >&2
}

# Whether this job holds the very caches that the last `prepare` used.
rb_has_caches() {
  [ -f "$RB_META/prepare-caches" ] || return 1
  while IFS= read -r rb_cache; do
    case " ${MIRROR_CACHE_IDS-} " in *" $rb_cache "*) ;; *) return 1 ;; esac
  done <"$RB_META/prepare-caches"
}

# What it makes serves later runs, so it gets none of this run's own variables but the secrets.
rb_prepare() {
  rb_state=whole rb_status=0
  rb_has_caches || rb_state=gone
  [ "$rb_state" = gone ] || [ ! -f "$RB_META/prepared" ] || return 0
  true >"$rb_job/prepare-began"
  rb_call open_prepare "$rb_state" || rb_give_up 'the mirror could not be made ready for prepare. Check the free space, or start over with: mirror run --clean -- COMMAND'
  (
    eval "$rb_prepare_env"
    rb_caches
    rb_launch sh -c "$RB_PREPARE"
  ) </dev/null >&2 || rb_status=$?
  rb_call close_prepare "$rb_status" || true
  [ "$rb_status" = 0 ] ||
    rb_give_up "prepare failed with status $rb_status, so the command did not run. To run one that mends it: mirror run --no-prepare -- COMMAND"
  true >"$rb_job/prepare-ended"
}

# rb_select missing|present FOLDER... None is printed that is a link which a build left, or that lies beyond one.
rb_select() {
  rb_wanted=$1 rb_link=/
  shift
  for rb_folder; do
    case $rb_folder in "$rb_link"/*) continue ;; esac
    if [ -L "$rb_folder" ]; then rb_link=$rb_folder && continue; fi
    if [ -d "$rb_folder" ]; then rb_found=present; else rb_found=missing; fi
    [ "$rb_found" != "$rb_wanted" ] || printf '%s\0' "$rb_folder"
  done
}

# The job keeps the list of those that it got, so that a pull can tell which of them the command deleted.
rb_make_folders() {
  [ $# -gt 0 ] || return 0
  rb_select missing "$@" | PATH=$rb_path xargs -0 mkdir || true
  rb_select present "$@" >"$rb_job/folders" || true
} 2>/dev/null

rb_setup() {
  trap 'rb_give_up "the setup of $RB_HOST failed, so the command did not run"' EXIT
  eval "$RB_SETUP" </dev/null >&2 || exit
  trap - EXIT
}

rb_job=${0%/*} rb_top=$PWD rb_host_env=$RB_HOST_ENV rb_run_env=$RB_RUN_ENV rb_prepare_env=$RB_PREPARE_ENV
rb_lasting=$RB_LASTING rb_code=$RB_CODE rb_tools=$RB_TOOLS rb_home=$HOME rb_path=$PATH
if [ "$RB_LOCALE" = unset ]; then unset LC_ALL; else LC_ALL=$RB_LOCALE; fi
SHELL=$RB_SHELL
unset RB_LASTING RB_CODE RB_TOOLS RB_CALL RB_HOST_ENV RB_RUN_ENV RB_PREPARE_ENV RB_LOCALE RB_SHELL
eval "$rb_host_env"
umask "$RB_UMASK"
[ -z "$RB_SETUP" ] || rb_setup
# By these a pull tells a file that was meant to be private from one that only the host's umask closed.
{ { umask && echo "$RB_OWN_UMASK"; } 1<>"$RB_META/umask"; } 2>/dev/null
cd "$rb_top" || rb_give_up 'the mirror is gone'
[ -z "$RB_PREPARE" ] || rb_prepare
rb_empty_folders
case ${rb_job##*/} in service-*) rb_call begin_serving || rb_give_up 'the service could not be noted. Check the free space' ;; esac
eval "$rb_run_env"
rb_caches
{ [ -d "./$RB_FOLDER" ] || mkdir -p "./$RB_FOLDER"; } && cd "./$RB_FOLDER" || rb_give_up 'cannot enter the current folder in the mirror'
rb_launch "$@"
