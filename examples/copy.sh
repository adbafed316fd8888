#!/bin/sh
# Copy an example to a scratch folder, make its repositories, and print where it is.
set -eu
example=$(dirname "$0")/${1:?name an example: lanes, task-list, packet or pipeline}
copy=$(mktemp -d "${TMPDIR:-/tmp}/treadle-$1-XXXXXX")
cp -R "$example/." "$copy"

repositories=.
if [ "$1" = packet ]; then repositories="lib site"; fi
for name in $repositories; do
  cd "$copy/$name"
  git init --quiet --template= --initial-branch=main
  git config user.name "treadle example"
  git config user.email example@example.invalid
  git config commit.gpgSign false
  git config core.hooksPath .git/hooks
  git add --all
  git commit --quiet --message "Start the example"
done
echo "$copy"
