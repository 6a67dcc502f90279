# A container's main process, run by root. It makes room for the user, and lasts as long as its
# input does: the daemon alone holds that, so the container goes when the daemon does.
#
# Arguments: the working directory, the user's ids (or none for that folder's owner, which is root
# where the engine maps ids), and whether the project needs git.

kit=/.snowpea
ids=${2:-$(stat -c %u:%g "$1")} || exit
name=snowpea home=/home/snowpea
[ "${ids%:*}" = 0 ] && name=root home=/root

[ -d "$home" ] || { mkdir -p "$home" && chown "$ids" "$home"; }
mkdir -p /etc /tmp && chmod 1777 /tmp
grep -qs "^[^:]*:[^:]*:${ids%:*}:" /etc/passwd || echo "$name:x:$ids::$home:/bin/sh" >>/etc/passwd
grep -qs "^[^:]*:[^:]*:${ids#*:}:" /etc/group || echo "$name:x:${ids#*:}:" >>/etc/group
cat $kit/gitconfig >>/etc/gitconfig

for lent in $kit/last/*; do
  "$lent" --version >/dev/null 2>&1 || rm -f "$lent" # built for another processor
done
if [ "$3" ] && [ ! -e $kit/last/git ] && ! command -v git >/dev/null; then
  echo "progress Installing git in the container"
  { apk add git || { apt-get update && apt-get install -y --no-install-recommends git; } ||
    dnf install -y git-core; } </dev/null >/dev/null 2>&1
fi

# The other half of sudo.sh.
serve() {
  setsid sh "$1/script" <"$1/in" >"$1/out" 2>"$1/err" &
  command=$!
  { read -r _ <"$1/caller"; kill -KILL "-$command"; } &
  wait "$command"
  code=$?
  kill $!
  echo $code >"$1/code"
}

if [ "$home" != /root ]; then
  for manager in apk apt apt-get dnf dpkg microdnf pacman yum zypper; do
    command -v $manager >/dev/null && ln -s sudo $kit/first/$manager
  done
  mkfifo -m 666 $kit/requests
  while read -r request; do (serve "$request" &); done <>$kit/requests >/dev/null 2>&1 &
fi

echo "ready $ids $home"
while read -r _; do :; done

# A write that is cut off would leave its staged file in the project.
for _ in 1 2 3; do
  set -- /tmp/.snowpea-*.writing
  [ -e "$1" ] || break
  sleep 1
done
