#!/bin/sh
# usage: host.sh NAME PORT HOME_OF_THE_HOST
# Makes that home a host which `ssh NAME` reaches from $HOME, with keys of its own, a banner and a noisy profile. Its
# ~/ssh/sshd is the server, for the caller to run. The profile ends by reading ~/ssh/environment.
set -eu
name=$1 port=$2 host=$3
mkdir -p ~/bin ~/ssh "$host/ssh"

if [ ! -e ~/ssh/key ]; then
  # OpenSSH wants its user in the system's list, where a sealed run's is not, and terminals that are of that user's group.
  echo 'tester:x:1000:1000::/:/bin/sh' >~/ssh/passwd
  echo 'tester:x:1000:' >~/ssh/group
  as_known_user="unshare -rm sh -c 'mount --bind $HOME/ssh/passwd /etc/passwd && mount --bind $HOME/ssh/group /etc/group &&
    mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts && mount --bind /dev/pts/ptmx /dev/ptmx &&
    exec unshare --map-user=1000 --map-group=1000 \"\$@\"' sh"
  grep -Eqs '^ *1000 +0 +1$' /proc/self/uid_map || as_known_user=
  printf '#!/bin/sh\nexec %s "$@"\n' "$as_known_user" >~/ssh/as-known-user
  # It would look for its config in the real home, whatever HOME is.
  printf '#!/bin/sh\nexec ~/ssh/as-known-user %s -F ~/ssh/config "$@"\n' "$(command -v ssh)" >~/ssh/ssh
  chmod +x ~/ssh/as-known-user ~/ssh/ssh
  ln -sf ~/ssh/ssh ~/bin/ssh
  ~/ssh/as-known-user ssh-keygen -q -t ed25519 -N '' -f ~/ssh/key
fi

~/ssh/as-known-user ssh-keygen -q -t ed25519 -N '' -f "$host/ssh/host-key"
cp ~/ssh/key.pub "$host/ssh/authorized"
echo "$name $(cat "$host/ssh/host-key.pub")" >>~/ssh/known
cat >>~/ssh/config <<END
Host $name
  HostName 127.0.0.1
  Port $port
  HostKeyAlias $name
  IdentityFile $HOME/ssh/key
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile $HOME/ssh/known
  GlobalKnownHostsFile /dev/null
END

echo 'Authorized use only.' >"$host/ssh/banner"
cat >"$host/ssh/config" <<END
ListenAddress 127.0.0.1:$port
HostKey $host/ssh/host-key
AuthorizedKeysFile $host/ssh/authorized
Banner $host/ssh/banner
PidFile none
StrictModes no
PermitUserRC no
AcceptEnv *
SetEnv HOME=$host
ForceCommand cd && SHELL=$host/ssh/shell && export SHELL && eval "\$SSH_ORIGINAL_COMMAND"
END
# A login shell that reads no profile of the real machine's.
cat >"$host/ssh/shell" <<'END'
#!/bin/sh
echo 'Welcome! {"you have": "mail"}'; echo 'A warning.' >&2; printf 'No line end'
. ~/ssh/environment
exec bash --noprofile --norc "$@"
END
printf '#!/bin/sh\nexec %s/ssh/as-known-user %s -e -f %s/ssh/config "$@"\n' "$HOME" "$(command -v sshd)" "$host" >"$host/ssh/sshd"
chmod +x "$host/ssh/shell" "$host/ssh/sshd"
