"""Every command's options, with good values and bad, and the targets that each is crossed with."""

from model import OTHER, OWNER, ROOT, Family
from normalise import YEAR

from . import targets

FILES = {
    "job.sh": "#!/bin/sh\ntrue\n",
    "directives.sh": "#!/bin/sh\n#PBS -N named\n#PBS -l walltime=10:00\n#PBS -j oe\ntrue\n",
}
STOPS = r"^(qdel|qrerun|qsig(?! -s)|qsig -s (SIGKILL|KILL|TERM|9|15) )"
RESUMES = r"^qsig -s (admin-)?resume"
# OpenPBS's server hangs on these, as "KIND | USER | LINE". A qdel of a known and an unknown job would crash it.
FATAL = r"^(begun )?range \| \w+ \| qsig"
# Their output has jobs' numbers without the server's name.
BARE_NUMBERS = r"^pbsnodes .*-\w*j"

RESOURCES = (
    "walltime={30:00|2:00:00|90|1:2:3|abc|-5|1:61:00|10.5}",
    "{cput|soft_walltime|min_walltime|max_walltime}={20:00|3:00:00|abc}",
    "ncpus={1|2|0|-1|abc|99}",
    "mem={1gb|512MB|100|2kw|abc|-1gb|1xb}",
    "{vmem|pmem|pvmem|file}={1gb|abc}",
    "select={1|2|0|abc|1:ncpus=2|2:ncpus=1:mem=1gb|1:ncpus=1+1:ncpus=2|1:ncpus=2:mpiprocs=2|1:host=n1|ncpus=2}",
    "select={1:ncpus=abc|1:nothing=1|1:walltime=10|1:ncpus=1:ncpus=2|1:|1:ncpus=1+|1:ncpus=-1|1:ompthreads=2}",
    "place={free|pack|scatter|vscatter:excl|pack:shared|exclhost|group=host|abc|pack:scatter}",
    "nodes={1|2:ppn=2|n1|n1+n2|0|1:ppn=x}",
    "{nothing=1|nodect=2|mpiprocs=2|host=n1|arch=linux|nice=5|software=x|walltime|walltime=|=1}",
    "walltime=30:00,{ncpus=2|select=1:ncpus=2|walltime=40:00|nothing=1}",
)
# The options that qsub and qalter share.
JOB_OPTIONS = (
    f"-a {{{YEAR}03041230|{YEAR}03041230.45|200001010000|{YEAR}13011200|{YEAR}02301200|abc|99}}",
    "-A {account|'two words'|''|a,b}",
    "-c {n|s|c|c=10|w|w=5|u|x|c=abc|''}",
    "{-o|-e} {out|/tmp/out|head:/tmp/out|folder/|/dev/null|''}",
    "-j {oe|eo|n|x|oo|''}",
    "-k {o|e|oe|eo|n|d|oed|x|no|''}",
    "-m {a|b|e|abe|n|x|an|aa|''}",
    "-M {someone|a@head,b@head|''}",
    "-N {name|9lives|a.b_c-d+e|'two words'|a/b|a=b|-x|''}",
    "-p {0|5|-1024|1023|1024|-1025|abc|+3|1.5|''}",
    "-P {project|'two words'|a.b|''}",
    "-r {y|n|x|yes|''}",
    "-R {o|e|oe|x|''}",
    "-S {/bin/sh|/bin/sh@head|/bin/sh,/bin/bash|sh|''}",
    "-u {pbsuser1|pbsuser1@head|pbsuser2|''}",
    "-W depend={afterok|afterany|after|afternotok}:9999999.head",
    "-W depend={on:1|on:abc|afterok|nonsense:1|afterok:x-y}",
    "-W group_list={pbsuser1|pbsuser2|nogroup9}",
    "-W umask={022|77|999|abc}",
    "-W sandbox={PRIVATE|HOME|private|abc}",
    "-W {stagein|stageout}={nonsense|a@|@b}",
    "-W run_count={0|3|-1|abc}",
    "-W max_run_subjobs={2|0|-1|abc}",
    "-W release_nodes_on_stageout={true|False|abc}",
    "-W tolerate_node_failures={all|job_start|none|abc}",
    "-W {nothing=1|nothing|job_state=R|queue=workq|Priority=3|Job_Name=other|comment=mine|ctime=1}",
    *(f"-l {resource}" for resource in RESOURCES),
)
QSUB_OPTIONS = (
    *JOB_OPTIONS,
    "{-h|-z|-f|-y|-C '#X'|-C ''}",
    "-q {workq|other|other@head|@head|nowhere|''}",
    "-J {1-3|0-4:2|1-4%2|3-1|1-|a-b|1-3:0|-1-3|1-20000}",
    "-v {A=1|A=1,B=2|A|HOME|A=|'A=x y'|=1|''}",
    "-W depend={afterok|afterany|after|afternotok|beforeok|before|runone}:<J1>.head",
)
ANY_JOB_OPTION = "{" + "|".join(JOB_OPTIONS) + "}"

