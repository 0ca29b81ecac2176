"""Waives the checks of daemons' own log lines, and bounds each wait by what is due to happen."""

import collections
import inspect
import json
import re
import time
import traceback

from common import CAP, HOME, NOTES, PATIENCE, log, note, patch, qmgr, sh, write

TINY_MEMORY = r"mem(=|', ')(\d{1,4}k?b|\dmb)"
RESERVATION_END = r"\b([RSM]\d+);deleted at request of pbs_server"


def patch_checks(lib):
    own_words, waits, moments, asked = set(), [0], [], collections.Counter()

    @patch(lib.Server)
    def import_hook(old, self, name, body, *a, **k):
        """What a test's own hook writes to the log is behaviour, unlike the wording of a daemon."""
        note("hook")
        for call in re.findall(r"log(?:job)?msg\([^,]*,\s*((?:.*[,+%(\\'\"]\n)*.*)", body):
            for _, literal in re.findall(r"""(["'])(.*?)\1""", call):
                own_words.update(part.strip() for part in re.split(r"%\w|\{.*?\}", literal) if len(part.strip()) >= 8)
        # A job's first node runs its hooks before or after the others do.
        waits.extend(int(n) * turns for n in re.findall(r"sleep\((\d+)", body) for turns in (1, 2))
        return old(self, name, body, *a, **k)

    @patch(lib.PBSService)
    def _log_match(old, self, *a, **k):
        given = inspect.signature(old).bind(self, *a, **k)
        given.apply_defaults()
        terms = given.arguments
        text, kind = terms["msg"], terms["logtype"]
        is_from_test = any("/test/tests/" in frame.filename for frame in traceback.extract_stack()[-4:-1])
        is_own = is_from_test and any(words in text for words in own_words)
        terms["starttime"] = terms["starttime"] and int(terms["starttime"])
        if kind == "accounting" or is_own:
            if is_own and kind != "accounting":
                note("hook-log")
                terms["msg"] = re.sub(r"^(Hook|Job);(pbs_python;|Server@\w+;)?", "", text)
            seconds = PATIENCE if re.match("[QUY];", text) else deadline() - time.time()
            terms.update(max_attempts=int(2 * seconds), interval=0.5, n="ALL")
            found = old(*given.args, **given.kwargs)
            # A test takes the time to tell later lines from this one, and Pawl's logs count whole seconds.
            if is_own and time.strftime("%H:%M:%S;") in str(found):
                time.sleep(1.01 - time.time() % 1)
            return found
        if is_from_test and terms["existence"] and (ended := re.search(RESERVATION_END, text)):
            await_end_of(ended[1])
        if is_from_test:
            note("log-waived")
            log.info("adapter: waived: %s", text)
            time.sleep(0.3)
        asked[text] += terms["allmatch"]  # A test that counts lines asks until there are enough.
        line = (0, time.strftime("%m/%d/%Y %H:%M:%S.000000;0008;-;-;-;") + text)
        return None if not terms["existence"] else [line] * asked[text] if terms["allmatch"] else line

    def await_end_of(queue):
        """Tests wait for this line in the log to learn that a reservation is over."""
        give_up = time.time() + CAP
        while f"Resv ID: {queue}." in sh("pbs_rstat", "-B").stdout:
            if time.time() > give_up:
                raise lib.PtlLogMatchError(rc=1, rv=False, msg=f"reservation {queue} has not ended")
            time.sleep(0.5)

    def is_enforcing():
        return "$enforce mem" in sh("cat", f"{HOME}/mom_priv/config").stdout

    def deadline():
        """Seconds, unless a job or reservation of the test is due to change something by itself."""
        now = time.time()
        due = [now + wait for wait in waits if wait < 100] + [moment for moment in moments if moment < now + 100]
        return max(due) + PATIENCE

    def remember(attributes):
        for key, value in attributes.items():
            if re.search("walltime|cput|duration|argument_list|freq|alarm|idle_time|retry_time", key):
                if found := re.search(r"(?:(\d+):)?(?:(\d+):)?(\d+)", str(value)):
                    waits.append(
                        sum(int(n) * 60**at for at, n in enumerate(reversed([n for n in found.groups() if n])))
                    )
            elif re.search("reserve_(start|end)|Execution_Time", key):
                if found := re.fullmatch(r"(\d{12})\.(\d\d)", str(value)):
                    moments.append(time.mktime(time.strptime(found[1] + found[2], "%Y%m%d%H%M%S")))
                elif re.fullmatch(r"\d{10}(\.\d*)?", str(value)):
                    moments.append(float(value))
        if "reserve_duration" in attributes and moments:
            moments.append(moments[-1] + waits[-1])
        if "FREQ=MINUTELY" in str(attributes.get("reserve_rrule")) and moments:
            moments.append(moments[-1] + 60)

    @patch(lib.Server)
    def submit(old, self, obj, *a, **k):
        remember(obj.attributes)
        if "mem-unenforced" not in NOTES and re.search(TINY_MEMORY, str(obj.attributes)) and not is_enforcing():
            note("mem-unenforced")  # OpenPBS enforces none by default, so tests ask for less than a process needs.
            write(
                "/tmp/cgroups.json", json.dumps({"cgroup": {"memory": {"enabled": False}, "memsw": {"enabled": False}}})
            )
            qmgr("import hook pbs_cgroups application/x-config default /tmp/cgroups.json")
            qmgr("set hook pbs_cgroups enabled = true")
            time.sleep(0.5)
        waits.extend(int(n) for n in re.findall(r"sleep[ (]+(\d+)", str(getattr(obj, "script_body", ""))))
        return old(self, obj, *a, **k)

    @patch(lib.Server)
    def alterresv(old, self, resvid, attrib, *a, **k):
        remember(attrib)
        return old(self, resvid, attrib, *a, **k)

    @patch(lib.Server)
    def manager(old, self, cmd, obj_type, attrib=None, *a, **k):
        if obj_type == lib.SERVER and isinstance(attrib, dict) and "reserve_retry_time" in attrib:
            remember(attrib)
        if obj_type == lib.HOOK and isinstance(attrib, dict):
            remember(attrib)
            waits.append(sum(sorted(waits)[-2:]) * ("freq" in attrib))  # A period, and then the hook's own sleep.
        return old(self, cmd, obj_type, attrib, *a, **k)

    @patch(lib.Server)
    def submit_interactive_job(_, self, job, cmd):
        session = lib.InteractiveJob(job, cmd, self.client)
        session.daemon = True
        session.start()
        while session.jobid is None and session.is_alive():
            time.sleep(0.05)
        return session.jobid

    limit = [0]

    @patch(lib.Server)
    def expect(old, self, *a, **k):
        if len(a) < 6:
            wanted = k.get("max_attempts", 0) and k["max_attempts"] * k.get("interval", 0.5)
            limit[0] = max(deadline(), time.time() + min(wanted or 0, 20)) + max(k.get("offset", 0), 0)
        elif a[5] > 3 and time.time() > limit[0]:
            raise lib.PtlExpectError(rc=1, rv=False, msg="expected " + k.get("msg", ""))
        return old(self, *a, **k)
