# Functions for the calls on files. It is given $scratch, a folder that it may make.

export LC_ALL=C
trap 'rm -rf "$scratch"' EXIT
trap exit HUP PIPE TERM

# A record starts with two slashes, which no name holds.
if stat -c %f / >/dev/null 2>&1; then
  option=-c format='//%f %s %h %u:%g %Y %Z %i %y %z|%n'
else
  option=-f format='//%Xp %z %l %u:%g %m %c %i %Fm %Fc|%N'
fi

fail() { echo ": $1" >&2; return 1; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
describe() { ! exists "$1" || stat "$option" "$format" "$1"; }

list() {
  for folder; do
    [ -e "$folder" ] || { fail 'No such file or directory'; return; }
    [ -d "$folder" ] || { fail 'Not a directory'; return; }
    [ -r "$folder" ] && [ -x "$folder" ] || { fail 'Permission denied'; return; }
  done
  find -H "$@" -mindepth 1 -maxdepth 1 -exec stat "$option" "$format" {} +
  return 0 # some may have gone meanwhile
}

# Prints how many of the paths come before the first link, and that link's target.
# With no link among them, prints what the last one is.
first_link() {
  count=0
  for path; do
    [ -L "$path" ] && { echo "$count" && readlink "$path"; return; }
    count=$((count + 1))
  done
  if [ -f "$path" ]; then echo file; elif [ -d "$path" ]; then echo folder; elif [ -e "$path" ]; then echo special; fi
}

readable() {
  [ -e "$1" ] || { fail 'No such file or directory'; return; }
  [ -f "$1" ] || { echo "'$1' is not a regular file" >&2; return 1; }
  [ -r "$1" ] || fail 'Permission denied'
}

# read_each SEPARATOR PATH... prints the separator after each file.
read_each() {
  mkdir -p -m 700 "$scratch" && printf %s "$1" >"$scratch/separator" || return
  shift
  for path; do readable "$path" || return; done
  for path; do printf '%s\0' "$path" "$scratch/separator"; done | xargs -0 cat
}

# holds PATH DIGEST, where no digest stands for no file.
holds() {
  if [ "$2" ]; then
    [ -f "$1" ] && [ "$({ sha256sum || shasum -a 256; } <"$1" 2>/dev/null)" = "$2  -" ]
  else
    ! exists "$1"
  fi
}

links_and_owner() { stat "$option" "$format" "$1" | { read -r _ _ links who _ && echo "$links $who"; }; }

# put PATH DIGEST MODE TEMPORARY writes what the function `content` prints.
put() (
  folder=${1%/*}/ staged=${1%/*}/$4
  [ -d "$folder" ] || mkdir -p "$folder" || exit
  trap 'rm -rf "$staged" "$scratch.writing"' EXIT
  mkdir "$scratch.writing" 2>/dev/null # a container's keeper waits for that to go
  swap=yes
  if [ -z "$2" ]; then
    touch "$staged" || exit
    [ "$3" = 0666 ] || chmod "$(printf %o $(($3 & ~0$(umask))))" "$staged" || exit
  elif [ -e "$1" ] && [ ! -w "$1" ]; then
    fail 'Permission denied'
    exit
  elif [ ! -w "$folder" ]; then
    mkdir -p -m 700 "$scratch" && staged=$scratch/$4 swap=
  elif [ -f "$1" ]; then
    cp -a "$1" "$staged" 2>/dev/null
    [ "$(links_and_owner "$1")" = "$(links_and_owner "$staged")" ] || swap=
  fi
  [ -z "$2" ] || command -v sha256sum >/dev/null || command -v shasum >/dev/null ||
    { echo 'changing a file needs sha256sum or shasum, and neither is installed' >&2; exit 1; }
  content >"$staged" || exit
  holds "$1" "$2" || { echo changed; exit; }
  # A rename would lose a hard link or the owner, and cannot replace a mount point.
  { [ "$swap" ] && mv -f "$staged" "$1" 2>/dev/null; } || cat "$staged" >"$1"
)

date +%s
printf %s "$HOME"