QSUB = (
    *(f"qsub {option} {{}}" for option in QSUB_OPTIONS),
    *(f"qsub {option} {ANY_JOB_OPTION} {{}}" for option in QSUB_OPTIONS[-5:]),
    "qsub {missing.sh|job.sh job.sh|.|-N}",
)
QALTER = (*(f"qalter {option} {{}}" for option in JOB_OPTIONS), "qalter {-h {u|n|s|uo|x} |-y |}{}")
QDEL = ("qdel {}", "qdel {-x|-W force|-Wforce -x|-W suppress_email=1} {}", "qdel {-y {}|-W abc {}|}")
QHOLD = ("qhold {}", "qhold -h {u|o|s|uo|uos|n|p|x|un|''} {}", "qhold {-y {}|9999999.head {}|}")
QRLS = ("qrls {}", "qrls -h {u|o|s|uo|uos|n|p|x|un|''} {}", "qrls {-y {}|9999999.head {}|}")
QRERUN = ("qrerun {}", "qrerun {-W force {}|-W abc {}|-y {}|}")
QRUN = (
    "qrun -H {'(n1:ncpus=1)'|'(n2:ncpus=1)'} {}",
    "qrun {-a -H '(n1:ncpus=1)' {}|-H '(nowhere:ncpus=1)' {}|-H '(n1:ncpus=x)' {}|-y {}|}",
)
QSIG = (
    "qsig {|-s SIGKILL |-s KILL |-s TERM |-s 9 |-s 15 }{}",
    "qsig -s {CONT|SIGWINCH|18|suspend} {}",
    "qsig {-s NOTHING {}|-s 999 {}|-s '' {}|-y {}|-s}",
)
QMSG = ("qmsg {|-E |-O |-E -O }hello {}", "qmsg {-y hello {}|{}}")
QSTAT = (
    "qstat {|-x |-t |-x -t |-J |-p |-J -t |-H |-E |-w }{}",
    "qstat {-a|-i|-r|-n|-s|-n -1|-a -w|-a -t|-u pbsuser1|-u pbsuser2|-G|-M|-T|-x -s} {}",
    "qstat {-f|-x -f|-f -w} {}",
    "qstat {|-x|-t|-a|-i|-r|-H|-J|-u pbsuser1|workq|@head|nowhere|-Q|-q|-B}",
    "qstat {-y|-a -f|-Q -B|-i -r|-1|-F json|-f -F abc|-u} {}",
)
QSELECT = (
    "qselect {|-x|-H|-J|-T|-x -T|-q workq|-q nowhere|-q @head|-y|extra}",
    "qselect {|-x |-T }-s {Q|R|H|W|S|F|B|X|QR|Z|''}",
    "qselect {-N target|-N other|-u pbsuser1|-u pbsuser2,root|-A account|-P _pbs_project_default|-r y|-r n|-r x}",
    "qselect -h {u|s|n|us|x}",
    "qselect {-p|-c} {0|.eq.0|.gt.0|.le.5|.xx.0|u|.ne.u}",
    "qselect -l {ncpus.eq.1|ncpus.gt.1|walltime.ge.1:00:00|mem.lt.4gb|ncpus=1|ncpus|nothing.eq.1|ncpus.eq.x}",
    f"qselect {{-a |-t a|-t c|-t q|-t s|-t x}}{{.gt.|.lt.|.eq.}}{{{YEAR}01011200|200001010000|abc}}",
)
QMOVE = ("qmove {other|other@head|workq|@head|nowhere} {}", "qmove {|other|'' {}}")
QORDER = ("qorder {{} <J2>.head|<J2>.head {}}", "qorder {{}|{} {}|{} 9999999.head}")
RELEASE_NODES = ("pbs_release_nodes -j {} {-a|n1|n2|nowhere|-k 1|-a n1|}",)

