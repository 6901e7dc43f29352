#!/bin/sh
# Export into a Git repository with a commit for each page version, and push if the branch has an upstream.
# Old versions bring back what someone deleted on purpose: read docs/history.md before you add a remote.
# Every night at three, with the settings in /srv/backup/.env (outside the repository):
#
#   0 3 * * *  cd /srv/backup && PYTHON=.venv/bin/python sh export_to_git.sh wiki
set -eu
folder=${1:?usage: export_to_git.sh FOLDER}

status=0
"${PYTHON:-python3}" -m crawler -qq --history --output "$folder" || status=$?

# Also after an error: the commits are sound, and the deletion guard must not hold back other edits.
if git -C "$folder" rev-parse '@{upstream}' >/dev/null 2>&1; then
    git -C "$folder" push --quiet
fi
exit "$status"
