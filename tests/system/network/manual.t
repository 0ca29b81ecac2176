The commands of docs/cluster.md take two bare machines to an MPI job.

  $ . "$WORK/lib.sh"; machine head; plug head private 10.7.0.1; machine node1; plug node1 private 10.7.0.11
  $ documented() { sed -n "s/^    $1[#\$] //p" "$WORK/cluster.md" | head -1; }
  $ LINE=$(on head sh -c "$(documented head)"); [[ $LINE = "$(documented node1 | cut -d' ' -f1,2) "* ]]
  $ on node1 sh -c "$LINE"
  This host has joined head as node1.
  $ for host in head node1; do on anna@$host cp /usr/local/bin/allreduce-openmpi4 a.out; done
  $ without_noise on anna@head sh -c "$(documented anna@head)"
  2 ranks on 2 hosts: sum 1