QUEUE_SETTINGS = (
    "{enabled|started|from_route_only|acl_user_enable|acl_group_enable|acl_host_enable}={true|False|1|n|abc}",
    "{Priority|max_running|max_queuable|max_user_run|max_group_run|max_array_size|kill_delay}={5|0|-1|abc|1.5}",
    '{max_run|max_queued|max_run_soft|max_run_res.ncpus}={"[u:PBS_GENERIC=2]"|"[o:PBS_ALL=5]"|"[g:x=1]"}',
    "{resources_max|resources_min|resources_default|resources_available|default_chunk}.{ncpus=2|mem=1gb|mem=x|no=1}",
    "{resources_max|resources_min|resources_default|default_chunk}.walltime={1:00:00|90|abc}",
    '{acl_users|acl_groups}{=|+=|-=}{pbsuser1|"pbsuser1,pbsuser2"}',
    "{route_destinations=workq|route_held_jobs=true|route_waiting_jobs=true|route_lifetime=60|route_retry_time=5}",
    "{queue_type=execution|queue_type=route|queue_type=abc|backfill_depth=2|node_group_key=host|checkpoint_min=5}",
    "{nothing=1|total_jobs=1|state_count=1|hasnodes=true|Priority|Priority+=1|Priority-=1}",
)
QUEUE_QMGR = (
    *(f"qmgr -c 'set queue {{}} {setting}'" for setting in QUEUE_SETTINGS),
    "qmgr -c 'unset queue {} {enabled|started|Priority|resources_max|resources_max.mem|nothing|total_jobs}'",
    "qmgr -c '{list|print|delete} queue {}'",
    "qmgr -c 'list queue {} {enabled|queue_type,started|Priority|nothing}'",
    "qmgr -c 'create queue {{}|new|9new|a.b} queue_type={e|route|abc}'",
)
QUEUE_SWITCHES = ("{qenable|qdisable|qstart|qstop} {{}|{}@head|{} nowhere|}",)
QUEUE_LISTINGS = ("qstat {-Q|-q|-Q -f|-a|-Q -w|-q -G} {}", "qselect -q {}")

NODE_SETTINGS = (
    "state{=|+=|-=}{offline|free|abc}",
    'comment={word|"two words"}',
    "{Priority|max_running|max_user_run|max_group_run}={5|0|-1|abc}",
    "resources_available.{ncpus=2|ncpus=-1|ncpus=x|ncpus+=1|mem=4gb|mem=x|vmem=1gb|nothing=1}",
    "{resv_enable|no_multinode_jobs}={true|false|abc}",
    "{queue=nowhere|nothing=1|jobs=1|resources_assigned.ncpus=1|pcpus=x|sharing=abc|Priority}",
)
NODE_QMGR = (
    *(f"qmgr -c 'set node {{}} {setting}'" for setting in NODE_SETTINGS),
    "qmgr -c 'unset node {} {comment|Priority|queue|resources_available.vmem|nothing|jobs}'",
    "qmgr -c 'list node {} {state|comment|resources_available.ncpus|nothing}'",
    "qmgr -c '{create node n1|delete node nowhere}'",
)
PBSNODES = (
    "pbsnodes {-o|-r|-c|-o -C note|-r -C ''|-C note} {{}|n1 n2|{} nowhere}",
    "pbsnodes {|-v |-S |-Sj |-SL |-H |-v -S }{}",
    "pbsnodes {-l|-a|-av|-aS|-aSj|-l {}|-a {}|-o|-r|-y|-a -F abc|-o -r {}|-j {}|}",
)

