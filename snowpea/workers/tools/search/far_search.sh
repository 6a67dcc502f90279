# Searches the current folder where there is no ripgrep. A record is the mark, a letter, a path,
# a NUL and its content.
#
# Arguments: the mark, grep's options and pattern (none to list files), a pattern for the names
# of files, and find's test for what is probably ignored.

export LC_ALL=C mark="$1" options="$2" pattern="$3"
name=$4
shift 4
for program in find grep head sort tr xargs; do
  command -v $program >/dev/null || { echo "it needs rg or $program" >&2 && exit 1; }
done

# First the rules, and what is skipped on the guess that they exclude it.
find . -mindepth 1 -name .git -prune \
  -o \( "$@" \) -type d -prune -exec printf "${mark}D%s\\0" {} + \
  -o \( "$@" \) -exec printf "${mark}F%s\\0" {} + \
  -o -name .gitignore -type f \
  -exec sh -c 'for f; do printf "${mark}R%s\\0" "$f"; head -c 1048576 "$f"; done' sh {} +

# Names may hold line breaks, so what grep lists is compared with what it was given.
matches='
  found=$(grep -l $options -e "$pattern" "$@"; echo .)
  for f; do
    case $found in .) break ;; "$f
"*) found=${found#"$f"?} ;; *) continue ;; esac
    printf "${mark}S%s\\0" "$f"; head -c 8000 "$f"
    printf "${mark}L%s\\0" "$f"; grep -n $options -e "$pattern" "$f"
  done'

# With the slash sorted first, the order is depth first.
find . -mindepth 1 \( -name .git -o "$@" \) -prune -o -type f -name "$name" -print0 |
  tr '/\001' '\001/' | sort -z | tr '/\001' '\001/' |
  if [ "$pattern" ]; then
    xargs -0 -r -n 500 sh -c "$matches" sh
  else
    xargs -0 -r printf "${mark}L%s\\0"
  fi
printf "${mark}E\\0"
