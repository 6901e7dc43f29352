#!/bin/sh
# Export into a Git repository, commit what changed, and push if the branch has an upstream.
# Every night at three, with the settings in /srv/backup/.env (outside the repository):
#
#   0 3 * * *  cd /srv/backup && PYTHON=.venv/bin/python sh export_to_git.sh wiki
set -eu
folder=${1:?usage: export_to_git.sh FOLDER}

status=0
"${PYTHON:-python3}" -m crawler --quiet --output "$folder" || status=$?
# After exit 4 some pages are missing, but the folder is sound and the next run tries them again.
[ "$status" -eq 0 ] || [ "$status" -eq 4 ] || exit "$status"

cd "$folder"
[ -e .git ] || git init --quiet
git add --all
git diff --cached --quiet || git commit --quiet --message "Export of $(date -u +%Y-%m-%d)"
if git rev-parse '@{upstream}' >/dev/null 2>&1; then
    git push --quiet
fi
exit "$status"