RESERVATION_OPTIONS = (
    "-N {name|9lives|'two words'|''}",
    "-m {a|abce|n|x|an}",
    "-M {someone|a@head,b@head}",
    "-U {pbsuser2|+pbsuser1,-pbsuser2|''}",
    "-G {pbsuser2|+pbsuser1,-pbsuser2}",
    "{-W nothing=1|-W abc|-y}",
)
RESERVATION_SIZES = (
    "-l select={1:ncpus=1|2:ncpus=1|1:ncpus=99|1:nothing=1|abc}",
    "-l {place=scatter|place=abc|walltime=3600|ncpus=2|nothing=1}",
)
RESERVATION_ENDS = ("-D {1800|2:00:00|0|abc|-5}", f"-E {{{YEAR}06011330|{YEAR}06011100|200001010000|abc}}")
RESERVATION_START = f"-R {{{YEAR}06011230|{YEAR}06011100|{YEAR}07011200|200001010000|abc}}"
RSUB = (
    *(f"pbs_rsub -I 20 {{}} -D 3600 {option}" for option in RESERVATION_OPTIONS + RESERVATION_SIZES),
    *(f"pbs_rsub -I 20 {{}} {option}" for option in RESERVATION_ENDS),
    f"pbs_rsub -I 20 {RESERVATION_START} -D 3600",
    "pbs_rsub -I 20 {} -D 3600 -r {'FREQ=DAILY;COUNT=2'|'FREQ=WEEKLY;COUNT=3'|FREQ=DAILY|abc}",
    "pbs_rsub -I 20 {} -D 3600 {-H head|-q nowhere|-W delete_idle_time=600|-W delete_idle_time=x|extra}",
    "pbs_rsub {|-D 3600 -l nothing=1|{}|--job 9999999.head|{} -D 3600 --hosts nowhere|{} -D 3600 -I abc}",
)
# With -I, OpenPBS waits in vain for a decision on a change that needs none.
RALTER = (
    *(f"pbs_ralter {option} {{}}" for option in RESERVATION_OPTIONS),
    *(f"pbs_ralter -I 20 {option} {{}}" for option in (*RESERVATION_SIZES, *RESERVATION_ENDS, RESERVATION_START)),
    "pbs_ralter {{}|-N name|}",
)
RDEL = ("pbs_rdel {}", "pbs_rdel {-y {}|{} R9999999.head|}")
RSTAT = ("pbs_rstat {|-f |-F |-B |-S }{{}|}", "pbs_rstat -y")

ANYONE = (OWNER, OWNER, ROOT, ROOT, OTHER)
MOSTLY_ROOT = (ROOT, ROOT, ROOT, ROOT, OWNER)
ON_JOBS = (QALTER, QDEL, QHOLD, QRLS, QRERUN, QRUN, QSIG, QMSG, QSTAT, QSELECT, RELEASE_NODES)
SUSPENSIONS = ("qsig -s {suspend|resume|resume} {}",)

FAMILIES = (
    Family(("job",), targets.JOBS, ON_JOBS, ANYONE, weight=45),
    Family(("job",), targets.JOBS_WITH_OTHERS, (QMOVE, QORDER), ANYONE, weight=6, steps=2),
    Family(("job", "node"), targets.SCHEDULED, (SUSPENSIONS,), ANYONE, weight=1, steps=2),
    Family(("job",), targets.SUBMISSIONS, (QSUB,), (OWNER,), weight=18),
    Family(("queue",), targets.QUEUES, (QUEUE_QMGR, QUEUE_SWITCHES, QUEUE_LISTINGS), MOSTLY_ROOT, weight=10),
    Family(("job",), targets.QUEUES, (("qsub -q {} job.sh",),), (OWNER,), weight=1, steps=1),
    Family(("node",), targets.NODES, (NODE_QMGR, PBSNODES), MOSTLY_ROOT, weight=10),
    Family(("reservation", "job"), targets.RESERVATIONS, (RALTER, RDEL, RSTAT), ANYONE, weight=7),
    Family(("reservation",), targets.NEW_RESERVATIONS, (RSUB,), (OWNER,), weight=5, steps=2),
)
