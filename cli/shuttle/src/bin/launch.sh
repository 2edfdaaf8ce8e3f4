# shellcheck shell=sh
# Starts the shuttle daemon if it is down, and keeps it up. $0 is the path of shuttle-launch.
set -eu

bin=$(cd "$(dirname "$0")" && pwd)

# A command that ssh runs gets no login profile, and the daemon needs the user's PATH and settings.
case ${SHELL:-} in
    */bash | */zsh | */ksh) login=$SHELL ;;
    *) login=/bin/sh ;;
esac
# shellcheck disable=SC2016
"$login" -l -c 'PATH=$1:$PATH; exec shuttle daemon start --keep-alive' shuttle-launch "$bin" </dev/null

# An upstream hub takes a host without this session for dead. It only shows the log.
log=${SHUTTLE_LOG:-${SHUTTLE_DATA_DIR:-$HOME/.shuttle}/shuttle.log}
[ -e "$log" ] || log=$HOME/Library/Logs/shuttle.log
if command -v tmux >/dev/null && ! tmux has-session -t =shuttle-daemon 2>/dev/null; then
    tmux new-session -d -s shuttle-daemon tail -F "$log"
fi
