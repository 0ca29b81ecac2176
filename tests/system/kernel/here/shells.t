A script starts in its owner's login shell, whichever that is and whatever its profiles do.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 >/dev/null; echo 'PATH=/usr/bin:/bin' >/etc/profile
  $ shells=(bash dash zsh tcsh fish ksh); mkdir -p /home/anna/.config/fish; chown -R anna /home/anna
  $ echo 'set -gx LC_ALL C.UTF-8' >/etc/fish/conf.d/locale.fish
  $ profile() { for file in .profile .zprofile .login .config/fish/config.fish; do echo "$1" >/home/anna/$file; done; }
  $ each() { for shell in "${shells[@]}"; do job -S /bin/$shell "$@" 2>&1; echo "status $?"; done | tally; }
  $ tally() { sed -E 's/[0-9]+\.box/ID/; s#/bin/(ba|da|z|tc|fi|k)sh#SHELL#' | LC_ALL=C sort | uniq -c; }
  $ PERL=$'#!/usr/bin/perl\nprint "perl read [", <STDIN>, "]\\n"; exit 3'

The `#!` line picks the interpreter, and the shell reads a script that has none. Standard input is empty. The script's own
status and signal are the job's.

  $ profile 'echo profile'; each "$PERL"
        6 perl read []
        6 profile
        6 status 3
  $ each 'cat; qstat -B | wc -l; exit 4'
        6 3
        6 profile
        6 status 4
  $ profile ''; each $'#!/bin/sh\nkill -USR1 $$'
        6 status 138
  $ job -S /usr/bin/perl 'print 6 * 7, "\n"'
  42
  $ for shell in bash dash zsh tcsh; do job -S /bin/$shell 'cmp $0 $TMPDIR/../script && echo own path'; done | tally
        4 own path

A job that brings a `PATH` has its own folders first, and Pawl's commands too, whether or not the profiles replace it.

  $ mkdir own; script own/qdel <<<'echo own'; each -v PATH=/srv/own:/usr/bin:/bin 'qdel; qstat -B | wc -l'
        6 3
        6 own
        6 status 0

