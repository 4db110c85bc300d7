#!/usr/bin/env bash
# Runs a short job across two network namespaces that act as hosts, stops it with SIGTERM, and resumes it.
# Needs root and iproute2.    Usage: benchmarks/two_hosts.sh [python]
set -euo pipefail
python=$(command -v "${1:-python}")
scratch=$(mktemp -d)
a=tfrl-a-$$ b=tfrl-b-$$
trap 'ip netns del $a; ip netns del $b; rm -rf "$scratch"' EXIT

ip netns add $a
ip netns add $b
ip -n $a link add wire type veth peer name wire netns $b
ip -n $a address add 10.77.0.1/24 dev wire
ip -n $b address add 10.77.0.2/24 dev wire
for host in $a $b; do
  ip -n "$host" link set lo up
  ip -n "$host" link set wire up
done
sleep 2  # MPI passes over a link that the kernel has not yet marked as running

# Stands in for ssh: enters the namespace that has the address, with a host name and shared memory of its own.
cat >"$scratch/enter" <<END
#!/bin/bash
while [[ \$1 == -* ]]; do shift; done
host=\$([ "\$1" = 10.77.0.1 ] && echo $a || echo $b)
shift
exec ip netns exec \$host unshare --uts --ipc --mount sh -c "hostname \$host; mount -t tmpfs none /dev/shm; \$*"
END
chmod +x "$scratch/enter"

launch=(ip netns exec "$a" "$python" -m mpi_launch -n 2 --launcher mpich --hosts "10.77.0.1,10.77.0.2"
  "--launcher_flags=-launcher ssh -launcher-exec $scratch/enter -iface wire")
job=(--config debug --num_timesteps 12800 --threads 1 --logdir "$scratch/run")

"${launch[@]}" -- "${job[@]}" &
until [ -s "$scratch/run/checkpoints/step-0000000000.npz" ]; do
  kill -0 $!
  sleep 0.2
done
sleep 3
kill -TERM $!
wait $! || [ $? = 75 ]
"${launch[@]}" -- "${job[@]}" | tee "$scratch/output"
grep -q "2 on 2 hosts" "$scratch/output"
grep -A3 weights_sha256 "$scratch/run/summary.json"