Arguments arrive as they were given, however long. Profiles do not see them, and cannot change them.

  $ words=('' 'a  b' "it's" '$HOME `id` *' 'back\slash\' '!!' $'two\nlines' -x é); printf '<%s>' "${words[@]}" >wanted
  $ command_gets() { anna qsub -W block=true -j oe -o /srv/got -S /bin/$1 -- printf '<%s>' "${@:2}" >/dev/null; cmp got wanted; }
  $ profile 'set -- other' ; echo 'set argv = (other)' >/home/anna/.login; rm /home/anna/.config/fish/config.fish
  $ for shell in "${shells[@]}"; do command_gets $shell "${words[@]}"; done
  $ for other in bash zsh tcsh fish; do profile ''; echo "exec $other" >/home/anna/.profile; command_gets bash "${words[@]}"; done
  $ profile ''; printf '<%s>' {100000..130000} >wanted; for shell in bash tcsh fish; do command_gets $shell {100000..130000}; done
  $ script_gets() { PBS_DIALECT=torque anna qsub -j oe -o /srv/got.$1 -S /bin/$1 -F "one 'two words'" <<<"printf '<%s>' $2"; }
  $ for job in $(script_gets bash '"$@"'; script_gets tcsh '$argv:q'; script_gets fish '$argv'); do wait_state $job F; done
  $ cat got.{bash,tcsh,fish}; echo
  <one><two words><one><two words><one><two words>

A profile may read its standard input, or forbid overwriting.

  $ profile 'cat >/dev/null'; echo 'set -C' | tee -a /home/anna/.zprofile >>/home/anna/.profile; echo 'set noclobber' >>/home/anna/.login
  $ each "$PERL"
        6 perl read []
        6 status 3

An error or an `exit` in a C shell's profile ends only that file. An error in the script fails the job.

  $ profile 'echo $UNSET'; echo 'if (! $?prompt) exit' >/home/anna/.cshrc; job -S /bin/tcsh $'echo ran\necho $ALSO_UNSET\necho on' 2>&1 | grep -v '^pawl' | sort
  ALSO_UNSET: Undefined variable.
  UNSET: Undefined variable.
  ran
  $ job -S /bin/tcsh 'echo $ALSO_UNSET' 2>/dev/null
  [1]

A profile may replace its shell with one of any kind, or start one and wait for it. The script runs once, with its status.

  $ swap() { profile ''; rm -f /home/anna/.{zshenv,cshrc}; echo "$2" >/home/anna/$1; }
  $ for other in "${shells[@]}"; do for line in "read answer; exec $other" "$other; true"; do
  >   swap .profile "$line"; job "$PERL" 2>&1; echo "status $?"
  > done; done | tally
       12 perl read []
       12 status 3
  $ for line in 'exec bash' 'bash; true'; do for pair in zsh:.z{profile,shenv} tcsh:.{login,cshrc} fish:.config/fish/config.fish; do
  >   swap ${pair#*:} "$line"; job -S /bin/${pair%:*} 'qstat -B | wc -l; exit 4' 2>&1; echo "status $?"
  > done; done | tally
       10 3
       10 status 4
  $ swap .profile 'exec tcsh'; job $'# no interpreter\necho $?tcsh'; job 'echo ${BASH_VERSION:+bash}'
  1
  bash
  $ swap .profile 'exec zsh'; long=$(submit $'#!/bin/bash\n'"trap 'echo saved; exit 5' TERM; $PAUSE"); wait_up $long
  $ qdel $long; wait_state $long F; grep saved $long.box.OU; job_attr $long Exit_status
  saved
  5

A script that logs in again has what the profiles define, its options, and Pawl's commands.

  $ swap .profile 'greet() { echo hello; }'
  $ for line in '/bin/bash -le' '/usr/bin/env -S bash --login -e'; do job "#!$line"$'\ngreet; qstat -B | wc -l; false; echo on'; echo $?; done | xargs
  hello 3 1 hello 3 1

It is executed, and not sourced. It reads the `BASH_ENV` of the profiles, and has nothing left of how Pawl started it.

  $ for guard in '(return 0) 2>/dev/null ||' '[ -z "$FUNCNAME" ] &&' '[ "${BASH_SOURCE[*]}" = "$0" ] &&' 'shopt -q login_shell &&'; do
  >   job $'#!/bin/bash -l\n'"$guard"' greet; qstat -B | wc -l'
  > done | xargs
  hello 3 hello 3 hello 3 hello 3
  $ each $'#!/bin/bash -leu\ngreet; cat; echo ${BASH_ENV-none} ${PAWL_SAVED-} ${PAWL_LOGIN-} ${PAWL_PATH-}; false; echo on'
        6 hello
        6 none
        6 status 1
  $ echo 'greet() { echo hi; }' >/home/anna/env; each -v 'BASH_ENV=$HOME/env' $'#!/bin/bash -l\ngreet'
        6 hi
        6 status 0
  $ swap .profile 'export BASH_ENV=~/env'; job -S /bin/zsh $'#!/bin/bash -l\ngreet; qstat -B | wc -l' | xargs
  hi 3
  $ job -S /bin/zsh -v POSIXLY_CORRECT=1 $'#!/bin/bash -l\necho ran'
  ran
  $ swap .profile 'greet() { echo hello; }'; for line in '/bin/dash -l' '/bin/bash -li'; do job "#!$line"$'\ngreet; qstat -B | wc -l' 2>/dev/null; done | xargs
  hello 3 hello 3
  $ swap .profile 'exec zsh'; for shell in bash tcsh; do job -S /bin/$shell $'#!/bin/bash -l\nqstat -B | wc -l'; done | xargs
  3 3
  $ profile ''; echo 'exec bash' >/home/anna/.zprofile; job $'#!/bin/zsh -l\necho ran'
  ran

A script has begun, and reads nothing of Pawl's, even if an error has cut the profiles short.

  $ for line in 'echo $UNSET >/dev/null' 'echo ${UNSET?}'; do
  >   swap .profile "$line"; job -S /bin/zsh $'#!/bin/bash -lu\n(cat; qstat -B | wc -l)' 2>/dev/null; echo $?
  > done | xargs
  3 0 3 0

A job whose profile leaves the shell fails and says why, since there is no other node. So does one whose second login ends so.

  $ swap .profile '[ -z "$PS1" ] && exit'; job 'echo ran'
  =>> PBS: job not started: its login shell, /bin/bash, exited with status 0 before the script began; look for an exit or an exec in that shell's profiles
  pawl run: *.box: * and failed: its login shell, /bin/bash, exited with status 0 before the script began; * (glob)
  [1]
  $ lost=$(submit 'echo ran'); wait_state $lost F; job_attr $lost Exit_status; job_attr $lost run_count; pawl why $lost | grep -c 'not be started: .* before the script began'
  -1
  1
  1
  $ job -S /bin/zsh $'#!/bin/bash -l\necho ran' 2>&1 | grep -c 'before the script began'
  2
  $ profile 'exec true'; each 'echo ran' | grep -e status.1$ -e ran$
        6 status 1
  $ swap .profile 'sleep 300'; job -l walltime=1 'echo ran' 2>&1 | grep -e never -e ran$
  =>> PBS: the script never began: its login shell, /bin/bash, was still reading its profiles

A hook may wrap the login shell, and that still tells. A program that a hook puts in its place has only its own status.

  $ qmgr -c 'create hook wrap event=execjob_launch'; swap .profile exit
  $ launch() { echo "import pbs; e = pbs.event(); e.progname = '/usr/bin/env'; e.argv = ['env'] + $1" | qmgr -c 'import hook wrap application/x-python default -' 2>/dev/null; }
  $ launch 'list(e.argv)'; job 'echo ran' 2>&1 | grep -c 'before the script began'; profile ''; job 'echo ran'
  2
  ran
  $ launch "['echo', 'other']"; job 'echo ran'; qmgr -c 'delete hook wrap'
  other

An interactive job's profiles find their shell interactive.

  $ swap .profile '[ -z "$PS1" ] && exit'; echo 'alias greet echo hello' >/home/anna/.login
  $ typed() { anna timeout 60 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' qsub -I -S /bin/$1 <<<"$2; exit"; }
  $ typed bash 'echo $((6 * 7))' | grep -c '42.$'; typed tcsh 'greet there' | grep -c 'hello there'
  1
  1
  $ echo 'greet() { echo hello $1; }' >/home/anna/.zprofile; typed zsh 'greet there' | grep -c 'hello there'
  1

It is the shell that has read the profiles. It has Pawl's commands though they drop those, and set every hook of their own.

  $ profile 'PATH=/usr/bin:/bin; PROMPT_COMMAND=:; export ENV=~/env; precmd_functions=; greet() { echo hello $1; }'
  $ echo 'PATH=/usr/bin:/bin; who=anna' | tee /home/anna/{env,.zshenv} >/home/anna/.zlogin
  $ printf '%s\n' 'setenv PATH /usr/bin:/bin' 'alias greet echo hello' 'alias precmd :' 'echo $UNSET' >/home/anna/.login
  $ echo 'set -x PATH /usr/bin /bin; alias greet "echo hello"' >/home/anna/.config/fish/config.fish
  $ for shell in "${shells[@]}"; do typed $shell 'qstat -B | wc -l | sed s/^/lines=/; greet there' | grep -o -e lines=3 -e 'hello there' -e pawl-; done | tally
        6 hello there
        6 lines=3
  $ for shell in dash ksh zsh; do typed $shell 'echo is $who ${ZDOTDIR-at} ${PAWL_SAVED-home}' | grep -c 'is anna at home'; done | xargs
  1 1 1
  $ typed bash 'shopt -q login_shell && ! shopt -qo posix && echo $HISTFILE' | grep -c '/home/anna/.bash_history'
  1
  $ anna env 'BASH_FUNC_a-b%%=() { echo $((6 * 7)); }' timeout 60 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' qsub -I -V <<<'a-b; exit' | grep -o -e '42.$' -e 'error importing' | cut -c1-2
  42
  $ echo 'set history = 9 savehist = 9' >/home/anna/.login; typed tcsh $'echo $loginsh once\ntrue' >/dev/null; typed tcsh history | grep -c -e 'loginsh once' -e source
  1

An interactive job's command runs once, at the terminal, whichever shell a profile starts. Or the job fails and says why.

  $ commanded() {
  >   anna timeout 60 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' qsub -I "$@" -- sh -c 'test -t 0 && echo ran; exit 4' </dev/null >said
  >   echo $(grep -o -e ^ran -e 'before the command began' said) $(job_attr $(grep -om1 '[0-9]*\.box' said) Exit_status)
  > }
  $ { for line in 'exec '{zsh,tcsh,fish} 'zsh; true'; do swap .profile "$line"; commanded; done
  >   profile ''; for shell in "${shells[@]}"; do commanded -S /bin/$shell; done; } | tally
       10 ran 4
  $ swap .profile exit; commanded
  before the command began 127

The line of `-I -x` is for the login shell, with what its profiles define. If they replace it, a shell of its kind runs the line.

  $ lined() {
  >   anna env PBS_DIALECT=torque timeout 60 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' qsub -I "${@:2}" -x "$1; test -t 0 && echo ran; exit 4" </dev/null >said
  >   echo $(grep -o -e '^hello there' -e ^ran said) $(job_attr $(grep -om1 '[0-9]*\.box' said) Exit_status)
  > }
  $ profile 'greet() { echo hello $1; }'; echo 'alias greet echo hello' >/home/anna/.login
  $ echo 'alias greet "echo hello"' >/home/anna/.config/fish/config.fish
  $ { lined '[[ $BASH ]] && greet there'; for shell in "${shells[@]}"; do lined 'greet there' -S /bin/$shell; done; } | tally
        7 hello there ran 4
  $ swap .cshrc 'exec bash'; lined 'set who = there; echo hello $who' -S /bin/tcsh; rm /home/anna/.cshrc
  hello there ran 4

The command of `pawl shell` with no terminal runs once too, and has all its input.

  $ profile ''; host=$(submit "$PAUSE"); c_host=$(submit -S /bin/tcsh $'#!/bin/sh\n'"$PAUSE"); wait_up $host; wait_up $c_host
  $ piped() { { seq 50000 | anna pawl shell $1 -- sh -c 'wc -l; cat /dev/stdin; exit 4' 2>&1; echo "status $?"; } | tail -3; }
  $ for line in true 'cat >/dev/null' 'exec '{zsh,tcsh,fish} 'zsh; true'; do profile "$line"; rm /home/anna/{.zprofile,.config/fish/config.fish}; piped $host; piped $c_host; done | tally
       12 50000
       12 status 4
  $ swap .profile 'exec zsh'; echo 'qstat -B | wc -l' | anna pawl shell $host
  3
  $ swap .profile exit; piped $host
  pawl: on node box: the login shell exited before the command began; look for an exit or an exec in its profiles
  status 127

If nothing can be written in the job's folder, the session gets a plain login shell.

  $ profile ''; chmod u-w /var/tmp/pbs.$host.*; piped $host; chmod u+w /var/tmp/pbs.$host.*
  50000
  status 4
  $ release $host; release $c_host; wait_state $host F; wait_state $c_host F

Environment Modules and Lmod work, as their packages install them. The C shell has the `module` alias of a login.

  $ profile ''; mkdir modules; printf '#%%Module\nsetenv TOOL_HOME /opt/tool\n' >modules/tool
  $ echo 'for file in /etc/profile.d/*.sh; do . $file; done' >>/etc/profile; echo 'emulate sh -c ". /etc/profile"' >/etc/zsh/zprofile
  $ use() { mount -t overlay -o lowerdir=/opt/pawl-tests/$1/usr:/usr overlay /usr; cp -a /opt/pawl-tests/$1/etc/. /etc; }
  $ LOAD=$'module use /srv/modules\nmodule load tool\nprintenv TOOL_HOME'; shells=(bash dash zsh tcsh fish)
  $ loads() {
  >   each "$LOAD"
  >   { job $'#!/bin/bash\n'"$LOAD"; job -S /bin/tcsh $'#!/bin/tcsh\n'"$LOAD"; job -S /bin/tcsh $'#!/bin/bash -l\n'"$LOAD"
  >     swap .profile 'exec zsh'; job $'#!/bin/bash\n'"$LOAD"; profile ''; } 2>&1 | tally
  > }
  $ use environment-modules; ln -s /usr/share/modules/init/fish /etc/fish/conf.d/modules.fish; loads
        5 /opt/tool
        5 status 0
        4 /opt/tool
  $ rm /etc/profile.d/modules.sh; use lmod; ln -sf /usr/share/lmod/lmod/init/cshrc /etc/csh/login.d/modules
  $ ln -sf /usr/share/lmod/lmod/init/profile.fish /etc/fish/conf.d/modules.fish; : >/etc/lmod/modulespath; loads
        5 /opt/tool
        5 status 0
        4 /opt/tool
  $ pawl down >/dev/null
